//! This module defines the crate's error type.

use blindgate_base::failure::Failure;

/// A failure to work with GitHub or the runner. No variant holds a token or a key, nor another
/// crate's error, which might.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A variable, an input or a credential that cannot work.
    #[error("{0}")]
    Setup(String),
    #[error("GitHub forbids {request} ({message}); grant the permission `{permission}`")]
    Forbidden { request: String, permission: &'static str, message: String },
    /// An answer that another attempt would not change.
    #[error("GitHub answered {request} with {status}: {message}")]
    Refused { request: String, status: u16, message: String },
    #[error("GitHub's rate limit stops {request} for {seconds} s; run the job again later")]
    RateLimited { request: String, seconds: u64 },
    /// No usable answer came, in any attempt.
    #[error("GitHub is unavailable: {0}")]
    Unavailable(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Setup(text) => Self::Usage(text),
            other => Self::Broke(other.to_string()),
        }
    }
}
