//! Lists the values at the edge of what a schema allows, where apps tend to break.

use itertools::Itertools;
use serde_json::{Value, json};

use super::Shape;

/// A `maxLength` above this is not worth the bytes of testing.
const MAX_LENGTH: i64 = 100_000;
/// Longer than most columns whose length the description leaves unsaid.
const LONG: usize = 5_000;
const MAX_LISTED: usize = 100;
/// The formats that say how a text is shown, and rule no text out.
const FREE_TEXTS: [&str; 7] =
    ["password", "text", "textarea", "string", "markdown", "commonmark", "html"];

/// A value at the edge of a schema.
#[derive(Clone, Debug, PartialEq)]
pub struct Extreme {
    pub value: Value,
    pub footing: Footing,
}

/// How far the description vouches for an extreme value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Footing {
    /// It is a published bound, such as a text of `maxLength` characters.
    Bound,
    /// It is plainly valid, as a name with an apostrophe is.
    Valid,
    /// Nothing forbids it, but many a store cannot hold it. The app may refuse it.
    Open,
}

impl Shape {
    /// The extremes of a boolean, a number or a string. `usual` is a valid value to start from.
    pub fn extremes(&self, usual: &Value) -> Vec<Extreme> {
        let shape = self.without_null();
        let all = match (shape.keyword("enum").as_array(), usual) {
            (Some(listed), _) => {
                listed.iter().take(MAX_LISTED).map(|it| (Footing::Valid, it.clone())).collect()
            }
            (_, Value::Number(_)) => shape.extreme_numbers(),
            (_, Value::String(text)) => shape.extreme_texts(text),
            _ => Vec::new(),
        };
        let valid = all
            .into_iter()
            .filter(|(_, it)| !it.is_null() && it != usual && self.allows_strictly(it));
        valid
            .unique_by(|(_, it)| it.clone())
            .map(|(footing, value)| Extreme { value, footing })
            .collect()
    }

    fn extreme_numbers(&self) -> Vec<(Footing, Value)> {
        // In OpenAPI 3.0, `exclusiveMinimum` is a flag on `minimum`.
        let bound = |inclusive, exclusive, step: i64| {
            let at = self.whole(inclusive).or(self.whole(exclusive));
            let at = at.into_iter().flat_map(|it| [it, it.saturating_add(step)]).map(Value::from);
            at.chain([self.keyword(inclusive).clone()]).find(|it| it.is_number() && self.allows(it))
        };
        let ends = [
            (
                bound("minimum", "exclusiveMinimum", 1),
                vec![json!(0), json!(-1), json!(i64::from(i32::MIN) - 1)],
            ),
            (
                bound("maximum", "exclusiveMaximum", -1),
                match self.kind() {
                    Some("integer") => vec![
                        json!(i32::MAX),
                        json!(1_u64 << 31),
                        json!(i64::MAX),
                        json!(1_u64 << 63),
                    ],
                    _ => vec![json!(1_u64 << 31)],
                },
            ),
        ];
        let values = |(bound, open): (Option<Value>, Vec<Value>)| match bound {
            Some(bound) => vec![(Footing::Bound, bound)],
            None => open.into_iter().map(|it| (Footing::Open, it)).collect(),
        };
        ends.into_iter().flat_map(values).collect()
    }

    fn extreme_texts(&self, usual: &str) -> Vec<(Footing, Value)> {
        let length = |keyword| {
            self.whole(keyword).filter(|it| (0..=MAX_LENGTH).contains(it)).map(|it| it as usize)
        };
        let (least, most) = (length("minLength"), length("maxLength"));
        match self.keyword("format").as_str().filter(|it| !FREE_TEXTS.contains(it)) {
            None => {}
            // An address has rules beyond its length, so the app may refuse one. It may not cut it.
            Some("email") => return open(most.map(|it| resized(usual, it))),
            Some("uri" | "url") => {
                return open(
                    most.map(|it| format!("{:a<it$}", format!("{}/", usual.trim_end_matches('/')))),
                );
            }
            Some(_) => return Vec::new(),
        }
        let mut all = Vec::new();
        all.extend(
            [least, most].into_iter().flatten().map(|it| (Footing::Bound, resized(usual, it))),
        );
        // Some apps count bytes, where the description counts characters.
        all.extend(most.map(|it| (Footing::Valid, "é".repeat(it))));
        for odd in ["äß日😀", "'\"", "%", "_", "\\"] {
            all.push((Footing::Valid, format!("{usual}{odd}")));
        }
        all.push((Footing::Valid, "_".to_owned()));
        all.extend(
            [format!("{usual}\0a"), String::new(), resized(usual, LONG)]
                .map(|it| (Footing::Open, it)),
        );
        all.into_iter().map(|(footing, text)| (footing, text.into())).collect()
    }
}

fn open(text: Option<String>) -> Vec<(Footing, Value)> {
    text.into_iter().map(|it| (Footing::Open, it.into())).collect()
}

/// `text` with just `length` characters. It is cut or padded at its front, so that its end stays.
pub fn resized(text: &str, length: usize) -> String {
    let padding = std::iter::repeat(text.chars().next().unwrap_or('a'));
    text.chars().rev().chain(padding).take(length).collect_vec().into_iter().rev().collect()
}
