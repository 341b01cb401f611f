//! `blindgate key` prints the public key with which local runs sign, for whoever is to verify their verdicts.

use blindgate_feedback::output::say;

use super::{Exit, Failure, place};
use crate::attest;

pub async fn run(place: &place::Args) -> Result<Exit, Failure> {
    // A mistyped folder must not get a key of its own.
    place.ledger().await?;
    say(attest::own_key(&place.state())?.public_pem().trim_end());
    Ok(Exit::Pass)
}
