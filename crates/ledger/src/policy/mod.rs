//! This module holds the rules of rounds and finals, and does no I/O.
//!
//! The ledger's entries come in and add up to a [`History`]. From it follow whether an execution
//! may start, which manifest judges it, and the [`Story`] that the builder may see.

mod admission;
mod amendments;
mod budget;
mod declared;
mod entry;
mod history;
mod mainline;
mod requests;
mod rules;
mod stats;
mod story;
mod watched;

pub use admission::Admission;
pub use declared::Declaration;
pub use entry::{
    Act, Adopted, Cause, Commit, Decision, Diff, Digests, Dispute, End, Entry, Event, FORMAT,
    Landed, Merged, Observed, QualifiedVerifier, Reviewed, SeriesId, Start, Terms, Whose,
};
pub use history::{Execution, History, RecordedDispute};
pub use requests::{Mutated, OpenedRequest, RequestTerms, UnprovenTests};
pub use rules::Rules;
pub use stats::Stats;
pub use story::{DatedDecision, Resolution, Round, Story};
pub use watched::WatchedRound;

#[cfg(test)]
mod any_builder;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
