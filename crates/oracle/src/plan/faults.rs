//! Plans the writes that faults are injected into.
//!
//! A template is a short sequence that ends in a write that changes the state. Many faults are
//! played without a reset in between, so each gets an instance of a template with entities of its
//! own.

use std::collections::{HashMap, HashSet};

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::pattern;
use itertools::Itertools;
use serde_json::Value;

use super::search::Found;
use super::values;
use crate::model::{Model, State};
use crate::verifier::Verifier;

/// The tries at finding values for one more instance. The first half avoid values used before.
const TRIES: usize = 80;

/// For each write operation, the shortest sequence that ends in a call of it that changes the
/// state. Writes that take effect again when repeated come last, since an unanswered one stays in
/// doubt.
pub(super) fn templates(model: &Model, found: &Found) -> Result<Vec<Vec<Call>>, BadInput> {
    let mut templates = Vec::new();
    for operation in model.operations.values().filter(|operation| !operation.is_read) {
        let is_own =
            |calls: &&Vec<Call>| calls.last().is_some_and(|last| last.operation == operation.name);
        let witnesses = found.all.iter().filter(is_own).sorted_by_key(|calls| calls.len());
        for calls in witnesses.flat_map(|calls| gentlest_first(model, calls)) {
            if let (Some(after), Some(last)) =
                (takes_effect(model, &model.start, &calls)?, calls.last())
            {
                let repeats = model.effect(&after, &last.labelled(last.label + 1))?.state != after;
                templates.push((repeats, calls));
                break;
            }
        }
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

/// The state after `calls`, if none of them is refused and the last one changes it.
fn takes_effect(model: &Model, state: &State, calls: &[Call]) -> Result<Option<State>, BadInput> {
    let (mut before, mut after) = (state.clone(), state.clone());
    for call in calls {
        let effect = model.effect(&after, call)?;
        if effect.answer.is_refusal() {
            return Ok(None);
        }
        before = std::mem::replace(&mut after, effect.state);
    }
    Ok((before != after).then_some(after))
}

/// Variants of `calls`, one for each value of the last call's first numeric argument, smallest
/// first. A small step of a clock leaves the other entities as they are.
fn gentlest_first(model: &Model, calls: &[Call]) -> Vec<Vec<Call>> {
    let mut slots = calls.last().into_iter().flat_map(|last| values::slots(model, last));
    let Some((old, all)) = slots.find(|(value, _)| value.is_number()) else {
        return vec![calls.to_vec()];
    };
    let ascending = all.into_iter().sorted_by(pattern::order);
    ascending
        .filter_map(|new| values::renamed(model, calls, &[(old.clone(), new)].into()))
        .collect()
}

/// Makes instances of templates that can be played one after another, without a reset.
pub struct Instances<'m> {
    model: &'m Model,
    used: HashSet<Value>,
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
        let model = self.model;

        let template =
            template.iter().map(|call| call.relabelled(&|label| label + self.labels)).collect_vec();
        let slots = template
            .iter()
            .flat_map(|call| values::slots(model, call))
            .filter(|(old, _)| old.is_string())
            .collect_vec();
        for attempt in 0..TRIES {
            let mut names: HashMap<Value, Value> = HashMap::new();
            for (old, all) in &slots {
                let unused = all
                    .iter()
                    .filter(|value| attempt < TRIES / 2 && !self.used.contains(value))
                    .collect_vec();
                let new = dice.pick(&unused).copied().or_else(|| dice.pick(all)).unwrap_or(old);
                names.entry(old.clone()).or_insert_with(|| new.clone());
            }
            let Some(calls) = values::renamed(model, &template, &names) else { continue };
            if takes_effect(model, state, &calls)?.is_some() {
                self.used.extend(names.into_values());
                self.labels += calls.len() as u32;
                return Ok(Some(calls));
            }
        }
        Ok(None)
    }
}
