//! Starts an app and plays steps against it. It records what happened, and judges nothing.
//!
//! This crate cannot name the model. It gets steps, and gives back exchanges and receipts.

mod driver;
pub mod launch;
mod live;
pub mod relay;
mod sidecar_link;
pub mod stand_in;

pub use driver::*;
pub use live::sql::SqlQuery;
