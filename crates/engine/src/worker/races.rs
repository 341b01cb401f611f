//! Plays a race until its requests have overlapped often enough, and a hold-back at each round trip.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::step::Probe;
use blindgate_driver::Driver;
use blindgate_oracle::plan::Sequence;

use super::Worker;
use crate::faults::MAX_TRIPS;
use crate::retry::{RaceNext, RaceRounds};
use crate::sequence_run::NotPlayed;

/// Split evenly among a plan's races. A race that has used its share stops once it has had its least
/// number of rounds.
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(20);
/// How often a hold-back is tried while the app's rate limit keeps a racer out.
const THROTTLED_TRIES: usize = 8;

impl<'a> Worker<'a> {
    /// True if the race was tried as planned, or ended at a known finding.
    pub(super) async fn race(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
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
    pub(super) async fn hold_backs(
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
