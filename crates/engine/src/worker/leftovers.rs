//! Tells a wrong answer from one that is left over from before a restore.
//!
//! A snapshot does not reach what an app keeps in memory or in files. A correct app with a cache may then
//! answer from an earlier sequence. So each claim's first violation after a restore is played again, on
//! the same deployment and on a new one:
//!
//! | again on the same | on a new one | so |
//! |---|---|---|
//! | any | wrong | the violation stands |
//! | wrong | right | the restore did not take; from now on it does more, and the sequence is played anew |
//! | right | right | it may be either, and the run has no verdict |

use std::collections::HashSet;

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::evidence::Oracle;
use blindgate_contract::step::{Probe, Step};
use blindgate_contract::{ClaimId, Restore};
use blindgate_driver::Driver;
use blindgate_oracle::judge::Finding;
use blindgate_oracle::plan::{ReadBacks, Sequence};

use super::Worker;
use crate::retry::SILENCE_RETRIES;
use crate::sequence_run::{self, NotPlayed, Played};

const UNEXPLAINED: &str = "a wrong answer came once after the snapshot was restored, and never again; it \
    may be a rare bug or state in the app's memory, and `reset: {snapshot: restart}` tells which";
const UNANSWERED: &str = "a wrong answer came after the snapshot was restored, and the app did not answer when it was played again";

/// The claims that got a wrong answer. A silence has tries of its own.
fn violated(played: &Played) -> HashSet<ClaimId> {
    let findings = played.notes.findings.iter().filter(|it| it.oracle != Oracle::Liveness);
    findings.map(|it| it.claim.clone()).collect()
}

/// The requests of `steps` one after the other, with no race and no fault.
pub(super) fn one_by_one(steps: &[Step]) -> Vec<Step> {
    let plain = |step: &Step| match step {
        Step::Reset => vec![Step::Reset],
        other => other.asks().iter().cloned().map(Step::Ask).collect(),
    };
    steps.iter().flat_map(plain).collect()
}

/// `steps` with the requests of each race in the opposite order.
pub(super) fn turned(steps: &[Step]) -> Vec<Step> {
    let mut turned = steps.to_vec();
    turned.iter_mut().for_each(|it| it.asks_mut().reverse());
    turned
}

impl<'a> Worker<'a> {
    /// True if what `played` found is not the app's fault, and `sequence` must be played anew.
    pub(super) async fn is_left_over(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
        played: &Played,
    ) -> Result<bool, Halt> {
        let claims = violated(played);
        let is_open =
            !claims.is_subset(&self.confirmed) && played.notes.near.is_empty() && !self.is_unusable;
        let restored_by = driver.restored_by().filter(|_| is_open && driver.client.has_control());
        let Some(restored_by) = restored_by.filter(|_| !sequence.probe.needs_fresh_app()) else {
            return Ok(false);
        };
        // If the run is cut off before this is known, it has no verdict.
        self.unrecorded.forget();
        let is_left_over = self.rule_out_leftovers(driver, sequence, played, restored_by).await?;
        if is_left_over {
            driver.raise_restore(if restored_by == Restore::Data {
                Restore::Restart
            } else {
                Restore::Relaunch
            });
        } else {
            self.unrecorded.hold(self.stage, sequence, played);
        }
        Ok(is_left_over)
    }

    async fn rule_out_leftovers(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
        played: &Played,
        restored_by: Restore,
    ) -> Result<bool, Halt> {
        let steps = if sequence.probe == Probe::Faults { &played.steps } else { &sequence.steps };
        let mut control = Sequence { steps: one_by_one(steps), ..sequence.clone() };
        let is_plain = control.steps == *steps;
        if !is_plain && control.read_backs != ReadBacks::Never {
            (control.read_backs, control.ends_whole) = (ReadBacks::From(0), true);
        }
        let claims = violated(played);

        // The play itself may have overwritten the leftover, which the sequence before then leaves again.
        let before = one_by_one(self.last_change.as_ref().unwrap_or(&self.last_steps));
        // The model does not know what an altered request has changed.
        let is_unknown = before.iter().flat_map(Step::asks).any(|it| it.call.demand().is_some());
        let before = Sequence {
            read_backs: if is_unknown { ReadBacks::Never } else { ReadBacks::From(0) },
            ..Sequence::new(Probe::Branches, sequence.seed.clone(), before)
        };
        let mut comes_again = driver.restore_needed() > Some(restored_by);
        // A leftover in one racer's process may show only if that racer goes first.
        let turned = Some(Sequence { steps: one_by_one(&turned(steps)), ..control.clone() })
            .filter(|it| it.steps != control.steps);
        let mut suspect = &control;
        for again in [&control].into_iter().chain(&turned).chain([&before, &control]).chain(&turned)
        {
            if comes_again {
                break;
            }
            let mut replayed = self.play_to_an_end(driver, again, played, false).await?;
            // The sequence before may have shown a bug of its own, which says nothing of this one.
            let is_before = std::ptr::eq(again, &before);
            replayed.notes.findings.retain(|it| !is_before || !self.confirmed.contains(&it.claim));
            if self.is_worse(&replayed, played) {
                // That needs the same care, and must not be lost.
                let is_left_over =
                    Box::pin(self.rule_out_leftovers(driver, again, &replayed, restored_by))
                        .await?;
                if !is_left_over {
                    self.record(again, &replayed, Vec::new());
                }
                return Ok(is_left_over);
            }
            comes_again = self.repeats(&replayed, played);
            if comes_again && !is_before {
                suspect = again;
            }
        }
        // Another deployment may have found the memory meanwhile, and these plays then began with a restart.
        if driver.restore_needed() > Some(restored_by) {
            return Ok(true);
        }
        // Without the race or the fault all is well. Or else the processes were new, and so had no memory.
        if !comes_again && (!is_plain || restored_by == Restore::Restart) {
            self.confirmed.extend(claims);
            return Ok(false);
        }

        let so_far = driver.client.logs().await;
        lock(&self.schedule.retired).logs += &format!("==> before a new start <==\n{so_far}");
        // A relation has a reset between its two sides.
        driver.distrust_snapshots(true);
        let when_new = self.play_to_an_end(driver, suspect, played, true).await;
        driver.distrust_snapshots(false);
        let when_new = when_new?;
        if self.is_worse(&when_new, played) {
            self.record(suspect, &when_new, Vec::new());
        }
        if self.repeats(&when_new, played) {
            self.confirmed.extend(claims);
            return Ok(false);
        }
        let log = played.notes.findings.iter().map(|Finding { expected, observed, .. }| {
            format!("==> only after a restore <==\nexpected {expected}\nobserved {observed}\n")
        });
        lock(&self.schedule.retired).logs += &driver.client.redacted(&log.collect::<String>());
        if comes_again { Ok(true) } else { Err(Halt::Machine(UNEXPLAINED.to_owned())) }
    }

    /// Plays `sequence` until it repeats what `first` found, or shows that it does not. A play with a silence does
    /// neither. If each play `starts_anew`, the app may be unavailable at first. Few are, so the first try does not
    /// wait for that time to pass.
    async fn play_to_an_end(
        &self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
        first: &Played,
        starts_anew: bool,
    ) -> Result<Played, Halt> {
        let hasty = starts_anew.then_some(false);
        for after_recovery in hasty.into_iter().chain([starts_anew; SILENCE_RETRIES + 1]) {
            let mut played =
                sequence_run::play(driver, self.verifier, sequence, after_recovery, &|_| ())
                    .await?;
            let is_cut = played.notes.silence().is_some()
                || played.not_played == Some(NotPlayed::Unavailable);
            played.notes.findings.retain(|it| it.oracle != Oracle::Liveness);
            if !is_cut || self.repeats(&played, first) {
                return Ok(played);
            } else if let Some(what) = driver.client.exits().await? {
                return Err(Halt::App { what, output: String::new() });
            }
            driver.timing().await_recovery().await;
        }
        Err(Halt::Machine(UNANSWERED.to_owned()))
    }

    fn blocks(&self, played: &Played) -> bool {
        violated(played).iter().any(|it| self.verifier.contract.claims.severity(it).blocks())
    }

    fn is_worse(&self, again: &Played, first: &Played) -> bool {
        self.blocks(again) && !self.blocks(first)
    }

    /// The blame for one bug can differ between plays, but a minor finding repeats no blocking one.
    fn repeats(&self, again: &Played, first: &Played) -> bool {
        !violated(again).is_empty() && !self.is_worse(first, again)
    }
}
