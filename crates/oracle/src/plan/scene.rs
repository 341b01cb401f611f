//! A scene is a sequence while it is being planned, with the model's state after it.

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;

use super::aims::{Aim, Trail};
use super::swarm::Stock;
use crate::model::{Branch, Glimpse, Model, State};

/// Some calls, labelled from 1, and all that they have left.
#[derive(Clone)]
pub(super) struct Scene<'m> {
    pub model: &'m Model,
    pub calls: Vec<Call>,
    pub state: State,
    pub stock: Stock,
    trail: Trail,
}

/// A call that could come next in a scene, and what it would do.
#[derive(Clone)]
pub(super) struct Trial {
    pub call: Call,
    pub glimpse: Glimpse,
    pub state: State,
    /// Whether it changes the state.
    pub acts: bool,
}

impl Trial {
    pub fn succeeds(&self) -> bool {
        self.glimpse.status < 400
    }

    pub fn takes_effect(&self) -> bool {
        self.acts && self.succeeds()
    }

    pub fn branch(&self) -> Branch {
        Branch { operation: self.call.operation.clone(), site: self.glimpse.site }
    }
}

impl<'m> Scene<'m> {
    /// The scene after `calls`, which are labelled from 1.
    pub fn after(model: &'m Model, calls: &[Call]) -> Result<Self, BadInput> {
        let (mut stock, mut trail, mut line) = (Stock::new(model), Trail::default(), 1);
        let state = model.visit(&model.start, |session| {
            for call in calls {
                let glimpse = session.glimpse(call)?;
                stock.note(model, call, &glimpse);
                trail.note(model, call, &glimpse);
                line = model.sites[glimpse.site].line;
            }
            session.snapshot(line)
        });
        let state = state.map_err(|error| model.explained(error, calls.to_vec()))?;
        Ok(Self { model, calls: calls.to_vec(), state, stock, trail })
    }

    /// Tries each of `calls` that can be sent as the next, until `is_last` says so. Returns that one.
    pub fn find(
        &self,
        calls: impl IntoIterator<Item = Call>,
        mut is_last: impl FnMut(&Trial) -> bool,
    ) -> Result<Option<Trial>, BadInput> {
        let mut calls = calls.into_iter().filter(|it| self.stock.has_all_for(it)).peekable();
        if calls.peek().is_none() {
            return Ok(None);
        }
        self.model.visit(&self.state, |session| {
            for call in calls {
                let call = Call { label: self.calls.len() as u32 + 1, ..call };
                let (glimpse, state) =
                    session.try_glimpse(&self.state, &call).map_err(|error| {
                        self.model.explained(
                            error,
                            [&self.calls[..], std::slice::from_ref(&call)].concat(),
                        )
                    })?;
                let trial = Trial { acts: !state.has_data_of(&self.state), call, glimpse, state };
                if is_last(&trial) {
                    return Ok(Some(trial));
                }
            }
            Ok(None)
        })
    }

    /// What each of `calls` would do as the next.
    pub fn trials(&self, calls: impl IntoIterator<Item = Call>) -> Result<Vec<Trial>, BadInput> {
        let mut all = Vec::new();
        self.find(calls, |trial| {
            all.push(trial.clone());
            false
        })?;
        Ok(all)
    }

    /// Adds the first of `calls` that `is_wanted`. False if there is none.
    pub fn add_first(
        &mut self,
        calls: impl IntoIterator<Item = Call>,
        mut is_wanted: impl FnMut(&Self, &Trial) -> bool,
    ) -> Result<bool, BadInput> {
        let found = self.find(calls, |trial| is_wanted(self, trial))?;
        Ok(found.map(|trial| self.add(trial)).is_some())
    }

    /// Adds `call`, whatever it does, if it can be sent.
    pub fn play(&mut self, call: Call) -> Result<bool, BadInput> {
        self.add_first([call], |_, _| true)
    }

    /// `trial` must have been made on the scene as it stands.
    pub fn add(&mut self, Trial { call, glimpse, state, .. }: Trial) {
        self.stock.note(self.model, &call, &glimpse);
        self.trail.note(self.model, &call, &glimpse);
        self.calls.push(call);
        self.state = state;
    }

    pub fn aims(&self, trial: &Trial) -> Vec<Aim> {
        self.trail.aims(self.model, &trial.call, &trial.glimpse)
    }
}
