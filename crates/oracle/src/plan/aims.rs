//! Defines the aims of the planner's search, which make a step worth playing against an app.

use std::collections::HashMap;

use blindgate_contract::call::{Call, Caller, Symbol};
use serde_json::Value;

use crate::model::{Branch, Glimpse, Mark, Model};

/// Something that the plan should cover. Aims get their sequences in the order of these variants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Aim {
    Branch(Branch),
    /// Two writes in a row on one entity, which is an id or a string such as a seat's name.
    QualifiedVerifier {
        first: Branch,
        second: Branch,
        link: Link,
    },
    /// A comparison that came out this way on the way to a branch.
    Edge(Branch, Mark),
}

/// How the two writes of a pair are connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Link {
    /// Whether they share an id, rather than only a value such as a seat or a key.
    pub by_id: bool,
    same_caller: bool,
    /// Whether a sweeping write came between them: one that names no entity and takes the last
    /// value of each domain, such as the longest step of a clock. It counts only if the first write
    /// succeeded and both have the same caller.
    sweeping_write: bool,
}

/// A write, as it is remembered for the entities that it touched.
#[derive(Clone)]
struct Touch {
    label: u32,
    branch: Branch,
    who: Caller,
    succeeded: bool,
}

/// Follows one sequence, and says which aims each step meets.
#[derive(Default)]
pub(super) struct Trail {
    /// The latest write on each entity.
    latest: HashMap<String, Touch>,
    /// By label, the entities of each call that made an id. A call that uses the id touches them
    /// too.
    origins: HashMap<u32, Vec<String>>,
    last_upheaval: u32,
}

impl Trail {
    /// Notes the next call of the sequence and its outcome, and returns the aims that it meets.
    pub fn aims(&mut self, model: &Model, call: &Call, glimpse: &Glimpse) -> Vec<Aim> {
        let branch = Branch { operation: call.operation.clone(), site: glimpse.site };
        let mut aims = vec![Aim::Branch(branch.clone())];
        aims.extend(glimpse.marks.iter().map(|mark| Aim::Edge(branch.clone(), *mark)));
        if model.is_read(call) {
            return aims;
        }
        let touch = Touch {
            label: call.label,
            branch,
            who: call.who.clone(),
            succeeded: glimpse.status < 400,
        };
        let entities = self.entities(call);
        if call.arguments.values().all(|value| !value.is_string()) && takes_last_values(model, call)
        {
            self.last_upheaval = call.label;
        }
        // Ids come first, so that a pair which shares both an id and a value counts by its id.
        let mut paired = Vec::new();
        for entity in &entities {
            let Some(first) =
                self.latest.get(entity).filter(|first| !paired.contains(&first.label))
            else {
                continue;
            };
            paired.push(first.label);
            if first.succeeded || touch.succeeded || first.branch == touch.branch {
                let same_caller = first.who == touch.who;
                let sweeping_write =
                    first.succeeded && same_caller && first.label < self.last_upheaval;
                let link =
                    Link { by_id: Symbol::parse(entity).is_some(), same_caller, sweeping_write };
                aims.push(Aim::QualifiedVerifier {
                    first: first.branch.clone(),
                    second: touch.branch.clone(),
                    link,
                });
            }
        }
        for entity in entities.iter().chain(&glimpse.made) {
            self.latest.insert(entity.clone(), touch.clone());
        }
        if !glimpse.made.is_empty() {
            self.origins.insert(call.label, entities);
        }
        aims
    }

    fn entities(&self, call: &Call) -> Vec<String> {
        let known = |text: &&str| Symbol::parse(text).is_none_or(|id| id.label().is_some());
        let own =
            call.arguments.values().filter_map(Value::as_str).filter(known).map(str::to_owned);
        let inherited =
            call.needs().filter_map(|(_, from)| self.origins.get(&from)).flatten().cloned();
        let mut entities: Vec<String> = own.chain(inherited).collect();
        entities.sort_by_key(|entity| Symbol::parse(entity).is_none());
        entities
    }
}

fn takes_last_values(model: &Model, call: &Call) -> bool {
    let mut domains =
        model.operations.get(&call.operation).into_iter().flat_map(|op| &op.arguments);
    domains.all(|(key, domain)| domain.values.last() == call.arguments.get(key))
}
