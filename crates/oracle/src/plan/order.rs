//! Decides the order of play. A broken app should fail soon, so each kind of sequence gets a turn
//! before any kind gets a second.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_contract::step::{Probe, Step};
use itertools::Itertools;

use super::{Sequence, branches};
use crate::model::{Branch, Model};
use crate::verifier::Verifier;

/// When a sequence is played.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Number(usize),
    /// After every numbered turn, in the order of the plan.
    Last,
}

/// A group of similar sequences, of which one is played in each turn.
#[derive(PartialEq, Eq, Hash)]
enum Kind {
    /// Sequences that end in this branch.
    Branch(Option<Branch>),
    /// Races or hold-backs between these operations, and whether one caller sends them all.
    Race(Probe, Vec<Arc<str>>, bool),
    /// Scenarios, relations and random sequences.
    Long,
}

/// Picks out the distinct shortest ways to each branch, where a way is a list of branches.
///
/// One branch may stand for several reasons, as "gone" does for what was used and for what was
/// given up. Each reason has a way of its own.
#[derive(Default)]
struct ShortestWays {
    lengths: HashMap<Option<Branch>, usize>,
    seen: HashSet<Vec<Branch>>,
}

impl ShortestWays {
    /// Whether `way` is among the shortest to its last branch, and has not been seen. The ways must
    /// come in order of length.
    fn is_new(&mut self, way: Vec<Branch>) -> bool {
        let shortest = *self.lengths.entry(way.last().cloned()).or_insert(way.len());
        way.len() == shortest && self.seen.insert(way)
    }
}

/// The indexes of all `sequences` that begin with a reset, in the order of play.
pub(super) fn of(verifier: &Verifier, sequences: &[Sequence]) -> Result<Vec<usize>, BadInput> {
    let mut taken: HashMap<Kind, usize> = HashMap::new();
    let mut turn_of = |kind| *taken.entry(kind).and_modify(|turn| *turn += 1).or_insert(0);
    let mut ways = ShortestWays::default();
    let mut order = Vec::new();
    for (index, sequence) in sequences.iter().enumerate() {
        let turn = match sequence.probe {
            Probe::Start | Probe::Production => continue,
            Probe::Branches => {
                let way = branches(verifier, sequence)?;
                let turn = turn_of(Kind::Branch(way.last().cloned()));
                Turn::Number(if ways.is_new(way) { 0 } else { turn })
            }
            Probe::Scenarios | Probe::Relations | Probe::Swarm | Probe::Walks => {
                Turn::Number(3 + turn_of(Kind::Long))
            }
            // A race must not get the blame for a known finding that has yet to show.
            Probe::Races | Probe::HoldBacks if verifier.has_known_findings() => Turn::Last,
            // An app may be unavailable for a while after its start and after a hold-back. Most
            // races come long after the first hold-backs, where contention has no such excuse.
            Probe::Races | Probe::HoldBacks => {
                let racers = sequence.steps.last().into_iter().flat_map(|step| step.asks());
                let racers = racers.map(|ask| &ask.call).filter(|it| !verifier.model.is_read(it));
                let operations = racers.clone().map(|it| it.operation.clone()).sorted().dedup();
                let is_one_caller = racers.map(|it| &it.who).all_equal();
                let kind = Kind::Race(sequence.probe, operations.collect(), is_one_caller);
                if turn_of(kind) == 0 { Turn::Number(0) } else { Turn::Last }
            }
            Probe::Tokens => Turn::Last,
            _ => Turn::Number(0),
        };
        let is_branch = sequence.probe == Probe::Branches;
        let waits = is_branch && is_idle(&verifier.model, sequence)?;
        // The first sequence stays first: it alone can read the state that the app starts with.
        order.push((index > 0, turn, !is_branch, waits, index));
    }
    Ok(order.into_iter().sorted().map(|(.., index)| index).collect())
}

/// Whether `sequence` is one request that changes nothing. That checks the least for the cost of a
/// reset.
fn is_idle(model: &Model, sequence: &Sequence) -> Result<bool, BadInput> {
    let [Step::Ask(ask)] = sequence.steps.as_slice() else { return Ok(false) };
    let effects = model.effects(&model.start, &[&ask.call])?.concat();
    Ok(effects.iter().all(|effect| effect.state == model.start))
}
