//! Production mode and the faults, which each need a deployment to themselves.
//!
//! They mostly wait: for starts, and for the deadline of the last unanswered write. So they run
//! beside the sequences where they can. What could not is played after those.

use super::board::Board;
use super::campaign::{self, Report};
use super::lane::Lane;
use crate::contract::{Check, ClaimId};
use crate::judge::Oracle;
use crate::plan::{Harm, Probe, Sequence, Stage, Step};
use crate::probe::{Halt, Player, Sibling};

pub(super) const FAULT_CHECKS: [Check; 3] = [Check::Faults, Check::Restarts, Check::Recovery];

/// Whether one of `checks` is asked for by a claim, or by one of `only` these.
fn is_asked(board: &Board, checks: &[Check], only: Option<&[ClaimId]>) -> bool {
    let mut claims = checks.iter().filter_map(|it| board.bundle.contract.claims.served_by(*it));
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
    if has_production && let Ok(Some(player)) = sibling.start_in_production(&board.bundle).await {
        production(board, player).await?;
    }
    // Only production mode asks an app to bear a second deployment, and without a relay no write is
    // left to wait for.
    let is_fair = has_room || (has_production && board.bundle.contract.deployment.has_relay());
    if is_fair
        && owes_faults(board, None)
        && let Ok(mut twin) = sibling.start(&board.bundle).await
    {
        let mut lane = Lane::new(board, Stage::System);
        lane.faults(&mut twin, None).await?;
        lane.leave(&twin, "the deployment for faults").await;
    }
    Ok(())
}

pub(super) async fn production<'a>(board: &'a Board, mut player: Player<'a>) -> Result<(), Halt> {
    let mut lane = Lane::new(board, Stage::System);
    lane.haul(|haul| haul.tried_production = true);
    for (index, sequence) in board.plan.sequences.iter().enumerate() {
        if sequence.probe == Probe::Production && !lane.is_over() {
            lane.play_planned(&mut player, index).await?;
        }
    }
    // The deployment will be gone by the time that the other cards are made. These are shrunk as
    // copies, so that they stand if the run is cut off meanwhile.
    let is_own = |probe| probe == Probe::Production && board.makes_cards && !lane.stranded;
    let own = lane.haul(|haul| {
        haul.violations.iter().filter(|it| is_own(it.probe())).cloned().collect::<Vec<_>>()
    });
    for mut violation in own {
        if violation.shrink(&mut player, &board.bundle).await.is_ok() {
            lane.haul(|haul| {
                haul.violations.retain(|known| known.symptom != violation.symptom);
                haul.violations.push(violation);
            });
        }
    }
    lane.leave(&player, "the deployment in production mode").await;
    Ok(())
}

impl<'a> Lane<'a> {
    /// Plays every fault, or `only` those that serve these claims. What was found stands, even if
    /// the gate broke later on.
    pub async fn faults(
        &mut self,
        player: &mut Player<'a>,
        only: Option<&[ClaimId]>,
    ) -> Result<(), Halt> {
        self.stage = Stage::System;
        let report = campaign::play(player, self.bundle, self.plan, only, self.occurring()).await;
        let is_whole = report.is_whole(self.bundle);
        let Report { played, episode, receipts, doubts, bent, ending } = report;
        for (check, why) in doubts {
            if let Some(claim) = self.bundle.contract.claims.served_by(check) {
                self.doubt(claim, &why);
            }
        }
        self.haul(|haul| {
            (haul.tried_faults, haul.faults_played) = (only.is_none(), only.is_none() && is_whole);
            let claims = bent.iter().filter_map(|it| self.bundle.contract.claims.served_by(*it));
            haul.tally.bent.extend(claims.cloned());
            haul.totals.faults += receipts.len() as u64;
            haul.receipts.extend(receipts);
        });
        self.stranded |= played.notes.findings.iter().any(|it| it.oracle == Oracle::Liveness);
        self.note_the_time(&played, player);
        let sequence = Sequence::new(Probe::Faults, self.plan.seed.clone(), Vec::new());
        self.record(&sequence, &played, suspects(&played.steps[episode.min(played.steps.len())..]));
        ending
    }
}

/// The episode on its own may show the violation too. A restart may not even need the write.
fn suspects(episode: &[Step]) -> Vec<Vec<Step>> {
    let between_requests = |step: &Step| match step {
        Step::Fault { harm: harm @ Harm::Kill { .. }, .. } => {
            Some(Step::Fault { during: None, harm: harm.clone() })
        }
        Step::Settle => None,
        other => Some(other.clone()),
    };
    let has_kill =
        episode.iter().any(|step| matches!(step, Step::Fault { harm: Harm::Kill { .. }, .. }));
    let quiet = has_kill.then(|| episode.iter().filter_map(between_requests).collect());
    quiet.into_iter().chain([episode.to_vec()]).collect()
}
