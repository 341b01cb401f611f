//! What a run plays, and when it stops.

use std::sync::Arc;
use std::time::Duration;

use blindgate_contract::progress::Progress;
use blindgate_contract::step::Stage;
use blindgate_contract::{ClaimId, Variables};
use blindgate_driver::TrafficDefect;
use blindgate_driver::host::Host;

use crate::candidate::Candidate;
use crate::counterexample::Counterexample;
use crate::jobs::Jobs;

/// How long a run may play, unless its options say otherwise.
pub const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// How many requests a failing round still spends on other claims. It is no time, so that the same fault gives
/// the same cards on a slow machine.
pub const AFTER_A_FAILURE: u64 = 500;

/// The settings of one run.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub host: &'a Arc<dyn Host>,
    /// The last stage to play.
    pub stage: Stage,
    /// Exported on top of the contract's variables.
    pub variables: &'a Variables,
    /// The limit for the test suites, and then anew for the stages, from when the app is healthy.
    pub time_limit: Duration,
    pub selection: Selection<'a>,
    pub stop: Stop<'a>,
    /// Whether the stages after one that has failed are played too.
    pub keeps_going: bool,
    /// Whether the app's logs are kept even if it passes.
    pub keeps_logs: bool,
    /// How many deployments play the sequences.
    pub jobs: Jobs,
    /// The steps of earlier cards, which are played before the plan.
    pub earlier: &'a [Counterexample],
    pub sabotage: Option<Sabotage>,
    pub planted: Option<TrafficDefect>,
    /// The app to compare with, if it is built already. Otherwise a run that needs one builds it.
    pub reference: Option<&'a Candidate>,
    pub base_tests: Option<&'a BaseTests>,
    pub progress: &'a dyn Fn(Progress<'_>),
}

/// What a run needs to hold a candidate to the tests of its base.
pub struct BaseTests {
    pub base: Candidate,
    /// The candidate with the base's test files. `None` if it has those as they are.
    pub restored: Option<Candidate>,
    /// The names of tests that no longer have to pass.
    pub retired: Vec<String>,
}

/// Which sequences a run plays.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// The whole plan, in its own order.
    Plan,
    /// The whole plan on one deployment, beginning with what serves these claims.
    ClaimsFirst(&'a [ClaimId]),
    /// Only the sequences that serve one of these claims, or are about one of these operations. Such a
    /// run never passes.
    Only(&'a [ClaimId], &'a [String]),
    /// Only the steps of the earlier cards.
    OnlyEarlier,
}

/// When a run stops.
#[derive(Clone, Copy, Debug)]
pub enum Stop<'a> {
    /// Like `AfterShrinking`, but once a blocking claim has failed, only [`AFTER_A_FAILURE`] more requests go to
    /// the other claims. A final is played whole all the same.
    SoonAfterFailure,
    /// When the stages are played, and each violation has been shrunk for its card.
    AfterShrinking,
    /// When the stages are played. The cards keep their steps as they were.
    AfterPlay,
    /// As soon as one of these claims fails, or else when the stages are played. Nothing is shrunk.
    AtFailureOf(&'a [ClaimId]),
}

/// A failure of the gate itself, which a qualification provokes early in the first stage.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Sabotage {
    Skip,
    OracleThrows,
    Crash,
    TimeOut,
}

impl<'a> Options<'a> {
    /// Every stage through `system`, with no extra variable, and with no word of progress.
    pub fn new(host: &'a Arc<dyn Host>) -> Self {
        static NONE: Variables = Variables::new();
        Self {
            host,
            stage: Stage::System,
            variables: &NONE,
            time_limit: TIME_LIMIT,
            selection: Selection::Plan,
            stop: Stop::SoonAfterFailure,
            keeps_going: false,
            keeps_logs: false,
            jobs: Jobs::ONE,
            earlier: &[],
            sabotage: None,
            planted: None,
            reference: None,
            base_tests: None,
            progress: &|_| {},
        }
    }

    /// The same, but it only finds out quickly whether one of `claims` fails.
    pub fn looking_for(self, claims: &'a [ClaimId]) -> Self {
        Self { selection: Selection::ClaimsFirst(claims), stop: Stop::AtFailureOf(claims), ..self }
    }
}
