//! Production mode and the faults, which each need a deployment to themselves.
//!
//! They mostly wait: for starts, and for the deadline of the last unanswered write. So they run
//! beside the sequences where they can. What could not is played after those.

use blindgate_base::failure::Halt;
use blindgate_contract::evidence::Oracle;
use blindgate_contract::step::{FaultKind, Probe, Stage, Step};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::{Driver, Sibling};
use blindgate_oracle::plan::Sequence;

use super::board::Board;
use super::campaign::{self, Report};
use super::lane::Lane;
use crate::candidate::queries;

pub(super) const FAULT_CHECKS: [Check; 3] = [Check::Faults, Check::Restarts, Check::Recovery];

/// Whether one of `checks` is asked for by a claim, or by one of `only` these.
fn is_asked(board: &Board, checks: &[Check], only: Option<&[ClaimId]>) -> bool {
    let mut claims = checks.iter().filter_map(|it| board.verifier.contract.claims.served_by(*it));
    claims.any(|claim| only.is_none_or(|all| all.contains(claim)))
}

pub(super) fn owes_production(board: &Board, only: Option<&[ClaimId]>) -> bool {
    is_asked(board, &[Check::Production], only)
        && !board.haul(Stage::System, |haul| haul.tried_production)
}

pub(super) fn owes_faults(board: &Board, only: Option<&[ClaimId]>) -> bool {
    is_asked(board, &FAULT_CHECKS, only) && !board.haul(Stage::System, |haul| haul.tried_faults)
}

/// Plays both, one deployment at a time. One that does not start is left for later, since a machine
/// may be too small for two busy deployments.
pub(super) async fn play(board: &Board, sibling: &Sibling, has_room: bool) -> Result<(), Halt> {
    let has_production = owes_production(board, None);
    if has_production
        && let Ok(Some(driver)) = sibling.start_in_production(&board.verifier.contract).await
    {
        production(board, driver).await?;
    }
    // Only production mode asks an app to bear a second deployment, and without a relay no write is
    // left to wait for.
    let is_fair = has_room || (has_production && board.verifier.contract.deployment.has_relay());
    if is_fair
        && owes_faults(board, None)
        && let Ok(mut twin) =
            sibling.start(&board.verifier.contract, &queries(&board.verifier)).await
    {
        let mut lane = Lane::new(board, Stage::System);
        lane.faults(&mut twin, None).await?;
        lane.leave(&twin, "the deployment for faults").await;
    }
    Ok(())
}

pub(super) async fn production<'a>(board: &'a Board, mut driver: Driver<'a>) -> Result<(), Halt> {
    let mut lane = Lane::new(board, Stage::System);
    lane.haul(|haul| haul.tried_production = true);
    for (index, sequence) in board.plan.sequences.iter().enumerate() {
        if sequence.probe == Probe::Production && !lane.is_over() {
            lane.play_planned(&mut driver, index).await?;
        }
    }
    // The deployment will be gone by the time that the other cards are made. These are shrunk as
    // copies, so that they stand if the run is cut off meanwhile.
    let is_own = |probe| probe == Probe::Production && board.makes_cards && !lane.stranded;
    let own = lane.haul(|haul| {
        haul.violations.iter().filter(|it| is_own(it.probe())).cloned().collect::<Vec<_>>()
    });
    for mut violation in own {
        if violation.shrink(&mut driver, &board.verifier).await.is_ok() {
            lane.haul(|haul| {
                haul.violations.retain(|known| known.symptom != violation.symptom);
                haul.violations.push(violation);
            });
        }
    }
    lane.leave(&driver, "the deployment in production mode").await;
    Ok(())
}

impl<'a> Lane<'a> {
    /// Plays every fault, or `only` those that serve these claims. What was found stands, even if
    /// the gate broke later on.
    pub async fn faults(
        &mut self,
        driver: &mut Driver<'a>,
        only: Option<&[ClaimId]>,
    ) -> Result<(), Halt> {
        self.stage = Stage::System;
        let report = campaign::play(driver, self.verifier, self.plan, only, self.occurring()).await;
        let is_whole = report.is_whole(self.verifier);
        let Report { played, episode, receipts, doubts, waived, ending } = report;
        for (check, why) in doubts {
            if let Some(claim) = self.verifier.contract.claims.served_by(check) {
                self.doubt(claim, &why);
            }
        }
        self.haul(|haul| {
            (haul.tried_faults, haul.faults_played) = (only.is_none(), only.is_none() && is_whole);
            let claims =
                waived.iter().filter_map(|it| self.verifier.contract.claims.served_by(*it));
            haul.tally.waived.extend(claims.cloned());
            haul.totals.faults += receipts.len() as u64;
            haul.receipts.extend(receipts);
        });
        self.stranded |= played.notes.findings.iter().any(|it| it.oracle == Oracle::Liveness);
        self.note_the_time(&played, driver);
        let sequence = Sequence::new(Probe::Faults, self.plan.seed.clone(), Vec::new());
        self.record(&sequence, &played, suspects(&played.steps[episode.min(played.steps.len())..]));
        ending
    }
}

/// The episode on its own may show the violation too. A restart may not even need the write.
fn suspects(episode: &[Step]) -> Vec<Vec<Step>> {
    let between_requests = |step: &Step| match step {
        Step::Fault { harm: harm @ FaultKind::Kill { .. }, .. } => {
            Some(Step::Fault { during: None, harm: harm.clone() })
        }
        Step::Settle => None,
        other => Some(other.clone()),
    };
    let has_kill =
        episode.iter().any(|step| matches!(step, Step::Fault { harm: FaultKind::Kill { .. }, .. }));
    let quiet = has_kill.then(|| episode.iter().filter_map(between_requests).collect());
    quiet.into_iter().chain([episode.to_vec()]).collect()
}
