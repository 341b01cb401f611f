//! Compares a play with the reference app's play of the same steps.
//!
//! Each answer is taken as `{"status": ..., "type": ..., "body": ...}`, and a place in it is a JSON pointer. The two
//! apps may choose different ids. Apart from those, a place is left out only if the contract calls its change
//! intended, or if two plays of the reference itself differ there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blindgate_base::text::clip;
use blindgate_contract::call::Call;
use blindgate_contract::evidence::Expected;
use blindgate_contract::pattern::Id;
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::{Term, pointer};
use blindgate_contract::{Deployment, Response, Variance, Varying};
use heck::ToSnakeCase;
use itertools::Itertools;
use serde_json::{Value, json};

use super::bodies::{Thing, is_wrapper, singular, spelt, stable};
use super::history::{Entry, History};
use super::links;

const STATUS: &str = "/status";
/// The status that stands for no answer. It counts as a crash.
const NO_ANSWER: u16 = 599;
/// The most characters of the reference's answer that a card shows.
const MAX_VALUE: usize = 150;
/// An id under one of these names is a user's.
const PEOPLE: [&str; 6] = ["author", "owner", "creator", "assignee", "sender", "recipient"];
/// A number under a name with one of these words is no id, whatever its value.
const COUNTS: [&str; 6] = ["total", "count", "size", "page", "limit", "offset"];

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
    /// What each of the two has there, in words.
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

/// Two answers to one call, while their differences are collected. The first is the reference's.
struct Pair<'p> {
    plays: [&'p Answers; 2],
    answers: [&'p Answer; 2],
    deployment: &'p Deployment,
    varying: &'p Varying,
    found: Vec<Difference>,
}

/// Where in two answers the comparison is.
#[derive(Clone, Default)]
struct Place<'n> {
    /// None below a list whose items were put in order.
    pointer: Option<String>,
    pattern: String,
    /// The name of the innermost field.
    field: &'n str,
}

impl<'n> Place<'n> {
    fn below(&self, step: &str, field: Option<&'n str>) -> Self {
        Self {
            pointer: self.pointer.as_ref().map(|it| pointer(it, step)),
            pattern: pointer(&self.pattern, field.unwrap_or("*")),
            field: field.unwrap_or(self.field),
        }
    }
}

/// The key by which items are put in order. It leaves out what is likely to differ between two plays.
fn sort_key(item: &Value) -> String {
    let ids = item.as_object().into_iter().flatten().filter(|it| links::stem(it.0).is_some());
    stable(item, &ids.map(|it| it.0.clone()).collect()).to_string()
}

impl<'p> Pair<'p> {
    fn new(
        plays: [&'p Answers; 2],
        answers: [&'p Answer; 2],
        deployment: &'p Deployment,
        varying: &'p Varying,
    ) -> Self {
        Self { plays, answers, deployment, varying, found: Vec::new() }
    }

    fn differences(mut self) -> Vec<Difference> {
        let top = Place { pointer: Some(String::new()), ..Place::default() };
        for part in ["status", "type", "body"] {
            let values = self.answers.map(|it| it.value.get(part));
            self.compare(&Place { field: "", ..top.below(part, Some(part)) }, values);
            if values[0] != values[1] && part != "body" {
                break;
            }
        }
        self.found
    }

    fn varies(&self, place: &Place<'_>, how: Variance) -> bool {
        let key = (self.answers[0].call.operation.clone(), place.pattern.clone());
        self.varying.get(&key).is_some_and(|it| it.contains(&how))
    }

    fn note(&mut self, place: &Place<'_>, values: [Option<&Value>; 2], variance: Variance) {
        let symbol = values[0].and_then(|it| self.symbol(place, it));
        let mut words = values.map(outline);
        words[0] = symbol.map_or(words[0].clone(), Symbol::to_string);
        // A text may hold an id, which a replay's app chooses anew.
        let is_stable = !values[0].and_then(Value::as_str).is_some_and(|text| {
            symbol.is_none() && text.len() > 1 && words_of(text).any(|it| self.has_other_id(it))
        });
        let pointer = place
            .pointer
            .clone()
            .filter(|_| is_stable && variance != Variance::Order && words[0].len() <= MAX_VALUE);
        let expected = pointer.map(|place| Expected { place, value: words[0].clone() });
        if variance == Variance::Order {
            words = ["in one order", "in another order"].map(str::to_owned);
        }
        let (call, pattern) = (self.answers[1].call.clone(), place.pattern.clone());
        let values = words.map(|it| clip(&it, MAX_VALUE));
        self.found.push(Difference { call, pattern, expected, values, variance });
    }

    fn compare(&mut self, place: &Place<'p>, values: [Option<&'p Value>; 2]) {
        let operation = &self.answers[0].call.operation;
        if values[0] == values[1]
            || self.varies(place, Variance::Wholly)
            || self.deployment.is_intended(operation, Some(place.field))
        {
            return;
        }
        match values {
            [Some(Value::Object(one)), Some(Value::Object(other))] => {
                self.compare_fields(place, one, other);
            }
            [Some(Value::Array(one)), Some(Value::Array(other))] if one.len() == other.len() => {
                let (mut lists, mut place) =
                    ([one, other].map(|it| it.iter().collect_vec()), place.clone());
                if self.varies(&place, Variance::Order) {
                    lists.iter_mut().for_each(|it| it.sort_by_cached_key(|it| sort_key(it)));
                    place.pointer = None;
                }
                let [theirs, own] =
                    lists.each_ref().map(|it| it.iter().map(|it| sort_key(it)).collect_vec());
                if theirs != own && theirs.iter().sorted().eq(own.iter().sorted()) {
                    return self.note(&place, values, Variance::Order);
                }
                for (index, (one, other)) in lists[0].iter().zip(&lists[1]).enumerate() {
                    self.compare(&place.below(&index.to_string(), None), [Some(one), Some(other)]);
                }
            }
            [Some(one @ Value::Number(_)), Some(other @ Value::Number(_))]
            | [Some(one @ Value::Bool(_)), Some(other @ Value::Bool(_))]
            | [Some(one @ Value::String(_)), Some(other @ Value::String(_))] => {
                if !self.varies(place, Variance::Value) && !self.are_same(place, one, other) {
                    self.note(place, values, Variance::Value);
                }
            }
            _ => self.note(place, values, Variance::Wholly),
        }
    }

    /// An object may have ids for its keys.
    fn compare_fields(&mut self, place: &Place<'p>, one: &'p Thing, other: &'p Thing) {
        let mut lone = other.keys().filter(|it| !one.contains_key(*it)).collect_vec();
        let is_random = |it: &str| {
            it.len() > 10
                && it.matches(char::is_numeric).count() > 2
                && it.contains(char::is_alphabetic)
        };
        for (name, value) in one {
            let is_twin =
                |it: &&String| self.are_one_id(name, it) || (is_random(name) && is_random(it));
            let twin = lone
                .iter()
                .position(|it| self.are_one_id(name, it))
                .or_else(|| lone.iter().position(is_twin));
            match twin.filter(|_| !other.contains_key(name)).map(|at| lone.remove(at)) {
                // Of keys that no symbol stands for, nothing says which two belong together.
                Some(twin) if !self.are_one_id(name, twin) => {}
                Some(twin) => self.compare(
                    &Place { pointer: None, ..place.below(name, None) },
                    [Some(value), other.get(twin)],
                ),
                None => {
                    self.compare(&place.below(name, Some(name)), [Some(value), other.get(name)])
                }
            }
        }
        for name in lone {
            self.compare(&place.below(name, Some(name)), [None, other.get(name)]);
        }
    }

    /// The symbol of the id that the reference has at this place, if its kind can be told.
    fn symbol(&self, place: &Place<'_>, value: &Value) -> Option<&'p Symbol> {
        let (reference, resource) = (self.plays[0], &self.answers[0].resource);
        // A bare `id` is that of the thing that holds it, as in `/author/id`.
        let mut above = place.pattern.rsplit_once('/')?.0.split('/').skip(2);
        let holder = || {
            above
                .by_ref()
                .filter(|it| *it != "*" && !is_wrapper(it, resource))
                .last()
                .map_or(resource.clone(), singular)
        };
        let stem =
            Some(links::stem(place.field)?).filter(|it| !it.is_empty()).unwrap_or_else(holder);
        let fits = |kind: &str| {
            kind == stem
                || (kind == "user" && PEOPLE.contains(&&*stem))
                // No two things share an id as long as a UUID.
                || value.as_str().is_some_and(|it| it.len() >= 16)
                || (place.field != "id" && reference.kinds.contains(&(place.field.to_owned(), kind.to_owned())))
        };
        reference.ids.iter().find(|(symbol, id)| fits(symbol.kind()) && id.is(value)).map(|it| it.0)
    }

    /// Whether one symbol stands for the first text in the reference, and for the second in the other play.
    fn are_one_id(&self, one: &str, other: &str) -> bool {
        let is_other =
            |symbol| self.plays[1].ids.get(symbol).is_some_and(|it: &Id| it.text() == other);
        self.plays[0].ids.iter().any(|(symbol, id)| id.text() == one && is_other(symbol))
    }

    /// Whether `text` is an id of the reference's, for which the other play has another.
    fn has_other_id(&self, text: &str) -> bool {
        let is_other = |symbol, id| self.plays[1].ids.get(symbol) != Some(id);
        self.plays[0].ids.iter().any(|(symbol, id)| id.text() == text && is_other(symbol, id))
    }

    fn are_same(&self, place: &Place<'_>, one: &Value, other: &Value) -> bool {
        let [one_text, other_text] = [one, other].map(spelt);
        let is_count = place.pattern == STATUS
            || (one.is_number()
                && place.field.to_snake_case().split('_').any(|it| COUNTS.contains(&it))
                && links::stem(place.field).is_none());
        let was_sent = self.plays[0].plain.contains(&(place.field.to_owned(), one_text.clone()));
        let is_same_word = |it: itertools::EitherOrBoth<&str>| {
            it.both().is_some_and(|(one, other)| one == other || self.are_one_id(one, other))
        };
        (one.is_f64() != other.is_f64() && one.as_f64() == other.as_f64())
            || (!is_count && self.are_one_id(&one_text, &other_text))
            || (one.is_string() && words_of(&one_text).zip_longest(words_of(&other_text)).all(is_same_word))
            // An id that no symbol stands for is the app's own choice.
            || (links::stem(place.field).is_some() && !was_sent && self.symbol(place, one).is_none())
    }
}

/// The words of a message or the segments of a URL, and the marks between them.
fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let is_mark = |it: char| " /?&=#:,.'\"()".contains(it);
    text.split_inclusive(is_mark).flat_map(move |it| match it.strip_suffix(is_mark) {
        Some(word) => [word, &it[word.len()..]],
        None => [it, ""],
    })
}
