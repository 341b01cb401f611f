//! Helpers that the tests of several crates share: sample verifiers, damaged inputs and schema checks.
//! It is never published.

// Only tests call it, and a test fails by a panic.
#![allow(clippy::unwrap_used)]

pub mod fuzz;
mod schema;
mod scratch;

pub use schema::{assert_valid, items};
pub use scratch::{CLAIMS, DEFECTS, DEPLOYMENT, KNOWN, MODEL, Scratch, repository};
