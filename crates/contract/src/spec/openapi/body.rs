//! Describes the body of a request in one media type, and says which inputs it gives an operation.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Input, Location, Shape, Style};
use crate::spec::conform::{essence, is_json};

pub(super) const FORM: &str = "application/x-www-form-urlencoded";

/// The body of an operation's request, in one media type.
#[derive(Debug)]
pub struct RequestBody {
    pub required: bool,
    /// Never a range: `image/*` has become `image/png`.
    pub media_type: String,
    pub encoding: Encoding,
    /// Whether it is a JSON object whose schema allows fields that it does not list.
    pub takes_unknown_fields: bool,
    pub shape: Shape,
    /// The media types that the description gives the parts of a multipart body, by field.
    part_types: BTreeMap<String, String>,
    /// The styles that it gives the fields of a form.
    styles: BTreeMap<String, Style>,
    /// Swagger 2.0 gives a form no schema, and each of its fields one of its own.
    fields: BTreeMap<String, Shape>,
}

/// How a request body is written. Of several that an operation takes, the gate prefers the earliest
/// variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Json,
    Form,
    Multipart,
    Xml,
    /// A string is sent as it is, and any other value as JSON, which YAML and JSON Lines read too.
    Text,
    /// A structure in a format that the gate cannot write, such as Protocol Buffers.
    Other,
}

impl Encoding {
    fn of(media: &str, shape: &Shape) -> Self {
        let (essence, kind) = (essence(media), shape.without_null().kind().map(str::to_owned));
        let is_string = matches!(kind.as_deref(), Some("string" | "file"));
        let is_structure = !is_string && (kind.is_some() || !shape.fields().is_empty());
        let ends_in = |ends: &[&str]| ends.iter().any(|it| essence.ends_with(it));
        match essence.as_str() {
            _ if http::HeaderValue::from_str(media).is_err() => Self::Other,
            _ if is_json(media) => Self::Json,
            "*/*" | "application/*" if !is_string => Self::Json,
            FORM => Self::Form,
            "multipart/form-data" => Self::Multipart,
            multipart if multipart.starts_with("multipart/") => Self::Other,
            _ if !is_structure => Self::Text,
            _ if ends_in(&["/xml", "+xml"]) => Self::Xml,
            _ if ends_in(&["json", "jsonl", "yaml"]) => Self::Text,
            _ => Self::Other,
        }
    }
}

/// A media type within `described`, which may be a range or a list of them.
fn concrete(described: &str) -> String {
    match described.split(',').next().unwrap_or_default().trim() {
        "text/*" => "text/plain",
        "image/*" => "image/png",
        "audio/*" => "audio/mpeg",
        "video/*" => "video/mp4",
        range if range.contains('*') => "application/octet-stream",
        one => one,
    }
    .to_owned()
}

impl RequestBody {
    /// `encodings` is the description's map of fields to their `contentType`, `style` and `explode`.
    pub(super) fn new(media: &str, shape: Shape, required: bool, encodings: &Value) -> Self {
        let encoding = Encoding::of(media, &shape);
        let closing =
            ["additionalProperties", "unevaluatedProperties", "maxProperties", "propertyNames"];
        let is_open =
            |keyword: &&str| matches!(shape.keyword(keyword), Value::Null | Value::Bool(true));
        let encodings = || encodings.as_object().into_iter().flatten();
        let part_type = |(name, it): (&String, &Value)| {
            Some((name.clone(), concrete(it["contentType"].as_str()?)))
        };
        let style = |(name, it): (&String, &Value)| {
            let has_style = !it["style"].is_null() || !it["explode"].is_null();
            let is_json = it["contentType"].as_str().is_some_and(is_json);
            let style =
                if has_style { Style::of(it, "form") } else { is_json.then_some(Style::Json)? };
            Some((name.clone(), style))
        };
        Self {
            required,
            media_type: match encoding {
                Encoding::Json if media.contains('*') => "application/json".to_owned(),
                _ => concrete(media),
            },
            encoding,
            takes_unknown_fields: encoding == Encoding::Json
                && shape.kind() == Some("object")
                && !is_whole(&shape)
                && closing.iter().all(is_open),
            part_types: encodings().filter_map(part_type).collect(),
            styles: encodings().filter_map(style).collect(),
            fields: BTreeMap::new(),
            shape,
        }
    }

    /// The same form, with Swagger's `formData` parameters as its fields.
    pub(super) fn with_fields(mut self, inputs: &[Input]) -> Self {
        for input in inputs.iter().filter(|it| it.location == Location::Form) {
            self.styles.insert(input.name.clone(), input.style);
            self.fields.insert(input.name.clone(), input.shape.clone());
        }
        self
    }

    /// The schema of a field.
    pub fn field(&self, name: &str) -> Option<Shape> {
        self.fields.get(name).cloned().or_else(|| self.shape.child(name))
    }

    /// Whether the body is a file, or has one among its parts.
    pub fn has_file(&self) -> bool {
        let names = self.fields.keys().cloned().chain(self.shape.field_names());
        let mut fields = names.filter_map(|it| Some(self.field(&it)?.without_null()));
        self.encoding == Encoding::Text
            || fields.any(|it| it.is_file() || it.child("0").is_some_and(|it| it.is_file()))
    }

    /// The style of a field of a form.
    pub fn style(&self, field: &str) -> Style {
        self.styles.get(field).copied().unwrap_or(Style::Exploded)
    }

    /// The media type that the description gives a part of a multipart body, whose schema is `shape`.
    pub fn part_type(&self, field: &str, shape: Option<&Shape>) -> Option<String> {
        let in_schema = || Some(concrete(shape?.keyword("contentMediaType").as_str()?));
        let described = self.part_types.get(field).cloned().or_else(in_schema);
        described.filter(|it| http::HeaderValue::from_str(it).is_ok())
    }

    /// One input for each field, or one called `body` for the whole.
    pub(super) fn inputs(&self) -> Vec<Input> {
        let whole =
            |location| vec![Input::new("body", location, self.required, self.shape.clone())];
        let location = match self.encoding {
            Encoding::Json if is_whole(&self.shape) => return whole(Location::WholeBody),
            Encoding::Json => Location::Body,
            Encoding::Xml if is_whole(&self.shape) => return whole(Location::RawBody),
            Encoding::Text => return whole(Location::RawBody),
            Encoding::Form | Encoding::Multipart | Encoding::Xml => Location::Form,
            Encoding::Other => return Vec::new(),
        };
        let input = |(name, shape, required): (String, _, _)| Input {
            style: self.style(&name),
            ..Input::new(&name, location, required, shape)
        };
        self.shape.fields().into_iter().map(input).collect()
    }
}

/// Whether a body is sent as one value, because it has no fields of its own to send.
fn is_whole(shape: &Shape) -> bool {
    let is_other = |it: &Shape| it.kind().is_some_and(|kind| kind != "object");
    let is_map = shape.keyword("additionalProperties").is_object();
    is_other(shape)
        || shape.options().iter().any(|it| !it.fields().is_empty() || is_other(it))
        || (is_map && shape.fields().is_empty())
}
