//! GitHub's REST API, the runner of a job, and text that is safe to hand to either.
//!
//! Nothing here prints, or depends on the rest of the crate.

pub mod api;
mod error;
pub mod markdown;
pub mod runner;
mod setup;
#[cfg(test)]
mod tests;
mod text;

pub use error::Error;
pub use setup::{Warning, unsafe_setup};

/// 128 random bits, in hexadecimal.
fn nonce() -> Result<String, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Setup(format!("the system gives no random bytes: {error}")))?;
    Ok(hex::encode(bytes))
}
