//! The API's description: its operations, where their inputs go, and the schemas of both directions.

mod document;
mod keywords;
mod names;
mod reader;
mod sample;
mod shape;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use blindgate_base::source::{BadInput, Source};
use indexmap::IndexMap;
use serde_json::Value;

use document::Document;

use super::{Login, Scheme};

pub use shape::{Field, Shape};

#[derive(Debug, Default)]
pub struct Api {
    /// By the name that the model's function has.
    pub operations: IndexMap<String, Operation>,
    /// Every file of the description, the first one first.
    pub files: Vec<PathBuf>,
    /// The security scheme that most operations take, as the description has it.
    pub scheme: Option<Value>,
    /// Of the first server.
    pub port: Option<u16>,
}

#[derive(Debug)]
pub struct Operation {
    pub method: String,
    /// With the base path.
    pub path: String,
    pub summary: String,
    pub is_read: bool,
    /// Whether the description lets nobody in without credentials.
    pub needs_login: bool,
    pub inputs: Vec<Input>,
    pub body: Option<RequestBody>,
    /// By status, range (`4XX`) or `DEFAULT`.
    pub responses: BTreeMap<String, Content>,
}

/// What the body of an answer may be.
#[derive(Debug, Default)]
pub struct Content {
    pub json: Option<Shape>,
    /// Whether it may also be something other than JSON.
    pub has_other: bool,
}

#[derive(Debug)]
pub struct RequestBody {
    pub required: bool,
    pub media_type: String,
    pub encoding: Encoding,
    pub takes_unknown_fields: bool,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Json,
    Form,
    Multipart,
    /// The gate cannot write it.
    Other,
}

/// A parameter, a field of the request's body, or the whole body.
#[derive(Debug)]
pub struct Input {
    /// The name in the request, such as `Idempotency-Key`.
    pub name: String,
    /// The name in the model, such as `idempotency_key`.
    pub key: String,
    pub location: Location,
    pub required: bool,
    pub style: Style,
    pub shape: Shape,
    /// The parameter's own, apart from its schema's.
    example: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
    /// A field of a JSON object.
    Body,
    Form,
    /// A JSON body that is no object with known fields.
    WholeBody,
}

/// How a list or an object is written outside JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// `a=1&a=2`, and each field of an object as a parameter of its own.
    Exploded,
    Joined(char),
    /// `a[b]=1`
    Deep,
    Json,
}

impl Operation {
    pub fn input(&self, key: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.key == key)
    }
}

impl Api {
    /// The gate sends the token by itself, though the description may list it as a parameter.
    pub fn leave_out_token(&mut self, login: &Login) {
        let location = match login.scheme {
            Scheme::Bearer | Scheme::Basic => return,
            Scheme::Header => Location::Header,
            Scheme::Query => Location::Query,
            Scheme::Cookie => Location::Cookie,
        };
        for operation in self.operations.values_mut() {
            let is_token = |it: &mut Input| {
                it.location == location && it.name.eq_ignore_ascii_case(&login.name)
            };
            let needed = operation.inputs.extract_if(.., is_token).filter(|it| it.required).count();
            operation.needs_login |= needed > 0;
        }
    }

    /// Other files that `source` refers to must lie `within` that folder. `base_path` replaces the
    /// description's own.
    pub fn parse(
        source: &Source,
        within: &Path,
        base_path: Option<&str>,
    ) -> Result<Self, BadInput> {
        reader::read(Document::load(source, within)?, base_path)
    }
}

#[cfg(test)]
mod tests;
