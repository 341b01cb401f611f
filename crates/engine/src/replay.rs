//! Plays a card again, with the public contract and the evidence alone.

use blindgate_base::failure::Halt;
use blindgate_base::text::clip;
use blindgate_contract::evidence::{Course, Oracle, Replay, describe};
use blindgate_contract::history::{Exchange, Observation, Tables};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::{Ask, Step};
use blindgate_contract::transcript::{Ending, Line, Transcript};
use blindgate_contract::{Contract, Response};
use blindgate_driver::{Driver, FaultResult};
use blindgate_oracle::judge;
use itertools::Itertools;

/// A race by last bytes is played until it fails, or this often.
const RACE_ROUNDS: usize = 300;

struct Stage<'p, 'a> {
    driver: &'p mut Driver<'a>,
    contract: &'a Contract,
    replay: &'p Replay,
    /// The courses that still fit, each with the ids that it has learnt.
    courses: Vec<(&'p Course, Ids)>,
    position: usize,
    transcript: Transcript,
}

pub async fn play<'a>(
    driver: &mut Driver<'a>,
    contract: &'a Contract,
    replay: &Replay,
) -> Result<Transcript, Halt> {
    let by_chance = replay.steps.iter().any(Step::is_by_chance);
    let mut rounds = 1;
    let mut calm = false;
    loop {
        let courses = replay.allowed.iter().map(|course| (course, Ids::default())).collect();
        let mut stage = Stage {
            driver,
            contract,
            replay,
            courses,
            position: 0,
            transcript: Transcript::default(),
        };
        let disturbed = stage.play(calm).await?;
        let transcript = Transcript { rounds, ..stage.transcript };
        if disturbed && !calm {
            calm = true;
        } else if by_chance && rounds < RACE_ROUNDS && matches!(transcript.ending, Ending::Fixed) {
            rounds += 1;
        } else {
            return Ok(transcript);
        }
    }
}

impl Stage<'_, '_> {
    fn goes_on(&self) -> bool {
        matches!(self.transcript.ending, Ending::Fixed)
    }

    fn end(&mut self, ending: Ending) {
        if self.goes_on() {
            self.transcript.ending = ending;
        }
    }

    fn ids(&self) -> Ids {
        self.courses.first().map(|(_, ids)| ids.clone()).unwrap_or_default()
    }

    /// True if the app was unavailable at a time when it may be.
    async fn play(&mut self, calm: bool) -> Result<bool, Halt> {
        if self.replay.before_reset && !self.driver.has_control() {
            let why = "this card is of an app's first state, so `replay` must start the app itself";
            self.end(Ending::Undecided(why.to_owned()));
        } else if !self.replay.production && !self.replay.before_reset {
            self.step(&Step::Reset, "start".to_owned()).await?;
        }
        if calm {
            self.driver.calm().await;
        }
        for (number, step) in (1..).zip(&self.replay.steps) {
            let what = format!("{number}. {}", describe(step, &self.contract.deployment));
            if self.goes_on() && self.step(step, what).await? {
                self.end(Ending::Undecided("the app was unavailable".to_owned()));
                return Ok(true);
            }
        }
        for observations in &self.replay.then {
            if self.goes_on() {
                self.look(observations).await?;
            }
        }
        let hidden =
            matches!(self.replay.oracle, Oracle::Sql | Oracle::Invariant | Oracle::Relation)
                && self.replay.then.is_empty();
        if hidden || !self.replay.complete {
            self.end(Ending::Undecided(
                "the steps were played, but only the verifier can judge this card".to_owned(),
            ));
        }
        Ok(false)
    }

    async fn step(&mut self, step: &Step, what: String) -> Result<bool, Halt> {
        let ids = self.ids();
        let exchanges = match step {
            Step::Ask(ask) => vec![self.driver.ask(ask, &ids).await?],
            Step::Race { asks, hold_back: None } => self.driver.race(asks, &ids).await?.0,
            Step::Race { asks, hold_back: Some(trip) } => {
                self.driver.hold_back(asks, *trip, &ids).await?
            }
            Step::Fault { during, harm } => {
                let (exchange, bite) = self.driver.fault(during.as_ref(), harm, &ids).await?;
                match bite {
                    FaultResult::Bit(_) => {}
                    FaultResult::Down(observed) => self.end(Ending::StillFails {
                        expected: "the app is healthy again".to_owned(),
                        observed,
                    }),
                    miss => self.end(Ending::Undecided(miss.excuse().to_owned())),
                }
                exchange.into_iter().collect()
            }
            Step::Settle => {
                self.driver.settle().await;
                Vec::new()
            }
            Step::Reset => {
                let exchange = self.driver.reset().await?;
                self.courses.iter_mut().for_each(|(_, ids)| *ids = Ids::default());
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
            self.end(Ending::Undecided("the request no longer has that round trip".to_owned()));
        } else if exchanges.iter().any(|exchange| exchange.excused)
            && !matches!(step, Step::Fault { .. })
        {
            return Ok(true);
        }
        exchanges.iter().for_each(|exchange| self.judge(exchange));
        Ok(false)
    }

    async fn look(&mut self, observations: &Observation) -> Result<(), Halt> {
        let ids = self.ids();
        match observations {
            Observation::Read(ask) => {
                let exchanges = self.driver.read(std::slice::from_ref(ask), &ids).await?;
                self.write(
                    format!(
                        "then {}",
                        describe(&Step::Ask(ask.clone()), &self.contract.deployment)
                    ),
                    &exchanges,
                    &ids,
                )?;
                exchanges.iter().for_each(|exchange| self.judge(exchange));
            }
            Observation::View { name, order_by } => {
                self.driver.let_show().await;
                let at = self.contract.deployment.view_names().iter().position(|it| it == name);
                let Some((Tables::Read { rows, .. }, at)) = self.driver.tables().await?.zip(at)
                else {
                    self.end(Ending::Undecided(format!("the view {name} cannot be read")));
                    return Ok(());
                };
                let response = judge::as_response(&rows[at], order_by.as_deref());
                let exchanges = vec![(None, clip(&rows[at].to_string(), 200))];
                self.transcript
                    .lines
                    .push(Line { what: format!("then the view {name}"), exchanges });
                self.narrow(&response);
            }
        }
        Ok(())
    }

    fn write(&mut self, what: String, exchanges: &[Exchange], ids: &Ids) -> Result<(), Halt> {
        let services = self.contract.deployment.services.keys().collect_vec();
        let line = |Exchange { ask: Ask { call, process }, reply, .. }: &Exchange| {
            let wire = self.driver.identities.wire(self.contract, call, ids)?;
            Ok::<_, Halt>((Some(wire.curl(services[process % services.len()])), reply.to_string()))
        };
        let exchanges = exchanges.iter().map(line).try_collect()?;
        self.transcript.lines.push(Line { what, exchanges });
        Ok(())
    }

    fn judge(&mut self, exchange: &Exchange) {
        let call = &exchange.ask.call;
        let Some(response) = exchange.response() else {
            if !exchange.excused {
                self.end(Ending::StillFails {
                    expected: format!("{call} is answered"),
                    observed: exchange.reply.to_string(),
                });
            }
            self.position += 1;
            return;
        };
        if let Some(observed) = judge::departure(self.contract, call, response)
            .flatten()
            .filter(|_| self.replay.oracle == Oracle::Schema)
        {
            self.end(Ending::StillFails {
                expected: "an answer that fits openapi.yaml".to_owned(),
                observed,
            });
        }
        self.narrow(response);
    }

    /// Keeps the courses that allow `response` at the present position.
    fn narrow(&mut self, response: &Response) {
        let position = self.position;
        self.position += 1;
        let allowed =
            |(course, ids): &(&Course, Ids)| Some((course.get(position)?.clone()?, ids.clone()));
        let mut fitting = Vec::new();
        for entry in &self.courses {
            match allowed(entry).map(|(answer, ids)| answer.fits(response, &ids)) {
                Some(Ok(ways)) => fitting.extend(ways.into_iter().map(|ids| (entry.0, ids))),
                Some(Err(_)) => {
                    return self.end(Ending::Undecided(
                        "the search for a pairing ran out of budget".to_owned(),
                    ));
                }
                None => {}
            }
        }
        if !fitting.is_empty() {
            self.courses = fitting;
        } else if self.replay.complete {
            let (expected, observed) = judge::mismatch(
                &self.courses.iter().filter_map(allowed).take(4).collect_vec(),
                Some(response),
            );
            self.end(Ending::StillFails { expected, observed });
        }
    }
}
