//! The system's randomness, for names and secrets. What is played comes from the seed banks.

/// Hexadecimal digits that neither collide nor can be guessed.
pub fn hex(bytes: usize) -> Result<String, String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| format!("cannot draw random bytes: {error}"))?;
    Ok(hex::encode(random))
}
