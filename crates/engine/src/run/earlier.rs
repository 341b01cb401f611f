//! Plays the steps of earlier cards first, so that a commit meets what failed those before it.

use blindgate_base::failure::Halt;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::Step;
use blindgate_driver::Driver;

use super::Run;
use crate::cards::RACE_CHANCES;
use crate::counterexample::Counterexample;

impl<'a> Run<'a> {
    pub(super) async fn earlier(&mut self, driver: &mut Driver<'a>) -> Result<(), Halt> {
        // The probes that need a fresh app are played in full anyway.
        let due = self.options.earlier.iter().filter(|it| {
            it.probe.stage() <= self.options.stage
                && !it.probe.needs_fresh_app()
                && !it.steps.is_empty()
        });
        let due: Vec<_> = due.map(Counterexample::sequence).collect();
        if !due.is_empty() {
            (self.options.progress)(Progress::Begin("earlier cards", Some(due.len())));
        }
        for sequence in due {
            let known = self.worker.findings;
            let by_chance = sequence.steps.iter().any(Step::is_by_chance);
            for _ in 0..if by_chance { RACE_CHANCES } else { 1 } {
                if self.worker.is_over() || self.worker.findings > known {
                    break;
                }
                self.worker.sequence(driver, &sequence).await?;
            }
            (self.options.progress)(Progress::Advance);
        }
        Ok(())
    }
}
