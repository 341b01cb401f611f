//! Works out from names and paths which answers give an id, and which inputs take it.
//!
//! `POST /groups` makes a `group`, so `{group_id}` takes the `id` of its answer. A name such as `payer_id`
//! tells no kind, so it gets several candidates, which the search tries on the app.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use blindgate_base::source::{self, BadInput};
use blindgate_base::text::suggest;
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use blindgate_contract::{Contract, Input, Location, Operation, Reset, Shape};
use heck::ToSnakeCase;
use itertools::Itertools;
use serde_json::Value;

use super::bodies::{Thing, singular};

/// How deep in a body ids are looked for, and values are varied.
pub(crate) const MAX_DEPTH: usize = 4;
/// The most kinds that are tried for an id whose name tells none.
const MAX_GUESSES: usize = 6;

/// A field by which requests name the things of one resource.
#[derive(Debug, PartialEq)]
pub(crate) struct Key {
    /// The kind of its symbols: `article` for an id, or else such as `article_slug`.
    pub kind: String,
    pub resource: String,
    /// The names that it may have in an answer, in snake case and the likeliest first.
    fields: Vec<String>,
}

/// Where the value of an input may come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// An earlier answer, which gave an id of this kind.
    Kind(String),
    /// The id of the caller, or of another one of the same tenant.
    CallerId { is_peer: bool },
    /// What the caller, or that other one, gave at its sign-up. `$CALLER` stands for its name.
    CallerText { template: String, is_peer: bool },
    /// The description.
    Plain,
}

/// An input, or a field at any depth of one, that names something.
#[derive(Debug)]
pub struct Slot {
    pub field: String,
    /// The candidates, the likeliest first.
    pub sources: Vec<Source>,
    /// Whether a name or the owner vouches for the first candidate.
    pub is_sure: bool,
    pub is_in_query: bool,
}

/// The ids of an API.
#[derive(Debug, Default)]
pub struct Links {
    keys: Vec<Key>,
    /// For each kind, the operations that may give one: first those that make it, then those that list it.
    pub providers: BTreeMap<String, Vec<String>>,
    /// The slots of each operation.
    pub slots: BTreeMap<String, Vec<Slot>>,
}

fn segments(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    let is_version = |it: &str| it.strip_prefix('v').is_some_and(|it| it.parse::<f32>().is_ok());
    path.split('/').filter(move |it| !it.is_empty() && !is_version(it))
}

fn noun(path: &str) -> String {
    let word = segments(path).rfind(|it| !it.contains('{')).map(singular);
    word.filter(|it| it.is_ascii() && !it.is_empty()).unwrap_or("thing".to_owned())
}

/// What the operation is about: `member` for `/groups/{group_id}/members/{id}`.
pub(crate) fn resource(operation: &Operation) -> String {
    noun(&operation.path)
}

/// The parameter in which the path ends, if the operation is about one thing.
pub(crate) fn last_parameter(operation: &Operation) -> Option<&Input> {
    let name = segments(&operation.path).next_back()?.strip_prefix('{')?.strip_suffix('}')?;
    operation.inputs.iter().find(|it| it.location == Location::Path && it.name == name)
}

pub(crate) fn is_creation(operation: &Operation) -> bool {
    operation.method == "POST" && !operation.is_read && last_parameter(operation).is_none()
}

pub(crate) fn may_be_list(operation: &Operation) -> bool {
    operation.method == "GET" && last_parameter(operation).is_none()
}

/// `group` for `groupId` and `group_ids`, and nothing for `id`. None if the name is not that of an id.
pub(crate) fn stem(name: &str) -> Option<String> {
    let name = singular(name);
    let (stem, end) = name.rsplit_once('_').unwrap_or(("", &name));
    ["id", "uuid", "pk"].contains(&end).then(|| stem.to_owned())
}

impl Key {
    fn of_id(resource: String) -> Self {
        let fields = ["id".to_owned(), format!("{resource}_id"), "uuid".into(), "pk".into()].into();
        Self { kind: resource.clone(), resource, fields }
    }

    /// The key that this parameter of the operation's path takes.
    fn in_path(operation: &Operation, input: &Input, resources: &[String]) -> Self {
        let (path, name) = (&operation.path, &input.name);
        let (before, field) =
            (noun(path.split(&format!("{{{name}}}")).next().unwrap_or("")), name.to_snake_case());
        match stem(name) {
            Some(stem) if resources.contains(&stem) => Self::of_id(stem),
            Some(_) => Self::of_id(before),
            // As in `/orgs/{org}`, a text mostly is a name.
            None if field == before && input.shape.kind() == Some("string") => {
                let fields = ["slug", "name", "username", "login"].map(str::to_owned).into();
                Self { kind: format!("{before}_name"), resource: before, fields }
            }
            None if field == before || !field.is_ascii() => Self::of_id(before),
            None => {
                let short = field.strip_prefix(&format!("{before}_")).unwrap_or(&field).to_owned();
                Self {
                    kind: format!("{before}_{short}"),
                    resource: before,
                    fields: vec![field, short],
                }
            }
        }
    }

    /// Its value in `thing`.
    pub fn of<'a>(&self, thing: &'a Thing) -> Option<&'a Value> {
        let found = |field: &String| thing.iter().find(|(name, _)| name.to_snake_case() == *field);
        let is_id = |it: &&Value| it.is_number() || it.as_str().is_some_and(|it| !it.is_empty());
        self.fields.iter().filter_map(found).map(|it| it.1).find(is_id)
    }

    pub fn is_field(&self, name: &str) -> bool {
        self.fields.contains(&name.to_snake_case())
    }
}

/// The name of each scalar at or below `shape`. The items of a list have the list's name.
fn leaves(name: &str, shape: &Shape, depth: usize) -> Vec<String> {
    let shape = shape.without_null();
    match (shape.child("0").filter(|_| shape.kind() == Some("array")), shape.fields()) {
        _ if depth > MAX_DEPTH => Vec::new(),
        (Some(item), _) => leaves(name, &item, depth + 1),
        (None, fields) if fields.is_empty() => vec![name.to_owned()],
        (None, fields) => {
            fields.iter().flat_map(|(name, it, _)| leaves(name, it, depth + 1)).collect()
        }
    }
}

impl Links {
    /// The links of a contract with inference. Any other has none.
    pub fn of(contract: &Contract) -> Self {
        let Some(infer) = &contract.deployment.infer else { return Self::default() };
        let is_sent =
            |name: &String| !infer.skip.contains(name) && !contract.deployment.is_ours(name);
        let operations = contract.api.operations.iter().filter(|it| is_sent(it.0)).collect_vec();
        // With no reset, what a list shows may be somebody's real data.
        let has_reset = !matches!(contract.deployment.reset, Reset::Never);
        let is_list = |it: &Operation| {
            may_be_list(it) && Some(&it.path) != contract.deployment.health.as_ref()
        };
        let givers =
            operations.iter().filter(|it| is_creation(it.1) || (has_reset && is_list(it.1)));
        let givers = givers
            .sorted_by_key(|it| (it.1.is_read, it.1.path.len()))
            .map(|it| (resource(it.1), it.0.clone()));
        let givers = givers.into_group_map();
        let resources = givers.keys().cloned().sorted().collect_vec();
        let in_paths = operations.iter().flat_map(|(_, operation)| {
            let inputs = operation.inputs.iter().filter(|it| it.location == Location::Path);
            inputs.map(|it| Key::in_path(operation, it, &resources))
        });
        let keys = resources
            .iter()
            .cloned()
            .map(Key::of_id)
            .chain(in_paths)
            .unique_by(|it| it.kind.clone());
        let keys = keys.filter(|it| givers.contains_key(&it.resource)).collect_vec();
        let providers =
            keys.iter().map(|it| (it.kind.clone(), givers[&it.resource].clone())).collect();
        let mut links = Self { keys, providers, slots: BTreeMap::new() };
        for (name, operation) in operations {
            let slots = links.slots_of(contract, name, operation, &resources);
            links.slots.insert(name.clone(), slots);
        }
        links
    }

    fn slots_of(
        &self,
        contract: &Contract,
        name: &str,
        operation: &Operation,
        resources: &[String],
    ) -> Vec<Slot> {
        let deployment = &contract.deployment;
        let inputs = operation.inputs.iter().filter(|it| deployment.namespace() != Some(&it.key));
        let inputs =
            inputs.filter(|it| !matches!(it.location, Location::Header | Location::Cookie));
        let fields = inputs.flat_map(|it| {
            leaves(&it.name, &it.shape, 0).into_iter().map(move |field| (it, field))
        });
        let named = |input: &Input, field: &str| {
            let kind = match input.location {
                Location::Path => Key::in_path(operation, input, resources).kind,
                _ => stem(field).unwrap_or_else(|| field.to_snake_case()),
            };
            // A bare `category` may as well be a word as an id.
            let is_clear = input.location == Location::Path
                || stem(field).is_some()
                || !resources.contains(&kind);
            Some(kind).filter(|it| is_clear && self.providers.contains_key(it))
        };
        let fields =
            fields.map(|(input, field)| (input, named(input, &field), field)).collect_vec();
        let siblings = fields
            .iter()
            .filter(|it| it.0.location != Location::Path)
            .filter_map(|it| it.1.clone())
            .collect_vec();
        // Of the other kinds, those that can be made, and under the same path, are the likeliest.
        let shared = |kind: &&String| {
            let path = &contract.api.operations[&self.providers[*kind][0]].path;
            segments(path)
                .zip(segments(&operation.path))
                .take_while(|(one, other)| one == other)
                .count()
        };
        let in_path = fields
            .iter()
            .filter(|it| it.0.location == Location::Path)
            .filter_map(|it| it.1.as_ref())
            .collect_vec();
        let others =
            self.providers.keys().filter(|it| !in_path.contains(it) && **it != resource(operation));
        let others = others
            .sorted_by_cached_key(|it| {
                (contract.is_read(&self.providers[*it][0]), std::cmp::Reverse(shared(it)))
            })
            .collect_vec();

        let sign_up = deployment.login.sign_up.as_ref();
        let has_ids = [sign_up, deployment.login.operation.as_ref()]
            .iter()
            .flatten()
            .any(|it| it.user_id.is_some());
        let caller_ids = [true, false]
            .map(|is_peer| Source::CallerId { is_peer })
            .into_iter()
            .filter(|_| has_ids);
        let slot = |(input, kind, field): &(&Input, Option<String>, String)| {
            let told =
                deployment.infer.as_ref().and_then(|it| it.links.get(&format!("{name}.{field}")));
            let is_in_path = input.location == Location::Path;
            let is_id = is_in_path || stem(field).is_some_and(|it| !it.is_empty());
            let template = sign_up.filter(|it| it.id.as_deref() != Some(name)).and_then(|it| {
                let wrapped = it.arguments.values().filter_map(|it| it.get(field));
                it.arguments.get(field).into_iter().chain(wrapped).next()?.as_str()
            });
            let template =
                template.filter(|it| it.contains("$CALLER") && it.matches('$').count() == 1);
            let texts = template.into_iter().cartesian_product([true, false]);
            let texts =
                texts.map(|(it, is_peer)| Source::CallerText { template: it.to_owned(), is_peer });
            let guesses = siblings
                .iter()
                .chain(others.iter().copied())
                .unique()
                .take(if deployment.full_inference().is_some() { MAX_GUESSES } else { 0 })
                .cloned()
                .map(Source::Kind);
            let sources: Vec<_> = match (told, kind) {
                (Some(told), _) if told == "none" => vec![Source::Plain],
                (Some(kind), _) => vec![Source::Kind(kind.clone())],
                (None, Some(kind)) => {
                    let users = caller_ids.clone().filter(|_| kind == "user");
                    let id = self.key(kind).map(|it| Source::Kind(it.resource.clone()));
                    [Source::Kind(kind.clone())]
                        .into_iter()
                        .chain(id)
                        .chain(users)
                        .chain(texts)
                        .collect()
                }
                (None, None) if is_id && template.is_none() => {
                    guesses.chain(caller_ids.clone()).collect()
                }
                (None, None) if is_in_path => texts.collect(),
                (None, None) if template.is_some() => {
                    [Source::Plain].into_iter().chain(texts).collect()
                }
                (None, None) => return None,
            };
            let is_sure = told.is_some() || kind.is_some();
            let sources = sources
                .into_iter()
                .chain(told.is_none().then_some(Source::Plain))
                .unique()
                .collect();
            Some(Slot {
                field: field.clone(),
                sources,
                is_sure,
                is_in_query: input.location == Location::Query,
            })
        };
        fields.iter().filter_map(slot).unique_by(|it| it.field.clone()).collect()
    }

    /// Refuses an entry of `infer.links` in this file that names no field, or no kind.
    pub fn check_corrections(&self, contract: &Contract, file: &Path) -> Result<(), BadInput> {
        for (place, kind) in contract.deployment.infer.iter().flat_map(|it| &it.links) {
            let (name, field) = place.split_once('.').unwrap_or((place, ""));
            let (problem, remedy) = if self.slot(name, field).is_none() {
                let all = self.slots.iter().flat_map(|(name, all)| {
                    all.iter().map(move |it| format!("{name}.{}", it.field))
                });
                (format!("`{place}` is no `OPERATION.FIELD` of the API"), suggest(place, all))
            } else if kind != "none" && !self.providers.contains_key(kind) {
                (format!("no operation gives a `{kind}`"), suggest(kind, self.providers.keys()))
            } else {
                continue;
            };
            return Err(source::Source::read(file)?.error_at(
                &format!("/infer/links/{place}"),
                problem,
                remedy,
            ));
        }
        Ok(())
    }

    /// The keys by which requests name what `operation` is about.
    pub(crate) fn keys(&self, operation: &Operation) -> impl Iterator<Item = &Key> + Clone {
        let resource = resource(operation);
        self.keys.iter().filter(move |it| it.resource == resource)
    }

    /// The parameter by which a write names the account that it changes, and what it takes for the caller's own.
    /// Other writes under an account's path, such as a follow, may be anybody's right.
    pub(crate) fn account<'s>(
        &'s self,
        name: &str,
        operation: &'s Operation,
    ) -> Option<(&'s Input, &'s Source)> {
        let path = ["/password", "/email"]
            .iter()
            .fold(operation.path.trim_end_matches('/'), |path, it| path.trim_end_matches(it));
        let (folder, last) = path.rsplit_once('/')?;
        let input = operation
            .inputs
            .iter()
            .find(|it| it.location == Location::Path && last == format!("{{{}}}", it.name))?;
        let is_own = |it: &&Source| {
            matches!(
                it,
                Source::CallerId { is_peer: false } | Source::CallerText { is_peer: false, .. }
            )
        };
        let is_change =
            operation.needs_login && ["PUT", "PATCH", "DELETE"].contains(&&*operation.method);
        let source = self.slot(name, &input.name)?.sources.iter().find(is_own)?;
        (is_change && !folder.contains('{') && ["user", "account"].contains(&&*noun(folder)))
            .then_some((input, source))
    }

    pub(crate) fn key(&self, kind: &str) -> Option<&Key> {
        self.keys.iter().find(|it| it.kind == kind)
    }

    pub(crate) fn slot(&self, operation: &str, field: &str) -> Option<&Slot> {
        self.slots.get(operation)?.iter().find(|it| it.field == field)
    }
}

impl Source {
    /// What it gives for `caller`, if it stands for a caller.
    pub(crate) fn of_caller(&self, caller: &str) -> Option<Term> {
        match self {
            Self::CallerId { .. } => Some(Term::Id(Symbol::of_caller(caller))),
            Self::CallerText { template, .. } => {
                Some(Term::text(&template.replace("$CALLER", caller)))
            }
            Self::Kind(_) | Self::Plain => None,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whose = |is_peer: &bool| if *is_peer { "another caller's" } else { "the caller's" };
        match self {
            Self::Kind(kind) => f.write_str(kind),
            Self::CallerId { is_peer } => write!(f, "{} id", whose(is_peer)),
            Self::CallerText { is_peer, .. } => write!(f, "{} name", whose(is_peer)),
            Self::Plain => f.write_str("none"),
        }
    }
}
