//! This crate keeps the record of all attempts, and enforces the rules on them.
//!
//! [`policy`] decides from a history who may start a round or a final. [`store`] keeps that history
//! in a folder or on a git branch. [`manifest`] fixes a verifier before the build, [`git`] reads
//! the builder's commits, and [`statement`] writes and checks what gets signed.

pub mod git;
pub mod manifest;
pub mod policy;
pub mod statement;
pub mod store;
