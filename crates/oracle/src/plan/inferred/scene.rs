//! Writes calls for operations without a model, each after the calls that make the things that it names.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use blindgate_contract::call::{Call, Caller, Demand, RequestEdit};
use blindgate_contract::symbol::{Nature, Symbol};
use blindgate_contract::term::{Fields, Term};
use blindgate_contract::{Input, Location, Operation, Shape};
use itertools::Itertools;

use crate::infer::history::ETAG;
use crate::infer::laws::match_header;
use crate::infer::links::{self, MAX_DEPTH, Source};
use crate::verifier::Verifier;

/// Which of its dates each row gets. A list then has ties, and an order other than that of its ids.
const DATES: [usize; 5] = [1, 0, 1, 2, 0];

/// The calls of one sequence, labelled from 1.
pub(super) type Calls = Vec<Call>;

/// One way to call an operation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Way {
    /// The caller's place among [`callers`].
    pub(super) caller: usize,
    /// Whether the optional fields of the body are left out.
    pub(super) is_bare: bool,
    /// Whether the description's own sample is sent, with no link followed.
    pub(super) is_sample: bool,
    /// Whether an optional `If-Match` is sent.
    pub(super) has_etag: bool,
    /// Which of the values that fit the description are sent.
    pub(super) values: usize,
    /// For each slot, which of its sources is used, if not the first.
    pub(super) picks: BTreeMap<String, usize>,
    /// A write that must come before, as a follow does before an unfollow.
    pub(super) after: Option<Arc<str>>,
}

/// For each operation that has succeeded, the way in which it did.
pub type Ways = BTreeMap<Arc<str>, Way>;

/// The callers of the first tenant, and then those who belong to none.
pub(super) fn callers(verifier: &Verifier) -> Vec<&String> {
    let (contract, deployment) = (&verifier.contract, &verifier.contract.deployment);
    if deployment.full_inference().is_none() {
        return Vec::from_iter(deployment.first_caller());
    }
    let free = deployment.callers.keys().filter(|it| contract.tenant_of(it).is_none());
    deployment.tenants.values().take(1).flatten().chain(free).collect()
}

pub(super) fn is_date(shape: &Shape) -> bool {
    shape.keyword("format").as_str().is_some_and(|it| it.starts_with("date"))
}

/// The calls of one sequence so far, and the things that they have made.
#[derive(Clone)]
pub(super) struct Scene<'a> {
    pub verifier: &'a Verifier,
    pub ways: &'a Ways,
    pub calls: Vec<Call>,
    /// The place under `tenants` of the tenant that acts.
    tenant: usize,
    /// It is added to each way's `values`. Without a reset, each sequence needs values of its own.
    pub shift: usize,
    /// The thing of each kind that the next call will name.
    things: HashMap<String, Symbol>,
    /// The operations whose calls are being written, the outermost first.
    open: Vec<Arc<str>>,
}

impl<'a> Scene<'a> {
    pub fn new(verifier: &'a Verifier, ways: &'a Ways) -> Self {
        Self {
            verifier,
            ways,
            calls: Vec::new(),
            tenant: 0,
            shift: 0,
            things: HashMap::new(),
            open: Vec::new(),
        }
    }

    pub fn operation(&self, name: &str) -> &'a Operation {
        &self.verifier.contract.api.operations[name]
    }

    /// From here on another tenant acts, with things of its own.
    pub fn change_to(&mut self, tenant: usize) {
        (self.tenant, self.things) = (tenant, HashMap::new());
    }

    /// Has the next call that names `id`'s kind get a new thing. What the body of its creation named is new too,
    /// since one user may be a member only once.
    pub fn forget(&mut self, id: &Symbol) {
        self.things.remove(id.kind());
        let made_by = self.calls.iter().find(|it| Some(it.label) == id.label()).cloned();
        made_by
            .iter()
            .flat_map(|it| self.ids_in_body(it))
            .collect_vec()
            .iter()
            .for_each(|it| self.forget(it));
    }

    pub fn ids_in_body(&self, call: &Call) -> Vec<Symbol> {
        let inputs = self.operation(&call.operation).inputs.iter().filter(|it| it.is_in_body());
        let terms = inputs.filter_map(|it| it.argument(&call.arguments)).flat_map(Term::leaves);
        terms.filter_map(Term::as_id).cloned().collect()
    }

    /// Adds a read of the thing that `operation` writes, and returns the symbol of its ETag.
    pub fn etag(&mut self, operation: &Operation) -> Option<Term> {
        let is_read = |it: &Operation| it.method == "GET" && it.path == operation.path;
        let read = self.known_call(self.ways.keys().find(|it| is_read(self.operation(it)))?)?;
        Some(Term::Id(Symbol::made(ETAG, Nature::Unique, self.push(read).label, 1)))
    }

    /// Has the next calls name the first item of `list`, unless they have such a thing already.
    pub fn adopt_first_item(&mut self, list: &Call) {
        for key in self.verifier.links.keys(self.operation(&list.operation)) {
            self.things.entry(key.kind.clone()).or_insert(Symbol::made(
                &key.kind,
                Nature::Unique,
                list.label,
                1,
            ));
        }
    }

    pub fn has(&self, kind: &str) -> bool {
        self.things.contains_key(kind)
    }

    /// The caller of `way`, or another one of its tenant.
    fn caller(&self, way: &Way, is_peer: bool) -> Option<&'a String> {
        let (contract, all) = (&self.verifier.contract, callers(self.verifier));
        let own = *all.get(way.caller)?;
        let mates: Vec<_> = match contract.tenant_of(own) {
            Some(_) if contract.deployment.full_inference().is_some() => {
                contract.deployment.tenants[self.tenant].iter().collect()
            }
            _ => all,
        };
        (!is_peer || mates.len() > 1)
            .then(|| mates[(way.caller + usize::from(is_peer)) % mates.len()])
    }

    /// Adds a call, and takes note of the things that it will give. Returns it with its label.
    pub fn push(&mut self, call: Call) -> Call {
        let call = Call { label: self.calls.len() as u32 + 1, ..call };
        for (kind, providers) in &self.verifier.links.providers {
            if providers.iter().any(|it| **it == *call.operation)
                && !self.operation(&call.operation).is_read
            {
                self.things.entry(kind.clone()).or_insert(Symbol::made(
                    kind,
                    Nature::Unique,
                    call.label,
                    1,
                ));
            }
        }
        self.calls.push(call.clone());
        call
    }

    /// A call of `name` in the way that has succeeded, if one has.
    pub fn known_call(&mut self, name: &str) -> Option<Call> {
        let (name, way) = self.ways.get_key_value(name).filter(|it| !self.open.contains(it.0))?;
        Some(self.call(name, way))
    }

    /// A call of `name`. The calls that it needs are added, and it is not.
    pub fn call(&mut self, name: &Arc<str>, way: &Way) -> Call {
        let way = &Way { values: way.values + self.shift, ..way.clone() };
        self.open.push(name.clone());
        if let Some(first) = way.after.as_ref().and_then(|it| self.known_call(it)) {
            self.push(first);
        }
        let operation = self.operation(name);
        let (needed, mut arguments) = (operation.rough_sample(), Fields::default());
        for input in &operation.inputs {
            if way.is_sample && way.values == 0 {
                arguments = needed.clone();
            } else if input.argument(&needed).is_some() || (input.is_in_body() && !way.is_bare) {
                arguments.set(&input.own_key, self.argument(name, way, input));
            }
        }
        if let Some(header) = match_header(operation).filter(|it| it.required || way.has_etag)
            && let Some(etag) = self.etag(operation)
        {
            arguments.set(&header.own_key, Some(etag));
        }
        self.open.pop();
        let who =
            self.caller(way, false).map_or(Caller::Nobody, |it| Caller::Named(it.as_str().into()));
        Call { arguments, ..Call::new(name, who) }.altered(RequestEdit::Nothing, Demand::Lawful)
    }

    /// A value for one input of the operation `name`.
    pub fn argument(&mut self, name: &str, way: &Way, input: &Input) -> Option<Term> {
        let is_opaque = matches!(input.location, Location::RawBody | Location::Cookie);
        let varied =
            (!is_opaque).then(|| self.value(name, way, &input.name, &input.shape, 0)).flatten();
        let is_first = way.values == 0
            && !input.is_in_body()
            && (input.location == Location::Path || input.sample() != input.shape.sample())
            && varied.as_ref().is_some_and(|it| it.as_id().is_none())
            && self.verifier.links.slot(name, &input.name).is_none_or(|it| {
                it.sources[way.picks.get(&it.field).copied().unwrap_or(0)] == Source::Plain
            });
        // A parameter's own example is the likeliest to name something.
        varied.filter(|_| !is_first).or_else(|| Some(input.sample()?.into()))
    }

    fn value(
        &mut self,
        name: &str,
        way: &Way,
        field: &str,
        shape: &Shape,
        depth: usize,
    ) -> Option<Term> {
        let shape = shape.without_null();
        let (item, fields) =
            (shape.child("0").filter(|_| shape.kind() == Some("array")), shape.fields());
        if depth > MAX_DEPTH || !shape.options().is_empty() || shape.whole("minItems") > Some(1) {
            return shape.sample().map(Term::from);
        } else if let Some(item) = item {
            return Some(Term::List(vec![self.value(name, way, field, &item, depth + 1)?]));
        } else if !fields.is_empty() {
            let sent = fields.into_iter().filter(|(.., is_required)| *is_required || !way.is_bare);
            let sent = sent.filter_map(|(field, it, _)| {
                Some((field.clone(), self.value(name, way, &field, &it, depth + 1)?))
            });
            return Some(Term::Object(sent.collect()));
        }
        self.named(name, way, field).or_else(|| self.plain(name, way, field, &shape))
    }

    /// The thing or the caller that `field` names, if it is a slot.
    fn named(&mut self, name: &str, way: &Way, field: &str) -> Option<Term> {
        let slot = self.verifier.links.slot(name, field)?;
        match &slot.sources[way.picks.get(field).copied().unwrap_or(0)] {
            Source::Kind(kind) => self.thing(kind).map(Term::Id),
            own @ (Source::CallerId { is_peer } | Source::CallerText { is_peer, .. }) => {
                own.of_caller(self.caller(way, *is_peer)?)
            }
            Source::Plain => None,
        }
    }

    /// Each write of a sequence gets other values than those before it, unless the description has an example. Of
    /// an example, only a name is varied, which may have to be unique.
    fn plain(&self, name: &str, way: &Way, field: &str, shape: &Shape) -> Option<Term> {
        let has_example =
            ["example", "examples", "const"].iter().any(|it| !shape.keyword(it).is_null());
        if !matches!(shape.kind(), Some("string" | "integer" | "number" | "boolean") | None) {
            return shape.sample().map(Term::from);
        }
        let resource = links::resource(self.operation(name));
        let is_alike = |it: &Operation| !it.is_read && links::resource(it) == resource;
        let row = self.calls.iter().filter(|it| is_alike(self.operation(&it.operation))).count();
        let row = if self.operation(name).is_read { 0 } else { row };
        if has_example && way.values == 0 {
            let example = shape.sample()?;
            let is_name = ["name", "title", "slug", "email", "sku"]
                .iter()
                .any(|it| field.to_lowercase().ends_with(it));
            let varied = example
                .as_str()
                .filter(|_| is_name)
                .map(|it| format!("{}{it}", "a".repeat(row)).into());
            return Some(varied.filter(|it| shape.allows(it)).unwrap_or(example).into());
        }
        let index = way.values + if is_date(shape) { DATES[row % DATES.len()] } else { row };
        let all = shape.samples(index + 1);
        let value = all.get(index % all.len().max(1))?;
        // Many descriptions do not say that an address must be one.
        let is_address = field.to_lowercase().ends_with("email");
        let address = value
            .as_str()
            .filter(|it| is_address && !it.contains('@'))
            .map(|it| format!("{it}@example.com").into());
        Some(address.filter(|it| shape.allows(it)).unwrap_or(value.clone()).into())
    }

    /// A thing of `kind`. If there is none yet, the call that gives one is added.
    fn thing(&mut self, kind: &str) -> Option<Symbol> {
        if !self.has(kind) {
            let providers = self.verifier.links.providers.get(kind)?;
            let call = providers.iter().find_map(|it| self.known_call(it))?;
            let label = self.push(call).label;
            self.things.insert(kind.to_owned(), Symbol::made(kind, Nature::Unique, label, 1));
        }
        self.things.get(kind).cloned()
    }
}
