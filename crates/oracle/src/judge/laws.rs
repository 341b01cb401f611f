//! Turns what the laws say of an exchange into findings and goals.

use blindgate_contract::call::Demand;
use blindgate_contract::evidence::Oracle;
use blindgate_contract::history::Exchange;
use blindgate_contract::step::Step;
use blindgate_contract::{Check, Law};

use super::{Blame, Finding, Judge};
use crate::infer::{Ending, Ruling};
use crate::model::Spot;
use crate::plan::Goal;

impl Judge<'_> {
    /// Adds an exchange to the history that the laws read. True if only they have a say on it.
    pub(super) fn apply_laws(&mut self, exchange: &Exchange) -> bool {
        let call = &exchange.ask.call;
        if call.demand() != Some(Demand::Lawful) {
            self.history.observe(call, exchange.response());
            return false;
        }
        self.history.has_raced |= self.blame.check == Some(Check::Races);
        if !self.history.has_raced {
            let claim = self.verifier.contract.claims.blamed_for(Check::Laws).clone();
            self.blame = Blame {
                claim,
                culprit: call.operation.to_string(),
                spots: Vec::new(),
                check: None,
            };
        }
        let response = self.vet(exchange);
        match response {
            Some(it) if (200..300).contains(&it.status) => {
                self.notes.goals.insert(Goal::Success(call.operation.clone()));
                self.notes.judged.insert(call.operation.clone(), Oracle::Law);
            }
            Some(it) => _ = self.notes.refusals.insert(call.operation.clone(), it.to_string()),
            None => {}
        }
        for ruling in self.history.observe(call, response) {
            if ruling.law == Law::Isolation && self.history.has_crossed_tenants() {
                self.intruders.push((call.operation.clone(), call.who.clone()));
            }
            self.take_in(ruling);
        }
        let is_own_success =
            response.is_some_and(|it| it.status < 300) && !self.history.has_crossed_tenants();
        if is_own_success && self.intruders.contains(&(call.operation.clone(), call.who.clone())) {
            self.notes.goals.insert(Goal::KeptOut(call.operation.clone()));
        }
        true
    }

    /// How the requests without a model have ended.
    pub fn ending(&self) -> Ending {
        self.history.ending()
    }

    /// Whether [`Self::compare_race`] would find a violation.
    pub fn suspects_race(&self, steps: &[Step], rehearsed: &[Ending]) -> bool {
        self.history.rule_on_race(steps, rehearsed).is_some_and(|it| it.breach.is_some())
    }

    /// Compares the race among `steps`, which have all been played, with its rehearsals. False if that
    /// shows nothing, as when the rehearsals disagree with each other.
    pub fn compare_race(&mut self, steps: &[Step], rehearsed: &[Ending]) -> bool {
        self.history.rule_on_race(steps, rehearsed).map(|it| self.take_in(it)).is_some()
    }

    fn take_in(&mut self, ruling: Ruling) {
        let (expected, Ruling { law, operation, breach }) = (ruling.expected(), ruling);
        let claim = self.verifier.contract.claims.blamed_for(law.check()).clone();
        let (claim, culprit) = match self.history.has_raced {
            true => (self.blame.claim.clone(), self.blame.culprit.clone()),
            false => (claim, operation.to_string()),
        };
        match breach {
            // Where there is a model, it alone says what is right.
            _ if self.verifier.model.operations.contains_key(&operation) => {}
            Some(observed) => {
                let (spots, shows) =
                    (vec![Spot { operation, site: None }], vec![format!("against the law {law}")]);
                self.note(Finding {
                    claim,
                    oracle: Oracle::Law,
                    culprit,
                    spots,
                    shows,
                    expected,
                    observed,
                });
            }
            None => {
                self.activate_check(law.check(), Oracle::Law);
                self.notes.goals.insert(Goal::Law(law));
            }
        }
    }
}
