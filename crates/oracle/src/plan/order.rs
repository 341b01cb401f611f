//! Decides the order of play, so that a broken app fails soon: first the shortest way to each branch, and then
//! whatever tries the most that is new for its requests.

use std::collections::{HashMap, HashSet};

use blindgate_base::source::BadInput;
use blindgate_contract::step::{Probe, Stage, Step};
use itertools::Itertools;

use super::Sequence;
use super::goals::outcomes;
use super::novelty::{self, Offer};
use crate::model::{Branch, Model};
use crate::verifier::Verifier;

/// When a sequence is played.
enum Turn {
    First,
    /// In the order of [`novelty`].
    ByNovelty,
    /// In the order of the plan.
    Last,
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
    let (mut ways, mut kinds_of_race) = (ShortestWays::default(), HashSet::new());
    let (mut first, mut offers, mut last) = (Vec::new(), Vec::new(), Vec::new());
    for (index, sequence) in sequences.iter().enumerate() {
        let probe = sequence.probe;
        let outcomes =
            if probe <= Probe::Authorization { outcomes(verifier, sequence)? } else { Vec::new() };
        let turn = match probe {
            Probe::Start | Probe::Production => continue,
            Probe::Branches
                if ways.is_new(outcomes.iter().map(|it| it.branch.clone()).collect()) =>
            {
                Turn::First
            }
            // A race must not get the blame for a known finding that has yet to show.
            Probe::Races | Probe::HoldBacks if verifier.has_known_findings() => Turn::Last,
            // An app may be unavailable for a while after its start and after a hold-back. Most
            // races come long after the first hold-backs, where contention has no such excuse.
            Probe::Races | Probe::HoldBacks
                if !kinds_of_race.insert(kind_of_race(verifier, sequence)) =>
            {
                Turn::Last
            }
            Probe::Tokens => Turn::Last,
            Probe::Walks => Turn::ByNovelty,
            // What an open sequence stands for is not known yet.
            _ if probe.stage() == Stage::Fast || sequence.is_open => Turn::First,
            _ => Turn::ByNovelty,
        };
        let offer = Offer::new(&verifier.model, index, sequence, &outcomes);
        match turn {
            Turn::First => {
                let is_branch = probe == Probe::Branches;
                let waits = is_branch && is_idle(&verifier.model, sequence)?;
                // The first sequence stays first: it alone can read the state that the app starts with.
                first.push(((index > 0, !is_branch, waits), offer));
            }
            Turn::ByNovelty => offers.push(offer),
            Turn::Last => last.push(index),
        }
    }
    let first = first.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, offer)| offer);
    Ok([novelty::order(first, &offers), last].concat())
}

/// Races are alike if they are between the same operations, and one caller sends them all or none.
fn kind_of_race<'a>(verifier: &Verifier, sequence: &'a Sequence) -> (Probe, Vec<&'a str>, bool) {
    let racers = sequence.steps.last().into_iter().flat_map(|step| step.asks());
    let racers = racers.map(|ask| &ask.call).filter(|it| !verifier.model.is_read(it));
    let operations = racers.clone().map(|it| &*it.operation).sorted().dedup();
    (sequence.probe, operations.collect(), racers.map(|it| &it.who).all_equal())
}

/// Whether `sequence` is one request that changes nothing. That checks the least for the cost of a
/// reset.
fn is_idle(model: &Model, sequence: &Sequence) -> Result<bool, BadInput> {
    let [Step::Ask(ask)] = sequence.steps.as_slice() else { return Ok(false) };
    let effects = model.effects(&model.start, &[&ask.call])?.concat();
    Ok(effects.iter().all(|effect| effect.state == model.start))
}
