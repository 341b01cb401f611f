//! What the deployments of one run share: the sequences that are left, and all that was found.
//!
//! Sequences are played in the order that finds a defect soonest, and counted stage by stage. What
//! a later stage found is left out if an earlier one fails, so the verdict does not depend on the
//! order, or on which deployment played what.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use blindgate_base::failure::lock;
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{Quarantined, Receipt, Totals};
use blindgate_contract::step::Stage;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::tally::Tally;
use blindgate_oracle::verifier::Verifier;

use super::Options;
use super::cards::Violation;

/// The final has the probes of `system`, from another plan.
const STAGES: [Stage; 3] = [Stage::Fast, Stage::Behavioral, Stage::System];

pub(super) struct Board {
    pub verifier: Arc<Verifier>,
    pub plan: Arc<Plan>,
    pub makes_cards: bool,
    asked: Stage,
    /// The run ends as soon as one of these fails.
    quarry: Vec<ClaimId>,
    hauls: [Mutex<Haul>; 3],
    queue: Mutex<VecDeque<usize>>,
    /// The known findings that have shown without a race or a fault.
    pub occurring: Mutex<BTreeSet<usize>>,
    /// The requests and the logs of the deployments that are gone.
    pub others: Mutex<(u64, String)>,
}

/// What the probes of a stage have shown.
#[derive(Default)]
pub(super) struct Haul {
    pub tally: Tally,
    pub violations: Vec<Violation>,
    /// The sequences that have been played to their end, or to a violation.
    pub played: BTreeSet<usize>,
    /// How many are queued, or in play.
    pub open: usize,
    pub tried_production: bool,
    pub tried_faults: bool,
    pub faults_played: bool,
    /// Whether the relay has ever had a round trip of a race to hold.
    pub has_held_back: bool,
    /// Whether a deployment was left in no state to be judged further.
    pub stranded: bool,
    pub totals: Totals,
    pub receipts: Vec<Receipt>,
    pub quarantined: Vec<Quarantined>,
}

impl Haul {
    pub fn keep(&mut self, violation: Violation) {
        match self.violations.iter_mut().find(|known| known.symptom == violation.symptom) {
            Some(known) if violation.is_clearer_than(known) => *known = violation,
            Some(_) => {}
            None => self.violations.push(violation),
        }
    }

    fn join(mut self, later: Self) -> Self {
        self.tally.join(later.tally);
        later.violations.into_iter().for_each(|violation| self.keep(violation));
        self.played.extend(later.played);
        self.faults_played |= later.faults_played;
        self.has_held_back |= later.has_held_back;
        self.stranded |= later.stranded;
        self.totals.sequences += later.totals.sequences;
        self.totals.races += later.totals.races;
        self.totals.faults += later.totals.faults;
        self.receipts.extend(later.receipts);
        self.quarantined.extend(later.quarantined);
        self
    }
}

impl Board {
    pub fn new(verifier: &Arc<Verifier>, plan: &Arc<Plan>, options: &Options<'_>) -> Self {
        let blocking = verifier.contract.claims.iter().filter(|claim| claim.severity.blocks());
        let any = blocking.filter(|_| options.until_first_failure).map(|claim| &claim.id);
        Self {
            verifier: verifier.clone(),
            plan: plan.clone(),
            makes_cards: options.hunt.is_none() && !options.until_first_failure,
            asked: options.stage,
            quarry: options.hunt.into_iter().flatten().chain(any).cloned().collect(),
            hauls: Default::default(),
            queue: Mutex::default(),
            occurring: Mutex::default(),
            others: Mutex::default(),
        }
    }

    pub fn haul<T>(&self, stage: Stage, work: impl FnOnce(&mut Haul) -> T) -> T {
        work(&mut lock(&self.hauls[stage.min(Stage::System) as usize]))
    }

    pub fn has_failed(&self, stage: Stage) -> bool {
        let blocks = |claim| self.verifier.contract.claims.severity(claim).blocks();
        self.haul(stage, |haul| haul.tally.failed.keys().cloned().collect::<Vec<_>>())
            .iter()
            .any(blocks)
    }

    /// The last stage that counts: the first that has failed, or the one that was asked for.
    pub fn horizon(&self) -> Stage {
        let mut before_last = [Stage::Fast, Stage::Behavioral].into_iter();
        before_last.find(|it| *it < self.asked && self.has_failed(*it)).unwrap_or(self.asked)
    }

    pub fn is_over(&self) -> bool {
        let is_caught =
            |haul: &mut Haul| self.quarry.iter().any(|it| haul.tally.failed.contains_key(it));
        STAGES.into_iter().any(|stage| self.haul(stage, is_caught))
    }

    fn stage_of(&self, index: usize) -> Stage {
        self.plan.sequences[index].probe.stage()
    }

    pub fn enqueue(&self, sequences: Vec<usize>) {
        sequences.iter().for_each(|index| self.haul(self.stage_of(*index), |haul| haul.open += 1));
        lock(&self.queue).extend(sequences);
    }

    /// The next sequence that can still count. Once one has failed, the earlier stages go first,
    /// since they decide whether its own is reached.
    pub fn take(&self) -> Option<usize> {
        let (horizon, mut queue) = (self.horizon(), lock(&self.queue));
        if self.has_failed(horizon) {
            queue.retain(|index| self.stage_of(*index) <= horizon);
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
            self.haul(stage, |haul| claims.extend(haul.tally.failed.keys().cloned()));
            if self.has_failed(stage) || self.haul(stage, |haul| haul.open > 0) {
                break;
            }
        }
        claims
    }

    /// Takes all that was found up to `reached`.
    pub fn harvest(&self, reached: Stage) -> Haul {
        let hauls = STAGES.map(|stage| (stage, self.haul(stage, std::mem::take)));
        // A failure that does not count has still shown that the run would not pass.
        let failures = hauls.iter().filter_map(|(_, haul)| haul.totals.first_failure_seconds);
        let first_failure = failures.reduce(f64::min);
        let counted = hauls.into_iter().filter(|(stage, _)| *stage <= reached);
        let mut all = counted.map(|(_, haul)| haul).fold(Haul::default(), Haul::join);
        all.totals.first_failure_seconds = first_failure;
        all
    }
}
