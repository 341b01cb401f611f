//! Parses JSON that an app wrote, so that the gate sees the same value as any other reader would.
//!
//! `serde_json`'s own `Value` would not do. It keeps the last of two values for one key, and takes an
//! object with the key `$serde_json::private::Number` for a number.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::text::clip;

/// The value of a JSON text. An object that gives one key two different values is an error, and
/// [`serde_json::Error::is_data`] tells that from text that is no JSON at all.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice::<Parsed>(bytes).map(Value::from)
}

enum Parsed {
    Value(Value),
    /// `serde_json` hands over a long number as a map whose one value is an owned string. It only
    /// lends the strings of the text itself, which is how the two are told apart.
    Digits(String),
}

impl From<Parsed> for Value {
    fn from(parsed: Parsed) -> Self {
        match parsed {
            Parsed::Value(value) => value,
            Parsed::Digits(digits) => digits.into(),
        }
    }
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Parser)
    }
}

struct Parser;

impl<'de> Visitor<'de> for Parser {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::Value(Value::Null))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Parsed, E> {
        Ok(Parsed::Value(flag.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Parsed, E> {
        Ok(Parsed::Value(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Parsed, E> {
        Ok(Parsed::Value(number.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Parsed, E> {
        Ok(Parsed::Value(text.into()))
    }

    fn visit_string<E>(self, digits: String) -> Result<Parsed, E> {
        Ok(Parsed::Digits(digits))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Parsed, A::Error> {
        let items = std::iter::from_fn(|| items.next_element::<Parsed>().transpose());
        items.collect::<Result<Value, _>>().map(Parsed::Value)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Parsed, A::Error> {
        let mut fields = Map::new();
        while let Some((key, parsed)) = entries.next_entry::<String, Parsed>()? {
            let value = match parsed {
                Parsed::Value(value) => value,
                Parsed::Digits(digits) => {
                    return Ok(Parsed::Value(Value::Number(
                        digits.parse().map_err(Error::custom)?,
                    )));
                }
            };
            if fields.get(&key).is_some_and(|earlier| *earlier != value) {
                return Err(Error::custom(format!("two values for the key `{}`", clip(&key, 60))));
            }
            fields.insert(key, value);
        }
        Ok(Parsed::Value(fields.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_comes_out_as_it_was_written() {
        for text in [
            r#"[null,true,-1,18446744073709551615,1.50,100000000000000000000000,"a\n",{"a":{}}]"#,
            r#"{"$serde_json::private::Number":"1"}"#,
            r#"{"$serde_json::private::Number":"\n","a":1.5}"#,
        ] {
            assert_eq!(parse(text.as_bytes()).unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_key_may_be_repeated_only_with_the_same_value() {
        assert!(parse(br#"[{"a":{"pw":"x"},"a":{}}]"#).unwrap_err().is_data());
        assert!(parse(br#"{"a":1,"a":1}"#).is_ok());
        assert!(!parse(b"<html>").unwrap_err().is_data());
    }
}
