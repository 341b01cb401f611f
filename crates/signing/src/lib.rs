//! This crate makes Sigstore bundles and RFC 3161 timestamps, and checks them offline.
//!
//! It knows who signed which bytes, and nothing of what they say. An error is one sentence with a
//! cause and a remedy, and never holds key material or a token.

mod key;
mod keyless;
mod network;
mod open;
mod roots;
mod spelling;
#[cfg(test)]
mod tests;
mod timestamp;
mod wrapping;

use sigstore_verify::types::Bundle;

pub use key::Key;
pub use keyless::{Services, can_sign_keyless};
pub use open::{Signatory, open, unchecked_statement};
pub use roots::Roots;
pub use spelling::split;
pub use timestamp::{TIMESTAMP_URL, timestamp};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// A way to sign: with a private key, or keyless as a GitHub Actions workflow.
#[derive(Debug)]
pub enum Signer {
    Key(Key),
    Keyless(Services),
}

impl Signer {
    /// A v0.3 bundle that holds `statement` in a DSSE envelope, as one line of JSON.
    pub async fn sign(&self, statement: &[u8]) -> Result<String, String> {
        json_line(&match self {
            Self::Key(key) => key.sign(statement)?,
            Self::Keyless(services) => {
                services.sign(statement, &keyless::TokenSource::from_environment()?).await?
            }
        })
    }
}

fn json_line(bundle: &Bundle) -> Result<String, String> {
    let json = serde_json::to_string(bundle)
        .map_err(|cause| format!("cannot write the bundle ({cause}); report this as a bug"))?;
    Ok(json + "\n")
}

/// Makes text from a server or from an unverified file fit to stand inside a sentence.
fn excerpt(text: impl std::fmt::Display) -> String {
    const MAX_CHARS: usize = 400;
    let text = text.to_string();
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    words.join(" ").chars().take(MAX_CHARS).collect()
}
