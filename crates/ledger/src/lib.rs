//! The record of all attempts, and the rules that it enforces.
//!
//! [`policy`] decides from a history who may start a round or a final. [`store`] keeps that history
//! in a folder or on a git branch. [`manifest`] fixes a verifier before the build, [`git`] reads the
//! builder's commits, and [`statement`] is what gets signed.

pub mod git;
pub mod manifest;
pub mod policy;
pub mod statement;
pub mod store;
