//! Draws random sequences by swarm testing.
//!
//! Each sequence keeps only a few operations, callers and values. With all of them in play, the
//! steps would spread thin and never empty an account.

use std::collections::HashMap;
use std::sync::Arc;

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Symbol};
use serde_json::Value;

use crate::model::{Domain, Model, Operation};

/// A generator of random calls for one sequence, from a subset of the operations and values.
pub(super) struct Swarm<'m> {
    /// The operations in play. A write is listed several times, to be drawn more often than a read.
    choices: Vec<Arc<Choice<'m>>>,
    /// The ids made so far, with who made them.
    made: Vec<(String, Caller)>,
    label: u32,
}

/// An operation in play, with the callers and the values of each argument that were kept.
struct Choice<'m> {
    operation: &'m Operation,
    callers: Vec<&'m Arc<str>>,
    values: Vec<Vec<&'m Value>>,
}

/// Keeps the same few values wherever they occur, so that operations meet on them.
#[derive(Default)]
struct ValueSubset {
    /// A random rank for each value. The lowest ranks are kept.
    rank: HashMap<Value, usize>,
    /// How many values are kept for each name of an argument.
    breadth: HashMap<String, Option<usize>>,
}

impl ValueSubset {
    fn few<'a, T>(
        &mut self,
        key: &str,
        all: &'a [T],
        json: fn(&T) -> Value,
        dice: &mut Dice,
    ) -> Vec<&'a T> {
        // None keeps every value.
        const BREADTHS: [Option<usize>; 6] = [Some(1), Some(1), Some(2), Some(3), None, None];
        let breadth = *self
            .breadth
            .entry(key.to_owned())
            .or_insert_with(|| BREADTHS[dice.below(BREADTHS.len())]);
        let mut rank =
            |item: &T| *self.rank.entry(json(item)).or_insert_with(|| dice.below(1 << 30));
        let mut ranked: Vec<_> = all.iter().map(|item| (rank(item), item)).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().take(breadth.unwrap_or(all.len())).map(|(_, item)| item).collect()
    }
}

impl<'m> Swarm<'m> {
    /// A swarm [among](Swarm::among) all the operations of the model.
    pub fn new(model: &'m Model, dice: &mut Dice, keep: usize) -> Self {
        Self::among(&model.operations.values().collect::<Vec<_>>(), dice, keep)
    }

    /// A swarm that keeps one of `operations` for sure, and each other with a chance of `keep`
    /// percent.
    pub fn among(operations: &[&'m Operation], dice: &mut Dice, keep: usize) -> Self {
        let mut subset = ValueSubset::default();
        let mut choices = Vec::new();
        let sure = dice.below(operations.len());
        for (index, operation) in operations.iter().copied().enumerate() {
            if index == sure || dice.percent(keep) {
                let callers =
                    subset.few("who", &operation.callers, |who| Value::from(&**who), dice);
                let values = operation.arguments.iter();
                let values =
                    values.map(|(key, domain)| subset.few(key, &domain.values, Value::clone, dice));
                let choice = Arc::new(Choice { operation, callers, values: values.collect() });
                choices.extend(std::iter::repeat_n(choice, if operation.is_read { 1 } else { 5 }));
            }
        }
        Self { choices, made: Vec::new(), label: 0 }
    }

    /// A swarm of `operation` alone, with all its values. It can use the ids of calls that were
    /// [noted](Swarm::note).
    pub fn of(operation: &'m Operation) -> Self {
        let values = operation.arguments.iter().map(|(_, domain)| domain.values.iter().collect());
        let choice = Choice {
            operation,
            callers: operation.callers.iter().collect(),
            values: values.collect(),
        };
        Self { choices: vec![Arc::new(choice)], made: Vec::new(), label: 0 }
    }

    /// Notes that `call` was played and `made` these ids, which later calls may then use.
    pub fn note(&mut self, call: &Call, made: &[String]) {
        self.label = call.label;
        self.made.extend(made.iter().map(|id| (id.clone(), call.who.clone())));
    }

    /// The next call, unless the operations need ids that nothing has made.
    pub fn draw(&self, dice: &mut Dice) -> Option<Call> {
        (0..8).find_map(|_| self.call(dice.pick(&self.choices)?, dice))
    }

    fn call(&self, choice: &Choice<'_>, dice: &mut Dice) -> Option<Call> {
        let who =
            dice.pick(&choice.callers).map_or(Caller::Nobody, |who| Caller::Named((*who).clone()));
        let mut call = Call { label: self.label + 1, ..Call::new(&choice.operation.name, who) };
        for ((key, domain), values) in choice.operation.arguments.iter().zip(&choice.values) {
            let takes_id = domain.ids.is_some() && (values.is_empty() || dice.percent(60));
            let value = match takes_id.then(|| self.id(domain, dice)).flatten() {
                Some((id, maker)) => {
                    let may = |who: &&Caller| {
                        who.name().is_some_and(|who| choice.operation.callers.contains(who))
                    };
                    if let Some(maker) = maker.filter(may).filter(|_| dice.percent(80)) {
                        call.who = maker.clone();
                    }
                    id.into()
                }
                None => (*dice.pick(values)?).clone(),
            };
            if !value.is_null() {
                call.arguments.insert(key.clone(), value);
            }
        }
        Some(call)
    }

    /// Draws an id of the domain's kind, most often the newest, and returns it with who made it.
    fn id(&self, domain: &Domain, dice: &mut Dice) -> Option<(String, Option<&Caller>)> {
        let kind = domain.ids.as_deref()?;
        if domain.unknown && dice.percent(6) {
            return Some((Symbol::unknown(kind), None));
        }
        let of_kind =
            |(id, _): &&(String, Caller)| Symbol::parse(id).is_some_and(|id| id.kind == kind);
        let mut newest_first = self.made.iter().rev().filter(of_kind);
        let age = if dice.percent(60) { 0 } else { dice.below(newest_first.clone().count()) };
        newest_first.nth(age).map(|(id, maker)| (id.clone(), Some(maker)))
    }
}

/// The random sequence of one seed. Half of the calls that the model refuses are dropped, to leave
/// room for calls that have an effect.
pub(super) fn sequence(
    model: &Model,
    dice: &mut Dice,
    steps: usize,
) -> Result<Vec<Call>, BadInput> {
    let mut swarm = Swarm::new(model, dice, 75);
    let mut state = model.start.clone();
    let mut calls = Vec::new();
    for _ in 0..steps * 8 {
        let Some(call) = swarm.draw(dice).filter(|_| calls.len() < steps) else { continue };
        let effect = model.effect(&state, &call)?;
        if !effect.answer.is_refusal() || dice.percent(50) {
            swarm.note(&call, &effect.made);
            state = effect.state;
            calls.push(call);
        }
    }
    Ok(calls)
}
