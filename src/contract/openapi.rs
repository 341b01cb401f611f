//! `openapi.yaml`: the operations, where their inputs go, and the schemas of both directions.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use jsonschema::{Draft, Validator};
use serde_json::{Value, json};

use crate::source::{BadInput, Source, clip};

const METHODS: [&str; 7] = ["get", "head", "post", "put", "patch", "delete", "options"];

#[derive(Debug, Default)]
pub struct Api {
    pub operations: IndexMap<String, Operation>,
}

#[derive(Debug)]
pub struct Operation {
    pub method: String,
    pub path: String,
    pub inputs: Vec<Input>,
    pub body: Option<RequestBody>,
    /// By status, range (`4XX`) or `DEFAULT`; with a validator where the answer is JSON.
    pub(super) responses: BTreeMap<String, Option<Validator>>,
}

#[derive(Debug)]
pub struct RequestBody {
    pub required: bool,
    pub takes_unknown_fields: bool,
    pub validator: Validator,
}

/// A parameter, or a field of the request's body.
#[derive(Debug)]
pub struct Input {
    /// The name in the request, such as `Idempotency-Key`.
    pub name: String,
    /// The name in the model, such as `idempotency_key`.
    pub key: String,
    pub location: Location,
    pub required: bool,
    /// The schema's own keywords, with those of `$ref` and `allOf` folded in.
    pub schema: Value,
    pub validator: Validator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Path,
    Query,
    Header,
    Body,
}

impl Operation {
    pub fn is_read(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD")
    }

    pub fn input(&self, key: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.key == key)
    }
}

impl Api {
    pub fn parse(source: &Source) -> Result<Self, BadInput> {
        let mut root = source.yaml()?;
        let version = root["openapi"].to_string();
        let draft = match version.trim_matches('"') {
            version if version.starts_with("3.0") => Draft::Draft4,
            version if version.starts_with("3.1") => Draft::Draft202012,
            _ => {
                let remedy = "describe the API in OpenAPI 3.0 or 3.1, as in `openapi: 3.1.0`";
                return Err(source.error_at("/openapi", "this is no OpenAPI 3 file", remedy));
            }
        };
        if draft == Draft::Draft4 {
            spell_out_nullable(&mut root);
        }
        let reader = Reader { source, root: &root, draft };
        let mut operations = IndexMap::new();
        for (path, _) in root["paths"].as_object().into_iter().flatten() {
            let item = reader.follow(&format!("/paths/{}", escape(path)))?;
            for method in METHODS.into_iter().filter(|method| !reader.at(&item)[method].is_null()) {
                let pointer = format!("{item}/{method}");
                let id = reader.at(&pointer)["operationId"].as_str().ok_or_else(|| {
                    let remedy = "add one; the model's function takes the same name";
                    source.error_at(&pointer, "this operation has no `operationId`", remedy)
                })?;
                if operations
                    .insert(id.to_owned(), reader.operation(path, &item, method)?)
                    .is_some()
                {
                    let problem = format!("the operationId `{id}` comes twice");
                    return Err(source.error_at(&pointer, problem, "rename one"));
                }
            }
        }
        if operations.is_empty() {
            return Err(source.error_at(
                "/paths",
                "there is no operation",
                "add one under `paths`",
            ));
        }
        Ok(Self { operations })
    }
}

/// Walks the description by JSON pointer, so that every error can name its line.
struct Reader<'a> {
    source: &'a Source,
    root: &'a Value,
    draft: Draft,
}

impl Reader<'_> {
    fn at(&self, pointer: &str) -> &Value {
        self.root.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// Where the `$ref` at `pointer` leads, or `pointer` itself when there is none.
    fn follow(&self, pointer: &str) -> Result<String, BadInput> {
        let mut at = pointer.to_owned();
        for _ in 0..32 {
            let Some(target) = self.at(&at)["$ref"].as_str() else { return Ok(at) };
            let local = target.strip_prefix('#').filter(|to| self.root.pointer(to).is_some());
            at = local.map(str::to_owned).ok_or_else(|| {
                let remedy = "refer to a part of this file, as in `#/components/schemas/Name`";
                self.source.error_at(
                    &format!("{at}/$ref"),
                    format!("`{target}` is not here"),
                    remedy,
                )
            })?;
        }
        Err(self.source.error_at(
            pointer,
            "this `$ref` leads in a circle",
            "make it end in a schema",
        ))
    }

    fn operation(&self, path: &str, item: &str, method: &str) -> Result<Operation, BadInput> {
        let pointer = format!("{item}/{method}");
        let mut inputs: Vec<Input> = Vec::new();
        for list in [format!("{item}/parameters"), format!("{pointer}/parameters")] {
            for index in 0..self.at(&list).as_array().map_or(0, Vec::len) {
                let at = self.follow(&format!("{list}/{index}"))?;
                let parameter = self.at(&at);
                let location = match parameter["in"].as_str() {
                    Some("path") => Location::Path,
                    Some("query") => Location::Query,
                    Some("header") => Location::Header,
                    _ => continue,
                };
                let name = parameter["name"].as_str().unwrap_or_default();
                let required = location == Location::Path || parameter["required"] == true;
                inputs.retain(|input| (input.name.as_str(), input.location) != (name, location));
                inputs.push(self.input(
                    name,
                    location,
                    required,
                    self.at(&format!("{at}/schema")),
                    &at,
                )?);
            }
        }
        let request = self.follow(&format!("{pointer}/requestBody"))?;
        let mut body = None;
        if let Some(at) = self.json_schema(&request) {
            let schema = self.fold(self.at(&at), 0);
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                let required =
                    schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
                inputs.push(self.input(name, Location::Body, required, field, &at)?);
            }
            let required = self.at(&request)["required"] == true;
            let closing =
                ["additionalProperties", "unevaluatedProperties", "maxProperties", "propertyNames"];
            let takes_unknown_fields = schema["type"] == "object"
                && closing
                    .iter()
                    .all(|keyword| schema[keyword].is_null() || schema[keyword] == true);
            let validator = self.compile(self.at(&at), &at)?;
            body = Some(RequestBody { required, takes_unknown_fields, validator });
        }
        let mut responses = BTreeMap::new();
        for (status, _) in self.at(&pointer)["responses"].as_object().into_iter().flatten() {
            let response = self.follow(&format!("{pointer}/responses/{}", escape(status)))?;
            let validator = self.json_schema(&response).map(|at| self.compile(self.at(&at), &at));
            responses.insert(status.to_uppercase(), validator.transpose()?);
        }
        Ok(Operation {
            method: method.to_uppercase(),
            path: path.to_owned(),
            inputs,
            body,
            responses,
        })
    }

    fn input(
        &self,
        name: &str,
        location: Location,
        required: bool,
        schema: &Value,
        pointer: &str,
    ) -> Result<Input, BadInput> {
        let key = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let key = if location == Location::Header { key.to_lowercase() } else { key };
        let validator = self.compile(schema, pointer)?;
        Ok(Input {
            name: name.to_owned(),
            key,
            location,
            required,
            schema: self.fold(schema, 0),
            validator,
        })
    }

    /// The pointer to the schema of the JSON content of a request body or a response.
    fn json_schema(&self, pointer: &str) -> Option<String> {
        let types = self.at(pointer)["content"].as_object()?;
        let media = types.keys().find(|media| super::conform::is_json(media))?;
        Some(format!("{pointer}/content/{}/schema", escape(media)))
    }

    /// One level of `schema` with all that its `$ref` and `allOf` add.
    fn fold(&self, schema: &Value, depth: usize) -> Value {
        let mut folded = schema.as_object().cloned().unwrap_or_default();
        let target = schema["$ref"].as_str().map(|to| self.at(to.trim_start_matches('#')));
        let parts = target.into_iter().chain(schema["allOf"].as_array().into_iter().flatten());
        for part in parts.filter(|_| depth < 16) {
            let Value::Object(part) = self.fold(part, depth + 1) else { continue };
            for (keyword, value) in part {
                match (folded.entry(keyword).or_insert_with(|| value.clone()), value) {
                    (Value::Object(have), Value::Object(more)) => have.extend(more),
                    (Value::Array(have), Value::Array(more)) if *have != more => have.extend(more),
                    _ => {}
                }
            }
        }
        folded.into()
    }

    fn compile(&self, schema: &Value, pointer: &str) -> Result<Validator, BadInput> {
        let schema = if schema.is_null() { &json!({}) } else { schema };
        let whole = json!({"allOf": [schema], "components": self.root["components"]});
        let options = jsonschema::options().with_draft(self.draft).should_validate_formats(false);
        options.build(&whole).map_err(|error| {
            let problem = format!("this schema cannot be used: {}", clip(&error.to_string(), 200));
            let remedy = "correct it, or the schema under `#/components/` that it refers to";
            self.source.error_at(pointer, problem, remedy)
        })
    }
}

fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// Rewrites OpenAPI 3.0's `nullable: true` as JSON Schema says it.
fn spell_out_nullable(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(spell_out_nullable),
        Value::Object(fields) => {
            fields.values_mut().for_each(spell_out_nullable);
            if fields.get("nullable") == Some(&Value::Bool(true)) {
                fields.remove("nullable");
                *value = json!({"anyOf": [value.take(), {"type": "null"}]});
            }
        }
        _ => {}
    }
}
