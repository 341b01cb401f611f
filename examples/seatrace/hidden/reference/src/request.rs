//! The form of a request.
//!
//! Extraction never refuses one: a bad token or role outranks a bad form, so each part is checked
//! only when its route asks for it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::RangeInclusive;

use axum::body::{Bytes, to_bytes};
use axum::extract::{FromRequest, FromRequestParts, Path};
use axum::http::request::Parts;
use serde_json::value::RawValue;

use crate::config::Config;
use crate::defect::Defect;
use crate::error::{Error, Result};

const BODY_LIMIT: usize = 4 << 20;

pub struct Request {
    head: Parts,
    /// `None` if the route has none, or if it is not UTF-8.
    path_parameter: Option<String>,
    /// Empty if it was too long.
    body: Bytes,
}

impl<S: Send + Sync> FromRequest<S> for Request {
    type Rejection = Infallible;

    async fn from_request(
        request: axum::extract::Request,
        state: &S,
    ) -> std::result::Result<Self, Infallible> {
        let (mut head, body) = request.into_parts();
        let path = Path::<String>::from_request_parts(&mut head, state).await;
        // Read even a body that will be ignored, or the connection could not be used again.
        let body = to_bytes(body, BODY_LIMIT).await.unwrap_or_default();
        Ok(Self { head, path_parameter: path.ok().map(|path| path.0), body })
    }
}

impl Request {
    pub fn token(&self) -> Result<String> {
        let header = self.header("authorization").ok_or(Error::Unauthorized)?;
        match header.split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.into()),
            _ => Err(Error::Unauthorized),
        }
    }

    pub fn idempotency_key(&self) -> Result<String> {
        name(self.header("idempotency-key").ok_or(Error::BadRequest)?.into())
    }

    pub fn path_name(&self) -> Result<String> {
        name(self.path_parameter.clone().ok_or(Error::BadRequest)?)
    }

    pub fn body_name(&self, field: &str) -> Result<String> {
        name(self.body_string(field)?)
    }

    pub fn body_seat(&self, config: &Config) -> Result<String> {
        let seat = self.body_string("seat")?;
        if config.has(Defect::NulCrashes) && seat.contains('\0') { Ok(seat) } else { name(seat) }
    }

    pub fn body_integer(&self, field: &str, range: RangeInclusive<i64>) -> Result<i64> {
        integer(self.body_field(field)?, range)
    }

    pub fn query_integer(&self, key: &str, range: RangeInclusive<i64>) -> Result<Option<i64>> {
        form_urlencoded::parse(self.head.uri.query().unwrap_or_default().as_bytes())
            .find(|(found, _)| found == key)
            .map(|(_, value)| integer(&value, range))
            .transpose()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    fn body_string(&self, field: &str) -> Result<String> {
        serde_json::from_str(self.body_field(field)?).map_err(|_| Error::BadRequest)
    }

    /// A field's JSON text. The other fields stay text too, so that they are ignored however deep
    /// they nest and however large their numbers are.
    fn body_field(&self, field: &str) -> Result<&str> {
        let text = std::str::from_utf8(&self.body).map_err(|_| Error::BadRequest)?;
        let fields: HashMap<String, &RawValue> =
            serde_json::from_str(text).map_err(|_| Error::BadRequest)?;
        fields.get(field).map(|value| value.get()).ok_or(Error::BadRequest)
    }
}

fn name(text: String) -> Result<String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    if (1..=128).contains(&text.len()) && text.bytes().all(allowed) {
        Ok(text)
    } else {
        Err(Error::BadRequest)
    }
}

fn integer(text: &str, range: RangeInclusive<i64>) -> Result<i64> {
    text.parse().ok().filter(|number| range.contains(number)).ok_or(Error::BadRequest)
}
