//! The rules of play: what the ledger's entries add up to, and who may be judged next.

mod admission;
mod amendments;
mod budget;
mod declared;
mod entry;
mod history;
mod mainline;
mod rules;
mod stats;
mod story;

pub use admission::Admission;
pub use declared::Declaration;
pub use entry::{
    Act, Adopted, Commit, Decision, Diff, Digests, Dispute, End, Entry, Event, FORMAT, Landed,
    Merged, Observed, Pair, Reviewed, SeriesId, Start, Terms, Whose,
};
pub use history::{Execution, History, Raised};
pub use rules::Rules;
pub use stats::Stats;
pub use story::{Dated, Resolution, Round, Story};

#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
