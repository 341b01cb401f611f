//! Judges a race without a model: the app itself shows what the requests do one at a time.
//!
//! The steps are first rehearsed with the racers in each order. The race must then end as one of those did. This is
//! the idea of Line-Up (Burckhardt, Dern, Musuvathi and Tan, PLDI 2010).

use std::collections::{BTreeMap, BTreeSet};

use blindgate_base::text::clip;
use blindgate_contract::call::Demand;
use blindgate_contract::step::{Ask, Step};
use blindgate_contract::{Contract, Law};
use itertools::Itertools;
use serde_json::Value;

use super::bodies::{differences, stable};
use super::history::History;
use super::{Ruling, links};

/// The statuses with which an app may turn a racer away, if its description lists them.
const CONFLICTS: [u16; 3] = [409, 412, 423];

/// How one play ended: each call's status and JSON, by its label.
#[derive(Clone, Debug, Default)]
pub struct Ending(BTreeMap<u32, (u16, Value)>);

/// The place of the race among `steps`, and its two racers, if it has no model.
fn race(steps: &[Step]) -> Option<(usize, &Ask, &Ask)> {
    steps.iter().enumerate().find_map(|(at, step)| match step {
        Step::Race { asks, .. } if asks[0].call.demand() == Some(Demand::Lawful) => {
            asks.iter().collect_tuple().map(|(one, other)| (at, one, other))
        }
        _ => None,
    })
}

fn may_conflict(contract: &Contract, ask: &Ask, status: u16) -> bool {
    let operation = contract.api.operations.get(&*ask.call.operation);
    CONFLICTS.contains(&status)
        && operation.is_some_and(|it| it.responses.contains_key(&status.to_string()))
}

/// The sequences to play before `steps`, if those have a race without a model. The first comes twice, which shows
/// what differs by itself. Some lack a racer that may get a conflict.
pub fn rehearsals(contract: &Contract, steps: &[Step]) -> Vec<Vec<Step>> {
    let Some((at, one, other)) = race(steps) else { return Vec::new() };
    let may_lack = |ask| CONFLICTS.iter().any(|it| may_conflict(contract, ask, *it));
    let mut orders = vec![vec![one, other], vec![one, other], vec![other, one]];
    orders.extend(may_lack(other).then(|| vec![one]));
    orders.extend(may_lack(one).then(|| vec![other]));
    orders.extend((may_lack(one) && may_lack(other)).then(Vec::new));
    let serial = |order: Vec<&Ask>| order.into_iter().cloned().map(Step::Ask).collect_vec();
    orders.into_iter().map(|it| [&steps[..at], &serial(it), &steps[at + 1..]].concat()).collect()
}

/// The names of the fields that hold an id. A refused racer may use one up, so they are not compared.
fn id_fields(value: &Value, names: &mut BTreeSet<String>) {
    value.as_array().into_iter().flatten().for_each(|it| id_fields(it, names));
    for (name, it) in value.as_object().into_iter().flatten() {
        names.extend(links::stem(name).map(|_| name.clone()));
        id_fields(it, names);
    }
}

impl History<'_> {
    pub fn ending(&self) -> Ending {
        let ends = self
            .entries
            .iter()
            .map(|it| (it.call.label, (it.status(), it.body().cloned().unwrap_or_default())));
        Ending(ends.collect())
    }

    /// Whether the race among `steps`, which this history has played to their end, ended as one of its
    /// [`rehearsals`] did.
    pub fn rule_on_race(&self, steps: &[Step], rehearsed: &[Ending]) -> Option<Ruling> {
        let ((at, one, other), own) = (race(steps)?, self.ending());
        let status = |ending: &Ending, ask: &Ask| ending.0.get(&ask.call.label).map(|it| it.0);
        let statuses = |ending: &Ending| [one, other].map(|it| status(ending, it));
        // Two deletions of one thing may both succeed, though the second alone would find nothing.
        let is_repeat = one.call.labelled(0) == other.call.labelled(0)
            && self
                .contract
                .api
                .operations
                .get(&*one.call.operation)
                .is_some_and(|it| it.method != "POST")
            && statuses(&own).iter().all(|it| it.is_some_and(|it| it < 300 && it != 201));
        let is_alike = |ending: &&Ending| {
            [one, other].into_iter().all(|ask| match (status(ending, ask), status(&own, ask)) {
                (None, Some(own)) => may_conflict(self.contract, ask, own),
                (Some(_), Some(_)) if is_repeat => true,
                (theirs, own) => theirs == own,
            })
        };
        let [Some(first), Some(second)] = statuses(&own) else { return None };
        let reads = steps[at + 1..].iter().flat_map(Step::asks).collect_vec();
        let mut ignored = BTreeSet::new();
        rehearsed
            .iter()
            .chain([&own])
            .flat_map(|it| it.0.values())
            .for_each(|it| id_fields(&it.1, &mut ignored));
        let shown = |ending: &Ending, ignored: &BTreeSet<String>| -> Value {
            let answer = |read: &&Ask| {
                let (status, body) = ending.0.get(&read.call.label)?;
                Some((
                    read.call.operation.to_string(),
                    if body.is_null() { (*status).into() } else { stable(body, ignored) },
                ))
            };
            reads.iter().filter_map(answer).collect()
        };
        let (once, again) = rehearsed
            .iter()
            .next_tuple()
            .filter(|(once, again)| statuses(once) == statuses(again))?;
        let [once, again] = [once, again].map(|it| shown(it, &ignored));
        ignored.extend(differences("", &once, &again).iter().map(|it| it.field.to_owned()));
        let state = |ending| stable(&shown(ending, &ignored), &ignored);
        let (own_state, states) =
            (state(&own), rehearsed.iter().filter(is_alike).map(state).collect_vec());
        let nearest = states.iter().map(|it| differences("", it, &own_state)).min_by_key(Vec::len);
        let breach = match nearest.as_ref().map(|it| it.first()) {
            Some(None) => None,
            Some(Some(it)) => {
                let [own, theirs] = [it.after, it.before].map(|it| clip(&it.to_string(), 90));
                Some(format!(
                    "{first} and {second}, and then `{}` is {own}; the nearest order leaves {theirs}",
                    it.field
                ))
            }
            None => {
                let serial = rehearsed
                    .iter()
                    .filter_map(|it| statuses(it).into_iter().collect::<Option<Vec<_>>>());
                let serial = serial.unique().map(|it| it.iter().join(" and ")).join(", or ");
                Some(format!("{first} and {second}; one at a time they get {serial}"))
            }
        };
        Some(Ruling { law: Law::SerialOrder, operation: one.call.operation.clone(), breach })
    }
}
