//! Plays one sequence once, with the judge in lockstep.
//!
//! Each step goes to the driver, and its exchanges go to the judge at once. So play knows the ids that
//! the app has chosen, and ends at the first violation.

mod comparison;
mod played;
mod read_back;
mod rehearsal;

use std::collections::HashMap;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::call::Name;
use blindgate_contract::evidence::{Oracle, Span, timeline};
use blindgate_contract::history::Exchange;
use blindgate_contract::pattern::{Id, Ids};
use blindgate_contract::step::{Ask, Step};
use blindgate_contract::symbol::{Nature, START, Symbol};
use blindgate_driver::fault::{self, FaultResult};
use blindgate_driver::{Driver, EarlyReads, race};
use blindgate_oracle::judge::{Finding, Judge, Notes};
use blindgate_oracle::plan::{Depth, Footprint, ReadBacks, Sequence, reach};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use self::played::is_violated;

pub(crate) use comparison::UnjudgedPlay;
pub(crate) use played::{NotPlayed, Played};

/// A sequence while it is being played.
pub(crate) struct SequenceRun<'p, 'a> {
    pub driver: &'p mut Driver<'a>,
    verifier: &'a Verifier,
    pub judge: Judge<'a>,
    footprint: Footprint,
    pub steps: Vec<Step>,
    reads: Vec<(usize, Ask)>,
    pub timeline: Vec<Span>,
    /// Why the latest step was not played as planned.
    pub not_played: Option<NotPlayed>,
    /// Whether a write that got no answer is still read back.
    reads_past_silence: bool,
    /// Whether play waits after a fault until its write can no longer land.
    settles_after_faults: bool,
    /// What became of the latest fault.
    fault: Option<FaultResult>,
    fault_began: Duration,
    /// Is told of a blocking violation as soon as it is certain, since play may yet be cut off.
    on_violation: &'p dyn Fn(&Played),
}

/// Plays `sequence` from a reset. With `after_recovery`, it first waits out any time in which the
/// app may be unavailable.
pub(crate) async fn play<'a>(
    driver: &mut Driver<'a>,
    verifier: &'a Verifier,
    sequence: &Sequence,
    after_recovery: bool,
    on_violation: &dyn Fn(&Played),
) -> Result<Played, Halt> {
    let rehearsed =
        match rehearsal::endings(driver, verifier, sequence, after_recovery, Duration::ZERO).await?
        {
            Ok(endings) => endings,
            Err(played) => return Ok(*played),
        };
    let expected = comparison::expected(driver, verifier, sequence).await?;
    // The model cannot know the state that a request without a model leaves.
    let is_inferred = sequence.steps.iter().any(Step::is_inferred);
    let unread = is_inferred.then(|| Sequence { read_backs: ReadBacks::Never, ..sequence.clone() });
    let sequence = unread.as_ref().unwrap_or(sequence);
    let mut run = SequenceRun {
        footprint: Footprint::of(sequence),
        settles_after_faults: is_inferred && !sequence.skips_settling,
        reads_past_silence: sequence.read_backs != ReadBacks::Never,
        ..SequenceRun::new(driver, verifier, on_violation)
    };
    if !sequence.probe.needs_fresh_app() {
        run.reset(sequence.depth_after_reset()).await?;
    }
    let bad_reset = run.judge.notes.diverged || run.is_silent();
    if after_recovery && !bad_reset {
        run.driver.timing().await_recovery().await;
    }
    let (needed, mut world) = (needed_ids(&sequence.steps), 0);
    if !run.is_over() {
        run.learn(needed.get(&(0, START)).into_iter().flatten().cloned()).await?;
    }
    for (index, step) in sequence.steps.iter().enumerate() {
        if let (Step::Reset, Some(relation), false) = (step, sequence.relation, run.is_over()) {
            run.end_side(relation).await?;
        }
        if run.is_over() || run.not_played.is_some() {
            break;
        }
        // What a known finding leaves behind must not be blamed on a later step, and what else goes
        // wrong in its step must show before it ends the play.
        let is_listed = sequence.read_backs != ReadBacks::Never
            && step.asks().iter().any(|ask| !run.judge.listed_for(&ask.call).is_empty());
        let planned = sequence.depth_after_step(index, verifier, run.judge.state());
        run.step(step, if is_listed { Depth::Whole } else { planned }).await?;
        // An ETag can be read only until the next write, and may be needed after that.
        world += usize::from(*step == Step::Reset);
        let needs = step.asks().iter().filter_map(|ask| needed.get(&(world, ask.call.label)));
        let needs = needs.flatten().cloned();
        if !run.is_over() && run.not_played.is_none() {
            run.learn(needs).await?;
        }
    }
    if let Some(expected) = expected.filter(|_| !run.is_silent() && run.not_played.is_none()) {
        run.compare_with_reference(sequence, expected).await?;
    }
    match sequence.relation {
        _ if run.is_over() || run.not_played.is_some() => {}
        _ if !rehearsed.is_empty() => run.compare_ending(sequence, rehearsed).await?,
        Some(relation) => run.end_side(relation).await?,
        None => _ = run.read_back(sequence.depth_at_end(&run.footprint)).await?,
    }
    Ok(Played { bad_reset, ..run.finish() })
}

/// The ids that `steps` send, by the resets before the call that makes them, and by its label.
fn needed_ids(steps: &[Step]) -> HashMap<(usize, u32), Vec<Symbol>> {
    let worlds = steps.split(|step| *step == Step::Reset).enumerate();
    let needs = worlds.flat_map(|(world, steps)| {
        let needs = steps.iter().flat_map(Step::asks).flat_map(|ask| ask.call.needs());
        needs.filter_map(move |symbol| Some(((world, symbol.label()?), symbol)))
    });
    needs.into_group_map()
}

impl<'p, 'a> SequenceRun<'p, 'a> {
    pub fn new(
        driver: &'p mut Driver<'a>,
        verifier: &'a Verifier,
        on_violation: &'p dyn Fn(&Played),
    ) -> Self {
        Self {
            on_violation,
            reads_past_silence: false,
            settles_after_faults: false,
            fault: None,
            fault_began: Duration::ZERO,
            driver,
            verifier,
            judge: Judge::new(verifier),
            footprint: Footprint::default(),
            steps: Vec::new(),
            reads: Vec::new(),
            timeline: Vec::new(),
            not_played: None,
        }
    }

    pub fn finish(self) -> Played {
        self.tell_of_violation();
        Played {
            left_state: *self.judge.state() != self.verifier.model.start
                || self.steps.iter().flat_map(Step::asks).any(|it| {
                    it.call.is_inferred() && !self.verifier.contract.is_read(&it.call.operation)
                }),
            ending: self.judge.history.ending(),
            fault: self.fault,
            notes: self.judge.notes,
            steps: self.steps,
            reads: self.reads,
            not_played: self.not_played,
            bad_reset: false,
            timeline: self.timeline,
        }
    }

    pub fn is_over(&self) -> bool {
        self.judge.notes.limit.is_some() || is_violated(&self.judge.notes, self.verifier)
    }

    /// A silence may clear, an early read may be repeated, and a known finding may explain what is
    /// near it. All else is certain.
    fn tell_of_violation(&self) {
        let Notes { findings, observations, near, reference, .. } = &self.judge.notes;
        let blocks = |it: &&Finding| {
            it.oracle != Oracle::Liveness
                && self.verifier.contract.claims.severity(&it.claim).blocks()
        };
        let findings = findings.iter().filter(blocks).cloned().collect_vec();
        if !findings.is_empty()
            && near.is_empty()
            && self.driver.timing().early_reads() != EarlyReads::Sent
        {
            let notes = Notes {
                findings,
                observations: observations.clone(),
                reference: reference.clone(),
                ..Notes::default()
            };
            (self.on_violation)(&Played { notes, steps: self.steps.clone(), ..Played::default() });
        }
    }

    fn is_silent(&self) -> bool {
        self.judge.notes.silence().is_some()
    }

    pub async fn reset(&mut self, depth: Depth) -> Result<(), Halt> {
        let exchange = self.driver.reset().await?;
        let callers = self.verifier.model.callers();
        let sampler = self.verifier.contract.deployment.first_caller().map(String::as_str);
        let identities = &self.driver.client.identities;
        let tokenless = identities.without_token(callers.map(Name::as_str).chain(sampler).unique());
        self.judge.reset(
            exchange.as_ref(),
            tokenless,
            &identities.ids(),
            identities.is_first_world(),
        );
        self.footprint.reset();
        if !self.judge.notes.has_ended() {
            self.read_back(depth).await?;
        }
        Ok(())
    }

    /// Plays and judges one step. For a fault, returns what became of it.
    pub async fn step(&mut self, step: &Step, depth: Depth) -> Result<Option<FaultResult>, Halt> {
        self.not_played = None;
        let needs = step.asks().iter().flat_map(|ask| ask.call.needs());
        let Some(ids) = self.learn(needs).await? else {
            // Without a model nothing says that the id is due, as that of a page after the last is not.
            let is_due = !step.is_inferred() || !matches!(step, Step::Ask(_));
            self.not_played = is_due.then_some(NotPlayed::NoId);
            return Ok(None);
        };
        if step.asks().iter().flat_map(|ask| ask.call.ids()).any(|id| self.is_given_away(id, &ids))
        {
            return Ok(None);
        }
        self.steps.push(step.clone());
        let before = self.judge.state().clone();
        let (mut result, began) = (None, self.driver.timing().now());
        let exchanges = match step {
            Step::Ask(ask) if self.fault.is_some() && step.is_inferred() => {
                self.driver.client.insist(ask, &ids).await?
            }
            Step::Ask(ask) => {
                let exchange = self.driver.client.ask(ask, &ids).await?;
                self.not_played = exchange.excused.then_some(NotPlayed::Unavailable);
                vec![exchange]
            }
            Step::Race { asks, hold_back } => self.race(asks, *hold_back, &ids).await?,
            Step::Fault { during, kind } => {
                let (exchange, outcome) =
                    fault::inject(&self.driver.client, during.as_ref(), kind, &ids).await?;
                self.judge.under(kind.check(), step.asks());
                if let FaultResult::AppDown(observed) = &outcome {
                    let claim = self.verifier.contract.claims.blamed_for(Check::Restarts).clone();
                    self.judge.diverge(
                        claim,
                        Oracle::Liveness,
                        "the app is healthy again".to_owned(),
                        observed.clone(),
                    );
                }
                self.fault_began = began;
                if self.settles_after_faults {
                    self.driver.timing().settle().await;
                }
                result = Some(self.fault.insert(outcome).clone());
                exchange.into_iter().collect()
            }
            Step::Settle => {
                self.driver.timing().settle().await;
                Vec::new()
            }
            Step::Reset => return self.reset(Depth::Touched).await.map(|()| None),
        };
        if matches!(step, Step::Race { .. } | Step::Fault { .. }) {
            let receipt = if let Some(FaultResult::Injected(receipt)) = &result {
                Some(receipt)
            } else {
                None
            };
            self.timeline =
                timeline(&exchanges, receipt, began, &self.verifier.contract.deployment);
        }
        if !exchanges.is_empty() {
            self.judge.step(&exchanges)?;
            self.tell_of_violation();
        }
        self.footprint.add(step, &before, self.judge.state());
        // The views may still break a rule of their own where the answer was already wrong.
        if !self.is_silent() {
            self.await_result(step).await?;
            self.read_back_fairly(depth).await?;
        } else if self.reads_past_silence
            && step.asks().iter().any(|it| !self.verifier.model.is_read(&it.call))
        {
            // The sequence will be played again, and this is the only chance to see what it left.
            self.read_back_fairly(Depth::Whole).await?;
        }
        self.tell_of_violation();
        Ok(result)
    }

    async fn race(
        &mut self,
        asks: &[Ask],
        hold_back: Option<usize>,
        ids: &Ids,
    ) -> Result<Vec<Exchange>, Halt> {
        self.judge.under(Check::Races, asks);
        let throttled = self.driver.client.throttled();
        let exchanges;
        if let Some(trip) = hold_back {
            exchanges = race::hold_back(&self.driver.client, asks, trip, ids).await?;
            self.not_played = (exchanges.len() < asks.len()).then_some(NotPlayed::NoSuchTrip);
        } else {
            let overlapped;
            (exchanges, overlapped) = race::at_once(&self.driver.client, asks, ids).await?;
            self.not_played = match exchanges.iter().any(|exchange| exchange.excused) {
                true => Some(NotPlayed::Unavailable),
                false => (!overlapped).then_some(NotPlayed::NoOverlap),
            };
        }
        // A racer that had to wait out a rate limit came too late.
        if self.driver.client.throttled() > throttled {
            self.not_played = Some(NotPlayed::NoOverlap);
        }
        Ok(exchanges)
    }

    /// All ids so far, or None if one of `symbols` has none. An id that no answer has shown yet may be
    /// had from a read. That read then is a step too, since a replay needs it.
    async fn learn(&mut self, symbols: impl Iterator<Item = Symbol>) -> Result<Option<Ids>, Halt> {
        let mut ids = self.judge.ids();
        for symbol in symbols {
            while ids.value(&symbol).is_none() {
                let (model, state, known) =
                    (&self.verifier.model, self.judge.state(), ids.symbols());
                let reads =
                    self.footprint
                        .everything(&self.sendable(&ids))
                        .reads(model, state, |_| true)?;
                let Some((call, _)) = reach::read_towards(model, state, reads, &known, &symbol)?
                else {
                    return Ok(None);
                };
                let ask = Ask { call, process: 0 };
                self.judge
                    .step(&self.driver.client.read(std::slice::from_ref(&ask), &ids).await?)?;
                self.steps.push(Step::Ask(ask));
                ids = self.judge.ids();
                if ids.symbols().len() <= known.len() {
                    return Ok(None);
                }
            }
        }
        Ok(Some(ids))
    }

    /// Whether the row of `id` is gone, and the app has given its value to a newer one. A request with
    /// it would not be the one that the plan has in mind.
    fn is_given_away(&self, id: &Symbol, ids: &Ids) -> bool {
        let has_its_value = |other: &Symbol| {
            other != id
                && other.is_id_of(id.kind())
                && ids.value(other).map(Id::text) == ids.value(id).map(Id::text)
        };
        id.nature() == Nature::Reused
            && ids.symbols().iter().any(has_its_value)
            && !self.judge.state().holds(id)
    }

    /// The symbols that a read may use.
    fn sendable(&self, ids: &Ids) -> Vec<Symbol> {
        ids.symbols().into_iter().filter(|id| !self.is_given_away(id, ids)).collect()
    }

    /// Reads everything back after one of the two sequences that a relation compares.
    async fn end_side(&mut self, relation: usize) -> Result<(), Halt> {
        if let Some(read_back) = self.read_back(Depth::Whole).await?.filter(|_| !self.is_over()) {
            self.judge.side_of_relation(relation, &read_back)?;
        }
        Ok(())
    }
}
