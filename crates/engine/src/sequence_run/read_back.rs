//! Reads the app's state back after a step, and gives a result that may be late its time.

use blindgate_base::failure::Halt;
use blindgate_contract::history::{Reach, ReadBack, Tables};
use blindgate_contract::step::{Ask, Step};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::EarlyReads;
use blindgate_oracle::judge::Checkpoint;
use blindgate_oracle::plan::Depth;
use blindgate_oracle::plan::reads::{self, Touched};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use super::SequenceRun;
use crate::retry::SILENCE_RETRIES;

impl SequenceRun<'_, '_> {
    /// Where early reads are allowed, reads until a delayed result has shown. That is often well
    /// before its time is over.
    pub(super) async fn await_result(&mut self, step: &Step) -> Result<(), Halt> {
        let deployment = &self.verifier.contract.deployment;
        let may_be_late =
            step.asks().iter().any(|ask| deployment.delay(&ask.call.operation).is_some());
        while may_be_late && self.driver.timing().is_early() && !self.is_over() {
            let (checkpoint, unread) = (self.judge.checkpoint(), self.footprint.unread.clone());
            let findings = self.judge.notes.violations();
            self.read_back(Depth::Touched).await?;
            self.footprint.unread = unread;
            if self.judge.notes.violations() == findings
                || self.driver.timing().early_reads() == EarlyReads::NoExcuse
            {
                break;
            }
            self.judge.rewind(checkpoint);
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// A wrong state that a write in flight could still mend counts only if it outlasts that write.
    pub(super) async fn read_back_fairly(&mut self, depth: Depth) -> Result<(), Halt> {
        let second_look =
            (self.judge.has_pending() && !self.judge.notes.diverged && depth != Depth::Later)
                .then(|| (self.judge.checkpoint(), self.footprint.unread.clone()));
        self.read_back(depth).await?;
        if let Some((checkpoint, unread)) = second_look.filter(|_| self.judge.notes.diverged) {
            self.driver.timing().settle().await;
            self.steps.push(Step::Settle);
            let claim = self.judge.notes.findings.last().map(|it| it.claim.clone());
            self.look_again(&checkpoint, &unread, depth).await?;
            let notes = &mut self.judge.notes;
            notes.passing.extend(claim.filter(|_| !notes.diverged));
        }
        let is_in_doubt = self.judge.has_pending() || self.judge.history.has_lost_write();
        if !is_in_doubt && !self.judge.notes.has_ended() && self.not_played.is_none() {
            self.driver.timing().all_landed();
        }
        Ok(())
    }

    /// Repeats a read-back that showed a wrong state. A read that gets lost must not clear the app.
    async fn look_again(
        &mut self,
        checkpoint: &Checkpoint,
        unread: &Option<Touched>,
        depth: Depth,
    ) -> Result<(), Halt> {
        for _ in 0..=SILENCE_RETRIES {
            self.judge.rewind(checkpoint.clone());
            self.footprint.unread.clone_from(unread);
            let is_whole = self.read_back(depth).await?.is_none_or(|it| {
                it.exchanges.iter().all(|it| it.response().is_some())
                    && !matches!(it.tables, Some(Tables::Silent(_)))
            });
            if is_whole || self.judge.notes.diverged {
                return Ok(());
            }
        }
        let why = "a state that looked wrong could not be read again";
        self.judge.notes.doubts.push((blocking_claim(self.verifier, Check::Reads).clone(), why));
        Ok(())
    }

    /// Reads as much as `depth` asks for, and judges it.
    pub async fn read_back(&mut self, depth: Depth) -> Result<Option<ReadBack>, Halt> {
        if depth == Depth::Later || self.judge.notes.limit.is_some() {
            return Ok(None);
        }
        self.driver.timing().await_results().await;
        let (contract, ids) = (&self.verifier.contract, self.judge.ids());
        let symbols = self.sendable(&ids);
        let calls =
            self.footprint.take_reads(self.verifier, self.judge.state(), &symbols, depth)?;
        let processes = 0..contract.deployment.services.len();
        let turn = |index: usize| {
            (index + self.steps.len() + self.driver.client.requests() as usize) % processes.len()
        };
        let asks = calls.into_iter().enumerate().cartesian_product(processes.clone());
        let asks =
            asks.filter(|((index, _), process)| depth != Depth::Spread || turn(*index) == *process);
        let asks = asks.map(|((_, call), process)| Ask { call, process }).collect_vec();
        let (exchanges, tables) = if self.driver.timing().is_settled() {
            tokio::try_join!(
                self.driver.client.read(&asks, &ids),
                self.driver.views.read(&self.driver.client)
            )?
        } else {
            (
                self.driver.client.read(&asks, &ids).await?,
                self.driver.views.read(&self.driver.client).await?,
            )
        };
        let is_cut = matches!(depth, Depth::Spread | Depth::Whole)
            && self.footprint.everything(&symbols).is_cut(&self.verifier.model);
        if is_cut {
            self.judge
                .notes
                .doubts
                .push((blocking_claim(self.verifier, Check::Reads).clone(), reads::CUT));
        }
        let reach = match depth {
            _ if is_cut => Reach::Part,
            Depth::Spread if exchanges.len() == asks.len() => Reach::Whole,
            Depth::Whole if exchanges.len() == asks.len() => Reach::WholeEverywhere,
            _ => Reach::Part,
        };
        let read_back = ReadBack { exchanges, tables, reach };
        self.judge.read_back(&read_back)?;
        self.reads.extend(asks.into_iter().map(|ask| (self.steps.len(), ask)));
        Ok(Some(read_back))
    }
}

/// The claim of `check` if that blocks, or else the `boot` claim.
fn blocking_claim(verifier: &Verifier, check: Check) -> &ClaimId {
    let claims = &verifier.contract.claims;
    claims
        .served_by(check)
        .filter(|it| claims.severity(it).blocks())
        .unwrap_or(claims.blamed_for(Check::Boot))
}
