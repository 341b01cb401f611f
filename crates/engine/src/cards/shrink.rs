//! Shrinks a violation to the fewest steps that still show it, by playing shorter ones on the app.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::call::Call;
use blindgate_contract::evidence::{Oracle, Reproduced};
use blindgate_contract::step::{Probe, Step, drop_dangling, number_steps};
use blindgate_driver::Driver;
use blindgate_oracle::plan::Sequence;
use blindgate_oracle::shrink::Shrinker;
use blindgate_oracle::verifier::Verifier;
use tokio::time::Instant;

use super::Violation;
use crate::faults::MAX_TRIPS;
use crate::sequence_run::{self, NotPlayed};

/// After this long, no shorter steps are tried and no further confirmation begins.
const TIME: Duration = Duration::from_secs(8);
const MAX_PLAYS: usize = 300;
/// How many of a race's requests are held in turn, to pin it.
const RACERS_HELD: usize = 3;
const CONFIRMATIONS: usize = 3;
/// A race that is left to chance gets this many chances to show a violation again.
pub(crate) const RACE_CHANCES: usize = 20;

impl Violation {
    /// Replaces the steps with fewer that show the same, and counts how often those do. If this one blocks
    /// nothing, the blocking violations that show meanwhile are added to `worse`.
    pub async fn shrink<'a>(
        &mut self,
        driver: &mut Driver<'a>,
        verifier: &'a Verifier,
        worse: &mut Vec<Self>,
    ) -> Result<(), Halt> {
        let mut shrinking = Shrinking {
            driver,
            verifier,
            violation: self,
            worse,
            plays: 0,
            since: Instant::now(),
            ends_whole: false,
            not_played: None,
        };
        shrinking.pin_race().await?;
        if shrinking.violation.finding.oracle == Oracle::Relation || shrinking.isolate().await? {
            shrinking.shorten().await?;
            shrinking.confirm().await?;
        }
        Ok(())
    }
}

/// One violation while it is being shrunk.
struct Shrinking<'l, 'a> {
    driver: &'l mut Driver<'a>,
    verifier: &'a Verifier,
    violation: &'l mut Violation,
    worse: &'l mut Vec<Violation>,
    plays: usize,
    since: Instant,
    ends_whole: bool,
    /// Why the latest play did not go as planned.
    not_played: Option<NotPlayed>,
}

impl Shrinking<'_, '_> {
    fn has_budget(&self) -> bool {
        self.worse.is_empty() && self.plays < MAX_PLAYS && self.since.elapsed() < TIME
    }

    /// Plays `steps` as a replay will: with no read-back but the one at the end. If they show the
    /// symptom, they become the violation's.
    async fn shows(&mut self, steps: &[Step]) -> Result<bool, Halt> {
        self.plays += 1;
        let old = &self.violation.sequence;
        let blocks =
            |it: &Violation| self.verifier.contract.claims.severity(&it.symptom.0).blocks();
        let is_minor = !blocks(self.violation);
        // A minor claim's wrong write must show at once, or a later step would get the blame.
        let read_backs =
            old.read_backs.map(|_| if is_minor { 0 } else { steps.len().saturating_sub(1) });
        let relation = old.relation.filter(|_| self.violation.finding.oracle == Oracle::Relation);
        let sequence = Sequence {
            steps: steps.to_vec(),
            read_backs,
            ends_whole: self.ends_whole,
            thorough: false,
            relation,
            ..old.clone()
        };
        let mut played =
            sequence_run::play(self.driver, self.verifier, &sequence, false, &|_| {}).await?;
        // So soon after a start or a fault, the very error that the card is about may be excused.
        if played.not_played == Some(NotPlayed::Unavailable) {
            played =
                sequence_run::play(self.driver, self.verifier, &sequence, true, &|_| {}).await?;
        }
        self.not_played = played.not_played;
        let seen = played
            .notes
            .findings
            .iter()
            .filter(|finding| finding.oracle != Oracle::Liveness && !played.bad_reset);
        let seen = seen
            .map(|finding| Violation::new(self.verifier, finding, &sequence, &played, Vec::new()));
        if is_minor && played.notes.near.is_empty() {
            self.worse.extend(seen.clone().filter(blocks));
        }
        // After a fault, it is of no matter which write the blame fell on.
        let alike = |v: &Violation| {
            v.symptom == self.violation.symptom
                || (old.probe == Probe::Faults && v.symptom.0 == self.violation.symptom.0)
        };
        let found = seen.filter(alike).min_by_key(Violation::rank);
        let variations = &self.violation.variations;
        let found = found.map(|it| Violation { variations: variations.clone(), ..it });
        Ok(found.map(|violation| *self.violation = violation).is_some())
    }

    /// Whether `steps` show the symptom, with more chances if they have a race.
    async fn may_show(&mut self, steps: &[Step]) -> Result<bool, Halt> {
        for _ in 0..if steps.iter().any(Step::is_by_chance) { RACE_CHANCES } else { 1 } {
            if self.shows(steps).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `steps` show the symptom several times in a row. Only then do they become the violation's.
    async fn always_shows(&mut self, steps: &[Step]) -> Result<bool, Halt> {
        let before = self.violation.clone();
        for _ in 0..CONFIRMATIONS {
            if !self.shows(steps).await? {
                *self.violation = before;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Turns a race that showed by chance into one that always shows, if there is a round trip of one racer for the
    /// relay to hold meanwhile.
    async fn pin_race(&mut self) -> Result<(), Halt> {
        let mut steps = self.violation.sequence.steps.clone();
        let can_hold =
            self.verifier.contract.deployment.has_relay() && self.driver.client.has_control();
        let Some(race) = steps.iter().position(Step::is_by_chance).filter(|_| can_hold) else {
            return Ok(());
        };
        self.ends_whole = true;
        for _ in 0..steps[race].asks().len().min(RACERS_HELD) {
            for trip in 1..=MAX_TRIPS {
                let pinned: Vec<_> = steps.iter().map(|it| it.held_back_at(Some(trip))).collect();
                if !self.has_budget() || self.always_shows(&pinned).await? {
                    return Ok(());
                } else if self.not_played == Some(NotPlayed::NoSuchTrip) {
                    break;
                }
            }
            steps[race].asks_mut().rotate_left(1);
        }
        Ok(())
    }

    /// Looks for steps that show the symptom without the read-backs between them. Where a read
    /// is part of the cause, as with a cache, it becomes a step.
    async fn isolate(&mut self) -> Result<bool, Halt> {
        let Violation { sequence, reads, suspects, .. } = &*self.violation;
        let mut with_reads = Vec::new();
        for (index, step) in sequence.steps.iter().enumerate() {
            with_reads.extend(
                reads
                    .iter()
                    .filter(|(before, _)| *before == index)
                    .map(|(_, ask)| Step::Ask(ask.clone())),
            );
            with_reads.push(step.clone());
        }
        let candidates = match sequence.probe {
            Probe::Faults if !suspects.is_empty() => {
                suspects.iter().map(|steps| (without_dangling(steps.clone()), true)).collect()
            }
            _ => vec![
                (sequence.steps.clone(), false),
                (sequence.steps.clone(), true),
                (with_reads, true),
            ],
        };
        for (mut steps, ends_whole) in candidates {
            self.ends_whole = ends_whole;
            number_steps(&mut steps);
            if self.may_show(&steps).await? {
                return Ok(true);
            }
        }
        self.violation.reproduced = Some(Reproduced { times: 0, of: self.plays.max(1) });
        Ok(false)
    }

    /// A random sequence is long, and its last step mostly needs few of the others. So it is first tried alone, then
    /// with the steps of its own operation, and then with the writes.
    async fn guess(&mut self) -> Result<(), Halt> {
        let (steps, contract) = (self.violation.sequence.steps.clone(), &self.verifier.contract);
        let Some(last) = steps.last().and_then(|it| it.asks().first()).map(|it| &it.call) else {
            return Ok(());
        };
        let guesses: [&dyn Fn(&Call) -> bool; 3] =
            [&|it| it == last, &|it| it.operation == last.operation, &|it| {
                it == last || !contract.is_read(&it.operation)
            }];
        for is_kept in guesses {
            let (mut needed, mut kept) = (Vec::new(), Vec::new());
            for (step, ask) in
                steps.iter().rev().flat_map(|step| step.asks().iter().map(move |it| (step, it)))
            {
                if is_kept(&ask.call) || needed.contains(&ask.call.label) {
                    needed.extend(ask.call.needs().filter_map(|it| it.label()));
                    kept.insert(0, step.clone());
                }
            }
            if self.shows(&kept).await? {
                break;
            }
        }
        Ok(())
    }

    /// Drops steps, and then racers.
    async fn shorten(&mut self) -> Result<(), Halt> {
        if self.violation.finding.oracle == Oracle::Relation {
            return Ok(());
        }
        if self.violation.sequence.probe == Probe::Walks {
            self.guess().await?;
        }
        let mut shrinker = Shrinker::new(self.violation.sequence.steps.clone());
        while let Some(steps) =
            shrinker.propose().filter(|_| self.has_budget()).map(without_dangling)
        {
            // A violation counts only if it stands after the wait, so the wait is never shrunk away.
            let waits = |steps: &[Step]| steps.last() == Some(&Step::Settle);
            if !steps.is_empty()
                && waits(&steps) == waits(&self.violation.sequence.steps)
                && self.may_show(&steps).await?
            {
                shrinker.accept(steps);
            }
        }
        let Some((Step::Race { asks, hold_back }, prefix)) =
            self.violation.sequence.steps.split_last()
        else {
            return Ok(());
        };
        let (mut shrinker, hold_back, prefix) =
            (Shrinker::new(asks.clone()), *hold_back, prefix.to_vec());
        while let Some(asks) = shrinker.propose().filter(|_| self.has_budget()) {
            let steps =
                [prefix.clone(), vec![Step::Race { asks: asks.clone(), hold_back }]].concat();
            if asks.len() > 1 && self.may_show(&steps).await? {
                shrinker.accept(asks);
            }
        }
        Ok(())
    }

    /// Counts how often the shrunk steps show the symptom again.
    async fn confirm(&mut self) -> Result<(), Halt> {
        let mut steps = self.violation.sequence.steps.clone();
        let as_it_stands = steps.clone();
        number_steps(&mut steps);
        // If the budget is spent, the play that showed these very steps counts as the confirmation.
        let mut count = Reproduced { times: 0, of: 0 };
        if !self.has_budget() && steps == as_it_stands {
            count = Reproduced { times: 1, of: 1 };
        }
        let plays = if steps.iter().any(Step::is_by_chance) { RACE_CHANCES } else { CONFIRMATIONS };
        while count.of == 0 || (count.of < plays && self.since.elapsed() < TIME) {
            count = Reproduced {
                times: count.times + usize::from(self.shows(&steps).await?),
                of: count.of + 1,
            };
        }
        self.violation.reproduced = Some(count);
        Ok(())
    }
}

fn without_dangling(steps: Vec<Step>) -> Vec<Step> {
    drop_dangling(steps, |step| step.asks().iter().map(|ask| &ask.call).collect())
}
