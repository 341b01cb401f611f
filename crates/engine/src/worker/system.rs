//! Plays production mode and the faults, which each need a deployment to themselves.

use blindgate_base::failure::Halt;
use blindgate_contract::call::Call;
use blindgate_contract::evidence::Quarantined;
use blindgate_contract::step::{FaultKind, Probe, Stage, Step};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::Driver;
use blindgate_oracle::judge::Finding;
use blindgate_oracle::plan::Sequence;
use blindgate_oracle::plan::inferred::disturbances;

use super::Worker;
use crate::faults;
use crate::faults::{FAULT_CHECKS, Report, Share, Writes};
use crate::retry::SILENCE_RETRIES;
use crate::schedule::Schedule;
use crate::worker::Played;

/// Whether one of `checks` is asked for by a claim, or by one of `only` these.
fn is_asked(schedule: &Schedule, checks: &[Check], only: Option<&[ClaimId]>) -> bool {
    let mut claims =
        checks.iter().filter_map(|it| schedule.verifier.contract.claims.served_by(*it));
    claims.any(|claim| only.is_none_or(|all| all.contains(claim)))
}

/// Whether production mode is still to be played, for any claim or for `only` these.
pub(crate) fn owes_production(schedule: &Schedule, only: Option<&[ClaimId]>) -> bool {
    is_asked(schedule, &[Check::Production], only)
        && !schedule.results(Stage::System, |results| results.tried_production)
}

/// Whether the faults are still to be played, for any claim or for `only` these.
pub(crate) fn owes_faults(schedule: &Schedule, only: Option<&[ClaimId]>) -> bool {
    is_asked(schedule, &FAULT_CHECKS, only)
        && !schedule.results(Stage::System, |results| results.owed_shares().is_empty())
}

/// Plays the sequences of production mode on a deployment that was started in it.
pub(crate) async fn production<'a>(
    schedule: &'a Schedule,
    mut driver: Driver<'a>,
) -> Result<(), Halt> {
    let mut worker = Worker::new(schedule, Stage::System);
    worker.results(|results| results.tried_production = true);
    for (index, sequence) in schedule.plan.sequences.iter().enumerate() {
        if sequence.probe == Probe::Production && !worker.is_over() {
            worker.play_planned(&mut driver, index).await?;
        }
    }
    // The deployment will be gone by the time that the other cards are made. These are shrunk as
    // copies, so that they stand if the run is cut off meanwhile.
    let is_own =
        |probe| probe == Probe::Production && schedule.shrinks_cards && !worker.is_unusable;
    let own = worker.results(|results| {
        results.violations.iter().filter(|it| is_own(it.probe())).cloned().collect::<Vec<_>>()
    });
    for mut violation in own {
        let mut worse = Vec::new();
        let shrunk = violation.shrink(&mut driver, &schedule.verifier, &mut worse).await;
        worker.results(|results| worse.into_iter().for_each(|it| results.keep(it)));
        if shrunk.is_ok() {
            worker.results(|results| {
                results.violations.retain(|known| known.symptom != violation.symptom);
                results.violations.push(violation);
            });
        }
    }
    worker.retire(&driver, "the deployment in production mode").await;
    Ok(())
}

impl<'a> Worker<'a> {
    /// Plays every fault of a `share`, or `only` those that serve these claims. What was found stands, even if
    /// the gate broke later on.
    pub async fn faults(
        &mut self,
        driver: &mut Driver<'a>,
        share: Share,
        only: Option<&[ClaimId]>,
    ) -> Result<(), Halt> {
        self.stage = Stage::System;
        let Some(writes) = self.writes(driver, share).await? else { return Ok(()) };
        let sequence = Sequence::new(Probe::Faults, self.plan.seed.clone(), Vec::new());
        let mut report = self.faults_past_a_silence(driver, only, (&sequence, &writes)).await;
        while report.ending.is_ok() && self.is_left_over(driver, &sequence, &report.played).await? {
            report = self.faults_past_a_silence(driver, only, (&sequence, &writes)).await;
        }
        let is_whole = report.is_whole(self.verifier);
        let Report { played, episode, receipts, doubts, waived, ending } = report;
        for (check, why) in doubts {
            if let Some(claim) = self.verifier.contract.claims.served_by(check) {
                self.doubt(claim, &why);
            }
        }
        self.results(|results| {
            results.fault_shares.extend(only.is_none().then_some((share, is_whole)));
            let claims =
                waived.iter().filter_map(|it| self.verifier.contract.claims.served_by(*it));
            results.tally.waived.extend(claims.cloned());
            results.totals.faults += receipts.len() as u64;
            results.receipts.extend(receipts);
        });
        self.is_unusable |= played.notes.silence().is_some();
        self.note_time_of_failure(&played, driver);
        self.record(&sequence, &played, suspects(&played.steps[episode.min(played.steps.len())..]));
        ending
    }

    /// The writes that get faults. None if the run ended before they were known.
    async fn writes(
        &mut self,
        driver: &mut Driver<'a>,
        share: Share,
    ) -> Result<Option<Writes>, Halt> {
        let seed = self.plan.seed.clone();
        let Some(ways) = self.ways(driver, &seed).await? else { return Ok(None) };
        let is_due = |calls: &[Call]| {
            let is_named = |last: &Call| self.only_writes.iter().any(|it| **it == *last.operation);
            self.only_writes.is_empty() || calls.last().is_some_and(is_named)
        };
        let inferred = disturbances::faults(self.verifier, &ways).into_iter();
        Ok(Some(Writes {
            seed,
            share,
            modelled: self.plan.writes.iter().filter(|it| is_due(it)).cloned().collect(),
            inferred: inferred.filter(|it| is_due(&it.subjects)).collect(),
            restart: disturbances::restart(self.verifier, &ways),
        }))
    }

    /// Plays the faults. As in a sequence, a time-out or a lost connection fails the app only if each
    /// further play has one too.
    async fn faults_past_a_silence(
        &self,
        driver: &mut Driver<'a>,
        only: Option<&[ClaimId]>,
        (sequence, writes): (&Sequence, &Writes),
    ) -> Report {
        let on_violation = |played: &Played| self.unrecorded.hold(Stage::System, sequence, played);
        let mut play = async || {
            faults::play(driver, self.verifier, writes, only, self.seen_known(), &on_violation)
                .await
        };
        let first = play().await;
        let Some(Finding { claim, observed, .. }) = first.mere_silence(self.verifier).cloned()
        else {
            return first;
        };
        for cleared_on_retry in 1..=SILENCE_RETRIES {
            let again = play().await;
            if again.played.notes.silence().is_none() && again.ending.is_ok() {
                let entry = Quarantined { claim, probe: Probe::Faults, observed, cleared_on_retry };
                self.results(|results| results.quarantined.push(entry));
                return again;
            } else if again.mere_silence(self.verifier).is_none() {
                return if again.played.is_violated(self.verifier) { again } else { first };
            }
        }
        first
    }
}

/// The episode on its own may show the violation too. A restart may not even need the write.
fn suspects(episode: &[Step]) -> Vec<Vec<Step>> {
    let between_requests = |step: &Step| match step {
        Step::Fault { kind: kind @ FaultKind::Kill { .. }, .. } => {
            Some(Step::Fault { during: None, kind: kind.clone() })
        }
        Step::Settle => None,
        other => Some(other.clone()),
    };
    let has_kill =
        episode.iter().any(|step| matches!(step, Step::Fault { kind: FaultKind::Kill { .. }, .. }));
    let quiet = has_kill.then(|| episode.iter().filter_map(between_requests).collect());
    quiet.into_iter().chain([episode.to_vec()]).collect()
}
