//! blindgate judges a running app from outside, against a hidden model, through races and faults.
//!
//! The product is the command line, so this library exports its entry point and nothing else.
//! `docs/architecture.md` maps the modules.

mod bundle;
mod cli;
mod contract;
mod evidence;
mod gate;
mod judge;
mod launch;
mod model;
mod mutate;
mod plan;
mod probe;
mod qualify;
mod relay;
mod report;
mod shrink;
mod source;
mod target;

pub use cli::main;
