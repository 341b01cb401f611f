//! Reads the `login` key of `deployment.yaml`: how a caller gets an account and a token, and which
//! credentials its requests carry.

use blindgate_base::source::{BadInput, Source};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Contract, Location, Operation};

/// The `login` key of `deployment.yaml`.
#[derive(Debug, Default, Deserialize)]
pub struct Login {
    /// Where a request has the caller's token.
    #[serde(flatten)]
    pub carrier: Carrier,
    /// The request that turns a password into a token. If it is set, a caller's variable holds the
    /// password and not the token.
    pub operation: Option<LoginRequest>,
    /// The request that makes a caller's account, for an app that starts with none.
    pub sign_up: Option<LoginRequest>,
    /// A path to `GET` before those two, for the cookies that it sets.
    pub before: Option<String>,
    /// The credentials that go with the token, such as an API key or a CSRF token.
    #[serde(default)]
    pub also: Vec<ExtraCredential>,
    /// How long a token lasts, if neither the login's answer nor the token says so.
    pub seconds: Option<f64>,
}

/// The place in a request that carries a credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Carrier {
    pub scheme: Scheme,
    /// The name of the header, the query parameter or the cookie.
    pub name: String,
    /// A word to put before the credential in a header, such as `Token`.
    pub prefix: Option<String>,
}

/// The kinds of place that can carry a credential.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scheme {
    #[default]
    Bearer,
    Basic,
    Header,
    Query,
    Cookie,
}

/// A request with which the gate signs a caller up, or logs it in.
///
/// In its texts, `$CALLER` and `$SECRET` stand for the name and the password, and `${NAME}` for a
/// variable.
#[derive(Debug, Deserialize)]
pub struct LoginRequest {
    /// The described operation. A request has this or a `path`.
    pub id: Option<String>,
    /// A path that the description lacks, such as OAuth2's token URL. It gets a `POST` of a form.
    pub path: Option<String>,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// `NAME:PASSWORD`, if the request itself needs basic authentication.
    pub basic: Option<String>,
    /// Where the answer has the token: a JSON pointer, or a header's name. Without it, the token is
    /// the cookie that the answer sets, or a field with a usual name such as `access_token`.
    pub token: Option<String>,
    /// Where the answer has the caller's id, which the model calls `id_of(CALLER)`.
    pub user_id: Option<String>,
}

/// A credential that goes with the token. Exactly one of the last three fields says where it is from.
#[derive(Debug, Deserialize)]
pub struct ExtraCredential {
    #[serde(flatten)]
    pub carrier: Carrier,
    /// The variable that holds it. Such a credential is the same for all callers.
    pub variable: Option<String>,
    /// The cookie, set at the login, whose value it repeats.
    pub cookie: Option<String>,
    /// Where the login's answer has it: a JSON pointer, or a header's name.
    pub answer: Option<String>,
}

impl Carrier {
    /// Where in a request it is, and under which name.
    pub fn place(&self) -> (Location, &str) {
        match self.scheme {
            Scheme::Bearer | Scheme::Basic => (Location::Header, "Authorization"),
            Scheme::Header => (Location::Header, &self.name),
            Scheme::Query => (Location::Query, &self.name),
            Scheme::Cookie => (Location::Cookie, &self.name),
        }
    }

    pub fn is_at(&self, (location, name): (Location, &str)) -> bool {
        let (own_location, own_name) = self.place();
        own_location == location && own_name.eq_ignore_ascii_case(name)
    }
}

impl Login {
    /// The carrier of the token, and then those of the other credentials.
    pub fn carriers(&self) -> impl Iterator<Item = &Carrier> {
        [&self.carrier].into_iter().chain(self.also.iter().map(|it| &it.carrier))
    }

    /// Whether the description lets a request into `operation` with the further credentials alone.
    pub fn needs_no_token(&self, operation: &Operation) -> bool {
        let is_extra = |place| self.also.iter().any(|it| it.carrier.is_at(place));
        operation.security.iter().any(|way| way.iter().all(|it| is_extra(it.carrier.place())))
    }

    /// The further credentials without which the description lets nobody into `operation`. A read
    /// needs none that comes from the login, for servers check a CSRF token only on writes.
    pub fn needed_by<'a>(&'a self, operation: &'a Operation) -> impl Iterator<Item = &'a Carrier> {
        let checked = self.also.iter().filter(|it| it.variable.is_some() || !operation.is_read);
        checked.map(|it| &it.carrier).filter(|extra| {
            let mut ways = operation.security.iter();
            !operation.security.is_empty()
                && ways.all(|way| way.iter().any(|it| extra.is_at(it.carrier.place())))
        })
    }
}

impl Contract {
    /// Checks that the requests of `login` fit the API's operations.
    pub(super) fn check_login(&self, source: &Source) -> Result<(), BadInput> {
        let login = &self.deployment.login;
        for (key, request) in [("operation", &login.operation), ("sign_up", &login.sign_up)] {
            let Some(LoginRequest { id: Some(id), arguments, .. }) = request else { continue };
            let described = self.operation_at(source, &format!("/login/{key}/id"), id)?;
            let pointer = format!("/login/{key}/arguments");
            arguments.keys().try_for_each(|it| described.input_at(source, &pointer, it))?;
        }
        match login.also.iter().position(|it| it.variable.is_none()) {
            Some(index) if login.operation.is_none() => Err(source.error_at(
                &format!("/login/also/{index}"),
                "this credential comes from a login, and there is none",
                "add `operation` under `login`",
            )),
            _ => Ok(()),
        }
    }
}
