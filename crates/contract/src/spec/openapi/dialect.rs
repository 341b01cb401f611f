//! Rewrites the schemas of each version of OpenAPI as plain JSON Schema, and compiles them.

use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use indexmap::IndexSet;
use jsonschema::{Draft, Keyword, ValidationError, Validator};
use serde_json::{Map, Value, json};

use super::document::{Document, Version};
use super::formats::{self, FORMATS};
use super::keywords::{Holds, Kind};
use super::shape::{EVERY_WAY, MAX_PARTS, Way};

/// A validator for a value that must fit the schemas at all of `pointers`.
pub(super) fn compile(
    document: &Document,
    pointers: &[String],
    way: Way,
    checks_formats: bool,
) -> Result<Validator, String> {
    let mut writer = Writer { document, way, checks_formats, named: Some(IndexSet::new()) };
    let all: Vec<_> = pointers.iter().map(|at| writer.refer(at)).collect();
    let mut definitions = Map::new();
    while let Some(at) = writer.named.iter().find_map(|it| it.get_index(definitions.len())).cloned()
    {
        definitions.insert(definitions.len().to_string(), writer.write(document.at(&at), &[]));
    }
    let whole =
        if all.is_empty() { json!({}) } else { json!({"allOf": all, "definitions": definitions}) };
    build(document.version, &whole)
}

/// The schema under `not` that stands for a `writeOnly` field in an answer. Every value fits it.
pub(super) fn write_only() -> Value {
    json!({"title": "writeOnly"})
}

/// A `pattern`, as ECMAScript reads it.
struct EcmaPattern(regress::Regex, Value);

impl<'i> Keyword<'i> for EcmaPattern {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        match self.is_valid(value) {
            true => Ok(()),
            false => Err(ValidationError::custom(format!("{value} does not match {}", self.1))),
        }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        value.as_str().is_none_or(|text| self.0.find(text).is_some())
    }
}

/// The keyword that stands for `pattern` where the validator would refuse that in the schema itself.
const ECMA_PATTERN: &str = "ecmaPattern";

fn with_ecma_patterns(schema: &Value) -> Value {
    let field = |(key, value): (&String, &Value)| match key.as_str() {
        "pattern" if value.is_string() => (ECMA_PATTERN.to_owned(), value.clone()),
        "enum" | "const" => (key.clone(), value.clone()),
        _ => (key.clone(), with_ecma_patterns(value)),
    };
    match schema {
        Value::Object(fields) => fields.iter().map(field).collect(),
        Value::Array(items) => items.iter().map(with_ecma_patterns).collect(),
        plain => plain.clone(),
    }
}

fn build(version: Version, schema: &Value) -> Result<Validator, String> {
    let draft = if version == Version::V31 { Draft::Draft202012 } else { Draft::Draft4 };
    let options = jsonschema::options().with_draft(draft).should_validate_formats(true);
    let options = FORMATS.into_iter().fold(options, |options, name| {
        options.with_format(name, move |text: &str| formats::has_format(text, name))
    });
    // The validator's own engine bounds its time on an app's text, and reads the patterns of Python and
    // Java too. But it refuses some of ECMAScript's, such as `[\w-\.]`.
    options.build(schema).map_err(|error| error.to_string()).or_else(|why| {
        let options = options.with_keyword(ECMA_PATTERN, |_, pattern, _| {
            match pattern.as_str().and_then(|it| regress::Regex::new(it).ok()) {
                Some(regex) => Ok(Box::new(EcmaPattern(regex, pattern.clone()))),
                None => Err(ValidationError::custom("this is not a valid regular expression")),
            }
        });
        options.build(&with_ecma_patterns(schema)).map_err(|_| why)
    })
}

/// Compiles each schema once, without those that it refers to, so that none can fail later.
pub(super) fn check_all(document: &Document) -> Result<(), BadInput> {
    let mut writer = Writer { document, way: Way::In, checks_formats: false, named: None };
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
    checks_formats: bool,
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

    /// Rewrites the schema of a field. No answer may have one that is `writeOnly`. A request may have
    /// one that is `readOnly`, since an app is free to ignore it.
    fn write_field(&mut self, field: &Value) -> Value {
        match self.way == Way::Out && self.level(field).iter().any(|it| it["writeOnly"] == true) {
            true => json!({"not": write_only()}),
            false => self.write(field, &[]),
        }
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
                (_, "oneOf" | "anyOf", Value::Array(all)) if keys.contains_key("discriminator") => {
                    let option =
                        |it| picked(self.write(it, outer), it, all, &schema["discriminator"]);
                    all.iter().map(option).collect()
                }
                (_, "properties", Value::Object(all)) => {
                    all.iter().map(|(name, it)| (name.clone(), self.write_field(it))).collect()
                }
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
                (_, "format", Value::String(name))
                    if self.checks_formats && FORMATS.contains(&name.as_str()) =>
                {
                    value.clone()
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
        let has_own_say = self.checks_formats && !(is_old && schema["$ref"].is_string());
        if let Some(range) = formats::range(&schema["format"]).filter(|_| has_own_say) {
            plain
                .entry("allOf")
                .or_insert(json!([]))
                .as_array_mut()
                .into_iter()
                .for_each(|all| all.push(range.clone()));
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

/// The `written` form of one of several `options`, which no longer fits a value whose discriminator
/// names another of them.
fn picked(written: Value, option: &Value, options: &[Value], discriminator: &Value) -> Value {
    let names = |option: &Value| {
        let last = |target: &Value| Some(target.as_str()?.rsplit('/').next()?.to_owned());
        let own = last(&option["$ref"]);
        let mapping = discriminator["mapping"].as_object().into_iter().flatten();
        let mapped = mapping.filter(|(_, target)| own.is_some() && last(target) == own);
        mapped.map(|(name, _)| name.clone()).chain(own.clone()).collect::<IndexSet<_>>()
    };
    let own = names(option);
    let others: IndexSet<_> =
        options.iter().flat_map(names).filter(|it| !own.contains(it)).collect();
    match discriminator["propertyName"].as_str().filter(|_| !own.is_empty() && !others.is_empty()) {
        Some(field) => {
            json!({"allOf": [written], "properties": {field: {"not": {"enum": others}}}})
        }
        None => written,
    }
}
