//! Two kinds of randomness: the system's, for names and secrets, and seeded streams for all that is
//! played.

mod dice;
mod seed;

pub use dice::Dice;
pub use seed::{MIN_DIGITS, Seed};

/// Hexadecimal digits that neither collide nor can be guessed.
pub fn hex(bytes: usize) -> Result<String, String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| format!("cannot draw random bytes: {error}"))?;
    Ok(hex::encode(random))
}
