//! A later tree first meets the steps that failed the earlier ones.

use blindgate_base::failure::Halt;
use blindgate_base::random::Seed;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Probe, Step};
use blindgate_driver::Driver;
use blindgate_oracle::plan::Sequence;
use serde::{Deserialize, Serialize};

use super::Run;
use super::cards::RACE_CHANCES;

/// A card's steps, for the model to judge again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counterexample {
    pub(super) probe: Probe,
    pub(super) seed: Seed,
    pub(super) steps: Vec<Step>,
    pub(super) relation: Option<usize>,
}

impl Counterexample {
    /// Whether it is a race or a fault.
    pub fn is_timed(&self) -> bool {
        matches!(self.probe, Probe::Races | Probe::HoldBacks | Probe::Faults)
    }

    fn sequence(&self) -> Sequence {
        let probe = match (self.probe, self.steps.last()) {
            (Probe::Races | Probe::HoldBacks, Some(Step::Race { hold_back, .. })) => {
                hold_back.map_or(Probe::Races, |_| Probe::HoldBacks)
            }
            // Shrinking has shown that the race was not needed.
            (Probe::Races | Probe::HoldBacks, _) => Probe::Branches,
            (probe, _) => probe,
        };
        Sequence {
            unread: self.steps.len().saturating_sub(1),
            ends_whole: true,
            relation: self.relation,
            ..Sequence::new(probe, self.seed.clone(), self.steps.clone())
        }
    }
}

impl<'a> Run<'a> {
    pub(super) async fn earlier(&mut self, lab: &mut Driver<'a>) -> Result<(), Halt> {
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
            let known = self.lane.findings;
            let by_chance = sequence.steps.iter().any(Step::is_by_chance);
            for _ in 0..if by_chance { RACE_CHANCES } else { 1 } {
                if self.lane.is_over() || self.lane.findings > known {
                    break;
                }
                self.lane.sequence(lab, &sequence).await?;
            }
            (self.options.progress)(Progress::Advance);
        }
        Ok(())
    }
}
