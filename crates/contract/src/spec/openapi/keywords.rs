//! Lists the keys that each part of a description may have, and walks it to find misspelt ones.
//!
//! The walk also collects the `$ref`s and the schemas that it passes.

use blindgate_base::source::BadInput;
use blindgate_base::text::{clip, suggest};
use serde_json::Value;

use super::document::{Document, Version, escape};

pub const METHODS: [&str; 7] = ["get", "head", "post", "put", "patch", "delete", "options"];
const TYPES: &str = "object array string integer number boolean null file";
const PLACES: &str = "path query header cookie body formData";
const SCHEMA: &str = "$ref $id $schema $defs $anchor $comment definitions type format enum const \
    default example examples title description deprecated nullable readOnly writeOnly discriminator \
    xml externalDocs properties patternProperties additionalProperties unevaluatedProperties \
    propertyNames required dependentRequired dependentSchemas dependencies minProperties \
    maxProperties items prefixItems additionalItems unevaluatedItems contains minContains \
    maxContains minItems maxItems uniqueItems minLength maxLength pattern minimum maximum \
    exclusiveMinimum exclusiveMaximum multipleOf allOf anyOf oneOf not if then else \
    contentEncoding contentMediaType contentSchema";

/// The kind of an object in a description, which decides the keys that it may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Root,
    PathItem,
    Operation,
    Parameter,
    /// A request body or a response.
    Message,
    Media,
    Schema,
    Security,
}

/// What the value of a key holds: one object of some kind, or several.
pub enum Holds {
    One(Kind),
    /// A mapping by name, or a list.
    Many(Kind),
}

impl Kind {
    fn keys(self) -> [&'static str; 2] {
        let own = match self {
            Self::Root => {
                "openapi swagger info servers paths webhooks components security tags host basePath \
                 schemes consumes produces definitions parameters responses securityDefinitions"
            }
            Self::PathItem => "get head post put patch delete options trace servers parameters",
            Self::Operation => {
                "operationId tags parameters requestBody responses callbacks deprecated security \
                 servers consumes produces schemes"
            }
            Self::Parameter => {
                let own = "name in style explode schema content allowEmptyValue collectionFormat";
                return [own, SCHEMA];
            }
            Self::Message => "content required schema headers links examples",
            Self::Media => "schema example examples encoding",
            Self::Schema => SCHEMA,
            Self::Security => "type scheme name in flow flows bearerFormat",
        };
        [own, "$ref summary description externalDocs"]
    }

    /// What `key` holds in an object of this kind, if the walk goes into it.
    pub fn part(self, key: &str, value: &Value) -> Option<Holds> {
        use Holds::{Many, One};
        Some(match (self, key) {
            (Self::Root, "paths") => Many(Self::PathItem),
            (Self::Root, "securityDefinitions") => Many(Self::Security),
            (Self::PathItem, _) if METHODS.contains(&key) => One(Self::Operation),
            (Self::PathItem | Self::Operation, "parameters") => Many(Self::Parameter),
            (Self::Operation, "requestBody") => One(Self::Message),
            (Self::Operation, "responses") => Many(Self::Message),
            (Self::Message, "headers") => Many(Self::Parameter),
            (Self::Parameter | Self::Message, "content") => Many(Self::Media),
            (Self::Parameter | Self::Message | Self::Media, "schema") => One(Self::Schema),
            (Self::Parameter | Self::Schema, "items") if value.is_array() => Many(Self::Schema),
            (Self::Parameter, "items") => One(Self::Schema),
            (
                Self::Schema,
                "properties" | "patternProperties" | "dependentSchemas" | "dependencies"
                | "prefixItems" | "allOf" | "anyOf" | "oneOf",
            ) => Many(Self::Schema),
            (
                Self::Schema,
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "not"
                | "if"
                | "then"
                | "else"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames",
            ) => One(Self::Schema),
            _ => return None,
        })
    }

    /// The key that `key` was surely meant to be. Other unknown keys are passed over, as files
    /// in the wild have many.
    fn meant(self, key: &str) -> Option<&'static str> {
        let known = || self.keys().into_iter().flat_map(str::split_ascii_whitespace);
        if key.starts_with("x-") || known().any(|it| it == key) {
            return None;
        }
        let slips = |it: &str| strsim::osa_distance(&it.to_lowercase(), &key.to_lowercase());
        known().find(|it| slips(it) <= usize::from(it.len() > 4 && !it.starts_with('$')))
    }
}

/// The `$ref`s and the schemas that a walk has passed.
#[derive(Default)]
pub struct Found {
    /// Where each `$ref` stands, its text, and what it must lead to.
    pub references: Vec<(String, String, Kind)>,
    /// Pointers to the schemas that are not nested in another.
    pub schemas: Vec<String>,
}

/// Checks the keys of the object at `pointer` and of all below it, and adds to `found`. It does not
/// follow a `$ref`.
pub fn walk(
    document: &Document,
    pointer: &str,
    kind: Kind,
    found: &mut Found,
) -> Result<(), BadInput> {
    let mut walk = Walk { document, at: pointer.to_owned(), found };
    walk.visit(document.at(pointer), kind, Kind::Root)?;
    if kind == Kind::Root {
        let schemes = Holds::Many(Kind::Security);
        walk.at += "/components/securitySchemes";
        walk.parts(document.at(&walk.at.clone()), &schemes, kind)?;
    }
    Ok(())
}

struct Walk<'a> {
    document: &'a Document,
    at: String,
    found: &'a mut Found,
}

impl Walk<'_> {
    fn within(
        &mut self,
        key: &str,
        work: impl FnOnce(&mut Self) -> Result<(), BadInput>,
    ) -> Result<(), BadInput> {
        let length = self.at.len();
        self.at.extend(["/", &escape(key)]);
        work(self)?;
        self.at.truncate(length);
        Ok(())
    }

    fn visit(&mut self, value: &Value, kind: Kind, parent: Kind) -> Result<(), BadInput> {
        let is_own_schema = kind == Kind::Parameter
            && self.document.version == Version::Swagger
            && !value["type"].is_null();
        if is_own_schema || (kind == Kind::Schema && parent != Kind::Schema) {
            self.found.schemas.push(self.at.clone());
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            self.within(key, |walk| walk.key(kind, key, inner))?;
        }
        Ok(())
    }

    fn key(&mut self, kind: Kind, key: &str, value: &Value) -> Result<(), BadInput> {
        let one_of = |word: &str, words: &'static str| match words.split(' ').any(|it| it == word) {
            true => Ok(()),
            false => {
                let problem = format!("`{}` is not a valid value for `{key}`", clip(word, 60));
                Err(self.document.error(&self.at, problem, suggest(word, words.split(' '))))
            }
        };
        match (kind, key, value.as_str()) {
            (_, "$ref", Some(text)) => {
                self.found.references.push((self.at.clone(), text.into(), kind))
            }
            (Kind::Parameter, "in", Some(word)) => one_of(word, PLACES)?,
            (Kind::Parameter | Kind::Schema, "type", Some(word)) => one_of(word, TYPES)?,
            _ => {}
        }
        if let Some(meant) = kind.meant(key) {
            let problem = format!("unknown key `{}`", clip(key, 60));
            return Err(self.document.error(&self.at, problem, format!("did you mean `{meant}`?")));
        }
        kind.part(key, value).map_or(Ok(()), |holds| self.parts(value, &holds, kind))
    }

    fn parts(&mut self, value: &Value, holds: &Holds, parent: Kind) -> Result<(), BadInput> {
        match (holds, value) {
            (Holds::One(kind), _) => self.visit(value, *kind, parent),
            (Holds::Many(kind), Value::Array(items)) => {
                items.iter().enumerate().try_for_each(|(index, item)| {
                    self.within(&index.to_string(), |walk| walk.visit(item, *kind, parent))
                })
            }
            (Holds::Many(kind), Value::Object(named)) => {
                // A property or a header may have any name.
                let is_part = |name: &str| {
                    matches!(kind, Kind::Schema | Kind::Parameter) || !name.starts_with("x-")
                };
                named.iter().filter(|(name, _)| is_part(name)).try_for_each(|(name, item)| {
                    self.within(name, |walk| match item.as_str().filter(|_| name == "$ref") {
                        Some(_) => Err(walk.document.error(
                            &walk.at,
                            "a `$ref` cannot stand for a whole mapping",
                            "give each entry of the mapping its own `$ref`",
                        )),
                        None => walk.visit(item, *kind, parent),
                    })
                })
            }
            _ => Ok(()),
        }
    }
}
