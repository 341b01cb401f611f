//! The values that a call sends: JSON, in which any leaf may be a [`Symbol`].

use std::fmt;

use blindgate_base::text::clip;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::symbol::Symbol;

/// From this many characters, or this many items, a card writes a repetition as a product: `"x" * 300`.
const REPEATED_CHARACTERS: usize = 41;
const REPEATED_ITEMS: usize = 5;
/// The longest unit whose repetition is looked for.
const LONGEST_UNIT: usize = 16;

/// A value in a request. It is stored as JSON, with each symbol as its spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub enum Term {
    /// Null, a boolean, a number or a string.
    Plain(Value),
    Id(Symbol),
    List(Vec<Term>),
    Object(Fields),
}

/// The fields of an object, or the arguments of a call. A field that is left out has no entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Map<String, Value>", into = "Map<String, Value>")]
pub struct Fields(Vec<(String, Term)>);

impl Term {
    pub const NULL: Self = Self::Plain(Value::Null);

    pub fn text(text: &str) -> Self {
        Self::Plain(text.into())
    }

    pub fn as_plain(&self) -> Option<&Value> {
        if let Self::Plain(value) = self { Some(value) } else { None }
    }

    pub fn as_id(&self) -> Option<&Symbol> {
        if let Self::Id(symbol) = self { Some(symbol) } else { None }
    }

    /// Whether this is a string, and no id.
    pub fn is_text(&self) -> bool {
        self.as_plain().is_some_and(Value::is_string)
    }

    /// The plain values and the ids in it, at any depth.
    pub fn leaves(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        match self {
            Self::List(items) => Box::new(items.iter().flat_map(Self::leaves)),
            Self::Object(fields) => Box::new(fields.leaves()),
            leaf => Box::new(std::iter::once(leaf)),
        }
    }

    /// The same tree, with each leaf that `new` gives a value for replaced.
    pub fn replaced(&self, new: &impl Fn(&Self) -> Option<Self>) -> Self {
        match self {
            Self::List(items) => Self::List(items.iter().map(|it| it.replaced(new)).collect()),
            Self::Object(fields) => Self::Object(fields.replaced(new)),
            leaf => new(leaf).unwrap_or_else(|| leaf.clone()),
        }
    }

    /// The parts one step below it, each with its name or index.
    pub fn parts(&self) -> Vec<(String, &Self)> {
        match self {
            Self::List(items) => {
                items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
            }
            Self::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
            _ => Vec::new(),
        }
    }

    /// The same tree, with `new` at the end of `path`.
    pub fn with_at(&self, path: &[String], new: &Self) -> Self {
        let Some((step, rest)) = path.split_first() else { return new.clone() };
        let part = |(own, it): (String, &Self)| {
            let part = if own == *step { it.with_at(rest, new) } else { it.clone() };
            (own, part)
        };
        let parts = self.parts().into_iter().map(part);
        match self {
            Self::List(_) => Self::List(parts.map(|(_, it)| it).collect()),
            Self::Object(_) => Self::Object(parts.collect()),
            leaf => leaf.clone(),
        }
    }

    /// The JSON to send. `id` gets each symbol, with the JSON pointer to its place after `at`.
    pub fn resolved<E>(
        &self,
        at: &str,
        id: &impl Fn(&Symbol, &str) -> Result<Value, E>,
    ) -> Result<Value, E> {
        match self {
            Self::Plain(value) => Ok(value.clone()),
            Self::Id(symbol) => id(symbol, at),
            Self::List(items) => items
                .iter()
                .enumerate()
                .map(|(index, it)| it.resolved(&pointer(at, &index.to_string()), id))
                .collect(),
            Self::Object(fields) => fields
                .iter()
                .map(|(key, it)| Ok((key, it.resolved(&pointer(at, key), id)?)))
                .collect(),
        }
    }
}

/// The JSON pointer one `step` below `at`.
pub fn pointer(at: &str, step: &str) -> String {
    format!("{at}/{}", step.replace('~', "~0").replace('/', "~1"))
}

/// The steps of a JSON pointer.
pub fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|it| it.replace("~1", "/").replace("~0", "~"))
}

impl Fields {
    pub fn get(&self, key: &str) -> Option<&Term> {
        self.iter().find(|(own, _)| *own == key).map(|(_, value)| value)
    }

    /// Gives the field `key` a value, or with `None` leaves it out.
    pub fn set(&mut self, key: &str, value: Option<Term>) {
        match (self.0.iter().position(|(own, _)| own == key), value) {
            (Some(at), Some(value)) => self.0[at].1 = value,
            (Some(at), None) => _ = self.0.remove(at),
            (None, value) => self.0.extend(value.map(|it| (key.to_owned(), it))),
        }
    }

    /// A copy in which the field `key` is [set](Self::set).
    pub fn with(&self, key: &str, value: Option<Term>) -> Self {
        let mut fields = self.clone();
        fields.set(key, value);
        fields
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Term)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Term> {
        self.0.iter().flat_map(|(_, value)| value.leaves())
    }

    pub fn replaced(&self, new: &impl Fn(&Term) -> Option<Term>) -> Self {
        self.iter().map(|(key, value)| (key.clone(), value.replaced(new))).collect()
    }
}

impl FromIterator<(String, Term)> for Fields {
    fn from_iter<I: IntoIterator<Item = (String, Term)>>(fields: I) -> Self {
        Self(fields.into_iter().collect())
    }
}

impl From<Map<String, Value>> for Fields {
    fn from(fields: Map<String, Value>) -> Self {
        fields.into_iter().map(|(key, value)| (key, value.into())).collect()
    }
}

impl From<Fields> for Map<String, Value> {
    fn from(fields: Fields) -> Self {
        fields.0.into_iter().map(|(key, value)| (key, value.into())).collect()
    }
}

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => Self::Object(fields.into()),
            plain => plain.as_str().and_then(Symbol::parse).map_or(Self::Plain(plain), Self::Id),
        }
    }
}

impl From<Term> for Value {
    fn from(term: Term) -> Self {
        match term {
            Term::Plain(value) => value,
            Term::Id(symbol) => symbol.as_str().into(),
            Term::List(items) => items.into_iter().collect(),
            Term::Object(fields) => Self::Object(fields.into()),
        }
    }
}

/// `items` as a sum of pieces that `show` writes, in which each repetition of `least` items or more is a product.
fn with_products<T: PartialEq>(items: &[T], least: usize, show: impl Fn(&[T]) -> String) -> String {
    let (mut pieces, mut written, mut at) = (Vec::new(), 0, 0);
    while at < items.len() {
        let rest = &items[at..];
        let repeats = (1..=LONGEST_UNIT.min(rest.len() / 2))
            .map(|unit| (unit, rest.chunks(unit).take_while(|it| *it == &rest[..unit]).count()));
        let Some((unit, times)) =
            { repeats }.find(|(unit, times)| *times > 2 && unit * times >= least)
        else {
            at += 1;
            continue;
        };
        pieces.extend((written < at).then(|| show(&items[written..at])));
        pieces.push(format!("{} * {times}", show(&rest[..unit])));
        at += unit * times;
        written = at;
    }
    pieces.extend((written < at || items.is_empty()).then(|| show(&items[written..])));
    pieces.join(" + ")
}

/// The whole value, as a card shows it.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: String| clip(&Value::String(text).to_string(), usize::MAX);
        match self {
            Self::Plain(Value::String(text)) => {
                let show = |it: &[char]| quoted(it.iter().collect());
                f.write_str(&with_products(&text.chars().collect_vec(), REPEATED_CHARACTERS, show))
            }
            Self::Plain(plain) => plain.fmt(f),
            Self::Id(symbol) => symbol.fmt(f),
            Self::List(items) => {
                let show = |it: &[Self]| format!("[{}]", it.iter().format(","));
                f.write_str(&with_products(items, REPEATED_ITEMS, show))
            }
            Self::Object(fields) => {
                let fields = fields.iter().map(|(key, it)| format!("{}:{it}", quoted(key.clone())));
                write!(f, "{{{}}}", fields.format(","))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_shows_whole_and_a_long_repetition_as_a_product() {
        let prose = "Dinner at the harbour, with the tip and the taxi back to the hotel";
        for (value, shown) in [
            (json!(prose), format!("\"{prose}\"")),
            (json!(""), r#""""#.to_owned()),
            (
                json!(format!("a{}@b.org", "x".repeat(250))),
                r#""a" + "x" * 250 + "@b.org""#.to_owned(),
            ),
            (json!("é\u{202e}".repeat(30)), r#""é\u{202e}" * 30"#.to_owned()),
            (json!({"ids": [1, 2, 3, 4, 5, 6]}), r#"{"ids":[1,2,3,4,5,6]}"#.to_owned()),
            (json!([1, 7, 7, 7, 7, 7]), "[1] + [7] * 5".to_owned()),
            (json!([]), "[]".to_owned()),
        ] {
            assert_eq!(Term::from(value).to_string(), shown);
        }
    }
}
