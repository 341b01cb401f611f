//! Checks a file against one of blindgate's JSON Schemas, and words the first fault for its author.

use jsonschema::error::ValidationErrorKind;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{BadInput, Source};
use crate::text::{clip, suggest};

/// A JSON Schema that is compiled in, against which a file is checked.
#[derive(Clone, Copy, Debug)]
pub struct Schema(&'static str);

impl Schema {
    /// Makes a schema from its text in YAML.
    pub const fn new(text: &'static str) -> Self {
        Self(text)
    }

    /// The schema as a JSON value.
    pub fn value(self) -> Result<Value, BadInput> {
        Source::new("a built-in schema", self.0).yaml()
    }

    /// Fails with the first way in which `value` breaks the schema.
    pub fn check(self, value: &Value) -> Result<(), Breach> {
        let broken = |problem: String| Breach {
            pointer: String::new(),
            problem,
            remedy: "report this as a bug of blindgate".to_owned(),
        };
        let schema = self.value().map_err(|error| broken(error.to_string()))?;
        let validator = jsonschema::validator_for(&schema).map_err(|e| broken(e.to_string()))?;
        // A misspelt key also makes a required one go missing; the misspelling is the cause.
        let is_typo = |kind: &_| matches!(kind, ValidationErrorKind::AdditionalProperties { .. });
        match validator.iter_errors(value).min_by_key(|error| !is_typo(error.kind())) {
            Some(error) => Err(Breach::of(&error, &schema)),
            None => Ok(()),
        }
    }
}

/// One way in which a value breaks a [`Schema`]: the JSON pointer to it, the problem and a remedy.
#[derive(Debug, thiserror::Error)]
#[error("{pointer}: {problem}")]
pub struct Breach {
    pointer: String,
    problem: String,
    remedy: String,
}

impl Breach {
    fn of(error: &jsonschema::ValidationError<'_>, schema: &Value) -> Self {
        let mut pointer = error.instance_path().to_string();
        let mut problem = clip(&error.to_string(), 200);
        let path = error.schema_path().to_string();
        let rule = path.rsplit_once('/').and_then(|(parent, _)| schema.pointer(parent));
        let rule = rule.unwrap_or(&Value::Null);
        let remedy = match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } if !unexpected.is_empty() => {
                pointer = format!("{pointer}/{}", unexpected[0]);
                problem = format!("unknown key `{}`", clip(&unexpected[0], 60));
                let known = rule["properties"].as_object().into_iter().flat_map(|all| all.keys());
                suggest(&unexpected[0], known)
            }
            ValidationErrorKind::Enum { options } => {
                let known = options.as_array().into_iter().flatten().filter_map(Value::as_str);
                suggest(error.instance().as_str().unwrap_or_default(), known)
            }
            ValidationErrorKind::Required { property } => format!("add the key {property}"),
            _ if pointer == "/format" => {
                "write `format: 1`, without quotes; a later format needs a later release".to_owned()
            }
            _ => rule["description"].as_str().unwrap_or("see docs/verifier.md").to_owned(),
        };
        Self { pointer, problem, remedy }
    }
}

impl Source {
    /// The file as a `T`, once it has been checked against `schema`.
    pub fn load<T: DeserializeOwned>(&self, schema: Schema) -> Result<T, BadInput> {
        let value = self.yaml()?;
        schema.check(&value).map_err(|b| self.error_at(&b.pointer, b.problem, b.remedy))?;
        serde_json::from_value(value).map_err(|e| self.error(1, e, "see docs/verifier.md"))
    }
}
