//! Chooses the reads of a read-back: those that show the whole state, or the part that a step
//! touched.

use std::collections::{BTreeSet, HashMap};

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Name};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::{Fields, Term};
use itertools::Itertools;

use crate::model::{Domain, Model, Operation, Session, State};

/// The most calls that one read takes in one read-back.
const MAX_CALLS: usize = 1000;
/// What a run is told whose read-back would need more.
pub const CUT: &str = "a read-back was cut at the gate's limit of 1,000 calls of one read";
/// The most callers that the app has made with whom one read is tried.
const MAX_MADE_CALLERS: usize = 8;

/// The callers, values and ids that some steps had to do with.
pub type Touched = BTreeSet<String>;

/// Remembers what each call touched, by label. A later call that uses `<hold:3>` then also touches
/// the seat and the caller of call 3.
#[derive(Default)]
pub struct Lineage(HashMap<u32, Touched>);

impl Lineage {
    /// Notes `call`, and returns its caller and arguments with all that its ids inherit.
    pub fn touched_by(&mut self, call: &Call) -> Touched {
        let whole = call.arguments.iter().map(|(_, it)| it).filter(|it| it.as_id().is_none());
        let mut touched: Touched = whole.chain(call.arguments.leaves()).map(text).collect();
        touched.extend(call.who.name().map(Name::to_string));
        touched.extend(call.needs().filter_map(|id| self.0.get(&id.label()?)).flatten().cloned());
        self.0.insert(call.label, touched.clone());
        touched
    }

    /// Whether `id` was made by a call that had to do with `other`, or together with it.
    fn leads_from(&self, id: &Symbol, other: &Symbol) -> bool {
        id.label() == other.label() || self.of(id).is_some_and(|it| it.contains(other.as_str()))
    }

    fn of(&self, id: &Symbol) -> Option<&Touched> {
        self.0.get(&id.label()?)
    }
}

fn text(value: &Term) -> String {
    match serde_json::Value::from(value.clone()) {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    }
}

/// What a read-back may ask about.
pub struct Scope<'a> {
    /// The ids that can be sent, and the tokens.
    pub ids: &'a [Symbol],
    pub lineage: &'a Lineage,
    /// Without it, the read-back is about everything.
    pub touched: Option<&'a Touched>,
}

/// The reads about everything, where it is not known which ids belong together.
pub fn all(model: &Model, state: &State, ids: &[Symbol]) -> Result<Vec<Call>, BadInput> {
    Scope { ids, lineage: &Lineage::default(), touched: None }.reads(model, state, |_| true)
}

fn required(operation: &Operation) -> impl Iterator<Item = &(String, Domain)> {
    operation.arguments.iter().filter(|(_, domain)| !domain.is_optional())
}

impl Scope<'_> {
    /// The calls of those reads that `is_wanted`. A read that needs no argument is always among them.
    pub fn reads(
        &self,
        model: &Model,
        state: &State,
        is_wanted: impl Fn(&Operation) -> bool,
    ) -> Result<Vec<Call>, BadInput> {
        model.visit(state, |session| {
            let reads = model.operations.values().filter(|it| it.is_read && is_wanted(it));
            reads.map(|operation| self.calls(session, operation)).flatten_ok().collect()
        })
    }

    /// Whether [`Scope::reads`] leaves some out, since there are too many.
    pub fn is_cut(&self, model: &Model) -> bool {
        model.operations.values().any(|it| it.is_read && self.arguments(it).len() > MAX_CALLS)
    }

    fn covers(&self, name: &str) -> bool {
        self.touched.is_none_or(|touched| touched.contains(name))
    }

    /// Each choice of the required arguments, and one more if there are too many. An id goes only with
    /// the ids of the call that made it, as an order's line does with its order.
    fn arguments(&self, operation: &Operation) -> Vec<Fields> {
        let is_kin = |young: &Symbol, old: &Symbol| {
            let has_such_kin = || {
                self.ids
                    .iter()
                    .any(|it| it.is_id_of(old.kind()) && self.lineage.leads_from(young, it))
            };
            young.kind() == old.kind()
                || self.lineage.leads_from(young, old)
                || self.lineage.leads_from(old, young)
                || !has_such_kin()
        };
        let goes_with = |fields: &Fields, new: &Term| {
            let pairs = new
                .as_id()
                .into_iter()
                .flat_map(|new| fields.iter().filter_map(move |(_, it)| Some((new, it.as_id()?))));
            pairs.into_iter().all(|(a, b)| is_kin(a, b) && is_kin(b, a))
        };
        required(operation).fold(vec![Fields::default()], |all, (key, domain)| {
            let is_covered = |it: &Term| {
                self.touched.is_none()
                    || self.covers(&text(it))
                    || it.leaves().any(|it| self.covers(&text(it)))
            };
            let values = domain.examples(self.ids).into_iter().filter(is_covered).collect_vec();
            let pairs = all
                .iter()
                .cartesian_product(&values)
                .filter(|(fields, value)| goes_with(fields, value));
            pairs
                .map(|(fields, value)| fields.with(key, Some(value.clone())))
                .take(MAX_CALLS + 1)
                .collect()
        })
    }

    fn calls(
        &self,
        session: &mut Session<'_, '_, '_>,
        operation: &Operation,
    ) -> Result<Vec<Call>, BadInput> {
        let (callers, mut calls) = (operation.callers_with(self.ids), Vec::new());
        let is_covered = |who: &Caller| who.name().is_none_or(|it| self.covers(it.as_str()));
        for arguments in self.arguments(operation).into_iter().take(MAX_CALLS) {
            let by = |who: &Caller| Call {
                arguments: arguments.clone(),
                ..Call::new(&operation.name, who.clone())
            };
            match callers.as_slice() {
                [only] if operation.made_callers.is_empty() => calls.push(by(only)),
                // With nothing else to ask about, the caller is what is asked about.
                all if arguments.is_empty() => {
                    calls.extend(all.iter().filter(|who| is_covered(who)).take(MAX_CALLS).map(by))
                }
                all => {
                    let rank = |who: &&Caller| {
                        let name = who.name().map_or("", Name::as_str);
                        let is_subject = arguments
                            .leaves()
                            .any(|it| who.name().is_some_and(|who| who.term() == *it));
                        let is_maker = arguments
                            .leaves()
                            .filter_map(|it| self.lineage.of(it.as_id()?))
                            .any(|it| it.contains(name));
                        (!is_subject, !is_maker, !is_covered(who), name.is_empty())
                    };
                    let mut fallback = None;
                    for who in all
                        .iter()
                        .sorted_by_cached_key(rank)
                        .take(operation.callers.len() + MAX_MADE_CALLERS)
                    {
                        match session.glimpse(&by(who))?.status {
                            401 | 403 => {}
                            // To an outsider, many an app says that there is no such thing.
                            400.. => _ = fallback.get_or_insert(who),
                            _ => {
                                fallback = Some(who);
                                break;
                            }
                        }
                    }
                    calls.extend(fallback.map(by));
                }
            }
        }
        Ok(calls)
    }
}
