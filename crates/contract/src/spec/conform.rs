//! Holds a response of the app, and checks whether the OpenAPI description allows it.

use std::fmt;

use blindgate_base::json;
use blindgate_base::text::clip;
use http::HeaderMap;
use serde_json::Value;

use super::Operation;
use super::openapi::Content;
use super::openapi::{Header, Shape};

/// An HTTP response of the app, with its body parsed.
#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Body,
    /// The body as a string, if its media type is not JSON.
    pub text: Option<Value>,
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
        let body = match json::parse(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)) {
            Ok(value) => Body::Json(value),
            Err(_) if bytes.is_empty() => Body::Empty,
            Err(error) if error.is_data() => Body::Other(format!("with {error}")),
            Err(_) => Body::Other(String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).into()),
        };
        let media_type = headers.get(http::header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let is_text = media_type.is_some_and(|it| !is_json(it));
        let text = is_text.then(|| String::from_utf8_lossy(bytes).into());
        Self { status, headers, body, text, pages: Vec::new() }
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

    /// What a pattern for the body may match: its JSON, and its text if its media type is another.
    /// A `text/plain` of `42` is both a number and a string.
    pub fn readings(&self) -> impl Iterator<Item = &Value> {
        self.json().into_iter().chain(&self.text)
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

/// A media type without its parameters, in lower case.
pub(super) fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_lowercase()
}

fn parameters(media_type: &str) -> impl Iterator<Item = String> {
    media_type.split(';').skip(1).map(|it| it.replace([' ', '"'], "").to_lowercase())
}

/// Whether an answer of this media type is a series of events, which need never end.
pub fn is_stream(media_type: &str) -> bool {
    let streams = ["event-stream", "ndjson", "jsonl", "json-seq", "stream+json", "x-mixed-replace"];
    let essence = essence(media_type);
    streams.iter().any(|it| essence.ends_with(it))
}

pub fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence == "application/json" || essence.ends_with("+json")
}

/// How closely a described media type, such as `application/*`, names the `actual` one. Higher is
/// closer, and `None` is not at all.
fn closeness(described: &str, actual: &str) -> Option<(usize, isize)> {
    let (range, own) = (essence(described), essence(actual));
    let rank = match range.split_once('*') {
        _ if range == own => usize::MAX,
        _ if range == "*/*" => 0,
        Some((start, end)) if own.starts_with(start) && own.ends_with(end) => range.len(),
        _ => return None,
    };
    let is_shared = |it: String| if parameters(actual).any(|own| own == it) { 1 } else { -1 };
    Some((rank, parameters(described).map(is_shared).sum()))
}

/// One way in which a response departs from the description.
#[derive(Debug)]
pub struct Departure {
    /// What is wrong, in words that are the same for every response with this fault: `/items/*/id`
    /// or `the content type`.
    pub place: String,
    /// What is wrong, with the response's own values.
    pub observed: String,
}

impl Departure {
    pub fn new(place: impl Into<String>, observed: String) -> Self {
        Self { place: place.into(), observed }
    }
}

impl Header {
    fn departure(&self, response: &Response) -> Option<Departure> {
        let place = format!("the header {}", self.name);
        let Some(text) = response.header(&self.name) else {
            let observed = format!("{} without {place}", response.status);
            return self.required.then(|| Departure::new(place, observed));
        };
        // A header is text, so it fits if any reading of it does.
        let typed = |text: &str| json::parse(text.as_bytes()).unwrap_or_else(|_| text.into());
        let items = || text.split(',').map(str::trim);
        let lines = response.headers.get_all(&self.name).iter();
        let mut lines = lines.map(|it| Value::from(String::from_utf8_lossy(it.as_bytes())));
        let readings =
            [text.as_str().into(), typed(&text), items().collect(), items().map(typed).collect()];
        let fits = self.shape.kind() == Some("object")
            || readings.iter().any(|it| self.shape.allows(it))
            || lines.all(|it| self.shape.allows(&it));
        let observed = || format!("{} with {place}: {}", response.status, clip(&text, 100));
        (!fits).then(|| Departure::new(&place, observed()))
    }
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

    /// The ways in which `response` departs from the description. Empty if it fits.
    pub fn departures(&self, response: &Response) -> Vec<Departure> {
        let Some(described) = self.described(response.status) else {
            let observed = format!("a status that is not described: {response}");
            return vec![Departure::new("the status", observed)];
        };
        let can_have_body = self.method != "HEAD" && !matches!(response.status, 204 | 304);
        let mut all = match can_have_body && !described.bodies.is_empty() {
            true => described.body_departures(response),
            false => Vec::new(),
        };
        all.extend(described.headers.iter().filter_map(|it| it.departure(response)));
        all
    }
}

/// Holds plain text against a string's schema. Other formats have a structure that the gate does not read.
fn text_departures(shape: &Shape, media_type: &str, response: &Response) -> Vec<Departure> {
    let text = response.text.as_ref().and_then(Value::as_str).unwrap_or_default();
    let trimmed = Value::from(text.trim_end());
    let fits = essence(media_type) != "text/plain"
        || shape.kind() != Some("string")
        || response.readings().chain([&trimmed]).any(|it| shape.allows(it));
    let observed = || format!("a text that its schema does not allow: {response}");
    (!fits).then(|| Departure::new("the body", observed())).into_iter().collect()
}

impl Content {
    /// Holds the body against the schema of its own media type.
    fn body_departures(&self, response: &Response) -> Vec<Departure> {
        let (status, media_type) = (response.status, response.header("content-type"));
        let is_bare = media_type.is_none() && response.body == Body::Empty;
        if is_bare && self.bodies.iter().any(|(described, _)| !is_json(described)) {
            return Vec::new();
        }
        // HTTP says to take a body without a type for plain bytes.
        let actual = media_type.as_deref().unwrap_or("application/octet-stream");
        let described =
            self.bodies.iter().filter_map(|(it, shape)| Some((closeness(it, actual)?, shape)));
        let no_json = || vec![Departure::new("the body", format!("no JSON: {response}"))];
        match (described.max_by_key(|(closeness, _)| *closeness), response.json()) {
            (None, _) if is_bare => no_json(),
            (None, _) => {
                let shown = clip(media_type.as_deref().unwrap_or("none"), 60);
                let observed = format!("{status} with the content type {shown}");
                vec![Departure::new("the content type", observed)]
            }
            (Some(_), _) if is_stream(actual) => Vec::new(),
            (Some((_, shape)), _) if !is_json(actual) => text_departures(shape, actual, response),
            (Some(_), None) => no_json(),
            (Some((_, shape)), Some(body)) => {
                let pages = response.pages.iter().chain(response.pages.is_empty().then_some(body));
                let breaches = pages.flat_map(|page| shape.breaches(page));
                breaches
                    .map(|it| Departure { observed: format!("{status}, {}", it.observed), ..it })
                    .collect()
            }
        }
    }

    /// The schemas of the bodies that may be JSON.
    pub fn json_shapes(&self) -> Vec<Shape> {
        let json = self.bodies.iter().filter(|(it, _)| is_json(it) || it.contains('*'));
        json.map(|(_, shape)| shape.clone()).collect()
    }
}
