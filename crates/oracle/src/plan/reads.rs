//! Chooses the reads of a read-back: those that show the whole state, or the part that a step
//! touched.

use std::collections::{BTreeSet, HashMap};

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Symbol};
use itertools::Itertools;
use serde_json::Value;

use crate::model::{Domain, Model, Operation, Session, State};

/// The most calls that one read takes in one read-back.
const MAX_CALLS: usize = 1000;
/// What a run is told whose read-back would need more.
pub const CUT: &str = "a read-back was cut at the gate's limit of 1,000 calls of one read";

/// The callers, values and ids that some steps had to do with.
pub type Touched = BTreeSet<String>;

/// Remembers what each call touched, by label. A later call that uses `<hold:3>` then also touches
/// the seat and the caller of call 3.
#[derive(Default)]
pub struct Lineage(HashMap<u32, Touched>);

impl Lineage {
    /// Notes `call`, and returns its caller and arguments with all that its ids inherit.
    pub fn touched_by(&mut self, call: &Call) -> Touched {
        let mut touched: Touched = call.arguments.values().map(text).collect();
        touched.extend(call.who.name().map(|who| who.to_string()));
        touched.extend(call.needs().filter_map(|(_, from)| self.0.get(&from)).flatten().cloned());
        self.0.insert(call.label, touched.clone());
        touched
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The reads about `touched`, or about everything, given the `ids` that can be sent. A read that
/// needs no argument is always among them.
pub fn plan(
    model: &Model,
    state: &State,
    ids: &[&str],
    touched: Option<&Touched>,
) -> Result<Vec<Call>, BadInput> {
    let scope = Scope { ids, touched };
    model.visit(state, |session| {
        let reads = model.operations.values().filter(|operation| operation.is_read);
        reads.map(|operation| scope.calls(session, operation)).flatten_ok().collect()
    })
}

/// Whether [`plan`] leaves out some of the reads about everything, since there are too many.
pub fn is_cut(model: &Model, ids: &[&str]) -> bool {
    let scope = Scope { ids, touched: None };
    model.operations.values().filter(|operation| operation.is_read).any(|operation| {
        required(operation)
            .map(|(_, domain)| scope.values(domain).len())
            .fold(1, usize::saturating_mul)
            > MAX_CALLS
    })
}

fn required(operation: &Operation) -> impl Iterator<Item = &(String, Domain)> {
    operation.arguments.iter().filter(|(_, domain)| !domain.values.contains(&Value::Null))
}

/// What a read-back may ask about. Without `touched`, that is everything.
struct Scope<'a> {
    ids: &'a [&'a str],
    touched: Option<&'a Touched>,
}

impl Scope<'_> {
    fn covers(&self, name: &str) -> bool {
        self.touched.is_none_or(|touched| touched.contains(name))
    }

    fn values(&self, domain: &Domain) -> Vec<Value> {
        let kind = domain.ids.as_deref();
        let ids = self
            .ids
            .iter()
            .filter(|id| Symbol::parse(id).map(|id| id.kind) == kind && self.covers(id));
        let covered = |value: &&Value| {
            value.as_str().map_or_else(|| self.covers(&text(value)), |t| self.covers(t))
        };
        domain
            .values
            .iter()
            .filter(covered)
            .cloned()
            .chain(ids.map(|id| Value::from(*id)))
            .collect()
    }

    fn calls(
        &self,
        session: &mut Session<'_, '_, '_>,
        operation: &Operation,
    ) -> Result<Vec<Call>, BadInput> {
        let choices = required(operation).map(|(key, domain)| {
            self.values(domain).into_iter().map(|v| (key.clone(), v)).collect_vec()
        });
        let mut calls = Vec::new();
        for arguments in choices.multi_cartesian_product().take(MAX_CALLS) {
            let call = Call {
                arguments: arguments.into_iter().collect(),
                ..Call::new(&operation.name, Caller::Nobody)
            };
            let by = |who: &std::sync::Arc<str>| Call {
                who: Caller::Named(who.clone()),
                ..call.clone()
            };
            match operation.callers.as_slice() {
                [] => calls.push(call.clone()),
                [only] => calls.push(by(only)),
                // With nothing else to ask about, the caller is what is asked about.
                all if call.arguments.is_empty() => {
                    calls.extend(all.iter().filter(|who| self.covers(who)).map(by))
                }
                all => {
                    let is_subject = |who: &str| call.arguments.values().any(|value| value == who);
                    for who in all.iter().sorted_by_key(|who| (!is_subject(who), !self.covers(who)))
                    {
                        if !matches!(session.glimpse(&by(who))?.status, 401 | 403) {
                            calls.push(by(who));
                            break;
                        }
                    }
                }
            }
        }
        Ok(calls)
    }
}
