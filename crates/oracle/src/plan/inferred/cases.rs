//! Writes the sequences that give the laws their occasions, on the ways that the search has found.
//!
//! The reads that a law needs are steps like any other, so a card shows them and a replay repeats them.

use std::sync::Arc;

use blindgate_contract::call::{Call, Demand, RequestEdit};
use blindgate_contract::step::Probe;
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::{Term, pointer};
use blindgate_contract::{Footing, Law, Location, Operation, Reset, Shape};
use itertools::Itertools;
use serde_json::Value;

use super::scene::{Calls, Scene, Way, Ways};
use super::variants::{MAX_FIELDS, leaves, with_arguments, with_key, with_leaf, with_only};
use super::{isolation, lists};
use crate::infer::history::{wrapper, writable};
use crate::infer::laws::match_header;
use crate::infer::{links, paging};
use crate::plan::{malformed, media_types, tokens};
use crate::verifier::Verifier;

/// The most extreme values that are sent to one operation.
const MAX_EXTREMES: usize = 150;

/// The sequences of `probe` about the operation `name`.
pub fn cases(verifier: &Verifier, ways: &Ways, name: &Arc<str>, probe: Probe) -> Vec<Calls> {
    if matches!(probe, Probe::Malformed | Probe::Samples | Probe::Tokens) {
        // With no reset a thing may not be made a second time, and with no way its link may be wrong. The ids then name nothing.
        let (way, none) = (ways.get(name).cloned().unwrap_or_default(), Ways::new());
        let has_reset = !matches!(verifier.contract.deployment.reset, Reset::Never);
        let mut scene =
            Scene::new(verifier, if has_reset && ways.contains_key(name) { ways } else { &none });
        let call = scene.call(name, &way);
        // A write may succeed only once, so each media type gets a sequence of its own.
        let groups = match probe {
            Probe::Malformed => vec![malformed_forms(verifier, &call)],
            Probe::Tokens => vec![tokens::without_model(verifier, &call)],
            _ => media_types::in_other_types(&verifier.contract, &call)
                .into_iter()
                .map(|it| vec![it])
                .collect(),
        };
        return groups.iter().map(|it| scene.clone().then(it)).collect();
    }
    let mut scene = Scene::new(verifier, ways);
    let Some(call) = scene.known_call(name) else { return Vec::new() };
    let cases: &[fn(&Scene<'_>, &Call) -> Vec<Calls>] = match probe {
        Probe::Isolation => &[isolation::cases, isolation::accounts],
        _ if scene.operation(name).is_read => &[read, extremes, lists::cases],
        _ => &[write, bare, repeats, patches, read_only, stale_etag, refusals, extremes],
    };
    cases.iter().flat_map(|it| it(&scene, &call)).collect()
}

/// The forms of `call` that break the description, each of which must be refused.
fn malformed_forms(verifier: &Verifier, call: &Call) -> Calls {
    let (operation, namespace) = (
        &verifier.contract.api.operations[&*call.operation],
        verifier.contract.deployment.namespace(),
    );
    let refused = malformed::refused(namespace, operation, &call.arguments).into_iter();
    let odd = malformed::against_format(namespace, operation).into_iter();
    let refused = refused.map(|it| call.altered(it, Demand::Rejection));
    refused.chain(odd.map(|it| call.altered(it, Demand::NoCrash))).collect()
}

pub(super) fn can_be_malformed(verifier: &Verifier, name: &Arc<str>) -> bool {
    let call = Scene::new(verifier, &Ways::new()).call(name, &Way::default());
    !malformed_forms(verifier, &call).is_empty()
}

/// The read between each other read of the same things, and its repeat.
fn read(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let around = |other: Call| scene.clone().then(&[other.clone(), call.clone(), other]);
    scene.observers(call).into_iter().map(around).collect()
}

/// The write between reads. What was deleted is then patched.
fn write(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let (mut scene, own) = (scene.clone(), scene.operation(&call.operation));
    scene.push_all(&scene.observers(call));
    scene.push_and_read(call);
    let is_patch =
        |it: &Operation| it.method == "PATCH" && it.path == own.path && own.method == "DELETE";
    for name in scene.ways.keys().filter(|it| is_patch(scene.operation(it))).collect_vec() {
        scene.known_call(name).into_iter().for_each(|it| _ = scene.push(it));
    }
    vec![scene.calls]
}

/// The write with no optional field, and the reads after it.
fn bare(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let mut scene = scene.clone();
    let bare = scene.call(&call.operation, &Way { is_bare: true, after: None, ..scene.way(call) });
    scene.push_and_read(&bare);
    Vec::from_iter((bare != *call).then_some(scene.calls))
}

/// The write twice. Where that is no PUT, DELETE or write with a key, the second one may at least be refused.
fn repeats(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let (mut scene, call) =
        (scene.clone(), with_key(scene.operation(&call.operation), call).unwrap_or(call.clone()));
    scene.push(call.clone());
    let reads = scene.observers(&call);
    vec![scene.watch(&reads, [call])]
}

/// A PATCH of each field alone.
fn patches(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let operation = scene.operation(&call.operation);
    let fields =
        writable(operation).into_iter().filter(|_| operation.method == "PATCH").take(MAX_FIELDS);
    let alone = |field: String| {
        let mut scene = scene.clone();
        let full =
            scene.call(&call.operation, &Way { is_bare: false, after: None, ..scene.way(call) });
        scene.push_all(&scene.observers(call));
        scene.push_and_read(&with_only(operation, &full, &field));
        scene.calls
    };
    fields.map(alone).collect()
}

/// An update that also sends a field which only its answer has.
fn read_only(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let operation = scene.operation(&call.operation);
    let (inputs, wrapped) =
        (writable(operation), wrapper(operation).filter(|it| it.location == Location::Body));
    let at = wrapped.map_or(String::new(), |it| pointer("", &it.name));
    let successes = operation.responses.iter().filter(|it| it.0.starts_with('2'));
    let answers = successes.flat_map(|it| it.1.json_shapes()).filter_map(|it| it.below(&at));
    let is_update = ["PUT", "PATCH"].contains(&&*operation.method)
        && operation.inputs.iter().any(|it| it.location == Location::Body);
    let fields =
        answers.flat_map(|it| it.fields()).filter(|it| is_update && !inputs.contains(&it.0));
    let with = |(name, shape, _): (String, Shape, bool)| {
        let value =
            shape.without_null().samples(8).pop().filter(crate::infer::bodies::is_scalar)?;
        // The plain update comes first, so that nothing but the added field is new.
        let mut scene = scene.clone();
        scene.push_and_read(call);
        scene.push_and_read(&call.altered(
            RequestEdit::Add(at.clone(), [(name, value)].into_iter().collect()),
            Demand::Lawful,
        ));
        Some(scene.calls)
    };
    fields.unique_by(|it| it.0.clone()).filter_map(with).take(MAX_FIELDS).collect()
}

/// The write with an ETag from before another update.
fn stale_etag(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let (mut scene, own) = (scene.clone(), scene.operation(&call.operation));
    let is_update = |it: &Operation| it.path == own.path && ["PUT", "PATCH"].contains(&&*it.method);
    let update = scene.ways.keys().find(|it| is_update(scene.operation(it)));
    let Some((header, update)) = match_header(own).zip(update.and_then(|it| scene.known_call(it)))
    else {
        return Vec::new();
    };
    let stale = scene.etag(own);
    scene.push(update);
    let late = scene.call(&call.operation, &Way { values: 1, has_etag: true, ..scene.way(call) });
    vec![scene.then(&[Call { arguments: late.arguments.with(&header.own_key, stale), ..late }])]
}

/// The write with an id that names nothing, in each place in turn. It may be refused late, with half its work done.
fn refusals(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let whole = Term::Object(call.arguments.clone());
    let ids = leaves(&whole)
        .into_iter()
        .filter_map(|(path, it)| Some((path, Symbol::unknown(it.as_id()?.kind()))));
    let calls =
        ids.flat_map(|(path, unknown)| with_leaf(call, &path, &Term::Id(unknown))).collect_vec();
    Vec::from_iter((!calls.is_empty()).then(|| scene.clone().watch(&scene.observers(call), calls)))
}

/// Each input at the edges of its schema. Nothing is read afterwards, since an app may well tidy such a value.
fn extremes(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let (mut scene, operation) = (scene.clone(), scene.operation(&call.operation));
    let optional = scene
        .parameters(call)
        .into_iter()
        .map(|(key, it)| (call.arguments.with(&key, Some(it)), Some(key)));
    let is_strict = scene.verifier.contract.demands(Law::AcceptsValid, &call.operation);
    let mut calls = Vec::new();
    for (arguments, only) in [(call.arguments.clone(), None)].into_iter().chain(optional) {
        let whole = Term::Object(arguments);
        for (path, leaf) in
            leaves(&whole).into_iter().filter(|it| only.as_ref().is_none_or(|key| *key == it.0[0]))
        {
            let Some(input) = operation.input(&path[0]) else { continue };
            let Some(shape) =
                input.shape.below(&path[1..].iter().fold(String::new(), |at, it| pointer(&at, it)))
            else {
                continue;
            };
            let usual = leaf.as_plain().cloned().or_else(|| shape.sample()).unwrap_or(Value::Null);
            for extreme in
                shape.extremes(&usual).into_iter().filter(|it| input.can_carry(&it.value))
            {
                // The plain call shows that a refusal was for the value.
                let is_valid = is_strict
                    && extreme.footing != Footing::Open
                    && leaf.as_id().is_none()
                    && !paging::is_paging(input);
                let own = with_arguments(call, whole.with_at(&path, &extreme.value.into()));
                calls.push([own].into_iter().chain(is_valid.then(|| call.clone())).collect_vec());
            }
        }
    }
    let groups = calls.into_iter().take(MAX_EXTREMES).chunks(
        if links::is_creation(operation) && !scene.calls.is_empty() || operation.method != "POST" {
            25
        } else {
            1
        },
    );
    groups.into_iter().map(|it| scene.clone().then(&it.flatten().collect_vec())).collect()
}
