//! This crate holds all that is public, and so all that the builder may know.

pub mod call;
pub mod evidence;
pub mod history;
pub mod pattern;
pub mod progress;
pub mod schemas;
mod spec;
pub mod step;
pub mod symbol;
pub mod term;
pub mod transcript;

pub use spec::*;
