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
use serde_json::Value;

use super::scene::{Scene, Trial};
use super::values;
use super::values::Slot;
use crate::model::{Model, Renaming};

/// No twin is begun once twins have added this many calls.
const MAX_CALLS: usize = 20;
/// No peer is added to this many made callers.
const MAX_CALLERS: usize = 8;

/// A value for `slot` that the scene has not used. It is one of the first few, which more domains share.
fn unused(
    scene: &Scene<'_>,
    slot: &Slot,
    same: fn(&Term, &Term) -> bool,
    dice: &mut Dice,
) -> Option<Term> {
    let uses = |call: &Call, it: &Term| {
        call.arguments.leaves().any(|own| same(own, it))
            || call.who.name().is_some_and(|who| who.term() == *it)
    };
    let unused = slot.options.iter().filter(|it| !scene.calls.iter().any(|call| uses(call, it)));
    dice.pick(&unused.take(2).collect_vec()).copied().cloned()
}

fn same_but_for_case(one: &Term, other: &Term) -> bool {
    let [one, other] = [one, other].map(|it| it.as_plain().and_then(Value::as_str));
    one.zip(other).is_some_and(|(one, other)| one.eq_ignore_ascii_case(other))
}

/// Renames every text of `call` to one that the scene has not used, as a unique field needs. Such a
/// field often ignores letter case.
pub(super) fn fresh_texts(scene: &Scene<'_>, call: &Call, dice: &mut Dice) -> Renaming {
    let is_caller = |slot: &Slot| call.who.name().is_some_and(|who| who.term() == slot.value);
    let slots = values::slots(scene.model, call)
        .into_iter()
        .filter(|it| it.value.is_text() && !it.is_enum && !is_caller(it));
    slots
        .filter_map(|slot| {
            Some((slot.value.clone(), unused(scene, &slot, same_but_for_case, dice)?))
        })
        .collect()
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
        .and_then(|it| Some((it.value.clone(), unused(scene, it, Term::eq, dice)?)))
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

/// `calls` as they are, and with each value of each enum that one of them takes.
fn with_each_enum_value(model: &Model, calls: &[Call]) -> Vec<Vec<Call>> {
    let mut all = vec![calls.to_vec()];
    for (at, call) in calls.iter().enumerate() {
        let domains =
            model.operations.get(&call.operation).into_iter().flat_map(|it| &it.arguments);
        for (key, domain) in domains.filter(|(_, it)| it.is_enum) {
            for value in domain.listed() {
                all.push_mut(calls.to_vec())[at].arguments.set(key, Some(value.clone()));
            }
        }
    }
    all
}

/// Adds made callers until there are two of each kind, such as two admins of one group, as long as
/// `next` takes the same branch. A peer signs up, and others then do to it what they did to the first,
/// or the same with another role.
pub(super) fn add_peers(
    scene: &mut Scene<'_>,
    next: &Call,
    dice: &mut Dice,
) -> Result<(), BadInput> {
    let (calls, wanted) = (scene.calls.clone(), site(scene, next)?);
    let callers =
        |scene: &Scene<'_>| scene.stock.symbols().filter_map(Symbol::holder).collect_vec();
    let count = |scene: &Scene<'_>| {
        let traits = scene.model.traits(&scene.state);
        let kinds = callers(scene).into_iter().filter_map(|id| traits.get(id.as_str()));
        kinds.filter(|it| !it.is_empty()).counts().values().map(|it| 2.min(*it)).sum::<usize>()
    };
    for id in callers(scene) {
        let is_by_another = |it: &&Call| it.who != Caller::Named(Name::Made(id.clone()));
        let is_about_it = |it: &&Call| Some(it.label) == id.label() || it.needs().contains(&id);
        let history = calls.iter().filter(is_about_it).filter(is_by_another).cloned().collect_vec();
        for history in with_each_enum_value(scene.model, &history).iter().flat_map(|it| [it, it]) {
            let mut with_peer = scene.clone();
            if callers(scene).len() < MAX_CALLERS
                && add(&mut with_peer, history, None, dice)?.is_some()
                && count(&with_peer) > count(scene)
                && site(&with_peer, next)? == wanted
            {
                *scene = with_peer;
            }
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
