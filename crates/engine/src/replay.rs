//! Plays a card again, with the public contract and the evidence alone.
//!
//! The card carries every course that its steps may take. Those stand in for the model in the same
//! search that judges a run.

use std::sync::Arc;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_base::text::clip;
use blindgate_contract::evidence::{Oracle, Replay, describe};
use blindgate_contract::history::{Exchange, Observation, Reply, Tables};
use blindgate_contract::pattern::Ids;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Ask, Step};
use blindgate_contract::transcript::{Ending, Line, Transcript};
use blindgate_contract::{Contract, Response, Variables};
use blindgate_driver::fault::{self, FaultResult};
use blindgate_driver::host::{self, Host};
use blindgate_driver::{Driver, Recipe, race};
use blindgate_oracle::infer::compare::{MAX_VALUE, place_in_words};
use blindgate_oracle::infer::{self, History, Links};
use blindgate_oracle::judge::courses::Courses;
use blindgate_oracle::judge::{self, Event, Fit, Worlds};
use itertools::Itertools;

use crate::candidate::Candidate;
use crate::faults::MAX_TRIPS;

/// A race that is left to chance is played until it fails, or this often.
const RACE_ROUNDS: usize = 300;
const NO_SUCH_TRIP: &str = "the request no longer has that round trip";

/// One play of a card's steps.
struct Replayer<'p, 'a> {
    driver: &'p mut Driver<'a>,
    contract: &'a Contract,
    replay: &'p Replay,
    /// The courses that still fit, each with the ids that it has learnt.
    worlds: Worlds<Courses<'p>>,
    links: &'p Links,
    /// The requests without a model so far, which the laws judge.
    history: History<'p>,
    /// How many requests and observations have been judged.
    place: usize,
    has_met_fault: bool,
    /// A rehearsal has other steps than those which the card's courses are for.
    is_rehearsal: bool,
    transcript: Transcript,
}

/// Starts `candidate`, and plays a card on it. `extra` is exported on top of the contract's variables.
pub async fn run(
    host: &Arc<dyn Host>,
    contract: &Contract,
    (candidate, extra): (&Candidate, &Variables),
    replay: &Replay,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Transcript, Halt> {
    let mut variables = host::variables(&**host, &contract.deployment, extra)?;
    let production = contract.deployment.production.iter().filter(|_| replay.production);
    variables.extend(production.flat_map(|production| production.variables.clone()));
    let build = candidate.built(&**host, contract, &variables, progress).await?;
    progress(Progress::Begin("start", None));
    let mut driver = Recipe::new(host.clone(), build, variables, Vec::new())
        .waiting_out_429(replay.waits_out_429)
        .start(contract)
        .await?;
    driver.client.keep_pages();
    driver.timing().be_patient();
    let pinned = replay.steps.iter().find(|it| matches!(it, Step::Race { hold_back: Some(_), .. }));
    let Some(racers) = pinned.map(|it| it.asks().len()) else {
        return play(&mut driver, contract, replay).await;
    };
    if driver.client.has_control() {
        let transcript = play_each_trip(&mut driver, contract, replay).await?;
        // The racers that are not held overlap each other only by chance.
        if racers <= 2 || !matches!(transcript.ending, Ending::Fixed) {
            return Ok(transcript);
        }
    }
    play(&mut driver, contract, &held_back_at(replay, None)).await
}

fn held_back_at(replay: &Replay, trip: Option<usize>) -> Replay {
    Replay {
        steps: replay.steps.iter().map(|it| it.held_back_at(trip)).collect(),
        ..replay.clone()
    }
}

/// Plays a hold-back at its own round trip, and then at each until one fails. A new connection takes more round trips than a warm
/// one, and a change to the app renumbers them.
async fn play_each_trip<'a>(
    driver: &mut Driver<'a>,
    contract: &'a Contract,
    replay: &Replay,
) -> Result<Transcript, Halt> {
    let lacks_trip =
        |it: &Transcript| matches!(&it.ending, Ending::Undecided(why) if why == NO_SUCH_TRIP);
    let mut transcript = play(driver, contract, replay).await?;
    for trip in 1..=MAX_TRIPS {
        if !matches!(transcript.ending, Ending::Fixed) && !lacks_trip(&transcript) {
            break;
        }
        let next = play(driver, contract, &held_back_at(replay, Some(trip))).await?;
        if lacks_trip(&next) {
            break;
        }
        transcript = Transcript { rounds: trip + 1, ..next };
    }
    Ok(transcript)
}

/// Plays the steps once, or a race until it fails.
async fn play<'a>(
    driver: &mut Driver<'a>,
    contract: &'a Contract,
    replay: &Replay,
) -> Result<Transcript, Halt> {
    let by_chance = replay.steps.iter().any(Step::is_by_chance);
    let (mut rounds, links) = (1, Links::of(contract));
    let mut rehearsed = Vec::new();
    for steps in infer::rehearsals(contract, &replay.steps) {
        let serial = Replay { steps, ..replay.clone() };
        let mut replayer =
            Replayer { is_rehearsal: true, ..Replayer::new(driver, contract, &serial, &links) };
        if replayer.play(false).await? || !replayer.goes_on() {
            return Ok(Transcript { rounds, ..replayer.transcript });
        }
        rehearsed.push(replayer.history.ending());
    }
    let mut after_recovery = false;
    loop {
        let mut replayer = Replayer::new(driver, contract, replay, &links);
        let disturbed = replayer.play(after_recovery).await?;
        let ruling = replayer.history.rule_on_ending(&replay.steps, &rehearsed);
        match ruling.map(|it| (it.expected(), it.breach)) {
            Some((expected, Some(observed))) => {
                replayer.end(Ending::StillFails { expected, observed })
            }
            None if !rehearsed.is_empty() => {
                replayer.end(Ending::Undecided(
                    "undisturbed, the steps do not always end alike".to_owned(),
                ));
            }
            _ => {}
        }
        let transcript = Transcript { rounds, ..replayer.transcript };
        if disturbed && !after_recovery {
            after_recovery = true;
        } else if by_chance && rounds < RACE_ROUNDS && matches!(transcript.ending, Ending::Fixed) {
            rounds += 1;
        } else {
            return Ok(transcript);
        }
    }
}

impl<'p, 'a> Replayer<'p, 'a> {
    fn new(
        driver: &'p mut Driver<'a>,
        contract: &'a Contract,
        replay: &'p Replay,
        links: &'p Links,
    ) -> Self {
        let worlds = Worlds::new(Courses(&replay.allowed), contract.deployment.seconds.settle);
        let history = History::new(contract, links, &Ids::default());
        Self {
            driver,
            contract,
            replay,
            worlds,
            links,
            history,
            place: 0,
            has_met_fault: false,
            is_rehearsal: false,
            transcript: Transcript::default(),
        }
    }

    fn goes_on(&self) -> bool {
        matches!(self.transcript.ending, Ending::Fixed)
    }

    /// The first ending stands.
    fn end(&mut self, ending: Ending) {
        if self.goes_on() {
            self.transcript.ending = ending;
        }
    }

    /// The ids so far. If `asks` need one that the app has not shown, the replay ends.
    fn ids_for(&mut self, asks: &[Ask]) -> Option<Ids> {
        let ids = self.history.ids_with(self.worlds.any_ids().clone());
        let Some(lacking) = asks
            .iter()
            .flat_map(|it| it.call.needs())
            .find(|it| it.label().is_some() && ids.value(it).is_none())
        else {
            return Some(ids);
        };
        self.end(Ending::Undecided(format!("the app has not shown {lacking}")));
        None
    }

    /// True if the app was unavailable at a time when it may be.
    async fn play(&mut self, after_recovery: bool) -> Result<bool, Halt> {
        if self.replay.before_reset && !self.driver.client.has_control() {
            let why = "this card is of an app's first state, so `replay` must start the app itself";
            self.end(Ending::Undecided(why.to_owned()));
        } else if !self.replay.production && !self.replay.before_reset {
            self.step(&Step::Reset, "start".to_owned()).await?;
        }
        if after_recovery {
            self.driver.timing().await_recovery().await;
        }
        for (number, step) in (1..).zip(&self.replay.steps) {
            let what = format!("{number}. {}", describe(step, &self.contract.deployment));
            if self.goes_on() && self.step(step, what).await? {
                self.end(Ending::Undecided("the app was unavailable".to_owned()));
                return Ok(true);
            }
        }
        for observation in &self.replay.then {
            if self.goes_on() {
                self.look(observation).await?;
            }
        }
        let hidden = matches!(
            self.replay.oracle,
            Oracle::Sql | Oracle::Invariant | Oracle::Relation | Oracle::Reference
        ) && self.replay.then.is_empty()
            && self.replay.reference.is_none();
        if let Some(expected) = &self.replay.reference
            && let Some(own) = self.history.answers().departure_from(expected)
        {
            let place = place_in_words(&expected.place);
            self.end(Ending::StillFails {
                expected: format!(
                    "as on the reference, {place} is {}",
                    clip(&expected.value, MAX_VALUE)
                ),
                observed: format!("{place} is {}", clip(&own, MAX_VALUE)),
            });
        }
        if hidden || !self.replay.complete {
            self.end(Ending::Undecided(
                "the steps were played, but only the verifier can judge this card".to_owned(),
            ));
        }
        Ok(false)
    }

    /// Plays one step. True if the app was unavailable at a time when it may be.
    async fn step(&mut self, step: &Step, what: String) -> Result<bool, Halt> {
        // A thing that an interrupted write may not have made is read only if a list shows it.
        let known = self.history.ids_with(Ids::default());
        let lacks_id =
            step.asks().iter().flat_map(|it| it.call.needs()).any(|it| known.value(&it).is_none());
        if lacks_id && step.is_inferred() && (self.has_met_fault || self.is_rehearsal) {
            self.place += 1;
            return Ok(false);
        }
        let Some(ids) = self.ids_for(step.asks()) else { return Ok(false) };
        self.history.is_disturbed |= matches!(step, Step::Race { .. } | Step::Fault { .. });
        let exchanges = match step {
            Step::Ask(ask) if self.has_met_fault && step.is_inferred() => {
                let mut exchanges = self.driver.client.insist(ask, &ids).await?;
                if exchanges.len() > 1 {
                    self.history.observe(&exchanges.remove(0).ask.call, None);
                }
                exchanges
            }
            Step::Ask(ask) => vec![self.driver.client.ask(ask, &ids).await?],
            Step::Race { asks, hold_back: None } => {
                race::at_once(&self.driver.client, asks, &ids).await?.0
            }
            Step::Race { asks, hold_back: Some(trip) } => {
                race::hold_back(&self.driver.client, asks, *trip, &ids).await?
            }
            Step::Fault { during, kind } => {
                let (exchange, result) =
                    fault::inject(&self.driver.client, during.as_ref(), kind, &ids).await?;
                match result {
                    FaultResult::Injected(_) => {}
                    FaultResult::AppDown(observed) => self.end(Ending::StillFails {
                        expected: "the app is healthy again".to_owned(),
                        observed,
                    }),
                    miss => self.end(Ending::Undecided(miss.reason().to_owned())),
                }
                self.has_met_fault = true;
                if step.is_inferred() {
                    self.driver.timing().settle().await;
                }
                exchange.into_iter().collect()
            }
            Step::Settle => {
                self.driver.timing().settle().await;
                Vec::new()
            }
            Step::Reset => {
                let exchange = self.driver.reset().await?;
                let callers = self.driver.client.identities.ids();
                self.worlds.start_ids(&callers);
                self.history = History::new(self.contract, self.links, &callers);
                self.write(what, exchange.as_slice(), &ids)?;
                if let Some(failed) =
                    exchange.filter(|e| e.response().is_none_or(|response| response.status >= 300))
                {
                    self.end(Ending::StillFails {
                        expected: "the reset succeeds".to_owned(),
                        observed: failed.reply.to_string(),
                    });
                }
                return Ok(false);
            }
        };
        self.write(what, &exchanges, &ids)?;
        if exchanges.len() < step.asks().len() {
            self.end(Ending::Undecided(NO_SUCH_TRIP.to_owned()));
        } else if exchanges.iter().any(|exchange| exchange.excused)
            && !matches!(step, Step::Fault { .. })
        {
            return Ok(true);
        }
        exchanges.iter().try_for_each(|exchange| self.check(exchange))?;
        Ok(false)
    }

    async fn look(&mut self, observation: &Observation) -> Result<(), Halt> {
        match observation {
            Observation::Read(ask) => {
                let Some(ids) = self.ids_for(std::slice::from_ref(ask)) else { return Ok(()) };
                let exchanges = self.driver.client.read(std::slice::from_ref(ask), &ids).await?;
                self.write(
                    format!(
                        "then {}",
                        describe(&Step::Ask(ask.clone()), &self.contract.deployment)
                    ),
                    &exchanges,
                    &ids,
                )?;
                exchanges.iter().try_for_each(|exchange| self.check(exchange))?;
            }
            Observation::View { name, order_by } => {
                self.driver.timing().await_results().await;
                let at = self.contract.deployment.view_names().iter().position(|it| it == name);
                let Some((Tables::Read { rows, .. }, at)) =
                    self.driver.views.read(&self.driver.client).await?.zip(at)
                else {
                    self.end(Ending::Undecided(format!("the view {name} cannot be read")));
                    return Ok(());
                };
                let response = judge::as_response(&rows[at], order_by.as_deref());
                let exchanges = vec![(None, clip(&rows[at].to_string(), 200))];
                self.transcript
                    .lines
                    .push(Line { what: format!("then the view {name}"), exchanges });
                self.observe(Some(&response))?;
            }
        }
        Ok(())
    }

    /// Adds a line to the transcript.
    fn write(&mut self, what: String, exchanges: &[Exchange], ids: &Ids) -> Result<(), Halt> {
        let services = self.contract.deployment.services.keys().collect_vec();
        let mut lines = Vec::new();
        for exchange in exchanges {
            let service = services[exchange.ask.process % services.len()];
            let requests = self.driver.client.requests_of(exchange, ids)?.into_iter();
            lines.extend(requests.map(|(wire, reply)| (Some(wire.curl(service)), reply)));
        }
        let exchanges = lines;
        self.transcript.lines.push(Line { what, exchanges });
        Ok(())
    }

    /// Checks that a request was answered, and in the described form, and then what the answer says.
    fn check(&mut self, exchange: &Exchange) -> Result<(), Halt> {
        let call = &exchange.ask.call;
        for ruling in self.history.observe(call, exchange.response()) {
            if let (Some(observed), Oracle::Law | Oracle::Liveness) =
                (ruling.breach.clone(), self.replay.oracle)
            {
                self.end(Ending::StillFails { expected: ruling.expected(), observed });
            }
        }
        let Some(response) = exchange.response() else {
            if let Reply::OverLimit { limit, .. } = exchange.reply {
                self.end(Ending::Undecided(limit.to_owned()));
            } else if !exchange.excused {
                self.end(Ending::StillFails {
                    expected: format!("{} is answered", clip(&call.to_string(), 300)),
                    observed: exchange.reply.to_string(),
                });
            }
            return self.observe(None);
        };
        if let Some(observed) = judge::departures(self.contract, call, response)
            .and_then(|all| Some(all.first()?.observed.clone()))
            .filter(|_| self.replay.oracle == Oracle::Schema)
        {
            self.end(Ending::StillFails {
                expected: "an answer that fits openapi.yaml".to_owned(),
                observed,
            });
        }
        self.observe(Some(response))
    }

    /// Keeps the courses that allow `response` at the next place. The courses already have every
    /// order of a race, so each answer is taken alone, and its times do not matter.
    fn observe(&mut self, response: Option<&Response>) -> Result<(), Halt> {
        let event =
            Event { question: &self.place, response, sent: Duration::ZERO, ended: Duration::ZERO };
        match self.worlds.observe(&[event])? {
            Fit::No(allowed) if self.replay.complete && !self.is_rehearsal => {
                let (expected, observed) = judge::mismatch(&allowed, response);
                self.end(Ending::StillFails { expected, observed });
            }
            Fit::OverBudget => {
                self.end(Ending::Undecided("the search for a pairing ran out of budget".to_owned()))
            }
            Fit::Yes { .. } | Fit::No(_) => {}
        }
        self.place += 1;
        Ok(())
    }
}
