//! Lists the goals of a run before anything is played.
//!
//! A claim can pass only if all its goals are activated, so a run that skips something cannot pass
//! by mistake.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_contract::pattern::Answer;
use blindgate_contract::step::{Probe, Stage, Step};
use blindgate_contract::{Check, ClaimId, Law};

use super::{Sequence, inferred, tokens};
use crate::model::{Branch, Model};
use crate::verifier::Verifier;

/// Something that a run must activate for a claim to pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    Branch(Branch),
    /// A part of an answer that `serves` this claim.
    Part(ClaimId),
    Check(Check),
    /// An invariant of the model, by its index.
    Invariant(usize),
    /// A relation of the model, by its index.
    Relation(usize),
    /// A hidden test, by the index of its suite and its place in that.
    Test(usize, usize),
    /// The candidate's own test suite.
    OwnSuite,
    /// This operation turned away a caller without a token, and one with a made-up token.
    TurnedAway(Arc<str>),
    /// This operation took the right token.
    LetIn(Arc<str>),
    /// An operation that needs a token, and that the model gives no caller. Nothing can activate this.
    Callerless(Arc<str>),
    /// This operation, which has no model, has succeeded.
    Success(Arc<str>),
    /// A success of this operation was the same as the reference's.
    Compared(Arc<str>),
    /// This operation gave a caller nothing for another tenant's id.
    KeptOut(Arc<str>),
    /// A read has succeeded after a fault in this write, which has no model. No claim needs that.
    ReadBack(Arc<str>),
    /// This law had an occasion, and held. No claim needs that, since an API may give it none.
    Law(Law),
    /// The site of an `expect` that no plan reaches. Nothing can activate this goal.
    Unreached(usize),
    /// A claim that nothing serves, or only the app's own views. Nothing can activate this goal.
    Unserved(ClaimId),
    /// A check for which the plan has no request.
    Untried(Check),
}

impl Goal {
    /// For the verifier's author: why nothing can activate this goal, if that is so.
    pub fn why_unreachable(&self, model: &Model) -> Option<String> {
        match self {
            Self::Unreached(site) => Some(format!(
                "no plan reaches the branch at {}; widen a domain, or add a scenario",
                model.files.place(model.sites[*site].line)
            )),
            Self::Unserved(_) => Some(
                "no branch, rule, test or check serves it, and SQL invariants alone pass no claim"
                    .to_owned(),
            ),
            Self::Callerless(name) => Some(format!(
                "`{name}` has `security`, and the model sends it no token; give it `who`, or give it `security: []` in the description"
            )),
            Self::Untried(check @ (Check::Laws | Check::Equivalence)) => Some(format!(
                "the check `{check}` judges operations without a model, and none is left; remove it"
            )),
            Self::Untried(check) => Some(format!(
                "the plan has no request for the check `{check}`; model more operations, or remove it"
            )),
            _ => None,
        }
    }
}

/// The claim that needs a goal, and the stage from which it does.
#[derive(Clone, Debug)]
pub struct Need {
    pub claim: ClaimId,
    /// The first stage that can activate the goal.
    pub stage: Stage,
}

/// Every goal of a plan with these `sequences`.
pub(super) fn list(
    verifier: &Verifier,
    sequences: &[Sequence],
    is_final: bool,
) -> Result<BTreeMap<Goal, Need>, BadInput> {
    let model = &verifier.model;
    let mut goals = BTreeMap::new();
    let mut need = |goal, claim: &ClaimId, stage| {
        goals.entry(goal).or_insert(Need { claim: claim.clone(), stage });
    };
    let mut unreached: BTreeMap<usize, _> = model.sites.iter().enumerate().collect();
    // In the later probes, such as races, it is up to the app which branch is taken.
    for sequence in sequences.iter().filter(|sequence| sequence.probe <= Probe::Authorization) {
        for Outcome { branch, answer, .. } in outcomes(verifier, sequence)? {
            for part in if model.has_parts { answer.claims() } else { Vec::new() } {
                let claim = verifier.contract.claims.named(part);
                let claim = claim.map_err(|(problem, remedy)| {
                    model.files.error(model.sites[branch.site].line, problem, remedy)
                })?;
                need(Goal::Part(claim.clone()), &claim, sequence.probe.stage());
            }
            unreached.remove(&branch.site);
            let claim = model.claim(branch.site);
            need(Goal::Branch(branch), claim, sequence.probe.stage());
        }
    }
    for (index, site) in unreached {
        need(Goal::Unreached(index), &site.claim, Stage::Behavioral);
    }
    for (index, invariant) in model.invariants.iter().enumerate() {
        need(Goal::Invariant(index), &invariant.claim, Stage::Fast);
    }
    for (index, relation) in model.relations.iter().enumerate() {
        need(Goal::Relation(index), &relation.claim, Stage::Behavioral);
    }
    for (suite, acceptance) in verifier.acceptance.iter().enumerate() {
        for (index, test) in acceptance.due(is_final) {
            need(Goal::Test(suite, index), &test.claim, Stage::Fast);
        }
    }
    for own in verifier.contract.suites.iter().flat_map(|it| &it.own) {
        need(Goal::OwnSuite, &own.claim, Stage::Fast);
    }
    if let Some(claim) = verifier.contract.claims.served_by(Check::Tokens) {
        let last_asks = sequences
            .iter()
            .filter(|it| it.probe == Probe::Tokens)
            .filter_map(|it| it.steps.last());
        let planned: BTreeSet<_> =
            last_asks.flat_map(Step::asks).map(|ask| &ask.call.operation).collect();
        for name in tokens::secured(verifier) {
            if !planned.contains(&name) {
                need(Goal::Callerless(name), claim, Stage::Behavioral);
                continue;
            } else if tokens::tries_the_right_token(verifier, &name) {
                need(Goal::LetIn(name.clone()), claim, Stage::Behavioral);
            }
            need(Goal::TurnedAway(name), claim, Stage::Behavioral);
        }
    }
    for name in inferred::operations(verifier) {
        let claim = |check| verifier.contract.claims.served_by(check);
        if let Some(claim) =
            claim(Check::Isolation).filter(|_| inferred::takes_a_tenants_id(verifier, &name))
        {
            need(Goal::KeptOut(name.clone()), claim, Stage::Behavioral);
        }
        if let Some(claim) = claim(Check::Equivalence)
            .filter(|_| !verifier.contract.deployment.is_intended(&name, None))
        {
            need(Goal::Compared(name.clone()), claim, Stage::Fast);
        }
        claim(Check::Laws).inspect(|claim| need(Goal::Success(name), claim, Stage::Fast));
    }
    for claim in verifier.contract.claims.iter() {
        for check in &claim.checks {
            let stage = match check {
                Check::Boot
                | Check::Reset
                | Check::Reads
                | Check::Conformance
                | Check::Laws
                | Check::Equivalence => Stage::Fast,
                Check::Malformed | Check::Tokens | Check::Isolation => Stage::Behavioral,
                _ => Stage::System,
            };
            let is_tried = match check {
                Check::Malformed | Check::Tokens | Check::Races | Check::Start => {
                    sequences.iter().any(|it| it.probe.check() == Some(*check))
                }
                Check::Laws | Check::Equivalence => inferred::operations(verifier).next().is_some(),
                Check::Reads => model.operations.values().any(|it| it.is_read),
                _ => true,
            };
            need(
                if is_tried { Goal::Check(*check) } else { Goal::Untried(*check) },
                &claim.id,
                stage,
            );
        }
    }
    for claim in verifier.contract.claims.iter().map(|claim| &claim.id) {
        if goals.values().all(|need| need.claim != *claim) {
            goals.insert(
                Goal::Unserved(claim.clone()),
                Need { claim: claim.clone(), stage: Stage::Behavioral },
            );
        }
    }
    Ok(goals)
}

/// The branches that the single steps of `sequence` take on the model.
pub fn branches(verifier: &Verifier, sequence: &Sequence) -> Result<Vec<Branch>, BadInput> {
    Ok(outcomes(verifier, sequence)?.into_iter().map(|it| it.branch).collect())
}

/// What the model foresees for one step of a sequence.
pub(super) struct Outcome {
    /// The index of the step.
    pub step: usize,
    pub branch: Branch,
    pub answer: Answer,
}

pub(super) fn outcomes(
    Verifier { model, .. }: &Verifier,
    sequence: &Sequence,
) -> Result<Vec<Outcome>, BadInput> {
    let (mut outcomes, steps) = (Vec::new(), sequence.steps.iter().enumerate().collect::<Vec<_>>());
    for side in steps.split(|(_, step)| **step == Step::Reset) {
        let calls = side.iter().filter_map(|(index, step)| match step {
            Step::Ask(ask) if ask.call.is_foreseen() => Some((*index, &ask.call)),
            _ => None,
        });
        let played = model.visit(&model.start, |session| {
            for (step, call) in calls.clone() {
                outcomes.extend(session.step(call)?.into_iter().map(|(site, answer)| Outcome {
                    step,
                    branch: Branch { operation: call.operation.clone(), site },
                    answer,
                }));
            }
            Ok(())
        });
        played.map_err(|error| model.explained(error, calls.map(|it| it.1.clone()).collect()))?;
    }
    Ok(outcomes)
}
