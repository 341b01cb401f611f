//! Plays a planned sequence until it has been tried as planned: through quarantine, through
//! races that did not overlap, and through each round trip of a hold-back.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::evidence::{Oracle, Quarantined};
use blindgate_contract::step::{Probe, Step};
use blindgate_driver::{Driver, Haste};
use blindgate_oracle::judge::{Finding, Notes};
use blindgate_oracle::plan::{self, Goal, Sequence};

use super::bout::{self, Played, Snag};
use super::lane::Lane;

/// How often a time-out or a lost connection is tried again before it is a violation.
const QUARANTINE_RETRIES: usize = 2;
/// How many plays of a race in a row may fail to overlap.
const OVERLAP_TRIES: usize = 120;
/// Without a relay a race is left to chance, so it is played at least this often.
const LEAST_ROUNDS: usize = 4;
/// As far as they fit in the time, each race gets this many rounds.
const WANTED_ROUNDS: usize = 16;
/// A small model has few races, and they share this many rounds instead.
const ROUNDS_IN_ALL: usize = 160;
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(20);
pub(super) const MAX_TRIPS: usize = 100;

impl<'a> Lane<'a> {
    /// True if the sequence was played to its end, or to a violation.
    pub(super) async fn sequence(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
        match sequence.probe {
            Probe::HoldBacks if !driver.has_control() => Ok(false),
            Probe::HoldBacks => self.hold_backs(driver, sequence).await,
            Probe::Races => self.race(driver, sequence).await,
            _ => self.around_the_known(driver, sequence).await,
        }
    }

    async fn race(&mut self, driver: &mut Driver<'a>, sequence: &Sequence) -> Result<bool, Halt> {
        let races = self.plan.sequences.iter().filter(|it| it.probe == Probe::Races).count().max(1);
        let (least, most) = match self.verifier.contract.deployment.has_relay() {
            true => (1, 1),
            false => (LEAST_ROUNDS, WANTED_ROUNDS.max(ROUNDS_IN_ALL / races)),
        };
        let until = driver.now() + TIME_FOR_ROUNDS / races as u32;
        let (mut rounds, mut misses) = (0, 0);
        while misses < OVERLAP_TRIES {
            match self.attempt(driver, sequence).await? {
                None => (rounds, misses) = (rounds + 1, 0),
                Some(Snag::NoOverlap) => misses += 1,
                Some(Snag::Known) => return Ok(true),
                Some(_) => return Ok(false),
            }
            let is_enough = rounds >= least && (driver.now() > until || misses == OVERLAP_TRIES);
            if rounds == most || is_enough || (rounds > 0 && self.is_over()) {
                return Ok(true);
            }
        }
        self.doubt(self.claim_for(Check::Races), "the requests of a race did not overlap");
        Ok(false)
    }

    async fn hold_backs(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
        let mut sequence = sequence.clone();
        let claim = self.claim_for(Check::Races);
        for trip in 1..=MAX_TRIPS {
            if self.is_over() || self.haul(|haul| haul.tally.failed.contains_key(claim)) {
                return Ok(false);
            }
            if let Some(Step::Race { hold_back, .. }) = sequence.steps.last_mut() {
                *hold_back = Some(trip);
            }
            match self.attempt(driver, &sequence).await? {
                None => self.haul(|haul| haul.has_held_back = true),
                // A request that is refused may well need no database at all.
                Some(Snag::NoSuchTrip | Snag::Known) => return Ok(true),
                Some(_) => return Ok(false),
            }
        }
        Ok(false)
    }

    /// Plays `sequence` once, and again where the app's silence or unavailability asks for that.
    pub(super) async fn attempt(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<Option<Snag>, Halt> {
        let mut calm = false;
        let mut first_steps = None;
        let mut silences: Vec<Finding> = Vec::new();
        let mut played = loop {
            let mut played = self.play(driver, sequence, calm).await?;
            let silence = played
                .notes
                .findings
                .iter()
                .find(|finding| finding.oracle == Oracle::Liveness)
                .cloned();
            if silence.is_none() && (played.snag != Some(Snag::Unavailable) || calm) {
                break played;
            }
            if let Some(observed) = driver.exits().await? {
                let (claim, expected) =
                    (self.claim_for(Check::Boot).clone(), "the app keeps running".to_owned());
                // It may have taken a moment to die of what the first try sent.
                (played.steps, played.bad_reset) = (first_steps.unwrap_or(played.steps), false);
                played.notes.findings = vec![Finding {
                    claim,
                    oracle: Oracle::Liveness,
                    culprit: String::new(),
                    spots: Vec::new(),
                    expected,
                    observed,
                }];
                self.stranded = true;
                break played;
            }
            silences.extend(silence);
            if silences.len() > QUARANTINE_RETRIES {
                self.stranded = true;
                break played;
            }
            // Only the silence gets another chance.
            played.notes.findings.retain(|finding| finding.oracle != Oracle::Liveness);
            self.record(sequence, &played, Vec::new());
            first_steps.get_or_insert(played.steps);
            calm = true;
        };
        if let Some(Finding { claim, observed, .. }) =
            silences.first().filter(|_| !self.stranded).cloned()
        {
            let cleared_on_retry = silences.len();
            let entry = Quarantined { claim, probe: sequence.probe, observed, cleared_on_retry };
            self.haul(|haul| haul.quarantined.push(entry));
        }
        self.haul(|haul| haul.totals.sequences += 1);
        if self.ends_in_the_known(sequence, &mut played)? {
            self.record(sequence, &played, Vec::new());
            self.last_steps = played.steps;
            return Ok(Some(Snag::Known));
        }
        self.note_the_time(&played, driver);
        let violated = played.is_violated(self.verifier);
        // A minor claim's violation that ends play early leaves the other claims unjudged.
        let cut_short =
            violated && played.steps.len() < sequence.steps.len() && !played.blocks(self.verifier);
        if violated {
            played = self.trace(driver, sequence, played).await?;
        } else if played.notes.over_budget {
            for claim in self.claims_served(sequence)? {
                self.doubt(&claim, "the search for an order ran out of budget");
            }
            played.snag = Some(Snag::OverBudget);
        } else if let (Some(check @ (Check::Races | Check::Start)), None) =
            (sequence.probe.check(), played.snag)
        {
            self.haul(|haul| haul.totals.races += u64::from(check == Check::Races));
            played.notes.goals.insert(Goal::Check(check));
            let claim = self.claim_for(check).clone();
            *played.notes.activations.entry((claim, Oracle::Model)).or_default() += 1;
        }
        if played.bad_reset {
            // What an earlier sequence left behind is part of the story.
            let is_silent = played.notes.findings.iter().any(|it| it.oracle == Oracle::Liveness);
            let before = self.last_change.take().filter(|_| !is_silent);
            let before = before.unwrap_or_else(|| std::mem::take(&mut self.last_steps));
            played.steps = [before, vec![Step::Reset]].concat();
            self.stranded = true;
        } else if played.left_state {
            self.last_change = Some(played.steps.clone());
        }
        self.record(sequence, &played, Vec::new());
        self.last_steps = played.steps;
        Ok(if violated { cut_short.then_some(Snag::CutShort) } else { played.snag })
    }

    /// To wait out every late result would take long. So once each of their branches has been played
    /// with the whole wait, a sequence that goes the same way each time is played in a hurry first.
    async fn play(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
        calm: bool,
    ) -> Result<Played, Halt> {
        if self.may_hurry(sequence)? {
            driver.haste.set(Haste::Allowed);
            let played = bout::play(driver, self.verifier, sequence, calm).await;
            let (haste, mut played) = (driver.haste.take(), played?);
            // A known finding needs no second look once it has shown without haste.
            let (notes, occurring) = (&played.notes, self.occurring());
            let is_clean = notes.findings.is_empty()
                && notes.known.iter().all(|it| occurring.contains(it))
                && played.snag.is_none();
            if is_clean || haste != Haste::Used {
                return Ok(played);
            }
            // No haste excuses an answer of the wrong form.
            played.notes.findings.retain(|finding| finding.oracle == Oracle::Schema);
            played.notes = Notes { findings: played.notes.findings, ..Notes::default() };
            self.record(sequence, &played, Vec::new());
        }
        bout::play(driver, self.verifier, sequence, calm).await
    }

    fn may_hurry(&mut self, sequence: &Sequence) -> Result<bool, Halt> {
        let deployment = &self.verifier.contract.deployment;
        if deployment.delayed.is_empty() || sequence.probe > Probe::Authorization {
            return Ok(false);
        }
        let branches = plan::branches(self.verifier, sequence)?.into_iter();
        let late = branches.filter(|branch| deployment.delay(&branch.operation).is_some());
        Ok(late.filter(|branch| self.waited_out.insert(branch.clone())).count() == 0)
    }

    /// The read that noticed may come steps after the one that went wrong. So a new symptom is
    /// played again with everything read back after every write.
    async fn trace(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
        mut played: Played,
    ) -> Result<Played, Halt> {
        let by_model = |finding: &Finding| matches!(finding.oracle, Oracle::Model | Oracle::Rows);
        let traceable = sequence.probe <= Probe::Authorization
            && !sequence.thorough
            && sequence.unread != usize::MAX;
        let first = played.notes.findings.iter().find(|finding| by_model(finding));
        let Some(first) = first
            .filter(|_| traceable && played.notes.diverged && !played.bad_reset && !self.stranded)
        else {
            return Ok(played);
        };
        let is_new = self.traced.insert((self.stage, first.claim.clone(), first.culprit.clone()));
        if !is_new && self.board.has_failed(self.stage) {
            played.notes.findings.retain(|finding| !by_model(finding));
            return Ok(played);
        }
        let thorough = Sequence {
            steps: played.steps.clone(),
            unread: 0,
            thorough: true,
            relation: None,
            ..sequence.clone()
        };
        let mut again = bout::play(driver, self.verifier, &thorough, false).await?;
        if !again.notes.diverged || !again.notes.findings.iter().any(by_model) {
            return Ok(played);
        }
        played.notes.findings.retain(|finding| !by_model(finding));
        self.record(sequence, &played, Vec::new());
        again.notes.findings.retain(|finding| finding.oracle != Oracle::Liveness);
        self.last_steps = played.steps;
        Ok(again)
    }
}
