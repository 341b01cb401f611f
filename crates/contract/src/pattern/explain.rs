//! Puts patterns, and the ways in which a value misses one, into words for a card.
//!
//! It also reduces a value to what a pattern speaks of, and makes an example of a pattern.

use itertools::Itertools;
use serde_json::Value;

use super::{Condition, Ids, Shape, fits, may_fit, may_lack, pairing, shape};
use crate::symbol::Symbol;

/// An item of more bytes than this shows as its difference from the expected one.
const LONG_ITEM: usize = 150;

/// The first place at which a value departs from its pattern, with both sides in words.
#[derive(Debug, PartialEq)]
pub struct Difference {
    /// The place within the value, as a JSON pointer.
    pub at: String,
    pub expected: String,
    pub observed: String,
}

/// `pattern` as a card shows it, such as `{"id":<hold:3>,"seat":any string}`.
pub fn show(pattern: &Value) -> String {
    let list = |items: &[Value]| format!("[{}]", items.iter().map(show).format(","));
    match shape(pattern) {
        Shape::Plain(plain) => plain.to_string(),
        Shape::Containing(items) => format!("a list with {} among its items", list(items)),
        Shape::SomeOf(items, None) => format!("some of {}", list(items)),
        Shape::SomeOf(items, Some(count)) => format!("{count} of {}", list(items)),
        Shape::Refined(inner, condition) => {
            format!("{} {condition}", show(inner).trim_end_matches(" in any order"))
        }
        Shape::Id(symbol) => symbol.to_owned(),
        Shape::Any(kind) => format!("any {kind}"),
        Shape::Absent => "nothing".to_owned(),
        Shape::Text(parts) => parts.iter().map(show).join(" + "),
        Shape::OneOf(options) => options.iter().map(show).join(" or "),
        Shape::List(items) => list(items),
        Shape::Unordered(items) => format!("{} in any order", list(items)),
        Shape::Ascending(key, items) => format!("{} with a rising {key}", list(items)),
        Shape::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| format!("{key:?}:{}", show(field)));
            format!("{{{}}}", fields.format(","))
        }
    }
}

/// The smallest part of `value` that does not fit `pattern`. Call it only after a failed match.
pub fn difference(pattern: &Value, value: &Value, ids: &Ids) -> Difference {
    let here =
        |expected: String, observed: String| Difference { at: String::new(), expected, observed };
    let misses = |pattern, value| fits(pattern, value, ids).is_ok_and(|ways| ways.is_empty());
    let within = |step: &dyn std::fmt::Display, mut inner: Difference| {
        inner.at = format!("/{step}{}", inner.at);
        inner
    };
    match (shape(pattern), value) {
        (Shape::Refined(inner, _), _)
            if (value.is_array() || value.is_object()) && misses(inner, value) =>
        {
            difference(inner, value, ids)
        }
        (Shape::Refined(_, condition @ Condition::Sorted(_)), _) => {
            here(format!("a list {condition}"), value.to_string())
        }
        (Shape::Id(symbol), _) => match ids.get(symbol) {
            Some(id) => here(format!("{symbol}, which is {id}"), value.to_string()),
            None => here(format!("{symbol}, an id that is new"), value.to_string()),
        },
        (Shape::Object(fields), Value::Object(have)) => {
            let wrong = fields.iter().find_map(|(key, field)| match have.get(key) {
                None if may_lack(field) => None,
                None => Some(within(key, here(show(field), "nothing".to_owned()))),
                Some(value) => {
                    misses(field, value).then(|| within(key, difference(field, value, ids)))
                }
            });
            wrong.unwrap_or_else(|| here(show(pattern), value.to_string()))
        }
        (Shape::List(items) | Shape::Ascending(_, items), Value::Array(values)) => {
            let wrong = items.iter().zip_longest(values).enumerate().find_map(|(index, pair)| {
                let inner = match pair.left_and_right() {
                    (Some(item), Some(value)) if misses(item, value) => {
                        difference(item, value, ids)
                    }
                    (Some(item), None) => here(show(item), "nothing".to_owned()),
                    (None, Some(value)) => here("nothing".to_owned(), value.to_string()),
                    _ => return None,
                };
                Some(within(&index, inner))
            });
            wrong.unwrap_or_else(|| here(show(pattern), value.to_string()))
        }
        (Shape::Unordered(items), Value::Array(values)) if !may_fit(pattern, value, ids) => {
            let pairs = pairing(items, values, ids);
            let lacking = (0..items.len()).find(|item| !pairs.contains(&Some(*item)));
            let extra = pairs.iter().position(Option::is_none);
            // Two long items would be cut before they differ.
            if let Some((item, at)) =
                lacking.zip(extra).filter(|(_, at)| values[*at].to_string().len() > LONG_ITEM)
                && misses(&items[item], &values[at])
            {
                return within(&at, difference(&items[item], &values[at], ids));
            }
            here(
                lacking.map_or("no such item".to_owned(), |item| {
                    format!("an item {}", show(&items[item]))
                }),
                extra.map_or("no such item".to_owned(), |at| format!("an item {}", values[at])),
            )
        }
        (Shape::Text(parts), _) => {
            let known = parts.iter().filter_map(|it| Some((it.as_str()?, ids.get(it.as_str()?)?)));
            let known = known.map(|(symbol, id)| format!(", where {symbol} is {id}"));
            here(format!("{}{}", show(pattern), known.format("")), value.to_string())
        }
        _ => here(show(pattern), value.to_string()),
    }
}

/// Reduces `value` to the part that `pattern` speaks of, so that two runs can be compared.
///
/// Fields that the pattern does not list are dropped, each id becomes its kind (`<hold>`), a
/// `text(...)` becomes null, and unordered lists are sorted.
pub fn outline(pattern: &Value, value: &Value, ids: &Ids) -> Value {
    match (shape(pattern), value) {
        (Shape::Id(symbol), _) => Symbol::parse(symbol).map(|s| format!("<{}>", s.kind())).into(),
        (Shape::Text(_) | Shape::SomeOf(..) | Shape::Containing(_), _) => Value::Null,
        (Shape::Refined(inner, _), _) => outline(inner, value, ids),
        (Shape::Object(fields), _) => fields
            .iter()
            .map(|(key, field)| (key.clone(), outline(field, &value[key], ids)))
            .collect(),
        (Shape::OneOf(options), _) => {
            let taken = options.iter().find(|option| may_fit(option, value, ids));
            taken.map_or_else(|| value.clone(), |option| outline(option, value, ids))
        }
        (Shape::List(items) | Shape::Ascending(_, items), Value::Array(values)) => {
            items.iter().zip(values).map(|(item, value)| outline(item, value, ids)).collect()
        }
        (Shape::Unordered(items), Value::Array(values)) => (pairing(items, values, ids)
            .into_iter())
        .zip(values)
        .map(|(item, value)| item.map_or(value.clone(), |item| outline(&items[item], value, ids)))
        .sorted_by_cached_key(Value::to_string)
        .collect(),
        _ => value.clone(),
    }
}

/// A value of the pattern's form, with symbols for ids and null for what is left open.
pub fn sample(pattern: &Value) -> Value {
    match shape(pattern) {
        Shape::Plain(plain) => plain.clone(),
        Shape::Id(symbol) => symbol.into(),
        Shape::Refined(inner, _) => sample(inner),
        Shape::SomeOf(items, count) => {
            items.iter().take(count.map_or(items.len(), |it| it as usize)).map(sample).collect()
        }
        Shape::Any(_) | Shape::Absent | Shape::Text(_) => Value::Null,
        Shape::OneOf(options) => options.first().map(sample).into(),
        Shape::List(items)
        | Shape::Unordered(items)
        | Shape::Containing(items)
        | Shape::Ascending(_, items) => items.iter().map(sample).collect(),
        Shape::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), sample(field))).collect()
        }
    }
}
