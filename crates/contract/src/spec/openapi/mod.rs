//! Reads the API's description, in OpenAPI 3.0, 3.1 or Swagger 2.0.
//!
//! The files go in, and an [`Api`] comes out that is the same for all three versions: the
//! operations, where their inputs go, and the schemas of their requests and responses.

mod body;
mod dialect;
mod document;
mod extremes;
mod formats;
mod keywords;
mod names;
mod reader;
mod sample;
mod security;
mod shape;
mod spelling;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use blindgate_base::source::{BadInput, Source};
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::{Carrier, Login, is_json};
use crate::term::{Fields, Term};
use document::Document;

pub use body::{Encoding, RequestBody};
pub use extremes::{Extreme, Footing, resized};
pub use formats::has_format;
pub use security::{Flow, SecurityScheme};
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
    /// The ways in. Each lists the credentials that it takes at once.
    pub security: Vec<Vec<SecurityScheme>>,
    pub inputs: Vec<Input>,
    /// The body in the media type that the gate prefers. Its fields are among the inputs.
    pub body: Option<RequestBody>,
    /// The body in each other media type that the gate can write.
    pub other_bodies: Vec<RequestBody>,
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
    /// A field of a form, or of an XML element.
    Form,
    /// The whole of a JSON body that is not an object with known fields, such as a list.
    WholeBody,
    /// The whole of any other body that has no fields, such as a CSV file.
    RawBody,
}

/// How a list or an object is written outside JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// `a=1&a=2`, and each field of an object as a parameter of its own.
    Exploded,
    /// `a=1,2`, with this separator.
    Joined(char),
    /// `1,2` for a list, and `b=1,c=2` for an object.
    Pairs,
    /// `.1,2` in a path, or exploded, `.1.2`.
    Label {
        explode: bool,
    },
    /// `;a=1,2` in a path, or exploded, `;a=1;a=2`.
    Matrix {
        explode: bool,
    },
    /// `a[b]=1`
    Deep,
    Json,
}

impl Operation {
    /// The input that the model calls `key`.
    pub fn input(&self, key: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.own_key == key || input.key == key)
    }

    /// The media type that the gate asks for, if a success may come in several: JSON, or else the first.
    pub fn usual_answer_type(&self) -> Option<&str> {
        let all = self.answer_types();
        let usual = all.iter().find(|it| is_json(it) && !it.contains('*')).or(all.first());
        usual.copied().filter(|_| all.len() > 1)
    }

    /// The media types, or ranges of them, in which it gives a success.
    pub fn answer_types(&self) -> Vec<&str> {
        let successes = self.responses.iter().filter(|(status, _)| status.starts_with('2'));
        let types = successes.flat_map(|(_, it)| &it.bodies).map(|(it, _)| it.as_str());
        types.filter(|it| http::HeaderValue::from_str(it).is_ok()).unique().collect()
    }
}

impl Style {
    /// Reads `style` and `explode`, or Swagger's `collectionFormat`. `usual` is the style without them.
    fn of(parameter: &Value, usual: &str) -> Self {
        let named = parameter["style"].as_str().or(parameter["collectionFormat"].as_str());
        let style = named.unwrap_or(usual);
        let explode = parameter["explode"].as_bool().unwrap_or(style == "form");
        match style {
            "deepObject" => Self::Deep,
            "label" => Self::Label { explode },
            "matrix" => Self::Matrix { explode },
            "simple" if explode => Self::Pairs,
            _ if explode || style == "multi" => Self::Exploded,
            "spaceDelimited" | "ssv" => Self::Joined(' '),
            "pipeDelimited" | "pipes" => Self::Joined('|'),
            "tsv" => Self::Joined('\t'),
            _ => Self::Joined(','),
        }
    }
}

impl Input {
    fn new(name: &str, location: Location, required: bool, shape: Shape) -> Self {
        let key = if location == Location::Header { name.to_lowercase() } else { name.to_owned() };
        Self {
            name: name.to_owned(),
            key: names::of_input(&key),
            own_key: names::of_input(&key),
            location,
            required,
            style: Style::Joined(','),
            shape,
            example: Value::Null,
        }
    }

    /// Whether it is a body, or a part of one.
    pub fn is_in_body(&self) -> bool {
        self.is_json() || matches!(self.location, Location::Form | Location::RawBody)
    }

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
            Location::Form | Location::RawBody => true,
            _ if text.len() > MAX_IN_A_LINE => false,
            Location::Header | Location::Cookie => text.bytes().all(|byte| byte.is_ascii_graphic()),
            Location::Path | Location::Query => true,
        }
    }
}

impl Api {
    /// Removes the inputs that carry a credential. The gate sends those by itself, though the
    /// description may list them as parameters.
    pub fn leave_out_credentials(&mut self, login: &Login) {
        for operation in self.operations.values_mut() {
            let is_at = |it: &Input, carrier: &Carrier| carrier.is_at((it.location, &it.name));
            operation.needs_login |=
                operation.inputs.iter().any(|it| it.required && is_at(it, &login.carrier));
            operation.inputs.retain(|it| !login.carriers().any(|carrier| is_at(it, carrier)));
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
