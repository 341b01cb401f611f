//! This crate holds helpers that the unit tests of several crates share. It is never published.

// Only tests call it, and a test fails by a panic.
#![allow(clippy::unwrap_used)]

pub mod fuzz;

use std::path::Path;

/// The top of blindgate's repository, where `examples/` and `tests/` lie.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}
