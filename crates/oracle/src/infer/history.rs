//! The exchanges of one sequence as the laws see them: with the app's ids in the place of their symbols.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use blindgate_contract::call::{Call, Demand};
use blindgate_contract::pattern::{Id, Ids};
use blindgate_contract::symbol::{Nature, Symbol};
use blindgate_contract::{Contract, Input, Location, Operation, Response, Shape};
use itertools::Itertools;
use serde_json::Value;

use super::bodies::{self, Thing, spelt};
use super::laws::{self, Ruling};
use super::links::{self, Key, Links};
use super::paging;

/// The kind of the symbols that stand for ETags.
pub(crate) const ETAG: &str = "etag";
/// How many items of a list get a symbol for their id.
const LISTED_IDS: usize = 8;

/// One request with its answer.
pub(crate) struct Entry<'a> {
    pub call: Call,
    pub operation: &'a Operation,
    /// What the operation is about, such as `order`.
    pub resource: String,
    /// The arguments as they were sent, by their inputs' keys.
    pub arguments: Thing,
    /// None if no answer came, so that nothing is known of what the request did.
    pub response: Option<Response>,
}

/// What one sequence has sent and received since its reset.
pub struct History<'a> {
    pub(crate) contract: &'a Contract,
    pub(crate) links: &'a Links,
    pub(crate) entries: Vec<Entry<'a>>,
    pub(crate) ids: BTreeMap<Symbol, Id>,
    /// Whether there was a race or a fault, so that the entries may not tell what took effect, or in which order.
    pub is_disturbed: bool,
}

impl<'a> Entry<'a> {
    pub fn status(&self) -> u16 {
        self.response.as_ref().map_or(0, |it| it.status)
    }

    /// Whether it was carried out. A 202 only says that it will be.
    pub fn has_succeeded(&self) -> bool {
        (200..300).contains(&self.status()) && self.status() != 202
    }

    pub fn is_refused(&self) -> bool {
        (400..500).contains(&self.status())
    }

    /// Whether it is a read or was refused, and so should have changed nothing.
    pub fn is_idle(&self) -> bool {
        self.operation.is_read || self.is_refused()
    }

    /// Whether it is a well-formed request that succeeded.
    pub fn is_lawful_success(&self) -> bool {
        self.has_succeeded() && self.call.demand() == Some(Demand::Lawful)
    }

    /// The JSON of a success.
    pub fn body(&self) -> Option<&Value> {
        self.response.as_ref().filter(|_| self.has_succeeded())?.json()
    }

    pub fn etag(&self) -> Option<String> {
        self.response.as_ref().filter(|_| self.has_succeeded())?.header("etag")
    }

    pub fn thing(&self) -> Option<&Thing> {
        bodies::thing(self.body()?, &self.resource)
    }

    pub fn items(&self) -> Option<Vec<&Thing>> {
        bodies::items(self.body().filter(|_| links::may_be_list(self.operation))?, &self.resource)
    }

    pub fn argument(&self, input: &Input) -> Option<&Value> {
        self.arguments.get(&input.own_key)
    }

    /// The fields of the request's body, without a wrapper such as `{"article": {...}}`.
    pub fn sent(&self) -> Thing {
        let inputs = self
            .operation
            .inputs
            .iter()
            .filter(|it| matches!(it.location, Location::Body | Location::Form));
        match wrapper(self.operation) {
            Some(input) => {
                self.argument(input).and_then(Value::as_object).cloned().unwrap_or_default()
            }
            None => inputs
                .filter_map(|it| Some((it.name.clone(), self.argument(it)?.clone())))
                .collect(),
        }
    }

    /// The path with its ids, and with no `/` at its end.
    pub fn address(&self) -> String {
        let inputs = self.operation.inputs.iter().filter(|it| it.location == Location::Path);
        let filled = inputs.fold(self.operation.path.clone(), |path, it| {
            path.replace(
                &format!("{{{}}}", it.name),
                &self.argument(it).map(spelt).unwrap_or_default(),
            )
        });
        filled.trim_end_matches('/').to_owned()
    }

    pub fn is_same_request(&self, other: &Self) -> bool {
        (&self.call.operation, &self.call.who, &self.arguments, &self.call.alteration)
            == (&other.call.operation, &other.call.who, &other.arguments, &other.call.alteration)
    }

    /// The key of the thing that this creation made: from its answer, or else as it was sent.
    pub fn made(&self, key: &Key) -> Option<Id> {
        let response = self
            .response
            .as_ref()
            .filter(|it| it.status < 300 && links::is_creation(self.operation))?;
        let shown =
            response.json().and_then(|it| key.of(bodies::thing(it, &self.resource)?)).cloned();
        let located = || {
            let location = response.header("location").filter(|_| key.kind == key.resource)?;
            Some(Id::Text(
                location.split('?').next()?.trim_end_matches('/').rsplit('/').next()?.to_owned(),
            ))
        };
        shown.map(Id::Json).or_else(located).or_else(|| key.of(&self.sent()).cloned().map(Id::Json))
    }
}

/// The value of `field`, with each id alike and no digit in a path or a URL. A refused request may use an id up.
pub(crate) fn without_ids(field: &str, value: &Value) -> Value {
    match value {
        Value::Array(all) => all.iter().map(|it| without_ids(field, it)).collect(),
        Value::Object(all) => all.iter().map(|it| (it.0, without_ids(it.0, it.1))).collect(),
        Value::String(_) | Value::Number(_) if links::stem(field).is_some() => "an id".into(),
        Value::String(text) if text.contains('/') => text.replace(char::is_numeric, "").into(),
        scalar => scalar.clone(),
    }
}

/// The key by which the items of a list are put in order. It leaves out what is likely to differ between two plays.
pub(crate) fn sort_key(item: &Value) -> String {
    bodies::stable(&without_ids("", item), &BTreeSet::new()).to_string()
}

/// The one field that holds all others of the request's body, if there is one.
pub(crate) fn wrapper(operation: &Operation) -> Option<&Input> {
    let mut inputs = operation.inputs.iter().filter(|it| it.is_json());
    inputs
        .next()
        .filter(|it| inputs.next().is_none() && !it.shape.without_null().fields().is_empty())
}

/// The names of the fields that the request's body may have, without a wrapper.
pub(crate) fn writable(operation: &Operation) -> Vec<String> {
    match wrapper(operation) {
        Some(input) => input.shape.without_null().fields().into_iter().map(|it| it.0).collect(),
        None => {
            operation.inputs.iter().filter(|it| it.is_in_body()).map(|it| it.name.clone()).collect()
        }
    }
}

/// The schema of one of the [`writable`] fields.
pub(crate) fn field_shape(operation: &Operation, name: &str) -> Option<Shape> {
    let own = || operation.inputs.iter().find(|it| it.is_in_body() && it.name == name);
    match wrapper(operation) {
        Some(input) => input.shape.without_null().child(name),
        None => own().map(|it| it.shape.clone()),
    }
    .map(|it| it.without_null())
}

/// Whether a field of the request's body takes one of a few listed values, as a state or a role does.
pub(crate) fn is_choice(operation: &Operation, name: &str) -> bool {
    field_shape(operation, name)
        .is_some_and(|it| it.keyword("enum").is_array() || it.kind() == Some("boolean"))
}

impl<'a> History<'a> {
    /// The history just after a reset. `ids` has those of the callers.
    pub fn new(contract: &'a Contract, links: &'a Links, ids: &Ids) -> Self {
        let known =
            ids.symbols().into_iter().filter_map(|it| Some((it.clone(), ids.value(&it)?.clone())));
        let ids = known.filter(|_| contract.deployment.infer.is_some()).collect();
        Self { contract, links, entries: Vec::new(), ids, is_disturbed: false }
    }

    /// `others`, and the ids that this history has shown.
    pub fn ids_with(&self, others: Ids) -> Ids {
        if self.ids.is_empty() {
            return others;
        }
        let theirs = others
            .symbols()
            .into_iter()
            .filter_map(|it| Some((it.clone(), others.value(&it)?.clone())));
        self.ids.clone().into_iter().chain(theirs).collect()
    }

    /// Takes in one exchange, and returns what each law that it gives occasion for says of it.
    pub fn observe(&mut self, call: &Call, response: Option<&Response>) -> Vec<Ruling> {
        let operation = self.contract.api.operations.get(&*call.operation);
        let Some(operation) = operation.filter(|_| call.is_inferred() || !self.entries.is_empty())
        else {
            return Vec::new();
        };
        let id = |symbol: &Symbol, _: &str| {
            Ok::<_, Infallible>(match self.ids.get(symbol) {
                Some(Id::Json(value)) => value.clone(),
                Some(Id::Text(text)) => text.as_str().into(),
                None => symbol.as_str().into(),
            })
        };
        let arguments = call
            .arguments
            .iter()
            .filter_map(|(key, it)| Some((key.clone(), it.resolved("", &id).ok()?)));
        let (arguments, resource) = (arguments.collect(), links::resource(operation));
        let entry = Entry {
            call: call.clone(),
            operation,
            resource,
            arguments,
            response: response.cloned(),
        };
        if call.is_inferred() {
            self.learn_ids(&entry);
        }
        self.entries.push(entry);
        if call.is_inferred() { laws::rule(self) } else { Vec::new() }
    }

    /// Whether the latest request had an id of another tenant's.
    pub fn has_crossed_tenants(&self) -> bool {
        laws::has_foreign_ids(self)
    }

    /// Takes out a call that has changed nothing.
    pub fn forget(&mut self, call: &Call) {
        self.entries.retain(|it| it.call.label != call.label);
    }

    /// Whether a write got no answer, and so may yet land.
    pub fn has_lost_write(&self) -> bool {
        self.entries.iter().any(|it| it.response.is_none() && !it.operation.is_read)
    }

    fn learn_ids(&mut self, entry: &Entry<'_>) {
        let symbol = |kind: &str, nth| Symbol::made(kind, Nature::Unique, entry.call.label, nth);
        // A creation may make more than its own thing, as that of a team makes its first member.
        for (name, value) in entry.thing().into_iter().flatten() {
            let is_new = |kind: &String| {
                links::is_creation(entry.operation)
                    && self.links.key(kind).is_some()
                    && (value.is_number() || value.is_string())
                    && !self.ids.iter().any(|(known, id)| known.kind() == kind && id.is(value))
            };
            let kind = links::stem(name).filter(is_new);
            self.ids.extend(kind.map(|it| (symbol(&it, 1), Id::Json(value.clone()))));
        }
        for key in self.links.keys(entry.operation) {
            // The same item must get the same symbol in each play, in whatever order the list comes.
            let items = entry
                .items()
                .into_iter()
                .flatten()
                .sorted_by_cached_key(|it| sort_key(&(*it).clone().into()));
            let listed = items.filter_map(|it| key.of(it).cloned().map(Id::Json)).take(LISTED_IDS);
            let all = entry.made(key).into_iter().chain(listed);
            self.ids.extend(all.zip(1..).map(|(id, nth)| (symbol(&key.kind, nth), id)));
        }
        let cursor = entry.body().and_then(paging::next_cursor);
        self.ids.extend(cursor.map(|it| (symbol(paging::CURSOR, 1), Id::Json(it.clone()))));
        self.ids.extend(entry.etag().map(|it| (symbol(ETAG, 1), Id::Text(it))));
    }
}
