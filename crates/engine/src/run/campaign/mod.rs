//! Steps through the faults: every harm, on every kind of write, in as few worlds as will do.

mod known;

use std::collections::BTreeSet;

use blindgate_base::failure::Halt;
use blindgate_base::random::Dice;
use blindgate_contract::call::Call;
use blindgate_contract::evidence::{Oracle, Receipt};
use blindgate_contract::step::{Ask, Fault, FaultKind, Moment, Step};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::{Driver, FaultResult};
use blindgate_oracle::plan::faults::{self, Instances};
use blindgate_oracle::plan::{Depth, Plan};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use super::bout::{Bout, Played};
use super::sequences::MAX_TRIPS;
use super::side::FAULT_CHECKS;

/// Tries at making one fault bite.
const TRIES: usize = 4;
/// With more pending writes than this that could change the state, the world is left to settle.
const MAX_OPENINGS: usize = 2;
const SHORT_OUTAGE_MS: u64 = 100;
/// Long enough for an app that gives up reconnecting to do so.
const LONG_OUTAGE_MS: u64 = 1500;

/// What a campaign showed.
pub(super) struct Report {
    pub played: Played,
    /// Where in the steps the last episode began.
    pub episode: usize,
    pub receipts: Vec<Receipt>,
    /// Why the claim of a check cannot pass.
    pub doubts: Vec<(Check, String)>,
    /// The checks of which a known finding has spoilt a part.
    pub waived: BTreeSet<Check>,
    pub ending: Result<(), Halt>,
}

impl Report {
    /// Whether the campaign was played to its end.
    pub fn is_whole(&self, verifier: &Verifier) -> bool {
        self.ending.is_ok() && !self.played.notes.over_budget && !self.played.is_violated(verifier)
    }
}

struct Campaign<'p, 'a> {
    verifier: &'a Verifier,
    bout: Bout<'p, 'a>,
    dice: Dice,
    instances: Instances<'a>,
    /// The latest acknowledged write of each kind. They are sent again after every restart.
    acknowledged: Vec<Call>,
    episode: usize,
    receipts: Vec<Receipt>,
    doubts: Vec<(Check, String)>,
    /// The known findings that occur without a fault.
    occurring: BTreeSet<usize>,
    /// The known findings that it has got past.
    passed: usize,
    waived: BTreeSet<Check>,
}

/// Plays every fault, or `only` those that serve these claims.
pub(super) async fn play<'a>(
    driver: &mut Driver<'a>,
    verifier: &'a Verifier,
    plan: &Plan,
    only: Option<&[ClaimId]>,
    occurring: BTreeSet<usize>,
) -> Report {
    let mut campaign = Campaign {
        verifier,
        bout: Bout::new(driver, verifier),
        dice: Dice::new(&plan.seed.derive("faults")),
        instances: Instances::new(&verifier.model),
        acknowledged: Vec::new(),
        episode: 0,
        receipts: Vec::new(),
        doubts: Vec::new(),
        occurring,
        passed: 0,
        waived: BTreeSet::new(),
    };
    let ending = campaign.play(&plan.writes, only).await;
    let Campaign { bout, episode, receipts, mut doubts, waived, .. } = campaign;
    let exits = bout.driver.exits().await.ok().flatten();
    let mut played = bout.finish();
    if played.notes.over_budget {
        let why = "the search for an order ran out of budget";
        doubts.extend(FAULT_CHECKS.map(|check| (check, why.to_owned())));
    }
    for silence in played.notes.findings.iter_mut().filter(|it| it.oracle == Oracle::Liveness) {
        silence.observed = exits.clone().unwrap_or(silence.observed.clone());
    }
    Report { played, episode, receipts, doubts, waived, ending }
}

impl<'a> Campaign<'_, 'a> {
    async fn play(&mut self, writes: &[Vec<Call>], only: Option<&[ClaimId]>) -> Result<(), Halt> {
        let contract = &self.verifier.contract;
        let deployment = &contract.deployment;

        let wanted = |check| {
            contract
                .claims
                .served_by(check)
                .is_some_and(|claim| only.is_none_or(|all| all.contains(claim)))
        };
        let writes = &self.sound_writes(writes)?;
        // The traps show in the app's sessions, so every process must have used its database.
        self.bout.reset(Depth::Whole).await?;
        if deployment.has_relay() {
            for trap in self.bout.driver.traps().await? {
                self.doubt(Check::Faults, &trap);
            }
        }
        let services = deployment.every_service().cloned().collect_vec();
        if wanted(Check::Restarts) && deployment.has_relay() {
            self.plain_restart(writes, &services).await?;
        }
        let mut last_trips = vec![None; writes.len()];
        if deployment.has_relay() {
            for (write, last) in writes.iter().zip(&mut last_trips) {
                let cuts = wanted(Check::Faults) || wanted(Check::Recovery);
                *last = if cuts { self.cuts(write).await? } else { Some(MAX_TRIPS) };
            }
        }
        for (index, (write, last)) in writes.iter().zip(&last_trips).enumerate() {
            let Some(last) = last.filter(|_| wanted(Check::Faults) || wanted(Check::Recovery))
            else {
                continue;
            };
            if deployment.reader().is_some() {
                self.insist(write, Some(Moment::Before(last)), FaultKind::Terminate).await?;
            }
            let ms = if index == 0 { LONG_OUTAGE_MS } else { SHORT_OUTAGE_MS };
            let moment = self.either(last);
            self.insist(write, Some(moment), FaultKind::Outage { ms }).await?;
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
                self.insist(write, moment, FaultKind::Kill { services: vec![service.clone()] })
                    .await?;
            }
            if let Some(write) = writes.first().filter(|_| services.len() > 1) {
                self.insist(write, None, FaultKind::Kill { services }).await?;
            }
        }
        self.settle().await?;
        self.get_past_the_known(&FAULT_CHECKS).await?;
        self.check_exits().await
    }

    /// One write of each kind, and then a restart of everything. It comes before the faults that
    /// leave writes in doubt, because after those a loss counts only when their deadline is over.
    async fn plain_restart(&mut self, writes: &[Vec<Call>], all: &[String]) -> Result<(), Halt> {
        let Some((first, others)) = writes.split_first() else { return Ok(()) };
        for write in others {
            for call in self.instances(write, 1).await?.unwrap_or_default() {
                if !self.bout.is_over() && !self.ask(call, Depth::Later).await? {
                    break;
                }
            }
        }
        if !self.bout.is_over() {
            self.bout.read_back(Depth::Touched).await?;
        }
        self.insist(first, None, FaultKind::Kill { services: all.to_vec() }).await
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
            self.insist(write, Some(moment), FaultKind::Kill { services: services.clone() })
                .await?;
        }
        Ok(())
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
        if let Some(exits) = self.bout.driver.exits().await?.filter(|_| !self.bout.is_over()) {
            let claim = self.verifier.contract.claims.blamed_for(Check::Recovery).clone();
            self.bout.judge.diverge(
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
    async fn cuts(&mut self, write: &[Call]) -> Result<Option<usize>, Halt> {
        let (mut last, mut commits, mut gaps) = (None, Vec::new(), Vec::new());
        let mut trip = 0;
        while trip < MAX_TRIPS && !self.bout.is_over() {
            trip += 1;
            let mut bite = FaultResult::TooLate(trip);
            for _ in 0..TRIES {
                bite = self.episode(write, Some(Moment::Before(trip)), &FaultKind::Cut).await?;
                if matches!(bite, FaultResult::Bit(_))
                    || matches!(bite, FaultResult::TooLate(trips) if trips < trip)
                {
                    break;
                }
            }
            match bite {
                FaultResult::Bit(Receipt { write: Some(caught), .. }) => {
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
        let counts = |(trip, bite): &&(usize, FaultResult)| {
            last.is_none_or(|last| *trip < last) || !matches!(bite, FaultResult::TooLate(_))
        };
        if let Some((_, bite)) = gaps.iter().find(counts) {
            self.doubt(Check::Faults, bite.excuse());
        } else if trip == MAX_TRIPS {
            self.doubt(Check::Faults, "a write has too many round trips to cut each");
        }
        for trip in commits.into_iter().chain(last) {
            self.insist(write, Some(Moment::After(trip)), FaultKind::Cut).await?;
        }
        Ok(last)
    }

    /// Plays the fault until it bites. A write's trips vary a little, so it may move earlier.
    async fn insist(
        &mut self,
        write: &[Call],
        mut moment: Option<Moment>,
        harm: FaultKind,
    ) -> Result<(), Halt> {
        for tries in 1..=TRIES {
            match (self.episode(write, moment, &harm).await?, &mut moment) {
                (FaultResult::Bit(_), _) => break,
                _ if self.bout.is_over() => break,
                (miss, _) if tries == TRIES => self.doubt(harm.check(), miss.excuse()),
                (FaultResult::TooLate(trips), Some(Moment::Before(trip) | Moment::After(trip))) => {
                    *trip = trips.min(*trip - 1).max(1);
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn episode(
        &mut self,
        write: &[Call],
        moment: Option<Moment>,
        harm: &FaultKind,
    ) -> Result<FaultResult, Halt> {
        let bite = self.play_episode(write, moment, harm).await?;
        self.get_past_the_known(&[harm.check()]).await?;
        Ok(bite)
    }

    /// A prefix, the write with its fault, a read-back, the same write again, and a read-back.
    async fn play_episode(
        &mut self,
        write: &[Call],
        moment: Option<Moment>,
        harm: &FaultKind,
    ) -> Result<FaultResult, Halt> {
        let missed = |why: &str| Ok(FaultResult::Missed(why.to_owned()));
        if !self.bout.is_over() && self.bout.judge.openings()? > MAX_OPENINGS {
            self.settle().await?;
        }
        let restart = matches!(harm, FaultKind::Kill { .. });
        let needed = usize::from(restart) + usize::from(moment.is_some());
        let Some(mut calls) = self.instances(write, needed).await? else {
            return missed("no values are left to play a write with");
        };
        self.episode = self.bout.steps.len();
        let victim = moment.and_then(|moment| Some((calls.pop()?, moment)));
        for (index, call) in calls.iter().enumerate() {
            if !self.ask(call.clone(), Depth::Later).await? {
                self.bout.read_back(Depth::Touched).await?;
                return missed("the app stayed unavailable");
            } else if restart && index + 1 == write.len() {
                self.acknowledged.retain(|earlier| earlier.operation != call.operation);
                self.acknowledged.push(call.clone());
            }
        }
        let services = &self.verifier.contract.deployment.services;
        let killed = if let FaultKind::Kill { services: killed } = harm {
            services.get_index_of(&killed[0])
        } else {
            None
        };
        let process = killed.unwrap_or_else(|| self.dice.below(services.len()));
        let during =
            victim.clone().map(|(call, moment)| Fault { ask: Ask { call, process }, moment });
        let depth = if restart { Depth::Whole } else { Depth::Touched };
        let Some(bite) = self.bout.step(&Step::Fault { during, harm: harm.clone() }, depth).await?
        else {
            return missed("the app did not show an id that the write needs");
        };
        let FaultResult::Bit(receipt) = &bite else { return Ok(bite) };
        let again = self
            .acknowledged
            .iter()
            .filter(|_| restart)
            .cloned()
            .chain(victim.map(|(call, _)| call))
            .collect_vec();
        for (index, call) in again.iter().enumerate() {
            let depth = if index + 1 == again.len() { Depth::Touched } else { Depth::Later };
            while !self.bout.is_over() {
                if !self.bout.judge.listed_for(call).is_disjoint(&self.occurring) {
                    self.waived.insert(harm.check());
                    self.bout.read_back(Depth::Touched).await?;
                    break;
                }
                let label = self.instances.label();
                if self.ask(call.labelled(label), depth).await? {
                    break;
                }
                // The reads wait for the app, so that few writes are left in doubt.
                self.bout.read_back(Depth::Touched).await?;
                tokio::time::sleep(self.verifier.contract.deployment.seconds.recover / 20).await;
            }
        }
        self.receipts.push(receipt.clone());
        if !self.bout.is_over() {
            self.bout.judge.activate_check(harm.check(), Oracle::Model);
            if !restart {
                self.bout.judge.activate_check(Check::Recovery, Oracle::Liveness);
            }
        }
        Ok(bite)
    }

    /// True if the app answered, and play goes on.
    async fn ask(&mut self, call: Call, depth: Depth) -> Result<bool, Halt> {
        let process = self.dice.below(self.verifier.contract.deployment.services.len());
        self.bout.step(&Step::Ask(Ask { call, process }), depth).await?;
        Ok(self.bout.snag.is_none() && !self.bout.is_over())
    }

    /// `count` instances of `write` in a row, in a new world if this one has no values left.
    async fn instances(&mut self, write: &[Call], count: usize) -> Result<Option<Vec<Call>>, Halt> {
        for is_new in [false, true] {
            if is_new && !self.bout.is_over() {
                self.settle().await?;
            }
            if self.bout.is_over() {
                break;
            } else if is_new {
                self.new_world().await?;
            }
            if let Some(calls) =
                self.instances.next(write, count, self.bout.judge.state(), &mut self.dice)?
            {
                return Ok(Some(calls));
            }
        }
        Ok(None)
    }

    async fn new_world(&mut self) -> Result<(), Halt> {
        self.bout.reset(Depth::Views).await?;
        self.bout.steps.clear();
        self.acknowledged.clear();
        self.instances = Instances::new(&self.verifier.model);
        Ok(())
    }

    async fn settle(&mut self) -> Result<(), Halt> {
        if !self.bout.is_over() {
            self.bout.step(&Step::Settle, Depth::Whole).await?;
        }
        Ok(())
    }
}
