//! Tests of the whole engine against the simulated counter, on a paused clock.

mod bad_apps;
mod cards;
mod earned;
mod faults;
mod harness;
mod inferred;
mod jobs;
mod known;
mod models;
mod ordinary;
mod qualify;
mod races;
mod replay;
mod restores;
mod seeded;
mod stages;
