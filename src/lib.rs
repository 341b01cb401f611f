//! blindgate judges a running app from outside, against a hidden model, through races and faults.
//!
//! This crate is the command line and the GitHub Action. It joins the others: it freezes a
//! verifier, records a run in the ledger, signs its verdict, and decides the merge. It exports only
//! its entry points. `docs/architecture.md` maps the crates.

mod action;
mod attest;
mod author;
mod cli;
mod freeze;
mod matrix;
mod merge_policy;
mod recorded_run;
mod request;
mod review;
mod set_up;
mod skills;

pub use cli::{main, main_on};
