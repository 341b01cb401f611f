//! The stages and their order. This is the only layer that loops: to try again, to step through
//! round trips, and to shrink.

mod board;
mod bout;
mod campaign;
mod cards;
mod earlier;
mod known;
mod lane;
mod outcome;
mod sequences;
mod side;
mod stages;
mod suites;

use std::sync::Arc;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::evidence::Oracle;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{Check, ClaimId, Variables};
use blindgate_driver::Driver;
use blindgate_oracle::judge::Notes;
use blindgate_oracle::plan::{Goal, Plan};
use blindgate_oracle::verifier::Verifier;

use board::Board;
use lane::Lane;

use crate::candidate::{Candidate, queries, variables};
use crate::pool::survive;

pub use earlier::Counterexample;
pub use outcome::{Outcome, Private};

pub const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub stage: Stage,
    /// Exported on top of the contract's variables.
    pub variables: &'a Variables,
    /// From when the app is healthy.
    pub time_limit: Duration,
    /// Play the probes of these claims first, stop when one fails, and make no cards.
    pub hunt: Option<&'a [ClaimId]>,
    /// Stop when any blocking claim fails, and make no cards.
    pub until_first_failure: bool,
    /// How many deployments play the sequences.
    pub jobs: usize,
    /// Played before all else.
    pub earlier: &'a [Counterexample],
    /// Play no sequence but those.
    pub only_earlier: bool,
    pub sabotage: Option<Sabotage>,
    pub progress: &'a dyn Fn(Progress<'_>),
}

impl<'a> Options<'a> {
    /// Every stage through `system`, in silence.
    pub fn new(variables: &'a Variables) -> Self {
        Self {
            stage: Stage::System,
            variables,
            time_limit: TIME_LIMIT,
            hunt: None,
            until_first_failure: false,
            jobs: 1,
            earlier: &[],
            only_earlier: false,
            sabotage: None,
            progress: &|_| {},
        }
    }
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

/// One run, as its first deployment leads it.
struct Run<'a> {
    board: &'a Arc<Board>,
    lane: Lane<'a>,
    options: Options<'a>,
    /// Whether the app got as far as being played against.
    has_booted: bool,
    /// The failed claims that the progress has named.
    told: Vec<ClaimId>,
    skipped_suites: bool,
    /// What the candidate's own suite printed, unless it passed.
    own_output: String,
    hidden_output: String,
}

/// Judges `candidate`. Whatever goes wrong, on either side, ends in an outcome.
pub async fn run(
    verifier: &Arc<Verifier>,
    plan: &Arc<Plan>,
    candidate: &Candidate,
    options: Options<'_>,
) -> Outcome {
    let board = Arc::new(Board::new(verifier, plan, &options));
    let mut run = Run {
        board: &board,
        lane: Lane { sabotage: options.sabotage, ..Lane::new(&board, Stage::Fast) },
        options,
        has_booted: false,
        told: Vec::new(),
        skipped_suites: false,
        own_output: String::new(),
        hidden_output: String::new(),
    };
    let mut lab = None;
    let halt = survive(run.boot_and_play(candidate, &mut lab)).await.err();
    run.conclude(lab, halt).await
}

impl<'a> Run<'a> {
    async fn boot_and_play(
        &mut self,
        candidate: &Candidate,
        lab: &mut Option<Driver<'a>>,
    ) -> Result<(), Halt> {
        let (Options { progress, time_limit, .. }, verifier) = (self.options, self.lane.verifier);
        let (contract, variables) =
            (&verifier.contract, variables(&verifier.contract, self.options.variables)?);
        let candidate = candidate.build(contract, &variables, progress).await?;
        let too_late = |_| Halt::Machine(format!("the run's time limit of {time_limit:?} is over"));
        tokio::time::timeout(time_limit, self.suites(&candidate)).await.map_err(too_late)??;
        if contract.has_service() {
            *lab = Some(candidate.start(contract, &queries(verifier), variables, progress).await?);
        }
        let mut boot = Notes { goals: [Goal::Check(Check::Boot)].into(), ..Notes::default() };
        boot.activations.insert((self.lane.claim_for(Check::Boot).clone(), Oracle::Liveness), 1);
        self.lane.haul(|haul| haul.tally.add(Probe::Boot, &boot));
        self.has_booted = true;
        let Some(lab) = lab else { return Ok(()) };
        // Unboxed, the futures nest deeper than the compiler will go.
        let stages = futures_util::FutureExt::boxed_local(self.stages(lab));
        tokio::time::timeout(time_limit, stages).await.map_err(too_late)?
    }

    /// The last stage that counts.
    fn reached(&self) -> Stage {
        match (self.has_booted, self.lane.verifier.contract.has_service()) {
            (false, _) => Stage::Fast,
            (true, false) => self.options.stage,
            (true, true) => self.board.horizon(),
        }
    }

    /// Names each of these claims that the progress has not named yet.
    fn tell(&mut self, failed: impl IntoIterator<Item = ClaimId>) {
        for claim in failed {
            if !self.told.contains(&claim) {
                (self.options.progress)(Progress::Failed(&claim));
                self.told.push(claim);
            }
        }
    }
}
