//! Plans the reads of lists on a crowded state: more rows than a page holds, each filter, and each
//! pair of filters. A read-back leaves all optional arguments out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::Contract;
use blindgate_contract::call::Call;
use blindgate_contract::pattern::Answer;
use blindgate_contract::term::Term;
use itertools::Itertools;
use serde_json::Value;

use super::scene::{Scene, Trial};
use super::search::Found;
use super::swarm::Swarm;
use super::{Planner, twins, values};
use crate::model::{Domain, Model, Operation, State};

/// The rows that a list gets where no page size is known, and the most that it gets.
const FEW_ROWS: usize = 8;
const MAX_ROWS: usize = 102;
/// The most values of one optional argument, and the most such arguments that are paired.
const MAX_VALUES: usize = 10;
const MAX_PAIRED: usize = 10;
/// The calls that are drawn in search of one that takes effect, or that shows something new.
const DRAWS: usize = 12;
/// The writes that come between the reads.
const WRITES: usize = 12;

/// Returns a scene with a few rows for each such read, and the plain call that shows them.
pub(super) fn plan<'m>(
    planner: &mut Planner<'m>,
    found: &Found,
) -> Result<HashMap<Arc<str>, (Scene<'m>, Call)>, BadInput> {
    let (contract, model) = (&planner.verifier.contract, &planner.verifier.model);
    let mut scenes = HashMap::new();
    for calls in found.successes() {
        let Some((usual, prefix)) = calls.split_last() else { continue };
        let Some(read) = model.operations.get(&usual.operation).filter(|it| it.is_read) else {
            continue;
        };
        if optional(read).next().is_none() && !contract.deployment.pages.contains_key(&*read.name) {
            continue;
        }
        let (dice, family) = (&mut planner.dice, found.related.family(model, &read.name));
        let mut best = (0, Scene::after(model, prefix)?, plain(read, usual), None);
        for writes in found.successes().into_iter().filter(|it| {
            it.last().is_some_and(|it| {
                !model.is_read(it) && found.related.are(&read.name, &it.operation)
            })
        }) {
            let mut scene = Scene::after(model, writes)?;
            let Some(last) = writes.last() else { continue };
            twins::add_all(&mut scene, last, dice)?;
            repeat(&mut scene, last, 3, None, dice)?;
            let draws = Swarm::of([read])
                .draws(4 * DRAWS, &scene.stock, dice)
                .iter()
                .map(|it| plain(read, it))
                .unique()
                .collect_vec();
            let sizes = answers(&scene, &draws)?.iter().map(size).collect_vec();
            let largest = sizes.into_iter().zip(draws).max_by_key(|(size, _)| *size);
            if let Some((size, call)) = largest.filter(|(size, _)| *size > best.0) {
                best = (size, scene, call, Some(last));
            }
        }
        let (_, mut scene, call, write) = best;
        scenes.insert(read.name.clone(), (scene.clone(), call.clone()));
        let rows = rows(contract, read);
        if let Some(write) = write {
            repeat(&mut scene, write, rows, Some(&call), dice)?;
        }
        let others = Swarm::of(family.into_iter().filter(|it| !it.is_read));
        let write = |scene: &mut Scene<'_>, dice: &mut Dice| {
            scene.add_first(others.draws(DRAWS, &scene.stock, dice), |_, it| it.takes_effect())
        };
        let setup = scene.calls.len();
        let variants = variants(&scene, read, &call, dice)?;
        for variant in &variants {
            // A cursor can go wrong at any row, so a read with one option is followed to its end.
            let is_pair = variant.arguments.iter().count() > call.arguments.iter().count() + 1;
            turn_pages(&mut scene, variant, if is_pair { 3 } else { rows }, |_| Ok(false))?;
        }
        for _ in 0..WRITES {
            write(&mut scene, dice)?;
            for variant in [dice.pick(&variants), dice.pick(&variants)].into_iter().flatten() {
                turn_pages(&mut scene, variant, 1, |scene| write(scene, dice))?;
            }
        }
        planner.add_batch(&scene.calls, setup);
    }
    Ok(scenes)
}

fn optional(read: &Operation) -> impl Iterator<Item = &(String, Domain)> {
    read.arguments.iter().filter(|(_, domain)| domain.is_optional())
}

/// `call` without its optional arguments.
fn plain(read: &Operation, call: &Call) -> Call {
    Call {
        arguments: optional(read).fold(call.arguments.clone(), |all, (key, _)| all.with(key, None)),
        ..call.clone()
    }
}

/// One more row than the largest page that `read` gives by default.
fn rows(contract: &Contract, read: &Operation) -> usize {
    let inputs = contract.api.operations.get(&*read.name).into_iter().flat_map(|it| &it.inputs);
    let sizes = inputs
        .filter_map(|it| usize::try_from(it.shape.whole("default")?).ok())
        .filter(|it| *it < MAX_ROWS);
    sizes.map(|it| it + 1).fold(FEW_ROWS, usize::max)
}

fn answers(scene: &Scene<'_>, calls: &[Call]) -> Result<Vec<Answer>, BadInput> {
    let effects = scene.model.effects(&scene.state, &calls.iter().collect_vec())?;
    Ok(effects.into_iter().filter_map(|it| Some(it.into_iter().next()?.answer)).collect())
}

/// The number of values in an answer. It grows with the rows of a list, and not with their texts.
fn size(answer: &Answer) -> usize {
    fn count(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(count).sum::<usize>(),
            Value::Object(fields) => 1 + fields.values().map(count).sum::<usize>(),
            _ => 1,
        }
    }
    answer.body.as_ref().map_or(0, count)
}

/// Adds up to `count` writes like `write`. Those that make `read` show more come first.
fn repeat(
    scene: &mut Scene<'_>,
    write: &Call,
    count: usize,
    read: Option<&Call>,
    dice: &mut Dice,
) -> Result<(), BadInput> {
    let shown = |model: &Model, state: &State| {
        read.map(|it| model.effect(state, it).map(|it| size(&it.answer))).transpose()
    };
    let mut write = write.clone();
    for _ in 0..count {
        let (model, calls) = (scene.model, like(scene, &write, dice));
        let before = shown(model, &scene.state)?;
        let is_wanted = |it: &Trial| {
            it.takes_effect()
                && (read.is_none() || shown(model, &it.state).is_ok_and(|now| now > before))
        };
        if let Some(trial) = scene.find(calls.clone(), is_wanted)? {
            write.clone_from(&trial.call);
            scene.add(trial);
        } else if !scene.add_first(calls, |_, it| it.takes_effect())? {
            break;
        }
    }
    Ok(())
}

/// Calls of the operation of `write`. The first keep its caller and its first id, which is most often the
/// parent of a row, and vary the rest. Then come some that keep all its ids, and then any others.
fn like(scene: &Scene<'_>, write: &Call, dice: &mut Dice) -> Vec<Call> {
    let swarm = Swarm::of(scene.model.operations.get(&write.operation));
    let draws = swarm.draws(DRAWS, &scene.stock, dice);
    let keeping = |count: usize| {
        draws.iter().map(move |call| {
            let mut call = Call { who: write.who.clone(), ..call.clone() };
            let ids =
                write.arguments.iter().filter(|(_, it)| it.leaves().any(|it| it.as_id().is_some()));
            ids.take(count).for_each(|(key, it)| call.arguments.set(key, Some(it.clone())));
            call
        })
    };
    let near = keeping(1).chain(keeping(write.arguments.iter().count())).unique().collect_vec();
    let earlier = scene.calls.iter().rev().filter(|it| it.operation == write.operation);
    let earlier = earlier.take(DRAWS).cloned().collect_vec();
    let fresh = near
        .iter()
        .take(3)
        .chain(&earlier)
        .map(|it| values::renamed(scene.model, it, &twins::fresh_texts(scene, it, dice)))
        .collect_vec();
    [near, fresh, earlier, draws].concat()
}

/// `call` by itself, with each value of each optional argument, and with each pair of those. A pair
/// gets values with which both have a say, if there are such.
fn variants(
    scene: &Scene<'_>,
    read: &Operation,
    call: &Call,
    dice: &mut Dice,
) -> Result<Vec<Call>, BadInput> {
    let ids = scene.stock.symbols().cloned().collect_vec();
    let with = |call: &Call, key: &str, value: &Term| Call {
        arguments: call.arguments.with(key, Some(value.clone())),
        ..call.clone()
    };
    let mut options = optional(read)
        .map(|(key, domain)| (key, domain.examples(&ids)))
        .filter(|(_, all)| !all.is_empty())
        .collect_vec();
    for (_, values) in &mut options {
        dice.shuffle(values);
        values.truncate(MAX_VALUES);
    }
    let singles =
        options.iter().flat_map(|(key, values)| values.iter().map(|it| with(call, key, it)));
    let mut all = [call.clone()].into_iter().chain(singles).collect_vec();
    let known: HashSet<_> = answers(scene, &all)?.into_iter().collect();
    for ((a, these), (b, those)) in options.iter().take(MAX_PAIRED).tuple_combinations() {
        let pairs = (0..DRAWS)
            .filter_map(|_| Some(with(&with(call, a, dice.pick(these)?), b, dice.pick(those)?)))
            .unique()
            .collect_vec();
        let ranked = answers(scene, &pairs)?
            .into_iter()
            .zip(pairs)
            .sorted_by_key(|(answer, _)| known.contains(answer));
        all.extend(ranked.map(|(_, call)| call).take(2));
    }
    all.retain(|it| read.has_enough_fields(it));
    Ok(all)
}

/// Adds `call`, and up to `pages` of the pages after it, with a turn of `between` before each.
fn turn_pages<'m>(
    scene: &mut Scene<'m>,
    call: &Call,
    pages: usize,
    mut between: impl FnMut(&mut Scene<'m>) -> Result<bool, BadInput>,
) -> Result<(), BadInput> {
    let mut known = scene.stock.next_pages.len();
    scene.play(call.clone())?;
    for _ in 0..pages {
        let Some(next) = scene.stock.next_pages.get(known).cloned() else { break };
        between(scene)?;
        known = scene.stock.next_pages.len();
        scene.play(next)?;
    }
    Ok(())
}
