//! Compares a play with the reference app's play of the same steps.
//!
//! Each answer is taken as `{"status": ..., "type": ..., "body": ...}`, and a place in it is a JSON pointer. The two
//! apps may choose different ids. Apart from those, a place is left out only if the contract calls its change
//! intended, or if two plays of the reference itself differ there.

mod pair;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blindgate_base::text::clip;
use blindgate_contract::call::Call;
use blindgate_contract::evidence::Expected;
use blindgate_contract::pattern::Id;
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use blindgate_contract::{Deployment, Response, Variance, Varying};

use itertools::Itertools;
use serde_json::{Value, json};

use self::pair::Pair;
use super::bodies::spelt;
use super::history::{Entry, History};
use super::links;

const STATUS: &str = "/status";
/// The status that stands for no answer. It counts as a crash.
const NO_ANSWER: u16 = 599;
/// The most characters of the reference's answer that a card shows.
pub const MAX_VALUE: usize = 150;
/// What an app answered in one play.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    all: Vec<Answer>,
    ids: BTreeMap<Symbol, Id>,
    /// For the name of a field, the kinds of the ids that requests have sent under it.
    kinds: BTreeSet<(String, String)>,
    /// The plain values that requests have sent under a name that looks like an id's.
    plain: BTreeSet<(String, String)>,
}

#[derive(Clone, Debug)]
struct Answer {
    call: Call,
    is_read: bool,
    resource: String,
    value: Value,
}

/// A place at which two answers to one call differ.
#[derive(Debug)]
pub struct Difference {
    pub call: Call,
    /// The place, with `*` for each index of a list.
    pub pattern: String,
    /// What the reference has. None if a replay could not find the place again.
    pub expected: Option<Expected>,
    /// What each of the two has there, in words. They are not yet cut to a length, so that a secret can be found whole.
    pub values: [String; 2],
    variance: Variance,
}

/// The first difference between two plays, and what was compared before it.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The operation of each success that was the same.
    pub alike: Vec<Arc<str>>,
    pub difference: Option<Difference>,
}

impl Difference {
    /// The place as a card names it.
    pub fn place(&self) -> String {
        place_in_words(self.expected.as_ref().map_or(&self.pattern, |it| &it.place))
    }
}

pub fn place_in_words(place: &str) -> String {
    match place {
        STATUS => "the status".to_owned(),
        "/type" => "the media type".to_owned(),
        "/body" => "the body".to_owned(),
        inner => format!("`{}`", clip(inner.strip_prefix("/body").unwrap_or(inner), 100)),
    }
}

impl History<'_> {
    pub fn answers(&self) -> Answers {
        let answer = |entry: &Entry<'_>| {
            let silence = Response::of_json(NO_ANSWER, Value::Null);
            let response = entry.response.as_ref().unwrap_or(&silence);
            let body = response.json().or(response.text.as_ref());
            let media_type =
                response.header("content-type").filter(|_| body.is_some_and(|it| it != ""));
            let essence =
                media_type.and_then(|it| Some(it.split(';').next()?.trim().to_lowercase()));
            Answer {
                call: entry.call.clone(),
                is_read: entry.operation.is_read,
                resource: entry.resource.clone(),
                value: json!({"status": response.status, "type": essence, "body": body.filter(|it| *it != "")}),
            }
        };
        let mut answers = Answers::default();
        for entry in self.entries.iter().filter(|it| it.call.is_inferred()) {
            answers.note_sent("", &Term::Object(entry.call.arguments.clone()));
            answers.all.push(answer(entry));
        }
        // A list that shows a known id must show the same thing in another play, so it gives that id no new symbol.
        for (symbol, id) in self.ids.iter().sorted_by_key(|it| it.0.label()) {
            let is_listed = self.links.key(symbol.kind()).is_some()
                && self
                    .entries
                    .iter()
                    .any(|it| Some(it.call.label) == symbol.label() && it.operation.is_read);
            if !is_listed
                || !answers.ids.iter().any(|it| it.0.kind() == symbol.kind() && it.1 == id)
            {
                answers.ids.insert(symbol.clone(), id.clone());
            }
        }
        answers
    }
}

/// A value without what is inside it.
fn outline(value: Option<&Value>) -> String {
    match value {
        None => "absent".to_owned(),
        Some(Value::Array(items)) => format!("a list of {}", items.len()),
        Some(Value::Object(_)) => "an object".to_owned(),
        Some(scalar) => scalar.to_string(),
    }
}

impl Answers {
    fn note_sent(&mut self, name: &str, term: &Term) {
        self.kinds.extend(term.as_id().map(|it| (name.to_owned(), it.kind().to_owned())));
        self.plain.extend(
            term.as_plain()
                .filter(|_| links::stem(name).is_some())
                .map(|it| (name.to_owned(), spelt(it))),
        );
        for (step, part) in term.parts() {
            self.note_sent(if matches!(term, Term::List(_)) { name } else { &step }, part);
        }
    }

    /// What the last answer has at the place of `expected`, if that is not as expected.
    pub fn departure_from(&self, expected: &Expected) -> Option<String> {
        let own = self.all.last()?.value.pointer(&expected.place);
        let is_its_id =
            own.zip(self.ids.get(expected.value.as_str())).is_some_and(|(own, id)| id.is(own));
        Some(outline(own)).filter(|it| *it != expected.value && !is_its_id)
    }

    /// The pairs of answers to the same call. They end at a write that the other play has not sent.
    fn pairs<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = [&'s Answer; 2]> {
        let twin = |one: &Answer| other.all.iter().find(|it| it.call.label == one.call.label);
        let shared = self
            .all
            .iter()
            .map(move |it| (it, twin(it)))
            .take_while(|it| it.0.is_read || it.1.is_some());
        shared.filter_map(|(one, other)| Some([one, other?]))
    }

    /// Adds the places at which `again`, another play of the reference, differs from this one.
    pub fn learn(&self, again: &Self, deployment: &Deployment, varying: &mut Varying) {
        for pair @ [one, other] in self.pairs(again) {
            // Once an order is known to vary, the items are paired anew.
            loop {
                let found = Pair::new([self, again], pair, deployment, varying).differences();
                let before = varying.clone();
                for Difference { call, pattern, variance, .. } in found {
                    varying.entry((call.operation, pattern)).or_default().insert(variance);
                }
                if *varying == before {
                    break;
                }
            }
            if one.value["status"] != other.value["status"] {
                break;
            }
        }
    }

    /// Holds the candidate's answers against these, the reference's. `has_model` names the operations to leave out.
    pub fn compare(
        &self,
        candidate: &Self,
        (deployment, varying): (&Deployment, &Varying),
        has_model: impl Fn(&str) -> bool,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        for pair @ [theirs, own] in self.pairs(candidate) {
            let (name, status) =
                (&own.call.operation, theirs.value["status"].as_u64().unwrap_or(0));
            // To mend a crash of the old version is no breach.
            let is_free = status >= 500 || has_model(name) || deployment.is_intended(name, None);
            if !is_free {
                let found = Pair::new([self, candidate], pair, deployment, varying).differences();
                outcome.difference = found.into_iter().next();
            }
            let is_apart = own.value["status"] != status;
            // The two states are still alike if both apps have taken the write, or neither has.
            let has_parted = !own.is_read
                && (status < 400) != own.value["status"].as_u64().is_some_and(|it| it < 400);
            if outcome.difference.is_some() || has_parted {
                break;
            }
            outcome.alike.extend((!is_free && !is_apart && status < 300).then(|| name.clone()));
        }
        outcome
    }
}
