//! Tells the findings that the owner has listed from all others.

use std::collections::BTreeSet;

use blindgate_contract::call::Call;
use blindgate_contract::evidence::Oracle;

use super::{Finding, Judge, Notes, Question, Specification};
use crate::model::{Branch, Spot};
use crate::plan::Goal;

impl Notes {
    /// Forgets what a race or a fault has shown, if one of the findings that `occur` without either
    /// could explain it. True if it did.
    pub fn explain_by(&mut self, occur: &BTreeSet<usize>) -> bool {
        let before = self.findings.len();
        if !self.near.is_disjoint(occur) {
            self.findings.retain(|finding| finding.oracle == Oracle::Liveness);
        }
        self.findings.len() < before
    }
}

impl Judge<'_> {
    /// Where `call` may lead from the present state.
    pub(super) fn spots_of(&mut self, call: &Call) -> Vec<Spot> {
        let state = self.state().clone();
        // An error of the model's comes again, and is reported, when the call is judged.
        let predictions =
            self.worlds.specification.predict(&state, &Question::Call(call.clone())).ok();
        let sites = predictions.iter().flat_map(|all| all.iter()).map(|it| it.site);
        sites.map(|site| Spot { operation: call.operation.clone(), site }).collect()
    }

    /// The listed findings whose branch `call` may take now.
    pub fn listed_for(&mut self, call: &Call) -> BTreeSet<usize> {
        let spots =
            if self.verifier.has_known_findings() { self.spots_of(call) } else { Vec::new() };
        self.listed_at(&spots)
    }

    pub(super) fn listed_at(&self, spots: &[Spot]) -> BTreeSet<usize> {
        let listed = self
            .verifier
            .listed()
            .filter(|(_, it)| it.spot.site.is_some() && spots.contains(&it.spot));
        listed.map(|(index, _)| index).collect()
    }

    /// Takes `finding` as known, if it is listed. An app that hangs or exits cannot be judged
    /// further, so that is never known.
    pub(super) fn is_known(&mut self, finding: &Finding) -> bool {
        let listed = self.verifier.known_at(&finding.claim, &finding.spots);
        let Some(index) = listed.filter(|_| finding.oracle != Oracle::Liveness) else {
            return false;
        };
        self.take_as_known(index);
        // Each later step would find the rule broken too, and get the blame.
        self.notes.diverged |= matches!(finding.oracle, Oracle::Sql | Oracle::Invariant);
        true
    }

    pub(super) fn take_as_known(&mut self, index: usize) {
        let Spot { operation, site } = self.verifier.known[index].spot.clone();
        self.notes.known.push(index);
        self.notes.excused.extend(site.map(|site| Goal::Branch(Branch { operation, site })));
    }
}
