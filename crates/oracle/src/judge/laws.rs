//! Turns what the laws and the reference say of an exchange into findings and goals.

use blindgate_base::text::clip;
use blindgate_contract::call::Demand;
use blindgate_contract::evidence::Oracle;
use blindgate_contract::history::Exchange;
use blindgate_contract::{Check, Law};

use super::{Blame, Finding, Judge, shows};
use crate::infer::Ruling;
use crate::infer::bodies::note_bookkeeping;
use crate::infer::compare::{MAX_VALUE, Outcome, place_in_words};
use crate::model::Spot;
use crate::plan::Goal;

impl Judge<'_> {
    /// Adds an exchange to the history that the laws read. True if only they have a say on it.
    pub(super) fn apply_laws(&mut self, exchange: &Exchange) -> bool {
        let (contract, call) = (&self.verifier.contract, &exchange.ask.call);
        if !call.is_inferred() {
            self.history.observe(call, exchange.response());
            return false;
        }
        if !self.history.is_disturbed {
            let claim = contract.claims.blamed_for(contract.check_of(Law::NoServerError)).clone();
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
                // The search and the walks meet every operation, so this need not be done for each answer.
                let body = it.json().filter(|_| call.demand() == Some(Demand::Exploratory));
                body.inspect(|it| note_bookkeeping(it, &mut self.notes.ignored));
                if contract.claims.asks_for(Check::Laws) {
                    self.notes.judged.insert(call.operation.clone(), Oracle::Law);
                }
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

    /// Takes in how the play compares with the reference's.
    pub fn take_comparison(&mut self, Outcome { alike, difference }: Outcome) {
        for operation in alike {
            self.activate_check(Check::Equivalence, Oracle::Reference);
            self.notes.goals.insert(Goal::Compared(operation.clone()));
            self.notes.judged.insert(operation, Oracle::Reference);
        }
        let Some(difference) = difference else { return };
        let (operation, place) = (difference.call.operation.clone(), difference.place());
        let [theirs, own] = difference.values.map(|it| clip(&it, MAX_VALUE));
        self.notes.reference = difference.expected;
        self.note(Finding {
            implicates: Vec::new(),
            claim: self.verifier.contract.claims.blamed_for(Check::Equivalence).clone(),
            oracle: Oracle::Reference,
            culprit: operation.to_string(),
            expected: format!(
                "{operation} answers as the reference does, where {place} is {theirs}"
            ),
            observed: format!("{place} is {own}"),
            shows: vec![shows::unlike_the_reference(&place_in_words(&difference.pattern))],
            spots: vec![Spot { operation, site: None }],
        });
    }

    /// Takes in what a law says.
    pub fn take_in(&mut self, ruling: Ruling) {
        let (expected, Ruling { law, operation, breach, ignored }) = (ruling.expected(), ruling);
        self.notes.ignored.extend(ignored);
        let check = self.verifier.contract.check_of(law);
        let (claim, culprit) = match self.history.is_disturbed {
            true => (self.blame.claim.clone(), self.blame.culprit.clone()),
            false => {
                (self.verifier.contract.claims.blamed_for(check).clone(), operation.to_string())
            }
        };
        match breach {
            // Where there is a model, it alone says what is right.
            _ if self.verifier.model.operations.contains_key(&operation) => {}
            Some(observed) => {
                let status = self.history.entries.last().map_or(0, |it| it.status());
                let shows = vec![match law {
                    Law::NoServerError => shows::wrong_status(status),
                    _ => shows::broken_law(law),
                }];
                let spots = vec![Spot { operation, site: None }];
                self.note(Finding {
                    implicates: Vec::new(),
                    claim,
                    oracle: Oracle::Law,
                    culprit,
                    spots,
                    shows,
                    expected,
                    observed,
                });
            }
            // Only the schema can show that an answer conforms, and only a receipt that a fault was survived.
            None if matches!(check, Check::Conformance | Check::Faults | Check::Restarts) => {}
            None => {
                self.activate_check(check, Oracle::Law);
                self.notes.goals.insert(Goal::Law(law));
            }
        }
    }
}
