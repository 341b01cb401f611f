//! `evidence.json`: the builder's view of a run. Nothing hidden has a field here.

mod card;
mod review;

use blindgate_base::digest::Digest;
use serde::{Deserialize, Serialize};

use crate::spec::{ClaimId, Severity};
use crate::step::{FaultKind, Moment, Probe, Stage};

pub use card::{Card, Course, Replay, Reproduced, Span, describe, timeline};
pub use review::{Examined, Opinion, Review, ReviewAnswer};

/// The name of the file in a run's output folder.
pub const EVIDENCE: &str = "evidence.json";
pub const FORMAT: u32 = 1;
pub const ENGINE: &str = env!("CARGO_PKG_VERSION");
pub const MAX_CARDS: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub format: u32,
    pub engine: String,
    pub stage: Stage,
    pub trial: bool,
    /// `compose`, `process` or `url`.
    pub launcher: String,
    pub gate: Gate,
    pub claims: Vec<ClaimResult>,
    pub cards: Vec<Card>,
    /// One for each card, in the same order.
    pub replays: Vec<Replay>,
    /// A final has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    pub receipts: Vec<Receipt>,
    pub quarantined: Vec<Quarantined>,
    /// What this verdict does not speak for.
    pub not_checked: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qualification: Option<Qualified>,
    /// What the app printed while it failed to build or to start.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub build_output: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<Listed>,
    /// The commit of the base, if that fails in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
    /// Only of a recorded `system` round whose tests passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// A trial has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<Recorded>,
}

/// Where the ledger has this run, and what it judged.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recorded {
    pub number: usize,
    pub series: String,
    pub part: usize,
    pub commit: String,
    pub tree: String,
    pub manifest: Digest,
}

impl Evidence {
    /// A verdict, and nothing about how it came about.
    pub fn bare(stage: Stage, gate: Gate) -> Self {
        Self {
            format: FORMAT,
            engine: ENGINE.to_owned(),
            stage,
            trial: true,
            launcher: String::new(),
            gate,
            claims: Vec::new(),
            cards: Vec::new(),
            replays: Vec::new(),
            totals: None,
            receipts: Vec::new(),
            quarantined: Vec::new(),
            not_checked: Vec::new(),
            qualification: None,
            build_output: String::new(),
            known: Vec::new(),
            inherited: None,
            review: None,
            execution: None,
        }
    }

    /// All that the builder learns of the final that had these findings.
    pub fn of_final(findings: &Self) -> Self {
        let verdict = findings.gate.verdict;
        let reason = match verdict {
            Verdict::Pass => "the blind final passed",
            Verdict::Fail => "the blind final failed",
            Verdict::NoVerdict => "the blind final ended without a verdict",
        };
        let mut blind = Self::bare(Stage::Final, Gate { verdict, reason: reason.to_owned() });
        if verdict == Verdict::Pass {
            let claim = |claim: &ClaimResult| ClaimResult {
                doubts: Vec::new(),
                coverage: Vec::new(),
                ..claim.clone()
            };
            blind.claims = findings.claims.iter().map(claim).collect();
            blind.known = findings.known.clone();
            blind.not_checked = findings.not_checked.clone();
        }
        blind
    }

    /// Says under what conditions it was made. Without a qualification it is a trial.
    pub fn label(&mut self, launcher: String, mut qualification: Option<Qualified>) {
        if let Some(shown) = qualification.as_mut().filter(|_| self.claims.is_empty()) {
            shown.claims.clear();
        }
        if launcher != "compose" {
            self.not_checked.push(format!(
                "isolation: with `{launcher}` the app can read the verifier and reach the network"
            ));
        }
        (self.trial, self.launcher, self.qualification) =
            (qualification.is_none(), launcher, qualification);
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Gate {
    pub verdict: Verdict,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[allow(clippy::enum_variant_names, reason = "NO_VERDICT is its name in the evidence")]
pub enum Verdict {
    Pass,
    Fail,
    NoVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Status {
    Pass,
    /// It has a known finding, or some of its probes lie behind one. All else of it has passed.
    Known,
    Fail,
    Inconclusive,
    Error,
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimResult {
    pub id: ClaimId,
    pub severity: Severity,
    pub promise: String,
    pub status: Status,
    pub activations: u64,
    /// Why it has not passed, though nothing failed it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
    pub coverage: Vec<Coverage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub probe: Probe,
    pub oracle: Oracle,
    pub activations: u64,
}

/// Times count from when the app was healthy, to the last probe's end. Shrinking comes after.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub requests: u64,
    pub seconds: f64,
    pub first_failure_seconds: Option<f64>,
    pub sequences: u64,
    pub races: u64,
    pub faults: u64,
}

/// A known finding, without the branch of the model that it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub claim: ClaimId,
    pub operation: String,
    pub reason: String,
    pub until: jiff::civil::Date,
    pub state: Occurrence,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occurrence {
    Seen,
    /// Every stage was played to its end, and it did not come.
    Gone,
    /// The run ended too early to tell.
    Unknown,
    Expired,
}

/// The proof that a fault bit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub harm: FaultKind,
    /// The write that was in flight, alone, and stood still while its round trip was held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write: Option<Caught>,
    /// What was seen of the harm itself.
    pub effect: String,
    /// When the harm was over.
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caught {
    pub operation: String,
    pub moment: Moment,
    pub backend_pid: i32,
    pub in_transaction: bool,
    /// The status that the write got in the end, if any.
    pub status: Option<u16>,
}

/// A time-out or a lost connection that did not come again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Quarantined {
    pub claim: ClaimId,
    pub probe: Probe,
    pub observed: String,
    pub cleared_on_retry: usize,
}

/// What the verifier has shown that it can see. It names no defect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Qualified {
    pub method: Method,
    pub bundle: Digest,
    pub claims: Vec<Shown>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shown {
    pub claim: ClaimId,
    pub defects_caught: usize,
    /// The kinds of those defects, as `probe/oracle`.
    pub kinds: Vec<String>,
    pub mutants_killed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Oracle {
    /// The model in lockstep, or the contract's own rule for a request that the model never sees.
    Model,
    Invariant,
    Relation,
    Schema,
    /// The rows that the model predicts for a view.
    Rows,
    Sql,
    /// A hidden test, or one of the candidate's own.
    Test,
    /// The app is there, and answers in time.
    Liveness,
}

/// How a verifier shows that it can see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    #[default]
    Defects,
    /// The weaker kind, for a team without a reference app.
    Mutants,
}
