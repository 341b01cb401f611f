//! The rules for every request: where it may go, how long it may take, and when it is repeated.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Client, Url, redirect};
use sigstore_sign::{fulcio, rekor, tsa};

/// Rekor v2 answers only once the entry is in a published checkpoint, which takes seconds.
const DEADLINE: Duration = Duration::from_secs(20);
const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];

/// Why one attempt failed.
pub(super) struct Failure {
    pub cause: String,
    /// Whether the same request might succeed in a moment.
    pub passing: bool,
}

impl Failure {
    pub fn lasting(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), passing: false }
    }

    fn status(status: u16, cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), passing: matches!(status, 408 | 429 | 500..) }
    }

    /// Only the innermost error says what happened, and it holds no URL with a secret query.
    fn transport(service: &str, mut cause: &dyn Error) -> Self {
        while let Some(source) = cause.source() {
            cause = source;
        }
        Self { cause: format!("no answer from {service}: {cause}"), passing: true }
    }

    /// `otherwise` is the remedy for a refusal.
    pub fn remedy<'a>(&self, otherwise: &'a str) -> &'a str {
        if self.passing { "check the network and try again" } else { otherwise }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        match error.status() {
            Some(status) => Self::status(status.as_u16(), format!("HTTP {status}")),
            None => Self::transport("the server", &error.without_url()),
        }
    }
}

impl From<tsa::Error> for Failure {
    fn from(error: tsa::Error) -> Self {
        match &error {
            tsa::Error::Transport(cause) => Self::transport("the timestamp authority", &**cause),
            tsa::Error::Status { status, .. } => Self::status(*status, &error),
            _ => Self::lasting(error),
        }
    }
}

impl From<sigstore_sign::Error> for Failure {
    fn from(error: sigstore_sign::Error) -> Self {
        use sigstore_sign::Error::{Fulcio, Rekor, Tsa};
        match error {
            Tsa(error) => error.into(),
            Fulcio(fulcio::Error::Transport(cause)) => Self::transport("Fulcio", &*cause),
            Rekor(rekor::Error::Transport(cause)) => Self::transport("Rekor", &*cause),
            Fulcio(error @ fulcio::Error::Status { status, .. }) => Self::status(status, error),
            Rekor(error @ rekor::Error::Status { status, .. }) => Self::status(status, error),
            _ => Self::lasting(error),
        }
    }
}

pub(super) async fn retried<T, F>(attempt: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    for pause in PAUSES {
        match attempt().await {
            Err(Failure { passing: true, .. }) => tokio::time::sleep(pause).await,
            outcome => return outcome,
        }
    }
    attempt().await
}

/// A client for `url` and the services beside it. It follows no redirect, which could carry a
/// token or a private repository's name to a service that nobody chose.
pub(super) fn client(url: &Url) -> Result<Client, String> {
    let builder = Client::builder()
        .timeout(DEADLINE)
        .redirect(redirect::Policy::none())
        .user_agent(concat!("blindgate/", env!("CARGO_PKG_VERSION")));
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    builder.build().map_err(|cause| {
        format!("cannot set up HTTPS ({cause}); install the system's CA certificates")
    })
}

/// For the services that are sent a token.
pub(super) fn confidential_url(what: &str, url: &str) -> Result<Url, String> {
    Url::parse(url)
        .ok()
        .filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)))
        .ok_or_else(|| format!("{what} is not an https URL; a token is sent there, so use https"))
}

fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(|host| {
        host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
