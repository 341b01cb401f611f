//! These types make up `evidence.json`, the builder's view of a run.
//!
//! A run fills them in, and reports and `blindgate replay` read them. Nothing hidden has a field
//! here. docs/verdicts.md describes each key.

mod card;
mod request;
mod review;

use std::collections::BTreeMap;

use blindgate_base::digest::Digest;
use serde::{Deserialize, Serialize};

use crate::spec::{ClaimId, Severity};
use crate::step::{FaultKind, Moment, Probe, Stage};

pub use card::{Card, Course, Expected, Replay, Reproduced, Span, Variation, describe, timeline};
pub use request::{AnsweredRequest, Exercised, KilledMutants, RequestMethod};
pub use review::{Examined, Opinion, Review, ReviewAnswer};

/// The name of the file in a run's output folder.
pub const EVIDENCE: &str = "evidence.json";
/// The version of the format of `evidence.json`.
pub const FORMAT: u32 = 1;
/// The version of blindgate that writes the evidence.
pub const ENGINE: &str = env!("CARGO_PKG_VERSION");
pub const MAX_CARDS: usize = 5;

/// The whole of `evidence.json`: the verdict on one candidate, and what it rests on.
#[derive(Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub format: u32,
    pub engine: String,
    pub stage: Stage,
    /// Whether the run was a trial, which needs no qualification and is not recorded.
    pub trial: bool,
    /// `compose`, `process` or `url`.
    pub launcher: String,
    pub gate: Gate,
    pub claims: Vec<ClaimResult>,
    pub cards: Vec<Card>,
    /// One for each card, in the same order.
    pub replays: Vec<Replay>,
    /// The counts and times of the run. The evidence of a final has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    pub receipts: Vec<Receipt>,
    pub quarantined: Vec<Quarantined>,
    /// For each operation, the strongest oracle that judged its answers: the model, the reference, the laws,
    /// the schema or none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub operations: BTreeMap<String, Option<Oracle>>,
    /// For a final, whether it could try what no round had, and the app could not read the verifier.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blind: Option<bool>,
    /// What this verdict does not speak for.
    pub not_checked: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qualification: Option<Qualified>,
    /// What the app printed while it failed to build or to start.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub build_output: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<KnownFinding>,
    /// The commit of the base, if that fails in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
    /// The reviewer's opinion. Only a recorded `system` round whose tests passed has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<AnsweredRequest>,
    /// The names of the merged requests, whose tests ran too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guards: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exercised: Option<Exercised>,
    /// The run's place in the ledger. A trial has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<Recorded>,
}

/// The place of a run in the ledger, and the commit that it judged.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recorded {
    pub number: usize,
    pub series: String,
    /// Which part of the series the run is in. A passed or failed final ends a part.
    pub part: usize,
    pub commit: String,
    pub tree: String,
    pub manifest: Digest,
}

impl Evidence {
    /// Evidence that holds only a verdict, and nothing about how it came about.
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
            operations: BTreeMap::new(),
            blind: None,
            not_checked: Vec::new(),
            qualification: None,
            build_output: String::new(),
            known: Vec::new(),
            inherited: None,
            review: None,
            request: None,
            guards: Vec::new(),
            exercised: None,
            execution: None,
        }
    }

    /// Redacts a final's full evidence to what the builder may learn: the verdict and, after a
    /// pass, the claims' results, the known findings and what was and was not checked. `is_new` says
    /// that the final could try something that no round had.
    pub fn of_final(findings: &Self, is_new: bool) -> Self {
        let gate = Gate { verdict: findings.gate.verdict, reason: String::new() };
        let mut told = Self::bare(Stage::Final, gate);
        if told.gate.verdict == Verdict::Pass {
            let claim = |claim: &ClaimResult| ClaimResult {
                doubts: Vec::new(),
                coverage: Vec::new(),
                ..claim.clone()
            };
            told.claims = findings.claims.iter().map(claim).collect();
            told.known = findings.known.clone();
            told.operations = findings.operations.clone();
            told.not_checked = findings.not_checked.clone();
        }
        if !is_new {
            told.not_checked
                .insert(0, "anything new: the final could only repeat the round".to_owned());
        }
        told.call_blind(is_new);
        told
    }

    /// `blind final`, or just `final` for one that was not blind.
    pub fn final_name(&self) -> &'static str {
        if self.blind == Some(false) { "final" } else { "blind final" }
    }

    /// Whether this is a final that failed only unproven tests.
    pub fn is_held(&self) -> bool {
        self.request.as_ref().is_some_and(|it| it.held)
    }

    fn call_blind(&mut self, is_blind: bool) {
        self.blind = Some(is_blind);
        let ending = match self.gate.verdict {
            _ if self.inherited.is_some() => "found a violation, and the base fails the same steps",
            _ if self.is_held() => {
                "failed only tests that no candidate has passed yet, so it waits for the owner's ruling"
            }
            Verdict::Pass => "passed",
            Verdict::Fail => "failed",
            Verdict::NoVerdict => "ended without a verdict",
        };
        self.gate.reason = format!("the {} {ending}", self.final_name());
    }

    /// Records the launcher and the qualification of the run. A run without a qualification is
    /// marked as a trial.
    pub fn label(&mut self, launcher: String, mut qualification: Option<Qualified>) {
        if let Some(shown) = qualification.as_mut().filter(|_| self.claims.is_empty()) {
            shown.claims.clear();
        }
        if let Some(is_new) = self.blind {
            self.call_blind(is_new && launcher == "compose");
        }
        if launcher != "compose" {
            self.not_checked.insert(0, format!( "isolation: with `{launcher}` the app can read the verifier and reach the network"
            ));
        }
        (self.trial, self.launcher, self.qualification) =
            (qualification.is_none(), launcher, qualification);
    }
}

/// The verdict of a run, with its reason in one sentence.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gate {
    pub verdict: Verdict,
    pub reason: String,
}

/// The decision on one candidate as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[allow(clippy::enum_variant_names, reason = "NO_VERDICT is its name in the evidence")]
pub enum Verdict {
    Pass,
    Fail,
    NoVerdict,
}

/// The outcome for one claim. docs/verdicts.md says when each applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Status {
    Pass,
    /// The claim has a known finding, or lost some probes because of one. The rest of it passed.
    Known,
    Fail,
    Inconclusive,
    Error,
    Skipped,
}

/// What a run found for one claim.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimResult {
    pub id: ClaimId,
    pub severity: Severity,
    pub promise: String,
    pub status: Status,
    /// How often the app met a branch, rule or check of the claim.
    pub activations: u64,
    /// Why the claim is inconclusive, such as "a branch was not activated".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
    pub coverage: Vec<Coverage>,
}

/// How many of a claim's activations came from one probe and one oracle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub probe: Probe,
    pub oracle: Oracle,
    pub activations: u64,
}

/// How much a run played, and how long that took.
///
/// Times count from when the app was healthy. `seconds` ends with the last probe, so it leaves out
/// shrinking.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub requests: u64,
    pub seconds: f64,
    pub first_failure_seconds: Option<f64>,
    pub sequences: u64,
    pub races: u64,
    pub faults: u64,
    /// The median time to put a snapshot of the databases back, if that is how the app is reset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore_seconds: Option<f64>,
}

/// An entry of `known.yaml` as the builder sees it, without the hidden branch that it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownFinding {
    pub claim: ClaimId,
    pub operation: String,
    pub reason: String,
    pub until: jiff::civil::Date,
    pub state: Occurrence,
}

/// What became of a known finding in one run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occurrence {
    Seen,
    /// Every stage was played to its end, and the finding did not occur.
    Gone,
    /// The run ended too early to tell.
    Unknown,
    /// Its `until` date has passed, so it blocks again.
    Expired,
}

/// The proof that an injected fault took effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    #[serde(rename = "harm")]
    pub kind: FaultKind,
    /// The write that the fault hit. It was the only one in flight, and stood still while its round
    /// trip was held. A fault between requests has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write: Option<WriteInFlight>,
    /// What the fault was seen to do, in words.
    pub effect: String,
    /// When the fault was over, counted from when the app was healthy.
    pub seconds: f64,
}

/// The write that was in flight when a fault was injected.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteInFlight {
    pub operation: String,
    pub moment: Moment,
    /// The session behind the connection that was held: PostgreSQL's server process, MySQL's connection
    /// id, or the port from which Redis is connected to.
    pub backend_pid: i32,
    pub in_transaction: bool,
    /// The status that the write got in the end, if any.
    pub status: Option<u16>,
}

/// A time-out or a lost connection that did not recur when its sequence was played again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Quarantined {
    pub claim: ClaimId,
    pub probe: Probe,
    pub observed: String,
    /// The number of the retry, counted from 1, on which the app answered.
    pub cleared_on_retry: usize,
}

/// The public summary of a qualification: what the verifier has shown that it can catch. It names
/// no defect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Qualified {
    pub method: Method,
    /// The digest of the verifier that qualified.
    pub bundle: Digest,
    pub claims: Vec<ClaimQualification>,
}

/// What a qualification showed for one claim.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimQualification {
    pub claim: ClaimId,
    pub defects_caught: usize,
    /// The kinds of those defects, as `probe/oracle`.
    pub kinds: Vec<String>,
    pub mutants_killed: usize,
    /// The author's reason why this claim has no planted defect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
}

/// The means by which an observation is judged right or wrong.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Oracle {
    /// The model in lockstep, or the contract's own rule for a request that the model never sees.
    Model,
    /// A rule of the model over the app's own answers.
    Invariant,
    /// Two sequences that must end alike.
    Relation,
    /// The reference app's answer to the same steps, for an operation without a model.
    Reference,
    /// A law of HTTP APIs, for an operation without a model.
    Law,
    /// The OpenAPI description of an answer.
    Schema,
    /// The rows that the model predicts for a view.
    Rows,
    /// A query of `invariants.sql`.
    Sql,
    /// A hidden test, or one of the candidate's own.
    Test,
    /// The app is there, and answers in time.
    Liveness,
}

/// How a verifier qualifies: by catching defects in an app or in its traffic, or by killing mutants of its model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    #[default]
    Defects,
    /// The weaker kind, for a team without a reference app.
    Mutants,
    /// The gate itself plants defects between it and a correct app, such as a dropped write.
    Traffic,
    /// The app as it is today passes, and its tests fail once its code is taken away.
    Base,
}

impl Method {
    /// How a verdict names this kind, if it is a weaker one: it completes "qualified".
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Defects => None,
            Self::Mutants => Some("on mutants only, which is the weaker kind"),
            Self::Traffic => Some("on defects planted in the traffic, which is a weaker kind"),
            Self::Base => {
                Some("on the app as it was, with and without its code, which is a weaker kind")
            }
        }
    }
}
