//! Steps through the faults: every kind of fault, on every kind of write, at each of its round trips.
//!
//! The plan gives only the writes. How many round trips each has is found out here, on the live app.

mod episode;
mod inferred;
mod known;

use std::collections::BTreeSet;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_base::random::{Dice, Seed};
use blindgate_contract::call::Call;
use blindgate_contract::evidence::{Oracle, Receipt};
use blindgate_contract::history::Reply;
use blindgate_contract::step::{FaultKind, Moment, Step};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::Driver;
use blindgate_driver::fault::{self, FaultResult};
use blindgate_oracle::judge::Finding;
use blindgate_oracle::plan::faults::{self, Instances};
use blindgate_oracle::plan::inferred::disturbances::Disturbed;
use blindgate_oracle::plan::{Depth, Sequence};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use crate::sequence_run::{Played, SequenceRun};

/// The checks that only faults can serve.
pub(crate) const FAULT_CHECKS: [Check; 3] = [Check::Faults, Check::Restarts, Check::Recovery];
/// The most round trips of one request that are held, one after another.
pub(crate) const MAX_TRIPS: usize = 100;
/// How often one fault is tried before it counts as missed.
const TRIES: usize = 4;
const SHORT_OUTAGE_MS: u64 = 100;
/// Long enough for an app that gives up reconnecting to do so.
const LONG_OUTAGE_MS: u64 = 1500;

/// What the faults showed.
pub(crate) struct Report {
    pub played: Played,
    /// Where in the steps the last episode began.
    pub episode: usize,
    pub receipts: Vec<Receipt>,
    /// Why the claim of a check cannot pass.
    pub doubts: Vec<(Check, String)>,
    /// The checks of which a known finding has spoilt a part.
    pub waived: BTreeSet<Check>,
    /// An error, if the gate broke before the last fault.
    pub ending: Result<(), Halt>,
}

impl Report {
    /// The one finding that matters, if that is a time-out or a lost connection of an app that still runs.
    pub fn mere_silence(&self, verifier: &Verifier) -> Option<&Finding> {
        let matters = |it: &&Finding| {
            it.oracle == Oracle::Liveness || verifier.contract.claims.severity(&it.claim).blocks()
        };
        let only = self.played.notes.findings.iter().filter(matters).exactly_one().ok()?;
        let is_silence =
            [Reply::Lost, Reply::TimedOut].iter().any(|it| it.to_string() == only.observed);
        (only.oracle == Oracle::Liveness && is_silence && self.ending.is_ok()).then_some(only)
    }

    /// Whether every fault was played to its end.
    pub fn is_whole(&self, verifier: &Verifier) -> bool {
        self.ending.is_ok()
            && self.played.notes.limit.is_none()
            && !self.played.is_violated(verifier)
    }
}

/// The part of the writes that one deployment injects faults into.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Share {
    pub index: usize,
    pub of: usize,
}

impl Share {
    pub const WHOLE: Self = Self { index: 0, of: 1 };

    /// The last share has the fewest writes, so it also gets the restarts of all services together.
    fn is_last(self) -> bool {
        self.index + 1 == self.of
    }

    /// Its part of `all`.
    fn part<T>(self, all: &[T]) -> impl Iterator<Item = &T> {
        all.iter().skip(self.index).step_by(self.of)
    }
}

/// The writes that faults are injected into.
pub(crate) struct Writes {
    pub seed: Seed,
    pub share: Share,
    /// For each write with a model, a sequence that ends in it.
    pub modelled: Vec<Vec<Call>>,
    pub inferred: Vec<Disturbed>,
    /// The writes without a model that a restart follows.
    pub restart: Option<Disturbed>,
}

/// One of those writes.
#[derive(Clone, Copy)]
enum Write<'w> {
    Modelled(&'w [Call]),
    /// The sequence keeps its rehearsals.
    Inferred(&'w Disturbed, &'w Sequence),
}

/// The faults while they are being played.
struct FaultRun<'p, 'a> {
    verifier: &'a Verifier,
    run: SequenceRun<'p, 'a>,
    dice: Dice,
    instances: Instances<'a>,
    /// The latest acknowledged write of each kind. They are sent again after every restart.
    acknowledged: Vec<Call>,
    episode: usize,
    receipts: Vec<Receipt>,
    doubts: Vec<(Check, String)>,
    /// The known findings that occur without a fault.
    seen_known: BTreeSet<usize>,
    /// How many known findings it has got past.
    passed: usize,
    waived: BTreeSet<Check>,
    /// By then, every unanswered write without a model has landed or never will.
    deadline: Duration,
}

/// Plays every fault, or `only` those that serve these claims.
pub(crate) async fn play<'a>(
    driver: &mut Driver<'a>,
    verifier: &'a Verifier,
    writes: &Writes,
    only: Option<&[ClaimId]>,
    seen_known: BTreeSet<usize>,
    on_violation: &dyn Fn(&Played),
) -> Report {
    let mut fault_run = FaultRun {
        verifier,
        run: SequenceRun::new(driver, verifier, on_violation),
        dice: Dice::new(&writes.seed.derive("faults")),
        instances: Instances::new(&verifier.model),
        acknowledged: Vec::new(),
        episode: 0,
        receipts: Vec::new(),
        doubts: Vec::new(),
        seen_known,
        passed: 0,
        waived: BTreeSet::new(),
        deadline: Duration::ZERO,
    };
    let ending = fault_run.play(writes, only).await;
    let FaultRun { run, episode, receipts, mut doubts, waived, .. } = fault_run;
    let exits = run.driver.client.exits().await.ok().flatten();
    let mut played = run.finish();
    if let Some(why) = played.notes.limit {
        doubts.extend(FAULT_CHECKS.map(|check| (check, why.to_owned())));
    }
    for silence in played.notes.findings.iter_mut().filter(|it| it.oracle == Oracle::Liveness) {
        silence.observed = exits.clone().unwrap_or(silence.observed.clone());
    }
    Report { played, episode, receipts, doubts, waived, ending }
}

impl<'a> FaultRun<'_, 'a> {
    async fn play(&mut self, all: &Writes, only: Option<&[ClaimId]>) -> Result<(), Halt> {
        let contract = &self.verifier.contract;
        let deployment = &contract.deployment;

        let wanted = |check| {
            contract
                .claims
                .served_by(check)
                .is_some_and(|claim| only.is_none_or(|all| all.contains(claim)))
        };
        // The known findings may differ between the shares, so the writes are shared out first.
        let own = all.share.part(&all.modelled).cloned().collect_vec();
        let every_write = self.writes_without_known(&all.modelled)?;
        let (writes, is_last) = (&self.writes_without_known(&own)?, all.share.is_last());
        // Obstacles to faults show in the app's sessions, so every process must have used its database.
        self.run.reset(Depth::Whole).await?;
        if deployment.has_relay() {
            for obstacle in fault::obstacles(&self.run.driver.client).await? {
                self.doubt(Check::Faults, &obstacle);
            }
        }
        let services = deployment.every_service().cloned().collect_vec();
        if wanted(Check::Restarts) && deployment.has_relay() && is_last {
            self.plain_restart(&every_write, &services).await?;
        }
        let mut last_trips = vec![None; writes.len()];
        if deployment.has_relay() {
            for (write, last) in writes.iter().zip(&mut last_trips) {
                let cuts = wanted(Check::Faults) || wanted(Check::Recovery);
                *last =
                    if cuts { self.cuts(Write::Modelled(write)).await? } else { Some(MAX_TRIPS) };
            }
        }
        for (index, (write, last)) in writes.iter().zip(&last_trips).enumerate() {
            let Some(last) = last.filter(|_| wanted(Check::Faults) || wanted(Check::Recovery))
            else {
                continue;
            };
            self.lost_database(Write::Modelled(write), last, index == 0 && all.share.index == 0)
                .await?;
        }
        self.check_exits().await?;
        if wanted(Check::Restarts) {
            for write in writes {
                self.kills_at_a_call(write).await?;
            }
            let mut kills = Vec::new();
            for (write, last) in writes.iter().zip(&last_trips) {
                let early = self.dice.below(services.len());
                let moment =
                    |index| last.map(if index == early { Moment::Before } else { Moment::After });
                kills.extend(
                    services
                        .iter()
                        .enumerate()
                        .map(|(index, service)| (write, moment(index), service)),
                );
            }
            // A write that is killed after its commit is seen to land, and leaves nothing to wait for.
            kills.sort_by_key(|(_, moment, _)| matches!(moment, Some(Moment::After(_))));
            for (write, moment, service) in kills {
                self.inject_until_it_hits(
                    Write::Modelled(write),
                    moment,
                    FaultKind::Kill { services: vec![service.clone()] },
                )
                .await?;
            }
            if let Some(write) = every_write.first().filter(|_| services.len() > 1 && is_last) {
                self.inject_until_it_hits(
                    Write::Modelled(write),
                    None,
                    FaultKind::Kill { services },
                )
                .await?;
            }
        }
        self.settle().await?;
        self.recover_from_known(&FAULT_CHECKS).await?;
        self.check_exits().await?;
        self.without_model(
            all,
            wanted(Check::Faults) || wanted(Check::Recovery),
            wanted(Check::Restarts),
        )
        .await
    }

    /// Ends the session of the write's `last` round trip, and then takes the database out of its reach.
    async fn lost_database(
        &mut self,
        write: Write<'_>,
        last: usize,
        is_long: bool,
    ) -> Result<(), Halt> {
        if self.verifier.contract.deployment.can_end_sessions() {
            self.inject_until_it_hits(write, Some(Moment::Before(last)), FaultKind::Terminate)
                .await?;
        }
        let (moment, ms) =
            (self.either(last), if is_long { LONG_OUTAGE_MS } else { SHORT_OUTAGE_MS });
        self.inject_until_it_hits(write, Some(moment), FaultKind::Outage { ms }).await
    }

    /// One write of each kind, and then a restart of everything. It comes before the faults that
    /// leave writes in doubt, because after those a loss counts only when their deadline is over.
    async fn plain_restart(&mut self, writes: &[Vec<Call>], all: &[String]) -> Result<(), Halt> {
        let Some((first, others)) = writes.split_first() else { return Ok(()) };
        for write in others {
            for call in self.instances(write, 1).await?.unwrap_or_default() {
                if !self.run.is_over() && !self.ask(call, Depth::Later).await? {
                    break;
                }
            }
        }
        if !self.run.is_over() {
            self.run.read_back(Depth::Touched).await?;
        }
        self.inject_until_it_hits(
            Write::Modelled(first),
            None,
            FaultKind::Kill { services: all.to_vec() },
        )
        .await
    }

    /// Kills whoever makes the call, if `write` leads to one to a stand-in: before the stand-in has
    /// acted on it, and after.
    async fn kills_at_a_call(&mut self, write: &[Call]) -> Result<(), Halt> {
        let deployment = &self.verifier.contract.deployment;
        if !faults::calls_out(self.verifier, write)? {
            return Ok(());
        }
        // Any of them may be the caller.
        let services =
            deployment.workers.iter().chain(deployment.services.keys()).cloned().collect_vec();
        for moment in [Moment::AfterCall, Moment::BeforeCall] {
            self.inject_until_it_hits(
                Write::Modelled(write),
                Some(moment),
                FaultKind::Kill { services: services.clone() },
            )
            .await?;
        }
        Ok(())
    }

    /// The process that a write must go to, so that this fault kills it.
    fn killed_process(&self, kind: &FaultKind) -> Option<usize> {
        let FaultKind::Kill { services } = kind else { return None };
        self.verifier.contract.deployment.services.get_index_of(&services[0])
    }

    fn either(&mut self, trip: usize) -> Moment {
        if self.dice.percent(50) { Moment::Before(trip) } else { Moment::After(trip) }
    }

    fn doubt(&mut self, check: Check, why: &str) {
        let checks = [Some(check), (check == Check::Faults).then_some(Check::Recovery)];
        self.doubts.extend(checks.into_iter().flatten().map(|check| (check, why.to_owned())));
    }

    /// An app that exits when it loses its database, and is brought back, has not recovered.
    async fn check_exits(&mut self) -> Result<(), Halt> {
        if let Some(exits) = self.run.driver.client.exits().await?.filter(|_| !self.run.is_over()) {
            let claim = self.verifier.contract.claims.blamed_for(Check::Recovery).clone();
            self.run.judge.diverge(
                claim,
                Oracle::Liveness,
                "the app serves again without a restart".to_owned(),
                exits,
            );
        }
        Ok(())
    }

    /// Cuts before each round trip of `write`, and after each that leaves no transaction open.
    /// Returns the number of the last one.
    async fn cuts(&mut self, write: Write<'_>) -> Result<Option<usize>, Halt> {
        let (mut last, mut commits, mut gaps) = (None, Vec::new(), Vec::new());
        let mut trip = 0;
        while trip < MAX_TRIPS && !self.run.is_over() {
            trip += 1;
            let mut result = FaultResult::TooLate(trip);
            for _ in 0..TRIES {
                result = self.episode(write, Some(Moment::Before(trip)), &FaultKind::Cut).await?;
                if matches!(result, FaultResult::Injected(_))
                    || matches!(result, FaultResult::TooLate(trips) if trips < trip)
                {
                    break;
                }
            }
            match result {
                FaultResult::Injected(Receipt { write: Some(caught), .. }) => {
                    commits.extend(last.filter(|_| !caught.in_transaction));
                    last = Some(trip);
                }
                FaultResult::TooLate(trips) if trips < trip && last.is_some() => break,
                other => gaps.push((trip, other)),
            }
            if matches!(gaps.last(), Some((_, FaultResult::TooLate(trips))) if *trips < trip && last.is_none())
            {
                break;
            }
        }
        // Trips that come after the answer are the app tidying up, and no part of the write.
        let counts = |(trip, result): &&(usize, FaultResult)| {
            last.is_none_or(|last| *trip < last) || !matches!(result, FaultResult::TooLate(_))
        };
        if let Some((_, result)) = gaps.iter().find(counts) {
            self.doubt(Check::Faults, result.reason());
        } else if trip == MAX_TRIPS {
            self.doubt(Check::Faults, "a write has too many round trips to cut each");
        }
        for trip in commits.into_iter().chain(last) {
            self.inject_until_it_hits(write, Some(Moment::After(trip)), FaultKind::Cut).await?;
        }
        Ok(last)
    }

    /// Plays the fault until it takes effect. A write's round trips vary a little, so the moment may
    /// move earlier.
    async fn inject_until_it_hits(
        &mut self,
        write: Write<'_>,
        mut moment: Option<Moment>,
        kind: FaultKind,
    ) -> Result<(), Halt> {
        let mut misses = 0;
        loop {
            match (self.episode(write, moment, &kind).await?, &mut moment) {
                (FaultResult::Injected(_), _) => return Ok(()),
                _ if self.run.is_over() => return Ok(()),
                // A new connection takes more round trips than a warm one, and the last may come after the answer.
                (FaultResult::TooLate(trips), Some(Moment::Before(trip) | Moment::After(trip)))
                    if *trip > 1 =>
                {
                    *trip = trips.min(*trip - 1).max(1);
                }
                (miss, _) if misses + 1 == TRIES => {
                    self.doubt(kind.check(), miss.reason());
                    return Ok(());
                }
                _ => misses += 1,
            }
        }
    }

    async fn settle(&mut self) -> Result<(), Halt> {
        if !self.run.is_over() {
            self.run.step(&Step::Settle, Depth::Whole).await?;
        }
        Ok(())
    }
}
