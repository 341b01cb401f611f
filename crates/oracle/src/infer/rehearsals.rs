//! Judges a race or a fault without a model: the app itself shows what the steps do when nothing disturbs them.
//!
//! The steps are first rehearsed with the racers in each order, or with the write of a fault and without it. The
//! real play must then end as one of those did. This is the idea of Line-Up (Burckhardt, Dern, Musuvathi and Tan,
//! PLDI 2010).

use std::collections::{BTreeMap, BTreeSet};

use blindgate_base::text::clip;
use blindgate_contract::step::{Ask, Step};
use blindgate_contract::{Contract, Law};
use itertools::Itertools;
use serde_json::Value;

use super::Ruling;
use super::bodies::{differences, stable};
use super::history::{History, without_ids};

/// The statuses with which an app may turn a racer away, if its description lists them.
const CONFLICTS: [u16; 3] = [409, 412, 423];
/// What is added to the label of a read that a rehearsal sends once more.
const REPEATED: u32 = 500;

/// How one play ended.
#[derive(Clone, Debug, Default)]
pub struct Ending {
    /// Each call's status and JSON, by its label. A call that once got no answer has the status 0.
    answers: BTreeMap<u32, (u16, Value)>,
    /// The fields that changed from one read to the next, as a count of views does.
    restless: BTreeSet<String>,
}

impl Ending {
    fn status(&self, ask: &Ask) -> Option<u16> {
        self.answers.get(&ask.call.label).map(|it| it.0)
    }

    /// Whether a read among `steps` has succeeded after their race or fault, so that a wrong state could show.
    pub fn has_read_back(&self, contract: &Contract, steps: &[Step]) -> bool {
        let mut after =
            steps[disturbance(steps).unwrap_or(steps.len())..].iter().flat_map(Step::asks);
        after.any(|it| {
            contract.is_read(&it.call.operation) && matches!(self.status(it), Some(200..300))
        })
    }

    /// What `asks` were answered, under names that a card can show.
    fn shown(&self, asks: &[&Ask], ignored: &BTreeSet<String>) -> Value {
        let answer = |(at, ask): (usize, &&Ask)| {
            let ((status, body), name) = (self.answers.get(&ask.call.label)?, &ask.call.operation);
            let name = match asks[..at].iter().filter(|it| it.call.operation == *name).count() {
                0 => name.to_string(),
                before => format!("{name} ({})", before + 1),
            };
            Some((name, if body.is_null() { (*status).into() } else { without_ids("", body) }))
        };
        stable(&asks.iter().enumerate().filter_map(answer).collect(), ignored)
    }
}

/// The place among `steps` of the race or the fault, if they have no model.
fn disturbance(steps: &[Step]) -> Option<usize> {
    let at = steps.iter().position(|it| matches!(it, Step::Race { .. } | Step::Fault { .. }));
    at.filter(|_| steps.iter().any(Step::is_inferred))
}

fn may_conflict(contract: &Contract, ask: &Ask, status: u16) -> bool {
    let operation = contract.api.operations.get(&*ask.call.operation);
    CONFLICTS.contains(&status)
        && operation.is_some_and(|it| it.responses.contains_key(&status.to_string()))
}

/// The sequences to play before `steps`, if those have a race or a fault without a model. The first comes twice,
/// which shows what differs by itself. Some lack a request that may have no effect.
pub fn rehearsals(contract: &Contract, steps: &[Step]) -> Vec<Vec<Step>> {
    let Some(at) = disturbance(steps) else { return Vec::new() };
    let (asks, after) = (steps[at].asks().iter().collect_vec(), &steps[at + 1..]);
    let mut orders = vec![asks.clone(), asks.clone()];
    if let [one, other] = asks[..] {
        let may_lack = |ask| CONFLICTS.iter().any(|it| may_conflict(contract, ask, *it));
        orders.push(vec![other, one]);
        orders.extend(may_lack(other).then(|| vec![one]));
        orders.extend(may_lack(one).then(|| vec![other]));
        orders.extend((may_lack(one) && may_lack(other)).then(Vec::new));
    } else if !asks.is_empty() {
        orders.push(Vec::new());
    }
    let serial = |order: Vec<&Ask>| order.into_iter().cloned().map(Step::Ask).collect_vec();
    let mut all =
        orders.into_iter().map(|it| [&steps[..at], &serial(it), after].concat()).collect_vec();
    let asks = after.iter().rev().flat_map(Step::asks);
    let last_reads = asks.take_while(|it| contract.is_read(&it.call.operation));
    let again = |it: &Ask| Ask { call: it.call.labelled(it.call.label + REPEATED), ..it.clone() };
    all[1].extend(last_reads.map(again).map(Step::Ask));
    all
}

/// A play with a race or a fault, beside its rehearsals.
struct Comparison<'c> {
    own: Ending,
    rehearsed: &'c [Ending],
    /// The requests after the race or the fault, up to the first whose effect is in doubt.
    after: Vec<&'c Ask>,
    ignored: BTreeSet<String>,
}

impl<'c> Comparison<'c> {
    /// None if the first rehearsal did not end alike both times.
    fn new(
        contract: &Contract,
        own: Ending,
        rehearsed: &'c [Ending],
        steps: &'c [Step],
        at: usize,
    ) -> Option<Self> {
        let after = steps[at + 1..].iter().flat_map(Step::asks);
        // While an interrupted write holds its idempotency key, the retry may get a conflict.
        let is_in_doubt = |ask: &&Ask| {
            let is_new = |status| rehearsed.iter().all(|it| it.status(ask) != Some(status));
            own.status(ask)
                .is_some_and(|it| it == 0 || (may_conflict(contract, ask, it) && is_new(it)))
        };
        let after = after.take_while(|it| !is_in_doubt(it)).collect_vec();
        let mut ignored: BTreeSet<_> =
            rehearsed.iter().flat_map(|it| it.restless.clone()).collect();
        let (once, again) = rehearsed.iter().next_tuple()?;
        steps[at].asks().iter().all(|it| once.status(it) == again.status(it)).then_some(())?;
        let [once, again] = [once, again].map(|it| it.shown(&after, &ignored));
        ignored.extend(differences("", &once, &again).iter().map(|it| it.field.to_owned()));
        Some(Self { own, rehearsed, after, ignored })
    }

    /// In words, how the play's answers differ from those of `other`. From the request `loose` on, only statuses and
    /// the lengths of lists count.
    fn differences(&self, other: &Ending, loose: usize) -> Vec<String> {
        let mut all = Vec::new();
        for (asks, is_exact) in [(&self.after[..loose], true), (&self.after[..], false)] {
            let [theirs, own] = [other, &self.own].map(|it| it.shown(asks, &self.ignored));
            let is_answer = |field: &str| own.get(field).is_some();
            let found = differences("", &theirs, &own).into_iter();
            let found = found.filter(|it| is_exact || is_answer(it.field) || it.after.is_array());
            all.extend(found.map(|it| {
                let [own, theirs] = [it.after, it.before].map(|it| match it.as_array() {
                    Some(items) => format!("a list of {}", items.len()),
                    None => clip(&it.to_string(), 80),
                });
                format!("`{}` is {own}, and not {theirs}", it.field)
            }));
        }
        all.into_iter().unique().collect()
    }

    fn breach_by_race(
        &self,
        contract: &Contract,
        [one, other]: [&Ask; 2],
    ) -> Option<Option<String>> {
        let statuses = |ending: &Ending| [one, other].map(|it| ending.status(it));
        let [Some(first), Some(second)] = statuses(&self.own) else { return None };
        // Two deletions of one thing may both succeed, though the second alone would find nothing.
        let is_repeat = one.call.labelled(0) == other.call.labelled(0)
            && contract
                .api
                .operations
                .get(&*one.call.operation)
                .is_some_and(|it| it.method != "POST")
            && [first, second].iter().all(|it| *it < 300 && *it != 201);
        let is_alike = |ending: &&Ending| {
            [one, other].into_iter().all(|ask| match (ending.status(ask), self.own.status(ask)) {
                (None, Some(own)) => may_conflict(contract, ask, own),
                (Some(_), Some(_)) if is_repeat => true,
                (theirs, own) => theirs == own,
            })
        };
        let alike = self.rehearsed.iter().filter(is_alike);
        Some(match alike.map(|it| self.differences(it, self.after.len())).min_by_key(Vec::len) {
            Some(nearest) => nearest.first().map(|it| {
                format!("{first} and {second}, and then {it} as after the nearest order")
            }),
            None => {
                let serial = self.rehearsed.iter();
                let serial =
                    serial.filter_map(|it| statuses(it).into_iter().collect::<Option<Vec<_>>>());
                let serial = serial.unique().map(|it| it.iter().join(" and ")).join(", or ");
                Some(format!("{first} and {second}; one at a time they get {serial}"))
            }
        })
    }

    fn breach_by_fault(&self, contract: &Contract, write: &Ask) -> Option<Option<String>> {
        let status = self.own.status(write)?;
        // A write that was undone may have used up a serial number, which its retry then does not get.
        let retry = self.after.iter().position(|it| !contract.is_read(&it.call.operation));
        let against = |is_with: bool| {
            let loose = retry.filter(|_| !is_with).unwrap_or(self.after.len());
            let alike = self.rehearsed.iter().filter(|it| it.status(write).is_some() == is_with);
            Some(
                alike
                    .map(|it| self.differences(it, loose))
                    .min_by_key(Vec::len)?
                    .into_iter()
                    .next(),
            )
        };
        Some(match (against(true)?, against(false)?) {
            (Some(with), _) if (200..300).contains(&status) && status != 202 => {
                Some(format!("the write got {status}, and then {with}"))
            }
            (Some(with), Some(without)) => {
                Some(format!("if the write happened: {with}; if it did not: {without}"))
            }
            _ => None,
        })
    }
}

impl History<'_> {
    pub fn ending(&self) -> Ending {
        let mut ending = Ending::default();
        for (at, entry) in self.entries.iter().enumerate() {
            let body = entry.body().cloned().unwrap_or_default();
            let mut reads =
                self.entries[..=at].iter().rev().take_while(|it| it.operation.is_read).skip(1);
            if let Some(before) =
                reads.find(|it| it.is_same_request(entry)).and_then(|it| it.body())
            {
                let [before, after] = [before, &body].map(|it| stable(it, &BTreeSet::new()));
                let changed = differences("", &before, &after).into_iter();
                ending.restless.extend(changed.map(|it| it.field.to_owned()));
            }
            ending.answers.entry(entry.call.label).or_insert((entry.status(), body));
        }
        ending
    }

    /// Whether `steps`, which this history has played to their end, ended as one of their [`rehearsals`] did. None if
    /// the rehearsals cannot tell.
    pub fn rule_on_ending(&self, steps: &[Step], rehearsed: &[Ending]) -> Option<Ruling> {
        let at = disturbance(steps)?;
        let comparison = Comparison::new(self.contract, self.ending(), rehearsed, steps, at)?;
        let (law, breach) = match steps[at].asks() {
            [one, other] => {
                (Law::SerialOrder, comparison.breach_by_race(self.contract, [one, other])?)
            }
            [write] => (Law::AllOrNothing, comparison.breach_by_fault(self.contract, write)?),
            _ => {
                let all =
                    rehearsed.iter().map(|it| comparison.differences(it, comparison.after.len()));
                (
                    Law::SurvivesRestart,
                    all.min_by_key(Vec::len)?.first().map(|it| format!("afterwards {it}")),
                )
            }
        };
        let subject = steps[..=at].iter().rev().find_map(|it| it.asks().first());
        let subject = subject.or(comparison.after.first().copied())?;
        Some(Ruling {
            law,
            operation: subject.call.operation.clone(),
            breach,
            ignored: comparison.ignored,
        })
    }
}
