//! Reads a description's security schemes, as far as they say how a request carries its credentials.

use serde_json::Value;

use crate::spec::{Carrier, Scheme};

/// One credential that an operation takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SecurityScheme {
    pub carrier: Carrier,
    /// How OAuth2 gives it, if that needs no browser.
    pub flow: Option<Flow>,
}

/// An OAuth2 flow in which one request to the token URL gives a token.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Flow {
    /// `password` or `client_credentials`.
    pub grant_type: &'static str,
    pub token_url: String,
    pub scopes: Vec<String>,
}

impl SecurityScheme {
    /// Reads a scheme as OpenAPI 3 or Swagger 2.0 writes it. One of an unknown type is a bearer token.
    pub(super) fn of(scheme: &Value) -> Self {
        let word = |key: &str| scheme[key].as_str().unwrap_or_default().to_lowercase();
        let name = scheme["name"].as_str().unwrap_or_default();
        let (kind, name) = match (&*word("type"), &*word("scheme"), &*word("in")) {
            ("basic", ..) | ("http", "basic", _) => (Scheme::Basic, ""),
            ("apikey", _, "header") => (Scheme::Header, name),
            ("apikey", _, "query") => (Scheme::Query, name),
            ("apikey", _, "cookie") => (Scheme::Cookie, name),
            _ => (Scheme::Bearer, ""),
        };
        let grants = [
            ("password", "password", "password"),
            ("client_credentials", "clientCredentials", "application"),
        ];
        let flow = grants.into_iter().find_map(|(grant_type, in_openapi, in_swagger)| {
            let flow =
                if word("flow") == in_swagger { scheme } else { &scheme["flows"][in_openapi] };
            let scopes = flow["scopes"].as_object().into_iter().flat_map(|it| it.keys().cloned());
            let token_url = flow["tokenUrl"].as_str()?.to_owned();
            Some(Flow { grant_type, token_url, scopes: scopes.collect() })
        });
        Self { carrier: Carrier { scheme: kind, name: name.to_owned(), prefix: None }, flow }
    }
}
