//! This crate talks to GitHub's REST API and to the runner of an Actions job, and escapes untrusted
//! text for both.
//!
//! Nothing here prints.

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
    blindgate_base::random::hex(16).map_err(Error::Setup)
}
