//! Checks what blindgate writes against the schemas that it publishes.

use std::fs;

use serde_json::Value;

use crate::scratch::repository;

/// The items of a JSON list.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

/// Checks `value` against `public/NAME.schema.yaml`.
#[track_caller]
pub fn assert_valid(name: &str, value: &Value) {
    let path = repository().join(format!("public/{name}.schema.yaml"));
    let schema: Value = serde_yaml::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let errors: Vec<_> =
        validator.iter_errors(value).map(|it| format!("{}: {it}", it.instance_path())).collect();
    assert!(errors.is_empty(), "the {name} breaks its schema: {errors:#?}");
}
