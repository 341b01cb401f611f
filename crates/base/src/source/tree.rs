//! Reads YAML or JSON into a JSON value, within limits that neither parser sets.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

pub const MAX_DEPTH: usize = 100;
/// What the values may weigh once every alias has been spelt out.
const MAX_WEIGHT: usize = 256 << 20;
const NODE_WEIGHT: usize = 100;
/// How serde_json hands over a number that no primitive holds.
const EXACT_NUMBER: &str = "$serde_json::private::Number";

pub const REPEATED: &str = "a key comes twice";
pub const TOO_DEEP: &str = "this is nested more than 100 levels deep";
pub const TOO_HEAVY: &str = "with its aliases spelt out, the file has too many values";

pub fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Value, D::Error> {
    Node { depth: 0, weight: &Cell::new(0) }.deserialize(from)
}

#[derive(Clone, Copy)]
struct Node<'a> {
    depth: usize,
    weight: &'a Cell<usize>,
}

impl Node<'_> {
    fn weigh<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.weight.set(self.weight.get() + bytes);
        if self.weight.get() > MAX_WEIGHT { Err(E::custom(TOO_HEAVY)) } else { Ok(()) }
    }

    fn inner<E: Error>(self) -> Result<Self, E> {
        let inner = Self { depth: self.depth + 1, ..self };
        if inner.depth > MAX_DEPTH { Err(E::custom(TOO_DEEP)) } else { Ok(inner) }
    }
}

fn number<E: Error>(text: impl ToString) -> Result<Value, E> {
    let number = text.to_string().parse::<Number>();
    number.map(Value::Number).map_err(|_| E::custom("this number has no counterpart in JSON"))
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        self.weigh(NODE_WEIGHT)?;
        from.deserialize_any(self)
    }
}

macro_rules! numbers {
    ($($visit:ident: $kind:ty),*) => {
        $(fn $visit<E: Error>(self, value: $kind) -> Result<Value, E> {
            number(format_args!("{value:?}"))
        })*
    };
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a `!tag`")
    }

    numbers!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.weigh(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        std::iter::from_fn(|| access.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let (inner, mut object) = (self.inner()?, Map::new());
        while let Some((key, value)) = access.next_entry_seed(inner, inner)? {
            let key = match (key, &value) {
                (Value::String(key), Value::String(text)) if key == EXACT_NUMBER => {
                    return number(text);
                }
                (Value::String(key), _) => key,
                (other, _) => other.to_string(),
            };
            if object.insert(key, value).is_some() {
                return Err(A::Error::custom(REPEATED));
            }
        }
        let merged = match object.shift_remove("<<") {
            Some(Value::Array(all)) => all,
            one => one.into_iter().collect(),
        };
        for part in merged {
            let Value::Object(part) = part else {
                return Err(A::Error::custom("`<<` takes a mapping, or a list of them"));
            };
            part.into_iter().for_each(|(key, value)| _ = object.entry(key).or_insert(value));
        }
        Ok(object.into())
    }
}
