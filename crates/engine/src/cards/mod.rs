//! Keeps the violations of a run, and writes the card of one.

mod choose;
mod shrink;

use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use blindgate_contract::evidence::{
    Card, Expected, Oracle, Replay, Reproduced, Span, Status, Variation, describe,
};
use blindgate_contract::history::Observation;
use blindgate_contract::step::{Ask, Probe, Step};
use blindgate_contract::{Check, ClaimId};
use blindgate_oracle::judge::{Finding, courses};
use blindgate_oracle::model::Spot;
use blindgate_oracle::plan::{self, Sequence};
use blindgate_oracle::suite;
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use crate::counterexample::Counterexample;
use crate::sequence_run::Played;

pub(crate) use choose::choose;
pub(crate) use shrink::RACE_CHANCES;

/// A step with more characters, such as one with a list of 1,000 ids, would crowd its card out of a comment. Only its replay
/// has it whole.
const LONGEST_STEP: usize = 2000;

/// A finding, with the steps that led to it and all else that its card needs.
#[derive(Clone)]
pub(crate) struct Violation {
    /// The claim, and the operations or the test at which it failed. A run keeps one violation of each.
    pub symptom: (ClaimId, String),
    finding: Finding,
    /// The sequence, with its steps as they were played, up to the violation.
    sequence: Sequence,
    observations: Vec<Observation>,
    /// The read-backs that made one of the observations, each with the number of steps before it.
    reads: Vec<(usize, Ask)>,
    /// Shorter steps that may show the same.
    suspects: Vec<Vec<Step>>,
    reproduced: Option<Reproduced>,
    timeline: Vec<Span>,
    reference: Option<Expected>,
    /// The claims and operations of the other violations that share its card.
    variations: Vec<(ClaimId, String)>,
}

impl Violation {
    pub fn new(
        verifier: &Verifier,
        finding: &Finding,
        sequence: &Sequence,
        played: &Played,
        suspects: Vec<Vec<Step>>,
    ) -> Self {
        // All findings of production mode share one card: one test-only path left open makes the point.
        let is_production =
            verifier.contract.claims.served_by(Check::Production) == Some(&finding.claim);
        let observations = played
            .notes
            .observations
            .iter()
            .unique_by(|it| format!("{it:?}"))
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
            variations: Vec::new(),
            timeline: played.timeline.clone(),
            reference: played
                .notes
                .reference
                .clone()
                .filter(|_| finding.oracle == Oracle::Reference),
        }
    }

    /// Lower is clearer. A builder can replay what the model or the schema saw, and not what a hidden rule did.
    fn rank(&self) -> (bool, bool, usize) {
        let steps = &self.sequence.steps;
        (self.is_of_hidden_rule(), steps.iter().any(Step::is_by_chance), steps.len())
    }

    fn is_of_hidden_rule(&self) -> bool {
        matches!(self.finding.oracle, Oracle::Sql | Oracle::Invariant | Oracle::Relation)
    }

    /// The claims that cannot pass beside this violation, although they are not to blame.
    pub fn implicates(&self) -> &[ClaimId] {
        &self.finding.implicates
    }

    /// The variations by claim, without what the card itself says.
    fn also(&self) -> Vec<Variation> {
        let own = (self.symptom.0.clone(), self.finding.culprit.clone());
        let others = self.variations.iter().filter(|it| **it != own).sorted().dedup();
        let by_claim = others.chunk_by(|(claim, _)| claim);
        let variations = by_claim.into_iter().map(|(claim, all)| {
            let operations = all.flat_map(|(_, it)| it.split(", ")).filter(|it| !it.is_empty());
            Variation {
                claim_id: claim.clone(),
                operations: operations.unique().map(str::to_owned).collect(),
            }
        });
        variations.filter(|it| it.claim_id != own.0 || !it.operations.is_empty()).collect()
    }

    /// What an entry of `known.yaml` would name and list, if one can.
    pub fn entry(&self) -> Option<(&ClaimId, &Spot, &[String])> {
        let spot = self.finding.spots.first().filter(|_| self.finding.oracle != Oracle::Liveness);
        Some((&self.finding.claim, spot?, &self.finding.shows))
    }

    /// Keeps the clearer of two violations with one symptom. If they are of one branch, an entry of
    /// `known.yaml` has to list how both show.
    pub fn merge(&mut self, mut other: Self) {
        if other.rank() < self.rank() {
            std::mem::swap(self, &mut other);
        }
        if self.finding.spots.first() == other.finding.spots.first() {
            let shows = &mut self.finding.shows;
            *shows = shows.drain(..).chain(other.finding.shows).unique().collect();
        }
    }

    pub fn oracle(&self) -> Oracle {
        self.finding.oracle
    }

    /// The branches that the steps before its last one took.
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

    /// The card with this index in the evidence, and what a replay of it needs.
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
                    .map(|step| clip(&describe(step, &verifier.contract.deployment), LONGEST_STEP))
                    .collect(),
            },
            reproduced: self.reproduced,
            unproven: verifier
                .test(&finding.claim, &finding.culprit)
                .is_some_and(|it| it.is_unproven),
            also: self.also(),
            no_room_for: Vec::new(),
            artifacts: format!("evidence.json#/replays/{index}"),
        };
        let (allowed, complete) = match finding.oracle {
            Oracle::Test => (Vec::new(), false),
            _ => courses::of_steps(verifier, &sequence.steps, observations)?,
        };
        let (steps, then) = (sequence.steps.clone(), observations.clone());
        Ok((
            card,
            Replay {
                production: sequence.probe == Probe::Production,
                before_reset: sequence.probe == Probe::Start,
                waits_out_429: verifier.waits_out_429(),
                oracle: finding.oracle,
                steps,
                then,
                allowed,
                complete,
                timeline: self.timeline.clone(),
                reference: self.reference.clone(),
            },
        ))
    }
}
