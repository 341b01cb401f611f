//! Plays one fault: the steps that lead up to a write, the write with its fault, and a retry of it.
//!
//! Episodes follow each other without a reset, so that many faults share one wait for the deadline of
//! their unanswered writes.

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::call::Call;
use blindgate_contract::evidence::Oracle;
use blindgate_contract::step::{Ask, Fault, FaultKind, Moment, Step};
use blindgate_driver::fault::FaultResult;
use blindgate_oracle::plan::Depth;
use blindgate_oracle::plan::faults::Instances;
use itertools::Itertools;

use super::{FaultRun, Write};

/// With more pending writes than this that could change the state, the app is left to settle.
const MAX_OPENINGS: usize = 2;
/// On a slow machine the pending writes run out one by one, and each that no read has ruled out doubles the
/// possible worlds. With more than this, everything is read back.
const MAX_WORLDS: usize = 4;

impl FaultRun<'_, '_> {
    pub(super) async fn episode(
        &mut self,
        write: Write<'_>,
        moment: Option<Moment>,
        kind: &FaultKind,
    ) -> Result<FaultResult, Halt> {
        match write {
            Write::Inferred(write, sequence) => {
                self.rehearsed_episode(write, sequence, moment, kind).await
            }
            Write::Modelled(write) => {
                let result = self.play_episode(write, moment, kind).await?;
                self.recover_from_known(&[kind.check()]).await.map(|()| result)
            }
        }
    }

    /// A prefix, the write with its fault, a read-back, the same write again, and a read-back.
    async fn play_episode(
        &mut self,
        write: &[Call],
        moment: Option<Moment>,
        kind: &FaultKind,
    ) -> Result<FaultResult, Halt> {
        let missed = |why: &str| Ok(FaultResult::Missed(why.to_owned()));
        if !self.run.is_over() && self.run.judge.openings()? > MAX_OPENINGS {
            self.settle().await?;
        } else if !self.run.is_over() && self.run.judge.worlds() > MAX_WORLDS {
            self.run.read_back(Depth::Whole).await?;
        }
        let restart = matches!(kind, FaultKind::Kill { .. });
        let needed = usize::from(restart) + usize::from(moment.is_some());
        let mut calls = self.instances(write, needed).await?;
        // A domain may have room for just one such write. It then goes to the fault.
        if calls.is_none() && needed > 1 {
            calls = self.instances(write, 1).await?;
        }
        let Some(mut calls) = calls else {
            return missed("no values are left to play a write with");
        };
        self.episode = self.run.steps.len();
        let victim = moment.and_then(|moment| Some((calls.pop()?, moment)));
        for (index, call) in calls.iter().enumerate() {
            if !self.ask(call.clone(), Depth::Later).await? {
                self.run.read_back(Depth::Touched).await?;
                return missed("the app stayed unavailable");
            } else if restart && index + 1 == write.len() {
                self.acknowledged.retain(|earlier| earlier.operation != call.operation);
                self.acknowledged.push(call.clone());
            }
        }
        let services = &self.verifier.contract.deployment.services;
        let process = self.killed_process(kind).unwrap_or_else(|| self.dice.below(services.len()));
        let during =
            victim.clone().map(|(call, moment)| Fault { ask: Ask { call, process }, moment });
        let depth = if restart { Depth::Whole } else { Depth::Touched };
        let Some(result) =
            self.run.step(&Step::Fault { during, kind: kind.clone() }, depth).await?
        else {
            return missed("the app did not show an id that the write needs");
        };
        let FaultResult::Injected(receipt) = &result else { return Ok(result) };
        let again = self
            .acknowledged
            .iter()
            .filter(|_| restart)
            .cloned()
            .chain(victim.map(|(call, _)| call))
            .collect_vec();
        for (index, call) in again.iter().enumerate() {
            let depth = if index + 1 == again.len() { Depth::Touched } else { Depth::Later };
            while !self.run.is_over() {
                if !self.run.judge.listed_for(call).is_disjoint(&self.seen_known) {
                    self.waived.insert(kind.check());
                    self.run.read_back(Depth::Touched).await?;
                    break;
                }
                let label = self.instances.label();
                if self.ask(call.labelled(label), depth).await? {
                    break;
                }
                // The reads wait for the app, so that few writes are left in doubt.
                self.run.read_back(Depth::Touched).await?;
                tokio::time::sleep(self.verifier.contract.deployment.seconds.recover / 20).await;
            }
        }
        self.receipts.push(receipt.clone());
        if !self.run.is_over() {
            self.run.judge.activate_check(kind.check(), Oracle::Model);
            if !restart {
                self.run.judge.activate_check(Check::Recovery, Oracle::Liveness);
            }
        }
        Ok(result)
    }

    /// True if the app answered, and play goes on.
    pub(super) async fn ask(&mut self, call: Call, depth: Depth) -> Result<bool, Halt> {
        let process = self.dice.below(self.verifier.contract.deployment.services.len());
        self.run.step(&Step::Ask(Ask { call, process }), depth).await?;
        Ok(self.run.not_played.is_none() && !self.run.is_over())
    }

    /// `count` instances of `write` in a row, after a reset if no unused values are left.
    pub(super) async fn instances(
        &mut self,
        write: &[Call],
        count: usize,
    ) -> Result<Option<Vec<Call>>, Halt> {
        for is_new in [false, true] {
            if is_new && !self.run.is_over() {
                self.settle().await?;
            }
            if is_new && !self.run.is_over() {
                self.new_world().await?;
            }
            if self.run.is_over() {
                break;
            }
            if let Some(calls) =
                self.instances.next(write, count, self.run.judge.state(), &mut self.dice)?
            {
                return Ok(Some(calls));
            }
        }
        Ok(None)
    }

    pub(super) async fn new_world(&mut self) -> Result<(), Halt> {
        self.run.reset(Depth::Views).await?;
        self.run.steps.clear();
        self.acknowledged.clear();
        self.instances = Instances::new(&self.verifier.model);
        Ok(())
    }
}
