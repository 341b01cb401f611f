//! Runs a plan.

pub mod candidate;
pub mod pool;
pub mod qualify;
pub mod replay;
pub mod run;
