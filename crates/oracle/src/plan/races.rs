//! Finds writes that touch the same state, and plans races between them.
//!
//! Candidates come from the search's sequences and from blends of two writes. Each is played on the
//! model in both orders, and the shortest of each class is kept. Out come last-byte races,
//! hold-backs, and crowds in which every caller sends the same request.

use std::collections::BTreeMap;

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::step::{Ask, Probe, Step, renumber};
use blindgate_contract::symbol::Nature;
use itertools::Itertools;

use super::scene::Scene;
use super::search::Found;
use super::swarm::Swarm;
use super::values::Slot;
use super::{Planner, ReadBacks, cover, followed_by, reads, values};
use crate::model::{Branch, Effect, Model, Operation, Renaming, State};

/// How many random ways are tried to make two kinds of write share their values.
const BLENDS: usize = 12;
/// How many times the race of a whole crowd is planned.
const CROWD_ROUNDS: usize = 3;

/// The writes of each operation that are drawn to race in one scene, and how many of them are kept.
const DRAWS: usize = 12;
const KEPT: usize = 3;

/// What makes two races alike. The plan keeps one race of each class.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// For each racer, its branch when it goes first, and its site when it goes second.
    racers: [(Branch, usize); 2],
    same_caller: bool,
    /// Whether the racers rewrite the same value, or one changes the other's answer. Otherwise they
    /// only add to the same list.
    collide: bool,
    /// Whether they rewrite the same value. If they do not, a write of the whole row loses the other's.
    overwrite: bool,
}

/// The calls that set up a race, followed by its two racers.
type Race = Vec<Call>;

pub(super) fn plan(
    planner: &mut Planner<'_>,
    found: &Found,
    writes: &[Vec<Call>],
    scenes: &[(Scene<'_>, Call)],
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
    for (scene, call) in
        scenes.iter().filter(|(scene, call)| !model.is_read(call) && !scene.calls.is_empty())
    {
        add_from_scene(
            &mut races,
            scene,
            &found.related.family(model, &call.operation),
            call,
            &mut planner.dice,
        )?;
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
        let scene = Scene::after(model, prefix)?;
        let ids = scene.stock.symbols().cloned().collect_vec();
        let scope = reads::Scope {
            ids: &ids,
            lineage: &reads::Lineage::default(),
            touched: Some(&touched),
        };
        let mut reads =
            scope.reads(model, &scene.state, |it| found.related.are(&a.operation, &it.name))?;
        // Two kinds of read cannot join a race: a paged one takes several requests, and any read
        // may miss a delayed write.
        let deployment = &planner.verifier.contract.deployment;
        let is_late = [a, b].iter().any(|write| deployment.delay(&write.operation).is_some());
        reads.retain(|read| !is_late && !deployment.pages.contains_key(&*read.operation));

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

/// Adds the races of new classes between writes like `call` and others of its `family`, in a scene that
/// has many kinds of row.
fn add_from_scene(
    races: &mut BTreeMap<Class, Race>,
    scene: &Scene<'_>,
    family: &[&Operation],
    call: &Call,
    dice: &mut Dice,
) -> Result<(), BadInput> {
    let (model, mut writes) = (scene.model, Vec::new());
    for operation in family.iter().filter(|it| !it.is_read) {
        let draws = Swarm::of([*operation]).draws(DRAWS, &scene.stock, dice);
        let trials = scene.trials(draws.into_iter().unique())?.into_iter().filter(|it| it.acts);
        writes.extend(trials.take(KEPT).map(|it| it.call));
    }
    let own = writes.iter().filter(|it| it.operation == call.operation);
    for (a, b) in own.cartesian_product(&writes) {
        let b = &b.labelled(a.label + 1);
        let Some(class) = class_in(model, &scene.state, a, b)?.filter(|it| !races.contains_key(it))
        else {
            continue;
        };
        let is_alike = |calls: &[&Call]| {
            Ok(classify(model, &calls.iter().copied().cloned().collect_vec())?.as_ref()
                == Some(&class))
        };
        let mut race = cover::fewest(scene.calls.iter().collect(), &[a, b], is_alike)?
            .into_iter()
            .chain([a, b])
            .cloned()
            .collect_vec();
        renumber(&mut race);
        races.insert(class, race);
    }
    Ok(())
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
    let theirs = slots(one).into_iter().map(|it| it.value).collect_vec();
    let mut names = Renaming::new();
    for Slot { value, options, .. } in slots(other) {
        let shared =
            theirs.iter().find(|it| options.contains(it)).filter(|_| planner.dice.percent(50));
        let new = shared.or(planner.dice.pick(&options))?;
        names.entry(value).or_insert_with(|| new.clone());
    }
    let other = values::all_renamed(model, other, &names);
    let other =
        other.iter().map(|call| call.relabelled(&|label| label + one.len() as u32)).collect_vec();
    let ((a, first), (b, second)) = (one.split_last()?, other.split_last()?);
    Some([first, second, &[a.clone(), b.clone()]].concat())
}

/// The race's class, if its racers can both be sent and do touch the same state.
fn classify(model: &Model, race: &[Call]) -> Result<Option<Class>, BadInput> {
    let [prefix @ .., a, b] = race else { return Ok(None) };
    let state = model.visit(&model.start, |session| {
        let mut made = model.seeded.clone();
        for call in prefix {
            if call.needs().any(|id| !made.contains(&id)) {
                return Ok(None);
            }
            made.extend(session.glimpse(call)?.made);
        }
        a.needs()
            .chain(b.needs())
            .all(|id| made.contains(&id))
            .then(|| session.snapshot(1))
            .transpose()
    });
    let state = state.map_err(|error| model.explained(error, prefix.to_vec()))?;
    state.map_or(Ok(None), |state| class_in(model, &state, a, b))
}

fn class_in(model: &Model, state: &State, a: &Call, b: &Call) -> Result<Option<Class>, BadInput> {
    let first = [model.effect(state, a)?, model.effect(state, b)?];
    // If one racer frees an id that the other may be given, nothing says which row a request meant.
    let frees = |me: usize, call: &Call| {
        call.ids().any(|id| {
            id.nature() == Nature::Reused
                && !first[me].state.holds(id)
                && first[1 - me].made.iter().any(|it| it.kind() == id.kind())
        })
    };
    if frees(0, a) || frees(1, b) {
        return Ok(None);
    }
    let second = [model.effect(&first[1].state, a)?, model.effect(&first[0].state, b)?];
    let [one, other] = first.each_ref().map(|effect| state.difference(&effect.state));
    let differs = |(first, second): (&Effect, &Effect)| {
        first.answer != second.answer || first.site != second.site
    };
    let overwrite = !one.rewritten.is_disjoint(&other.rewritten);
    let collide = overwrite || first.iter().zip(&second).any(differs);
    // A race in which one racer does nothing in either order could only show a wrong refusal.
    let acts = |me: usize| first[me].state != *state || second[me].state != first[1 - me].state;
    if !(acts(0) && acts(1) && (collide || !one.extended.is_disjoint(&other.extended))) {
        return Ok(None);
    }
    let racer = |me: usize, call: &Call| {
        (Branch { operation: call.operation.clone(), site: first[me].site }, second[me].site)
    };
    let mut racers = [racer(0, a), racer(1, b)];
    racers.sort();
    Ok(Some(Class { racers, same_caller: a.who == b.who, collide, overwrite }))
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
