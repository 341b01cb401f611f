//! A pattern says what the model expects, and this module matches the app's answers against it.
//!
//! A pattern is JSON. An object asks for its listed fields only, and a [`Symbol`] asks for an id.
//! An object with a key such as `$any` or `$one_of` is a matcher, for what a contract leaves open.
//!
//! A match takes a pattern, a value and the [`Ids`] known so far. It returns one `Ids` for each way
//! in which the value fits, since an unordered list may bind new symbols in several ways.

use std::cell::Cell;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::conditions::Condition;
use self::number::equal;
use crate::spec::Response;
use crate::symbol::Symbol;

mod against;
mod conditions;
mod covers;
mod explain;
mod ids;
mod number;
mod parts;
mod places;
mod text;

pub use against::objection;
pub use conditions::check_regex;
pub use explain::{difference, outline, sample, show};
pub use ids::{Id, Ids, spelt};
pub use number::order;

pub const ANY: &str = "$any";
pub const ONE_OF: &str = "$one_of";
pub const UNORDERED: &str = "$unordered";
pub const ASCENDING: &str = "$ascending";
pub const ABSENT: &str = "$absent";
pub const TEXT: &str = "$text";
pub const CONTAINING: &str = "$containing";
pub const SOME_OF: &str = "$some_of";
pub const SERVES: &str = "$serves";
/// These four hold a pattern, and demand more of the value than it does.
pub const MATCHES: &str = "$matches";
pub const BETWEEN: &str = "$between";
pub const EXACTLY: &str = "$exactly";
pub const ORDERED: &str = "$ordered";
/// The kinds of value that `anything(kind)` accepts.
pub const KINDS: [&str; 8] =
    ["value", "string", "integer", "number", "boolean", "list", "object", "timestamp"];

/// How many trial pairings one match may make before it gives up.
const FUEL: usize = 200_000;

/// The pattern for a whole response: its status, body and headers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Answer {
    /// The response may have any one of these statuses.
    pub statuses: Vec<u16>,
    /// The pattern for the body. Without it, any body fits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// A pattern for each header, by the header's name.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub headers: Map<String, Value>,
}

/// The search for a way in which a value fits ran out of budget, and so decided nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OverBudget;

impl Answer {
    pub fn new(statuses: impl IntoIterator<Item = u16>, body: Option<Value>) -> Self {
        Self { statuses: statuses.into_iter().collect(), body, headers: Map::new() }
    }

    /// Two objects to match: the header patterns, and the values of those headers in `response`.
    pub fn headers_of(&self, response: &Response) -> (Value, Value) {
        // An id in a header is text, though it may be a number elsewhere.
        let as_text = |(name, pattern): (&String, &Value)| match shape(pattern) {
            Shape::Id(_) => (name.clone(), serde_json::json!({TEXT: [pattern]})),
            _ => (name.clone(), pattern.clone()),
        };
        let have = self.headers.iter().filter_map(|(name, pattern)| {
            let text = response.header(name)?;
            let is_number = unwrapped(pattern).is_number()
                || matches!(
                    shape(pattern),
                    Shape::Any("integer" | "number") | Shape::Refined(_, Condition::Between(..))
                );
            Some((name, text.parse().ok().filter(|_| is_number).map_or(text.into(), Value::Number)))
        });
        (self.headers.iter().map(as_text).collect(), have.collect())
    }

    /// Whether every status that it allows is a 4xx or a 5xx.
    pub fn is_refusal(&self) -> bool {
        self.statuses.iter().all(|status| *status >= 400)
    }

    /// Every way in which `response` fits, as the ids known afterwards. Empty if it does not fit.
    pub fn fits(&self, response: &Response, ids: &Ids) -> Result<Vec<Ids>, OverBudget> {
        let ways = match &self.body {
            _ if !self.statuses.contains(&response.status) => Vec::new(),
            None => vec![ids.clone()],
            Some(pattern) => {
                let mut all = response.readings().map(|body| fits(pattern, body, ids));
                all.find(|it| !it.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))?
            }
        };
        if self.headers.is_empty() {
            return Ok(ways);
        }
        let (pattern, have) = self.headers_of(response);
        ways.iter().map(|ids| fits(&pattern, &have, ids)).flatten_ok().collect()
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.statuses.as_slice() {
            [first, .., last] if self.statuses.len() > 8 => write!(f, "{first} to {last}")?,
            few => write!(f, "{}", few.iter().format(" or "))?,
        }
        self.body.iter().try_for_each(|body| write!(f, " {}", show(body)))?;
        self.headers.iter().try_for_each(|(name, it)| write!(f, ", {name}: {}", show(it)))
    }
}

/// The top level of a pattern, decoded from its JSON form.
enum Shape<'a> {
    Plain(&'a Value),
    Id(&'a str),
    Any(&'a str),
    Absent,
    Text(&'a [Value]),
    OneOf(&'a [Value]),
    List(&'a [Value]),
    Unordered(&'a [Value]),
    Ascending(&'a str, &'a [Value]),
    Object(&'a Map<String, Value>),
    /// A list with these items and maybe more, in any order.
    Containing(&'a [Value]),
    /// A list of some of these items, in any order, and this many if that is given.
    SomeOf(&'a [Value], Option<u64>),
    Refined(&'a Value, Condition<'a>),
}

/// The pattern within any `serves(...)`, which makes no difference to a match.
fn unwrapped(pattern: &Value) -> &Value {
    match pattern.as_object().and_then(|it| it.iter().next()) {
        Some((key, inner)) if key == SERVES => unwrapped(inner),
        _ => pattern,
    }
}

fn shape(pattern: &Value) -> Shape<'_> {
    match pattern {
        Value::String(text) if Symbol::is_spelling(text) => Shape::Id(text),
        Value::Array(items) => Shape::List(items),
        Value::Object(fields) => match fields.iter().next().map(|(key, v)| (key.as_str(), v)) {
            Some((ANY, Value::String(kind))) => Shape::Any(kind),
            Some((ABSENT, _)) => Shape::Absent,
            Some((TEXT, Value::Array(parts))) => Shape::Text(parts),
            Some((ONE_OF, Value::Array(options))) => Shape::OneOf(options),
            Some((UNORDERED, Value::Array(items))) => Shape::Unordered(items),
            Some((ASCENDING, Value::Array(items))) => {
                Shape::Ascending(pattern["by"].as_str().unwrap_or_default(), items)
            }
            Some((SERVES, inner)) => shape(inner),
            Some((CONTAINING, Value::Array(items))) => Shape::Containing(items),
            Some((SOME_OF, Value::Array(items))) => Shape::SomeOf(items, pattern["count"].as_u64()),
            Some((MATCHES, inner)) => Shape::Refined(
                inner,
                Condition::Matches(pattern["regex"].as_str().unwrap_or_default()),
            ),
            Some((BETWEEN, inner)) => {
                Shape::Refined(inner, Condition::Between(&pattern["low"], &pattern["high"]))
            }
            Some((EXACTLY, inner)) => Shape::Refined(inner, Condition::NoOtherFields),
            Some((ORDERED, inner)) => Shape::Refined(
                inner,
                Condition::Sorted(pattern["by"].as_array().map_or(&[], Vec::as_slice)),
            ),
            _ => Shape::Object(fields),
        },
        _ => Shape::Plain(pattern),
    }
}

/// Every way in which `value` fits `pattern`, as the ids known afterwards.
pub fn fits(pattern: &Value, value: &Value, ids: &Ids) -> Result<Vec<Ids>, OverBudget> {
    let mut search = Search::new();
    let ways = search.ways(pattern, value, ids)?;
    if search.gave_up_on_a_text.get() { Err(OverBudget) } else { Ok(ways) }
}

/// Whether the pattern holds an id that the app has not shown yet.
fn is_open(pattern: &Value, ids: &Ids) -> bool {
    match pattern {
        Value::String(text) => Symbol::is_spelling(text) && ids.get(text).is_none(),
        Value::Array(items) => items.iter().any(|item| is_open(item, ids)),
        Value::Object(fields) => fields.values().any(|field| is_open(field, ids)),
        _ => false,
    }
}

/// Whether `value` fits, if any id will do for one that is not known yet.
fn may_fit(pattern: &Value, value: &Value, ids: &Ids) -> bool {
    Search::new().may_fit(pattern, value, ids)
}

/// Whether an object may be without the field that this pattern is for.
fn may_lack(pattern: &Value) -> bool {
    match shape(pattern) {
        Shape::OneOf(options) => options.iter().any(may_lack),
        other => matches!(other, Shape::Absent),
    }
}

/// For each value, the index of an item that it may fit. As many as possible have one.
fn pairing(items: &[Value], values: &[Value], ids: &Ids) -> Vec<Option<usize>> {
    pairing_by(items, values, |item, value| may_fit(item, value, ids))
}

/// A maximum bipartite matching: for each value, the index of the item that it is paired with.
fn pairing_by(
    items: &[Value],
    values: &[Value],
    fits: impl Fn(&Value, &Value) -> bool,
) -> Vec<Option<usize>> {
    type Pairs = [Option<usize>];
    fn place(
        item: usize,
        pairs: &mut Pairs,
        tried: &mut [bool],
        fit: &dyn Fn(usize, usize) -> bool,
    ) -> bool {
        if let Some(free) = (0..pairs.len()).find(|at| pairs[*at].is_none() && fit(item, *at)) {
            pairs[free] = Some(item);
            return true;
        }
        for at in 0..pairs.len() {
            let Some(other) = pairs[at].filter(|_| !tried[at] && fit(item, at)) else { continue };
            tried[at] = true;
            if place(other, pairs, tried, fit) {
                pairs[at] = Some(item);
                return true;
            }
        }
        false
    }
    let mut pairs = vec![None; values.len()];
    let fit = |item: usize, at: usize| fits(&items[item], &values[at]);
    for item in 0..items.len() {
        place(item, &mut pairs, &mut vec![false; values.len()], &fit);
    }
    pairs
}

/// One match in progress, with the number of trials that it has left.
struct Search {
    fuel: usize,
    gave_up_on_a_text: Cell<bool>,
}

impl Search {
    fn new() -> Self {
        Self { fuel: FUEL, gave_up_on_a_text: Cell::new(false) }
    }

    /// The first `wanted` ways in which `text` is `parts` in a row.
    fn text(&self, parts: &[Value], text: &str, ids: &Ids, wanted: usize) -> Vec<Ids> {
        text::ways(parts, text, ids, wanted).unwrap_or_else(|OverBudget| {
            self.gave_up_on_a_text.set(true);
            Vec::new()
        })
    }

    /// Whether `value` fits, if any id will do for one that is not known yet.
    fn may_fit(&self, pattern: &Value, value: &Value, ids: &Ids) -> bool {
        let length = value.as_array().map(Vec::len);
        let paired = |items: &[Value]| {
            let pairs =
                pairing_by(items, value.as_array()?, |item, value| self.may_fit(item, value, ids));
            Some(pairs.iter().flatten().count())
        };
        let in_order = |items: &[Value]| {
            value.as_array().is_some_and(|values| {
                values.len() == items.len()
                    && items.iter().zip(values).all(|(p, v)| self.may_fit(p, v, ids))
            })
        };
        match shape(pattern) {
            Shape::Plain(plain) => equal(plain, value),
            Shape::Id(symbol) => ids.get(symbol).is_none_or(|id| id.is(value)),
            Shape::Absent => false,
            Shape::Text(parts) => {
                value.as_str().is_some_and(|it| !self.text(parts, it, ids, 1).is_empty())
            }
            Shape::Any(kind) => is_of_kind(kind, value),
            Shape::OneOf(options) => options.iter().any(|option| self.may_fit(option, value, ids)),
            Shape::List(items) => in_order(items),
            Shape::Ascending(key, items) => in_order(items) && rises(key, value),
            Shape::Unordered(items) => length == Some(items.len()) && paired(items) == length,
            Shape::Containing(items) => paired(items) == Some(items.len()),
            Shape::SomeOf(items, count) => {
                length.is_some_and(|it| count.is_none_or(|count| count == it as u64))
                    && paired(items) == length
            }
            Shape::Refined(inner, condition) => {
                self.may_fit(inner, value, ids) && condition.holds(inner, value)
            }
            Shape::Object(fields) => value.as_object().is_some_and(|have| {
                fields.iter().all(|(key, field)| {
                    have.get(key).map_or_else(|| may_lack(field), |v| self.may_fit(field, v, ids))
                })
            }),
        }
    }

    fn ways(&mut self, pattern: &Value, value: &Value, ids: &Ids) -> Result<Vec<Ids>, OverBudget> {
        self.fuel = self.fuel.checked_sub(1).ok_or(OverBudget)?;
        if !self.may_fit(pattern, value, ids) {
            return Ok(Vec::new());
        }
        if !is_open(pattern, ids) {
            return Ok(vec![ids.clone()]);
        }
        let values = value.as_array().map_or(&[][..], Vec::as_slice);
        let ways = match shape(pattern) {
            Shape::Refined(inner, _) => self.ways(inner, value, ids)?,
            Shape::Plain(_) | Shape::Any(_) | Shape::Absent => vec![ids.clone()],
            Shape::Id(symbol) => ids.with(symbol, Id::Json(value.clone())).into_iter().collect(),
            Shape::Text(parts) => {
                self.text(parts, value.as_str().unwrap_or_default(), ids, usize::MAX)
            }
            Shape::OneOf(options) => options
                .iter()
                .map(|option| self.ways(option, value, ids))
                .flatten_ok()
                .try_collect()?,
            Shape::List(items) | Shape::Ascending(_, items) => {
                self.all(items.iter().zip(values), ids)?
            }
            Shape::Object(fields) => {
                self.all(fields.iter().filter_map(|(key, p)| Some((p, value.get(key)?))), ids)?
            }
            Shape::Unordered(items) | Shape::Containing(items) => {
                let open = items.iter().filter(|item| is_open(item, ids));
                self.unordered(
                    open.map(|item| values.iter().map(move |it| (item, it))),
                    pattern,
                    value,
                    ids,
                )?
            }
            Shape::SomeOf(items, _) => self.unordered(
                values.iter().map(|it| items.iter().map(move |item| (item, it))),
                pattern,
                value,
                ids,
            )?,
        };
        Ok(ways.into_iter().unique().collect())
    }

    fn all<'a>(
        &mut self,
        pairs: impl Iterator<Item = (&'a Value, &'a Value)>,
        ids: &Ids,
    ) -> Result<Vec<Ids>, OverBudget> {
        let mut ways = vec![ids.clone()];
        for (pattern, value) in pairs {
            ways =
                ways.iter().map(|ids| self.ways(pattern, value, ids)).flatten_ok().try_collect()?;
        }
        Ok(ways)
    }

    /// Matches a list whose order is open. It binds new ids from one pair of an item and a value out of
    /// each of the `choices`, then keeps the bindings under which the whole list still fits.
    fn unordered<'a>(
        &mut self,
        choices: impl Iterator<Item = impl Iterator<Item = (&'a Value, &'a Value)> + Clone>,
        pattern: &Value,
        value: &Value,
        ids: &Ids,
    ) -> Result<Vec<Ids>, OverBudget> {
        let mut ways = vec![ids.clone()];
        for pairs in choices {
            let trials = ways.iter().cartesian_product(pairs);
            let found: Vec<Ids> = trials
                .map(|(ids, (item, value))| self.ways(item, value, ids))
                .flatten_ok()
                .try_collect()?;
            ways = found.into_iter().unique().collect();
        }
        ways.retain(|ids| self.may_fit(pattern, value, ids));
        Ok(ways)
    }
}

fn is_of_kind(kind: &str, value: &Value) -> bool {
    match kind {
        "string" => value.is_string(),
        "integer" => number::is_whole(value),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "list" => value.is_array(),
        "object" => value.is_object(),
        "timestamp" => value.as_str().is_some_and(|it| crate::has_format(it, "date-time")),
        _ => true,
    }
}

/// Whether the field `key` rises strictly from each item of `list` to the next.
fn rises(key: &str, list: &Value) -> bool {
    list.as_array()
        .into_iter()
        .flatten()
        .tuple_windows()
        .all(|(a, b)| order(&a[key], &b[key]).is_lt())
}

#[cfg(test)]
mod tests;
