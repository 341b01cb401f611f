//! Sorts sequences by how much they try that is new, for the requests that they cost.
//!
//! Each call that a sequence is about is a case of some [`Group`]. The first case of a group is worth 1, the second a
//! half, the third a third. So a batch of thirty cheap refusals on many branches goes before a tenth pair of writes on one.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use blindgate_contract::call::Demand;
use blindgate_contract::step::{Probe, Step};
use itertools::Itertools;

use super::goals::Outcome;
use super::{Sequence, Topic};
use crate::model::Model;

/// Rough costs, in requests. A read-back of more rows takes more, but can show more too.
const RESET: u64 = 3;
const READ_BACK: u64 = 6;
/// The worth of a group's first case. Whole numbers keep the order the same on every platform.
const FIRST_CASE: u64 = 1 << 32;

/// Cases that are likely to show the same bugs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group<'a> {
    probe: Probe,
    topic: Topic,
    operation: &'a str,
    /// The branch of the operation, if the model foresees one.
    site: Option<usize>,
    demand: Option<Demand>,
}

/// What one sequence tries, and what it costs.
pub(super) struct Offer<'a> {
    index: usize,
    cases: HashMap<Group<'a>, u64>,
    requests: u64,
}

/// How many cases of each group have been played.
type Played<'a> = HashMap<Group<'a>, u64>;

impl<'a> Offer<'a> {
    /// The offer of the sequence with this `index` in the plan, whose steps have these `outcomes`.
    pub fn new(model: &Model, index: usize, sequence: &'a Sequence, outcomes: &[Outcome]) -> Self {
        let Sequence { probe, topic, .. } = *sequence;
        let outcomes: HashMap<_, _> = outcomes.iter().map(|it| (it.step, it)).collect();
        let is_race = matches!(probe, Probe::Races | Probe::HoldBacks);
        let (mut cases, mut requests) = (HashMap::new(), RESET);
        for (at, step) in sequence.steps.iter().enumerate() {
            let (outcome, calls) = (outcomes.get(&at), step.asks().iter().map(|ask| &ask.call));
            let is_read_back = match step {
                Step::Race { .. } => true,
                _ => !is_race && sequence.read_backs.covers(at),
            };
            if is_read_back || calls.clone().any(|it| it.alteration.is_some()) {
                for (operation, demand) in
                    calls.clone().map(|it| (&*it.operation, it.demand())).unique()
                {
                    let site = outcome.map(|it| it.branch.site);
                    *cases.entry(Group { probe, topic, operation, site, demand }).or_default() += 1;
                }
            }
            let is_malformed = calls.clone().any(|it| it.demand() == Some(Demand::Refusal));
            let is_refused = is_malformed || outcome.is_some_and(|it| it.answer.is_refusal());
            let is_write = calls.clone().any(|it| !model.is_read(it));
            // Refusals in a batch, and malformed requests in a row, share one read-back.
            let shares = is_malformed || (is_refused && sequence.is_batch);
            requests += step.asks().len() as u64;
            if is_write && is_read_back && !shares {
                requests += READ_BACK;
            }
        }
        Self { index, cases, requests }
    }

    fn worth_per_request(&self, played: &Played<'a>) -> u64 {
        let worth = self.cases.iter().flat_map(|(group, count)| {
            let before = played.get(group).copied().unwrap_or_default();
            (before + 1..=before + count).map(|number| FIRST_CASE / number)
        });
        worth.sum::<u64>() / self.requests
    }

    fn play(&self, played: &mut Played<'a>) -> usize {
        for (group, count) in &self.cases {
            *played.entry(*group).or_default() += count;
        }
        self.index
    }
}

/// The indexes of the sequences that come `first`, and then those of the `others`, each time the best that is left.
pub(super) fn order<'a>(
    first: impl Iterator<Item = Offer<'a>>,
    others: &[Offer<'a>],
) -> Vec<usize> {
    let mut played = Played::new();
    let mut order = first.map(|offer| offer.play(&mut played)).collect_vec();
    // A worth only falls. So one that is still the same when it comes to the top is the best.
    let mut left: BinaryHeap<_> = (0..others.len()).map(|at| (u64::MAX, Reverse(at))).collect();
    while let Some((earlier, Reverse(at))) = left.pop() {
        match others[at].worth_per_request(&played) {
            worth if worth == earlier => order.push(others[at].play(&mut played)),
            worth => left.push((worth, Reverse(at))),
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offer(index: usize, cases: &[(&'static str, u64)], requests: u64) -> Offer<'static> {
        let group = |operation| Group {
            probe: Probe::Branches,
            topic: Topic::General,
            operation,
            site: None,
            demand: None,
        };
        Offer {
            index,
            cases: cases.iter().map(|(name, count)| (group(*name), *count)).collect(),
            requests,
        }
    }

    #[test]
    fn a_case_is_worth_less_for_each_like_it_that_has_been_played() {
        let others =
            [offer(1, &[("put", 1)], 10), offer(2, &[("get", 1)], 10), offer(3, &[("get", 1)], 10)];
        assert_eq!(order([].into_iter(), &others), [1, 2, 3]);
        assert_eq!(order([offer(0, &[("put", 2)], 10)].into_iter(), &others), [0, 2, 3, 1]);
    }

    #[test]
    fn a_long_batch_goes_before_a_short_sequence_if_it_tries_more_for_each_request() {
        let batch = |requests| offer(1, &[("get", 2), ("list", 2)], requests);
        assert_eq!(order([].into_iter(), &[offer(0, &[("put", 1)], 10), batch(29)]), [1, 0]);
        assert_eq!(order([].into_iter(), &[offer(0, &[("put", 1)], 10), batch(31)]), [0, 1]);
    }
}
