//! YAML and JSON files: parsing, checking against one of our schemas, and finding a value's line.

use std::fmt::Display;

use jsonschema::error::ValidationErrorKind;
use saphyr_parser::{Event, Parser};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{BadInput, Source, tree};
use crate::text::{clip, suggest};

/// A JSON Schema that is compiled in, against which a file is checked.
#[derive(Clone, Copy, Debug)]
pub struct Schema(&'static str);

impl Schema {
    /// A schema from its text in YAML.
    pub const fn new(text: &'static str) -> Self {
        Self(text)
    }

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
        // Not all JSON is YAML, and its own parser is much the quicker.
        let json = serde_json::from_str::<serde::de::IgnoredAny>(&self.text);
        let is_named_json = self.path.extension().is_some_and(|it| it == "json");
        let read = match json {
            Ok(_) => tree::read(&mut serde_json::Deserializer::from_str(&self.text))
                .map_err(|error| (error.line(), error.to_string())),
            Err(error) if is_named_json => {
                return Err(self.error(error.line(), error, "write plain JSON, without comments"));
            }
            Err(_) => match self.line_too_deep() {
                Some(line) => Err((line, tree::TOO_DEEP.to_owned())),
                None => tree::read(serde_yaml::Deserializer::from_str(&self.text))
                    .map_err(|it| (it.location().map_or(1, |at| at.line()), it.to_string())),
            },
        };
        read.map_err(|(line, problem)| self.unreadable(line, &problem))
    }

    fn unreadable(&self, line: usize, problem: &str) -> BadInput {
        let limit = [tree::TOO_DEEP, tree::TOO_HEAVY].into_iter().find(|it| problem.contains(it));
        if let Some(limit) = limit {
            return self.error(line, limit, "make the file simpler");
        }
        match problem.contains(tree::REPEATED).then(|| self.repeated_key()).flatten() {
            Some((key, line)) => {
                let problem = format!("the key `{}` comes twice", clip(&key, 100));
                self.error(line, problem, "keep one of the two")
            }
            None => {
                let remedy = "write one YAML document, indented with spaces, and put quotes \
                              around text that holds `: ` or `#`";
                self.error(line, clip(problem, 300), remedy)
            }
        }
    }

    /// The YAML parser's time grows with the square of the depth of brackets, and this one's does not.
    fn line_too_deep(&self) -> Option<usize> {
        let step = |byte| match byte {
            b'[' | b'{' => 1,
            b']' | b'}' => -1,
            _ => 0,
        };
        let mut depth = 0_usize;
        let mut is_too_deep = |step| {
            depth = depth.saturating_add_signed(step);
            depth > tree::MAX_DEPTH
        };
        // Brackets in text count here too, so this only saves a look where there are few.
        self.text.bytes().map(step).any(&mut is_too_deep).then_some(())?;
        let mut depth = 0_usize;
        for event in Parser::new_from_str(&self.text) {
            match event {
                Ok((Event::MappingStart(..) | Event::SequenceStart(..), span)) => {
                    depth += 1;
                    if depth > tree::MAX_DEPTH {
                        return Some(span.start.line());
                    }
                }
                Ok((Event::MappingEnd | Event::SequenceEnd, _)) => depth = depth.saturating_sub(1),
                Ok(_) => {}
                Err(error) => {
                    return error.info().contains("recursion").then(|| error.marker().line());
                }
            }
        }
        None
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn merges_apply_and_numeric_keys_become_text() {
        let source = Source::new("a", "a: &a {200: ok}\nb: {<<: *a, x: 1.5}");
        assert_eq!(source.yaml().unwrap()["b"], json!({"200": "ok", "x": 1.5}));
    }

    #[test]
    fn json_that_is_no_yaml_is_read_and_big_numbers_stay_exact() {
        let json = Source::new("a", "{\n\t\"a\": \"\\ud83d\\ude00\", \"b\": 1.50}").yaml().unwrap();
        assert_eq!(json.to_string(), r#"{"a":"😀","b":1.50}"#);
        let yaml = Source::new("a", "a: 18446744073709552000").yaml().unwrap();
        assert_eq!(yaml["a"].to_string(), "18446744073709552000");
        let twice = Source::new("a.json", "{\"a\": 1,\n\"a\": 2}").yaml().unwrap_err();
        assert_eq!(twice.to_string(), "a.json:2: the key `a` comes twice");
    }

    #[test]
    fn what_is_too_deep_or_grows_too_much_is_refused() {
        let problem = |text: &str| Source::new("a", text).yaml().unwrap_err().problem;
        let (open, close) = ("[".repeat(200_000), "]".repeat(200_000));
        for text in [format!("{open}{close}"), format!("a: {open}"), "- ".repeat(200)] {
            assert_eq!(problem(&text), tree::TOO_DEEP);
        }
        let bomb = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(300));
        assert_eq!(problem(&bomb), tree::TOO_HEAVY);
        assert!(Source::new("a", &format!("a: '{open}'")).yaml().is_ok());
    }
}
