//! This module defines what the ledger keeps of an execution for the verifier's owner alone.

use blindgate_base::failure::{Halt, crash_site};
use blindgate_contract::evidence::Evidence;
use blindgate_engine::{Counterexample, Private};
use serde::{Deserialize, Serialize};

/// The details of an execution that are hidden from the builder.
#[derive(Serialize, Deserialize)]
pub struct OwnerRecord {
    format: u32,
    /// How the verifier, the engine or the machine broke.
    pub breakdown: Option<String>,
    /// The app has seen hidden requests, so its logs are hidden too.
    pub app_logs: String,
    pub counterexamples: Vec<Counterexample>,
    /// The full evidence of a blind final, of which the builder's copy leaves out the findings.
    pub findings: Option<Evidence>,
    pub review_prompt: Option<String>,
    /// The entries for `known.yaml` that would list this execution's violations as known.
    pub listing: String,
    /// How many of the changed lines ran, and which did not.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub exercised: String,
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
        Self {
            format: 1,
            breakdown,
            app_logs,
            counterexamples,
            findings,
            review_prompt,
            listing,
            exercised: String::new(),
        }
    }
}
