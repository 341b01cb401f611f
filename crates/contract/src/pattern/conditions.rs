//! The matchers that look at one value as a whole, and bind no id.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::{Shape, order, shape};

/// A demand on a value, on top of the pattern that the value must fit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Condition<'a> {
    /// A string that this regular expression matches from its start to its end.
    Matches(&'a str),
    /// A number from the first to the second. A bound that is null is open.
    Between(&'a Value, &'a Value),
    /// An object without any field that the pattern does not list.
    NoOtherFields,
    /// A list in the order of these fields. `-` before a name turns its order round.
    Sorted(&'a [Value]),
}

/// Does `work` with the compiled form of `expression`, whose search takes time in step with the text.
fn compiled<T>(expression: &str, work: impl FnOnce(&Result<Regex, regex::Error>) -> T) -> T {
    thread_local!(static COMPILED: RefCell<HashMap<String, Result<Regex, regex::Error>>> = RefCell::default());
    let compile =
        || Regex::new(expression).and_then(|_| Regex::new(&format!("^(?:{expression})$")));
    COMPILED.with_borrow_mut(|all| work(all.entry(expression.to_owned()).or_insert_with(compile)))
}

/// Whether `expression` can stand in `matches(...)`.
pub fn check_regex(expression: &str) -> Result<(), regex::Error> {
    compiled(expression, |it| it.as_ref().map(drop).map_err(Clone::clone))
}

fn matches(expression: &str, text: &str) -> bool {
    compiled(expression, |it| it.as_ref().is_ok_and(|it| it.is_match(text)))
}

/// How two items compare by one key. Times compare as times, however many digits they have.
fn compare(key: &str, a: &Value, b: &Value) -> Ordering {
    if let Some(key) = key.strip_prefix('-') {
        return compare(key, b, a);
    }
    let [a, b] = [a, b].map(|it| it.get(key).or_else(|| it.pointer(key)).unwrap_or(&Value::Null));
    let time = |it: &Value| it.as_str()?.parse::<jiff::Timestamp>().ok();
    let flags = || a.as_bool().cmp(&b.as_bool());
    time(a).zip(time(b)).map_or_else(|| order(a, b).then_with(flags), |(a, b)| a.cmp(&b))
}

impl Condition<'_> {
    pub fn holds(self, pattern: &Value, value: &Value) -> bool {
        match self {
            Self::Matches(expression) => value.as_str().is_some_and(|it| matches(expression, it)),
            Self::Between(low, high) => {
                (low.is_null() || order(low, value).is_le())
                    && (high.is_null() || order(value, high).is_le())
            }
            Self::NoOtherFields => match (shape(pattern), value) {
                (Shape::Object(fields), Value::Object(have)) => {
                    have.keys().all(|it| fields.contains_key(it))
                }
                _ => false,
            },
            Self::Sorted(keys) => {
                value.as_array().into_iter().flatten().tuple_windows().all(|(a, b)| {
                    let mut by_key =
                        keys.iter().filter_map(Value::as_str).map(|key| compare(key, a, b));
                    by_key.find(|it| it.is_ne()) != Some(Ordering::Greater)
                })
            }
        }
    }

    /// Whether every value that keeps `narrow` keeps this too.
    pub fn covers(self, narrow: Self) -> bool {
        match (self, narrow) {
            (Self::Between(low, high), Self::Between(from, to)) => {
                let is_within = |end: &Value| !end.is_null() && self.holds(&Value::Null, end);
                (low.is_null() || is_within(from)) && (high.is_null() || is_within(to))
            }
            (Self::Sorted(keys), Self::Sorted(more)) => more.starts_with(keys),
            _ => self == narrow,
        }
    }
}

impl fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Matches(expression) => write!(f, "that matches /{expression}/"),
            Self::Between(low, Value::Null) => write!(f, "of at least {low}"),
            Self::Between(Value::Null, high) => write!(f, "of at most {high}"),
            Self::Between(low, high) => write!(f, "from {low} to {high}"),
            Self::NoOtherFields => f.write_str("with no other field"),
            Self::Sorted(keys) => {
                write!(f, "sorted by {}", keys.iter().filter_map(Value::as_str).format(", "))
            }
        }
    }
}
