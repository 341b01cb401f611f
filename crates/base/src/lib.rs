//! This crate holds what the other crates of blindgate share: the text of files with errors that
//! point into it, digests, files, randomness, and the ways in which a command can fail.

pub mod digest;
pub mod failure;
pub mod files;
pub mod json;
pub mod process;
pub mod random;
pub mod source;
pub mod text;
pub mod watchdog;
