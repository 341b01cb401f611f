//! Finds the things in a JSON body whose layout is unknown, and compares them apart from what may vary.

use std::collections::BTreeSet;

pub use blindgate_contract::pattern::spelt;
use heck::ToSnakeCase;
use itertools::Itertools;
use serde_json::{Map, Value};

/// The fields of one thing, such as an order.
pub type Thing = Map<String, Value>;

const WRAPPERS: [&str; 5] = ["data", "items", "results", "result", "content"];
/// A field whose name ends in one of these words may change by itself, or with any write.
const BOOKKEEPING: [&str; 13] = [
    "at",
    "time",
    "timestamp",
    "seen",
    "version",
    "revision",
    "rev",
    "etag",
    "token",
    "cursor",
    "ms",
    "took",
    "elapsed",
];

/// The singular of a noun in snake case, as in `order_line` for `orderLines`.
pub fn singular(noun: &str) -> String {
    let noun = noun.to_snake_case();
    let ends = [
        ("ies", "y"),
        ("sses", "ss"),
        ("uses", "us"),
        ("xes", "x"),
        ("ches", "ch"),
        ("shes", "sh"),
    ];
    let mut ends = ends.into_iter().chain([("ss", "ss"), ("us", "us"), ("s", "")]);
    ends.find_map(|(old, new)| Some(format!("{}{new}", noun.strip_suffix(old)?))).unwrap_or(noun)
}

pub fn is_wrapper(name: &str, resource: &str) -> bool {
    WRAPPERS.contains(&name) || singular(name) == resource
}

/// The one thing that `body` shows, which may be wrapped as in `{"data": {...}}`.
pub fn thing<'a>(body: &'a Value, resource: &str) -> Option<&'a Thing> {
    let top = body.as_object()?;
    let wrapped = top.iter().filter(|(name, _)| is_wrapper(name, resource) || top.len() == 1);
    let inner = wrapped.filter_map(|(_, it)| it.as_object()).next();
    Some(inner.filter(|_| !top.contains_key("id")).unwrap_or(top))
}

/// The things of a list, which may be wrapped as in `{"items": [...]}`.
pub fn items<'a>(body: &'a Value, resource: &str) -> Option<Vec<&'a Thing>> {
    let inner = || {
        let top = thing(body, resource).filter(|it| !it.contains_key("id"))?;
        let lists = top.iter().filter(|(_, it)| it.is_array());
        let named = lists.clone().find(|(name, _)| is_wrapper(name, resource));
        named.or_else(|| lists.exactly_one().ok())?.1.as_array()
    };
    body.as_array().or_else(inner)?.iter().map(Value::as_object).collect()
}

pub fn is_scalar(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

/// Whether two values are the same but for their type or their letter case, as `5` and `"5.00"` are.
pub fn are_alike(one: &Value, other: &Value) -> bool {
    let [one, other] = [one, other].map(|it| spelt(it).trim().to_lowercase());
    one == other || one.parse::<f64>().is_ok_and(|it| other.parse() == Ok(it))
}

/// Whether this field holds a time of day or a version, which no law compares.
pub fn is_bookkeeping(name: &str, value: &Value) -> bool {
    let is_time = |it: &str| {
        it.contains(':')
            && (it.parse::<jiff::civil::DateTime>().is_ok()
                || it.parse::<jiff::Timestamp>().is_ok()
                || jiff::fmt::rfc2822::parse(it).is_ok())
    };
    let name = name.to_snake_case();
    name.rsplit('_').next().is_some_and(|it| BOOKKEEPING.contains(&it))
        || name.split('_').any(|it| ["created", "updated", "modified", "expires"].contains(&it))
        || value.as_str().is_some_and(is_time)
        // A Unix time, in seconds or in milliseconds.
        || value.as_f64().is_some_and(|it| (1.5e9..3e9).contains(&it) || (1.5e12..3e12).contains(&it))
}

/// Adds the names of the fields at any depth of `value` that hold bookkeeping.
pub fn note_bookkeeping(value: &Value, names: &mut BTreeSet<String>) {
    value.as_array().into_iter().flatten().for_each(|it| note_bookkeeping(it, names));
    for (name, it) in value.as_object().into_iter().flatten() {
        names.extend(is_bookkeeping(name, it).then(|| name.clone()));
        note_bookkeeping(it, names);
    }
}

/// `value` without its bookkeeping and the `ignored` fields, and with its lists sorted.
pub fn stable(value: &Value, ignored: &BTreeSet<String>) -> Value {
    match value {
        Value::Array(all) => all
            .iter()
            .map(|it| stable(it, ignored))
            .sorted_by_cached_key(Value::to_string)
            .collect(),
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter(|(name, it)| !ignored.contains(*name) && !is_bookkeeping(name, it));
            kept.sorted_by_key(|it| it.0).map(|(name, it)| (name, stable(it, ignored))).collect()
        }
        scalar => scalar.clone(),
    }
}

/// A place at which two values differ.
pub struct Difference<'a> {
    /// The name of the innermost field, or nothing at the top.
    pub field: &'a str,
    pub before: &'a Value,
    pub after: &'a Value,
}

/// The innermost places at which `before` and `after` differ. `field` is the name of both.
pub fn differences<'a>(field: &'a str, before: &'a Value, after: &'a Value) -> Vec<Difference<'a>> {
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).flat_map(|(old, new)| differences(field, old, new)).collect()
        }
        // A field that only one has may be a time that the other has as null.
        (Value::Object(old), Value::Object(new)) => {
            let names = old.keys().chain(new.keys()).unique();
            names.flat_map(|name| differences(name, &before[name], &after[name])).collect()
        }
        _ => vec![Difference { field, before, after }],
    }
}
