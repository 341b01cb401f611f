//! The further deployments of a run, which play beside the first one.
//!
//! Once `fast` has passed, one plays production mode, and one for each job plays a share of the faults. Those mostly
//! wait: for starts, and for the deadline of the last unanswered write. One more for each further job
//! takes sequences from the first deployment's schedule. A deployment that does not start is no failure, since the
//! machine may be too small for it. The first deployment then plays its part.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::step::Stage;
use blindgate_driver::{Driver, Recipe};

use super::Run;
use crate::faults::Share;
use crate::pool::Tasks;
use crate::schedule::Schedule;
use crate::worker::{Worker, system};

/// A deployment is worth its start for the faults of this many write operations.
const WRITES_IN_A_SHARE: usize = 3;

impl<'a> Run<'a> {
    pub(super) fn start_helpers(
        &self,
        tasks: &mut Tasks<()>,
        driver: &Driver<'a>,
    ) -> Result<(), Halt> {
        let sibling = driver.sibling().filter(|_| self.schedule.last_stage() > Stage::Fast);
        for sibling in sibling.into_iter().cycle().take(self.jobs - 1) {
            let schedule = self.schedule.clone();
            tasks.spawn(async move || sequences(&schedule, &sibling).await)?;
        }
        Ok(())
    }

    pub(super) fn start_system(
        &self,
        tasks: &mut Tasks<()>,
        driver: &Driver<'a>,
    ) -> Result<(), Halt> {
        let is_due = self.schedule.last_stage() >= Stage::System;
        let Some(sibling) = driver.sibling().filter(|_| is_due) else { return Ok(()) };
        let contract = &self.worker.verifier.contract;
        let has_production = system::owes_production(self.schedule, None);
        let writes = contract.api.operations.keys().filter(|it| !contract.is_read(it)).count();
        let shares = match (self.jobs, contract.deployment.has_relay()) {
            _ if !system::owes_faults(self.schedule, None) => 0,
            // One job has the faults beside it only if production mode needs a second deployment anyway, and a
            // relay leaves unanswered writes to wait for.
            (1, has_relay) => usize::from(has_relay && has_production),
            (_, false) => 1,
            (jobs, true) => jobs.min(writes.div_ceil(WRITES_IN_A_SHARE)).max(1),
        };
        // With one job the faults wait for production mode, so that there are never more than two deployments.
        let in_turn = self.jobs == 1 && shares == 1;
        if has_production {
            let (schedule, sibling) = (self.schedule.clone(), sibling.clone());
            tasks.spawn(async move || {
                production(&schedule, &sibling).await?;
                match in_turn {
                    true => faults(&schedule, &sibling, Share::WHOLE).await,
                    false => Ok(()),
                }
            })?;
        }
        for share in (0..shares).filter(|_| !in_turn).map(|index| Share { index, of: shares }) {
            let (schedule, sibling) = (self.schedule.clone(), sibling.clone());
            tasks.spawn(async move || faults(&schedule, &sibling, share).await)?;
        }
        Ok(())
    }
}

/// Plays sequences from the schedule on one more deployment.
async fn sequences(schedule: &Schedule, recipe: &Recipe) -> Result<(), Halt> {
    let none_left = async {
        while schedule.left() > 0 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let mut driver = tokio::select! {
        biased;
        Ok(driver) = recipe.start(&schedule.verifier.contract) => driver,
        () = none_left => return Ok(()),
    };
    let mut worker = Worker::new(schedule, Stage::Behavioral);
    // What a failing round still plays is left to the first deployment, so that it gives the same cards.
    while schedule.ending_after().is_none() && worker.next(&mut driver).await? {}
    worker.check_exits(&driver).await?;
    worker.retire(&driver, "another deployment").await;
    Ok(())
}

/// Plays production mode on a new deployment.
async fn production(schedule: &Schedule, recipe: &Recipe) -> Result<(), Halt> {
    match recipe.start_in_production(&schedule.verifier.contract).await {
        Ok(Some(driver)) => system::production(schedule, driver).await,
        _ => Ok(()),
    }
}

/// Plays a share of the faults on a new deployment.
async fn faults(schedule: &Schedule, recipe: &Recipe, share: Share) -> Result<(), Halt> {
    let Ok(mut driver) = recipe.start(&schedule.verifier.contract).await else { return Ok(()) };
    let mut worker = Worker::new(schedule, Stage::System);
    worker.faults(&mut driver, share, None).await?;
    worker.retire(&driver, "a deployment for faults").await;
    Ok(())
}
