//! What the deployments of one run share: the sequences that are left, and all that was found.
//!
//! Sequences are played in the order that finds a defect soonest, and counted stage by stage. What
//! a later stage found is left out if an earlier one fails, so the verdict does not depend on the
//! order, or on which deployment played what. A round that has failed may end before the queue does.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use blindgate_base::failure::lock;
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{Quarantined, Receipt, Totals};
use blindgate_contract::step::Stage;
use blindgate_driver::host::Host;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::plan::inferred::Ways;
use blindgate_oracle::tally::Tally;
use blindgate_oracle::verifier::Verifier;

use crate::cards::Violation;
use crate::faults::Share;
use crate::options::{AFTER_A_FAILURE, Options, Stop};

/// The stages that have results of their own. A final plays the same probes from another plan, and
/// counts under `System`.
const STAGES: [Stage; 3] = [Stage::Fast, Stage::Behavioral, Stage::System];

/// The queue of a run's sequences, and its results by stage.
pub(crate) struct Schedule {
    pub verifier: Arc<Verifier>,
    pub plan: Arc<Plan>,
    pub shrinks_cards: bool,
    host: Arc<dyn Host>,
    asked: Stage,
    keeps_going: bool,
    /// The run ends as soon as one of these claims fails.
    stop_at: Vec<ClaimId>,
    /// Whether the run ends soon after a blocking claim has failed, and the requests that it has sent since.
    ends_soon: bool,
    since_failure: AtomicU64,
    results: [Mutex<StageResults>; 3],
    queue: Mutex<VecDeque<usize>>,
    /// The known findings that have shown without a race or a fault.
    pub seen_known: Mutex<BTreeSet<usize>>,
    /// How each operation without a model succeeds, once that has been searched for.
    pub ways: Mutex<Option<Arc<Ways>>>,
    pub retired: Mutex<Retired>,
    /// Set once a violation was seen while a disk was full. Nothing counts from then on.
    pub full_disk: OnceLock<String>,
}

/// What the run still needs of the further deployments that are gone.
#[derive(Default)]
pub(crate) struct Retired {
    pub requests: u64,
    pub logs: String,
}

/// What the probes of a stage have shown.
#[derive(Default)]
pub(crate) struct StageResults {
    pub tally: Tally,
    pub violations: Vec<Violation>,
    /// The sequences that have been played to their end, or to a violation.
    pub played: BTreeSet<usize>,
    /// How many sequences are queued, or in play.
    pub open: usize,
    pub tried_production: bool,
    /// The shares of the faults that were played, each with whether that went to its end.
    pub fault_shares: Vec<(Share, bool)>,
    /// Whether the relay has ever had a round trip of a race to hold.
    pub has_held_back: bool,
    /// Whether a deployment was left in no state to be judged further.
    pub is_unusable: bool,
    pub totals: Totals,
    pub receipts: Vec<Receipt>,
    pub quarantined: Vec<Quarantined>,
}

impl StageResults {
    /// Fails the claim of `violation`, and keeps the clearest violation of each symptom.
    pub fn keep(&mut self, violation: Violation) {
        self.tally
            .failed
            .entry(violation.symptom.0.clone())
            .or_insert((violation.probe(), violation.oracle()));
        for claim in violation.implicates() {
            self.tally.doubt(claim, "one of its reads was wrong, after a write that got the blame");
        }
        match self.violations.iter_mut().find(|known| known.symptom == violation.symptom) {
            Some(known) => known.merge(violation),
            None => self.violations.push(violation),
        }
    }

    /// The shares of the faults that no deployment has played.
    pub fn owed_shares(&self) -> Vec<Share> {
        let of = self.fault_shares.first().map_or(1, |(share, _)| share.of);
        let all = (0..of).map(|index| Share { index, of });
        all.filter(|it| self.fault_shares.iter().all(|(share, _)| share != it)).collect()
    }

    /// Whether every fault was played to its end.
    pub fn has_played_the_faults(&self) -> bool {
        self.owed_shares().is_empty() && self.fault_shares.iter().all(|(_, is_whole)| *is_whole)
    }

    fn join(mut self, later: Self) -> Self {
        self.tally.join(later.tally);
        later.violations.into_iter().for_each(|violation| self.keep(violation));
        self.played.extend(later.played);
        self.fault_shares.extend(later.fault_shares);
        self.has_held_back |= later.has_held_back;
        self.is_unusable |= later.is_unusable;
        self.totals.sequences += later.totals.sequences;
        self.totals.races += later.totals.races;
        self.totals.faults += later.totals.faults;
        self.receipts.extend(later.receipts);
        self.quarantined.extend(later.quarantined);
        self
    }
}

impl Schedule {
    pub fn new(verifier: &Arc<Verifier>, plan: &Arc<Plan>, options: &Options<'_>) -> Self {
        Self {
            verifier: verifier.clone(),
            plan: plan.clone(),
            shrinks_cards: matches!(options.stop, Stop::SoonAfterFailure | Stop::AfterShrinking),
            host: options.host.clone(),
            asked: options.stage,
            keeps_going: options.keeps_going,
            stop_at: match options.stop {
                Stop::AtFailureOf(claims) => claims.to_vec(),
                _ => Vec::new(),
            },
            ends_soon: matches!(options.stop, Stop::SoonAfterFailure)
                && options.stage < Stage::Final
                && !options.keeps_going,
            since_failure: AtomicU64::new(0),
            results: Default::default(),
            queue: Mutex::default(),
            seen_known: Mutex::default(),
            ways: Mutex::default(),
            retired: Mutex::default(),
            full_disk: OnceLock::new(),
        }
    }

    pub fn results<T>(&self, stage: Stage, work: impl FnOnce(&mut StageResults) -> T) -> T {
        work(&mut lock(&self.results[stage.min(Stage::System) as usize]))
    }

    fn failed_in(&self, stage: Stage) -> Vec<ClaimId> {
        self.results(stage, |results| results.tally.failed.keys().cloned().collect())
    }

    /// Whether a blocking claim has failed in `stage`.
    pub fn has_failed(&self, stage: Stage) -> bool {
        let blocks = |claim| self.verifier.contract.claims.severity(claim).blocks();
        self.failed_in(stage).iter().any(blocks)
    }

    /// The last stage that counts: the first that has failed, or the one that was asked for.
    pub fn last_stage(&self) -> Stage {
        let mut before_last = [Stage::Fast, Stage::Behavioral].into_iter();
        before_last
            .find(|it| *it < self.asked && !self.keeps_going && self.has_failed(*it))
            .unwrap_or(self.asked)
    }

    /// The claims that have failed, if a blocking one has and the run is therefore about to end.
    pub fn ending_after(&self) -> Option<Vec<ClaimId>> {
        let is_ending = self.ends_soon && STAGES.into_iter().any(|it| self.has_failed(it));

        is_ending.then(|| {
            STAGES
                .into_iter()
                .filter(|it| *it <= self.last_stage())
                .flat_map(|it| self.failed_in(it))
                .collect()
        })
    }

    /// Counts `requests` against those that a run may send once it is about to end.
    pub fn spend(&self, requests: u64) {
        self.since_failure.fetch_add(requests, Ordering::Relaxed);
    }

    pub fn has_ended_early(&self) -> bool {
        self.since_failure.load(Ordering::Relaxed) >= AFTER_A_FAILURE
    }

    /// Whether the stopping rule ends the run now.
    pub fn is_over(&self) -> bool {
        let is_caught = |results: &mut StageResults| {
            self.stop_at.iter().any(|it| results.tally.failed.contains_key(it))
        };
        self.full_disk.get().is_some()
            || self.has_ended_early()
            || STAGES.into_iter().any(|stage| self.results(stage, is_caught))
    }

    /// Whether a violation that has just been seen is the app's. It is not if a disk is full. `output`
    /// is what the app printed, if it failed to start.
    pub fn can_blame_the_app(&self, output: &str) -> bool {
        if let Some(why) = self.host.full_disk(output) {
            _ = self.full_disk.set(why);
        }
        self.full_disk.get().is_none()
    }

    fn stage_of(&self, index: usize) -> Stage {
        self.plan.sequences[index].probe.stage()
    }

    pub fn enqueue(&self, sequences: Vec<usize>) {
        sequences
            .iter()
            .for_each(|index| self.results(self.stage_of(*index), |results| results.open += 1));
        lock(&self.queue).extend(sequences);
    }

    /// The next sequence that can still count. Once a stage has failed, the stages before it go first,
    /// since they decide whether it is reached.
    pub fn take(&self) -> Option<usize> {
        let (last_stage, mut queue) = (self.last_stage(), lock(&self.queue));
        if self.has_failed(last_stage) {
            queue.retain(|index| self.stage_of(*index) <= last_stage);
            queue.make_contiguous().sort_by_key(|index| self.stage_of(*index));
        }
        queue.pop_front()
    }

    pub fn left(&self) -> usize {
        lock(&self.queue).len()
    }

    /// The failed claims that no earlier stage can now put out of the count.
    pub fn certain_failures(&self) -> Vec<ClaimId> {
        let mut claims = Vec::new();
        for stage in STAGES {
            claims.extend(self.failed_in(stage));
            if self.has_failed(stage) || self.results(stage, |results| results.open > 0) {
                break;
            }
        }
        claims
    }

    /// Takes all that was found up to `reached`.
    pub fn take_results(&self, reached: Stage) -> StageResults {
        let results = STAGES.map(|stage| (stage, self.results(stage, std::mem::take)));
        // A failure that does not count has still shown that the run would not pass.
        let failures =
            results.iter().filter_map(|(_, results)| results.totals.first_failure_seconds);
        let first_failure = failures.reduce(f64::min);
        let counted = results.into_iter().filter(|(stage, _)| *stage <= reached);
        let mut all =
            counted.map(|(_, results)| results).fold(StageResults::default(), StageResults::join);
        all.totals.first_failure_seconds = first_failure;
        all
    }
}
