//! Wraps a schema of the description, to validate values and to look up what it says.
//!
//! A schema is compiled when it is first needed, since most never are.

use std::fmt;
use std::sync::{Arc, OnceLock};

use blindgate_base::failure::lock;
use blindgate_base::text::clip;
use indexmap::IndexSet;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

use super::dialect;
use super::document::{Document, escape};
use crate::Departure;

/// The most schemas that are gathered for one value through `$ref`, `allOf` and the like.
pub(super) const MAX_PARTS: usize = 200;

/// The most faults of one value that are looked at.
const MAX_BREACHES: usize = 1000;

/// Whether a value goes into the app in a request, or out of it in a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    validators: Validators,
}

/// The compiled forms of one shape: one that leaves `format` alone, and one that checks it.
pub(super) type Validators = Arc<[OnceLock<Option<Validator>>; 2]>;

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
        let validators =
            lock(&document.validators).entry((pointers.clone(), way)).or_default().clone();
        Self { document: document.clone(), pointers, way, validators }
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

    pub fn is_file(&self) -> bool {
        self.keyword("format") == "binary"
            || self.kind() == Some("file")
            || self.keyword("contentMediaType").is_string()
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
    pub fn fields(&self) -> Vec<(String, Self, bool)> {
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
    pub fn options(&self) -> Vec<Self> {
        let lists = ["oneOf", "anyOf"].into_iter().flat_map(|key| self.under(key, &["allOf"]));
        let each = |at: String| {
            let count = self.document.at(&at).as_array().map_or(0, Vec::len);
            (0..count).map(move |index| self.at(vec![format!("{at}/{index}")]))
        };
        lists.flat_map(each).collect()
    }

    /// The schema without its null. Many generators write a nullable string as `anyOf` a string and null.
    pub fn without_null(&self) -> Self {
        let others = self.options().into_iter().filter(|it| it.kind() != Some("null"));
        let only = itertools::Itertools::exactly_one(others).ok();
        only.filter(|_| self.kind().is_none() && self.fields().is_empty())
            .unwrap_or_else(|| self.clone())
    }

    /// The schema of the field or the item that is one `step` below this value, if there is just one.
    pub fn child(&self, step: &str) -> Option<Self> {
        let shape = self.without_null();
        if !shape.options().is_empty() || !shape.keyword("prefixItems").is_null() {
            return None;
        }
        let items = shape.under("items", &["allOf"]);
        match step.parse::<usize>().is_ok() && !items.is_empty() {
            true => {
                items.iter().all(|at| shape.document.at(at).is_object()).then(|| shape.at(items))
            }
            false => {
                shape.fields().into_iter().find(|(name, ..)| name == step).map(|(_, it, _)| it)
            }
        }
    }

    /// A schema of the value at a JSON pointer below this one. Of several options, it is the first's.
    pub fn below(&self, pointer: &str) -> Option<Self> {
        crate::term::steps(pointer).try_fold(self.clone(), |shape, step| match shape.field(&step) {
            Field::Described(all) => all.into_iter().next(),
            _ => shape.items().into_iter().next(),
        })
    }

    /// The names of an object's fields, whichever way they go.
    pub fn field_names(&self) -> IndexSet<String> {
        self.names(&EVERY_WAY)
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

    fn validator(&self, checks_formats: bool) -> Option<&Validator> {
        let compile =
            || dialect::compile(&self.document, &self.pointers, self.way, checks_formats).ok();
        self.validators[usize::from(checks_formats)].get_or_init(compile).as_ref()
    }

    /// Whether `value` fits. An answer must keep to its `format`. An app may take a request that does
    /// not, so there the format has no say.
    pub fn allows(&self, value: &Value) -> bool {
        self.validator(self.way == Way::Out).is_some_and(|validator| validator.is_valid(value))
    }

    /// Whether `value` fits, and keeps to every `format` too.
    pub fn allows_strictly(&self, value: &Value) -> bool {
        self.validator(true).is_some_and(|validator| validator.is_valid(value))
    }

    /// The places at which `value` does not fit. Of the items of a list, only the first with each
    /// fault is named.
    pub fn breaches(&self, value: &Value) -> Vec<Departure> {
        let Some(validator) = self.validator(true) else {
            return vec![Departure::new("the body", "its schema cannot be used".to_owned())];
        };
        if validator.is_valid(value) {
            return Vec::new();
        }
        let breach = |error: ValidationError<'_>| {
            let at = error.instance_path().as_str();
            let steps = at.split('/').map(|it| if it.parse::<usize>().is_ok() { "*" } else { it });
            let mut place = steps.collect::<Vec<_>>().join("/");
            if let ValidationErrorKind::Required { property } = error.kind() {
                place = format!("{place}/{}", property.as_str().unwrap_or_default());
            }
            let problem = match error.kind() {
                ValidationErrorKind::Not { schema } if *schema == dialect::write_only() => {
                    "a field that is `writeOnly`".to_owned()
                }
                _ => clip(&error.to_string(), 200),
            };
            let place = if place.is_empty() { "the body".to_owned() } else { clip(&place, 100) };
            Departure::new(place, format!("at `{}`: {problem}", clip(at, 100)))
        };
        let breaches = validator.iter_errors(value).take(MAX_BREACHES).map(breach);
        itertools::Itertools::unique_by(breaches, |it| it.place.clone()).collect()
    }
}

pub(super) const EVERY_WAY: [&str; 3] = ["allOf", "anyOf", "oneOf"];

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
    pub fn never(self) -> &'static str {
        if self == Self::In { "readOnly" } else { "writeOnly" }
    }
}
