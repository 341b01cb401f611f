//! This module defines seeds, from which a run's random choices can be made again.

use std::fmt;

use sha2::{Digest, Sha256};

/// The fewest hexadecimal digits in a seed. At 128 bits, a bank cannot be found by brute force from
/// its hash.
pub const MIN_DIGITS: usize = 32;

/// A seed: one line of a seed bank, or a value that was derived from such lines.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Seed(pub String);

impl Seed {
    /// Derives a new seed for `purpose`, which reveals nothing about this one.
    pub fn derive(&self, purpose: &str) -> Self {
        Self(hex::encode(&Sha256::digest(format!("{purpose}\n{self}"))[..MIN_DIGITS / 2]))
    }

    pub fn bytes(&self) -> [u8; 32] {
        Sha256::digest(&self.0).into()
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
