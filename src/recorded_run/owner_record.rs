//! What the ledger keeps of an execution for the verifier's owner alone.

use blindgate_base::failure::{Halt, crash_site};
use blindgate_contract::evidence::Evidence;
use blindgate_engine::{Counterexample, Private};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct OwnerRecord {
    format: u32,
    /// How the verifier, the engine or the machine broke.
    pub breakdown: Option<String>,
    /// The app has seen hidden requests, so its logs are hidden too.
    pub app_logs: String,
    pub counterexamples: Vec<Counterexample>,
    /// All that a final found.
    pub findings: Option<Evidence>,
    pub review_prompt: Option<String>,
    /// What `known.yaml` would need to list its violations.
    pub listing: String,
}

impl From<Private> for OwnerRecord {
    fn from(private: Private) -> Self {
        let Private {
            breakdown, app_logs, counterexamples, findings, review_prompt, listing, ..
        } = private;
        let breakdown = breakdown.map(|halt| match halt {
            Halt::Verifier(error) => {
                console::strip_ansi_codes(&blindgate_feedback::output::diagnosis(&error)).into()
            }
            Halt::Machine(what) | Halt::App { what, .. } => what,
            Halt::Panic(what) => format!("{}: {what}", crash_site()),
        });
        Self { format: 1, breakdown, app_logs, counterexamples, findings, review_prompt, listing }
    }
}
