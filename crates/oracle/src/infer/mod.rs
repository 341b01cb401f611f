//! Judges operations that have no model, from their description alone.
//!
//! [`Links`] say which answers give the ids that other requests take. A [`History`] takes in the exchanges of
//! one sequence, learns their ids, and holds them against the laws. It needs nothing hidden, so a replay judges
//! a card in the same way. Races and faults are held against their [`rehearsals`], and [`compare`] holds a history
//! against the reference's. `plan::inferred` writes the sequences.

pub(crate) mod bodies;
pub mod compare;
pub(crate) mod history;
pub(crate) mod laws;
pub(crate) mod links;
pub(crate) mod paging;
mod rehearsals;

pub use history::History;
pub use laws::Ruling;
pub use links::{Links, Slot, Source};
pub use rehearsals::{Ending, rehearsals};
