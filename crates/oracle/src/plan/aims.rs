//! Defines the aims of the planner's search, which make a step worth playing against an app.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use blindgate_contract::call::Call;
use blindgate_contract::term::Term;
use itertools::Itertools;

use crate::model::{Branch, Domain, DomainSource, Glimpse, Mark, Model, Operation, Tree};

/// The optional inputs of one operation that are played in pairs.
const MAX_PAIRED: usize = 10;

/// Of an argument with more values than this, not each is an aim.
const FEW_VALUES: usize = 8;

/// Something that the plan should cover. Aims get their sequences in the order of these variants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Aim {
    Branch(Branch),
    /// Two writes in a row on one entity, which is an id or a string such as a seat's name.
    Pair {
        first: Branch,
        second: Branch,
        link: Link,
    },
    /// A condition that came out this way on the way to a branch.
    Edge(Branch, Mark),
    /// A write that succeeded earlier comes again.
    Again(Branch, Change),
    /// A list in the argument with this index has this form.
    List(Branch, usize, ListForm),
    /// An argument has one of the few values that the author has listed for it. Both go by their indexes.
    Value(Branch, usize, usize),
    /// A write succeeds with two of its optional inputs, by their numbers, like this.
    Inputs(Branch, [(usize, Presence); 2]),
}

/// How the two writes of a pair are connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Link {
    /// Whether they share an id, rather than only a value such as a seat or a key.
    by_id: bool,
    same_caller: bool,
    /// Whether a sweeping write came between them: one that names no entity and takes the last
    /// value of each domain, such as the longest step of a clock. It counts only if the first write
    /// succeeded and both have the same caller.
    sweeping_write: bool,
}

/// What is new when a write comes again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Change {
    /// The request is the same, and this write has succeeded on what the first one made or named.
    State(Branch),
    Caller,
    Argument(usize),
}

/// How many items a list in a request has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum ListForm {
    Empty,
    One,
    Several,
    /// It has an id, or an item, twice.
    Repeats,
}

/// How an optional input stands in a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Presence {
    LeftOut,
    Null,
    Given,
}

/// An id, or the hash of a text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Entity {
    Id(u64),
    Text(u64),
}

/// A write, as it is remembered for the entities that it touched.
struct Touch {
    call: Call,
    branch: Branch,
    succeeded: bool,
    entities: Vec<Entity>,
}

/// Follows one sequence, and says which aims a next step would meet.
#[derive(Clone, Default)]
pub(super) struct Trail {
    /// The latest write on each entity.
    latest: HashMap<Entity, Rc<Touch>>,
    /// By label, each call that made an id. A call that uses the id touches its entities too.
    origins: HashMap<u32, Rc<Touch>>,
    successes: Vec<Rc<Touch>>,
    last_sweep: u32,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Trail {
    /// The aims that `call` would meet as the next step.
    pub fn aims(&self, model: &Model, call: &Call, glimpse: &Glimpse) -> Vec<Aim> {
        let branch = Branch { operation: call.operation.clone(), site: glimpse.site };
        let mut aims = vec![Aim::Branch(branch.clone())];
        aims.extend(glimpse.marks.iter().map(|mark| Aim::Edge(branch.clone(), *mark)));
        let Some(operation) =
            model.operations.get(&call.operation).filter(|_| !model.is_read(call))
        else {
            return aims;
        };
        let succeeds = glimpse.status < 400;
        // Ids come first, so that a pair which shares both an id and a value counts by its id.
        let mut paired = Vec::new();
        for entity in self.entities(operation, call) {
            let Some(first) =
                self.latest.get(&entity).filter(|it| !paired.contains(&it.call.label))
            else {
                continue;
            };
            paired.push(first.call.label);
            if first.succeeded || succeeds || first.branch == branch {
                let same_caller = first.call.who == call.who;
                let sweeping_write =
                    first.succeeded && same_caller && first.call.label < self.last_sweep;
                let link =
                    Link { by_id: matches!(entity, Entity::Id(_)), same_caller, sweeping_write };
                aims.push(Aim::Pair { first: first.branch.clone(), second: branch.clone(), link });
            }
        }
        aims.extend(self.change(operation, call).map(|it| Aim::Again(branch.clone(), it)));
        let mut optional = Vec::new();
        for (index, (key, domain)) in operation.arguments.iter().enumerate() {
            let value = call.arguments.get(key);
            aims.extend(value.and_then(list_form).map(|it| Aim::List(branch.clone(), index, it)));
            let listed = domain
                .special()
                .position(|it| Some(it) == value)
                .filter(|_| succeeds && domain.special().nth(FEW_VALUES).is_none());
            aims.extend(listed.map(|it| Aim::Value(branch.clone(), index, it)));
            presences(domain, value, &mut optional);
        }
        let optional = optional
            .into_iter()
            .take(if succeeds { MAX_PAIRED } else { 0 })
            .enumerate()
            .collect_vec();
        let pairs =
            optional.iter().enumerate().flat_map(|(at, a)| optional[at..].iter().map(|b| [*a, *b]));
        aims.extend(pairs.map(|it| Aim::Inputs(branch.clone(), it)));
        aims
    }

    /// Takes in the next step.
    pub fn note(&mut self, model: &Model, call: &Call, glimpse: &Glimpse) {
        let Some(operation) =
            model.operations.get(&call.operation).filter(|_| !model.is_read(call))
        else {
            return;
        };
        let takes_last = |(key, domain): &(String, Domain)| {
            domain.values.last().map(Option::as_ref) == Some(call.arguments.get(key))
        };
        if call.arguments.leaves().all(|it| !it.is_text() && it.as_id().is_none())
            && operation.arguments.iter().all(takes_last)
        {
            self.last_sweep = call.label;
        }
        let touch = Rc::new(Touch {
            call: call.clone(),
            branch: Branch { operation: call.operation.clone(), site: glimpse.site },
            succeeded: glimpse.status < 400,
            entities: self.entities(operation, call),
        });
        let made = glimpse.made.iter().map(|id| Entity::Id(hash(id)));
        self.latest
            .extend(touch.entities.iter().copied().chain(made).map(|it| (it, touch.clone())));
        self.origins.extend((!glimpse.made.is_empty()).then(|| (call.label, touch.clone())));
        self.successes.extend(touch.succeeded.then_some(touch));
    }

    fn entities(&self, operation: &Operation, call: &Call) -> Vec<Entity> {
        let mut entities = Vec::new();
        for (key, domain) in &operation.arguments {
            // The description gives all its texts the same few values, so those meet only by their name.
            let scope = (domain.source == DomainSource::Schema).then_some(key);
            entities.extend(call.arguments.get(key).into_iter().flat_map(Term::leaves).filter_map(
                |leaf| {
                    match leaf {
                        Term::Id(id) => id.label().map(|_| Entity::Id(hash(id))),
                        text => (text.is_text() && !(scope.is_some() && domain.is_enum))
                            .then(|| Entity::Text(hash((scope, text)))),
                    }
                },
            ));
        }
        let origins = call.ids().filter_map(|id| self.origins.get(&id.label()?));
        for inherited in origins.flat_map(|it| &it.entities) {
            entities.extend((!entities.contains(inherited)).then_some(*inherited));
        }
        entities.sort_by_key(|it| matches!(it, Entity::Text(_)));
        entities
    }

    /// How `call` differs from an earlier success of its operation, if that is in just one thing.
    fn change(&self, operation: &Operation, call: &Call) -> Option<Change> {
        let earlier = self
            .successes
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, it)| it.call.operation == call.operation);
        earlier.take(3).find_map(|(at, first)| {
            let differs = |(key, _): &(String, Domain)| {
                first.call.arguments.get(key) != call.arguments.get(key)
            };
            let changes = operation.arguments.iter().positions(differs).map(Change::Argument);
            let is_on_it = |it: &&Rc<Touch>| {
                it.call
                    .ids()
                    .any(|id| id.label() == Some(first.call.label) || call.ids().contains(id))
            };
            let between = || {
                Some(Change::State(self.successes[at + 1..].iter().rfind(is_on_it)?.branch.clone()))
            };
            changes
                .chain((first.call.who != call.who).then_some(Change::Caller))
                .at_most_one()
                .ok()?
                .or_else(between)
        })
    }
}

/// The form of the first list in `term`.
fn list_form(term: &Term) -> Option<ListForm> {
    match term {
        Term::List(items)
            if !items.iter().all_unique()
                || !term.leaves().filter_map(Term::as_id).all_unique() =>
        {
            Some(ListForm::Repeats)
        }
        Term::List(items) => Some(
            [ListForm::Empty, ListForm::One].get(items.len()).copied().unwrap_or(ListForm::Several),
        ),
        Term::Object(fields) => fields.iter().find_map(|(_, it)| list_form(it)),
        _ => None,
    }
}

/// Adds how each optional input in `domain` stands in `value`, the fields of an object too.
fn presences(domain: &Domain, value: Option<&Term>, all: &mut Vec<Presence>) {
    if domain.is_optional() {
        all.push(value.map_or(Presence::LeftOut, |it| {
            if *it == Term::NULL { Presence::Null } else { Presence::Given }
        }));
    }
    if let [Tree::Object(fields)] = domain.trees.as_slice() {
        let field = |key| if let Some(Term::Object(given)) = value { given.get(key) } else { None };
        fields.iter().for_each(|(key, domain)| presences(domain, field(key), all));
    }
}
