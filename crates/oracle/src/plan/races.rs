//! Finds writes that touch the same state, and plans races between them.
//!
//! Candidates come from the search's sequences and from blends of two writes. Each is played on the
//! model in both orders, and the shortest of each class is kept. Out come last-byte races,
//! hold-backs, and crowds in which every caller sends the same request.

use std::collections::{BTreeMap, HashMap};

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::step::{Ask, Probe, Step, renumber};
use itertools::Itertools;
use serde_json::Value;

use super::search::Found;
use super::{Planner, ReadBacks, followed_by, reads, values};
use crate::model::{Branch, Effect, Model};

/// How many random ways are tried to make two kinds of write share their values.
const BLENDS: usize = 12;
/// How many times the race of a whole crowd is planned.
const CROWD_ROUNDS: usize = 3;

/// What makes two races alike. The plan keeps one race of each class.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// For each racer, its branch when it goes first, and its site when it goes second.
    racers: [(Branch, usize); 2],
    same_caller: bool,
    /// Whether the racers rewrite the same value, or one changes the other's answer. Otherwise they
    /// only add to the same list.
    collide: bool,
}

/// The calls that set up a race, followed by its two racers.
type Race = Vec<Call>;

pub(super) fn plan(
    planner: &mut Planner<'_>,
    found: &Found,
    writes: &[Vec<Call>],
) -> Result<(), BadInput> {
    let model = &planner.verifier.model;
    let mut candidates = found.all.iter().flat_map(|calls| rivals(model, calls)).collect_vec();
    let are_related = |(one, other): &(&Vec<Call>, &Vec<Call>)| {
        one.last()
            .zip(other.last())
            .is_some_and(|(a, b)| found.related.are(&a.operation, &b.operation))
    };
    for (one, other) in itertools::iproduct!(writes, writes).filter(are_related) {
        candidates.extend((0..BLENDS).filter_map(|_| blend(planner, one, other)));
    }
    let mut races: BTreeMap<Class, Race> = BTreeMap::new();
    for mut race in candidates.into_iter().unique().sorted_by_key(Vec::len) {
        renumber(&mut race);
        if let Some(class) = classify(model, &race)? {
            races.entry(class).or_insert(race);
        }
    }
    for (class, race) in races {
        let [prefix @ .., a, b] = race.as_slice() else { continue };
        add(planner, prefix, &[a, b], None);
        if planner.verifier.contract.deployment.has_relay() && class.collide {
            add(planner, prefix, &[a, b], Some(1));
            if class.racers[0] != class.racers[1] {
                add(planner, prefix, &[b, a], Some(1));
            }
        }
        if class.collide {
            add(planner, prefix, &[a, b, a, b], None);
        }
        let touched = reads::Lineage::default().touched_by(a);
        let mut reads = reads::plan(model, &model.start, &[], Some(&touched))?;
        // Two kinds of read cannot join a race: a paged one takes several requests, and any read
        // may miss a delayed write.
        let deployment = &planner.verifier.contract.deployment;
        let is_late = [a, b].iter().any(|write| deployment.delay(&write.operation).is_some());
        reads.retain(|read| !is_late && !deployment.pages.contains_key(&*read.operation));
        reads.retain(|read| found.related.are(&a.operation, &read.operation));
        if let Some(read) = planner.dice.pick(&reads) {
            add(planner, prefix, &[a, b, read], None);
        }
    }
    for calls in writes {
        let Some((last, prefix)) = calls.split_last() else { continue };
        if let Some(crowd) = crowd(model, prefix, last)? {
            (0..CROWD_ROUNDS).for_each(|_| add(planner, prefix, &crowd.iter().collect_vec(), None));
        }
    }
    Ok(())
}

fn add(planner: &mut Planner<'_>, prefix: &[Call], racers: &[&Call], hold_back: Option<usize>) {
    let processes = planner.processes();
    let first = planner.dice.below(processes);
    let calls = followed_by(prefix, racers.iter().copied().cloned());
    // Neighbours go to different processes, and so does a call that comes twice among four.
    let process = |index: usize| (first + index + index / 2) % processes;
    let asks = calls[prefix.len()..]
        .iter()
        .enumerate()
        .map(|(index, call)| Ask { call: call.clone(), process: process(index) });
    let race = Step::Race { asks: asks.collect(), hold_back };
    let sequence =
        planner.add(if hold_back.is_some() { Probe::HoldBacks } else { Probe::Races }, prefix);
    sequence.steps.push(race);
    sequence.read_backs = ReadBacks::From(prefix.len());
}

/// Candidate races from one sequence: its last call against each earlier call, and against itself.
fn rivals(model: &Model, calls: &[Call]) -> Vec<Race> {
    let Some((last, prefix)) = calls.split_last().filter(|(last, _)| !model.is_read(last)) else {
        return Vec::new();
    };
    let against = |index: usize| {
        [&prefix[..index], &prefix[index + 1..], &[prefix[index].clone(), last.clone()]].concat()
    };
    let twice = followed_by(calls, [last.clone()]);
    (0..prefix.len()).map(against).chain([twice]).collect()
}

/// A candidate race between the last calls of `one` and `other`, after the earlier calls of both.
/// `other` takes some of the values of `one`, at random.
fn blend(planner: &mut Planner<'_>, one: &[Call], other: &[Call]) -> Option<Race> {
    let model = &planner.verifier.model;
    let slots =
        |calls: &[Call]| calls.iter().flat_map(|call| values::slots(model, call)).collect_vec();
    let theirs = slots(one).into_iter().map(|(value, _)| value).collect_vec();
    let mut names: HashMap<Value, Value> = HashMap::new();
    for (old, all) in slots(other) {
        let shared =
            theirs.iter().find(|value| all.contains(value)).filter(|_| planner.dice.percent(50));
        let new = shared.or(planner.dice.pick(&all))?;
        names.entry(old).or_insert_with(|| new.clone());
    }
    let other = values::renamed(model, other, &names)?;
    let other =
        other.iter().map(|call| call.relabelled(&|label| label + one.len() as u32)).collect_vec();
    let ((a, first), (b, second)) = (one.split_last()?, other.split_last()?);
    Some([first, second, &[a.clone(), b.clone()]].concat())
}

/// The race's class, if its racers can both be sent and do touch the same state.
fn classify(model: &Model, race: &[Call]) -> Result<Option<Class>, BadInput> {
    let [prefix @ .., a, b] = race else { return Ok(None) };
    for racer in [a, b] {
        if values::sites(model, &[prefix, std::slice::from_ref(racer)].concat())?.is_none() {
            return Ok(None);
        }
    }
    let state = values::state_after(model, &model.start, prefix)?;
    let first = [model.effect(&state, a)?, model.effect(&state, b)?];
    let second = [model.effect(&first[1].state, a)?, model.effect(&first[0].state, b)?];
    let [one, other] = first.each_ref().map(|effect| state.difference(&effect.state));
    let differs = |(first, second): (&Effect, &Effect)| {
        first.answer != second.answer || first.site != second.site
    };
    let collide =
        first.iter().zip(&second).any(differs) || !one.rewritten.is_disjoint(&other.rewritten);
    // A race in which one racer does nothing in either order could only show a wrong refusal.
    let acts = |me: usize| first[me].state != state || second[me].state != first[1 - me].state;
    if !(acts(0) && acts(1) && (collide || !one.extended.is_disjoint(&other.extended))) {
        return Ok(None);
    }
    let racer = |me: usize, call: &Call| {
        (Branch { operation: call.operation.clone(), site: first[me].site }, second[me].site)
    };
    let mut racers = [racer(0, a), racer(1, b)];
    racers.sort();
    Ok(Some(Class { racers, same_caller: a.who == b.who, collide }))
}

/// The same request from every caller, if any of them can win and all others are then refused.
fn crowd(model: &Model, prefix: &[Call], call: &Call) -> Result<Option<Vec<Call>>, BadInput> {
    let callers = model.operations.get(&call.operation).into_iter().flat_map(|op| &op.callers);
    let crowd =
        callers.map(|who| Call { who: Caller::Named(who.clone()), ..call.clone() }).collect_vec();
    let state = values::state_after(model, &model.start, prefix)?;
    let won = model.effect(&state, call)?.state;
    for rival in crowd.iter().filter(|rival| rival.who != call.who) {
        if model.effect(&state, rival)?.state == state
            || !model.effect(&won, rival)?.answer.is_refusal()
        {
            return Ok(None);
        }
    }
    Ok(Some(crowd).filter(|crowd| crowd.len() > 2))
}
