//! Finds the places at which two answers to one call differ.

use blindgate_contract::evidence::Expected;
use blindgate_contract::pattern::Id;
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::pointer;
use blindgate_contract::{Deployment, Variance, Varying};
use heck::ToSnakeCase;
use itertools::Itertools;
use serde_json::Value;

use super::{Answer, Answers, Difference, MAX_VALUE, STATUS, outline};
use crate::infer::bodies::{Thing, is_wrapper, singular, spelt};
use crate::infer::history::sort_key;
use crate::infer::links;

/// An id under one of these names is a user's.
const PEOPLE: [&str; 6] = ["author", "owner", "creator", "assignee", "sender", "recipient"];
/// A number under a name with one of these words is no id, whatever its value.
const COUNTS: [&str; 6] = ["total", "count", "size", "page", "limit", "offset"];

/// Two answers to one call, while their differences are collected. The first is the reference's.
pub(super) struct Pair<'p> {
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

impl<'p> Pair<'p> {
    pub fn new(
        plays: [&'p Answers; 2],
        answers: [&'p Answer; 2],
        deployment: &'p Deployment,
        varying: &'p Varying,
    ) -> Self {
        Self { plays, answers, deployment, varying, found: Vec::new() }
    }

    pub fn differences(mut self) -> Vec<Difference> {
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
        self.found.push(Difference { call, pattern, expected, values: words, variance });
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
