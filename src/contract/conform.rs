//! An answer of the app, and whether the OpenAPI description allows it.

use std::fmt;

use jsonschema::Validator;
use serde_json::Value;

use super::Operation;
use crate::source::clip;

#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    pub status: u16,
    pub content_type: Option<String>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Empty,
    Json(Value),
    /// The start of a body that is not JSON.
    Other(String),
}

impl Response {
    pub fn new(status: u16, content_type: Option<String>, bytes: &[u8]) -> Self {
        let body = match serde_json::from_slice(bytes) {
            Ok(value) => Body::Json(value),
            Err(_) if bytes.is_empty() => Body::Empty,
            Err(_) => Body::Other(String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).into()),
        };
        Self { status, content_type, body }
    }

    pub fn json(&self) -> Option<&Value> {
        match &self.body {
            Body::Json(value) => Some(value),
            _ => None,
        }
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.body {
            Body::Empty => write!(f, "{}", self.status),
            Body::Json(value) => write!(f, "{} {}", self.status, clip(&value.to_string(), 200)),
            Body::Other(text) => write!(f, "{} {}", self.status, clip(text, 200)),
        }
    }
}

pub(super) fn is_json(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
    essence == "application/json" || essence.ends_with("+json")
}

impl Operation {
    fn described(&self, status: u16) -> Option<&Option<Validator>> {
        let keys = [status.to_string(), format!("{}XX", status / 100), "DEFAULT".to_owned()];
        keys.iter().find_map(|key| self.responses.get(key))
    }

    pub fn describes(&self, status: u16) -> bool {
        self.described(status).is_some()
    }

    /// How `response` departs from the description, if it does.
    pub fn departure(&self, response: &Response) -> Option<String> {
        let status = response.status;
        let Some(described) = self.described(status) else {
            return Some(format!("a status that is not described: {response}"));
        };
        let validator = described.as_ref().filter(|_| self.method != "HEAD")?;
        let Some(body) = response.json() else {
            return Some(format!("no JSON: {response}"));
        };
        if !response.content_type.as_deref().is_some_and(is_json) {
            let content_type = response.content_type.as_deref().unwrap_or("none");
            return Some(format!("{status} with the content type {}", clip(content_type, 60)));
        }
        let error = validator.validate(body).err()?;
        Some(format!("{status}, at `{}`: {}", error.instance_path(), clip(&error.to_string(), 200)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Api;
    use crate::source::Source;

    const API: &str = "
openapi: 3.0.3
paths:
  /a:
    get:
      operationId: a
      responses:
        200: {content: {application/json: {schema: {$ref: '#/components/schemas/A'}}}}
        4XX: {description: anything}
components:
  schemas:
    A: {type: object, required: [n], properties: {n: {type: integer, nullable: true}}}
";

    fn departure(status: u16, content_type: &str, body: &str) -> Option<String> {
        let api = Api::parse(&Source::new("openapi.yaml", API)).unwrap();
        api.operations["a"].departure(&Response::new(
            status,
            Some(content_type.into()),
            body.as_bytes(),
        ))
    }

    #[test]
    fn what_is_described_conforms() {
        assert_eq!(departure(200, "Application/JSON; charset=utf-8", r#"{"n":1,"x":2}"#), None);
        assert_eq!(departure(200, "application/json", r#"{"n":null}"#), None);
        assert_eq!(departure(418, "text/html", "<p>"), None);
    }

    #[test]
    fn each_kind_of_departure_is_named() {
        let named = |status, media, body| departure(status, media, body).unwrap();
        assert!(named(500, "application/json", "{}").contains("not described"));
        assert!(named(200, "application/json", "<p>").contains("no JSON"));
        assert!(named(200, "text/plain", r#"{"n":1}"#).contains("text/plain"));
        assert!(named(200, "application/json", r#"{"n":"1"}"#).contains("`/n`"));
    }

    #[test]
    fn a_dangling_reference_is_refused_with_its_line() {
        let api = API.replace("4XX: {description: anything}", "4XX: {$ref: '#/nowhere'}");
        let error = Api::parse(&Source::new("openapi.yaml", &api)).unwrap_err();
        assert_eq!(error.to_string(), "openapi.yaml:9: `#/nowhere` is not here");
    }
}
