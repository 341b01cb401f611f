//! blindgate judges a running app from outside, against a hidden model, through races and faults.
//!
//! The product is the command line, so this library exports its entry point and nothing else.
//! `docs/architecture.md` maps the modules.

mod action;
mod attest;
mod author;
mod bundle;
mod cli;
mod contract;
mod control;
mod crew;
mod evidence;
mod failure;
mod feedback;
#[cfg(test)]
mod fuzz;
mod gate;
mod git;
mod github;
mod hook;
mod judge;
mod launch;
mod ledger;
mod manifest;
mod model;
mod mutate;
mod plan;
mod probe;
mod protocol;
mod qualify;
mod random;
mod referee;
mod relay;
mod report;
mod review;
mod shrink;
mod signing;
mod source;
mod stand_in;
mod suite;
mod target;
mod web;

pub use cli::main;
