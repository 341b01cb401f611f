//! Keeps a violation that has been seen, until its sequence has been recorded.
//!
//! After a wrong answer the gate still reads back, and plays the steps again to find the first wrong
//! one. If the time limit comes or the machine breaks meanwhile, the violation must stand.

use std::cell::RefCell;

use blindgate_contract::step::Stage;
use blindgate_oracle::plan::Sequence;

use crate::cards::Violation;
use crate::schedule::Schedule;
use crate::sequence_run::Played;

/// The violations of the play in progress. Dropping it records them.
pub(crate) struct Unrecorded<'a> {
    schedule: &'a Schedule,
    seen: RefCell<Vec<(Stage, Violation)>>,
}

impl<'a> Unrecorded<'a> {
    pub fn new(schedule: &'a Schedule) -> Self {
        Self { schedule, seen: RefCell::default() }
    }

    pub fn hold(&self, stage: Stage, sequence: &Sequence, played: &Played) {
        if self.schedule.can_blame_the_app("") {
            let violation = |it| {
                (stage, Violation::new(&self.schedule.verifier, it, sequence, played, Vec::new()))
            };
            self.seen.replace(played.notes.findings.iter().map(violation).collect());
        }
    }

    /// The play has been recorded in full.
    pub fn forget(&self) {
        self.seen.take();
    }

    pub fn record(&self) {
        for (stage, violation) in self.seen.take() {
            self.schedule.results(stage, |results| results.keep(violation));
        }
    }
}

impl Drop for Unrecorded<'_> {
    fn drop(&mut self) {
        self.record();
    }
}
