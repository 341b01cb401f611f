//! Plans each input at the edges of its schema, in a call that succeeds with a usual value.
//!
//! An input whose values come from the description gets all its extremes. One whose values the author
//! listed gets the published bounds. An id gets all of them, and the app need only survive those.

use std::collections::HashMap;
use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Demand, RequestEdit};
use blindgate_contract::step::Probe;
use blindgate_contract::term::Term;
use blindgate_contract::{Extreme, Footing, Location};
use itertools::Itertools;
use serde_json::Value;

use super::places::Place;
use super::scene::Scene;
use super::search::Found;
use super::{Planner, ReadBacks, followed_by, places, reads, values};
use crate::model::{Domain, DomainSource};

/// A `maxItems` above this is not worth the bytes of testing.
const MAX_ITEMS: i64 = 1000;

/// `lists` has a scene with rows for some of the reads.
pub(super) fn plan<'m>(
    planner: &mut Planner<'m>,
    found: &Found,
    lists: &HashMap<Arc<str>, (Scene<'m>, Call)>,
) -> Result<(), BadInput> {
    let (contract, model) = (&planner.verifier.contract, &planner.verifier.model);
    for calls in found.successes() {
        let Some((usual, prefix)) = calls.split_last() else { continue };
        let Some(operation) = contract.api.operations.get(&*usual.operation) else { continue };
        let (scene, usual) = lists
            .get(&usual.operation)
            .cloned()
            .map_or_else(|| Ok((Scene::after(model, prefix)?, usual.clone())), Ok::<_, BadInput>)?;
        let fullest = values::fullest(&scene, &usual, &mut planner.dice)?;
        let (mut all, mut odd_ids) = (Vec::new(), Vec::new());
        for place in places::of(operation, &fullest.arguments)
            .iter()
            .filter(|it| it.is_in_last_items(&fullest.arguments))
        {
            odd_ids.extend(id_extremes(place).map(|it| fullest.altered(it, Demand::NoCrash)));
            let Some(domain) = place.domain(model, &fullest) else { continue };
            for (value, demand) in extremes(place, domain) {
                let mut call = place.put(&fullest, &value);
                if model.is_read(&call) {
                    // The other filters would leave no row to show.
                    let given = place.input.argument(&call.arguments).cloned();
                    call = Call {
                        arguments: usual.arguments.with(&place.input.own_key, given),
                        ..usual.clone()
                    };
                }
                all.push(
                    demand
                        .map_or_else(|| call.clone(), |it| call.altered(RequestEdit::Nothing, it)),
                );
            }
        }
        // What the app may refuse shares no sequence with what it must take.
        let (refusable, plain) = all.into_iter().unique().partition(Call::is_refusable);
        add_in_batches(planner, &scene, plain, Probe::Branches)?;
        add_in_batches(planner, &scene, refusable, Probe::Branches)?;
        add_to_survive(planner, &scene.calls, odd_ids, Probe::Branches);
    }
    Ok(())
}

/// Puts each extreme of its schema in the place of an id, such as a number too large for the column.
fn id_extremes(place: &Place<'_>) -> impl Iterator<Item = RequestEdit> {
    let usual = place.value.as_id().and_then(|_| place.shape.without_null().samples(1).pop());
    let values = usual.into_iter().flat_map(|it| place.shape.extremes(&it)).map(|it| it.value);
    values.filter_map(|value| {
        let text = match &value {
            _ if place.input.is_json() => value.to_string(),
            _ if !place.path.is_empty() || !place.input.can_carry(&value) => return None,
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        Some(RequestEdit::Set(place.name(), text))
    })
}

/// The extremes of one place, each with what the app may do other than take it.
fn extremes(place: &Place<'_>, domain: &Domain) -> Vec<(Term, Option<Demand>)> {
    let shape = place.shape.without_null();
    let all = match place.value {
        Term::Plain(usual) => place
            .shape
            .extremes(usual)
            .into_iter()
            .map(|Extreme { value, footing }| (value.into(), footing))
            .collect(),
        Term::List(items) => {
            let empty = (
                Vec::new(),
                if shape.whole("minItems") == Some(0) { Footing::Bound } else { Footing::Open },
            );
            let most = shape.whole("maxItems").filter(|it| *it <= MAX_ITEMS).map(|most| {
                let samples = shape.child("0").filter(|_| {
                    domain.source == DomainSource::Schema
                        && items.iter().all(|it| it.as_plain().is_some())
                });
                let samples = samples
                    .map(|it| it.samples(most as usize).into_iter().map(Term::from).collect_vec());
                let longest = samples
                    .as_ref()
                    .unwrap_or(items)
                    .iter()
                    .cycle()
                    .take(most as usize)
                    .cloned()
                    .collect_vec();
                // An app may refuse a list that has an item twice, though the description does not say so.
                let footing =
                    if longest.iter().all_unique() { Footing::Bound } else { Footing::Open };
                (longest, footing)
            });
            let is_valid = |it: &Term| {
                it.leaves().any(|it| it.as_id().is_some())
                    || place.shape.allows_strictly(&it.clone().into())
            };
            [empty]
                .into_iter()
                .chain(most)
                .map(|(items, footing)| (Term::List(items), footing))
                .filter(|(it, _)| is_valid(it))
                .collect()
        }
        _ => Vec::new(),
    };
    // A listed text with a pattern, or in the path, is the name of something. Others are made up.
    let is_free = place.input.location != Location::Path && shape.keyword("pattern").is_null();
    let demand = |(value, footing): (Term, Footing)| {
        let demand = match (domain.source, footing) {
            (DomainSource::Schema, Footing::Open)
            | (DomainSource::Examples, Footing::Open | Footing::Valid) => {
                Some(Demand::MayBeRefused)
            }
            (DomainSource::Schema, _) => None,
            (DomainSource::Author | DomainSource::Examples, Footing::Bound)
                if is_free && domain.refs.is_empty() =>
            {
                Some(Demand::MayBeUnknown)
            }
            _ => return None,
        };
        let can_be_sent = !place.path.is_empty() && place.input.is_json()
            || place.input.can_carry(&Value::from(value.clone()));
        (can_be_sent && !domain.listed().contains(&value)).then_some((value, demand))
    };
    all.into_iter().filter_map(demand).collect()
}

/// Plays each of `calls` after `scene`. They share a sequence for as long as each takes the branch that
/// it would take alone.
pub(super) fn add_in_batches(
    planner: &mut Planner<'_>,
    scene: &Scene<'_>,
    calls: Vec<Call>,
    probe: Probe,
) -> Result<(), BadInput> {
    let (mut batches, mut beyond_the_model) = (Vec::<Scene<'_>>::new(), Vec::new());
    for call in calls {
        let Some(site) = site_of(scene, &call) else {
            beyond_the_model.push(call);
            continue;
        };
        match batches.last_mut().filter(|it| site_of(it, &call) == Some(site)) {
            Some(batch) => batch.play(call)?,
            None => batches.push_mut(scene.clone()).play(call)?,
        };
    }
    for batch in batches {
        planner.add(probe, &batch.calls).read_backs = ReadBacks::From(scene.calls.len());
    }
    let survivable = beyond_the_model.into_iter().map(|it| {
        it.altered(
            it.alteration.as_ref().map_or(RequestEdit::Nothing, |it| it.edit.clone()),
            Demand::NoCrash,
        )
    });
    add_to_survive(planner, &scene.calls, survivable, probe);
    Ok(())
}

/// Plays `calls`, if there are any, after `prefix`. The app may accept any of them, so the state is
/// unknown and is not read back.
pub(super) fn add_to_survive(
    planner: &mut Planner<'_>,
    prefix: &[Call],
    calls: impl IntoIterator<Item = Call>,
    probe: Probe,
) {
    let calls = followed_by(prefix, calls);
    if calls.len() > prefix.len() {
        planner.add(probe, &calls).read_backs = ReadBacks::Never;
    }
}

/// The site that `call` reaches. None if the model cannot hold its values, or was not written for them.
fn site_of(scene: &Scene<'_>, call: &Call) -> Option<usize> {
    let is_too_large = |it: &Term| it.as_plain().is_some_and(|it| it.is_u64() && !it.is_i64());
    let call = Some(call.labelled(scene.calls.len() as u32 + 1))
        .filter(|it| !it.arguments.leaves().any(is_too_large))?;
    let (model, effect) = (scene.model, scene.model.effect(&scene.state, &call).ok()?);
    if effect.state != scene.state {
        let ids = scene.stock.symbols().chain(&effect.made).cloned().collect_vec();
        let reads = reads::all(model, &effect.state, &ids).ok()?;
        model.effects(&effect.state, &reads.iter().collect_vec()).ok()?;
        model
            .visit(&effect.state, |session| {
                (0..model.views.len()).try_for_each(|it| session.rows(it).map(drop))
            })
            .ok()?;
    }
    Some(effect.site)
}
