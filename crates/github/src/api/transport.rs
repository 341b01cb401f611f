//! This module sends one request to GitHub, and turns its answer into a reply or an error.
//!
//! Octocrab signs and sends. Its own models are not used: one comment by a deleted account would
//! fail a whole page of them.

use std::fmt;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, LINK};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use octocrab::Octocrab;
use octocrab::models::AppId;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::auth::Token;
use super::retry::{Attempt, FailedAttempt, Retry};
use crate::Error;
use crate::runner::inert;
use crate::text::one_line;

/// This is more than a page of the longest comments takes, with each character escaped.
const MAX_ANSWER_BYTES: usize = 96 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The HTTP client and the base address of one GitHub API.
pub struct Transport {
    origin: String,
    /// Empty, or `/api/v3` on an Enterprise Server.
    prefix: String,
    client: reqwest::Client,
    crab: Octocrab,
}

/// A request to the API, which can be sent any number of times.
#[derive(Clone)]
pub struct Call {
    method: Method,
    path: String,
    query: String,
    body: Option<Value>,
    /// The permission to name in the error if GitHub forbids the call.
    permission: &'static str,
}

/// A successful answer of the API.
pub struct Reply {
    request: String,
    body: Vec<u8>,
    pub has_next_page: bool,
}

impl Transport {
    pub fn new(api_url: &str) -> Result<Self, Error> {
        let url = Url::parse(api_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(Error::Setup("the API's address is not an HTTP URL".to_owned()))?;
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(Error::Setup("GitHub's client needs a Tokio runtime".to_owned()));
        }
        // A redirect would turn a POST into a GET, whose 200 would pass for a stored write.
        let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if matches!(url.host_str(), Some("127.0.0.1" | "[::1]" | "localhost")) {
            client = client.no_proxy();
        }
        let client = client.build().map_err(|error| no_client(&error))?;
        let origin = url.origin().ascii_serialization();
        let crab = Octocrab::builder()
            .base_uri(&origin)
            .and_then(|builder| builder.build_with_reqwest(client.clone()))
            .map_err(|error| no_client(&error))?;
        Ok(Self { origin, prefix: url.path().trim_end_matches('/').to_owned(), client, crab })
    }

    /// A client that signs each request as the App itself.
    pub fn signer(&self, id: u64, private_key: &str) -> Result<Octocrab, Error> {
        Octocrab::builder()
            .app_from_rsa_pem(AppId(id), private_key)
            .map_err(|_| bad_key())?
            .base_uri(&self.origin)
            .and_then(|builder| builder.build_with_reqwest(self.client.clone()))
            .map_err(|error| no_client(&error))
    }

    pub fn call(&self, method: Method, path: &str, permission: &'static str) -> Call {
        let path = match self.prefix.strip_suffix("/v3") {
            Some(api) if path == "/graphql" => format!("{api}{path}"),
            _ => format!("{}{path}", self.prefix),
        };
        Call { method, path, query: String::new(), body: None, permission }
    }

    pub async fn send_without_a_token(&self, call: &Call, limit: Duration) -> Attempt<Reply> {
        exchange(&self.crab, call, None, limit).await
    }

    pub async fn send(&self, call: &Call, token: &Token, limit: Duration) -> Attempt<Reply> {
        exchange(&self.crab, call, Some(token), limit).await
    }
}

pub async fn exchange(
    crab: &Octocrab,
    call: &Call,
    token: Option<&Token>,
    limit: Duration,
) -> Attempt<Reply> {
    let mut request = Request::builder()
        .method(&call.method)
        .uri(format!("{}{}", call.path, call.query))
        .header(ACCEPT, "application/vnd.github+json");
    if let Some(token) = token {
        request = request.header(AUTHORIZATION, token.header());
    }
    let request = crab.build_request(request, call.body.as_ref()).map_err(|e| no_client(&e))?;
    let answer = async {
        let (head, body) = match crab.execute(request).await {
            Ok(response) => response.into_parts(),
            Err(octocrab::Error::JWT { .. }) => return Err(bad_key().into()),
            Err(error) => return Err(unavailable(call, root_cause(&error))),
        };
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
        Ok((head, body.map_err(|error| unavailable(call, root_cause(&*error)))?.to_bytes()))
    };
    let (head, body) = tokio::time::timeout(limit, answer)
        .await
        .map_err(|_| unavailable(call, format!("no answer in {limit:?}")))??;
    if !head.status.is_success() {
        return Err(failure(call, head.status, &head.headers, message(&body, token)));
    }
    let mut links = head.headers.get_all(LINK).iter().filter_map(|link| link.to_str().ok());
    let has_next_page = links.any(|link| link.contains("rel=\"next\""));
    Ok(Reply { request: call.to_string(), body: body.to_vec(), has_next_page })
}

fn failure(call: &Call, status: StatusCode, headers: &HeaderMap, message: String) -> FailedAttempt {
    let number = |name| headers.get(name).map(HeaderValue::to_str)?.ok()?.parse::<u64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    // Add a second, since both times are in whole seconds.
    let until = |reset: u64| reset.saturating_add(1).saturating_sub(now(headers));
    let asked = number("retry-after").or(reset.map(until)).map(Duration::from_secs);
    let lower = message.to_lowercase();
    let limited = asked.is_some() || lower.contains("rate limit") || lower.contains("abuse");
    let request = call.to_string();
    match status.as_u16() {
        status if status == 429 || (status == 403 && limited) => FailedAttempt {
            error: Error::RateLimited { request, seconds: 0 },
            retry: Retry::Limited(asked),
        },
        403 => Error::Forbidden { request, permission: call.permission, message }.into(),
        408 | 500.. => {
            let failure = unavailable(call, status);
            let asked = number("retry-after").map(Duration::from_secs);
            FailedAttempt { retry: asked.map_or(Retry::Soon, |_| Retry::Limited(asked)), ..failure }
        }
        status => Error::Refused { request, status, message }.into(),
    }
}

/// The Unix time by GitHub's `Date` header if there is one, since the runner's clock may be off.
fn now(headers: &HeaderMap) -> u64 {
    let parser = jiff::fmt::rfc2822::DateTimeParser::new();
    let date = headers.get("date").and_then(|date| parser.parse_timestamp(date.as_bytes()).ok());
    date.unwrap_or_else(Timestamp::now).as_second().unsigned_abs()
}

/// Extracts GitHub's error message, without the token or any runner command, so it can be logged.
fn message(body: &[u8], token: Option<&Token>) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten();
    let texts: Vec<_> =
        [&body].into_iter().chain(details).filter_map(|each| each["message"].as_str()).collect();
    let text = if texts.is_empty() { "no message".to_owned() } else { texts.join(": ") };
    inert(&one_line(&token.map_or(text.clone(), |token| token.redact(&text)), 300))
}

fn unavailable(what: impl fmt::Display, cause: impl fmt::Display) -> FailedAttempt {
    FailedAttempt { error: Error::Unavailable(format!("{what}: {cause}")), retry: Retry::Soon }
}

/// The innermost error's message. The outer errors say only that a request failed, and some of them
/// add a backtrace.
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    one_line(&error.to_string(), 200)
}

fn no_client(error: &dyn std::error::Error) -> Error {
    Error::Setup(format!("no request to GitHub can be made: {}", root_cause(error)))
}

fn bad_key() -> Error {
    Error::Setup("the App's key is not an RSA private key; give the whole `.pem` file".to_owned())
}

/// Percent-encodes `text` as one segment of a path, or one value of a query.
pub fn encoded(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

impl Call {
    pub fn query(mut self, name: &str, value: &str) -> Self {
        let joint = if self.query.is_empty() && !self.path.contains('?') { '?' } else { '&' };
        self.query.push_str(&format!("{joint}{name}={}", encoded(value)));
        self
    }

    pub fn body(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

impl Reply {
    /// Parses the body. The parser's error is dropped, since it quotes the answer, which may hold a
    /// token.
    pub fn json<T: DeserializeOwned>(&self) -> Attempt<T> {
        serde_json::from_slice(&self.body).map_err(|_| self.unreadable())
    }

    pub fn unreadable(&self) -> FailedAttempt {
        unavailable(&self.request, "the answer is not of the documented form")
    }
}
