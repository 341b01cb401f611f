//! This module classifies failed requests to Sigstore, and retries those that may be transient.

use std::error::Error;
use std::time::Duration;

use sigstore_sign::{fulcio, rekor, tsa};

const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];

/// Why one attempt failed.
pub(super) struct Failure {
    pub cause: String,
    /// Whether the same request might succeed in a moment.
    pub passing: bool,
}

impl Failure {
    /// A failure that a retry would not cure.
    pub fn lasting(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), passing: false }
    }

    fn status(status: u16, cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), passing: matches!(status, 408 | 429 | 500..) }
    }

    /// Keeps only the innermost error, which says what happened and holds no URL with a secret
    /// query.
    fn transport(service: &str, mut cause: &dyn Error) -> Self {
        while let Some(source) = cause.source() {
            cause = source;
        }
        Self { cause: format!("no answer from {service}: {cause}"), passing: true }
    }

    /// The advice for this failure: to try again if it is transient, and else `otherwise`.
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
