//! When a sequence reads back, and how much. A run and the mutants both follow this, so that the
//! mutants are measured against the reads that a run makes.

use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::step::{Probe, Step};
use blindgate_contract::symbol::Symbol;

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
    pub fn depth_after_step(&self, index: usize, model: &Model, state: &State) -> Depth {
        let is_idle = |call: &Call| {
            model.is_read(call)
                || (self.is_batch
                    && !self.thorough
                    && model.effect(state, call).is_ok_and(|it| it.state == *state))
        };
        match &self.steps[index] {
            _ if !self.read_backs.covers(index) => Depth::Later,
            Step::Ask(ask) if is_idle(&ask.call) => Depth::Later,
            _ => self.usual_depth(),
        }
    }

    pub fn depth_at_end(&self, footprint: &Footprint) -> Depth {
        if self.read_backs == ReadBacks::Never {
            Depth::Later
        } else if self.probe == Probe::Swarm && self.read_backs.covers(0) && !self.thorough {
            // Each of a swarm's writes has just been read back on every process.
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
}

impl Footprint {
    pub fn of(sequence: &Sequence) -> Self {
        Self { related: sequence.related.clone(), ..Self::default() }
    }

    pub fn reset(&mut self) {
        *self = Self { related: self.related.take(), ..Self::default() };
    }

    pub fn add(&mut self, step: &Step, before: &State, after: &State) {
        let unread = self.unread.get_or_insert_default();
        unread.extend(step.asks().iter().flat_map(|ask| self.lineage.touched_by(&ask.call)));
        unread.extend(before.difference(after).mentions);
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
        let touched = self.unread.take_if(|_| depth != Depth::Later).unwrap_or_default();
        let is_wanted = |read: &Operation| {
            let path = contract.api.operations.get(&*read.name).map(|it| &it.path);
            path != contract.deployment.health.as_ref()
                && self.related.as_ref().is_none_or(|it| it.contains(&read.name))
        };
        match depth {
            Depth::Later | Depth::Views => Ok(Vec::new()),
            Depth::Touched => Scope { touched: Some(&touched), ..self.everything(ids) }
                .reads(model, state, is_wanted),
            Depth::Spread | Depth::Whole => self.everything(ids).reads(model, state, |_| true),
        }
    }
}
