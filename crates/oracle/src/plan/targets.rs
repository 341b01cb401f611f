//! Plans each kind of caller against each kind of target, also where the model has one branch for all.
//!
//! For each operation it builds a scene with many kinds of row. It then takes a call that succeeds
//! there, and puts in each other caller and each other id.

use std::collections::{BTreeSet, HashMap, HashSet};

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::symbol::{Nature, Symbol};
use blindgate_contract::term::Term;
use itertools::Itertools;

use super::scene::{Scene, Trial};
use super::search::Found;
use super::swarm::Swarm;
use super::{Planner, cover, places, ties, twins, values};
use crate::model::{Branch, Model, Operation, State, Traits};

/// The writes that are drawn, and the most that are kept, to give a scene more kinds of row.
const DRAWS: usize = 120;
const MAX_WRITES: usize = 14;
/// More kinds of row than this for one kind of id make a scene no better.
const ENOUGH_KINDS: usize = 5;
/// The most ids of one kind, and the most made callers, that are put in.
const MAX_IDS: usize = 8;

/// The kind of a caller or of a target.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    Nothing,
    /// A text of this [class](Model::class_of).
    Listed(Option<usize>),
    /// An id that names nothing.
    Unknown,
    /// An id that the state no longer has.
    Gone,
    Row(Traits),
}

/// What makes two calls alike. The plan has one call of each class.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Class {
    branch: Branch,
    /// The number of the place that has the target.
    place: usize,
    caller: Kind,
    target: Kind,
    /// Whether the target is the caller, or was made by the caller.
    is_own: bool,
}

/// A call with another caller or target.
#[derive(Clone)]
struct Variant {
    call: Call,
    place: usize,
    target: Option<Term>,
}

/// Returns the scenes, each with a call of its operation, for the races to build on. Adds to `found`
/// the branches that only these callers and targets reach.
pub(super) fn plan<'m>(
    planner: &mut Planner<'m>,
    found: &mut Found,
) -> Result<Vec<(Scene<'m>, Call)>, BadInput> {
    let (model, mut scenes, mut seen) = (&planner.verifier.model, Vec::new(), HashSet::new());
    for calls in found.successes().into_iter().cloned().collect_vec() {
        let Some((usual, prefix)) = calls.split_last() else { continue };
        let mut scene = Scene::after(model, prefix)?;
        let family = found.related.family(model, &usual.operation);
        if usual.needs().next().is_some() {
            enrich(&mut scene, usual, &family, &mut planner.dice)?;
            twins::add_all(&mut scene, usual, &mut planner.dice)?;
        }
        add_variants(planner, found, &scene, usual, &mut seen)?;
        ties::plan(planner, &scene, usual)?;
        scenes.push((scene, usual.clone()));
    }
    // The way to a refusal often has callers that the shortest success lacks.
    for calls in found.branches.values().map(|it| it.calls.clone()).collect_vec() {
        let Some((last, prefix)) = calls.split_last() else { continue };
        if last.needs().next().is_none() {
            continue;
        }
        let mut scene = Scene::after(model, prefix)?;
        twins::add_peers(&mut scene, last, &mut planner.dice)?;
        if scene.calls.len() > prefix.len() {
            add_variants(planner, found, &scene, last, &mut seen)?;
        }
    }
    Ok(scenes)
}

/// Plans those variants of `usual` after `scene` whose class has not been `seen`.
fn add_variants(
    planner: &mut Planner<'_>,
    found: &mut Found,
    scene: &Scene<'_>,
    usual: &Call,
    seen: &mut HashSet<Class>,
) -> Result<(), BadInput> {
    let fullest = values::fullest(scene, usual, &mut planner.dice)?;
    let calls = [usual, &fullest].into_iter().dedup();
    let mut left = calls.flat_map(|it| variants(planner, scene, it)).collect_vec();
    // A write may spoil the scene for the others, which then get a sequence of their own.
    loop {
        let mut batch = scene.clone();
        left = add_new(&mut batch, left, seen)?;
        if batch.calls.len() == scene.calls.len() {
            return Ok(());
        }
        planner.add_batch(&batch.calls, scene.calls.len());
        cover::add_branches(found, scene.model, &batch.calls)?;
    }
}

/// How many kinds of row there are among `ids` in `state`.
fn variety<'a>(model: &Model, state: &State, ids: impl Iterator<Item = &'a Symbol>) -> usize {
    let traits = model.traits(state);
    let kinds: BTreeSet<_> = ids
        .filter(|it| it.nature() != Nature::Token)
        .map(|id| (id.kind(), traits.get(id.as_str())))
        .collect();
    kinds
        .into_iter()
        .counts_by(|(kind, _)| kind)
        .values()
        .map(|count| ENOUGH_KINDS.min(*count))
        .sum()
}

/// Adds writes that leave more kinds of row, as long as `next` still succeeds.
fn enrich(
    scene: &mut Scene<'_>,
    next: &Call,
    family: &[&Operation],
    dice: &mut Dice,
) -> Result<(), BadInput> {
    let (model, most) = (scene.model, scene.calls.len() + MAX_WRITES);
    let swarm = Swarm::of(family.iter().copied().filter(|it| !it.is_read));
    let mut best = variety(model, &scene.state, scene.stock.symbols());
    for _ in 0..DRAWS {
        let Some(call) = swarm.draw(&scene.stock, dice).filter(|_| scene.calls.len() < most) else {
            continue;
        };
        let fresh = values::renamed(
            model,
            &call,
            &if call.needs().next().is_none() {
                twins::fresh_texts(scene, &call, dice)
            } else {
                HashMap::new()
            },
        );
        let Some(trial) = scene.find([call, fresh].into_iter().dedup(), Trial::takes_effect)?
        else {
            continue;
        };
        let new = variety(model, &trial.state, scene.stock.symbols().chain(&trial.glimpse.made));
        // A second row of one kind gains nothing, but may be changed or removed later.
        let is_worth_it =
            new > best || (new == best && !trial.glimpse.made.is_empty() && dice.percent(12));
        if is_worth_it
            && !model
                .effect(&trial.state, &next.labelled(trial.call.label + 1))?
                .answer
                .is_refusal()
        {
            best = new;
            scene.add(trial);
        }
    }
    Ok(())
}

/// `call` by each caller, with each target in each place that takes an id or a name.
fn variants(planner: &mut Planner<'_>, scene: &Scene<'_>, call: &Call) -> Vec<Variant> {
    let (model, dice) = (scene.model, &mut planner.dice);
    let Some((operation, described)) = model
        .operations
        .get(&call.operation)
        .zip(planner.verifier.contract.api.operations.get(&*call.operation))
    else {
        return Vec::new();
    };
    let mut callers = operation.callers_with(scene.stock.symbols());
    dice.shuffle(&mut callers);
    let callers = few([call.who.clone()].into_iter().chain(callers).unique(), |it| {
        model.class_of(&it.name()?.term())
    });
    let mut all = callers
        .iter()
        .map(|who| Variant {
            call: Call { who: who.clone(), ..call.clone() },
            place: 0,
            target: None,
        })
        .collect_vec();
    let places = places::of(described, &call.arguments)
        .into_iter()
        .filter(|it| it.is_in_last_items(&call.arguments));
    for (number, place) in (1..).zip(places) {
        let Some(domain) = place.domain(model, call).filter(|it| it.contains(Some(place.value)))
        else {
            continue;
        };
        let mut targets = scene
            .stock
            .symbols()
            .filter(|id| domain.takes_id(id))
            .cloned()
            .map(Term::Id)
            .collect_vec();
        targets.extend(
            domain
                .listed()
                .filter(|it| model.class_of(it).is_some() && !domain.source.is_derived())
                .cloned(),
        );
        dice.shuffle(&mut targets);
        let unknown = domain
            .refs
            .iter()
            .filter(|it| it.unknown)
            .map(|it| Term::Id(Symbol::unknown(&it.kind)));
        let targets = few(unknown.chain(targets), |it| model.class_of(it));
        for who in callers.iter().filter(|_| !targets.is_empty()) {
            let own = who.name().map(|it| it.term()).filter(|it| domain.contains(Some(it)));
            let variant = |target: &Term| Variant {
                call: Call { who: who.clone(), ..place.put(call, target) },
                place: number,
                target: Some(target.clone()),
            };
            all.extend(targets.iter().chain(&own).map(variant));
        }
    }
    all
}

/// The first two `items` of each class, and the first [`MAX_IDS`] that have none.
fn few<T>(items: impl Iterator<Item = T>, class: impl Fn(&T) -> Option<usize>) -> Vec<T> {
    let mut counts = HashMap::new();
    let has_room = |item: &T| {
        *counts.entry(class(item)).and_modify(|it| *it += 1).or_insert(1)
            <= class(item).map_or(MAX_IDS, |_| 2)
    };
    items.filter(has_room).collect()
}

fn class(
    scene: &Scene<'_>,
    traits: &HashMap<String, Traits>,
    variant: &Variant,
    trial: &Trial,
) -> Class {
    let kind = |term: Option<&Term>| match term {
        None => Kind::Nothing,
        Some(Term::Id(id)) if id.label().is_none() => Kind::Unknown,
        Some(Term::Id(id)) => traits.get(id.as_str()).cloned().map_or(Kind::Gone, Kind::Row),
        Some(text) => Kind::Listed(scene.model.class_of(text)),
    };
    let (who, target) = (&trial.call.who, variant.target.as_ref());
    let caller = who.name().map(|it| it.term());
    let has_made_it =
        |(id, maker): &(Symbol, Caller)| maker == who && target.and_then(Term::as_id) == Some(id);
    let is_own = caller.as_ref() == target || scene.stock.ids.iter().any(has_made_it);
    Class {
        branch: trial.branch(),
        place: variant.place,
        caller: kind(caller.as_ref()),
        target: kind(target),
        is_own,
    }
}

/// Adds the `variants` whose class has not been `seen`: first those that change nothing. Returns those
/// that the writes before them have turned into something else.
fn add_new(
    scene: &mut Scene<'_>,
    variants: Vec<Variant>,
    seen: &mut HashSet<Class>,
) -> Result<Vec<Variant>, BadInput> {
    let mut traits = scene.model.traits(&scene.state);
    let variants =
        variants.into_iter().filter(|it| scene.stock.has_all_for(&it.call)).collect_vec();
    let trials = scene.trials(variants.iter().map(|it| it.call.clone()))?;
    let classed = variants
        .into_iter()
        .zip(trials)
        .map(|(variant, trial)| (class(scene, &traits, &variant, &trial), trial.acts, variant));
    let new = classed
        .filter(|(class, ..)| !seen.contains(class))
        .unique_by(|(class, ..)| class.clone())
        .sorted_by_key(|(_, acts, _)| *acts);
    let mut left = Vec::new();
    for (wanted, acts, variant) in new.collect_vec() {
        if scene.add_first([variant.call.clone()], |scene, it| {
            class(scene, &traits, &variant, it) == wanted
        })? {
            seen.insert(wanted);
            if acts {
                traits = scene.model.traits(&scene.state);
            }
        } else {
            left.push(variant);
        }
    }
    Ok(left)
}
