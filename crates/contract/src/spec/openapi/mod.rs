//! Reads the API's description, in OpenAPI 3.0, 3.1 or Swagger 2.0.
//!
//! The files go in, and an [`Api`] comes out that is the same for all three versions: the
//! operations, where their inputs go, and the schemas of their requests and responses.

mod dialect;
mod document;
mod extremes;
mod formats;
mod keywords;
mod names;
mod reader;
mod sample;
mod shape;
mod spelling;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use blindgate_base::source::{BadInput, Source};
use indexmap::IndexMap;
use serde_json::Value;

use super::{Login, Scheme};
use crate::term::{Fields, Term};
use document::Document;

pub use extremes::{Extreme, Footing, resized};
pub use formats::has_format;
pub use shape::{Field, Shape};

/// The most bytes of one value in a URL or a header. Servers refuse long lines before the app sees them.
const MAX_IN_A_LINE: usize = 1000;

/// What the gate needs of an OpenAPI description.
#[derive(Debug, Default)]
pub struct Api {
    /// The operations, by the name that each one's function has in the model.
    pub operations: IndexMap<String, Operation>,
    /// Every file of the description, starting with the root file.
    pub files: Vec<PathBuf>,
    /// The security scheme that most operations take, as the description has it.
    pub scheme: Option<Value>,
    /// The port of the first server that the description lists.
    pub port: Option<u16>,
}

/// One method on one path, as the description has it.
#[derive(Debug)]
pub struct Operation {
    pub method: String,
    /// The path template, including the base path: `/v1/pets/{id}`.
    pub path: String,
    pub summary: String,
    /// Whether it changes nothing: a `GET`, a `HEAD`, or one that `deployment.yaml` lists as a
    /// read.
    pub is_read: bool,
    /// Whether the description lets nobody in without credentials.
    pub needs_login: bool,
    pub inputs: Vec<Input>,
    pub body: Option<RequestBody>,
    /// The described responses, by status (`200`), range (`4XX`) or `DEFAULT`.
    pub responses: BTreeMap<String, Content>,
}

/// What the description says of the answers with one status.
#[derive(Debug, Default)]
pub struct Content {
    /// Each media type, or range of them, with its schema. If there is none, any body fits.
    pub bodies: Vec<(String, Shape)>,
    pub headers: Vec<Header>,
}

/// A described header of an answer.
#[derive(Debug)]
pub struct Header {
    pub name: String,
    pub required: bool,
    pub shape: Shape,
}

/// The body of an operation's request, in the one media type that the gate picked for it.
#[derive(Debug)]
pub struct RequestBody {
    pub required: bool,
    pub media_type: String,
    pub encoding: Encoding,
    /// Whether it is a JSON object whose schema allows fields that it does not list.
    pub takes_unknown_fields: bool,
    pub shape: Shape,
}

/// How a request body is written. Of several that an operation takes, the gate picks the earliest
/// variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Json,
    Form,
    Multipart,
    /// A media type that the gate cannot write.
    Other,
}

/// A parameter, a field of the request's body, or the whole body.
#[derive(Debug)]
pub struct Input {
    /// The name in the request, such as `Idempotency-Key`.
    pub name: String,
    /// The name in the model, such as `idempotency_key`.
    pub key: String,
    /// The same, unless another input has that key too. Then it also says where this one goes, as in
    /// `body_name`, so that the two can get different values.
    pub own_key: String,
    pub location: Location,
    pub required: bool,
    pub style: Style,
    pub shape: Shape,
    /// The example that the parameter itself gives, as opposed to one in its schema.
    example: Value,
}

/// Where in a request an input goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
    /// A field of a JSON object.
    Body,
    Form,
    /// The whole of a JSON body that is not an object with known fields, such as a list.
    WholeBody,
}

/// How a list or an object is written outside JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// `a=1&a=2`, and each field of an object as a parameter of its own.
    Exploded,
    /// `a=1,2`, with this separator.
    Joined(char),
    /// `a[b]=1`
    Deep,
    Json,
}

impl Operation {
    /// The input that the model calls `key`.
    pub fn input(&self, key: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.own_key == key || input.key == key)
    }
}

impl Input {
    /// The argument that goes to this input.
    pub fn argument<'a>(&self, arguments: &'a Fields) -> Option<&'a Term> {
        arguments.get(&self.own_key).or_else(|| arguments.get(&self.key))
    }

    /// Whether it is a part of a JSON body.
    pub fn is_json(&self) -> bool {
        matches!(self.location, Location::Body | Location::WholeBody)
    }

    /// Whether a request can carry `value` in this place.
    pub fn can_carry(&self, value: &Value) -> bool {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match self.location {
            Location::Body | Location::WholeBody => true,
            _ if value.is_null()
                || text.is_empty()
                || value.as_array().is_some_and(Vec::is_empty) =>
            {
                false
            }
            Location::Form => true,
            _ if text.len() > MAX_IN_A_LINE => false,
            Location::Header | Location::Cookie => text.bytes().all(|byte| byte.is_ascii_graphic()),
            Location::Path | Location::Query => true,
        }
    }
}

impl Api {
    /// Removes the inputs that carry the token. The gate sends the token by itself, though the
    /// description may list it as a parameter.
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
mod against_boon;
#[cfg(test)]
mod tests;
