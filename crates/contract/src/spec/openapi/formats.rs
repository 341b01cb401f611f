//! Says which values a schema's `format` allows. Formats that are not named here allow anything.

use std::sync::OnceLock;

use jsonschema::{Draft, Validator};
use serde_json::{Value, json};

/// The formats of strings that are checked, as JSON Schema 2020-12 defines them.
pub(super) const FORMATS: [&str; 11] = [
    "date-time",
    "date",
    "time",
    "duration",
    "uuid",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uri",
    "uri-reference",
];

/// Whether `text` has the format `name`. This is the same for every version of OpenAPI, though the
/// JSON Schema of 3.0 knows no `uuid`.
pub fn has_format(text: &str, name: &str) -> bool {
    static VALIDATORS: [OnceLock<Option<Validator>>; FORMATS.len()] =
        [const { OnceLock::new() }; FORMATS.len()];
    let Some(index) = FORMATS.iter().position(|it| *it == name) else { return true };
    let compile = || {
        let options = jsonschema::options().with_draft(Draft::Draft202012);
        options.should_validate_formats(true).build(&json!({"format": name})).ok()
    };
    VALIDATORS[index].get_or_init(compile).as_ref().is_some_and(|it| it.is_valid(&text.into()))
}

/// The schema that a `format` of numbers stands for.
pub(super) fn range(format: &Value) -> Option<Value> {
    match format.as_str()? {
        "int32" => Some(json!({"minimum": i32::MIN, "maximum": i32::MAX})),
        "int64" => Some(json!({"minimum": i64::MIN, "maximum": i64::MAX})),
        _ => None,
    }
}
