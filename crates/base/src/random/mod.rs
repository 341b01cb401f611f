//! This module offers two kinds of randomness: the system's, for names and secrets, and seeded
//! streams, for all that a run plays.

mod dice;
mod seed;

pub use dice::Dice;
pub use seed::{MIN_DIGITS, Seed};

/// Draws `bytes` unguessable bytes from the system, and returns them in hexadecimal.
pub fn hex(bytes: usize) -> Result<String, String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| format!("cannot draw random bytes: {error}"))?;
    Ok(hex::encode(random))
}
