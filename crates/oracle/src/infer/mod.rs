//! Judges operations that have no model, from their description alone.
//!
//! [`Links`] say which answers give the ids that other requests take. A [`History`] takes in the exchanges of
//! one sequence, learns their ids, and holds them against the laws. It needs nothing hidden, so a replay judges
//! a card in the same way. `plan::inferred` writes the sequences.

pub(crate) mod bodies;
pub(crate) mod history;
pub(crate) mod laws;
pub(crate) mod links;
mod orders;
pub(crate) mod paging;

pub use history::History;
pub use laws::Ruling;
pub use links::{Links, Slot, Source};
pub use orders::{Ending, rehearsals};
