//! Plays on past the known findings, so that they hide as little as they can.
//!
//! The model loses track of the app at such a step. A sequence is therefore played again without
//! it. A race or a fault that may have met it counts for nothing, and its claim is not passed.

use std::borrow::Cow;
use std::collections::BTreeSet;

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::evidence::{Listed, Occurrence};
use blindgate_contract::step::{Probe, Step, sound};
use blindgate_driver::Driver;
use blindgate_oracle::plan::{self, Goal, Sequence};
use blindgate_oracle::verifier::{Known, Verifier};
use itertools::Itertools;

use super::board::Haul;
use super::bout::{Played, Snag};
use super::cards::Violation;
use super::lane::Lane;

impl<'a> Lane<'a> {
    /// The known findings that this run has seen without a race or a fault.
    pub fn occurring(&self) -> BTreeSet<usize> {
        lock(&self.board.occurring).clone()
    }

    /// Takes in the known findings of `played`. True if one of them ended it, and nothing else.
    pub fn ends_in_the_known(
        &self,
        sequence: &Sequence,
        played: &mut Played,
    ) -> Result<bool, Halt> {
        let is_race = matches!(sequence.probe, Probe::Races | Probe::HoldBacks);
        let is_explained = is_race && played.notes.explain_by(&self.occurring());
        if !is_explained && played.notes.known.is_empty() {
            return Ok(false);
        }
        if !is_race && sequence.probe != Probe::Faults {
            lock(&self.board.occurring).extend(&played.notes.known);
        }
        let is_cut = (played.notes.diverged || is_explained)
            && !played.blocks(self.verifier)
            && !played.bad_reset;
        if is_cut {
            let branches = plan::branches(self.verifier, sequence)?.into_iter().map(Goal::Branch);
            let (relation, check) = (sequence.relation.map(Goal::Relation), sequence.probe.check());
            played.notes.excused.extend(branches.chain(relation).chain(check.map(Goal::Check)));
            if let Some(check) = check.filter(|_| is_race) {
                self.haul(|haul| {
                    haul.tally.waived.insert(self.claim_for(check).clone());
                    haul.has_held_back = true;
                });
            }
        }
        Ok(is_cut)
    }

    /// True if `sequence` was played to its end or to a violation, but for steps that are known to fail.
    pub async fn around_the_known(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
        let mut rest = Cow::Borrowed(sequence);
        loop {
            match self.attempt(driver, &rest).await? {
                Some(Snag::Known) => {}
                snag => return Ok(snag.is_none()),
            }
            let at = self
                .last_steps
                .iter()
                .rev()
                .find_map(|step| rest.steps.iter().position(|it| it == step));
            let goes_on = |at: &usize| {
                rest.relation.is_none() && (at + 1 < rest.steps.len() || rest.ends_whole)
            };
            let Some(at) = at.filter(goes_on) else { return Ok(true) };
            let rest = rest.to_mut();
            rest.steps.remove(at);
            rest.steps = sound(std::mem::take(&mut rest.steps), |step: &Step| {
                step.asks().iter().map(|it| &it.call).collect()
            });
            if rest.unread != usize::MAX {
                rest.unread = rest.unread.min(at);
            }
        }
    }
}

/// What became of each listed finding. Only a run that `is_whole` can show that one is gone.
pub(super) fn listed(verifier: &Verifier, haul: &Haul, is_whole: bool) -> Vec<Listed> {
    let entries = verifier.known.iter().enumerate().map(|(index, it)| Listed {
        claim: it.claim.clone(),
        operation: it.spot.operation.to_string(),
        reason: it.reason.clone(),
        until: it.until,
        state: match haul.tally.known.contains(&index) {
            _ if it.is_expired => Occurrence::Expired,
            true => Occurrence::Seen,
            false if is_whole => Occurrence::Gone,
            false => Occurrence::Unknown,
        },
    });
    entries.collect()
}

/// The entries for `violations`. A broken rule may be noticed steps after it broke, and an entry for
/// that later step would excuse too much. So one that another entry may explain is left out.
pub(super) fn to_list<'v>(
    verifier: &Verifier,
    violations: impl Iterator<Item = &'v Violation>,
) -> String {
    let found = violations.filter_map(|it| Some((it.way(verifier), it.spot()?)));
    let mut entries = Vec::new();
    for (way, (claim, spot)) in found.sorted_by_key(|(way, _)| way.len()) {
        if !way.iter().any(|earlier| entries.contains(&(claim, earlier))) {
            entries.push((claim, spot));
        }
    }
    Known::listing(&verifier.model, entries.into_iter())
}
