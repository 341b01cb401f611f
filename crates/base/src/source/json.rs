//! Turns a YAML or JSON file of a verifier into a JSON value, and finds a value's line again.

use std::fmt::Display;

use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_json::{Number, Value as Json};

use super::yaml::{Dialect, Node, Value, spells_null};
use super::{BadInput, Source};
use crate::text::clip;

/// Standard tags such as `!!binary` are allowed, and an application's own such as `!include` are
/// not. A key that is no string is named by its JSON, so `200` becomes `"200"`.
const VERIFIER_FILE: Dialect = Dialect {
    max_depth: 100,
    max_weight: 300_000_000,
    node_weight: 100,
    allows_tag: |name| name.starts_with("!!") || !name.starts_with('!'),
    key_name: |key| match to_json(key, Syntax::Yaml).ok()? {
        Json::String(name) => Some(name),
        other => Some(other.to_string()),
    },
};

/// The language that a file is written in, which decides how its numbers are read.
#[derive(Clone, Copy)]
enum Syntax {
    /// Every number keeps its digits, so `1.50` stays `1.50`.
    Json,
    /// An integer of up to 128 bits is exact, and any other number is rounded to a double.
    Yaml,
}

impl Source {
    /// The file's one document as JSON, with merge keys applied and every key as text.
    pub fn yaml(&self) -> Result<Json, BadInput> {
        let (documents, syntax) = self.trees()?;
        let mut documents = documents.into_iter();
        let Some(top) = documents.next() else { return Ok(Json::Null) };
        if let Some(second) = documents.next() {
            let problem = "a second YAML document begins here";
            return Err(self.error(second.line, problem, "write one YAML document"));
        }
        to_json(top, syntax).map_err(|(line, text)| {
            let problem = format!("`{}` has no counterpart in JSON", clip(&text, 100));
            self.error(line, problem, "correct the value, or write it as text in quotes")
        })
    }

    /// An error on the line of the value at the JSON `pointer`, or of its nearest parent.
    pub fn error_at(&self, pointer: &str, problem: impl Display, remedy: impl Display) -> BadInput {
        let mut documents = self.trees().map(|(documents, _)| documents).unwrap_or_default();
        let (mut node, mut line) = (documents.first_mut(), 1);
        for step in pointer.split('/').skip(1) {
            node = node.and_then(|parent| match parent {
                Node { value: Value::List(items), .. } => {
                    items.get_mut(step.parse::<usize>().ok()?)
                }
                _ => parent.get_mut(&step.replace("~1", "/").replace("~0", "~")),
            });
            line = node.as_ref().map_or(line, |node| node.line);
        }
        self.error(line, problem, remedy)
    }

    /// The file's documents, and the language that they are written in.
    fn trees(&self) -> Result<(Vec<Node>, Syntax), BadInput> {
        match serde_json::from_str::<IgnoredAny>(&self.text) {
            Ok(_) => {
                // JSON is YAML, except that its strings may hold these characters unescaped.
                let raw = |c: &char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
                let escaped = self.text.chars().filter(raw).unique().fold(self.clone(), |it, c| {
                    Self::new(it.path, &it.text.replace(c, &format!("\\u{:04x}", u32::from(c))))
                });
                Ok((escaped.documents(&VERIFIER_FILE)?, Syntax::Json))
            }
            Err(error) if self.path.extension().is_some_and(|it| it == "json") => {
                Err(self.error(error.line(), error, "write plain JSON, without comments"))
            }
            Err(_) => Ok((self.documents(&VERIFIER_FILE)?, Syntax::Yaml)),
        }
    }
}

/// The error holds the line and the text of a scalar such as `.inf` or `!!int ten`.
fn to_json(node: Node, syntax: Syntax) -> Result<Json, (usize, String)> {
    let (text, plain) = match node.value {
        Value::Scalar { text, plain } => (text, plain),
        Value::List(items) => return items.into_iter().map(|it| to_json(it, syntax)).collect(),
        Value::Map(entries) => {
            return entries.into_iter().map(|(key, it)| Ok((key, to_json(it, syntax)?))).collect();
        }
    };
    let null = || spells_null(&text).then_some(Json::Null);
    let typed = match (node.tag.as_deref(), syntax) {
        (None, Syntax::Json) if plain => text.parse().ok(),
        (None, Syntax::Yaml) if plain && is_infinite_or_nan(&text) => None,
        (None, Syntax::Yaml) if plain && !has_leading_zero(&text) => {
            let typed = null().or_else(|| boolean(&text)).or_else(|| integer(&text));
            return Ok(typed.or_else(|| float(&text)).unwrap_or(Json::String(text)));
        }
        (Some("!!null"), _) => null(),
        (Some("!!bool"), _) => boolean(&text),
        (Some("!!int"), _) => integer(&text),
        (Some("!!float"), _) => float(&text),
        _ => return Ok(Json::String(text)),
    };
    typed.ok_or((node.line, text))
}

fn boolean(text: &str) -> Option<Json> {
    match text {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => None,
    }
}

fn integer(text: &str) -> Option<Json> {
    let (digits, radix) = match unsigned(text).split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ => (unsigned(text), 10),
    };
    let size = u128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let number = match text.starts_with('-') {
        true => Number::from_i128(0_i128.checked_sub_unsigned(size)?),
        false => Number::from_u128(size),
    };
    number.map(Json::Number)
}

fn float(text: &str) -> Option<Json> {
    format!("{:?}", text.parse::<f64>().ok()?).parse().ok()
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

/// Digits such as `007` are text, since YAML's versions disagree on whether they are octal.
fn has_leading_zero(text: &str) -> bool {
    matches!(unsigned(text).as_bytes(), [b'0', rest @ ..]
        if !rest.is_empty() && rest.iter().all(u8::is_ascii_digit))
}

fn is_infinite_or_nan(text: &str) -> bool {
    matches!(unsigned(text), ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_comment_needs_no_space_after_a_quote_or_a_bracket() {
        let source = Source::new("a", "é: \"b\"#c\nd: [1]# e\nf: g#h\n");
        assert_eq!(source.yaml().unwrap(), serde_json::json!({"é": "b", "d": [1], "f": "g#h"}));
    }

    #[test]
    fn merges_apply_and_numeric_keys_become_text() {
        let source = Source::new("a", "a: &a {200: ok}\nb: {<<: *a, x: 1.5}");
        assert_eq!(source.yaml().unwrap()["b"], json!({"200": "ok", "x": 1.5}));
    }

    #[test]
    fn json_that_is_no_yaml_is_read_and_big_numbers_stay_exact() {
        let json = Source::new("a", "{\n\t\"a\": \"\\ud83d\\ude00\", \"b\": 1.50}").yaml().unwrap();
        assert_eq!(json.to_string(), r#"{"a":"😀","b":1.50}"#);
        let odd = json!({"k".repeat(3000): "\u{7f}\u{80}\u{ffff}"});
        assert_eq!(Source::new("a", &odd.to_string()).yaml().unwrap(), odd);
        let yaml = Source::new("a", "a: 18446744073709552000").yaml().unwrap();
        assert_eq!(yaml["a"].to_string(), "18446744073709552000");
        let twice = Source::new("a.json", "{\"a\": 1,\n\"a\": 2}").yaml().unwrap_err();
        assert_eq!(twice.to_string(), "a.json:2: the key `a` comes twice");
    }

    #[test]
    fn a_scalar_gets_its_type_from_its_spelling_or_its_tag() {
        let text = "[~, True, no, -0x1f, 007, 1e3, nan, '1', !!str 1, !!int '1', !!binary aGk=]";
        let expected = json!([null, true, "no", -31, "007", 1000.0, "nan", "1", "1", 1, "aGk="]);
        assert_eq!(Source::new("a", text).yaml().unwrap(), expected);
        for refused in ["b: .inf", "b: !!int ten", "b: !include c", "--- b"] {
            let error = Source::new("a", &format!("a: 1\n{refused}")).yaml().unwrap_err();
            assert_eq!(error.line(), Some(2), "{refused}");
        }
    }

    #[test]
    fn brackets_and_quotes_may_be_indented_as_loosely_as_other_tools_allow() {
        let source = Source::new("a", "a:\n  b: [\n    'c'\n  ]\n  d: 'e\n  f'");
        assert_eq!(source.yaml().unwrap(), json!({"a": {"b": ["c"], "d": "e f"}}));
    }

    #[test]
    fn what_is_too_deep_or_grows_too_much_is_refused() {
        let problem = |text: &str| Source::new("a", text).yaml().unwrap_err().problem;
        let (open, close) = ("[".repeat(200_000), "]".repeat(200_000));
        for text in [format!("{open}{close}"), format!("a: {open}"), "- ".repeat(200)] {
            assert_eq!(problem(&text), "this is nested more than 100 levels deep");
        }
        let bomb = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(300));
        assert_eq!(
            problem(&bomb),
            "the file has too many values: the limit is 3000000, with its aliases spelt out"
        );
        assert!(Source::new("a", &format!("a: '{open}'")).yaml().is_ok());
    }
}
