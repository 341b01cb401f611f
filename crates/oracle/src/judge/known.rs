//! Tells the findings that the owner has listed from all others.

use std::collections::BTreeSet;

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::evidence::Oracle;

use super::{Event, Fit, shows};
use super::{Finding, Judge, Notes, Question, Specification};
use crate::model::{Branch, Spot};
use crate::plan::Goal;
use crate::verifier::Verifier;

impl Notes {
    /// Forgets what a race or a fault has shown, if one of the findings that `occur` without either
    /// could explain it. A 5xx stays unless such a finding lists it. True if anything was forgotten.
    pub fn explain_by(&mut self, occur: &BTreeSet<usize>, verifier: &Verifier) -> bool {
        let before = self.findings.len();
        let causes =
            self.near.intersection(occur).map(|it| &verifier.known[*it]).collect::<Vec<_>>();
        let is_new_crash = |shown: &String| {
            shows::is_crash(shown) && !causes.iter().any(|it| it.shows.contains(shown))
        };
        self.findings.retain(|finding| {
            causes.is_empty()
                || matches!(finding.oracle, Oracle::Liveness | Oracle::Schema)
                || finding.shows.iter().any(is_new_crash)
        });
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

    /// The listed findings whose branch `call` may take now, and after which the state is unknown.
    pub fn listed_for(&mut self, call: &Call) -> BTreeSet<usize> {
        let spots =
            if self.verifier.has_known_findings() { self.spots_of(call) } else { Vec::new() };
        self.listed_at(&spots)
    }

    pub(super) fn listed_at(&self, spots: &[Spot]) -> BTreeSet<usize> {
        let listed = self.verifier.listed().filter(|(_, it)| {
            it.spot.site.is_some()
                && spots.contains(&it.spot)
                && it.shows.iter().any(|it| shows::loses_track(it))
        });
        listed.map(|(index, _)| index).collect()
    }

    /// Takes `finding` as known, if it is listed. An app that hangs or exits cannot be judged
    /// further, so that is never known.
    pub(super) fn is_known(&mut self, finding: &Finding) -> bool {
        let listed = self.verifier.known_at(&finding.claim, &finding.spots, &finding.shows);
        let Some(listed) = listed.filter(|_| finding.oracle != Oracle::Liveness) else {
            return false;
        };
        listed.into_iter().for_each(|index| self.take_as_known(index));
        // Each later step would find the rule broken too, and get the blame.
        self.notes.diverged |= matches!(finding.oracle, Oracle::Sql | Oracle::Invariant);
        true
    }

    /// Has the worlds take in `events`. If those fit only with the wrong fields that known findings
    /// list, the model goes on as if the fields were right, and so still sees all else.
    pub(super) fn observe(&mut self, events: &[Event<'_, Question>]) -> Result<Fit, BadInput> {
        let strict = self.worlds.observe(events)?;
        if !matches!(strict, Fit::No(_)) || !self.verifier.has_known_findings() {
            return Ok(strict);
        }
        self.worlds.specification.tolerated = self.verifier.listed().collect();
        let lenient = self.worlds.observe(events);
        self.worlds.specification.tolerated.clear();
        let needed = std::mem::take(&mut self.worlds.specification.needed);
        Ok(match lenient? {
            Fit::Yes { narrowed, .. } => {
                needed.into_iter().for_each(|index| self.take_as_known(index));
                Fit::Yes { sites: Vec::new(), narrowed }
            }
            Fit::No(_) => strict,
            Fit::OverBudget => Fit::OverBudget,
        })
    }

    pub(super) fn take_as_known(&mut self, index: usize) {
        let Spot { operation, site } = self.verifier.known[index].spot.clone();
        self.notes.known.push(index);
        self.notes.excused.extend(site.map(|site| Goal::Branch(Branch { operation, site })));
    }
}
