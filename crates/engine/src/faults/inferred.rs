//! Plays the faults of the writes without a model. Each is a sequence of its own, which is held against its rehearsals.
//!
//! To wait out the deadline of each unanswered write would take minutes. So the reads come at once, and only a play
//! that then looks wrong is repeated with the whole wait.

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::evidence::Oracle;
use blindgate_contract::step::{Ask, Fault, FaultKind, Moment, Probe, Step};
use blindgate_driver::fault::FaultResult;
use blindgate_oracle::plan::inferred::Spread;
use blindgate_oracle::plan::inferred::disturbances::{Disturbed, may_change_a_login};
use blindgate_oracle::plan::{Goal, Sequence};
use itertools::Itertools;

use super::{FaultRun, MAX_TRIPS, Write, Writes};
use crate::sequence_run::{self, NotPlayed};

/// After a fault, each connection of the app's pool may fail once. A play that meets one is begun again this often.
const STALE_CONNECTIONS: usize = 20;

impl FaultRun<'_, '_> {
    pub(super) async fn without_model(
        &mut self,
        all: &Writes,
        cuts: bool,
        restarts: bool,
    ) -> Result<(), Halt> {
        let deployment = &self.verifier.contract.deployment;
        let new = || Sequence::new(Probe::Faults, all.seed.clone(), Vec::new());
        let sequences = all.inferred.iter().map(|_| new()).collect_vec();
        let writes =
            all.share.part(&all.inferred).zip(&sequences).map(|it| Write::Inferred(it.0, it.1));
        let services = deployment.every_service().cloned().collect_vec();
        if let Some(restart) = all.restart.as_ref().filter(|_| restarts && all.share.is_last()) {
            let kill = FaultKind::Kill { services: services.clone() };
            self.inject_until_it_hits(Write::Inferred(restart, &new()), None, kill).await?;
        }
        let mut hit = Vec::new();
        for write in writes.filter(|_| deployment.has_relay() && (cuts || restarts)) {
            hit.extend(
                if cuts { self.cuts(write).await? } else { Some(MAX_TRIPS) }.map(|it| (write, it)),
            );
        }
        for (index, (write, last)) in hit.iter().enumerate().filter(|_| cuts) {
            self.lost_database(*write, *last, index == 0 && all.share.index == 0).await?;
        }
        self.check_exits().await?;
        hit.retain(|(write, _)| {
            let Write::Inferred(write, _) = write else { return false };
            write.subjects.iter().all(|it| !may_change_a_login(self.verifier, &it.operation))
        });
        // To a write a kill is much like a cut, and it takes far longer. So each service gets one.
        for service in services.into_iter().filter(|_| restarts) {
            let Some((write, last)) = self.dice.pick(&hit).copied() else { break };
            let (moment, kill) = (self.either(last), FaultKind::Kill { services: vec![service] });
            self.inject_until_it_hits(write, Some(moment), kill).await?;
        }
        self.run.driver.timing().resume_settling(self.deadline);
        self.check_exits().await
    }

    pub(super) async fn rehearsed_episode(
        &mut self,
        write: &Disturbed,
        rehearsed: &Sequence,
        moment: Option<Moment>,
        kind: &FaultKind,
    ) -> Result<FaultResult, Halt> {
        let missed = |why: &str| Ok(FaultResult::Missed(why.to_owned()));
        if self.run.is_over() {
            return missed("an earlier fault has ended the play");
        }
        let killed = self.killed_process(kind);
        let steps = write.steps(Spread::new(self.verifier, &rehearsed.seed), |asks| {
            let ask = asks
                .into_iter()
                .next()
                .map(|it| Ask { process: killed.unwrap_or(it.process), ..it });
            Step::Fault {
                during: ask.zip(moment).map(|(ask, moment)| Fault { ask, moment }),
                kind: kind.clone(),
            }
        });
        let (mut sequence, mut tries) =
            (Sequence { steps, skips_settling: true, ..rehearsed.clone() }, 0);
        let played = loop {
            let after_recovery = tries == STALE_CONNECTIONS;
            let played = sequence_run::play(
                self.run.driver,
                self.verifier,
                &sequence,
                after_recovery,
                &|_| (),
            )
            .await?;
            let timing = self.run.driver.timing();
            self.deadline = self.deadline.max(timing.put_off_settling());
            match played.not_played {
                Some(NotPlayed::Unavailable) if tries < STALE_CONNECTIONS => tries += 1,
                Some(NotPlayed::Unsettled) => {
                    timing.resume_settling(self.deadline);
                    timing.settle().await;
                    sequence.skips_settling = false;
                }
                _ => break played,
            }
            // A wrong answer needs no second look.
            if !played.notes.findings.is_empty() {
                break played;
            }
        };
        let has_read_back = played.ending.has_read_back(&self.verifier.contract, &sequence.steps);
        if !played.notes.known.is_empty() {
            self.waived.insert(kind.check());
        }
        // A card needs the steps of its own play, and there is room for those of one.
        if self.run.judge.notes.findings.is_empty() || played.is_violated(self.verifier) {
            (self.run.steps, self.run.timeline, self.episode) = (played.steps, played.timeline, 0);
        }
        self.run.judge.notes.extend(played.notes);
        match (played.fault, played.not_played) {
            (_, Some(NotPlayed::Unsteady)) => {
                missed("without the fault, the same steps do not always end alike")
            }
            (Some(FaultResult::Injected(_)), None)
                if write.subjects.is_empty() && !has_read_back && !self.run.is_over() =>
            {
                missed("no read succeeds after the writes, so a restart shows nothing")
            }
            (Some(FaultResult::Injected(receipt)), None) => {
                let seen = write
                    .subjects
                    .iter()
                    .filter(|_| has_read_back)
                    .map(|it| Goal::ReadBack(it.operation.clone()));
                self.run.judge.notes.goals.extend(seen);
                self.receipts.push(receipt.clone());
                if !self.run.is_over() {
                    self.run.judge.activate_check(kind.check(), Oracle::Law);
                    if kind.check() == Check::Faults {
                        self.run.judge.activate_check(Check::Recovery, Oracle::Liveness);
                    }
                }
                Ok(FaultResult::Injected(receipt))
            }
            (Some(miss), None) => Ok(miss),
            _ => missed("the steps around a fault could not be played"),
        }
    }
}
