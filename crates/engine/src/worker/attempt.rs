//! Plays a sequence until one play counts, and records that play.
//!
//! A play may be repeated after a silence or a refusal, after a read that may have been too early,
//! and to find the first step that went wrong.

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::evidence::{Oracle, Quarantined};
use blindgate_contract::step::{Probe, Step};
use blindgate_driver::{Driver, EarlyReads};
use blindgate_oracle::judge::{Finding, Notes};
use blindgate_oracle::plan::{self, Goal, ReadBacks, Sequence};

use super::Worker;
use crate::retry::{Next, Tries};
use crate::sequence_run;
use crate::sequence_run::{NotPlayed, Played};

impl<'a> Worker<'a> {
    /// Plays `sequence`, and again for as long as [`Tries`] says so. Returns the play that counts.
    async fn play_past_setbacks(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<Played, Halt> {
        let mut tries = Tries::default();
        let (mut first_steps, mut first_silence) = (None, None);
        let played = loop {
            let mut played = self.play(driver, sequence, tries.is_repeat).await?;
            let silence = played.notes.silence().cloned();
            let was_refused = played.not_played == Some(NotPlayed::Unavailable);
            let Some(setback) = tries.setback(silence.is_some(), was_refused) else { break played };
            let next;
            let exits = driver.client.exits().await?;
            (next, tries) = tries.after(setback, exits.is_some());
            match next {
                Next::AppExited => {
                    played.notes.findings.retain(|finding| finding.oracle != Oracle::Liveness);
                    self.record(sequence, &played, Vec::new());
                    // It may have taken a moment to die of what the first try sent.
                    (played.steps, played.bad_reset) = (first_steps.unwrap_or(played.steps), false);
                    let (boot, exits) = (self.claim_for(Check::Boot), exits.unwrap_or_default());
                    played.notes.findings =
                        vec![Finding::of_liveness(boot, "the app keeps running", exits)];
                }
                Next::SilenceStands => {}
                Next::PlayAgain => {
                    // Only the silence gets another chance.
                    played.notes.findings.retain(|finding| finding.oracle != Oracle::Liveness);
                    if played.blocks(self.verifier) && played.notes.near.is_empty() {
                        break played;
                    }
                    self.ends_at_known_finding(sequence, &mut played)?;
                    self.record(sequence, &played, Vec::new());
                    first_steps.get_or_insert(played.steps);
                    first_silence = first_silence.or(silence);
                    continue;
                }
            }
            self.is_unusable = true;
            break played;
        };
        if let Some(Finding { claim, observed, .. }) = first_silence.filter(|_| !self.is_unusable) {
            let entry = Quarantined {
                claim,
                probe: sequence.probe,
                observed,
                cleared_on_retry: tries.silences,
            };
            self.results(|results| results.quarantined.push(entry));
        }
        Ok(played)
    }

    /// Plays `sequence`, and records what it showed. Returns why it was not played to its end or to a
    /// blocking violation, if it was not.
    pub(super) async fn attempt(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<Option<NotPlayed>, Halt> {
        let mut played = self.play_past_setbacks(driver, sequence).await?;
        while self.is_left_over(driver, sequence, &played).await? {
            played = self.play_past_setbacks(driver, sequence).await?;
        }
        self.results(|results| results.totals.sequences += 1);
        self.last_goals.clone_from(&played.notes.goals);
        played.notes.refusals.values_mut().for_each(|it| *it = driver.client.redacted(it));
        if self.ends_at_known_finding(sequence, &mut played)? {
            self.record(sequence, &played, Vec::new());
            self.last_steps = played.steps;
            return Ok(Some(NotPlayed::Known));
        }
        self.note_time_of_failure(&played, driver);
        let (violated, was_blocked) =
            (played.is_violated(self.verifier), played.blocks(self.verifier));
        if let Some(limit) = played.notes.limit {
            let served = self.claims_served(sequence)?;
            let boot = served.is_empty().then(|| self.claim_for(Check::Boot));
            served.iter().chain(boot).for_each(|claim| self.doubt(claim, limit));
            played.not_played = Some(NotPlayed::OverLimit);
        }
        if violated {
            played = self.find_first_wrong_step(driver, sequence, played).await?;
        } else if let (Some(check @ (Check::Races | Check::Start)), None) =
            (sequence.probe.check(), played.not_played)
        {
            self.results(|results| results.totals.races += u64::from(check == Check::Races));
            played.notes.goals.insert(Goal::Check(check));
            let claim = self.claim_for(check).clone();
            let oracle = if sequence.steps.iter().any(Step::is_inferred) {
                Oracle::Law
            } else {
                Oracle::Model
            };
            *played.notes.activations.entry((claim, oracle)).or_default() += 1;
        }
        // A minor claim's violation that ends play early leaves the other claims unjudged.
        let is_short = played.steps.len() < sequence.steps.len() || played.notes.limit.is_some();
        let is_repeat = was_blocked && self.schedule.has_failed(self.stage);
        let cut_short = is_short && !played.blocks(self.verifier) && !is_repeat;
        if played.bad_reset {
            // The reset failed to undo an earlier sequence, so the card needs that one's steps.
            let is_silent = played.notes.silence().is_some();
            let before = self.last_change.take().filter(|_| !is_silent);
            let before = before.unwrap_or_else(|| std::mem::take(&mut self.last_steps));
            played.steps = [before, vec![Step::Reset]].concat();
            self.is_unusable = true;
        } else if played.left_state {
            self.last_change = Some(played.steps.clone());
        }
        self.record(sequence, &played, Vec::new());
        self.last_steps = played.steps;
        Ok(if violated { cut_short.then_some(NotPlayed::CutShort) } else { played.not_played })
    }

    /// To wait out every delayed result would take long. So once each of their branches has been played
    /// with the whole wait, a sequence that goes the same way each time is first played with early reads.
    async fn play(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
        after_recovery: bool,
    ) -> Result<Played, Halt> {
        if self.may_read_early(sequence)? {
            driver.timing().set_early_reads(EarlyReads::Allowed);
            let played = self.play_once(driver, sequence, after_recovery).await;
            let early_reads = driver.timing().set_early_reads(EarlyReads::Forbidden);
            let mut played = played?;
            // A known finding needs no second look once it has shown with the whole wait.
            let (notes, seen_known) = (&played.notes, self.seen_known());
            let is_clean = notes.findings.is_empty()
                && notes.known.iter().all(|it| seen_known.contains(it))
                && played.not_played.is_none();
            if is_clean || early_reads != EarlyReads::Sent {
                return Ok(played);
            }
            // Being early is no excuse for an answer of the wrong form.
            played.notes.findings.retain(|finding| finding.oracle == Oracle::Schema);
            played.notes = Notes { findings: played.notes.findings, ..Notes::default() };
            self.record(sequence, &played, Vec::new());
        }
        self.play_once(driver, sequence, after_recovery).await
    }

    async fn play_once(
        &self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
        after_recovery: bool,
    ) -> Result<Played, Halt> {
        let on_violation = |played: &Played| self.unrecorded.hold(self.stage, sequence, played);
        sequence_run::play(driver, self.verifier, sequence, after_recovery, &on_violation).await
    }

    fn may_read_early(&mut self, sequence: &Sequence) -> Result<bool, Halt> {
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
    async fn find_first_wrong_step(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
        mut played: Played,
    ) -> Result<Played, Halt> {
        let by_model = |finding: &Finding| matches!(finding.oracle, Oracle::Model | Oracle::Rows);
        let traceable = sequence.probe <= Probe::Authorization
            && !sequence.thorough
            && sequence.read_backs != ReadBacks::Never;
        let first = played.notes.findings.iter().find(|finding| by_model(finding));
        let Some(first) = first.filter(|_| {
            traceable && played.notes.diverged && !played.bad_reset && !self.is_unusable
        }) else {
            return Ok(played);
        };
        let is_new = self.traced.insert((self.stage, first.claim.clone(), first.culprit.clone()));
        if !is_new && self.schedule.has_failed(self.stage) {
            played.notes.findings.retain(|finding| !by_model(finding));
            return Ok(played);
        }
        let thorough = Sequence {
            steps: played.steps.clone(),
            read_backs: ReadBacks::From(0),
            thorough: true,
            relation: None,
            ..sequence.clone()
        };
        let mut again = self.play_once(driver, &thorough, false).await?;
        if !again.notes.diverged || !again.notes.findings.iter().any(by_model) {
            again.notes.findings.retain(|finding| finding.oracle != Oracle::Liveness);
            let notes = Notes { findings: again.notes.findings, ..Notes::default() };
            self.record(sequence, &Played { notes, ..again }, Vec::new());
            return Ok(played);
        }
        played.notes.findings.retain(|finding| !by_model(finding));
        self.record(sequence, &played, Vec::new());
        again.notes.findings.retain(|finding| finding.oracle != Oracle::Liveness);
        self.last_steps = played.steps;
        Ok(again)
    }
}
