//! Plays the plan on the first deployment, and starts further ones for what can go on beside it.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::Driver;
use blindgate_driver::app::Build;

use super::Run;
use crate::faults::FAULT_CHECKS;
use crate::options::{AFTER_A_FAILURE, Selection};
use crate::pool::Tasks;
use crate::worker::system;

/// While it only waits for the other deployments, the run looks at the schedule this often.
const TICK: Duration = Duration::from_millis(20);

/// The further deployments that are at work.
struct Others {
    /// Those that play sequences.
    helpers: Tasks<()>,
    /// Those that play production mode and the faults.
    system: Tasks<()>,
}

impl<'a> Run<'a> {
    pub(super) async fn stages(
        &mut self,
        build: &dyn Build,
        driver: &mut Driver<'a>,
    ) -> Result<(), Halt> {
        if matches!(self.options.selection, Selection::OnlyEarlier) {
            self.only_earlier(driver).await?;
            return self.hidden_suites(build, Some(driver)).await;
        }
        if self.options.stage >= Stage::System {
            self.check_first_state(driver).await?;
        }
        self.hidden_suites(build, Some(driver)).await?;
        self.earlier(driver).await?;
        let plan = self.worker.plan;
        let stage_of = |index: &usize| plan.sequences[*index].probe.stage();
        let mut due = plan.order.clone();
        due.retain(|index| stage_of(index) <= self.options.stage);
        if let Selection::Only(claims, operations) = self.options.selection {
            return self.only(driver, due, claims, operations).await;
        }
        let stage_before_faults = self.stage_before_faults();
        if let Selection::ClaimsFirst(claims) = self.options.selection {
            let (mut first, mut rest) = (Vec::new(), Vec::new());
            for index in due {
                let served = self.worker.claims_served(&plan.sequences[index])?;
                let goes_first = stage_of(&index) <= stage_before_faults
                    || served.iter().any(|it| claims.contains(it));
                if goes_first { first.push(index) } else { rest.push(index) }
            }
            first.sort_by_key(|index| {
                (stage_of(index) > Stage::Fast, stage_of(index) > stage_before_faults)
            });
            self.sequences(driver, first, false).await?;
            self.production_and_faults(driver, Some(claims)).await?;
            due = rest;
        }
        self.sequences(driver, due, matches!(self.options.selection, Selection::Plan)).await?;
        self.production_and_faults(driver, None).await?;
        self.worker.check_exits(driver).await
    }

    /// Checks what the app shows before its first reset. An app that was already running may be in
    /// any state, so it is not checked.
    async fn check_first_state(&mut self, driver: &mut Driver<'a>) -> Result<(), Halt> {
        let stage = self.worker.stage;
        for (index, sequence) in self.worker.plan.sequences.iter().enumerate() {
            if sequence.probe == Probe::Start
                && driver.client.has_control()
                && !self.worker.is_over()
            {
                self.worker.play_planned(driver, index).await?;
            }
        }
        self.worker.stage = stage;
        Ok(())
    }

    /// Plays those of the `due` sequences, and those faults, that are about `claims` or `operations`.
    async fn only(
        &mut self,
        driver: &mut Driver<'a>,
        due: Vec<usize>,
        claims: &[ClaimId],
        operations: &[String],
    ) -> Result<(), Halt> {
        let mut chosen = Vec::new();
        for index in due {
            let sequence = &self.worker.plan.sequences[index];
            let is_about =
                sequence.subjects().any(|call| operations.iter().any(|it| **it == *call.operation));
            if is_about || self.worker.claims_served(sequence)?.iter().any(|it| claims.contains(it))
            {
                chosen.push(index);
            }
        }
        self.sequences(driver, chosen, false).await?;
        let contract = &self.worker.verifier.contract;
        let of_faults = FAULT_CHECKS
            .into_iter()
            .filter_map(|it| contract.claims.served_by(it))
            .filter(|_| operations.iter().any(|it| !contract.is_read(it)));
        self.worker.only_writes = operations.to_vec();
        self.production_and_faults(
            driver,
            Some(&claims.iter().chain(of_faults).cloned().collect::<Vec<_>>()),
        )
        .await?;
        self.worker.check_exits(driver).await
    }

    async fn only_earlier(&mut self, driver: &mut Driver<'a>) -> Result<(), Halt> {
        if self.options.earlier.iter().any(|it| it.probe == Probe::Start) {
            self.check_first_state(driver).await?;
        }
        self.worker.stage = Stage::System;
        self.earlier(driver).await?;
        if self.options.earlier.iter().any(|it| it.probe == Probe::Production) {
            let claim = std::slice::from_ref(self.worker.claim_for(Check::Production));
            self.production_and_faults(driver, Some(claim)).await?;
        }
        Ok(())
    }

    async fn sequences(
        &mut self,
        driver: &mut Driver<'a>,
        due: Vec<usize>,
        may_start_others: bool,
    ) -> Result<(), Halt> {
        if self.worker.is_over() {
            return Ok(());
        }
        let (schedule, progress, mut left) = (self.schedule, self.options.progress, due.len());
        progress(Progress::Begin("sequences", Some(left)));
        schedule.enqueue(due);
        let mut others = Others {
            helpers: Tasks::new(self.options.host),
            system: Tasks::new(self.options.host),
        };
        let (mut may_start_helpers, mut may_start_system) = (may_start_others, may_start_others);
        while self.worker.next(driver).await? {
            (schedule.left()..std::mem::replace(&mut left, schedule.left()))
                .for_each(|_| progress(Progress::Advance));
            // A build that fails the first stage is not worth another start.
            let is_done = |stage| schedule.results(stage, |results| results.open == 0);
            let is_worth_it =
                self.options.jobs.are_worth_it(driver.timing().now(), self.time_to_start);
            let may_start =
                is_worth_it && is_done(Stage::Fast) && schedule.ending_after().is_none();
            if may_start && may_start_system && is_done(self.stage_before_faults()) {
                may_start_system = false;
                self.start_system(&mut others.system, driver)?;
            }
            if may_start && may_start_helpers {
                may_start_helpers = false;
                self.start_helpers(&mut others.helpers, driver)?;
            }
            self.take_stock(&mut others);
        }
        self.end_if_failed(&others);
        if !self.worker.is_over() && others.system.busy() > 0 {
            let has_faults = system::owes_faults(schedule, None);
            progress(Progress::Begin(if has_faults { "faults" } else { "production" }, None));
        }
        while !self.worker.is_over() && others.helpers.busy() + others.system.busy() > 0 {
            tokio::select! {
                biased;
                Some(done) = others.helpers.next() => done?,
                Some(done) = others.system.next() => done?,
                () = tokio::time::sleep(TICK) => {}
            }
            self.take_stock(&mut others);
            self.end_if_failed(&others);
        }
        Ok(())
    }

    /// Ends a failing round that has no sequence left. Production mode and the faults are slow, whatever few requests
    /// they send.
    fn end_if_failed(&self, others: &Others) {
        if self.schedule.ending_after().is_some() && others.helpers.busy() == 0 {
            self.schedule.spend(AFTER_A_FAILURE);
        }
    }

    /// The stage that must be over before the faults. Known findings must have shown by then, or a
    /// fault that meets one would get the blame.
    fn stage_before_faults(&self) -> Stage {
        if self.worker.verifier.has_known_findings() { Stage::Behavioral } else { Stage::Fast }
    }

    /// Names the claims that have failed, and cancels the faults if their stage can no longer count.
    fn take_stock(&mut self, others: &mut Others) {
        self.tell(self.schedule.certain_failures());
        if self.schedule.last_stage() < Stage::System {
            others.system.cancel();
        }
    }

    /// Plays production mode and the faults, or `only` what serves these claims, unless a further
    /// deployment has played them.
    async fn production_and_faults(
        &mut self,
        driver: &mut Driver<'a>,
        only: Option<&[ClaimId]>,
    ) -> Result<(), Halt> {
        let (schedule, progress) = (self.schedule, self.options.progress);
        let is_due = schedule.last_stage() >= Stage::System && !self.worker.is_over();
        let Some(sibling) = driver.sibling().filter(|_| is_due) else { return Ok(()) };
        if system::owes_production(schedule, only) {
            progress(Progress::Begin("production", None));
            if let Some(driver) = sibling.start_in_production(&schedule.verifier.contract).await? {
                system::production(schedule, driver).await?;
            }
        }
        for share in schedule.results(Stage::System, |results| results.owed_shares()) {
            let goes_on = !self.worker.is_over() && schedule.ending_after().is_none();
            if system::owes_faults(schedule, only) && goes_on {
                progress(Progress::Begin("faults", None));
                self.worker.faults(driver, share, only).await?;
            }
        }
        if schedule.ending_after().is_some() {
            schedule.spend(AFTER_A_FAILURE);
        }
        Ok(())
    }
}
