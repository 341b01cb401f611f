//! The stages and their order. This is the only layer that loops: to try again, to step through
//! round trips, and to shrink.

mod bout;
mod campaign;
mod cards;
mod earlier;
mod faults;
mod outcome;
pub mod replay;
mod sequences;
mod suites;

use std::collections::{BTreeSet, HashSet};
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::FutureExt;
use itertools::Itertools;

use cards::Violation;
pub use earlier::Counterexample;
pub use outcome::{Outcome, Private};

use crate::bundle::{Bundle, SqlInvariant};
use crate::contract::{Check, ClaimId, Contract, Variables};
use crate::evidence::{Quarantined, Receipt, Tally, Totals};
use crate::judge::{Finding, Notes, Oracle};
use crate::launch::{self, Built, Cache, LaunchError, Launcher};
use crate::model::Branch;
use crate::plan::{self, Goal, Plan, Probe, Sequence, Stage, Step};
use crate::probe::{self, App, Halt, Player, Remote};

pub const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// The app to judge.
#[derive(Clone)]
pub enum Candidate {
    Folder(Launcher, PathBuf),
    Built(Built),
    /// Its build has been tried, and failed.
    Unbuilt(LaunchError),

    Remote(Remote),
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub stage: Stage,
    /// Exported on top of the contract's variables.
    pub variables: &'a Variables,
    /// From when the app is healthy.
    pub time_limit: Duration,
    /// Play the probes of these claims first, stop when one fails, and make no cards.
    pub hunt: Option<&'a [ClaimId]>,
    /// Played before all else.
    pub earlier: &'a [Counterexample],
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
            earlier: &[],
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

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A piece of work begins, with this many parts, if that is known.
    Begin(&'a str, Option<usize>),
    Advance,
    Failed(&'a ClaimId),
}

/// One run, apart from the app.
struct Run<'a> {
    bundle: &'a Bundle,
    plan: &'a Plan,
    options: Options<'a>,
    reached: Stage,
    tally: Tally,
    /// The sequences that have been played to their end, or to a violation.
    played: BTreeSet<usize>,
    faults_played: bool,
    aside: Option<faults::Aside<'a>>,
    /// Whether the relay has ever had a round trip of a race to hold.
    has_held_back: bool,
    /// The branches of late writes that have been played without haste.
    waited_out: HashSet<Branch>,
    last_steps: Vec<Step>,
    violations: Vec<Violation>,
    /// The symptoms for which the first wrong step has been looked for.
    traced: HashSet<(ClaimId, String)>,
    /// The app is in no state to be judged further.
    stranded: bool,
    skipped_suites: bool,
    /// What the candidate's own suite printed, unless it passed.
    own_output: String,
    hidden_output: String,
    totals: Totals,
    receipts: Vec<Receipt>,
    quarantined: Vec<Quarantined>,
}

/// The deployments of a run.
#[derive(Default)]
struct Players<'a> {
    lab: Option<Player<'a>>,
    production: Option<Player<'a>>,
}

/// The contract's variables with new secrets, and `extra` on top.
pub fn variables(contract: &Contract, extra: &Variables) -> Result<Variables, Halt> {
    Ok(probe::secrets(&contract.deployment)?.into_iter().chain(extra.clone()).collect())
}

impl Candidate {
    /// The same, built if it is a folder.
    pub async fn build(
        &self,
        contract: &Contract,
        variables: &Variables,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Self, Halt> {
        match self {
            Self::Folder(launcher, folder) => {
                progress(Progress::Begin("build", None));
                let (spec, suites) = (
                    probe::spec(&contract.deployment, folder, Cache::Shared),
                    contract.suites.as_ref(),
                );
                Ok(Self::Built(launch::build(*launcher, &spec, suites, variables).await?))
            }
            Self::Unbuilt(error) => Err(error.clone().into()),
            Self::Built(_) | Self::Remote(_) => Ok(self.clone()),
        }
    }

    /// Builds and starts it, and waits for its health.
    pub async fn start<'a>(
        &self,
        contract: &'a Contract,
        sql: &'a [SqlInvariant],
        variables: Variables,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Player<'a>, Halt> {
        let app = match self.build(contract, &variables, progress).await? {
            Self::Built(built) => {
                progress(Progress::Begin("start", None));
                App::start(&built, &variables).await?
            }
            Self::Remote(remote) => App::Remote(remote),
            Self::Folder(..) | Self::Unbuilt(_) => {
                return Err(Halt::Panic("it was not built".into()));
            }
        };
        Player::new(contract, sql, app, variables).await
    }
}

/// Judges `candidate`. Whatever goes wrong, on either side, ends in an outcome.
pub async fn run(
    bundle: &Bundle,
    plan: &Plan,
    candidate: &Candidate,
    options: Options<'_>,
) -> Outcome {
    let mut run = Run {
        bundle,
        plan,
        options,
        reached: Stage::Fast,
        tally: Tally::default(),
        played: BTreeSet::new(),
        faults_played: false,
        aside: None,
        has_held_back: false,
        waited_out: HashSet::new(),
        last_steps: Vec::new(),
        violations: Vec::new(),
        traced: HashSet::new(),
        stranded: false,
        skipped_suites: false,
        own_output: String::new(),
        hidden_output: String::new(),
        totals: Totals::default(),
        receipts: Vec::new(),
        quarantined: Vec::new(),
    };
    let mut players = Players::default();
    let halt = survive(run.boot_and_play(candidate, &mut players)).await.err();
    run.conclude(players, halt).await
}

/// Turns a panic of ours into a halt.
async fn survive<T>(work: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Halt::Panic(text.unwrap_or("a panic").to_owned()))
    })
}

impl<'a> Run<'a> {
    async fn boot_and_play(
        &mut self,
        candidate: &Candidate,
        players: &mut Players<'a>,
    ) -> Result<(), Halt> {
        let (Options { progress, time_limit, .. }, bundle) = (self.options, self.bundle);
        let (contract, variables) =
            (&bundle.contract, variables(&bundle.contract, self.options.variables)?);
        let candidate = candidate.build(contract, &variables, progress).await?;
        let too_late = |_| Halt::Machine(format!("the run's time limit of {time_limit:?} is over"));
        tokio::time::timeout(time_limit, self.suites(&candidate)).await.map_err(too_late)??;
        let mut boot = Notes { goals: [Goal::Check(Check::Boot)].into(), ..Notes::default() };
        boot.activations.insert((self.claim_for(Check::Boot).clone(), Oracle::Liveness), 1);
        if !contract.has_service() {
            self.tally.add(Probe::Boot, &boot);
            self.reached = self.options.stage;
            return Ok(());
        }
        let lab =
            players.lab.insert(candidate.start(contract, &bundle.sql, variables, progress).await?);
        self.tally.add(Probe::Boot, &boot);
        tokio::time::timeout(time_limit, self.stages(lab, &mut players.production))
            .await
            .map_err(too_late)?
    }

    async fn stages(
        &mut self,
        lab: &mut Player<'a>,
        production: &mut Option<Player<'a>>,
    ) -> Result<(), Halt> {
        self.earlier(lab).await?;
        // The final has the probes of `system`, from another plan.
        let last = self.options.stage.max(Stage::System);
        let stages = [Stage::Fast, Stage::Behavioral, last].into_iter();
        for stage in stages.filter(|stage| *stage <= self.options.stage).collect_vec() {
            if (self.has_failed() && stage > Stage::Fast) || self.is_over() {
                break;
            }
            self.reached = self.reached.max(stage);
            if let (Stage::Behavioral, Some(hunted @ [_, ..])) = (stage, self.options.hunt) {
                self.reached = self.options.stage;
                self.probes(lab, production, self.options.stage, Some(hunted)).await?;
            }
            self.probes(lab, production, stage, None).await?;
            if let Some(exits) = lab.exits().await?.filter(|_| !self.stranded) {
                self.strand(Probe::Boot, "the app keeps running", exits);
            }
        }
        Ok(())
    }

    /// Plays what is left of the probes up to `stage`, or only what serves one of `claims`.
    async fn probes(
        &mut self,
        lab: &mut Player<'a>,
        production: &mut Option<Player<'a>>,
        stage: Stage,
        claims: Option<&[ClaimId]>,
    ) -> Result<(), Halt> {
        let plan = self.plan;
        let mut due = Vec::new();
        for (index, sequence) in plan.sequences.iter().enumerate() {
            let open = sequence.probe.stage() <= stage && !self.played.contains(&index);
            let serves = |claims: &[ClaimId]| {
                self.claims_served(sequence).map(|all| all.iter().any(|c| claims.contains(c)))
            };
            if open && claims.map_or(Ok(true), serves)? {
                due.push((index, sequence));
            }
        }
        let (in_production, in_lab): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|(_, s)| s.probe == Probe::Production);
        for batch in in_lab.chunk_by(|(_, a), (_, b)| a.probe == b.probe) {
            self.batch(lab, batch).await?;
        }

        let mut fault_claims = faults::FAULT_CHECKS
            .iter()
            .filter_map(|check| self.bundle.contract.claims.served_by(*check));
        let wants_faults = stage >= Stage::System
            && fault_claims.any(|claim| claims.is_none_or(|all| all.contains(claim)));
        // The second deployment starts while the last unanswered write has its time to land.
        let mut second = None;
        if wants_faults && !self.faults_played && lab.has_control() && !self.is_over() {
            self.faults(lab, claims, (!in_production.is_empty()).then_some(&mut second)).await?;
        }
        if !in_production.is_empty() && !self.is_over() {
            *production = match second {
                Some(started) => started,
                None => lab.in_production().await,
            }
            .map_err(|halt| match halt {
                // The lab deployment has seen hidden requests by now, and may have left word.
                Halt::App { what, .. } => {
                    Halt::App { what: format!("in production mode: {what}"), output: String::new() }
                }
                other => other,
            })?;
            if let Some(production) = production {
                self.batch(production, &in_production).await?;
            }
        }
        Ok(())
    }

    async fn batch(
        &mut self,
        player: &mut Player<'a>,
        batch: &[(usize, &'a Sequence)],
    ) -> Result<(), Halt> {
        let Some((_, first)) = batch.first().filter(|_| !self.is_over()) else { return Ok(()) };
        (self.options.progress)(Progress::Begin(&first.probe.to_string(), Some(batch.len())));
        for (index, sequence) in batch {
            if self.is_over() {
                break;
            }
            let first_stage =
                self.plan.sequences.partition_point(|it| it.probe.stage() == Stage::Fast);
            let is_skipped = index + 1 == first_stage.min(2) && self.sabotage().await?;
            if !is_skipped && self.sequence(player, sequence).await? {
                self.played.insert(*index);
            }
            (self.options.progress)(Progress::Advance);
        }
        Ok(())
    }

    /// Breaks the gate as the options ask. True if what comes next is to be skipped.
    async fn sabotage(&self) -> Result<bool, Halt> {
        let model = &self.bundle.model;
        match self.options.sabotage {
            None => Ok(false),
            Some(Sabotage::Skip) => Ok(true),
            // The model has no rule with this number.
            Some(Sabotage::OracleThrows) => Ok(model
                .visit(&model.start, |session| session.invariant(usize::MAX, &Default::default()))
                .map(|_| false)?),
            // A real bug's message may quote anything, so this one quotes the worst.
            Some(Sabotage::Crash) => panic!("a crash on purpose: {:?}", self.bundle.final_bank),
            Some(Sabotage::TimeOut) => std::future::pending().await,
        }
    }

    fn claim_for(&self, check: Check) -> &'a ClaimId {
        self.bundle.contract.claims.blamed_for(check)
    }

    /// The claims that cannot pass without `sequence`.
    fn claims_served(&self, sequence: &Sequence) -> Result<Vec<ClaimId>, Halt> {
        let model = &self.bundle.model;
        if let Some(check) = sequence.probe.check() {
            return Ok(vec![self.claim_for(check).clone()]);
        }
        let branches = plan::branches(self.bundle, sequence)?;
        let of_branches =
            branches.iter().skip(sequence.unread).map(|branch| model.claim(branch.site));
        Ok(of_branches
            .chain(sequence.relation.map(|index| &model.relations[index].claim))
            .unique()
            .cloned()
            .collect())
    }

    fn has_failed(&self) -> bool {
        self.tally.failed.keys().any(|claim| self.bundle.contract.claims.severity(claim).blocks())
    }

    fn is_over(&self) -> bool {
        self.stranded
            || self
                .options
                .hunt
                .is_some_and(|claims| claims.iter().any(|c| self.tally.failed.contains_key(c)))
    }

    /// The app fails as a whole, and at no step in particular.
    fn strand(&mut self, probe: Probe, expected: &str, observed: String) {
        let claim = self.claim_for(Check::Boot).clone();
        let finding = Finding {
            claim,
            oracle: Oracle::Liveness,
            culprit: String::new(),
            expected: expected.to_owned(),
            observed,
        };
        let sequence = Sequence::new(probe, self.plan.seed.clone(), Vec::new());
        self.record(&sequence, &bout::Played::of(finding), Vec::new());
        self.stranded = true;
    }
}
