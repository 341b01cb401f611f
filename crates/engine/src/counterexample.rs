//! The steps of a card, kept in the ledger so that a later commit meets them first.

use blindgate_base::random::Seed;
use blindgate_contract::call::Call;
use blindgate_contract::step::{Probe, Step};
use blindgate_oracle::model::{Domain, DomainSource};
use blindgate_oracle::plan::{self, ReadBacks, Sequence};
use blindgate_oracle::verifier::Verifier;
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

    /// Whether a model other than the one that it was made with could have planned these steps too.
    pub fn suits(&self, verifier: &Verifier) -> bool {
        let is_planned = |call: &Call| match verifier.model.operations.get(&call.operation) {
            None => {
                call.demand().is_some()
                    && verifier.contract.api.operations.contains_key(&*call.operation)
            }
            Some(operation) => {
                let is_in_domain = |(key, domain): &(String, Domain)| {
                    // An extreme value is in no domain, and any model that plays them may meet it.
                    let value = call.arguments.get(key);
                    domain.contains(value)
                        || (value.is_some()
                            && (domain.source == DomainSource::Schema || call.is_refusable()))
                };
                operation.arguments.iter().all(is_in_domain)
                    && call.arguments.iter().all(|(key, _)| operation.domain(key).is_some())
                    && (operation.is_called_by(&call.who)
                        || call.who.name().is_none() && !operation.takes_who())
            }
        };
        self.relation.is_none()
            && self.steps.iter().flat_map(Step::asks).all(|ask| is_planned(&ask.call))
            && plan::branches(verifier, &self.sequence()).is_ok()
    }

    pub(crate) fn sequence(&self) -> Sequence {
        let probe =
            match (self.probe, self.steps.iter().rfind(|it| matches!(it, Step::Race { .. }))) {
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
