//! Folds what a run has seen into each claim's status, and the statuses into the verdict.
//!
//! The judge's notes are added to a [`Tally`]. With the plan's goals and the run's [`Extent`], it
//! gives a result for each claim, and [`verdict`] decides from those.

mod inference;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blindgate_contract::evidence::{ClaimResult, Coverage, Gate, Oracle, Status, Verdict};
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{Check, Claim, ClaimId, Claims};
use itertools::Itertools;

use crate::judge::Notes;
use crate::plan::{Goal, Need};

pub use inference::inference_gaps;

/// The most goals of one claim that are named as lacking.
const MAX_DOUBTS: usize = 20;

/// All that a run has seen so far.
#[derive(Debug, Default)]
pub struct Tally {
    activations: BTreeMap<(ClaimId, Probe, Oracle), u64>,
    /// The goals that have been activated.
    goals: BTreeSet<Goal>,
    /// The claims that have failed, each with the probe and the oracle of its first violation.
    pub failed: BTreeMap<ClaimId, (Probe, Oracle)>,
    /// The reasons why a claim cannot pass, apart from its goals.
    pub doubts: BTreeMap<ClaimId, BTreeSet<String>>,
    /// For each operation without a model, the first answer that was no success.
    refusals: BTreeMap<Arc<str>, String>,
    /// The fields that the laws have left out.
    ignored: BTreeSet<String>,
    /// The known findings that were seen, by their index in `known.yaml`.
    pub known: BTreeSet<usize>,
    /// Claims with a known finding, and claims that lost a probe because of one.
    pub waived: BTreeSet<ClaimId>,
    /// The goals that a known finding stood in the way of.
    excused: BTreeSet<Goal>,
    /// The strongest oracle that has judged an answer of each operation.
    pub judged: BTreeMap<Arc<str>, Oracle>,
}

/// How far a run got.
#[derive(Clone, Debug)]
pub struct Extent {
    /// The last stage that the run was asked to play.
    pub asked: Stage,
    /// The last stage that was begun.
    pub reached: Stage,
    /// Planned sequences of those stages that were not played to their end.
    pub unplayed: usize,
    /// What broke in the verifier, the engine or the machine, in words for the builder.
    pub broke: Option<String>,
}

impl Tally {
    pub fn add(&mut self, probe: Probe, notes: &Notes) {
        for ((claim, oracle), count) in &notes.activations {
            *self.activations.entry((claim.clone(), probe, *oracle)).or_default() += count;
        }
        self.goals.extend(notes.goals.iter().cloned());
        self.known.extend(&notes.known);
        self.ignored.extend(notes.ignored.iter().cloned());
        for (operation, refusal) in &notes.refusals {
            self.refusals.entry(operation.clone()).or_insert_with(|| refusal.clone());
        }
        notes.doubts.iter().for_each(|(claim, why)| self.doubt(claim, why));
        self.note_judged(&notes.judged);
        self.excused.extend(notes.excused.iter().cloned());
        for finding in &notes.findings {
            self.failed.entry(finding.claim.clone()).or_insert((probe, finding.oracle));
        }
    }

    fn note_judged(&mut self, judged: &BTreeMap<Arc<str>, Oracle>) {
        for (operation, oracle) in judged {
            let strongest = self.judged.entry(operation.clone()).or_insert(*oracle);
            *strongest = (*strongest).min(*oracle);
        }
    }

    /// Adds what a later stage has seen.
    pub fn join(&mut self, later: Self) {
        for (key, count) in later.activations {
            *self.activations.entry(key).or_default() += count;
        }
        self.goals.extend(later.goals);
        self.known.extend(later.known);
        self.ignored.extend(later.ignored);
        for (operation, refusal) in later.refusals {
            self.refusals.entry(operation).or_insert(refusal);
        }
        self.note_judged(&later.judged);
        self.waived.extend(later.waived);
        self.excused.extend(later.excused);
        for (claim, first) in later.failed {
            self.failed.entry(claim).or_insert(first);
        }
        for (claim, doubts) in later.doubts {
            self.doubts.entry(claim).or_default().extend(doubts);
        }
    }

    /// The end of a sentence that tells how the operation `name` was refused, if it was.
    fn refusal(&self, name: &str) -> String {
        self.refusals.get(name).map_or(String::new(), |it| format!("; it got {it}"))
    }

    pub fn has_reached(&self, goal: &Goal) -> bool {
        self.goals.contains(goal)
    }

    /// Notes a reason why `claim` cannot pass, though nothing has failed it.
    pub fn doubt(&mut self, claim: &ClaimId, why: &str) {
        self.doubts.entry(claim.clone()).or_default().insert(why.to_owned());
    }

    /// The result of each claim, given the plan's `goals` and how far the run got.
    pub fn results(
        &self,
        claims: &Claims,
        goals: &BTreeMap<Goal, Need>,
        extent: &Extent,
    ) -> Vec<ClaimResult> {
        claims.iter().map(|claim| self.result(claim, goals, extent)).collect()
    }

    fn result(&self, claim: &Claim, goals: &BTreeMap<Goal, Need>, extent: &Extent) -> ClaimResult {
        let up_to = |stage| {
            goals.iter().filter(move |(_, need)| need.claim == claim.id && need.stage <= stage)
        };
        let missing =
            up_to(extent.reached).map(|(goal, _)| goal).filter(|goal| !self.goals.contains(goal));
        let (excused, missing): (Vec<_>, Vec<_>) =
            missing.partition(|goal| self.excused.contains(goal));
        let mut doubts = self.doubts.get(&claim.id).into_iter().flatten().cloned().collect_vec();
        doubts.extend(missing.into_iter().map(|it| lacking(it, self)).unique().take(MAX_DOUBTS));
        let status = if self.failed.contains_key(&claim.id) {
            Status::Fail
        } else if extent.broke.is_some() && up_to(extent.asked).next().is_some() {
            Status::Error
        } else if up_to(extent.reached).next().is_none() {
            Status::Skipped
        } else if !doubts.is_empty() {
            Status::Inconclusive
        } else if self.waived.contains(&claim.id) || !excused.is_empty() {
            Status::Known
        } else {
            Status::Pass
        };
        doubts.retain(|_| status == Status::Inconclusive);
        let own = self.activations.iter().filter(|((id, ..), _)| *id == claim.id);
        let coverage = own.map(|((_, probe, oracle), count)| Coverage {
            probe: *probe,
            oracle: *oracle,
            activations: *count,
        });
        let coverage = coverage.collect_vec();
        let activations = coverage.iter().map(|part| part.activations).sum();
        ClaimResult {
            id: claim.id.clone(),
            severity: claim.severity,
            promise: claim.promise.clone(),
            status,
            activations,
            doubts,
            coverage,
        }
    }
}

/// The doubt that a claim gets when `goal` was not activated.
fn lacking(goal: &Goal, tally: &Tally) -> String {
    let general = match goal {
        Goal::TurnedAway(name) => {
            return format!("nothing shows that {name} turns away a caller without a valid token");
        }
        Goal::LetIn(name) => {
            return format!("nothing shows that {name} lets in a caller with the right token");
        }
        Goal::Success(name) => {
            return format!("{name} never succeeded{}", tally.refusal(name));
        }
        Goal::Compared(name) => {
            return format!(
                "no success of {name} was compared with the reference{}",
                tally.refusal(name)
            );
        }
        Goal::KeptOut(name) => {
            return format!("nothing shows that {name} refuses another tenant's id");
        }
        Goal::Callerless(name) => return format!("the model sends {name} no token"),
        Goal::Untried(Check::Laws | Check::Equivalence) => {
            "every operation has a model or is skipped, so this claim has nothing to judge"
        }
        Goal::Branch(_) | Goal::Part(_) => "a branch was not activated",
        Goal::Check(_) | Goal::Untried(_) | Goal::Law(_) | Goal::ReadBack(_) => {
            "a check was not activated"
        }
        Goal::Invariant(_) | Goal::Relation(_) => "a rule was not activated",
        Goal::Unreached(_) => "no plan reaches one of its branches",
        Goal::Unserved(_) => "no branch, rule, test or check serves it",
        Goal::Test(..) => "a test was skipped, or did not run",
        Goal::OwnSuite => "the candidate's own tests did not pass",
    };
    general.to_owned()
}

/// Folds the claims' results into the verdict. Failed outranks unknown, and unknown outranks
/// passed.
pub fn verdict(claims: &[ClaimResult], extent: &Extent) -> Gate {
    let blocking = |status| {
        claims.iter().filter(move |c| c.severity.blocks() && c.status == status).map(|c| &c.id)
    };
    let list = |status| blocking(status).join(", ");
    let (verdict, reason) = if blocking(Status::Fail).next().is_some() {
        (Verdict::Fail, format!("{} failed", list(Status::Fail)))
    } else if let Some(what) = &extent.broke {
        (Verdict::NoVerdict, what.clone())
    } else if blocking(Status::Inconclusive).chain(blocking(Status::Error)).next().is_some() {
        (Verdict::NoVerdict, format!("{} could not be decided", list(Status::Inconclusive)))
    } else if extent.reached < extent.asked
        || extent.unplayed > 0
        || blocking(Status::Pass).next().is_none()
    {
        (Verdict::NoVerdict, "not all that was planned was played".to_owned())
    } else if blocking(Status::Known).next().is_some() {
        let known = list(Status::Known);
        (
            Verdict::Pass,
            format!("the stage {} passed, apart from what is known of {known}", extent.asked),
        )
    } else {
        (
            Verdict::Pass,
            format!(
                "all {} blocking claims of the stage {} passed",
                blocking(Status::Pass).count(),
                extent.asked
            ),
        )
    };
    Gate { verdict, reason }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use blindgate_contract::Severity;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_pass_is_earned_and_a_fail_is_seen(
            claims in prop::collection::vec((
                select(vec![Severity::Critical, Severity::Major, Severity::Minor]),
                select(vec![Status::Pass, Status::Pass, Status::Known, Status::Fail, Status::Inconclusive, Status::Error, Status::Skipped]),
            ), 0..4),
            (broke, unplayed, early) in any::<(bool, bool, bool)>(),
        ) {
            let id: ClaimId = serde_json::from_str("\"A\"").unwrap();
            let result = |&(severity, status): &_| ClaimResult { id: id.clone(), severity, promise: String::new(), status, activations: 0, doubts: vec![], coverage: vec![] };
            let reached = if early { Stage::Fast } else { Stage::System };
            let extent = Extent { asked: Stage::System, reached, unplayed: unplayed.into(), broke: broke.then(String::new) };
            let gate = verdict(&claims.iter().map(result).collect_vec(), &extent);

            let blocking = claims.iter().filter(|(severity, _)| *severity != Severity::Minor).map(|(_, status)| *status).collect_vec();
            let clean = blocking.iter().all(|status| matches!(status, Status::Pass | Status::Known | Status::Skipped));
            prop_assert_eq!(gate.verdict == Verdict::Fail, blocking.contains(&Status::Fail));
            prop_assert_eq!(gate.verdict == Verdict::Pass, clean && blocking.contains(&Status::Pass) && !(broke || unplayed || early));
        }
    }
}
