//! YAML and JSON files: parsing, checking against one of our schemas, and finding a value's line.

use std::fmt::Display;

use jsonschema::error::ValidationErrorKind;
use saphyr_parser::{Event, Parser};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_yaml::Value as Yaml;

use super::{BadInput, Source, clip, suggest};

/// One of the normative schemas in `public/` and `preregistration/`.
#[derive(Clone, Copy, Debug)]
pub struct Schema(&'static str);

impl Schema {
    pub const CLAIMS: Self = Self(include_str!("../../public/claims.schema.yaml"));
    pub const DEPLOYMENT: Self = Self(include_str!("../../public/deployment.schema.yaml"));
    pub const DEFECTS: Self = Self(include_str!("../../public/defects.schema.yaml"));
    pub const SUITES: Self = Self(include_str!("../../public/suites.schema.yaml"));
    pub const TESTS: Self = Self(include_str!("../../public/tests.schema.yaml"));
    pub const REVIEW: Self = Self(include_str!("../../public/review.schema.yaml"));
    pub const REVIEW_ANSWER: Self = Self(include_str!("../../public/review-answer.schema.yaml"));
    pub const STOPPING_RULES: Self =
        Self(include_str!("../../preregistration/stopping-rules.schema.yaml"));
    pub const MANIFEST: Self = Self(include_str!("../../preregistration/manifest.schema.yaml"));
    pub const CARD: Self = Self(include_str!("../../public/failure-card.schema.yaml"));

    pub fn value(self) -> Result<Value, BadInput> {
        Source::new("a built-in schema", self.0).yaml()
    }

    /// The first way in which `value` breaks the schema.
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
    /// The file as JSON, with merge keys applied and every key as text.
    pub fn yaml(&self) -> Result<Value, BadInput> {
        let syntax = |error: serde_yaml::Error| {
            let problem = error.to_string();
            match self.repeated_key().filter(|_| problem.contains("duplicate")) {
                Some((key, line)) => {
                    self.error(line, format!("the key `{key}` comes twice"), "keep one of the two")
                }
                None => {
                    let line = error.location().map_or(1, |at| at.line());
                    let remedy = "write one YAML document, indented with spaces, and put quotes \
                                  around text that holds `: ` or `#`";
                    self.error(line, problem, remedy)
                }
            }
        };
        let mut yaml: Yaml = serde_yaml::from_str(&self.text).map_err(syntax)?;
        yaml.apply_merge().map_err(syntax)?;
        to_json(yaml, "").map_err(|pointer| {
            self.error_at(&pointer, "this has no counterpart in JSON", "write it as plain text")
        })
    }

    /// The file as a `T`, once it has been checked against `schema`.
    pub fn load<T: DeserializeOwned>(&self, schema: Schema) -> Result<T, BadInput> {
        let value = self.yaml()?;
        schema.check(&value).map_err(|b| self.error_at(&b.pointer, b.problem, b.remedy))?;
        serde_json::from_value(value).map_err(|e| self.error(1, e, "see docs/verifier.md"))
    }

    /// An error on the line of the value at the JSON `pointer`, or of its nearest parent.
    pub fn error_at(&self, pointer: &str, problem: impl Display, remedy: impl Display) -> BadInput {
        let leads_there = |path: &str| {
            pointer.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let places = self.places().into_iter().filter(|(path, _)| leads_there(path));
        let line = places.max_by_key(|(path, _)| path.len()).map_or(1, |(_, line)| line);
        self.error(line, problem, remedy)
    }

    fn repeated_key(&self) -> Option<(String, usize)> {
        let mut seen = std::collections::HashSet::new();
        let (path, line) =
            self.places().into_iter().find(|(path, _)| !seen.insert(path.clone()))?;
        Some((path.rsplit('/').next()?.replace("~1", "/"), line))
    }

    /// The pointer and the line of every key and every item, in the order of the file.
    fn places(&self) -> Vec<(String, usize)> {
        enum Open {
            Mapping { key: Option<String> },
            Sequence { next: usize },
        }
        let mut open: Vec<(String, Open)> = Vec::new();
        let mut places = Vec::new();
        for (event, span) in Parser::new_from_str(&self.text).map_while(Result::ok) {
            let (text, opens) = match event {
                Event::Scalar(text, ..) => (text.replace('~', "~0").replace('/', "~1"), None),
                Event::Alias(_) => (String::new(), None),
                Event::MappingStart(..) => (String::new(), Some(Open::Mapping { key: None })),
                Event::SequenceStart(..) => (String::new(), Some(Open::Sequence { next: 0 })),
                Event::MappingEnd | Event::SequenceEnd => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            let mut place = |path: String| {
                places.push((path.clone(), span.start.line()));
                path
            };
            let path = match open.last_mut() {
                None => String::new(),
                Some((parent, Open::Sequence { next })) => {
                    *next += 1;
                    place(format!("{parent}/{}", *next - 1))
                }
                Some((parent, Open::Mapping { key })) => match key.take() {
                    Some(path) => path,
                    None => key.insert(place(format!("{parent}/{text}"))).clone(),
                },
            };
            open.extend(opens.map(|kind| (path, kind)));
        }
        places
    }
}

/// Fails with the pointer of a value that JSON cannot hold.
fn to_json(yaml: Yaml, pointer: &str) -> Result<Value, String> {
    Ok(match yaml {
        Yaml::Null => Value::Null,
        Yaml::Bool(value) => value.into(),
        Yaml::String(text) => text.into(),
        Yaml::Number(number) => Value::Number(number.to_string().parse().map_err(|_| pointer)?),
        Yaml::Sequence(items) => (items.into_iter().enumerate())
            .map(|(index, item)| to_json(item, &format!("{pointer}/{index}")))
            .collect::<Result<_, _>>()?,
        Yaml::Mapping(entries) => {
            let mut object = serde_json::Map::new();
            for (key, value) in entries {
                let key = match to_json(key, pointer)? {
                    Value::String(text) => text,
                    other => other.to_string(),
                };
                let value = to_json(value, &format!("{pointer}/{}", key.replace('/', "~1")))?;
                object.insert(key, value);
            }
            object.into()
        }
        Yaml::Tagged(_) => return Err(pointer.to_owned()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(text: &str) -> (String, String) {
        let error = Source::new("claims.yaml", text).load::<Value>(Schema::CLAIMS).unwrap_err();
        (error.to_string(), error.remedy)
    }

    #[test]
    fn merges_apply_and_numeric_keys_become_text() {
        let source = Source::new("a", "a: &a {200: ok}\nb: {<<: *a, x: 1.5}");
        assert_eq!(source.yaml().unwrap()["b"], json!({"200": "ok", "x": 1.5}));
    }

    #[test]
    fn a_misspelt_key_is_named_with_its_line() {
        let (error, remedy) =
            refusal("format: 1\nclaims:\n- id: A\n  promise: p\n  severty: major");
        assert_eq!(error, "claims.yaml:5: unknown key `severty`");
        assert_eq!(remedy, "did you mean `severity`?");
    }

    #[test]
    fn a_keyword_in_another_case_gets_the_right_one() {
        let (error, remedy) =
            refusal("format: 1\nclaims:\n- id: A\n  severity: Major\n  promise: p");
        assert!(error.starts_with("claims.yaml:4:"), "{error}");
        assert_eq!(remedy, "did you mean `major`?");
    }

    #[test]
    fn a_repeated_key_is_refused() {
        let (error, _) = refusal("format: 1\nclaims:\n- id: A\n  promise: p\n  id: B");
        assert_eq!(error, "claims.yaml:5: the key `id` comes twice");
    }

    #[test]
    fn a_later_format_asks_for_a_later_release() {
        let (_, remedy) = refusal("format: 2\nclaims: [{id: A, severity: major, promise: p}]");
        assert!(remedy.contains("later release"), "{remedy}");
    }
}
