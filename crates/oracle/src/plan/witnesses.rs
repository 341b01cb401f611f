//! Collects what the plan makes of each branch, to show it to the model's author.

use std::collections::BTreeMap;

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::pattern::Answer;
use blindgate_contract::step::{Probe, Step, renumber};
use indexmap::IndexSet;
use itertools::Itertools;

use super::Plan;
use crate::model::{Branch, Model};

/// How the plan reaches one branch, and what the model answers there.
#[derive(Default)]
pub struct Witness {
    /// The shortest sequence that ends in the branch, with the answer that it ends in.
    pub shortest: Option<(Vec<Call>, Answer)>,
    /// Every answer that the branch gives in the plan.
    pub answers: IndexSet<Answer>,
}

/// A witness for each branch that `plan` reaches without a race or a fault.
pub fn witnesses(model: &Model, plan: &Plan) -> Result<BTreeMap<Branch, Witness>, BadInput> {
    let foreseen = plan.sequences.iter().filter(|it| it.probe <= Probe::Authorization);
    let sides = foreseen.flat_map(|sequence| sequence.steps.split(|step| *step == Step::Reset));
    let planned =
        sides.map(|steps| steps.iter().flat_map(Step::asks).map(|it| &it.call).collect_vec());
    let mut all = BTreeMap::<Branch, Witness>::new();
    for calls in plan.shortest.iter().map(|calls| calls.iter().collect()).chain(planned) {
        let (mut state, mut writes) = (model.start.clone(), Vec::new());
        for call in calls.into_iter().filter(|it| it.is_foreseen()) {
            let effects = model.effects(&state, &[call])?.concat();
            for effect in &effects {
                let witness = all
                    .entry(Branch { operation: call.operation.clone(), site: effect.site })
                    .or_default();
                if witness.shortest.as_ref().is_none_or(|(known, _)| writes.len() + 1 < known.len())
                {
                    witness.shortest = Some((
                        [&writes[..], std::slice::from_ref(call)].concat(),
                        effect.answer.clone(),
                    ));
                }
                witness.answers.insert(effect.answer.clone());
            }
            if let Some(effect) =
                effects.into_iter().next().filter(|it| it.state != state || !it.made.is_empty())
            {
                state = effect.state;
                writes.push(call.clone());
            }
        }
    }
    // Renumbering changes the symbols of the ids, so each answer is worked out again.
    for (branch, (calls, answer)) in
        all.iter_mut().filter_map(|(it, witness)| Some((it, witness.shortest.as_mut()?)))
    {
        renumber(calls);
        let Some((last, before)) = calls.split_last() else { continue };
        let effects =
            model.effects(&super::values::state_after(model, &model.start, before)?, &[last])?;
        if let Some(effect) = effects.concat().into_iter().find(|it| it.site == branch.site) {
            *answer = effect.answer;
        }
    }
    Ok(all)
}

/// The distinct lines that the model prints as it is loaded, and on the shortest way to each branch.
pub fn printed(model: &Model, witnesses: &BTreeMap<Branch, Witness>) -> Vec<String> {
    let ways = witnesses.values().filter_map(|it| it.shortest.as_ref());
    model
        .printed
        .iter()
        .cloned()
        .chain(ways.flat_map(|(calls, _)| model.printed_by(calls).concat()))
        .unique()
        .collect()
}
