//! Plays a race until its requests have overlapped often enough, and a hold-back at each round trip.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::step::{Probe, Stage, Step};
use blindgate_driver::Driver;
use blindgate_oracle::plan::{ReadBacks, Sequence};

use super::Worker;
use super::leftovers::{one_by_one, turned};
use crate::faults::MAX_TRIPS;
use crate::retry::{RaceNext, RaceRounds};
use crate::sequence_run::NotPlayed;

/// Split evenly among a plan's races. A race that has used its share stops once it has had its least
/// number of rounds.
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(20);
/// How often a hold-back is tried while the app's rate limit keeps a racer out.
const THROTTLED_TRIES: usize = 8;

impl<'a> Worker<'a> {
    /// Plays a race or a hold-back. True if it was tried as planned.
    pub(super) async fn concurrent(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
        let findings = self.findings;
        let is_tried = match sequence.probe {
            Probe::HoldBacks => self.hold_backs(driver, sequence).await?,
            _ => self.race(driver, sequence).await?,
        };
        // Without a model, a race is already judged against such plays.
        let has_model = !sequence.steps.iter().any(Step::is_inferred);
        if has_model && self.findings > findings && self.schedule.ending_after().is_some() {
            self.one_at_a_time(driver, sequence).await?;
        }
        Ok(is_tried)
    }

    /// A bug that needs no race shows in one too, and the round may end before the plan gets to it. So the racers are
    /// sent one at a time, forwards and backwards. What fails then is of an earlier stage, and takes the blame.
    async fn one_at_a_time(
        &mut self,
        driver: &mut Driver<'a>,
        race: &Sequence,
    ) -> Result<(), Halt> {
        let stage = std::mem::replace(&mut self.stage, Stage::Behavioral);
        for steps in [one_by_one(&race.steps), one_by_one(&turned(&race.steps))] {
            if !self.is_over() && !self.schedule.has_failed(self.stage) {
                let serial = Sequence {
                    probe: Probe::Branches,
                    steps,
                    read_backs: ReadBacks::From(0),
                    ..race.clone()
                };
                self.play_around_known(driver, &serial).await?;
            }
        }
        self.stage = stage;
        Ok(())
    }

    /// True if the race was tried as planned, or ended at a known finding.
    async fn race(&mut self, driver: &mut Driver<'a>, sequence: &Sequence) -> Result<bool, Halt> {
        let races = self.plan.sequences.iter().filter(|it| it.probe == Probe::Races).count().max(1);
        let mut rounds =
            RaceRounds::new(self.verifier.contract.deployment.is_wholly_relayed(), races);
        let until = driver.timing().now() + TIME_FOR_ROUNDS / races as u32;
        loop {
            let overlapped = match self.attempt(driver, sequence).await? {
                None => true,
                Some(NotPlayed::NoOverlap) => false,
                Some(why) => return Ok(why == NotPlayed::Known),
            };
            match rounds.after(overlapped, driver.timing().now() > until, self.is_over()) {
                RaceNext::PlayAgain => {}
                RaceNext::Done => return Ok(true),
                RaceNext::NoOverlap => {
                    self.doubt(
                        self.claim_for(Check::Races),
                        "the requests of a race did not overlap",
                    );
                    return Ok(false);
                }
            }
        }
    }

    /// True if each round trip of the first racer was held in turn.
    async fn hold_backs(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
        let mut sequence = sequence.clone();
        let claim = self.claim_for(Check::Races);
        for trip in 1..=MAX_TRIPS {
            if self.is_over() || self.results(|results| results.tally.failed.contains_key(claim)) {
                return Ok(false);
            }
            sequence.steps = sequence.steps.iter().map(|it| it.held_back_at(Some(trip))).collect();
            let mut not_played = self.attempt(driver, &sequence).await?;
            for _ in 1..THROTTLED_TRIES {
                if not_played == Some(NotPlayed::NoOverlap) {
                    not_played = self.attempt(driver, &sequence).await?;
                }
            }
            match not_played {
                None => self.results(|results| results.has_held_back = true),
                // A request that is refused may well need no database at all.
                Some(NotPlayed::NoSuchTrip | NotPlayed::Known) => return Ok(true),
                Some(_) => return Ok(false),
            }
        }
        Ok(false)
    }
}
