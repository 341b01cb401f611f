//! What the judge has to say about one sequence.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{Expected, Oracle};
use blindgate_contract::history::Observation;

use crate::model::Spot;
use crate::plan::Goal;

/// A violation of a claim, as one oracle saw it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub claim: ClaimId,
    pub oracle: Oracle,
    /// The operations of the step at which things first went wrong.
    pub culprit: String,
    /// The branches of that step. An entry of `known.yaml` is matched against them.
    pub spots: Vec<Spot>,
    /// How the violation shows, in words without its values: `409, wrong at /error`. An entry of
    /// `known.yaml` excuses only what it lists.
    pub shows: Vec<String>,
    pub expected: String,
    pub observed: String,
    /// The claims of reads that were wrong, where the write before them got the blame. They cannot pass.
    pub implicates: Vec<ClaimId>,
}

/// All that one sequence showed: its violations, and what it tried.
#[derive(Debug, Default)]
pub struct Notes {
    pub findings: Vec<Finding>,
    /// How often each oracle found each claim to hold.
    pub activations: BTreeMap<(ClaimId, Oracle), u64>,
    pub goals: BTreeSet<Goal>,
    /// The reads and views of the latest read-back that its judgement rests on.
    pub observations: Vec<Observation>,
    /// Whether the model has lost track of the app's state.
    pub diverged: bool,
    /// The limit of the gate at which judging had to stop. It decides nothing about the app.
    pub limit: Option<&'static str>,
    /// The claims of wrong states that were gone once no unanswered write could land any more.
    pub passing: Vec<ClaimId>,
    /// Reasons why a claim cannot pass, although judging went on.
    pub doubts: Vec<(ClaimId, &'static str)>,
    /// The strongest oracle that has judged an answer of each operation.
    pub judged: BTreeMap<Arc<str>, Oracle>,
    /// For each operation without a model, the last answer that was no success.
    pub refusals: BTreeMap<Arc<str>, String>,
    /// The fields that the laws have left out.
    pub ignored: BTreeSet<String>,
    /// What the reference has where the app differs from it, if a replay can check that.
    pub reference: Option<Expected>,
    /// The violations that are known findings, by their place in `known.yaml`.
    pub known: Vec<usize>,
    /// The known findings whose branch a step may have taken since the reset.
    pub near: BTreeSet<usize>,
    /// The goals that a known finding stood in the way of.
    pub excused: BTreeSet<Goal>,
}

impl Finding {
    /// The app is gone or silent as a whole, and no step in particular is to blame.
    pub fn of_liveness(claim: &ClaimId, expected: &str, observed: String) -> Self {
        Self {
            claim: claim.clone(),
            oracle: Oracle::Liveness,
            culprit: String::new(),
            spots: Vec::new(),
            shows: Vec::new(),
            expected: expected.to_owned(),
            observed,
            implicates: Vec::new(),
        }
    }

    /// Whether it shows as a 5xx.
    pub fn is_crash(&self) -> bool {
        self.shows.iter().any(|it| super::shows::is_crash(it))
    }

    /// Each way in which it shows, with the read or the view that shows it if that came after the step.
    pub fn sightings(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        self.shows.iter().map(|it| super::shows::split(it))
    }
}

impl Notes {
    /// Adds what a later play of the same deployment has shown.
    pub fn extend(&mut self, later: Self) {
        self.findings.extend(later.findings);
        for (key, count) in later.activations {
            *self.activations.entry(key).or_default() += count;
        }
        self.goals.extend(later.goals);
        self.known.extend(later.known);
        self.ignored.extend(later.ignored);
        self.diverged |= later.diverged;
        self.limit = self.limit.or(later.limit);
        self.reference = later.reference;
    }

    /// How many violations there are, known findings included.
    pub fn violations(&self) -> usize {
        self.findings.len() + self.known.len()
    }

    /// Whether nothing further can be played: the model has lost track of the app, the app is silent,
    /// or the gate is at a limit.
    pub fn has_ended(&self) -> bool {
        self.diverged || self.silence().is_some() || self.limit.is_some()
    }

    /// The first finding that the app gave no answer, or has exited.
    pub fn silence(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.oracle == Oracle::Liveness)
    }
}
