//! Writes the body of a request in a described media type: JSON, a form, multipart, XML or plain text.

use blindgate_contract::term::pointer;
use blindgate_contract::{Encoding, RequestBody, Shape, is_json};
use itertools::Itertools;
use quick_xml::escape::escape;
use serde_json::{Value, json};

use super::styles::{self, in_url, plain};

const BOUNDARY: &str = "blindgate-7f3c9a1e5b";
const BYTES: &str = "application/octet-stream";

/// The content type and the text of `value` as this body. None if the gate cannot write it.
pub(super) fn write(body: &RequestBody, value: &Value) -> Option<(String, String)> {
    let fields = || value.as_object().into_iter().flatten();
    let text = match body.encoding {
        Encoding::Json => value.to_string(),
        Encoding::Text if value.is_string() => plain(value),
        Encoding::Text => format!("{value}\n"),
        Encoding::Form => styles::query(
            &fields()
                .flat_map(|(name, it)| styles::spell(name, body.style(name), it, in_url))
                .collect_vec(),
        ),
        Encoding::Multipart => {
            let text = format!(
                "{}--{BOUNDARY}--\r\n",
                fields().map(|(name, it)| parts(body, name, it)).join("")
            );
            return Some((format!("multipart/form-data; boundary={BOUNDARY}"), text));
        }
        Encoding::Xml => {
            // Without a name of its own, the root is called after its schema.
            let schema = body.shape.keyword("$ref").as_str().and_then(|it| it.rsplit('/').next());
            element(schema.unwrap_or("root"), value, Some(&body.shape), true)
        }
        Encoding::Other => return None,
    };
    Some((body.media_type.clone(), text))
}

/// The parts of a multipart body for one field: one, or one for each item of a list.
fn parts(body: &RequestBody, name: &str, value: &Value) -> String {
    let field = body.field(name).map(|it| it.without_null());
    let is_one_document = body.part_type(name, None).is_some_and(|it| is_json(&it));
    let (values, shape) = match value {
        Value::Array(items) if !is_one_document => {
            (items.as_slice(), field.and_then(|it| it.child("0")))
        }
        one => (std::slice::from_ref(one), field),
    };
    let is_file = shape.as_ref().is_some_and(Shape::is_file);
    let part = |value: &Value| {
        let usual = if is_file {
            Some(BYTES)
        } else {
            (value.is_object() || value.is_array()).then_some("application/json")
        };
        let media_type = body.part_type(name, shape.as_ref()).or(usual.map(str::to_owned));
        let mut head = format!("Content-Disposition: form-data; name={}", json!(name));
        if let Some(media_type) = &media_type {
            head += &if is_file {
                format!("; filename=\"file.{}\"", extension(media_type))
            } else {
                String::new()
            };
            head += &format!("\r\nContent-Type: {media_type}");
        }
        let text = if is_one_document && !is_file { value.to_string() } else { plain(value) };
        format!("--{BOUNDARY}\r\n{head}\r\n\r\n{text}\r\n")
    };
    values.iter().map(part).join("")
}

/// Many apps go by the ending of a file's name, and not by its type.
fn extension(media_type: &str) -> &str {
    match media_type.split(['/', '+', ';']).nth(1).unwrap_or_default() {
        "plain" => "txt",
        word if word.chars().all(|it| it.is_ascii_alphanumeric()) => word,
        _ => "bin",
    }
}

/// `value` as XML, as the schema's `xml` keyword has it. A list is a row of elements, unless it is
/// `wrapped` or the root.
fn element(name: &str, value: &Value, shape: Option<&Shape>, is_root: bool) -> String {
    let shape = shape.map(Shape::without_null);
    let rules = shape.as_ref().map_or(&Value::Null, |it| it.keyword("xml"));
    let (tag, mut attributes) = (xml_name(name, rules), String::new());
    if let Some(namespace) = rules["namespace"].as_str() {
        let prefix = rules["prefix"].as_str().map_or(String::new(), |it| format!(":{it}"));
        attributes += &format!(" xmlns{prefix}=\"{}\"", escape(namespace));
    }
    let below = |step: &str| shape.as_ref()?.below(&pointer("", step));
    let content = match value {
        Value::Null => return String::new(),
        Value::Array(items) => {
            let all = items.iter().map(|it| element(name, it, below("0").as_ref(), false)).join("");
            if rules["wrapped"] != true && !is_root {
                return all;
            }
            all
        }
        Value::Object(fields) => {
            let mut children = String::new();
            for (key, field) in fields {
                match below(key) {
                    Some(shape) if shape.keyword("xml")["attribute"] == true => {
                        attributes += &format!(
                            " {}=\"{}\"",
                            xml_name(key, shape.keyword("xml")),
                            escape(plain(field))
                        );
                    }
                    shape => children += &element(key, field, shape.as_ref(), false),
                }
            }
            children
        }
        other => escape(plain(other)).into_owned(),
    };
    format!("<{tag}{attributes}>{content}</{tag}>")
}

fn xml_name(usual: &str, rules: &Value) -> String {
    rules["prefix"].as_str().into_iter().chain([rules["name"].as_str().unwrap_or(usual)]).join(":")
}
