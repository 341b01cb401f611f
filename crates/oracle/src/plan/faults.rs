//! Plans the writes that faults are injected into.
//!
//! A template is a short sequence that ends in a write that changes the state. Many faults are
//! played without a reset in between, so each gets an instance of a template with entities of its
//! own.

use std::collections::HashSet;

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::pattern;
use blindgate_contract::term::Term;
use itertools::Itertools;
use serde_json::Value;

use super::scene::Scene;
use super::search::Found;
use super::values;
use super::values::Slot;
use crate::model::{Model, Renaming, State};
use crate::verifier::Verifier;

/// The tries at finding values for one more instance. The first half avoid values used before.
const TRIES: usize = 80;

/// For each write operation, a short sequence that ends in a call of it that changes the state, with
/// as many inputs as can be given. Writes that take effect again when repeated come last, since an
/// unanswered one stays in doubt.
pub(super) fn templates(
    model: &Model,
    found: &Found,
    dice: &mut Dice,
) -> Result<Vec<Vec<Call>>, BadInput> {
    let mut templates = Vec::new();
    let by_operation = found
        .all
        .iter()
        .filter_map(|calls| Some((&calls.last()?.operation, calls)))
        .into_group_map();
    for operation in model.operations.values().filter(|operation| !operation.is_read) {
        let witnesses = by_operation
            .get(&operation.name)
            .into_iter()
            .flatten()
            .sorted_by_key(|calls| calls.len());
        // A refusal that changes the state, as a wrong password may, serves only where nothing else does.
        let mut best = None;
        // A write may change nothing until another has run, and take the same branch all the same.
        let after = |first: &Vec<Call>| {
            let own = witnesses
                .clone()
                .next()?
                .iter()
                .map(|it| it.relabelled(&|label| label + first.len() as u32));
            Some(first.iter().cloned().chain(own).collect_vec())
        };
        let joined = found.branches.values().filter_map(|it| after(&it.calls));
        for calls in witnesses.clone().flat_map(|calls| gentlest_first(model, calls)).chain(joined)
        {
            match refusals(model, &model.start, &calls)? {
                Some(refused) if refused.contains(&true) => _ = best.get_or_insert(calls),
                Some(_) => {
                    best = Some(calls);
                    break;
                }
                None => {}
            }
        }
        let Some((last, prefix)) = best.as_ref().and_then(|it| it.split_last()) else { continue };
        let mut scene = Scene::after(model, prefix)?;
        let last = values::fullest(&scene, last, dice)?;
        scene.play(last.clone())?;
        templates.push((scene.find([last], |it| it.acts)?.is_some(), scene.calls));
    }
    Ok(templates
        .into_iter()
        .sorted_by_key(|(repeats, _)| *repeats)
        .map(|(_, calls)| calls)
        .collect())
}

/// Whether the model says that the last of `calls` leads to a call to a stand-in.
pub fn calls_out(verifier: &Verifier, calls: &[Call]) -> Result<bool, BadInput> {
    let (model, recordings) = (&verifier.model, verifier.contract.deployment.recordings());
    let rows = |calls: &[Call]| {
        model.visit(&values::state_after(model, &model.start, calls)?, |session| {
            let views = model.views.iter().positions(|view| recordings.contains(&view.name));
            views.map(|index| session.rows(index)).collect::<Result<Vec<_>, _>>()
        })
    };
    Ok(rows(calls)? != rows(&calls[..calls.len().saturating_sub(1)])?)
}

/// Whether each of `calls` is refused, if the last one changes the state and no id is missing.
fn refusals(model: &Model, state: &State, calls: &[Call]) -> Result<Option<Vec<bool>>, BadInput> {
    let (mut before, mut after, mut refused, mut made) =
        (state.clone(), state.clone(), Vec::new(), model.seeded.clone());
    for call in calls {
        if call.needs().any(|id| !made.contains(&id)) {
            return Ok(None);
        }
        let effect = model.effect(&after, call)?;
        refused.push(effect.answer.is_refusal());
        made.extend(effect.made);
        before = std::mem::replace(&mut after, effect.state);
    }
    Ok((before != after).then_some(refused))
}

/// Variants of `calls`, one for each value of the last call's first numeric argument, smallest
/// first. A small step of a clock leaves the other entities as they are.
fn gentlest_first(model: &Model, calls: &[Call]) -> Vec<Vec<Call>> {
    let mut slots = calls.last().into_iter().flat_map(|last| values::slots(model, last));
    let Some(Slot { value: old, options, .. }) =
        slots.find(|it| it.value.as_plain().is_some_and(Value::is_number))
    else {
        return vec![calls.to_vec()];
    };
    let ascending =
        options.iter().filter_map(Term::as_plain).sorted_by(|a, b| pattern::order(a, b));
    ascending
        .map(|new| values::all_renamed(model, calls, &[(old.clone(), new.clone().into())].into()))
        .collect()
}

/// Makes instances of templates that can be played one after another, without a reset.
pub struct Instances<'m> {
    model: &'m Model,
    used: HashSet<Term>,
    labels: u32,
}

impl<'m> Instances<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self { model, used: HashSet::new(), labels: 0 }
    }

    /// A label that no call has had yet.
    pub fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    /// The calls of `count` instances of `template`, with values for which each takes effect,
    /// starting from `state`. `None` if no such values were found.
    pub fn next(
        &mut self,
        template: &[Call],
        count: usize,
        state: &State,
        dice: &mut Dice,
    ) -> Result<Option<Vec<Call>>, BadInput> {
        let mut state = state.clone();
        let mut all = Vec::new();
        for _ in 0..count {
            let Some(calls) = self.one(template, &state, dice)? else { return Ok(None) };
            state = values::state_after(self.model, &state, &calls)?;
            all.extend(calls);
        }
        Ok(Some(all))
    }

    fn one(
        &mut self,
        template: &[Call],
        state: &State,
        dice: &mut Dice,
    ) -> Result<Option<Vec<Call>>, BadInput> {
        let (model, wanted) = (self.model, refusals(self.model, &self.model.start, template)?);
        let template =
            template.iter().map(|call| call.relabelled(&|label| label + self.labels)).collect_vec();
        let slots = template
            .iter()
            .flat_map(|call| values::slots(model, call))
            .filter(|it| it.value.is_text())
            .collect_vec();
        for attempt in 0..TRIES {
            let mut names = Renaming::new();
            for Slot { value: old, options: all, .. } in &slots {
                let unused = all
                    .iter()
                    .filter(|value| attempt < TRIES / 2 && !self.used.contains(value))
                    .collect_vec();
                let new = dice.pick(&unused).copied().or_else(|| dice.pick(all)).unwrap_or(old);
                names.entry(old.clone()).or_insert_with(|| new.clone());
            }
            let calls = values::all_renamed(model, &template, &names);
            if refusals(model, state, &calls)? == wanted {
                self.used.extend(names.into_values());
                self.labels += calls.len() as u32;
                return Ok(Some(calls));
            }
        }
        Ok(None)
    }
}
