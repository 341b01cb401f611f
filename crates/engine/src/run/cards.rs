//! Picks at most five violations, and shrinks each to its card.

use std::time::{Duration, Instant};

use blindgate_base::failure::Halt;
use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use blindgate_contract::evidence::{
    Card, MAX_CARDS, Oracle, Replay, Reproduced, Span, Status, describe,
};
use blindgate_contract::history::Observation;
use blindgate_contract::step::{Ask, Probe, Step, number_steps, sound};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::Driver;
use blindgate_oracle::judge::{Finding, futures};
use blindgate_oracle::model::Spot;
use blindgate_oracle::plan::{self, Sequence};
use blindgate_oracle::shrink::Shrinker;
use blindgate_oracle::suite;
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use super::Counterexample;
use super::bout::{self, Played};

/// No new play for a card begins after this long.
const TIME: Duration = Duration::from_secs(8);
const MAX_PLAYS: usize = 300;
const CONFIRMATIONS: usize = 3;
/// A race by last bytes gets this many chances to show a violation again.
pub(super) const RACE_CHANCES: usize = 20;

#[derive(Clone)]
pub(super) struct Violation {
    /// Violations with the same symptom share one card.
    pub symptom: (ClaimId, String),
    finding: Finding,
    /// With the steps as they were played, up to the violation.
    sequence: Sequence,
    observations: Vec<Observation>,
    reads: Vec<(usize, Ask)>,
    suspects: Vec<Vec<Step>>,
    reproduced: Option<Reproduced>,
    timeline: Vec<Span>,
}

impl Violation {
    pub fn new(
        verifier: &Verifier,
        finding: &Finding,
        sequence: &Sequence,
        played: &Played,
        suspects: Vec<Vec<Step>>,
    ) -> Self {
        // One open lab path says all that there is to say.
        let is_production =
            verifier.contract.claims.served_by(Check::Production) == Some(&finding.claim);
        let observations = played
            .notes
            .observations
            .iter()
            .unique_by(|observations| format!("{observations:?}"))
            .cloned()
            .collect_vec();
        let same_read = |ask: &Ask| {
            observations
                .iter()
                .any(|t| matches!(t, Observation::Read(read) if read.call == ask.call))
        };
        Self {
            symptom: (
                finding.claim.clone(),
                if is_production { String::new() } else { finding.culprit.clone() },
            ),
            finding: finding.clone(),
            sequence: Sequence { steps: played.steps.clone(), ..sequence.clone() },
            reads: played.reads.iter().filter(|(_, ask)| same_read(ask)).cloned().collect(),
            observations,
            suspects,
            reproduced: None,
            timeline: played.timeline.clone(),
        }
    }

    /// A builder can replay what the model or the schema saw, and not what a hidden rule did.
    fn rank(&self) -> (bool, usize) {
        (
            matches!(self.finding.oracle, Oracle::Sql | Oracle::Invariant | Oracle::Relation),
            self.sequence.steps.len(),
        )
    }

    pub fn is_clearer_than(&self, other: &Self) -> bool {
        self.rank() < other.rank()
    }

    /// What an entry of `known.yaml` would name, if one can.
    pub fn spot(&self) -> Option<(&ClaimId, &Spot)> {
        let spot = self.finding.spots.first().filter(|_| self.finding.oracle != Oracle::Liveness);
        Some((&self.finding.claim, spot?))
    }

    /// Where the steps before its last one led.
    pub fn way(&self, verifier: &Verifier) -> Vec<Spot> {
        let mut before = self.sequence.clone();
        before.steps.pop();
        // An error of the model's was reported when these steps were played.
        plan::branches(verifier, &before).into_iter().flatten().map(Spot::from).collect()
    }

    pub fn probe(&self) -> Probe {
        self.sequence.probe
    }

    pub fn counterexample(&self) -> Counterexample {
        let Sequence { probe, seed, steps, relation, .. } = self.sequence.clone();
        let relation = relation.filter(|_| self.finding.oracle == Oracle::Relation);
        Counterexample { probe, seed, steps, relation }
    }

    pub fn card(&self, verifier: &Verifier, index: usize) -> Result<(Card, Replay), BadInput> {
        let Self { finding, sequence, observations, .. } = self;
        let mode = match sequence.probe {
            Probe::Start => "before the first reset: ",
            Probe::Production => "in production mode: ",
            _ => "",
        };
        let card = Card {
            claim_id: finding.claim.clone(),
            severity: verifier.contract.claims.severity(&finding.claim),
            status: Status::Fail,
            expected: clip(&format!("{mode}{}", finding.expected), 450),
            observed: clip(
                if finding.observed.is_empty() { "it is broken" } else { &finding.observed },
                300,
            ),
            seed: if sequence.steps.is_empty() { String::new() } else { sequence.seed.to_string() },
            counterexample: match finding.oracle {
                Oracle::Test => {
                    suite::steps(verifier, finding).iter().map(|it| clip(it, 400)).collect()
                }
                _ => sequence
                    .steps
                    .iter()
                    .map(|step| describe(step, &verifier.contract.deployment))
                    .collect(),
            },
            reproduced: self.reproduced,
            artifacts: format!("evidence.json#/replays/{index}"),
        };
        let (allowed, complete) = match finding.oracle {
            Oracle::Test => (Vec::new(), false),
            _ => futures::courses(verifier, &sequence.steps, observations)?,
        };
        let (steps, then) = (sequence.steps.clone(), observations.clone());
        Ok((
            card,
            Replay {
                production: sequence.probe == Probe::Production,
                before_reset: sequence.probe == Probe::Start,
                oracle: finding.oracle,
                steps,
                then,
                allowed,
                complete,
                timeline: self.timeline.clone(),
            },
        ))
    }

    /// Replaces the steps with fewer that show the same, and counts how often those do.
    pub async fn shrink<'a>(
        &mut self,
        driver: &mut Driver<'a>,
        verifier: &'a Verifier,
    ) -> Result<(), Halt> {
        let mut lab = Lab {
            driver,
            verifier,
            violation: self,
            plays: 0,
            since: Instant::now(),
            ends_whole: false,
        };
        if lab.violation.finding.oracle == Oracle::Relation || lab.isolate().await? {
            lab.shorten().await?;
            lab.confirm().await?;
        }
        Ok(())
    }
}

/// The worst and shortest violations, with each claim's first before any claim's second.
pub(super) fn choose(verifier: &Verifier, mut violations: Vec<Violation>) -> Vec<Violation> {
    let weight = |v: &Violation| (verifier.contract.claims.severity(&v.finding.claim), v.rank());
    violations.sort_by_key(weight);
    let mut claims = Vec::new();
    let turn = |violation: Violation| {
        claims.push(violation.finding.claim.clone());
        let blocks = weight(&violation).0.blocks();
        (
            (!blocks, claims.iter().filter(|claim| **claim == violation.finding.claim).count()),
            violation,
        )
    };
    let in_turns = violations.into_iter().map(turn).sorted_by_key(|(turn, _)| *turn);
    in_turns.take(MAX_CARDS).map(|(_, violation)| violation).sorted_by_key(weight).collect()
}

struct Lab<'l, 'a> {
    driver: &'l mut Driver<'a>,
    verifier: &'a Verifier,
    violation: &'l mut Violation,
    plays: usize,
    since: Instant,
    ends_whole: bool,
}

impl Lab<'_, '_> {
    fn has_budget(&self) -> bool {
        self.plays < MAX_PLAYS && self.since.elapsed() < TIME
    }

    /// Plays `steps` as a replay will: with no read-back but the one at the end. If they show the
    /// symptom, they become the violation's.
    async fn shows(&mut self, steps: &[Step]) -> Result<bool, Halt> {
        self.plays += 1;
        let old = &self.violation.sequence;
        let unread =
            if old.unread == usize::MAX { usize::MAX } else { steps.len().saturating_sub(1) };
        let relation = old.relation.filter(|_| self.violation.finding.oracle == Oracle::Relation);
        let sequence = Sequence {
            steps: steps.to_vec(),
            unread,
            ends_whole: self.ends_whole,
            thorough: false,
            relation,
            ..old.clone()
        };
        let played = bout::play(self.driver, self.verifier, &sequence, false).await?;
        let seen = played
            .notes
            .findings
            .iter()
            .filter(|finding| finding.oracle != Oracle::Liveness && !played.bad_reset);
        let seen = seen
            .map(|finding| Violation::new(self.verifier, finding, &sequence, &played, Vec::new()));
        // After a fault, it is of no matter which write the blame fell on.
        let alike = |v: &Violation| {
            v.symptom == self.violation.symptom
                || (old.probe == Probe::Faults && v.symptom.0 == self.violation.symptom.0)
        };
        let found = seen.filter(alike).min_by_key(Violation::rank);
        Ok(found.map(|violation| *self.violation = violation).is_some())
    }

    async fn may_show(&mut self, steps: &[Step]) -> Result<bool, Halt> {
        for _ in 0..if steps.iter().any(Step::is_by_chance) { RACE_CHANCES } else { 1 } {
            if self.shows(steps).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Looks for steps that show the symptom without the read-backs between them. Where a read
    /// is part of the cause, as with a cache, it becomes a step.
    async fn isolate(&mut self) -> Result<bool, Halt> {
        let Violation { sequence, reads, suspects, .. } = &*self.violation;
        let mut with_reads = Vec::new();
        for (index, step) in sequence.steps.iter().enumerate() {
            with_reads.extend(
                reads
                    .iter()
                    .filter(|(before, _)| *before == index)
                    .map(|(_, ask)| Step::Ask(ask.clone())),
            );
            with_reads.push(step.clone());
        }
        let candidates = match sequence.probe {
            Probe::Faults if !suspects.is_empty() => {
                suspects.iter().map(|steps| (sound_steps(steps.clone()), true)).collect()
            }
            _ => vec![
                (sequence.steps.clone(), false),
                (sequence.steps.clone(), true),
                (with_reads, true),
            ],
        };
        for (mut steps, ends_whole) in candidates {
            self.ends_whole = ends_whole;
            number_steps(&mut steps);
            if self.may_show(&steps).await? {
                return Ok(true);
            }
        }
        self.violation.reproduced = Some(Reproduced { times: 0, of: self.plays.max(1) });
        Ok(false)
    }

    async fn shorten(&mut self) -> Result<(), Halt> {
        if self.violation.finding.oracle == Oracle::Relation {
            return Ok(());
        }
        let mut shrinker = Shrinker::new(self.violation.sequence.steps.clone());
        while let Some(steps) = shrinker.propose().filter(|_| self.has_budget()).map(sound_steps) {
            // A violation counts only if it stands after the wait, so the wait is never shrunk away.
            let waits = |steps: &[Step]| steps.last() == Some(&Step::Settle);
            if !steps.is_empty()
                && waits(&steps) == waits(&self.violation.sequence.steps)
                && self.may_show(&steps).await?
            {
                shrinker.accept(steps);
            }
        }
        let Some((Step::Race { asks, hold_back }, prefix)) =
            self.violation.sequence.steps.split_last()
        else {
            return Ok(());
        };
        let (mut shrinker, hold_back, prefix) =
            (Shrinker::new(asks.clone()), *hold_back, prefix.to_vec());
        while let Some(asks) = shrinker.propose().filter(|_| self.has_budget()) {
            let steps =
                [prefix.clone(), vec![Step::Race { asks: asks.clone(), hold_back }]].concat();
            if asks.len() > 1 && self.may_show(&steps).await? {
                shrinker.accept(asks);
            }
        }
        Ok(())
    }

    async fn confirm(&mut self) -> Result<(), Halt> {
        let mut steps = self.violation.sequence.steps.clone();
        let as_it_stands = steps.clone();
        number_steps(&mut steps);
        // A play that waits out a deadline takes long, and the one that isolated it was such a play.
        let mut count = Reproduced { times: 0, of: 0 };
        if !self.has_budget() && steps == as_it_stands {
            count = Reproduced { times: 1, of: 1 };
        }
        let plays = if steps.iter().any(Step::is_by_chance) { RACE_CHANCES } else { CONFIRMATIONS };
        while count.of == 0 || (count.of < plays && self.since.elapsed() < TIME) {
            count = Reproduced {
                times: count.times + usize::from(self.shows(&steps).await?),
                of: count.of + 1,
            };
        }
        self.violation.reproduced = Some(count);
        Ok(())
    }
}

fn sound_steps(steps: Vec<Step>) -> Vec<Step> {
    sound(steps, |step| step.asks().iter().map(|ask| &ask.call).collect())
}
