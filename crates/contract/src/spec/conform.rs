//! Holds a response of the app, and checks whether the OpenAPI description allows it.

use std::fmt;

use blindgate_base::text::clip;
use http::HeaderMap;
use serde_json::Value;

use super::Operation;
use super::openapi::Content;

/// An HTTP response of the app, with its body parsed.
#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Body,
    /// For a list that came in several pages, the body of each page. `body` then has all the items.
    pub pages: Vec<Value>,
}

/// The body of a response, parsed as JSON where that is possible.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Empty,
    Json(Value),
    /// The start of a body that is not JSON.
    Other(String),
}

impl Response {
    pub fn new(status: u16, headers: HeaderMap, bytes: &[u8]) -> Self {
        let body =
            match serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)) {
                Ok(value) => Body::Json(value),
                Err(_) if bytes.is_empty() => Body::Empty,
                Err(_) => {
                    Body::Other(String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).into())
                }
            };
        Self { status, headers, body, pages: Vec::new() }
    }

    /// A JSON response that is made up in memory, such as one that holds the rows of a view.
    pub fn of_json(status: u16, body: Value) -> Self {
        let media =
            (http::header::CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
        Self { body: Body::Json(body), ..Self::new(status, [media].into_iter().collect(), &[]) }
    }

    /// All the values of the header `name`, joined with commas.
    pub fn header(&self, name: &str) -> Option<String> {
        let values =
            self.headers.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
        Some(values.collect::<Vec<_>>()).filter(|all| !all.is_empty()).map(|all| all.join(", "))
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
    /// The described body for `status`, looked up by status, then by range, then as `default`.
    pub fn described(&self, status: u16) -> Option<&Content> {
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
        let can_have_body = self.method != "HEAD" && !matches!(status, 204 | 304);
        let shape = described.json.as_ref().filter(|_| can_have_body)?;
        let content_type = response.header("content-type");
        let says_json = content_type.as_deref().is_some_and(is_json);
        if described.has_other && content_type.is_some() && !says_json {
            return None;
        }
        let Some(body) = response.json() else {
            return Some(format!("no JSON: {response}"));
        };
        if !says_json {
            let content_type = content_type.as_deref().unwrap_or("none");
            return Some(format!("{status} with the content type {}", clip(content_type, 60)));
        }
        let bodies =
            if response.pages.is_empty() { std::slice::from_ref(body) } else { &response.pages };
        Some(format!("{status}, {}", bodies.iter().find_map(|body| shape.breach(body))?))
    }
}
