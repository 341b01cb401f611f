//! Where and when the faults are played, and what the run makes of them.
//!
//! A campaign mostly waits: for restarts, and for the deadline of its last unanswered write. So it
//! runs beside the sequences where it can, on a deployment of its own.

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, MaybeDone, maybe_done};

use super::campaign::{self, Report, Started};
use super::{Progress, Run};
use crate::contract::{Check, ClaimId};
use crate::judge::Oracle;
use crate::plan::{Harm, Probe, Sequence, Stage, Step};
use crate::probe::{Halt, Player};

pub(super) const FAULT_CHECKS: [Check; 3] = [Check::Faults, Check::Restarts, Check::Recovery];

/// A campaign on a second deployment. It ends in None if that deployment does not start.
pub(super) type Aside<'a> = MaybeDone<LocalBoxFuture<'a, Option<(Player<'a>, Report)>>>;

impl<'a> Run<'a> {
    /// Does `work`, and meanwhile lets the campaign go on. What that finds counts only once the
    /// run has come to the faults, so the verdict is that of playing one after the other.
    pub(super) async fn beside_the_faults<T>(
        &mut self,
        lab: &mut Player<'a>,
        work: impl AsyncFnOnce(&mut Self, &mut Player<'a>) -> T,
    ) -> T {
        let is_moot = self.reached < Stage::System && self.has_failed();
        let mut aside = self.aside.take().or_else(|| self.set_aside(lab));
        let campaign = async {
            if let Some(aside) = aside.as_mut().filter(|_| !is_moot) {
                aside.await;
            }
            std::future::pending().await
        };
        let done = tokio::select! {
            // Unboxed, the futures nest deeper than the compiler will go.
            done = work(self, lab).boxed_local() => done,
            never = campaign => never,
        };
        self.aside = aside;
        done
    }

    fn set_aside(&self, lab: &Player<'a>) -> Option<Aside<'a>> {
        let (bundle, plan, contract) = (self.bundle, self.plan, &self.bundle.contract);
        let is_due = self.reached == Stage::Behavioral
            && self.options.stage >= Stage::System
            && self.options.hunt.is_none_or(<[_]>::is_empty)
            && FAULT_CHECKS.iter().any(|check| contract.claims.served_by(*check).is_some());
        // Only production mode asks an app to bear a second deployment, and without a relay no
        // write is left to wait for.
        let is_fair = contract.claims.served_by(Check::Production).is_some()
            && contract.deployment.has_relay();
        let twin = (is_due && is_fair).then(|| lab.twin())??;
        let campaign = async move {
            // A machine may be too small for two busy deployments, which is not the app's fault.
            let mut twin = twin.await.ok()?;
            let report = campaign::play(&mut twin, bundle, plan, None, None).await;
            Some((twin, report))
        };
        Some(maybe_done(campaign.boxed_local()))
    }

    /// Plays every fault, or `only` those that serve these claims.
    ///
    /// If it has to wait on `lab`, it starts the production deployment into `second`, if given.
    pub(super) async fn faults(
        &mut self,
        lab: &mut Player<'a>,
        only: Option<&[ClaimId]>,
        second: Option<&mut Started<'a>>,
    ) -> Result<(), Halt> {
        (self.options.progress)(Progress::Begin("faults", None));
        let mut played_aside = None;
        if let Some(mut aside) = self.aside.take() {
            (&mut aside).await;
            played_aside = std::pin::Pin::new(&mut aside).take_output().flatten();
        }
        let report = match played_aside {
            Some((twin, report)) => {
                lab.absorb(twin).await;
                report
            }
            None => campaign::play(lab, self.bundle, self.plan, only, second).await,
        };
        self.faults_played = only.is_none() && report.is_whole(self.bundle);
        if !report.played.notes.findings.is_empty() {
            self.totals.first_failure_seconds.get_or_insert(lab.now().as_secs_f64());
        }
        self.take_in(report)
    }

    /// What was found stands, even if the gate broke later on.
    fn take_in(&mut self, report: Report) -> Result<(), Halt> {
        let Report { played, episode, receipts, doubts, ending } = report;
        for (check, why) in doubts {
            if let Some(claim) = self.bundle.contract.claims.served_by(check) {
                self.tally.doubt(claim, &why);
            }
        }
        self.totals.faults += receipts.len() as u64;
        self.receipts.extend(receipts);
        self.stranded |= played.notes.findings.iter().any(|it| it.oracle == Oracle::Liveness);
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
