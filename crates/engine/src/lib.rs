//! Plays a verifier's plan against an app, and ends in a verdict with its cards.
//!
//! The oracle says what to play and what the answers mean, and the driver plays it. This crate joins
//! the two, and decides what is played again: after a silence, at each round trip, and to shrink.
//! [`run()`]
//! judges one candidate, [`replay`] plays one card again, and [`qualify`] tries a verifier on known
//! defects. The machine is handed in as a `Host`, so all three are tested against an app in memory.

pub mod candidate;
mod cards;
mod counterexample;
mod faults;
mod hidden_tests;
mod jobs;
mod options;
mod pool;
pub mod qualify;
pub mod reference;
pub mod replay;
mod retry;
mod run;
mod schedule;
mod sequence_run;
#[cfg(test)]
mod tests;
mod worker;

pub use candidate::Candidate;
pub use counterexample::Counterexample;
pub use jobs::Jobs;
pub use options::{BaseTests, Options, Sabotage, Selection, Stop, TIME_LIMIT};
pub use run::{Outcome, Private, run};
