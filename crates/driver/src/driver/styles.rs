//! Writes a value as a parameter or a field of a form, in each of OpenAPI's styles.

use blindgate_contract::Style;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Makes a name or a value safe for its place, as [`in_url`] does.
pub(super) type Escape = fn(&str) -> String;

pub(super) fn in_url(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A string without its quotes, and any other value as JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The names and texts that stand for `value`. The signs between its parts are not escaped, so that a
/// server can tell them from the same signs within a part.
pub(super) fn spell(
    name: &str,
    style: Style,
    value: &Value,
    escape: Escape,
) -> Vec<(String, String)> {
    let text = |value: &Value| escape(&plain(value));
    // A list's items, or an object's keys and values with `between` them.
    let joined = |sign: &str, between: &str| match value {
        Value::Array(items) => items.iter().map(text).join(sign),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| escape(key) + between + &text(it)).join(sign)
        }
        other => text(other),
    };
    let whole = match (style, value) {
        (Style::Json, _) => escape(&value.to_string()),
        (Style::Joined(','), _) => joined(",", ","),
        (Style::Joined(sign), _) => joined(&escape(&sign.to_string()), &escape(&sign.to_string())),
        (Style::Pairs, _) => joined(",", "="),
        (Style::Label { explode: false }, _) => format!(".{}", joined(",", ",")),
        (Style::Label { explode: true }, _) => format!(".{}", joined(".", "=")),
        (Style::Matrix { explode }, _) => {
            let pairs = spell(
                name,
                if explode { Style::Exploded } else { Style::Joined(',') },
                value,
                escape,
            );
            pairs
                .iter()
                .map(
                    |(name, text)| {
                        if text.is_empty() { format!(";{name}") } else { format!(";{name}={text}") }
                    },
                )
                .join("")
        }
        (Style::Deep, Value::Object(fields)) => {
            return fields
                .iter()
                .flat_map(|(key, it)| spell(&format!("{name}[{key}]"), style, it, escape))
                .collect();
        }
        (Style::Deep, Value::Array(items)) if items.iter().any(Value::is_object) => {
            return items
                .iter()
                .enumerate()
                .flat_map(|(at, it)| spell(&format!("{name}[{at}]"), style, it, escape))
                .collect();
        }
        (_, Value::Array(items)) => {
            return items.iter().map(|it| (escape(name), text(it))).collect();
        }
        (_, Value::Object(fields)) => {
            return fields.iter().map(|(key, it)| (escape(key), text(it))).collect();
        }
        _ => text(value),
    };
    vec![(escape(name), whole)]
}

/// `a=1&b=2`
pub(super) fn query<'a>(pairs: impl IntoIterator<Item = &'a (String, String)>) -> String {
    pairs.into_iter().map(|(name, text)| format!("{name}={text}")).join("&")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The values follow the table "Style Examples" of OpenAPI 3.1.1.
    #[test]
    fn each_style_writes_a_word_a_list_and_an_object_as_the_specification_does() {
        let values = [json!("a,b"), json!(["x", "y"]), json!({"R": 1, "G": 2})];
        let in_a_path =
            |style| values.each_ref().map(|it| spell("c", style, it, in_url).remove(0).1).join(" ");
        assert_eq!(in_a_path(Style::Joined(',')), "a%2Cb x,y R,1,G,2");
        assert_eq!(in_a_path(Style::Pairs), "a%2Cb x,y R=1,G=2");
        assert_eq!(in_a_path(Style::Label { explode: false }), ".a%2Cb .x,y .R,1,G,2");
        assert_eq!(in_a_path(Style::Label { explode: true }), ".a%2Cb .x.y .R=1.G=2");
        assert_eq!(in_a_path(Style::Matrix { explode: false }), ";c=a%2Cb ;c=x,y ;c=R,1,G,2");
        assert_eq!(in_a_path(Style::Matrix { explode: true }), ";c=a%2Cb ;c=x;c=y ;R=1;G=2");
        let in_a_query =
            |style| values.each_ref().map(|it| query(&spell("c", style, it, in_url))).join(" ");
        assert_eq!(in_a_query(Style::Exploded), "c=a%2Cb c=x&c=y R=1&G=2");
        assert_eq!(in_a_query(Style::Joined(' ')), "c=a%2Cb c=x%20y c=R%201%20G%202");
        assert_eq!(in_a_query(Style::Joined('|')), "c=a%2Cb c=x%7Cy c=R%7C1%7CG%7C2");
        assert_eq!(in_a_query(Style::Deep), "c=a%2Cb c=x&c=y c%5BR%5D=1&c%5BG%5D=2");
        let nested = spell("c", Style::Deep, &json!({"a": {"b": [{"d": 1}]}}), str::to_owned);
        assert_eq!(query(&nested), "c[a][b][0][d]=1");
    }
}
