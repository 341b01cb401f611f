//! Derives all that will be played against an app, from the model and a seed bank alone.
//!
//! [`Plan::new`] first searches the model for short sequences to its branches, boundaries and pairs
//! of writes. The submodules build each probe's sequences on those. Out come the sequences, their
//! order of play, and the goals that a run must activate. No app is involved.

mod access;
mod aims;
mod arrangements;
mod blind_spots;
mod bystanders;
mod cover;
mod extremes;
pub mod faults;
mod goals;
pub mod inferred;
mod lists;
pub mod malformed;
mod media_types;
mod novelty;
mod order;
mod places;
mod production;
mod races;
pub mod reach;
mod read_back;
pub mod reads;
mod related;
mod scene;
mod search;
mod sequence;
mod start;
mod swarm;
mod targets;
mod ties;
pub mod tokens;
mod twins;
mod values;
mod witnesses;

use std::collections::BTreeMap;
use std::sync::Arc;

use blindgate_base::random::{Dice, Seed};
use blindgate_base::source::BadInput;
use blindgate_contract::Check;
use blindgate_contract::call::Call;
use blindgate_contract::step::{Ask, Probe, Step};
use itertools::Itertools;

use crate::verifier::{Bank, Verifier};
use related::RelatedOperations;

pub use blind_spots::{blind_spots, final_can_differ};
pub use goals::{Goal, Need, branches};
pub use read_back::{Depth, Footprint};
pub use sequence::{ReadBacks, Sequence, Topic};
pub use witnesses::{Witness, printed, witnesses};

/// The steps of each seed's random sequence.
const SWARM_STEPS: usize = 24;

/// All that one run plays, and all that it must activate. The same verifier and bank always give
/// the same plan.
pub struct Plan {
    pub seed: Seed,
    /// Whether the plan is made from the final bank, and so includes the tests that are held back.
    pub is_final: bool,
    /// The sequences, sorted by probe and with the short ones first.
    pub sequences: Vec<Sequence>,
    /// The order of play, as indexes into `sequences`. It has only those that begin with a reset.
    pub order: Vec<usize>,
    /// For each write operation, the shortest sequence in which it takes effect. Faults are
    /// injected into these.
    pub writes: Vec<Vec<Call>>,
    /// The shortest sequences that the search found to the branches.
    shortest: Vec<Vec<Call>>,
    /// What must be activated for a claim to pass.
    pub goals: BTreeMap<Goal, Need>,
}

impl Plan {
    pub fn new(verifier: &Verifier, bank: &Bank) -> Result<Self, BadInput> {
        let (seed, is_final) = (bank.seed(), bank.seeds() == verifier.final_bank.seeds());
        if !verifier.contract.has_service() {
            let goals = goals::list(verifier, &[], is_final)?;
            return Ok(Self {
                seed,
                is_final,
                sequences: Vec::new(),
                order: Vec::new(),
                writes: Vec::new(),
                shortest: Vec::new(),
                goals,
            });
        }
        let mut planner = Planner::new(verifier, &seed, Vec::new());
        let model = &verifier.model;
        let asks_for = |check| verifier.contract.claims.served_by(check).is_some();
        let mut found = search::explore(verifier, &mut planner.dice)?;
        let writes = faults::templates(model, &found, &mut planner.dice)?;

        for calls in found.successes() {
            let sequence = planner.add(Probe::Successes, calls);
            sequence.thorough = !RelatedOperations::is_large_model(model);
            sequence.ends_whole =
                !sequence.thorough && calls.last().is_some_and(|it| !model.is_read(it));
        }
        let edges = values::edges(model, &found)?;
        let edges = edges.into_iter().map(|calls| (calls.len().saturating_sub(1), calls));
        for (unread, calls) in
            found.cover.iter().map(|(calls, lead)| (*lead, calls.clone())).chain(edges).unique()
        {
            // What the earlier steps do is read back in other sequences.
            planner.add(Probe::Branches, &calls).read_backs = ReadBacks::From(unread);
        }
        for (calls, setup) in &found.batches {
            planner.add_batch(calls, *setup);
        }
        bystanders::plan(planner.on(Topic::Bystanders), &found)?;
        let scenes = targets::plan(planner.on(Topic::Targets), &mut found)?;
        arrangements::plan(planner.on(Topic::Arrangements), &found)?;
        let lists = lists::plan(planner.on(Topic::Lists), &found)?;
        extremes::plan(planner.on(Topic::Extremes), &found, &lists)?;
        planner.on(Topic::General);
        for scenario in &model.scenarios {
            planner.add(Probe::Scenarios, &scenario.calls).ends_whole = true;
        }
        for (index, relation) in model.relations.iter().enumerate() {
            let [one, other] = relation.sides.each_ref().map(|side| planner.steps(side));
            let sequence = planner.add(Probe::Relations, &[]);
            sequence.steps = [one, vec![Step::Reset], other].concat();
            (sequence.relation, sequence.ends_whole) = (Some(index), true);
        }
        if asks_for(Check::Malformed) {
            malformed::plan(&mut planner, &found)?;
        }
        inferred::plan(&mut planner);
        if asks_for(Check::Conformance) {
            media_types::plan(&mut planner, &found);
        }
        if asks_for(Check::Tokens) {
            tokens::plan(&mut planner, &found);
        }
        access::plan(&mut planner, &found)?;
        if asks_for(Check::Races) {
            races::plan(&mut planner, &found, &writes, &scenes)?;
        }
        if asks_for(Check::Start) {
            start::plan(&mut planner)?;
        }
        if asks_for(Check::Production) {
            production::plan(&mut planner, &found)?;
        }
        let mut sequences = planner.sequences;
        planner.dice.shuffle(&mut sequences);
        sequences.sort_by_key(|sequence| sequence.steps.len());
        for seed in bank.seeds().iter().filter(|_| !model.operations.is_empty()) {
            let mut planner = Planner::new(verifier, seed, sequences);
            let calls = swarm::sequence(model, &found.leads, &mut planner.dice, SWARM_STEPS)?;
            planner.add(Probe::Swarm, &calls).ends_whole = true;
            sequences = planner.sequences;
        }
        sequences.sort_by_key(|sequence| sequence.probe);
        for (index, sequence) in sequences.iter_mut().enumerate() {
            // Only the very first sequence can show the state that an app starts with.
            sequence.thorough |= index == 0 && sequence.probe == Probe::Successes;
            let calls = sequence.steps.iter().flat_map(Step::asks).map(|ask| &ask.call);
            sequence.related = found.related.of_any(calls).map(Arc::new);
        }
        let goals = goals::list(verifier, &sequences, is_final)?;
        let shortest = found.branches.into_values().map(|witness| witness.calls).collect();
        let order = order::of(verifier, &sequences)?;
        Ok(Self { seed, is_final, sequences, order, writes, shortest, goals })
    }
}

/// Collects sequences, and spreads their calls over the app's processes.
struct Planner<'a> {
    verifier: &'a Verifier,
    dice: Dice,
    seed: Seed,
    topic: Topic,
    sequences: Vec<Sequence>,
}

impl<'a> Planner<'a> {
    fn new(verifier: &'a Verifier, seed: &Seed, sequences: Vec<Sequence>) -> Self {
        Self {
            verifier,
            dice: Dice::new(seed),
            seed: seed.clone(),
            topic: Topic::General,
            sequences,
        }
    }

    /// Sets the topic of the sequences that are added from now on.
    fn on(&mut self, topic: Topic) -> &mut Self {
        self.topic = topic;
        self
    }

    fn processes(&self) -> usize {
        self.verifier.contract.deployment.services.len()
    }

    fn steps(&mut self, calls: &[Call]) -> Vec<Step> {
        let processes = self.processes();
        let ask = |call: &Call| Ask { call: call.clone(), process: self.dice.below(processes) };
        calls.iter().map(ask).map(Step::Ask).collect()
    }

    /// Adds many cases that share their first `setup` calls.
    fn add_batch(&mut self, calls: &[Call], setup: usize) {
        let sequence = self.add(Probe::Branches, calls);
        (sequence.read_backs, sequence.is_batch) = (ReadBacks::From(setup), true);
    }

    fn add(&mut self, probe: Probe, calls: &[Call]) -> &mut Sequence {
        let steps = self.steps(calls);
        let sequence = Sequence::new(probe, self.seed.clone(), steps);
        self.sequences.push_mut(Sequence { topic: self.topic, ..sequence })
    }
}

/// `prefix`, which is labelled from 1, and then `more` with the labels that follow.
fn followed_by(prefix: &[Call], more: impl IntoIterator<Item = Call>) -> Vec<Call> {
    let more = (prefix.len() as u32 + 1..).zip(more).map(|(label, call)| Call { label, ..call });
    prefix.iter().cloned().chain(more).collect()
}

#[cfg(test)]
mod tests;
