//! Help for a verifier's author, with no app: a first verifier, and what is wrong with one.

pub mod lint;
pub mod scaffold;
mod stub;
