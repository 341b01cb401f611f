//! When a sequence reads back, and how much. A run and the mutants both follow this, so that the
//! mutants are measured against the reads that a run makes.

use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Demand};
use blindgate_contract::step::{Probe, Step};
use blindgate_contract::symbol::Symbol;
use itertools::{Itertools, izip};

use super::reads::{Lineage, Scope, Touched};
use super::related::Names;
use super::{ReadBacks, Sequence};
use crate::model::{Model, Operation, State};
use crate::verifier::Verifier;

/// How much is read back after a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// Nothing now. The next read-back covers this step too.
    Later,
    /// Only the database's views.
    Views,
    /// The views, and the reads whose answer the latest step should have changed. That it has left the rest alone
    /// is checked at the end of the sequence.
    Changed,
    /// The views, and the reads that may show what the steps have touched.
    Touched,
    /// Every read once, on the processes in turn.
    Spread,
    /// Every read, on every process.
    Whole,
}

impl Sequence {
    fn usual_depth(&self) -> Depth {
        if self.thorough { Depth::Whole } else { Depth::Touched }
    }

    pub fn depth_after_reset(&self) -> Depth {
        // The swarm's many resets are enough to check the reset by.
        if self.thorough || self.probe == Probe::Swarm { self.usual_depth() } else { Depth::Views }
    }

    /// `state` is the one before the step.
    pub fn depth_after_step(&self, index: usize, verifier: &Verifier, state: &State) -> Depth {
        let model = &verifier.model;
        let call_at = |index| match self.steps.get(index) {
            Some(Step::Ask(ask)) => Some(&ask.call),
            _ => None,
        };
        // A known finding ends the play, and all before it must have been checked by then.
        let may_wait =
            !self.thorough && call_at(index + 1).is_some() && !verifier.has_known_findings();
        let is_malformed =
            |index| call_at(index).is_some_and(|it| it.demand() == Some(Demand::Refusal));
        let is_idle = |call| model.effect(state, call).is_ok_and(|it| it.state == *state);
        match call_at(index) {
            _ if !self.read_backs.covers(index) => Depth::Later,
            Some(call) if model.is_read(call) => Depth::Later,
            Some(call) if self.is_batch && !self.thorough && is_idle(call) => Depth::Later,
            // The last of them is read back before the well-formed request can overwrite what they left.
            Some(_) if may_wait && is_malformed(index) && is_malformed(index + 1) => Depth::Later,
            Some(_) if may_wait && self.probe == Probe::Swarm => Depth::Changed,
            _ => self.usual_depth(),
        }
    }

    pub fn depth_at_end(&self, footprint: &Footprint) -> Depth {
        if self.read_backs == ReadBacks::Never {
            Depth::Later
        } else if self.probe == Probe::Swarm && self.read_backs.covers(0) && !self.thorough {
            // What each of a swarm's writes changed has been read back on every process.
            Depth::Spread
        } else if self.ends_whole {
            Depth::Whole
        } else if footprint.unread.is_some() {
            Depth::Touched
        } else {
            Depth::Later
        }
    }
}

/// The ids and values that the steps since a reset have touched, from which a read-back picks its reads.
#[derive(Default)]
pub struct Footprint {
    related: Option<Arc<Names>>,
    lineage: Lineage,
    /// What has been touched since the last read-back. None if there has been no step since.
    pub unread: Option<Touched>,
    /// What the latest step has touched, and the state before it.
    latest: Option<(Touched, State)>,
}

impl Footprint {
    pub fn of(sequence: &Sequence) -> Self {
        Self { related: sequence.related.clone(), ..Self::default() }
    }

    pub fn reset(&mut self) {
        *self = Self { related: self.related.take(), ..Self::default() };
    }

    pub fn add(&mut self, step: &Step, before: &State, after: &State) {
        let mut touched = before.difference(after).mentions.into_iter().collect::<Touched>();
        touched.extend(step.asks().iter().flat_map(|ask| self.lineage.touched_by(&ask.call)));
        self.unread.get_or_insert_default().extend(touched.iter().cloned());
        self.latest = Some((touched, before.clone()));
    }

    /// The scope of a whole read-back.
    pub fn everything<'a>(&'a self, ids: &'a [Symbol]) -> Scope<'a> {
        Scope { ids, lineage: &self.lineage, touched: None }
    }

    /// The reads of a read-back, given the `ids` that can be sent. It covers the steps so far.
    pub fn take_reads(
        &mut self,
        Verifier { contract, model, .. }: &Verifier,
        state: &State,
        ids: &[Symbol],
        depth: Depth,
    ) -> Result<Vec<Call>, BadInput> {
        let covers_all = !matches!(depth, Depth::Later | Depth::Changed);
        let touched = self.unread.take_if(|_| covers_all).unwrap_or_default();
        let is_wanted = |read: &Operation| {
            let path = contract.api.operations.get(&*read.name).map(|it| &it.path);
            path != contract.deployment.health.as_ref()
                && self.related.as_ref().is_none_or(|it| it.contains(&read.name))
        };
        match depth {
            Depth::Later | Depth::Views => Ok(Vec::new()),
            Depth::Changed => {
                let Some((touched, before)) = self.latest.as_ref().filter(|it| it.1 != *state)
                else {
                    return Ok(Vec::new());
                };
                let calls = Scope { touched: Some(touched), ..self.everything(ids) }
                    .reads(model, state, is_wanted)?;
                Ok(changed(model, before, state, calls))
            }
            Depth::Touched => Scope { touched: Some(&touched), ..self.everything(ids) }
                .reads(model, state, is_wanted),
            Depth::Spread | Depth::Whole => self.everything(ids).reads(model, state, |_| true),
        }
    }
}

/// Those of the `reads` that the model answers differently in the two states. An error of the model's counts as a
/// difference: it may not know the earlier state's answer about a newer id.
fn changed(model: &Model, before: &State, after: &State, reads: Vec<Call>) -> Vec<Call> {
    let answers = |state| {
        let effects = model.effects(state, &reads.iter().collect_vec()).ok()?.into_iter();
        Some(effects.map(|all| all.into_iter().map(|it| it.answer).collect_vec()).collect_vec())
    };
    let Some((old, new)) = answers(before).zip(answers(after)) else { return reads };
    izip!(reads, old, new).filter(|(_, old, new)| old != new).map(|(read, ..)| read).collect()
}
