//! An app in memory.

pub use tokio::time::pause;
