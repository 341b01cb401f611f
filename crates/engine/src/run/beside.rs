//! The further deployments of a run, which play beside the first one.
//!
//! Once `fast` has passed, one plays production mode, and one for each job plays a share of the faults. Those mostly
//! wait: for starts, and for the deadline of the last unanswered write. One more for each further job
//! takes sequences from the first deployment's schedule. A deployment that does not start is no failure, since the
//! machine may be too small for it. The first deployment then plays its part.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::step::Stage;
use blindgate_driver::Recipe;

use crate::faults::Share;
use crate::schedule::Schedule;
use crate::worker::{Worker, system};

/// Plays sequences from the schedule on one more deployment.
pub(super) async fn sequences(schedule: &Schedule, recipe: &Recipe) -> Result<(), Halt> {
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
pub(super) async fn production(schedule: &Schedule, recipe: &Recipe) -> Result<(), Halt> {
    match recipe.start_in_production(&schedule.verifier.contract).await {
        Ok(Some(driver)) => system::production(schedule, driver).await,
        _ => Ok(()),
    }
}

/// Plays a share of the faults on a new deployment.
pub(super) async fn faults(schedule: &Schedule, recipe: &Recipe, share: Share) -> Result<(), Halt> {
    let Ok(mut driver) = recipe.start(&schedule.verifier.contract).await else { return Ok(()) };
    let mut worker = Worker::new(schedule, Stage::System);
    worker.faults(&mut driver, share, None).await?;
    worker.retire(&driver, "a deployment for faults").await;
    Ok(())
}
