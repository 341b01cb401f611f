//! What the ledger keeps of an execution for the verifier's owner alone.

use serde::{Deserialize, Serialize};

use crate::evidence::Evidence;
use crate::failure::crash_site;
use crate::gate::{Counterexample, Private};
use crate::probe::Halt;

#[derive(Serialize, Deserialize)]
pub struct Kept {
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
    #[serde(default)]
    pub listing: String,
}

impl From<Private> for Kept {
    fn from(private: Private) -> Self {
        let Private {
            breakdown, app_logs, counterexamples, findings, review_prompt, listing, ..
        } = private;
        let breakdown = breakdown.map(|halt| match halt {
            Halt::Verifier(error) => {
                console::strip_ansi_codes(&crate::report::diagnosis(&error)).into()
            }
            Halt::Machine(what) | Halt::App { what, .. } => what,
            Halt::Panic(what) => format!("{}: {what}", crash_site()),
        });
        Self { format: 1, breakdown, app_logs, counterexamples, findings, review_prompt, listing }
    }
}
