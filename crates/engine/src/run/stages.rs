//! Plays the plan on the first deployment, and calls in others for what can go on beside it.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::Driver;

use super::{Run, lane, side};
use crate::pool::Crew;

/// While it only waits for the other deployments, the run looks at the board this often.
const TICK: Duration = Duration::from_millis(20);

struct Others {
    helpers: Crew<()>,
    side: Crew<()>,
}

impl<'a> Run<'a> {
    pub(super) async fn stages(&mut self, lab: &mut Driver<'a>) -> Result<(), Halt> {
        if self.options.only_earlier {
            return self.only_earlier(lab).await;
        }
        if self.options.stage >= Stage::System {
            self.start(lab).await?;
        }
        self.earlier(lab).await?;
        let plan = self.lane.plan;
        let stage_of = |index: &usize| plan.sequences[*index].probe.stage();
        let mut due = plan.order.clone();
        due.retain(|index| stage_of(index) <= self.options.stage);
        let groundwork = self.groundwork();
        let hunted = self.options.hunt.filter(|claims| !claims.is_empty());
        if let Some(claims) = hunted {
            let (mut first, mut rest) = (Vec::new(), Vec::new());
            for index in due {
                let served = self.lane.claims_served(&plan.sequences[index])?;
                let goes_first =
                    stage_of(&index) <= groundwork || served.iter().any(|it| claims.contains(it));
                if goes_first { first.push(index) } else { rest.push(index) }
            }
            first
                .sort_by_key(|index| (stage_of(index) > Stage::Fast, stage_of(index) > groundwork));
            self.sequences(lab, first, false).await?;
            self.what_the_side_left(lab, hunted).await?;
            due = rest;
        }
        self.sequences(lab, due, hunted.is_none()).await?;
        self.what_the_side_left(lab, None).await?;
        self.lane.check_exits(lab).await
    }

    /// An app that was already running may be in any state.
    async fn start(&mut self, lab: &mut Driver<'a>) -> Result<(), Halt> {
        let stage = self.lane.stage;
        for (index, sequence) in self.lane.plan.sequences.iter().enumerate() {
            if sequence.probe == Probe::Start && lab.has_control() && !self.lane.is_over() {
                self.lane.play_planned(lab, index).await?;
            }
        }
        self.lane.stage = stage;
        Ok(())
    }

    async fn only_earlier(&mut self, lab: &mut Driver<'a>) -> Result<(), Halt> {
        if self.options.earlier.iter().any(|it| it.probe == Probe::Start) {
            self.start(lab).await?;
        }
        self.lane.stage = Stage::System;
        self.earlier(lab).await?;
        if self.options.earlier.iter().any(|it| it.probe == Probe::Production) {
            let claim = std::slice::from_ref(self.lane.claim_for(Check::Production));
            self.what_the_side_left(lab, Some(claim)).await?;
        }
        Ok(())
    }

    async fn sequences(
        &mut self,
        lab: &mut Driver<'a>,
        due: Vec<usize>,
        may_call_others: bool,
    ) -> Result<(), Halt> {
        if self.lane.is_over() {
            return Ok(());
        }
        let (board, progress, mut left) = (self.board, self.options.progress, due.len());
        progress(Progress::Begin("sequences", Some(left)));
        board.enqueue(due);
        let mut others = Others { helpers: Crew::new(), side: Crew::new() };
        let (mut may_call_helpers, mut may_call_side) = (may_call_others, may_call_others);
        while self.lane.next(lab).await? {
            (board.left()..std::mem::replace(&mut left, board.left()))
                .for_each(|_| progress(Progress::Advance));
            // A build that fails the first stage is not worth another start.
            let is_done = |stage| board.haul(stage, |haul| haul.open == 0);
            if may_call_helpers && is_done(Stage::Fast) {
                may_call_helpers = false;
                self.call_helpers(&mut others, lab)?;
            }
            if may_call_side && is_done(Stage::Fast) && is_done(self.groundwork()) {
                may_call_side = false;
                self.call_the_side(&mut others, lab)?;
            }
            self.look_up(&mut others);
        }
        if !self.lane.is_over() && others.side.busy() > 0 {
            let has_faults = side::owes_faults(board, None);
            progress(Progress::Begin(if has_faults { "faults" } else { "production" }, None));
        }
        while !self.lane.is_over() && others.helpers.busy() + others.side.busy() > 0 {
            tokio::select! {
                Some(done) = others.helpers.next() => done?,
                Some(done) = others.side.next() => done?,
                () = tokio::time::sleep(TICK) => {}
            }
            self.look_up(&mut others);
        }
        Ok(())
    }

    /// The stage that must be over before the faults. Known findings must have shown by then, or a
    /// fault that meets one would get the blame.
    fn groundwork(&self) -> Stage {
        if self.lane.verifier.lists_any() { Stage::Behavioral } else { Stage::Fast }
    }

    fn call_helpers(&self, others: &mut Others, lab: &Driver<'a>) -> Result<(), Halt> {
        let sibling = lab.sibling().filter(|_| self.board.horizon() > Stage::Fast);
        for sibling in sibling.into_iter().cycle().take(self.options.jobs - 1) {
            let board = self.board.clone();
            others.helpers.spawn(async move || lane::help(&board, &sibling).await)?;
        }
        Ok(())
    }

    fn call_the_side(&self, others: &mut Others, lab: &Driver<'a>) -> Result<(), Halt> {
        let (board, has_room) = (self.board.clone(), self.options.jobs > 1);
        match lab.sibling().filter(|_| board.horizon() >= Stage::System) {
            Some(sibling) => {
                others.side.spawn(async move || side::play(&board, &sibling, has_room).await)
            }
            None => Ok(()),
        }
    }

    fn look_up(&mut self, others: &mut Others) {
        self.tell(self.board.certain_failures());
        if self.board.horizon() < Stage::System {
            others.side.dismiss();
        }
    }

    /// Production mode and the faults, or `only` what serves these claims, unless they were played.
    async fn what_the_side_left(
        &mut self,
        lab: &mut Driver<'a>,
        only: Option<&[ClaimId]>,
    ) -> Result<(), Halt> {
        let (board, progress) = (self.board, self.options.progress);
        let is_due = board.horizon() >= Stage::System && !self.lane.is_over();
        let Some(sibling) = lab.sibling().filter(|_| is_due) else { return Ok(()) };
        if side::owes_production(board, only) {
            progress(Progress::Begin("production", None));
            if let Some(driver) = sibling.start_in_production(&board.verifier.contract).await? {
                side::production(board, driver).await?;
            }
        }
        if side::owes_faults(board, only) && !self.lane.is_over() {
            progress(Progress::Begin("faults", None));
            self.lane.faults(lab, only).await?;
        }
        Ok(())
    }
}
