//! One deployment's part in a run: it takes sequences from the schedule, plays each until it has been
//! tried as planned, and adds what it found to the schedule's results.

mod attempt;
mod inferred;
mod known;
mod leftovers;
mod races;
pub mod system;
mod unrecorded;

use std::collections::{BTreeSet, HashSet};

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::evidence::Quarantined;
use blindgate_contract::step::{Probe, Stage, Step};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::Driver;
use blindgate_oracle::judge::Finding;
use blindgate_oracle::model::Branch;
use blindgate_oracle::plan::{self, Goal, Plan, Sequence};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use crate::cards::Violation;
use crate::options::Sabotage;
use crate::schedule::{Schedule, StageResults};
use crate::sequence_run::Played;

/// Plays sequences on one deployment, and remembers what that deployment has seen.
pub(crate) struct Worker<'a> {
    pub schedule: &'a Schedule,
    pub verifier: &'a Verifier,
    pub plan: &'a Plan,
    /// The stage for which what it finds now counts.
    pub stage: Stage,
    pub sabotage: Option<Sabotage>,
    /// If it names any operations, only those get faults.
    pub only_writes: Vec<String>,
    /// The branches of delayed writes that have been played with the whole wait.
    pub waited_out: HashSet<Branch>,
    /// The steps of the latest sequence, as far as they were played.
    pub last_steps: Vec<Step>,
    /// The goals that those steps reached.
    pub last_goals: BTreeSet<Goal>,
    /// The steps of the latest sequence that changed the state. Not every reset is read back, so a
    /// reset that fails to undo them may show only sequences later.
    pub last_change: Option<Vec<Step>>,
    /// The symptoms for which the first wrong step has been looked for.
    pub traced: HashSet<(Stage, ClaimId, String)>,
    /// The claims whose violation has shown on a new deployment too, and so is no leftover of a snapshot.
    pub confirmed: HashSet<ClaimId>,
    /// Whether the deployment is in no state to be judged further.
    pub is_unusable: bool,
    /// How many findings it has recorded.
    pub findings: usize,
    pub unrecorded: unrecorded::Unrecorded<'a>,
}

impl<'a> Worker<'a> {
    pub fn new(schedule: &'a Schedule, stage: Stage) -> Self {
        Self {
            schedule,
            verifier: &schedule.verifier,
            plan: &schedule.plan,
            stage,
            sabotage: None,
            only_writes: Vec::new(),
            waited_out: HashSet::new(),
            last_steps: Vec::new(),
            last_goals: BTreeSet::new(),
            last_change: None,
            traced: HashSet::new(),
            confirmed: HashSet::new(),
            is_unusable: false,
            findings: 0,
            unrecorded: unrecorded::Unrecorded::new(schedule),
        }
    }

    pub fn results<T>(&self, work: impl FnOnce(&mut StageResults) -> T) -> T {
        self.schedule.results(self.stage, work)
    }

    pub fn is_over(&self) -> bool {
        self.is_unusable || self.schedule.is_over()
    }

    /// Plays the schedule's next sequence, if there is one for it.
    pub async fn next(&mut self, driver: &mut Driver<'a>) -> Result<bool, Halt> {
        let Some(index) = (!self.is_over()).then(|| self.schedule.take()).flatten() else {
            return Ok(false);
        };
        let (sequence, sent) = (&self.plan.sequences[index], driver.client.requests());
        match self.schedule.ending_after() {
            None => self.play_planned(driver, index).await?,
            Some(failed) if self.claims_served(sequence)?.iter().all(|it| failed.contains(it)) => {}
            Some(_) => {
                self.play_planned(driver, index).await?;
                self.schedule.spend(driver.client.requests() - sent);
            }
        }
        self.schedule.results(sequence.probe.stage(), |results| results.open -= 1);
        Ok(true)
    }

    /// Plays the plan's sequence with this index.
    pub async fn play_planned(
        &mut self,
        driver: &mut Driver<'a>,
        index: usize,
    ) -> Result<(), Halt> {
        let sequences = &self.plan.sequences;
        self.stage = sequences[index].probe.stage();
        let first_stage = sequences.partition_point(|it| it.probe.stage() == Stage::Fast);
        let is_skipped = index + 1 == first_stage.min(2) && self.sabotage_the_gate().await?;
        if !is_skipped && self.sequence(driver, &sequences[index]).await? {
            self.results(|results| results.played.insert(index));
        }
        Ok(())
    }

    /// True if the sequence was played to its end, or to a violation.
    pub async fn sequence(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
        match sequence.probe {
            _ if sequence.is_open => self.unfold(driver, sequence).await,
            Probe::HoldBacks if !driver.client.has_control() => Ok(false),
            Probe::HoldBacks | Probe::Races => self.concurrent(driver, sequence).await,
            _ => self.play_around_known(driver, sequence).await,
        }
    }

    /// Breaks the gate as the options ask. True if what comes next is to be skipped.
    pub async fn sabotage_the_gate(&self) -> Result<bool, Halt> {
        let model = &self.verifier.model;
        match self.sabotage {
            None => Ok(false),
            Some(Sabotage::Skip) => Ok(true),
            // The model has no rule with this number.
            Some(Sabotage::OracleThrows) => Ok(model
                .visit(&model.start, |session| {
                    session.invariant(model.invariants.len(), &Default::default())
                })
                .map(|_| false)?),
            // A real bug's message may quote anything, so this one quotes the worst.
            Some(Sabotage::Crash) => panic!("a crash on purpose: {:?}", self.verifier.final_bank),
            Some(Sabotage::TimeOut) => std::future::pending().await,
        }
    }

    pub fn claim_for(&self, check: Check) -> &'a ClaimId {
        self.verifier.contract.claims.blamed_for(check)
    }

    /// The claims that cannot pass without `sequence`.
    pub fn claims_served(&self, sequence: &Sequence) -> Result<Vec<ClaimId>, Halt> {
        let model = &self.verifier.model;
        if let Some(check) = sequence.probe.check() {
            let checks =
                [Check::Laws, Check::Equivalence].into_iter().filter(|_| check == Check::Laws);
            let claims = checks
                .filter_map(|it| self.verifier.contract.claims.served_by(it))
                .cloned()
                .collect_vec();
            if !claims.is_empty() {
                return Ok(claims);
            }
            return Ok(vec![self.claim_for(check).clone()]);
        }
        let branches = plan::branches(self.verifier, sequence)?;
        let of_branches = branches
            .iter()
            .enumerate()
            .filter(|(index, _)| sequence.read_backs.covers(*index))
            .map(|(_, branch)| model.claim(branch.site));
        Ok(of_branches
            .chain(sequence.relation.map(|index| &model.relations[index].claim))
            .unique()
            .cloned()
            .collect())
    }

    /// Keeps `claim` from passing, for this reason.
    pub fn doubt(&self, claim: &ClaimId, why: &str) {
        self.results(|results| results.tally.doubt(claim, why));
    }

    /// Adds what a sequence showed. `suspects` are shorter steps that may show the same.
    pub fn record(&mut self, sequence: &Sequence, played: &Played, suspects: Vec<Vec<Step>>) {
        if !played.notes.findings.is_empty() && !self.schedule.can_blame_the_app("") {
            return;
        }
        self.unrecorded.forget();
        self.findings += played.notes.findings.len();
        self.results(|results| {
            for finding in &played.notes.findings {
                results.keep(Violation::new(
                    self.verifier,
                    finding,
                    sequence,
                    played,
                    suspects.clone(),
                ));
            }
            results.tally.add(sequence.probe, &played.notes);
            results.quarantined.extend(played.notes.passing.iter().map(|claim| Quarantined {
                claim: claim.clone(),
                probe: sequence.probe,
                observed:
                    "a wrong state, while a write without an answer could still land".to_owned(),
                cleared_on_retry: 1,
            }));
            results
                .tally
                .waived
                .extend(played.notes.known.iter().map(|it| self.verifier.known[*it].claim.clone()));
            results.is_unusable |= self.is_unusable;
        });
    }

    pub fn note_time_of_failure(&self, played: &Played, driver: &Driver<'_>) {
        if !played.notes.findings.is_empty() {
            let now = driver.timing().now().as_secs_f64();
            self.results(|results| _ = results.totals.first_failure_seconds.get_or_insert(now));
        }
    }

    /// Fails the app if one of its services has exited.
    pub async fn check_exits(&mut self, driver: &Driver<'_>) -> Result<(), Halt> {
        if let Some(exits) = driver.client.exits().await?.filter(|_| !self.is_unusable) {
            self.stage = self.schedule.last_stage();
            self.fail_as_a_whole("the app keeps running", exits);
        }
        Ok(())
    }

    /// A violation by the app as a whole, and at no step in particular.
    pub fn as_a_whole(&self, expected: &str, observed: String) -> Violation {
        let finding = Finding::of_liveness(self.claim_for(Check::Boot), expected, observed);
        let sequence = Sequence::new(Probe::Boot, self.plan.seed.clone(), Vec::new());
        Violation::new(self.verifier, &finding, &sequence, &Played::default(), Vec::new())
    }

    pub fn fail_as_a_whole(&mut self, expected: &str, observed: String) {
        self.is_unusable = true;
        if self.schedule.can_blame_the_app("") {
            self.findings += 1;
            self.results(|results| {
                results.keep(self.as_a_whole(expected, observed));
                results.is_unusable = true;
            });
        }
    }

    /// Keeps what the run needs of a deployment that is about to go.
    pub async fn retire(self, driver: &Driver<'_>, name: &str) {
        let logs = match self.findings {
            0 => String::new(),
            _ => format!("==> {name} <==\n{}", driver.client.logs().await),
        };
        let mut retired = lock(&self.schedule.retired);
        retired.requests += driver.client.requests();
        retired.logs += &logs;
    }
}
