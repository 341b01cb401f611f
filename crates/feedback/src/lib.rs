//! This crate renders all that the builder is shown: the terminal, the comment, the report,
//! `feedback.json` and the Stop hook.
//!
//! Evidence and the ledger's stories come in. The crate does not depend on the oracle or the
//! engine, so it cannot render anything hidden by mistake.

pub mod comment;
pub mod hook;
pub mod html;
pub mod junit;
pub mod log;
pub mod out_folder;
pub mod output;
pub mod progress;
pub mod source;
pub mod standing;
pub mod stats;
pub mod summary;
pub mod terminal;
