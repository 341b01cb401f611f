//! Gives the rows of a sequence twins: like rows that differ from them in one thing.
//!
//! If Ada follows Bob, one twin is that Cy follows Bob, and another that Ada follows Di. A query that
//! has lost a part of its `WHERE` hits one of the two.

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Name};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use itertools::Itertools;

use super::scene::{Scene, Trial};
use super::values;
use super::values::Slot;
use crate::model::{Model, Renaming};

/// No twin is begun once twins have added this many calls.
const MAX_CALLS: usize = 20;
/// The most kinds of caller that get a peer.
const MAX_PEERS: usize = 4;

/// A value for `slot` that the scene has not used. It is one of the first few, which more domains share.
fn unused(scene: &Scene<'_>, slot: &Slot, dice: &mut Dice) -> Option<Term> {
    let uses = |call: &Call, it: &Term| {
        call.arguments.leaves().contains(it) || call.who.name().is_some_and(|who| who.term() == *it)
    };
    let unused = slot.options.iter().filter(|it| !scene.calls.iter().any(|call| uses(call, it)));
    dice.pick(&unused.take(2).collect_vec()).copied().cloned()
}

/// Renames every text of `call` to one that the scene has not used, as a unique field needs.
pub(super) fn fresh_texts(scene: &Scene<'_>, call: &Call, dice: &mut Dice) -> Renaming {
    let is_caller = |slot: &Slot| call.who.name().is_some_and(|who| who.term() == slot.value);
    let slots = values::slots(scene.model, call)
        .into_iter()
        .filter(|it| it.value.is_text() && !it.is_enum && !is_caller(it));
    slots.filter_map(|slot| Some((slot.value.clone(), unused(scene, &slot, dice)?))).collect()
}

/// Where a twin may begin: at a call of the scene, with the same values or with one of them new.
fn beginnings(scene: &Scene<'_>) -> Vec<(usize, Option<Slot>)> {
    let slots = scene.calls.iter().enumerate().flat_map(|(at, call)| {
        values::slots(scene.model, call).into_iter().map(move |it| (at, it))
    });
    let names = slots
        .filter(|(_, it)| it.value.is_text() && !it.is_sample)
        .unique_by(|(_, it)| it.value.clone());
    (0..scene.calls.len())
        .map(|at| (at, None))
        .chain(names.map(|(at, it)| (at, Some(it))))
        .collect()
}

/// Plays the first of `calls` again, and then each other that has to do with what is new in it.
/// Returns what stands for what in the twin, if its first call took effect.
fn add(
    scene: &mut Scene<'_>,
    calls: &[Call],
    slot: Option<&Slot>,
    dice: &mut Dice,
) -> Result<Option<Renaming>, BadInput> {
    let model = scene.model;
    let mut names: Renaming = slot
        .and_then(|it| Some((it.value.clone(), unused(scene, it, dice)?)))
        .into_iter()
        .collect();
    for (index, call) in calls.iter().enumerate() {
        let twin = values::renamed(model, call, &names);
        if index > 0 && twin == *call {
            continue;
        }
        let mut trial = scene.find([twin.clone()], Trial::takes_effect)?;
        if trial.is_none() {
            let fresh = fresh_texts(scene, &twin, dice);
            trial = scene.find([values::renamed(model, &twin, &fresh)], Trial::takes_effect)?;
            names.extend(fresh.into_iter().filter(|_| trial.is_some()));
        }
        match trial {
            Some(trial) => {
                let made =
                    trial.glimpse.made.iter().filter(|id| id.label() == Some(trial.call.label));
                names.extend(
                    made.map(|id| (Term::Id(id.relabelled(&|_| call.label)), Term::Id(id.clone()))),
                );
                scene.add(trial);
            }
            None if index == 0 => return Ok(None),
            None => {}
        }
    }
    Ok(Some(names))
}

/// `calls`, and one twin of theirs.
pub(super) fn with_one(
    model: &Model,
    calls: &[Call],
    dice: &mut Dice,
) -> Result<Vec<Call>, BadInput> {
    let mut scene = Scene::after(model, calls)?;
    if let Some((at, slot)) = dice.pick(&beginnings(&scene)) {
        add(&mut scene, &calls[*at..], slot.as_ref(), dice)?;
    }
    Ok(scene.calls)
}

/// The site that `next` would reach.
fn site(scene: &Scene<'_>, next: &Call) -> Result<Option<usize>, BadInput> {
    Ok(scene.find([next.clone()], |_| true)?.map(|it| it.glimpse.site))
}

/// Gives each kind of made caller a peer, such as a second admin of the same group, as long as `next`
/// takes the same branch. A peer signs up, and others then do to it what they did to the first.
pub(super) fn add_peers(
    scene: &mut Scene<'_>,
    next: &Call,
    dice: &mut Dice,
) -> Result<(), BadInput> {
    let (calls, wanted) = (scene.calls.clone(), site(scene, next)?);
    let traits = scene.model.traits(&scene.state);
    let callers = scene.stock.symbols().filter_map(Symbol::holder);
    let kinds =
        callers.filter_map(|id| Some((traits.get(id.as_str()).filter(|it| !it.is_empty())?, id)));
    for (_, id) in kinds.unique_by(|(kind, _)| *kind).take(MAX_PEERS).collect_vec() {
        let by_others = calls.iter().filter(|it| {
            Some(it.label) >= id.label() && it.who != Caller::Named(Name::Made(id.clone()))
        });
        let mut with_peer = scene.clone();
        add(&mut with_peer, &by_others.cloned().collect_vec(), None, dice)?;
        if with_peer.calls.len() > scene.calls.len() + 1 && site(&with_peer, next)? == wanted {
            *scene = with_peer;
        }
    }
    Ok(())
}

/// Adds each twin after which `next` still takes the same branch. Returns their renamings.
pub(super) fn add_all(
    scene: &mut Scene<'_>,
    next: &Call,
    dice: &mut Dice,
) -> Result<Vec<Renaming>, BadInput> {
    let (calls, wanted, mut all) = (scene.calls.clone(), site(scene, next)?, Vec::new());
    let mut beginnings = beginnings(scene);
    dice.shuffle(&mut beginnings);
    for (at, slot) in beginnings {
        let mut with_twin = scene.clone();
        if scene.calls.len() < calls.len() + MAX_CALLS
            && let Some(names) = add(&mut with_twin, &calls[at..], slot.as_ref(), dice)?
            && site(&with_twin, next)? == wanted
        {
            *scene = with_twin;
            all.push(names);
        }
    }
    Ok(all)
}
