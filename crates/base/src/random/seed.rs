//! A seed, from which all that is played by chance can be made again.

use std::fmt;

use sha2::{Digest, Sha256};

/// 128 bits, so that a bank cannot be searched for from its hash.
pub const MIN_DIGITS: usize = 32;

/// One line of a seed bank, or a value that was derived from some.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Seed(pub String);

impl Seed {
    /// A seed for `purpose`, which says nothing about this one.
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
