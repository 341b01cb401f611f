//! blindgate judges a running app from outside, against a hidden model, through races and faults.
//!
//! The product is the command line, so this library exports its entry point and nothing else.
//! `docs/architecture.md` maps the modules.

mod action;
mod attest;
mod author;
mod cli;
mod freeze;
mod matrix;
mod recorded_run;
mod review;

pub use cli::main;
