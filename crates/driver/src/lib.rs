//! Starts an app and plays steps against it. It records what happened, and judges nothing.
//!
//! A [`Driver`] takes steps, and gives back exchanges and receipts. It reaches the app only through
//! the trait [`app::App`], and the machine only through [`host::Host`], so it runs just as well
//! against an app in memory. The other modules are the real implementations of those two. This crate
//! cannot name the model.

pub mod app;
mod driver;
pub mod host;
pub mod launch;
mod live;
mod relay;
mod service;
mod sidecar_link;
mod stand_in;
mod store;
pub mod survey;
mod timeout;

pub use driver::*;
pub use live::Remote;

/// The ways into this crate's parsers for the fuzzer.
pub mod fuzzing {
    pub use crate::launch::guard_compose_file;
    pub use crate::relay::follow;
}
