//! An app in memory, on a machine in memory, for tests of the engine. It is never published.
//!
//! A [`Simulation`] is a `Host` whose every build is one [`Program`]. The program's requests
//! interleave at each round trip to a simulated database, which a simulated relay can hold or cut.
//! Connections can be lost, and processes can stall, crash and be killed. All chance comes from one
//! seed, and [`block_on`] pauses the clock, so a run takes no real waiting and can be repeated exactly.

mod chance;
mod counter;
mod database;
mod deployment;
mod notebooks;
mod program;
mod simulation;

pub use chance::Mishap;
pub use counter::Counter;
pub use database::{Connection, Disconnected};
pub use notebooks::Notebooks;
pub use program::{Answer, HANG_UP, Process, Program};
pub use simulation::{Simulation, block_on};
