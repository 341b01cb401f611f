//! Turns the aims that the search has met into few and short sequences.
//!
//! An aim that takes few steps gets a sequence of its own. One that takes many shares them: further
//! calls ride on its sequence, for as long as they meet aims that are still open.

use std::borrow::Borrow;
use std::collections::btree_map::Entry;
use std::collections::{HashMap, HashSet};

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::step::{drop_dangling, renumber};
use blindgate_contract::symbol::Symbol;
use itertools::Itertools;

use super::aims::{Aim, Trail};
use super::scene::Scene;
use super::search::{Found, Sighting, Witness};
use super::swarm::Swarm;
use super::values;
use crate::model::{Branch, Model};
use crate::shrink::Shrinker;

/// A sequence of more steps than this takes riders.
const SHORT: usize = 4;
const MAX_RIDERS: usize = 40;
/// The calls that are drawn in search of one more rider.
const DRAWS: usize = 40;

pub(super) fn fill(
    found: &mut Found,
    model: &Model,
    sightings: HashMap<Aim, Sighting>,
    dice: &mut Dice,
) -> Result<(), BadInput> {
    let mut open: HashSet<Aim> = sightings.keys().cloned().collect();
    let (mut short, mut ends) = (Vec::new(), HashSet::new());
    for (aim, sighting) in sightings.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        if !open.contains(&aim) && !matches!(aim, Aim::Branch(_)) {
            continue;
        }
        let calls = shorten(model, &aim, sighting.steps())?;
        let (aims, succeeds) = ending(model, &calls)?;
        aims.iter().for_each(|it| _ = open.remove(it));
        if let Aim::Branch(branch) = &aim {
            found.branches.insert(branch.clone(), Witness { calls: calls.clone(), succeeds });
        }
        if calls.len() <= SHORT || matches!(aim, Aim::Branch(_)) {
            ends.extend(aims);
            short.push(calls.clone());
        } else {
            let batch = with_riders(found, Scene::after(model, &calls)?, &mut open, dice)?;
            // The read-back begins one step early, as that may be the first write of a pair.
            found.batches.push((batch, calls.len() - 2));
        }
        found.all.push(calls);
    }
    // A longer sequence meets some aims on its way, and so stands for the shorter ones too.
    for calls in short.into_iter().sorted_by_key(|calls| std::cmp::Reverse(calls.len())) {
        let mut lead = calls.len();
        while lead > 0
            && ending(model, &calls[..lead])?.0.iter().filter(|aim| ends.remove(aim)).count() > 0
        {
            lead -= 1;
        }
        found.cover.extend((lead < calls.len()).then_some((calls, lead)));
    }
    Ok(())
}

/// Adds a witness for each branch that `calls` reach and that has none yet.
pub(super) fn add_branches(
    found: &mut Found,
    model: &Model,
    calls: &[Call],
) -> Result<(), BadInput> {
    for (at, site) in values::sites(model, calls)?.into_iter().flatten().enumerate() {
        let branch = Branch { operation: calls[at].operation.clone(), site };
        if let Entry::Vacant(entry) = found.branches.entry(branch.clone()) {
            let walk = calls[..=at].iter().map(|it| (it.clone(), true)).collect_vec();
            let calls = shorten(model, &Aim::Branch(branch), &walk)?;
            entry.insert(Witness { succeeds: ending(model, &calls)?.1, calls });
        }
    }
    Ok(())
}

fn with_riders(
    found: &Found,
    mut scene: Scene<'_>,
    open: &mut HashSet<Aim>,
    dice: &mut Dice,
) -> Result<Vec<Call>, BadInput> {
    let family = scene
        .calls
        .last()
        .into_iter()
        .flat_map(|last| found.related.family(scene.model, &last.operation));
    let swarm = Swarm::of(family);
    for _ in 0..MAX_RIDERS {
        let draws = (0..DRAWS).filter_map(|_| swarm.draw(&scene.stock, dice));
        let Some(rider) = scene
            .find(draws, |it| scene.aims(it).iter().filter(|aim| open.remove(aim)).count() > 0)?
        else {
            break;
        };
        scene.add(rider);
    }
    Ok(scene.calls)
}

/// The aims that the last call meets, and whether it succeeds. No aims if an id is never made.
fn ending<C: Borrow<Call>>(model: &Model, calls: &[C]) -> Result<(Vec<Aim>, bool), BadInput> {
    let (mut trail, mut made) = (Trail::default(), model.seeded.clone());
    let ending = model.visit(&model.start, |session| {
        for (index, call) in calls.iter().map(C::borrow).enumerate() {
            if call.needs().any(|id| !made.contains(&id)) {
                break;
            }
            if index + 1 == calls.len() {
                let glimpse = session.watch(call)?;
                return Ok((trail.aims(model, call, &glimpse), glimpse.status < 400));
            }
            let glimpse = session.glimpse(call)?;
            trail.note(model, call, &glimpse);
            made.extend(glimpse.made);
        }
        Ok((Vec::new(), false))
    });
    ending.map_err(|error| {
        model.explained(error, calls.iter().map(|it| it.borrow().clone()).collect())
    })
}

/// Those of `calls` that `last` builds on, through its ids and its caller, and the last `more` of
/// them with what those build on.
fn needed_by<'a>(calls: &[&'a Call], last: &Call, more: usize) -> Vec<&'a Call> {
    let labels = |call: &Call| call.needs().filter_map(|id: Symbol| id.label()).collect_vec();
    let (mut wanted, mut kept) = (labels(last), Vec::new());
    for (age, call) in calls.iter().rev().enumerate() {
        if age < more || wanted.contains(&call.label) {
            wanted.extend(labels(call));
            kept.insert(0, *call);
        }
    }
    kept
}

/// The fewest of `calls` that are found to keep a property. `calls` has it.
pub(super) fn fewest<'a>(
    calls: Vec<&'a Call>,
    then: &[&Call],
    holds: impl Fn(&[&Call]) -> Result<bool, BadInput>,
) -> Result<Vec<&'a Call>, BadInput> {
    let mut shrinker = Shrinker::new(calls);
    while let Some(shorter) = shrinker.propose() {
        let whole = drop_dangling([&shorter, then].concat(), |call| vec![call]);
        if whole.ends_with(then) && holds(&whole)? {
            shrinker.accept(shorter.into_iter().filter(|it| whole.contains(it)).collect());
        }
    }
    Ok(shrinker.finish())
}

/// Shrinks `walk` to few calls whose last still meets `aim`, and labels them from 1.
pub(super) fn shorten(
    model: &Model,
    aim: &Aim,
    walk: &[(Call, bool)],
) -> Result<Vec<Call>, BadInput> {
    let Some(((last, _), before)) = walk.split_last() else { return Ok(Vec::new()) };
    let meets = |calls: &[&Call]| ending(model, calls).map(|(aims, _)| aims.contains(aim));
    let everything = before.iter().map(|(call, _)| call).collect_vec();
    let writes = before.iter().filter(|(_, wrote)| *wrote).map(|(call, _)| call).collect_vec();
    let with_refusals =
        before.iter().enumerate().filter(|(at, (_, wrote))| *wrote || at + 3 >= before.len());
    let guesses = [
        needed_by(&writes, last, 1),
        needed_by(&everything, last, 2),
        writes.clone(),
        with_refusals.map(|(_, (call, _))| call).collect(),
    ];
    let mut start = everything;
    for guess in guesses {
        if meets(&[&guess[..], &[last]].concat())? {
            start = guess;
            break;
        }
    }
    let mut calls = fewest(start, &[last], meets)?.into_iter().chain([last]).cloned().collect_vec();
    renumber(&mut calls);
    Ok(calls)
}
