//! The exchanges of one sequence as the laws see them: with the app's ids in the place of their symbols.

use std::collections::BTreeMap;
use std::convert::Infallible;

use blindgate_contract::call::{Call, Demand};
use blindgate_contract::pattern::{Id, Ids};
use blindgate_contract::symbol::{Nature, Symbol};
use blindgate_contract::{Contract, Input, Location, Operation, Response};
use serde_json::Value;

use super::bodies::{self, Thing, spelt};
use super::laws::{self, Ruling};
use super::links::{self, Key, Links};
use super::paging;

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
    /// Whether requests have overlapped, so that the entries are not in the order in which they took effect.
    pub has_raced: bool,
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

impl<'a> History<'a> {
    /// The history just after a reset. `ids` has those of the callers.
    pub fn new(contract: &'a Contract, links: &'a Links, ids: &Ids) -> Self {
        let known =
            ids.symbols().into_iter().filter_map(|it| Some((it.clone(), ids.value(&it)?.clone())));
        let ids = known.filter(|_| contract.deployment.infer.is_some()).collect();
        Self { contract, links, entries: Vec::new(), ids, has_raced: false }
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
        let is_lawful = call.demand() == Some(Demand::Lawful);
        let operation = self.contract.api.operations.get(&*call.operation);
        let Some(operation) = operation.filter(|_| is_lawful || !self.entries.is_empty()) else {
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
        if is_lawful {
            self.learn_ids(&entry);
        }
        self.entries.push(entry);
        if is_lawful { laws::rule(self) } else { Vec::new() }
    }

    /// Whether the latest request had an id of another tenant's.
    pub fn has_crossed_tenants(&self) -> bool {
        laws::has_foreign_ids(self)
    }

    fn learn_ids(&mut self, entry: &Entry<'_>) {
        let symbol = |kind: &str| Symbol::made(kind, Nature::Unique, entry.call.label, 1);
        for key in self.links.keys(entry.operation) {
            let listed = || key.of(entry.items()?.first()?).cloned().map(Id::Json);
            self.ids.extend(entry.made(key).or_else(listed).map(|it| (symbol(&key.kind), it)));
        }
        let cursor = entry.body().and_then(paging::next_cursor);
        self.ids.extend(cursor.map(|it| (symbol(paging::CURSOR), Id::Json(it.clone()))));
    }
}
