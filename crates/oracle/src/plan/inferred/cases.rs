//! Writes the sequences that give the laws their occasions, on the ways that the search has found.
//!
//! The reads that a law needs are steps like any other, so a card shows them and a replay repeats them.

use std::sync::Arc;

use blindgate_contract::call::{Call, Demand, RequestEdit};
use blindgate_contract::step::Probe;
use blindgate_contract::symbol::{Nature, Symbol};
use blindgate_contract::term::{Fields, Term, pointer};
use blindgate_contract::{Law, Location, Operation, Shape};
use itertools::Itertools;
use serde_json::Value;

use super::scene::{Scene, Way, Ways};
use crate::infer::history::{wrapper, writable};
use crate::infer::laws::key_header;
use crate::infer::links::{self, Source};
use crate::infer::paging::{self, CURSOR, Paging};
use crate::plan::malformed;
use crate::verifier::Verifier;

/// How many things are made for a list.
const ROWS: usize = 5;
const LARGE_PAGE: i64 = 50;
const MAX_OBSERVERS: usize = 6;
/// The most other writes against which one is raced.
const MAX_RIVALS: usize = 6;
const MAX_FILTERS: usize = 6;
/// The most fields of one operation that are patched, or added, one at a time.
const MAX_FIELDS: usize = 12;
/// The most extreme values that are sent to one operation.
const MAX_EXTREMES: usize = 150;

type Calls = Vec<Call>;

/// The sequences of `probe` about the operation `name`. There are none if it has never succeeded.
pub fn of(verifier: &Verifier, ways: &Ways, name: &str, probe: Probe) -> Vec<Calls> {
    let mut scene = Scene::new(verifier, ways);
    let Some(call) = scene.known_call(name) else { return Vec::new() };
    let operation = scene.operation(name);
    match probe {
        Probe::Isolation => isolation(scene, &call),
        Probe::Malformed => malformed(scene, &call),
        _ if operation.is_read => [extremes(&scene, &call), list(scene, &call)].concat(),
        _ => {
            let cases = [write, repeats, patches, read_only, refusals, extremes];
            cases.iter().flat_map(|it| it(&scene, &call)).collect()
        }
    }
}

/// Two writes, with the calls that set them up and the reads that follow.
pub struct Race {
    pub setup: Calls,
    pub racers: [Call; 2],
    pub reads: Calls,
}

/// The races in which the write `name` comes first: against itself, and against each write on the same thing.
pub fn races(verifier: &Verifier, ways: &Ways, name: &str) -> Vec<Race> {
    let mut scene = Scene::new(verifier, ways);
    let is_raced = |name: &str| {
        !verifier.contract.is_read(name) && verifier.contract.demands(Law::SerialOrder, name)
    };
    let Some(call) = scene.known_call(name).filter(|_| is_raced(name)) else { return Vec::new() };
    let operation = scene.operation(name);
    let race = |mut scene: Scene<'_>, racers: [Call; 2]| {
        let (setup, reads) = (
            scene.calls.len(),
            racers
                .iter()
                .flat_map(|it| scene.observers(it))
                .unique_by(|it| it.operation.clone())
                .collect_vec(),
        );
        let racers = racers.map(|it| scene.push(it));
        scene.push_all(&reads);
        Race {
            setup: scene.calls[..setup].to_vec(),
            racers,
            reads: scene.calls[setup + 2..].to_vec(),
        }
    };
    let mut own = vec![[call.clone(), call.clone()]];
    own.extend(with_key(operation, &call).map(|it| [it.clone(), it]));
    if operation.method == "PATCH" {
        // Each racer changes another field, so that a lost update shows.
        let fields = writable(operation)
            .into_iter()
            .map(|it| with_only(operation, &call, &it))
            .unique()
            .collect_vec();
        own = fields
            .into_iter()
            .tuple_combinations()
            .map(|(one, other)| [one, other])
            .take(MAX_FIELDS)
            .chain(own)
            .collect();
    }
    let own = own.into_iter().map(|it| race(scene.clone(), it));
    let others = ways.keys().filter(|it| ***it != *name && is_raced(it)).filter_map(|other| {
        let mut scene = scene.clone();
        let other = scene.known_call(other)?;
        let subjects = [&call, &other].map(|it| links::resource(scene.operation(&it.operation)));
        let is_subject = |id: &Symbol| {
            verifier.links.key(id.kind()).is_some_and(|it| subjects.contains(&it.resource))
        };
        let is_shared = call.ids().any(|id| is_subject(id) && other.ids().contains(id));
        is_shared.then(|| race(scene, [call.clone(), other]))
    });
    own.chain(others.take(MAX_RIVALS)).collect()
}

fn with_key(operation: &Operation, call: &Call) -> Option<Call> {
    let header = key_header(operation)?;
    Some(Call {
        arguments: call.arguments.with(&header.own_key, header.sample().map(Term::from)),
        ..call.clone()
    })
}

/// Whether the operation takes an id that another tenant could have made, so that `isolation` must try it.
pub fn takes_a_tenants_id(verifier: &Verifier, name: &str) -> bool {
    let (contract, links) = (&verifier.contract, &verifier.links);
    let is_owned = |kind: &String| {
        let maker = links.providers.get(kind).and_then(|it| it.first());
        maker.is_some_and(|it| {
            let operation = &contract.api.operations[it];
            links::is_creation(operation)
                && operation.needs_login
                && contract.demands(Law::Isolation, it)
        })
    };
    let operation = &contract.api.operations[name];
    let in_path = operation
        .inputs
        .iter()
        .filter(|it| it.location == Location::Path)
        .filter_map(|it| links.slot(name, &it.name));
    operation.needs_login
        && contract.demands(Law::Isolation, name)
        && in_path
            .filter(|it| it.is_sure)
            .any(|it| matches!(&it.sources[0], Source::Kind(kind) if is_owned(kind)))
}

impl Scene<'_> {
    /// The reads that may show what `call` does, of things that are there already. Lists come before single things.
    fn observers(&self, call: &Call) -> Calls {
        let own = self.operation(&call.operation);
        let root = |it: &Operation| {
            it.path.split_inclusive('}').next().map(str::to_owned).filter(|it| it.contains('{'))
        };
        let is_same_resource = |it: &Operation| links::resource(it) == links::resource(own);
        let reads = self.ways.keys().map(|name| (name, self.operation(name))).filter(|(_, it)| {
            it.method == "GET"
                && (is_same_resource(it) || root(it).is_some_and(|it| Some(it) == root(own)))
        });
        let reads = reads
            .sorted_by_key(|(_, it)| (!is_same_resource(it), it.path.len()))
            .filter_map(|(name, _)| {
                let mut trial = self.clone();
                trial.known_call(name).filter(|_| trial.calls.len() == self.calls.len())
            });
        reads.take(MAX_OBSERVERS).collect()
    }

    fn push_all(&mut self, calls: &[Call]) {
        calls.iter().for_each(|it| _ = self.push(it.clone()));
    }

    /// Adds `call` and the reads after it, and returns those.
    fn push_and_read(&mut self, call: &Call) -> Calls {
        self.push(call.clone());
        let reads = self.observers(call);
        self.push_all(&reads);
        reads
    }

    /// Adds the reads twice, which shows what changes by itself, and then each suspect with the reads after it.
    fn watch(mut self, reads: &[Call], suspects: impl IntoIterator<Item = Call>) -> Calls {
        self.push_all(reads);
        self.push_all(reads);
        for suspect in suspects {
            let is_read = self.operation(&suspect.operation).is_read;
            self.push(suspect);
            self.push_all(if is_read { &[] } else { reads });
        }
        self.calls
    }

    fn way(&self, call: &Call) -> Way {
        self.ways.get(&call.operation).cloned().unwrap_or_default()
    }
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

/// The write twice. Where that is no PUT, DELETE or write with a key, the second one may at least be refused.
fn repeats(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let (mut scene, call) =
        (scene.clone(), with_key(scene.operation(&call.operation), call).unwrap_or(call.clone()));
    scene.push(call.clone());
    let reads = scene.observers(&call);
    vec![scene.watch(&reads, [call])]
}

/// `call` with only this field in its body.
fn with_only(operation: &Operation, call: &Call, field: &str) -> Call {
    let mut call = call.clone();
    for input in operation.inputs.iter().filter(|it| it.is_in_body()) {
        let value = match (wrapper(operation), input.argument(&call.arguments)) {
            (Some(_), Some(Term::Object(all))) => Some(Term::Object(
                all.iter()
                    .filter(|it| it.0 == field)
                    .map(|(name, it)| (name.clone(), it.clone()))
                    .collect(),
            )),
            (_, value) => value.filter(|_| input.required || input.name == field).cloned(),
        };
        call.arguments.set(&input.own_key, value);
    }
    call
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

/// Each leaf of the arguments, with the steps that lead to it.
fn leaves(term: &Term) -> Vec<(Vec<String>, &Term)> {
    match term {
        Term::Plain(_) | Term::Id(_) => vec![(Vec::new(), term)],
        _ => {
            let below = |(step, part)| {
                leaves(part)
                    .into_iter()
                    .map(move |(path, it)| ([vec![String::clone(&step)], path].concat(), it))
            };
            term.parts().into_iter().flat_map(below).collect()
        }
    }
}

fn with_arguments(call: &Call, arguments: Term) -> Call {
    let Term::Object(arguments) = arguments else { return call.clone() };
    Call { arguments, ..call.clone() }
}

/// `call` with `new` at `path`. If that leads into a list, also a call with a changed copy of the item after the item.
fn with_leaf(call: &Call, path: &[String], new: &Term) -> Calls {
    let whole = Term::Object(call.arguments.clone());
    let (mut all, mut part) = (vec![whole.with_at(path, new)], &whole);
    for (depth, step) in path.iter().enumerate() {
        let Some((_, next)) = part.parts().into_iter().find(|it| it.0 == *step) else { break };
        if let Term::List(items) = part {
            let longer = items.iter().cloned().chain([next.with_at(&path[depth + 1..], new)]);
            all.push(whole.with_at(&path[..depth], &Term::List(longer.collect())));
        }
        part = next;
    }
    all.into_iter().map(|it| with_arguments(call, it)).collect()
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

/// `call` with each optional parameter of its query that is no cursor.
fn with_each_parameter(scene: &mut Scene<'_>, call: &Call) -> Vec<(String, Term)> {
    let inputs = scene
        .operation(&call.operation)
        .inputs
        .iter()
        .filter(|it| it.location == Location::Query && !it.required);
    // Of the values that the rows have, the second is neither the least nor the greatest.
    let way = Way { values: 1, ..scene.way(call) };
    let value = |input: &blindgate_contract::Input| {
        let is_date = input
            .shape
            .without_null()
            .keyword("format")
            .as_str()
            .is_some_and(|it| it.starts_with("date"));
        let way = Way { values: usize::from(!is_date), ..way.clone() };
        Some((input.own_key.clone(), scene.argument(&call.operation, &way, input)?))
    };
    inputs.filter_map(value).collect()
}

/// Each input at the edges of its schema. Nothing is read afterwards, since an app may well tidy such a value.
fn extremes(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let (mut scene, operation) = (scene.clone(), scene.operation(&call.operation));
    let optional = with_each_parameter(&mut scene, call)
        .into_iter()
        .map(|(key, it)| (call.arguments.with(&key, Some(it)), Some(key)));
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
            let values = shape
                .extremes(&usual)
                .into_iter()
                .map(|it| it.value)
                .filter(|it| input.can_carry(it));
            calls.extend(values.map(|it| with_arguments(call, whole.with_at(&path, &it.into()))));
        }
    }
    let groups = calls.into_iter().take(MAX_EXTREMES).chunks(
        if links::is_creation(operation) && !scene.calls.is_empty() || operation.method != "POST" {
            25
        } else {
            1
        },
    );
    let played = |group: Calls| {
        let mut scene = scene.clone();
        scene.push_all(&group);
        scene.calls
    };
    groups.into_iter().map(|it| played(it.collect())).collect()
}

/// The forms of `call` that break the description, each of which must be refused.
fn malformed(mut scene: Scene<'_>, call: &Call) -> Vec<Calls> {
    let (operation, namespace) =
        (scene.operation(&call.operation), scene.verifier.contract.deployment.namespace());
    let refused = malformed::refused(namespace, operation, &call.arguments)
        .into_iter()
        .map(|it| call.altered(it, Demand::Rejection));
    let odd = malformed::against_format(namespace, operation)
        .into_iter()
        .map(|it| call.altered(it, Demand::NoCrash));
    scene.push_all(&refused.chain(odd).collect_vec());
    vec![scene.calls]
}

/// Several rows, and then the list: whole, in small pages, and with each filter and each pair of them.
fn list(mut scene: Scene<'_>, call: &Call) -> Vec<Calls> {
    let (operation, links) = (scene.operation(&call.operation), &scene.verifier.links);
    let makers = links.providers.get(&links::resource(operation)).into_iter().flatten();
    let Some(maker) = makers
        .filter(|it| !scene.operation(it).is_read)
        .find(|it| scene.ways.contains_key(it.as_str()))
    else {
        return Vec::new();
    };
    for row in 0..ROWS {
        let Some(mut made) = scene.known_call(maker) else { break };
        // What the body names is new from the third row on, so that a filter on it has something to leave out.
        let in_body = scene
            .operation(maker)
            .inputs
            .iter()
            .filter(|it| it.is_in_body())
            .filter_map(|it| it.argument(&made.arguments));
        let kinds = in_body
            .flat_map(Term::leaves)
            .filter_map(|it| Some(it.as_id()?.kind().to_owned()))
            .collect_vec();
        if row == 2 || (row > 0 && kinds.iter().any(|it| it == "user")) {
            kinds.iter().for_each(|it| scene.forget(it));
            made = scene.known_call(maker).unwrap_or(made);
        }
        scene.push(made);
    }
    let with = |base: &Call, more: &[&(String, Term)]| Call {
        arguments: more
            .iter()
            .fold(base.arguments.clone(), |all: Fields, (key, it)| all.with(key, Some(it.clone()))),
        ..base.clone()
    };
    let sized = |size: i64| {
        let input = paging::size(operation)?;
        let size = size.min(input.shape.without_null().whole("maximum").unwrap_or(size));
        input
            .shape
            .allows(&size.into())
            .then(|| with(call, &[&(input.own_key.clone(), Value::from(size).into())]))
    };
    let is_filter =
        |it: &(String, Term)| operation.input(&it.0).is_some_and(|it| !paging::is_paging(it));
    let filters = with_each_parameter(&mut scene, call)
        .into_iter()
        .filter(is_filter)
        .take(MAX_FILTERS)
        .collect_vec();
    let whole = sized(LARGE_PAGE).unwrap_or(call.clone());
    let combinations = (0..=2).flat_map(|count| filters.iter().combinations(count));
    scene.push_all(&combinations.map(|it| with(&whole, &it)).collect_vec());
    for (paging, size) in Paging::of(operation).iter().cartesian_product([1, 2]) {
        let Some(first) = sized(size) else { continue };
        let mut label = scene.push(first.clone()).label;
        for pages in 1..=(ROWS + 1).div_ceil(size as usize) {
            let cursor = Term::Id(Symbol::made(CURSOR, Nature::Unique, label, 1));
            let position = paging.after(pages, size).map_or(cursor, |it| Value::from(it).into());
            label = scene.push(with(&first, &[&(paging.position.own_key.clone(), position)])).label;
        }
    }
    vec![scene.calls]
}

/// Another tenant sends `call` with the first tenant's ids: with all of them, and with one at a time among its own.
fn isolation(mut scene: Scene<'_>, call: &Call) -> Vec<Calls> {
    let (name, links): (&Arc<str>, _) = (&call.operation, &scene.verifier.links);
    let operation = scene.operation(name);
    // A list needs something to leak.
    let makers = links
        .providers
        .get(&links::resource(operation))
        .into_iter()
        .flatten()
        .filter(|_| links::may_be_list(operation));
    for maker in makers.filter(|it| !scene.operation(it).is_read).take(1).collect_vec() {
        scene.known_call(maker).into_iter().for_each(|it| _ = scene.push(it));
    }
    let (reads, theirs) = (scene.observers(call), Term::Object(call.arguments.clone()));
    let field = |path: &[String]| match path {
        [key] => operation.input(key).map(|it| it.name.clone()),
        _ => path.iter().rfind(|it| it.parse::<usize>().is_err()).cloned(),
    };
    let is_sure = |path: &[String]| {
        field(path).and_then(|it| links.slot(name, &it)).is_some_and(|it| it.is_sure)
    };
    let ids = leaves(&theirs)
        .into_iter()
        .filter(|(path, it)| it.as_id().is_some() && is_sure(path))
        .collect_vec();
    let mut all = Vec::new();
    for tenant in 1..scene.verifier.contract.deployment.tenants.len() {
        let mut scene = scene.clone();
        scene.change_to(tenant);
        let Some(own) = scene.known_call(name) else { continue };
        let mixed = ids.iter().flat_map(|(path, id)| with_leaf(&own, path, id));
        let attempts =
            [Call { who: own.who.clone(), ..call.clone() }].into_iter().chain(mixed).unique();
        for attempt in attempts.filter(|it| !ids.is_empty() || it.arguments == own.arguments) {
            let is_theirs = |id: &Symbol| ids.iter().any(|it| it.1.as_id() == Some(id));
            let control =
                attempt.with_symbols(&|it| is_theirs(it).then(|| Symbol::unknown(it.kind())));
            let mut scene = scene.clone();
            scene.push_all(Some(control).filter(|it| *it != attempt).as_slice());
            scene.calls =
                scene.clone().watch(if operation.is_read { &[] } else { &reads }, [attempt]);
            // A refusal shows something only if the same request succeeds with the caller's own ids.
            scene.push(own.clone());
            all.push(scene.calls);
        }
    }
    all
}
