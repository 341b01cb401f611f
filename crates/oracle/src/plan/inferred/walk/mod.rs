//! Writes random sequences, one call at a time, for operations without a model.
//!
//! Each step draws several calls, and takes the one whose situation has been met least in all walks so far. A
//! situation is told by the operation, and by what the caller and the named things have been through. That leads to
//! cases such as "a member who was given the role `admin` deletes a thing that another one made".

mod draw;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use blindgate_base::random::{Dice, Seed};
use blindgate_contract::call::Call;
use blindgate_contract::symbol::{Nature, Symbol};
use blindgate_contract::term::Term;
use blindgate_contract::{Location, Operation};
use itertools::Itertools;
use serde_json::Value;

use super::scene::Ways;
use crate::infer::History;
use crate::infer::history::is_choice;
use crate::infer::links;
use crate::verifier::Verifier;

/// The length of one walk.
pub const WALK_STEPS: usize = 80;
/// The first steps only make things.
const OPENING: usize = 9;
/// How many calls are drawn for one step.
const DRAWS: usize = 16;

/// A thing that the app has made or shown in this walk.
struct Thing {
    id: Symbol,
    /// The call that gave it.
    origin: Call,
    /// The ids in the path of that call, and the thing that it made beside this one.
    parents: Vec<Symbol>,
    /// The ids that its writes have sent in their bodies, each with the name of the input.
    names: Vec<(String, Symbol)>,
    /// The latest value of each of its fields that has only a few, such as a role.
    choices: BTreeMap<String, String>,
    is_changed: bool,
    is_deleted: bool,
}

/// Writes the walks of one run.
pub struct Walker<'a> {
    verifier: &'a Verifier,
    ways: &'a Ways,
    dice: Dice,
    /// How often each operation has met each pair of traits.
    met: HashMap<(Arc<str>, String, String), u32>,
    /// The plain values of each field of each operation. They take long to work out.
    samples: HashMap<(Arc<str>, String), Vec<Value>>,
    things: Vec<Thing>,
    /// The calls of this walk, each with whether it succeeded.
    calls: Vec<(Call, bool)>,
    /// The latest list that has a further page, and the cursor to that.
    next_page: Option<(Call, Symbol)>,
}

impl<'a> Walker<'a> {
    pub fn new(verifier: &'a Verifier, ways: &'a Ways, seed: &Seed) -> Self {
        let dice = Dice::new(&seed.derive("walks"));
        let (things, calls) = (Vec::new(), Vec::new());
        Self {
            verifier,
            ways,
            dice,
            met: HashMap::new(),
            samples: HashMap::new(),
            things,
            calls,
            next_page: None,
        }
    }

    /// Begins the next walk, after a reset.
    pub fn restart(&mut self) {
        (self.things, self.calls, self.next_page) = (Vec::new(), Vec::new(), None);
    }

    fn operation(&self, name: &str) -> &'a Operation {
        &self.verifier.contract.api.operations[name]
    }

    /// The next call. What became of it must be told before another is asked for.
    pub fn next_call(&mut self) -> Option<Call> {
        let has_written =
            self.calls.last().is_some_and(|it| it.1 && !self.operation(&it.0.operation).is_read);
        let is_opening = self.calls.len() < OPENING;
        let wants_read = !is_opening && self.dice.percent(if has_written { 60 } else { 20 });
        let fits = |it: &Operation| match is_opening {
            true => links::is_creation(it),
            false => it.is_read == wants_read,
        };
        let mut names = self.ways.keys().filter(|it| fits(self.operation(it))).collect_vec();
        if names.is_empty() {
            names = self.ways.keys().collect();
        }
        let mut drawn = Vec::new();
        for _ in 0..DRAWS {
            let name = *self.dice.pick(&names)?;
            if let Some((call, mut traits)) = self.draw(name, is_opening) {
                traits.extend(self.traits(&call));
                let pairs = traits.iter().sorted().dedup().combinations_with_replacement(2);
                let pairs = pairs.map(|it| (call.operation.clone(), it[0].clone(), it[1].clone()));
                drawn.push((pairs.collect_vec(), call));
            }
        }
        // The rarest pair decides, so that a call with many traits has no edge.
        let rarity =
            |pairs: &[_]| pairs.iter().map(|it| self.met.get(it).copied().unwrap_or(0)).min();
        // In the opening, a thing within another is made three times as often as one that stands alone.
        let plenty = |call: &Call| {
            let made =
                self.calls.iter().filter(|it| it.0.operation == call.operation).count() as u32;
            Some(made * if call.ids().next().is_some() { 1 } else { 3 })
        };
        let (pairs, call) = drawn
            .into_iter()
            .min_by_key(|(pairs, call)| if is_opening { plenty(call) } else { rarity(pairs) })?;
        pairs.into_iter().for_each(|it| *self.met.entry(it).or_default() += 1);
        Some(call.labelled(self.calls.len() as u32 + 1))
    }

    fn thing(&self, id: &Symbol) -> Option<&Thing> {
        self.things.iter().find(|it| it.id == *id)
    }

    fn path_ids(&self, call: &Call) -> Vec<Symbol> {
        let inputs = self.operation(&call.operation).inputs.iter();
        let inputs = inputs.filter(|it| it.location == Location::Path);
        inputs.filter_map(|it| it.argument(&call.arguments)?.as_id().cloned()).collect()
    }

    /// Whether `thing` stands for the caller of `call`, as a membership does.
    fn stands_for(&self, thing: &Thing, call: &Call) -> bool {
        let Some(name) = call.who.name() else { return false };
        let is_side_effect =
            links::resource(self.operation(&thing.origin.operation)) != thing.id.kind();
        (is_side_effect && thing.origin.who == call.who)
            || thing.names.iter().any(|it| it.1 == Symbol::of_caller(name.as_str()))
    }

    fn profile(&self, thing: &Thing) -> String {
        // A thing with many choices has too many profiles to meet them all.
        let choices = thing.choices.values().filter(|_| thing.names.len() < 2).join(" ");
        format!("{} {choices} {}", thing.origin.operation, thing.is_deleted)
    }

    /// What tells the situation of `call` from others of the same operation.
    fn traits(&self, call: &Call) -> Vec<String> {
        let (operation, path) = (self.operation(&call.operation), self.path_ids(call));
        let is_near = |it: &&Thing| it.parents.iter().all(|it| path.contains(it));
        let own =
            self.things.iter().filter(|it| self.stands_for(it, call)).filter(is_near).collect_vec();
        let mut traits =
            vec![format!("by {}", own.iter().map(|it| self.profile(it)).unique().join(", "))];
        if let Some(target) = path.last().and_then(|it| self.thing(it)) {
            let is_own = |id: &Symbol| own.iter().any(|it| it.id == *id);
            let naming = target.names.iter().filter(|it| is_own(&it.1)).map(|it| &it.0).unique();
            let (is_made, is_self) = (target.origin.who == call.who, is_own(&target.id));
            traits.push(format!("on {}", self.profile(target)));
            traits.push(format!("made {is_made}, self {is_self}, named as {}", naming.format(" ")));
            let users =
                self.things.iter().flat_map(|it| it.names.iter().map(move |name| (it, name)));
            let users = users
                .filter(|it| it.1.1 == target.id)
                .map(|(it, name)| format!("{} {}", name.0, it.is_deleted));
            traits.push(format!("used as {}", users.sorted().dedup().join(" ")));
            let peers =
                self.things.iter().filter(|it| it.id.kind() == target.id.kind() && it.is_deleted);
            traits.push(format!(
                "beside {}",
                peers.map(|it| self.profile(it)).max().unwrap_or_default()
            ));
        }
        for input in operation.inputs.iter().filter(|it| it.location != Location::Path) {
            let value = input.argument(&call.arguments);
            let named =
                value.into_iter().flat_map(Term::leaves).filter_map(|it| self.thing(it.as_id()?));
            let named = named
                .map(|it| format!("{} {}", it.is_deleted, is_near(&it)))
                .sorted()
                .dedup()
                .join(" ");
            match value {
                Some(it) if is_choice(operation, &input.name) => {
                    traits.push(format!("{}={it}", input.name))
                }
                Some(_) if !named.is_empty() => {
                    traits.push(format!("{} names {named}", input.name))
                }
                Some(_) if !input.required => traits.push(format!("with {}", input.name)),
                _ => {}
            }
        }
        let last_write =
            self.calls.iter().rfind(|it| it.1 && !self.operation(&it.0.operation).is_read);
        traits.extend(
            last_write.filter(|_| operation.is_read).map(|it| format!("after {}", it.0.operation)),
        );
        traits
    }

    /// Takes in what the app made of `call`, which is the last of its `history`. True if it succeeded.
    pub fn learn(&mut self, call: &Call, history: &History<'_>) -> bool {
        let has_succeeded =
            history.entries.last().is_some_and(|it| it.call == *call && it.has_succeeded());
        let is_first = |(symbol, id): &(&Symbol, &_)| {
            let is_same = |it: &Thing| {
                it.id.kind() == symbol.kind()
                    && history.ids.get(&it.id) == Some(id)
                    && !it.is_deleted
            };
            symbol.label() == Some(call.label) && !self.things.iter().any(is_same)
        };
        let new = history.ids.iter().filter(is_first).map(|it| it.0.clone()).collect();
        self.take_in(call, has_succeeded, new);
        has_succeeded
    }

    /// With no app to ask, takes `call` to have succeeded. A step whose id then never comes is skipped.
    pub fn assume(&mut self, call: &Call) {
        let operation = self.operation(&call.operation);
        let keys = self.verifier.links.keys(operation).filter(|_| links::is_creation(operation));
        let new = keys.map(|it| Symbol::made(&it.kind, Nature::Unique, call.label, 1)).collect();
        self.take_in(call, true, new);
    }

    fn take_in(&mut self, call: &Call, has_succeeded: bool, new: Vec<Symbol>) {
        self.calls.push((call.clone(), has_succeeded));
        let (operation, path) = (self.operation(&call.operation), self.path_ids(call));
        let (new, others): (Vec<_>, Vec<_>) =
            new.into_iter().partition(|it| self.verifier.links.key(it.kind()).is_some());
        self.next_page = others
            .into_iter()
            .find(|it| it.kind() == crate::infer::paging::CURSOR)
            .map(|it| (call.clone(), it));
        if !has_succeeded {
            return;
        }
        let resource = links::resource(operation);
        let is_main = |it: &Symbol| {
            self.verifier.links.key(it.kind()).is_some_and(|it| it.resource == resource)
        };
        let main = new.iter().filter(|it| is_main(it) && !operation.is_read).cloned().collect_vec();
        for id in &new {
            let beside = main.iter().filter(|_| !is_main(id));
            self.things.push(Thing {
                id: id.clone(),
                origin: call.clone(),
                parents: path.iter().chain(beside).cloned().collect(),
                names: Vec::new(),
                choices: BTreeMap::new(),
                is_changed: false,
                is_deleted: false,
            });
        }
        let target = links::last_parameter(operation).and_then(|_| path.last());
        let is_written = |it: &&mut Thing| {
            !operation.is_read && (main.contains(&it.id) || Some(&it.id) == target)
        };
        for thing in self.things.iter_mut().filter(is_written) {
            thing.is_changed = target.is_some();
            thing.is_deleted |= operation.method == "DELETE";
            for input in operation.inputs.iter().filter(|it| it.is_in_body()) {
                let Some(value) = input.argument(&call.arguments) else { continue };
                thing.names.retain(|it| it.0 != input.name);
                thing.names.extend(
                    value
                        .leaves()
                        .filter_map(Term::as_id)
                        .map(|it| (input.name.clone(), it.clone())),
                );
                if is_choice(operation, &input.name) {
                    thing.choices.insert(input.name.clone(), value.to_string());
                }
            }
        }
    }
}
