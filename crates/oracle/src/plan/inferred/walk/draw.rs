//! Draws one random call of a walk, from the description and from what the walk has made and sent.

use std::sync::Arc;

use blindgate_contract::call::{Call, Caller, Demand, RequestEdit};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use blindgate_contract::{Footing, Input, Location, Shape};
use itertools::Itertools;
use serde_json::Value;

use super::{Thing, Walker};
use crate::infer::links::{MAX_DEPTH, Source};
use crate::infer::paging::{self, Paging};
use crate::plan::inferred::scene::{callers, is_date};

/// The call that is being drawn.
struct Draft<'d> {
    operation: &'d Arc<str>,
    /// The ids in its path so far.
    path: Vec<Symbol>,
    /// Whether it should only have what is likely to succeed.
    is_tame: bool,
    /// What is unusual in it.
    traits: Vec<String>,
}

impl Walker<'_> {
    /// A call of `name`, and what is unusual in it. None if a thing that it needs has not been made.
    pub(super) fn draw(
        &mut self,
        name: &Arc<str>,
        is_opening: bool,
    ) -> Option<(Call, Vec<String>)> {
        let operation = self.operation(name);
        if let Some((list, cursor)) = self.next_page.clone().filter(|it| it.0.operation == *name)
            && let Some(paging) = Paging::of(operation)
        {
            let arguments = list.arguments.with(&paging.position.own_key, Some(Term::Id(cursor)));
            return Some((
                Call { arguments, ..list },
                vec![format!("page {}", self.calls.len() % 8)],
            ));
        }
        let mut draft =
            Draft { operation: name, path: Vec::new(), is_tame: is_opening, traits: Vec::new() };
        let earlier =
            self.calls.iter().filter(|it| it.1 && it.0.operation == *name).map(|it| it.0.clone());
        let earlier = earlier.collect_vec();
        if let Some(call) =
            self.dice.pick(&earlier).filter(|_| !is_opening && self.dice.percent(25))
        {
            return self.repeat(draft, call.clone());
        }
        let mut call = Call::new(name, self.caller(name, is_opening))
            .altered(RequestEdit::Nothing, Demand::Exploratory);
        let (paging, share) = (Paging::of(operation), [15, 40, 80][self.dice.below(3)]);
        let place =
            |it: &&Input| operation.path.find(&format!("{{{}}}", it.name)).unwrap_or(usize::MAX);
        for input in operation.inputs.iter().sorted_by_key(place) {
            let is_position = paging.as_ref().is_some_and(|it| it.position.name == input.name);
            let is_needed =
                input.required || matches!(input.location, Location::WholeBody | Location::RawBody);
            if is_needed || (!is_position && self.dice.percent(share)) {
                let value = self.argument(&mut draft, input);
                if value.is_none() && input.required {
                    return None;
                }
                call.arguments.set(&input.own_key, value);
            }
        }
        Some((call, draft.traits))
    }

    /// An earlier call again, as it was or with one thing changed.
    fn repeat(&mut self, mut draft: Draft<'_>, mut call: Call) -> Option<(Call, Vec<String>)> {
        let operation = self.operation(draft.operation);
        let made = self.things.iter().find(|it| it.origin.label == call.label);
        draft.traits.extend(made.map(|it| format!("repeats {} {}", it.is_changed, it.is_deleted)));
        draft.path = self.path_ids(&call);
        let changed = match operation.inputs.get(self.dice.below(operation.inputs.len() + 3)) {
            Some(input) => {
                draft.path.retain(|_| input.location != Location::Path);
                call.arguments.set(&input.own_key, Some(self.argument(&mut draft, input)?));
                &input.name
            }
            None if self.dice.percent(40) => {
                call.who = self.caller(draft.operation, false);
                "the caller"
            }
            None => "nothing",
        };
        draft.traits.push(format!("again but for {changed}"));
        Some((call, draft.traits))
    }

    fn caller(&mut self, name: &Arc<str>, is_usual: bool) -> Caller {
        let all = self.verifier.contract.deployment.callers.keys().collect_vec();
        let usual = callers(self.verifier).get(self.ways[name].caller).copied();
        let who = if is_usual { usual } else { self.dice.pick(&all).copied() };
        who.map_or(Caller::Nobody, |it| Caller::Named(it.as_str().into()))
    }

    fn argument(&mut self, draft: &mut Draft<'_>, input: &Input) -> Option<Term> {
        let operation = self.operation(draft.operation);
        let is_namespace = self.verifier.contract.deployment.namespace() == Some(&input.key);
        if is_namespace || matches!(input.location, Location::RawBody | Location::Cookie) {
            return input.sample().map(Term::from);
        }
        let is_size = paging::size(operation).is_some_and(|it| it.name == input.name);
        let value = match input.location {
            // With few values, an idempotency key comes again.
            Location::Header => {
                self.dice.pick(&input.shape.without_null().samples(2))?.clone().into()
            }
            _ if is_size => self.dice.pick(&input.shape.without_null().samples(4))?.clone().into(),
            _ => self.value(draft, (&input.name, &input.shape), input.is_json(), 0)?,
        };
        if input.location == Location::Path {
            draft.path.extend(value.as_id().cloned());
        }
        let fits =
            |it: &Value| input.can_carry(it) && (input.location != Location::Path || it != "");
        value.as_plain().is_none_or(fits).then_some(value)
    }

    fn value(
        &mut self,
        draft: &mut Draft<'_>,
        (field, whole): (&str, &Shape),
        is_json: bool,
        depth: usize,
    ) -> Option<Term> {
        if is_json && !draft.is_tame && self.dice.percent(15) && whole.allows(&Value::Null) {
            draft.traits.push(format!("{field} null"));
            return Some(Value::Null.into());
        }
        let shape = whole.without_null();
        let (item, fields) =
            (shape.child("0").filter(|_| shape.kind() == Some("array")), shape.fields());
        if depth > MAX_DEPTH || !shape.options().is_empty() || shape.whole("minItems") > Some(1) {
            shape.sample().map(Term::from)
        } else if let Some(item) = item {
            let count = (1 + self.dice.below(3)).min(shape.whole("maxItems").unwrap_or(3) as usize);
            let items = (0..count).map(|_| self.value(draft, (field, &item), is_json, depth + 1));
            let mut items = items.collect::<Option<Vec<_>>>()?;
            // Most lists may name a thing only once.
            if draft.is_tame || self.dice.percent(85) || shape.keyword("uniqueItems") == true {
                let key =
                    |it: &Term| it.leaves().find(|it| it.as_id().is_some()).unwrap_or(it).clone();
                items = items.into_iter().unique_by(key).collect();
            }
            draft.traits.push(format!("{field} of {}", items.len()));
            Some(Term::List(items))
        } else if !fields.is_empty() {
            let mut all = Vec::new();
            for (name, shape, is_required) in fields {
                if is_required || self.dice.percent(50) {
                    all.push((
                        name.clone(),
                        self.value(draft, (&name, &shape), is_json, depth + 1)?,
                    ));
                }
            }
            Some(Term::Object(all.into_iter().collect()))
        } else {
            self.named(draft, field)
                .unwrap_or_else(|| Some(self.plain(draft, field, &shape)?.into()))
        }
    }

    /// None if `field` names nothing. Otherwise one of the things or callers that it may name, if there is any.
    fn named(&mut self, draft: &Draft<'_>, field: &str) -> Option<Option<Term>> {
        let links = &self.verifier.links;
        // The search never sends a filter, so a write with a field of the same name tells its kind.
        let writes = self.ways.keys().filter(|it| !self.operation(it).is_read);
        let slot = |name: &Arc<str>| Some((name.clone(), links.slot(name, field)?));
        let own = slot(draft.operation)?;
        let is_known = own.1.is_sure || !own.1.is_in_query;
        let (name, slot) =
            writes.filter_map(slot).find(|it| !is_known && !it.1.is_in_query).unwrap_or(own);
        let source = match slot.is_in_query && !slot.is_sure {
            true => self.dice.pick(&slot.sources[..slot.sources.len().min(3)])?,
            false => &slot.sources[self.ways[&name].picks.get(field).copied().unwrap_or(0)],
        };
        let all = self.verifier.contract.deployment.callers.keys().collect_vec();
        let by_id = slot.sources.iter().any(|it| matches!(it, Source::CallerId { .. }));
        let kind = match source {
            Source::Plain => return None,
            Source::CallerText { .. } => {
                return Some(self.dice.pick(&all).and_then(|it| source.of_caller(it)));
            }
            Source::CallerId { .. } => "user",
            Source::Kind(kind) => kind,
        };
        if kind == "user"
            && by_id
            && (self.dice.percent(50) || self.things.iter().all(|it| it.id.kind() != kind))
        {
            return Some(self.dice.pick(&all).map(|it| Term::Id(Symbol::of_caller(it))));
        }
        let of_kind = self.things.iter().filter(|it| it.id.kind() == kind).collect_vec();
        let is_usual =
            |it: &&&Thing| !it.is_deleted && it.parents.iter().all(|it| draft.path.contains(it));
        let usual = of_kind.iter().filter(is_usual).copied().collect_vec();
        let pool = match self.dice.percent(if draft.is_tame { 100 } else { 88 }) {
            // The first parent gets most of the work, so that it comes to hold much.
            true if draft.path.is_empty() && kind != "user" && self.dice.percent(75) => {
                &usual[..usual.len().min(1)]
            }
            true => &usual,
            false => &of_kind[..],
        };
        Some(self.dice.pick(pool).map(|it| Term::Id(it.id.clone())))
    }

    fn plain(&mut self, draft: &mut Draft<'_>, field: &str, shape: &Shape) -> Option<Value> {
        let is_text =
            shape.kind() == Some("string") && !shape.keyword("enum").is_array() && !is_date(shape);
        let is_search = is_text && self.operation(draft.operation).is_read;
        let samples = self.samples.entry((draft.operation.clone(), format!("{field} {shape:?}")));
        let samples =
            samples.or_insert_with(|| shape.samples(if is_text && !is_search { 26 } else { 4 }));
        let usual = match shape.keyword("example").is_null() && shape.keyword("examples").is_null()
            || self.dice.percent(50)
        {
            true => self.dice.pick(samples)?.clone(),
            false => shape.sample()?,
        };
        let is_address = field.to_lowercase().ends_with("email");
        let sent = self
            .calls
            .iter()
            .flat_map(|it| it.0.arguments.iter())
            .filter(|it| is_search || it.0 == field);
        let sent = sent.filter_map(|it| it.1.as_plain()?.as_str()).collect_vec();
        let (twist, value): (_, Value) =
            match (usual.as_str(), self.dice.below(if draft.is_tame { 1 } else { 12 })) {
                (Some(text), 0 | 7..) if is_address && !text.contains('@') => {
                    ("", format!("{text}@example.com").into())
                }
                (Some(text), 1) if is_text => ("in capitals", text.to_uppercase().into()),
                (Some(_), 2) if is_text => {
                    ("as before", self.dice.pick(&sent).copied().unwrap_or("").into())
                }
                (Some(_), 3) if is_text => (
                    "as before in capitals",
                    self.dice.pick(&sent).unwrap_or(&"").to_uppercase().into(),
                ),
                (Some(_), 4) if is_text => {
                    ("a wildcard", ["%", "_", "*", "."][self.dice.below(4)].into())
                }
                (Some(text), 5) if is_text => ("with spaces", format!(" {text} ").into()),
                (_, 6) if !shape.keyword("enum").is_array() => {
                    let all =
                        shape.extremes(&usual).into_iter().filter(|it| it.footing != Footing::Open);
                    (
                        "extreme",
                        self.dice
                            .pick(&all.collect_vec())
                            .map_or(usual.clone(), |it| it.value.clone()),
                    )
                }
                // Amounts that do not divide evenly.
                (None, 7..) if usual.is_i64() => {
                    ("", [7, 10, 100, 1001][self.dice.below(4)].into())
                }
                _ => ("", usual.clone()),
            };
        if !shape.allows_strictly(&value) {
            return Some(usual);
        }
        draft
            .traits
            .extend((!twist.is_empty() && value != usual).then(|| format!("{field} {twist}")));
        Some(value)
    }
}
