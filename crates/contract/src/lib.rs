//! All that is public, and so all that the builder may know.
//!
//! The types at the root describe a verifier's `public/`: the claims, the deployment and the API.
//! The modules hold what is played against an app, what it answered, and the evidence of a run.
//! Nothing here can name the hidden model.

pub mod call;
pub mod evidence;
pub mod history;
pub mod pattern;
pub mod progress;
pub mod schemas;
mod spec;
pub mod step;
pub mod transcript;

pub use spec::*;
