//! The states that the app may be in, given all that it has said.
//!
//! One search serves single steps, races and faults: it looks for the serial orders of a group of
//! events that respect real time and give the answers that were seen. A write without an answer
//! stays pending, and lands only where an observation needs it or its deadline forces the choice.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use blindgate_base::source::BadInput;
use blindgate_contract::Response;
use blindgate_contract::pattern::{Answer, Ids, OverBudget};
use indexmap::IndexSet;
use itertools::Itertools;

use super::specification::Specification;

/// The partial orders that one search may visit.
const BUDGET: usize = 20_000;
const MAX_WORLDS: usize = 500;
/// In a larger group, a refusal that fits is placed at once, and not tried at every position.
const SMALL_GROUP: usize = 6;

/// A question that the app was asked, with its answer and its span of time.
pub struct Event<'a, Question> {
    pub question: &'a Question,
    /// None: there was no answer, and a write may or may not have happened.
    pub response: Option<&'a Response>,
    pub sent: Duration,
    pub ended: Duration,
}

/// Whether some order of a group of events fits the specification.
#[derive(Debug)]
pub enum Fit {
    Yes {
        /// The sites of every outcome that was allowed where one fitted.
        sites: Vec<usize>,
        /// Whether some state that was possible before is ruled out now.
        narrowed: bool,
    },
    /// No order fits. These are some of the answers that would have.
    No(Vec<(Answer, Ids)>),
    OverBudget,
}

/// One way in which all that was seen can be explained.
#[derive(Clone, Debug, PartialEq, Eq)]
struct World<State> {
    state: State,
    ids: Ids,
    /// Indexes into `Worlds::unanswered`, rising, and so by deadline.
    pending: Vec<usize>,
}

impl<State: Hash> Hash for World<State> {
    /// Worlds seldom differ in their ids alone, and a world of faults has hundreds of those.
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.state, &self.pending).hash(hasher);
    }
}

/// A write that got no answer, and may land until its deadline.
struct Unanswered<Question> {
    question: Question,
    deadline: Duration,
    sent: Duration,
}

/// A point that [`Worlds::rewind`] can go back to.
#[derive(Clone)]
pub struct Checkpoint<State>(Vec<World<State>>);

/// The worlds that are still possible under a specification.
pub struct Worlds<S: Specification> {
    pub specification: S,
    /// How long after its end an unanswered write may still land.
    settle: Duration,
    /// Never empty: events that fit no world leave the worlds as they were.
    all: Vec<World<S::State>>,
    unanswered: Vec<Unanswered<S::Question>>,
    /// If set, it collects each question that a search tries, with the site of each prediction.
    pub tried: Option<Vec<(S::Question, Option<usize>)>>,
}

enum Stop {
    Model(BadInput),
    OverBudget,
}

impl From<BadInput> for Stop {
    fn from(error: BadInput) -> Self {
        Self::Model(error)
    }
}

impl From<OverBudget> for Stop {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}

impl<S: Specification> Worlds<S> {
    pub fn new(specification: S, settle: Duration) -> Self {
        let world = |state| World { state, ids: Ids::default(), pending: Vec::new() };
        let all = specification.start().into_iter().map(world).collect();
        Self { specification, settle, all, unanswered: Vec::new(), tried: None }
    }

    /// The ids of one of the possible worlds.
    pub fn any_ids(&self) -> &Ids {
        &self.all[0].ids
    }

    /// Forgets all ids but these, as is due when the app has been reset.
    pub fn start_ids(&mut self, ids: &Ids) {
        self.all.iter_mut().for_each(|world| world.ids = ids.clone());
    }

    /// One of the possible states.
    pub fn state(&self) -> &S::State {
        &self.all[0].state
    }

    /// The ids on which all worlds agree.
    pub fn ids(&self) -> Ids {
        self.all[1..]
            .iter()
            .fold(self.all[0].ids.clone(), |common, world| common.shared_with(&world.ids))
    }

    /// How many worlds are possible.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn has_pending(&self) -> bool {
        self.all.iter().any(|world| !world.pending.is_empty())
    }

    /// In how many different ways a pending write could change the state now.
    pub fn openings(&mut self) -> Result<usize, BadInput> {
        Ok(self.landings(&self.all[0].clone(), |_| true)?.len())
    }

    /// Predicts `questions` in every possible state at once, which is quicker than one by one.
    pub fn prepare(&mut self, questions: &[&S::Question]) -> Result<(), BadInput> {
        self.all.iter().try_for_each(|world| self.specification.prepare(&world.state, questions))
    }

    pub fn checkpoint(&self) -> Checkpoint<S::State> {
        Checkpoint(self.all.clone())
    }

    pub fn rewind(&mut self, checkpoint: Checkpoint<S::State>) {
        self.all = checkpoint.0;
    }

    /// Takes in events that overlap in time, and follow all earlier ones.
    pub fn observe(&mut self, events: &[Event<'_, S::Question>]) -> Result<Fit, BadInput> {
        let now = events.iter().map(|event| event.sent).min().unwrap_or_default();
        let fit = match self.expire(now).and_then(|()| self.search(events)) {
            Ok(fit) => fit,
            Err(Stop::OverBudget) => Fit::OverBudget,
            Err(Stop::Model(error)) => return Err(error),
        };
        if events.iter().any(|event| !self.specification.is_read(event.question)) {
            self.specification
                .keep_only(|state| self.all.iter().any(|world| world.state == *state));
        }
        Ok(fit)
    }

    /// Each write whose deadline has passed has either landed or never will.
    fn expire(&mut self, now: Duration) -> Result<(), Stop> {
        let first_alive = self.unanswered.partition_point(|write| write.deadline < now);
        if !self.all.iter().flat_map(|world| &world.pending).any(|index| *index < first_alive) {
            return Ok(());
        }
        let mut reached: IndexSet<_> = self.all.iter().cloned().collect();
        let mut next = 0;
        while let Some(world) = reached.get_index(next).cloned() {
            // Once no expired write is left to land, the others can wait for their own turn.
            if world.pending.first().is_some_and(|index| *index < first_alive) {
                reached.extend(self.landings(&world, |_| true)?);
            }
            next += 1;
            if reached.len() > MAX_WORLDS {
                return Err(Stop::OverBudget);
            }
        }
        let alive = |mut world: World<S::State>| {
            world.pending.retain(|index| *index >= first_alive);
            world
        };
        self.all = merged(&self.specification, reached.into_iter().map(alive).unique().collect());
        Ok(())
    }

    /// The worlds in which one more pending write has landed and changed something. Of writes that
    /// are alike, only the oldest is tried: the younger one can do later all that it could.
    fn landings(
        &mut self,
        world: &World<S::State>,
        may_land: impl Fn(&Unanswered<S::Question>) -> bool,
    ) -> Result<Vec<World<S::State>>, BadInput> {
        let questions =
            world.pending.iter().map(|index| &self.unanswered[*index].question).collect_vec();
        self.specification.prepare(&world.state, &questions)?;
        let mut tried: Vec<(&S::Question, S::State)> = Vec::new();
        let mut landings = Vec::new();
        for index in &world.pending {
            let write = &self.unanswered[*index];
            if !may_land(write) {
                continue;
            }
            for prediction in self.specification.predict(&world.state, &write.question)?.iter() {
                let is_alike = |(question, state): &(&S::Question, S::State)| {
                    *state == prediction.state
                        && self.specification.is_same_write(question, &write.question)
                };
                if prediction.state != world.state && !tried.iter().any(is_alike) {
                    tried.push((&write.question, prediction.state.clone()));
                    let pending =
                        world.pending.iter().copied().filter(|other| other != index).collect();
                    landings.push(World {
                        state: prediction.state.clone(),
                        ids: world.ids.clone(),
                        pending,
                    });
                }
            }
        }
        Ok(landings)
    }

    fn search(&mut self, events: &[Event<'_, S::Question>]) -> Result<Fit, Stop> {
        let first_new = self.unanswered.len();
        let lost = events.iter().filter(|event| {
            event.response.is_none() && !self.specification.is_read(event.question)
        });
        for event in lost.sorted_by_key(|event| event.ended) {
            let (question, deadline) = (event.question.clone(), event.ended + self.settle);
            self.unanswered.push(Unanswered { question, deadline, sent: event.sent });
        }
        let answered =
            events.iter().filter_map(|event| Some((event, event.response?))).collect_vec();
        let mut stack = self
            .all
            .iter()
            .rev()
            .map(|world| (vec![false; answered.len()], world.clone()))
            .collect_vec();
        stack
            .iter_mut()
            .for_each(|(_, world)| world.pending.extend(first_new..self.unanswered.len()));

        let mut visited = HashSet::new();
        let (mut ends, mut sites, mut missed) = (Vec::new(), Vec::new(), Vec::new());
        while let Some((done, world)) = stack.pop() {
            if !visited.insert((done.clone(), world.clone())) {
                continue;
            } else if visited.len() > BUDGET || ends.len() > MAX_WORLDS {
                return Err(Stop::OverBudget);
            }
            let open = || (0..answered.len()).filter(|index| !done[*index]);
            // Nothing that was sent after an open event had ended may come before that event.
            let Some(horizon) = open().map(|index| answered[index].0.ended).min() else {
                ends.push(world);
                continue;
            };
            let mut next = Vec::new();
            let mut forced = false;
            for index in open().filter(|index| answered[*index].0.sent <= horizon) {
                let (event, response) = answered[index];
                let predictions = self.specification.predict(&world.state, event.question)?;
                if let Some(tried) = &mut self.tried {
                    tried.extend(predictions.iter().map(|it| (event.question.clone(), it.site)));
                }
                let mut done = done.clone();
                done[index] = true;
                let before = next.len();
                for prediction in predictions.iter() {
                    for ids in
                        self.specification.fits(event.question, prediction, response, &world.ids)?
                    {
                        let state = prediction.state.clone();
                        next.push((
                            done.clone(),
                            World { state, ids, pending: world.pending.clone() },
                        ));
                    }
                }
                if next.len() == before {
                    let room = 4_usize.saturating_sub(missed.len());
                    missed.extend(
                        predictions
                            .iter()
                            .take(room)
                            .map(|p| (p.answer.clone(), world.ids.clone())),
                    );
                    continue;
                }
                sites.extend(predictions.iter().filter_map(|prediction| prediction.site));
                // What changes nothing and fits now loses no order by going first.
                let passive = self.specification.is_read(event.question)
                    || (answered.len() > SMALL_GROUP && response.status >= 400);
                if passive && next[before..].iter().all(|(_, after)| *after == world) {
                    next.drain(..before);
                    forced = true;
                    break;
                }
            }
            if !forced {
                let landings = self.landings(&world, |write| write.sent <= horizon)?;
                stack.extend(landings.into_iter().map(|world| (done.clone(), world)));
            }
            stack.extend(next);
        }
        if ends.is_empty() {
            self.unanswered.truncate(first_new);
            return Ok(Fit::No(missed));
        }
        // Most reads leave the worlds as they were, and so with nothing to merge.
        if !ends.iter().all(|world| self.all.contains(world)) {
            ends = merged(&self.specification, ends);
        }
        self.all = ends;
        Ok(Fit::Yes { sites: sites.into_iter().unique().collect(), narrowed: !missed.is_empty() })
    }
}

/// An idempotent retry leaves open which of the two requests did the work, and forty retries
/// would make 2^40 worlds. They are the same to the app, so the one with more still pending, which
/// can become any of the others, stands for all.
fn merged<S: Specification>(
    specification: &S,
    worlds: Vec<World<S::State>>,
) -> Vec<World<S::State>> {
    if worlds.len() == 1 {
        return worlds;
    }
    let mut kept: Vec<(u64, World<S::State>)> = Vec::new();
    for world in worlds.into_iter().sorted_by_key(|world| std::cmp::Reverse(world.pending.len())) {
        let print = specification.fingerprint(&world.state, &world.ids);
        let covers = |(other, by): &(u64, World<S::State>)| {
            *other == print && world.pending.iter().all(|write| by.pending.contains(write))
        };
        if !kept.iter().any(covers) {
            kept.push((print, world));
        }
    }
    kept.into_iter().map(|(_, world)| world).collect()
}

#[cfg(test)]
mod tests;
