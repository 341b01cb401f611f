//! Plays on past the known findings, so that they hide as little as they can.
//!
//! The model loses track of the app at such a step. A sequence is therefore played again without
//! it. A race or a fault that may have met it counts for nothing, and its claim is not passed.

use std::borrow::Cow;
use std::collections::BTreeSet;

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::step::{Probe, Step, drop_dangling};
use blindgate_driver::Driver;
use blindgate_oracle::plan::{self, Goal, Sequence};

use super::Worker;
use crate::sequence_run::{NotPlayed, Played};

impl<'a> Worker<'a> {
    /// The known findings that this run has seen without a race or a fault.
    pub fn seen_known(&self) -> BTreeSet<usize> {
        lock(&self.schedule.seen_known).clone()
    }

    /// Takes in the known findings of `played`. True if one of them ended it, and nothing else.
    pub fn ends_at_known_finding(
        &self,
        sequence: &Sequence,
        played: &mut Played,
    ) -> Result<bool, Halt> {
        let is_race = matches!(sequence.probe, Probe::Races | Probe::HoldBacks);
        let is_explained = is_race && played.notes.explain_by(&self.seen_known(), self.verifier);
        if !is_explained && played.notes.known.is_empty() {
            return Ok(false);
        }
        if !is_race && sequence.probe != Probe::Faults {
            lock(&self.schedule.seen_known).extend(&played.notes.known);
        }
        let is_cut = (played.notes.diverged || is_explained)
            && !played.blocks(self.verifier)
            && !played.bad_reset;
        if is_cut {
            let branches = plan::branches(self.verifier, sequence)?.into_iter().map(Goal::Branch);
            let (relation, check) = (sequence.relation.map(Goal::Relation), sequence.probe.check());
            played.notes.excused.extend(branches.chain(relation).chain(check.map(Goal::Check)));
            if let Some(check) = check.filter(|_| is_race) {
                self.results(|results| {
                    results.tally.waived.insert(self.claim_for(check).clone());
                    results.has_held_back = true;
                });
            }
        }
        Ok(is_cut)
    }

    /// True if `sequence` was played to its end or to a violation, but for steps that are known to fail.
    pub async fn play_around_known(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
        let mut rest = Cow::Borrowed(sequence);
        loop {
            match self.attempt(driver, &rest).await? {
                Some(NotPlayed::Known) => {}
                not_played => return Ok(not_played.is_none()),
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
            rest.steps = drop_dangling(std::mem::take(&mut rest.steps), |step: &Step| {
                step.asks().iter().map(|it| &it.call).collect()
            });
            rest.read_backs = rest.read_backs.map(|first| first.min(at));
        }
    }
}
