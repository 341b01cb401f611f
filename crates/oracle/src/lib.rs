//! This crate holds the hidden half of a verifier, and all that is decided from it: what to play,
//! and what the answers mean.
//!
//! It is the only crate with Starlark. It has no async runtime and never talks to an app. It takes
//! a verifier's files and a recorded history, and gives plans, findings and a verdict.

pub mod infer;
pub mod judge;
pub mod model;
pub mod mutate;
pub mod plan;
pub mod shrink;
pub mod suite;
pub mod tally;
pub mod verifier;
