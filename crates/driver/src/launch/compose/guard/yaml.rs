//! Reads an app's Compose file within tight limits, and writes it again in a form that has only one
//! reading.
//!
//! Compose gets what we wrote, never the original, so no key can hide in a difference between its
//! parser and ours.

use std::fmt::Write;

use blindgate_base::source::yaml::{Dialect, Node, Value};
use blindgate_base::source::{BadInput, Source};

/// Only Compose's own two tags are allowed. Another, such as `!!binary`, could disguise a key.
const COMPOSE_FILE: Dialect = Dialect {
    max_depth: 32,
    max_weight: 2 << 20,
    node_weight: 32,
    allows_tag: |name| matches!(name, "!reset" | "!override"),
    key_name: |key| match key.value {
        Value::Scalar { text, .. } => Some(text),
        _ => None,
    },
};

/// Reads every document of the file called `name`, because Compose acts on them all.
pub fn parse(name: &str, text: &str) -> Result<Vec<Node>, BadInput> {
    Source::new(name, text).documents(&COMPOSE_FILE)
}

/// Appends `node` to `out` in a form close to JSON. Tags stay, and so do bare words such as `1` or
/// `yes`, whose type Compose is left to decide.
pub fn write(node: &Node, out: &mut String) {
    if let Some(tag) = &node.tag {
        out.extend([tag, " "]);
    }
    let bare = |text: &str| {
        text != "-" && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c))
    };
    match &node.value {
        _ if node.is_null() => out.push_str("null"),
        Value::Scalar { text, plain: true } if bare(text) => out.push_str(text),
        Value::Scalar { text, .. } => quote(text, out),
        Value::List(items) => {
            out.push('[');
            for item in items {
                write(item, out);
                out.push_str(", ");
            }
            out.push(']');
        }
        Value::Map(entries) => {
            out.push('{');
            for (key, node) in entries {
                quote(key, out);
                out.push_str(": ");
                write(node, out);
                out.push_str(", ");
            }
            out.push('}');
        }
    }
}

/// Appends `text` in quotes and in printable ASCII, since YAML's versions disagree on which other
/// characters end a line.
fn quote(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            ' '..='~' if c != '"' && c != '\\' => out.push(c),
            _ => _ = write!(out, "\\U{:08x}", u32::from(c)),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> Result<String, BadInput> {
        let mut out = String::new();
        parse("a", text)?.iter().for_each(|document| write(document, &mut out));
        Ok(out)
    }

    #[test]
    fn merges_are_applied_and_types_and_tags_kept() {
        let text = "x: &x {a: 1, b: '2'}\ny: {<<: *x, a: !reset , c: 80:80} # \u{2028}d: hidden";
        assert_eq!(
            rewritten(text).unwrap(),
            r#"{"x": {"a": 1, "b": "2", }, "y": {"a": !reset null, "c": "80:80", "b": "2", }, }"#
        );
    }

    #[test]
    fn what_would_not_end_is_refused() {
        let mut bomb = "a0: &a0 x\n".to_owned();
        for n in 1..30 {
            bomb += &format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1);
        }
        for text in [&bomb, &"- ".repeat(1000), "a: &a [*a]"] {
            assert!(rewritten(text).is_err());
        }
        assert_eq!(rewritten("a: 1\nb: 2\na: 3").unwrap_err().line(), Some(3));
    }

    #[test]
    fn fuzz_causes_no_panic() {
        let good = "a: &a {b: [1, '2']}\nc:\n  <<: *a\n  d: !reset null\n---\ne: |\n  f\n";
        blindgate_testkit::fuzz::survives(good, |text| parse("a", text).is_ok());
    }
}
