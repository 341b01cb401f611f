//! Drives the `blindgate` executable as a user would.
//!
//! nextest runs the tests with `compose` in their path one at a time: see `.config/nextest.toml`.

// Clippy's `allow-unwrap-in-tests` reaches the helpers only with this.
#![cfg(test)]

mod action;
mod attestation;
mod authoring;
mod bad_apps;
mod bad_verifiers;
mod billing;
mod blinded;
mod clean_up;
mod common;
mod compose;
mod container;
mod expenses;
mod hook;
mod jobs;
mod known;
mod layers;
mod logins;
mod manual;
mod preregistration;
mod qualify;
mod real_apis;
mod released;
mod replay;
mod report;
mod requests;
mod review;
mod run;
mod runners;
mod seatrace;
mod secrecy;
mod series;
mod set_up;
mod stacks;
mod suites;
mod week;
mod workflow;
