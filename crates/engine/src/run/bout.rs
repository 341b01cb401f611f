//! One sequence against the app, with the judge in lockstep.

use std::collections::HashMap;

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::evidence::{Oracle, Span, timeline};
use blindgate_contract::history::{Exchange, Reach, ReadBack};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::{Ask, Step};
use blindgate_driver::{Driver, FaultResult, Haste};
use blindgate_oracle::judge::{Finding, Judge, Notes};
use blindgate_oracle::plan::{Depth, Footprint, Sequence, reads};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

/// Why a step was not played as planned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Snag {
    /// The app was unavailable at a time when it may be.
    Unavailable,
    /// The step needs an id that the app has not shown.
    NoId,
    NoOverlap,
    OverBudget,
    CutShort,
    /// It ended at a known finding.
    Known,
    /// The request had fewer round trips than the one to be held.
    NoSuchTrip,
}

#[derive(Default)]
pub(super) struct Played {
    pub notes: Notes,
    /// Since the last reset of a world of faults, and up to where play stopped.
    pub steps: Vec<Step>,
    /// The reads of each read-back, with the number of steps before it.
    pub reads: Vec<(usize, Ask)>,
    pub snag: Option<Snag>,
    /// Whether the reset itself went wrong, so that no step was played.
    pub bad_reset: bool,
    /// Whether it left the next reset something to undo.
    pub left_state: bool,
    /// Of the latest race or fault.
    pub timeline: Vec<Span>,
}

fn blocks(notes: &Notes, verifier: &Verifier) -> bool {
    notes.findings.iter().any(|finding| verifier.contract.claims.severity(&finding.claim).blocks())
}

/// A minor claim's violation ends play only if the model has lost track of the app.
fn is_violated(notes: &Notes, verifier: &Verifier) -> bool {
    notes.diverged || blocks(notes, verifier)
}

impl Played {
    pub fn blocks(&self, verifier: &Verifier) -> bool {
        blocks(&self.notes, verifier)
    }

    pub fn is_violated(&self, verifier: &Verifier) -> bool {
        is_violated(&self.notes, verifier)
    }

    pub fn of(finding: Finding) -> Self {
        Self { notes: Notes { findings: vec![finding], ..Notes::default() }, ..Self::default() }
    }
}

pub(super) struct Bout<'p, 'a> {
    pub driver: &'p mut Driver<'a>,
    verifier: &'a Verifier,
    pub judge: Judge<'a>,
    footprint: Footprint,
    pub steps: Vec<Step>,
    reads: Vec<(usize, Ask)>,
    timeline: Vec<Span>,
    pub snag: Option<Snag>,
}

/// Plays `sequence` from a reset. With `calm`, it first waits out any time in which the app may
/// be unavailable.
pub(super) async fn play<'a>(
    driver: &mut Driver<'a>,
    verifier: &'a Verifier,
    sequence: &Sequence,
    calm: bool,
) -> Result<Played, Halt> {
    let mut bout = Bout { footprint: Footprint::of(sequence), ..Bout::new(driver, verifier) };
    if !sequence.probe.needs_fresh_app() {
        bout.reset(sequence.depth_after_reset()).await?;
    }
    let bad_reset = bout.judge.notes.diverged;
    if calm && !bad_reset {
        bout.driver.calm().await;
    }
    let (needed, mut world) = (needed_ids(&sequence.steps), 0);
    for (index, step) in sequence.steps.iter().enumerate() {
        if let (Step::Reset, Some(relation), false) = (step, sequence.relation, bout.is_over()) {
            bout.end_side(relation).await?;
        }
        if bout.is_over() || bout.snag.is_some() {
            break;
        }
        // What a known finding leaves behind must not be laid to a later step, and what else goes
        // wrong in its step must show before it ends the play.
        let is_listed = sequence.unread != usize::MAX
            && step.asks().iter().any(|ask| !bout.judge.listed_for(&ask.call).is_empty());
        let planned = sequence.depth_after_step(index, &verifier.model);
        bout.step(step, if is_listed { Depth::Whole } else { planned }).await?;
        // An ETag can be read only until the next write, and may be needed after that.
        world += usize::from(*step == Step::Reset);
        let needs = step.asks().iter().filter_map(|ask| needed.get(&(world, ask.call.label)));
        let needs = needs.flatten().copied();
        if !bout.is_over() && bout.snag.is_none() {
            bout.learn(needs).await?;
        }
    }
    match sequence.relation {
        _ if bout.is_over() || bout.snag.is_some() => {}
        Some(relation) => bout.end_side(relation).await?,
        None => _ = bout.read_back(sequence.depth_at_end(&bout.footprint)).await?,
    }
    Ok(Played { bad_reset, ..bout.finish() })
}

/// The ids that `steps` send, by the resets before the call that makes them, and by its label.
fn needed_ids(steps: &[Step]) -> HashMap<(usize, u32), Vec<&str>> {
    let worlds = steps.split(|step| *step == Step::Reset).enumerate();
    let needs = worlds.flat_map(|(world, steps)| {
        let needs = steps.iter().flat_map(Step::asks).flat_map(|ask| ask.call.needs());
        needs.map(move |(symbol, label)| ((world, label), symbol))
    });
    needs.into_group_map()
}

impl<'p, 'a> Bout<'p, 'a> {
    pub fn new(driver: &'p mut Driver<'a>, verifier: &'a Verifier) -> Self {
        Self {
            driver,
            verifier,
            judge: Judge::new(verifier),
            footprint: Footprint::default(),
            steps: Vec::new(),
            reads: Vec::new(),
            timeline: Vec::new(),
            snag: None,
        }
    }

    pub fn finish(self) -> Played {
        Played {
            left_state: *self.judge.state() != self.verifier.model.start,
            notes: self.judge.notes,
            steps: self.steps,
            reads: self.reads,
            snag: self.snag,
            bad_reset: false,
            timeline: self.timeline,
        }
    }

    pub fn is_over(&self) -> bool {
        self.judge.notes.over_budget || is_violated(&self.judge.notes, self.verifier)
    }

    fn is_silent(&self) -> bool {
        self.judge.notes.findings.iter().any(|finding| finding.oracle == Oracle::Liveness)
    }

    pub async fn reset(&mut self, depth: Depth) -> Result<(), Halt> {
        let exchange = self.driver.reset().await?;
        let callers = self.verifier.model.callers();
        let sampler =
            self.verifier.contract.deployment.samples.iter().flat_map(|it| it.caller.as_deref());
        let tokenless = callers
            .iter()
            .map(|who| &***who)
            .chain(sampler)
            .unique()
            .filter(|who| self.driver.identities.token(who).is_none());
        self.judge.reset(
            exchange.as_ref(),
            &tokenless.collect_vec(),
            self.driver.identities.is_first_world(),
        );
        self.footprint.reset();
        if !self.judge.notes.diverged {
            self.read_back(depth).await?;
        }
        Ok(())
    }

    /// Plays and judges one step. For a fault, returns whether it bit.
    pub async fn step(&mut self, step: &Step, depth: Depth) -> Result<Option<FaultResult>, Halt> {
        self.snag = None;
        let needs = step.asks().iter().flat_map(|ask| ask.call.needs()).map(|(symbol, _)| symbol);
        let Some(ids) = self.learn(needs).await? else {
            self.snag = Some(Snag::NoId);
            return Ok(None);
        };
        self.steps.push(step.clone());
        let before = self.judge.state().clone();
        let (mut bite, began) = (None, self.driver.now());
        let exchanges = match step {
            Step::Ask(ask) => {
                let exchange = self.driver.ask(ask, &ids).await?;
                self.snag = exchange.excused.then_some(Snag::Unavailable);
                vec![exchange]
            }
            Step::Race { asks, hold_back } => self.race(asks, *hold_back, &ids).await?,
            Step::Fault { during, harm } => {
                let (exchange, result) = self.driver.fault(during.as_ref(), harm, &ids).await?;
                self.judge.under(harm.check(), step.asks());
                if let FaultResult::Down(observed) = &result {
                    let claim = self.verifier.contract.claims.blamed_for(Check::Restarts).clone();
                    self.judge.diverge(
                        claim,
                        Oracle::Liveness,
                        "the app is healthy again".to_owned(),
                        observed.clone(),
                    );
                }
                bite = Some(result);
                exchange.into_iter().collect()
            }
            Step::Settle => {
                self.driver.settle().await;
                Vec::new()
            }
            Step::Reset => return self.reset(Depth::Touched).await.map(|()| None),
        };
        if matches!(step, Step::Race { .. } | Step::Fault { .. }) {
            let receipt =
                if let Some(FaultResult::Bit(receipt)) = &bite { Some(receipt) } else { None };
            self.timeline =
                timeline(&exchanges, receipt, began, &self.verifier.contract.deployment);
        }
        if !exchanges.is_empty() {
            self.judge.step(&exchanges)?;
        }
        self.footprint.add(step, &before, self.judge.state());
        // The views may still break a rule of their own where the answer was already wrong.
        if !self.is_silent() {
            self.await_result(step).await?;
            self.read_back_fairly(depth).await?;
        }
        Ok(bite)
    }

    async fn race(
        &mut self,
        asks: &[Ask],
        hold_back: Option<usize>,
        ids: &Ids,
    ) -> Result<Vec<Exchange>, Halt> {
        self.judge.under(Check::Races, asks);
        let exchanges;
        if let Some(trip) = hold_back {
            exchanges = self.driver.hold_back(asks, trip, ids).await?;
            self.snag = (exchanges.len() < asks.len()).then_some(Snag::NoSuchTrip);
        } else {
            let overlapped;
            (exchanges, overlapped) = self.driver.race(asks, ids).await?;
            self.snag = match exchanges.iter().any(|exchange| exchange.excused) {
                true => Some(Snag::Unavailable),
                false => (!overlapped).then_some(Snag::NoOverlap),
            };
        }
        Ok(exchanges)
    }

    /// The ids, if these are among them. One that no answer has shown yet, a read may show; that read
    /// then is a step too, since a replay needs it.
    async fn learn(&mut self, symbols: impl Iterator<Item = &str>) -> Result<Option<Ids>, Halt> {
        let mut ids = self.judge.ids();
        for symbol in symbols {
            if ids.get(symbol).is_some() {
                continue;
            }
            let (model, state) = (&self.verifier.model, self.judge.state());
            let calls = reads::plan(model, state, &ids.symbols(), None)?;
            let effects = model.effects(state, &calls.iter().collect_vec())?;
            let shows = |effects: &Vec<blindgate_oracle::model::Effect>| {
                effects[0].answer.to_string().contains(symbol)
            };
            let Some(call) = effects.iter().position(shows).map(|at| calls[at].clone()) else {
                return Ok(None);
            };
            let ask = Ask { call, process: 0 };
            self.judge.step(&self.driver.read(std::slice::from_ref(&ask), &ids).await?)?;
            self.steps.push(Step::Ask(ask));
            ids = self.judge.ids();
            if ids.get(symbol).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(ids))
    }

    /// In a hurry, reads until a result that may be late has shown, which is often well before
    /// its time is over.
    async fn await_result(&mut self, step: &Step) -> Result<(), Halt> {
        let deployment = &self.verifier.contract.deployment;
        let may_be_late =
            step.asks().iter().any(|ask| deployment.delay(&ask.call.operation).is_some());
        while may_be_late && self.driver.is_early() && !self.is_over() {
            let (checkpoint, unread) = (self.judge.checkpoint(), self.footprint.unread.clone());
            let findings = self.judge.notes.violations();
            self.read_back(Depth::Touched).await?;
            self.footprint.unread = unread;
            if self.judge.notes.violations() == findings || self.driver.haste.get() == Haste::Moot {
                break;
            }
            self.judge.rewind(checkpoint);
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// A wrong state that a write in flight could still mend counts only if it outlasts that write.
    async fn read_back_fairly(&mut self, depth: Depth) -> Result<(), Halt> {
        let second_look =
            (self.judge.has_pending() && !self.judge.notes.diverged && depth != Depth::Later)
                .then(|| (self.judge.checkpoint(), self.footprint.unread.clone()));
        self.read_back(depth).await?;
        if let Some((checkpoint, unread)) =
            second_look.filter(|_| self.judge.notes.diverged && !self.is_silent())
        {
            self.driver.settle().await;
            self.steps.push(Step::Settle);
            self.judge.rewind(checkpoint);
            self.footprint.unread = unread;
            self.read_back(depth).await?;
        }
        if !self.judge.has_pending() && !self.judge.notes.diverged && self.snag.is_none() {
            self.driver.all_landed();
        }
        Ok(())
    }

    pub async fn read_back(&mut self, depth: Depth) -> Result<Option<ReadBack>, Halt> {
        if depth == Depth::Later {
            return Ok(None);
        }
        self.driver.let_show().await;
        let (contract, ids) = (&self.verifier.contract, self.judge.ids());
        let calls =
            self.footprint.take_reads(self.verifier, self.judge.state(), &ids.symbols(), depth)?;
        let processes = 0..contract.deployment.services.len();
        let turn = |index: usize| {
            (index + self.steps.len() + self.driver.requests() as usize) % processes.len()
        };
        let asks = calls.into_iter().enumerate().cartesian_product(processes.clone());
        let asks =
            asks.filter(|((index, _), process)| depth != Depth::Spread || turn(*index) == *process);
        let asks = asks.map(|((_, call), process)| Ask { call, process }).collect_vec();
        let (exchanges, tables) = if self.driver.is_quiet() {
            tokio::try_join!(self.driver.read(&asks, &ids), self.driver.tables())?
        } else {
            (self.driver.read(&asks, &ids).await?, self.driver.tables().await?)
        };
        let reach = match depth {
            Depth::Spread if exchanges.len() == asks.len() => Reach::Whole,
            Depth::Whole if exchanges.len() == asks.len() => Reach::WholeEverywhere,
            _ => Reach::Part,
        };
        let read_back = ReadBack { exchanges, tables, reach };
        self.judge.read_back(&read_back)?;
        self.reads.extend(asks.into_iter().map(|ask| (self.steps.len(), ask)));
        Ok(Some(read_back))
    }

    async fn end_side(&mut self, relation: usize) -> Result<(), Halt> {
        if let Some(read_back) = self.read_back(Depth::Whole).await?.filter(|_| !self.is_over()) {
            self.judge.side_of_relation(relation, &read_back)?;
        }
        Ok(())
    }
}
