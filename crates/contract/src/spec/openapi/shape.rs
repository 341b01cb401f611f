//! Wraps a schema of the description, to validate values and to look up what it says.
//!
//! OpenAPI's dialects are rewritten as plain JSON Schema. A schema is compiled when it is first
//! needed, since most never are.

use std::fmt;
use std::sync::{Arc, OnceLock};

use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use indexmap::IndexSet;
use jsonschema::{Draft, Validator};
use serde_json::{Map, Value, json};

use super::document::{Document, Version, escape};
use super::keywords::{Holds, Kind};

/// The most schemas that are gathered for one value through `$ref`, `allOf` and the like.
const MAX_PARTS: usize = 200;

/// Whether a value goes into the app in a request, or out of it in a response.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Way {
    In,
    Out,
}

/// The schema of one value in a request or a response.
#[derive(Clone)]
pub struct Shape {
    document: Arc<Document>,
    /// Pointers to the schemas in the document. The value must fit all of them.
    pointers: Vec<String>,
    way: Way,
    validator: Arc<OnceLock<Option<Validator>>>,
}

/// What a schema says of one field of an object.
pub enum Field {
    /// The field is described, and its value fits one of these schemas.
    Described(Vec<Shape>),
    /// The schema lists no fields, or expressly allows others.
    Open,
    /// The field is not described. These are the names of those that are.
    Unknown(Vec<String>),
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pointers.fmt(f)
    }
}

impl Shape {
    pub(super) fn new(document: &Arc<Document>, pointers: Vec<String>, way: Way) -> Self {
        Self { document: document.clone(), pointers, way, validator: Arc::default() }
    }

    fn at(&self, pointers: Vec<String>) -> Self {
        Self::new(&self.document, pointers, self.way)
    }

    /// The schemas that speak of this same value: its own, and those reached from them by `$ref`
    /// and by the keywords in `through`, such as `allOf`.
    fn parts(&self, through: &[&str]) -> IndexSet<String> {
        parts(&self.document, &self.pointers, through)
    }

    /// The first value of a keyword, looking through `$ref` and `allOf`. Null if there is none.
    pub fn keyword(&self, name: &str) -> &Value {
        let values = self.parts(&["allOf"]).into_iter().map(|at| &self.document.at(&at)[name]);
        values.into_iter().find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    /// The schema's `type`, if it has just one apart from null.
    pub fn kind(&self) -> Option<&str> {
        match self.keyword("type") {
            Value::Array(all) => {
                let kinds = all.iter().filter_map(Value::as_str).filter(|kind| *kind != "null");
                itertools::Itertools::exactly_one(kinds).ok()
            }
            one => one.as_str(),
        }
    }

    /// A keyword's value, if it is a whole number, which may be written as `5.0`.
    pub fn whole(&self, name: &str) -> Option<i64> {
        let value = self.keyword(name);
        let float = value.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15);
        value.as_i64().or(float.map(|it| it as i64))
    }

    fn under(&self, key: &str, through: &[&str]) -> Vec<String> {
        let all = self.parts(through).into_iter().map(|at| format!("{at}/{key}"));
        all.filter(|at| !self.document.at(at).is_null()).collect()
    }

    /// The object's fields, each with whether it is required. A request's `readOnly` fields and a
    /// response's `writeOnly` ones are left out.
    pub(super) fn fields(&self) -> Vec<(String, Self, bool)> {
        let lists = self.under("required", &["allOf"]);
        let is_required = |name: &str| {
            lists
                .iter()
                .filter_map(|at| self.document.at(at).as_array())
                .flatten()
                .any(|it| it == name)
        };
        let field = |name: String| {
            let shape = self.at(self.under(&format!("properties/{}", escape(&name)), &["allOf"]));
            let required = is_required(&name);
            (shape.keyword(self.way.never()) != true).then_some((name, shape, required))
        };
        self.names(&["allOf"]).into_iter().filter_map(field).collect()
    }

    fn names(&self, through: &[&str]) -> IndexSet<String> {
        let all = self.under("properties", through);
        all.iter()
            .filter_map(|at| self.document.at(at).as_object())
            .flat_map(Map::keys)
            .cloned()
            .collect()
    }

    /// The options under `oneOf` and `anyOf`, of which the value must fit one.
    pub(super) fn options(&self) -> Vec<Self> {
        let lists = ["oneOf", "anyOf"].into_iter().flat_map(|key| self.under(key, &["allOf"]));
        let each = |at: String| {
            let count = self.document.at(&at).as_array().map_or(0, Vec::len);
            (0..count).map(move |index| self.at(vec![format!("{at}/{index}")]))
        };
        lists.flat_map(each).collect()
    }

    pub fn field(&self, name: &str) -> Field {
        let one_each = |all: Vec<String>| all.into_iter().map(|at| self.at(vec![at])).collect();
        let own = self.under(&format!("properties/{}", escape(name)), &EVERY_WAY);
        let others = ["additionalProperties", "patternProperties"].iter();
        let mut others = others.flat_map(|key| self.under(key, &EVERY_WAY));
        let names = self.names(&EVERY_WAY);
        if !own.is_empty() {
            Field::Described(one_each(own))
        } else if names.is_empty() || others.any(|at| self.document.at(&at) != false) {
            Field::Open
        } else {
            Field::Unknown(names.into_iter().collect())
        }
    }

    /// The schemas for the items of a list. An item fits one of them.
    pub fn items(&self) -> Vec<Self> {
        let all = self.under("items", &EVERY_WAY).into_iter();
        all.filter(|at| self.document.at(at).is_object()).map(|at| self.at(vec![at])).collect()
    }

    fn validator(&self) -> Option<&Validator> {
        let compile = || {
            let mut writer =
                Writer { document: &self.document, way: self.way, named: Some(IndexSet::new()) };
            let all: Vec<_> = self.pointers.iter().map(|at| writer.refer(at)).collect();
            let mut definitions = Map::new();
            while let Some(at) = writer.named.as_ref()?.get_index(definitions.len()).cloned() {
                definitions.insert(
                    definitions.len().to_string(),
                    writer.write(self.document.at(&at), &[]),
                );
            }
            let whole = if all.is_empty() {
                json!({})
            } else {
                json!({"allOf": all, "definitions": definitions})
            };
            build(self.document.version, &whole).ok()
        };
        self.validator.get_or_init(compile).as_ref()
    }

    pub fn allows(&self, value: &Value) -> bool {
        self.validator().is_some_and(|validator| validator.is_valid(value))
    }

    /// The first way in which `value` does not fit.
    pub fn breach(&self, value: &Value) -> Option<String> {
        let Some(validator) = self.validator() else {
            return Some("its schema cannot be used".to_owned());
        };
        let error = validator.validate(value).err()?;
        Some(format!(
            "at `{}`: {}",
            clip(error.instance_path().as_str(), 100),
            clip(&error.to_string(), 200)
        ))
    }
}

const EVERY_WAY: [&str; 3] = ["allOf", "anyOf", "oneOf"];

fn parts(document: &Document, pointers: &[String], through: &[&str]) -> IndexSet<String> {
    let (mut parts, mut next): (IndexSet<_>, _) = (pointers.iter().cloned().collect(), 0);
    while let Some(at) = parts.get_index(next).cloned().filter(|_| next < MAX_PARTS) {
        let schema = document.at(&at);
        parts.extend(schema["$ref"].as_str().map(str::to_owned));
        for key in through {
            let count = schema[key].as_array().map_or(0, Vec::len);
            parts.extend((0..count).map(|index| format!("{at}/{key}/{index}")));
        }
        next += 1;
    }
    parts
}

impl Way {
    /// The keyword that marks a field which is never sent in this direction.
    fn never(self) -> &'static str {
        if self == Self::In { "readOnly" } else { "writeOnly" }
    }
}

fn build(version: Version, schema: &Value) -> Result<Validator, String> {
    let draft = if version == Version::V31 { Draft::Draft202012 } else { Draft::Draft4 };
    let options = jsonschema::options().with_draft(draft).should_validate_formats(false);
    options.build(schema).map_err(|error| error.to_string())
}

/// Compiles each schema once, without those that it refers to, so that none can fail later.
pub(super) fn check_all(document: &Document) -> Result<(), BadInput> {
    let mut writer = Writer { document, way: Way::Out, named: None };
    let mut seen = std::collections::HashSet::new();
    for at in &document.schemas {
        let schema = writer.write(document.at(at), &[]);
        if seen.insert(schema.to_string()) {
            build(document.version, &schema).map_err(|why| {
                let problem = format!("this schema cannot be used: {}", clip(&why, 200));
                document.error(at, problem, "correct it, as this version of OpenAPI spells it")
            })?;
        }
    }
    Ok(())
}

/// The keywords that hold no schema and say what is valid.
const RULES: [&str; 20] = [
    "type",
    "enum",
    "const",
    "required",
    "dependentRequired",
    "minProperties",
    "maxProperties",
    "minContains",
    "maxContains",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minLength",
    "maxLength",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
];

/// Rewrites OpenAPI's schemas as plain JSON Schema.
struct Writer<'a> {
    document: &'a Document,
    way: Way,
    /// The schemas that have been referred to. Without it, a reference allows anything.
    named: Option<IndexSet<String>>,
}

impl Writer<'_> {
    fn refer(&mut self, at: &str) -> Value {
        match &mut self.named {
            Some(named) => {
                json!({"$ref": format!("#/definitions/{}", named.insert_full(at.to_owned()).0)})
            }
            None => json!({}),
        }
    }

    /// Whether one of `holders` marks the field `name` as never sent in this direction.
    fn stays_behind(&self, name: &Value, holders: &[&Value]) -> bool {
        let Some(name) = name.as_str() else { return false };
        let level = |schema| self.level(schema);
        let fields =
            holders.iter().copied().flat_map(level).map(|holder| &holder["properties"][name]);
        fields.flat_map(level).any(|field| field[self.way.never()] == true)
    }

    fn level<'v>(&'v self, schema: &'v Value) -> Vec<&'v Value> {
        let (mut level, mut next) = (vec![schema], 0);
        while let Some(&part) = level.get(next).filter(|_| next < MAX_PARTS) {
            level.extend(part["$ref"].as_str().map(|at| self.document.at(at)));
            level.extend(part["allOf"].as_array().into_iter().flatten());
            next += 1;
        }
        level
    }

    /// Rewrites `schema`. `outer` are the enclosing schemas that speak of the same value.
    fn write(&mut self, schema: &Value, outer: &[&Value]) -> Value {
        let Some(keys) = schema.as_object() else {
            return if schema.is_null() { json!({}) } else { schema.clone() };
        };
        let (is_old, holders) =
            (self.document.version != Version::V31, [outer, &[schema]].concat());
        let mut plain = Map::new();
        // Before 3.1, nothing beside a `$ref` counts.
        for (key, value) in keys.iter().filter(|_| !(is_old && schema["$ref"].is_string())) {
            let outer = if EVERY_WAY.contains(&key.as_str()) { &holders[..] } else { &[] };
            let written = match (Kind::Schema.part(key, value), key.as_str(), value) {
                (Some(Holds::Many(_)), _, Value::Array(all)) => {
                    all.iter().map(|it| self.write(it, outer)).collect()
                }
                (Some(Holds::Many(_)), _, Value::Object(all)) => {
                    all.iter().map(|(name, it)| (name.clone(), self.write(it, outer))).collect()
                }
                (Some(_), ..) => self.write(value, outer),
                (_, "required", Value::Array(names)) => {
                    let names: IndexSet<_> =
                        names.iter().filter(|name| !self.stays_behind(name, &holders)).collect();
                    if names.is_empty() {
                        continue;
                    }
                    names.into_iter().cloned().collect()
                }
                (_, "enum", Value::Array(all)) => {
                    all.iter().collect::<IndexSet<_>>().into_iter().cloned().collect()
                }
                // JSON Schema has neither a parameter's `required` flag nor Swagger's type `file`.
                (_, "required", Value::Bool(_)) => continue,
                (_, "type", _) if value == "file" => continue,
                _ if RULES.contains(&key.as_str()) => value.clone(),
                _ => continue,
            };
            // A discriminator picks one of several that may all fit.
            let is_picked =
                key == "oneOf" && keys.contains_key("discriminator") && !keys.contains_key("anyOf");
            plain.insert(if is_picked { "anyOf" } else { key }.to_owned(), written);
        }
        if let Some(Value::Object(reference)) = schema["$ref"].as_str().map(|it| self.refer(it)) {
            plain.extend(reference);
        }
        let mut plain = Value::Object(plain);
        // Add null to the type where that is possible. Wrapped in `anyOf`, a schema's errors would
        // no longer name their place.
        match schema["nullable"] == true || schema["x-nullable"] == true {
            false => plain,
            _ if plain["type"].is_string()
                && ["$ref", "const", "enum", "not"]
                    .iter()
                    .chain(&EVERY_WAY)
                    .all(|key| plain[key].is_null()) =>
            {
                plain["type"] = json!(IndexSet::from([plain["type"].take(), json!("null")]));
                plain
            }
            _ => json!({"anyOf": [plain, {"type": "null"}]}),
        }
    }
}
