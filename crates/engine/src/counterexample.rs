//! The steps of a card, kept in the ledger so that a later commit meets them first.

use blindgate_base::random::Seed;
use blindgate_contract::step::{Probe, Step};
use blindgate_oracle::plan::{ReadBacks, Sequence};
use serde::{Deserialize, Serialize};

/// A card's steps, for the model to judge again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counterexample {
    pub(crate) probe: Probe,
    pub(crate) seed: Seed,
    pub(crate) steps: Vec<Step>,
    pub(crate) relation: Option<usize>,
}

impl Counterexample {
    /// Whether it is a race or a fault.
    pub fn is_timed(&self) -> bool {
        matches!(self.probe, Probe::Races | Probe::HoldBacks | Probe::Faults)
    }

    pub(crate) fn sequence(&self) -> Sequence {
        let probe = match (self.probe, self.steps.last()) {
            (Probe::Races | Probe::HoldBacks, Some(Step::Race { hold_back, .. })) => {
                hold_back.map_or(Probe::Races, |_| Probe::HoldBacks)
            }
            // Shrinking has shown that the race was not needed.
            (Probe::Races | Probe::HoldBacks, _) => Probe::Branches,
            (probe, _) => probe,
        };
        Sequence {
            read_backs: ReadBacks::last_of(self.steps.len()),
            ends_whole: true,
            relation: self.relation,
            ..Sequence::new(probe, self.seed.clone(), self.steps.clone())
        }
    }
}
