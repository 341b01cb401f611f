//! The further deployments of a run, which play beside the first one.
//!
//! With `--jobs`, some take sequences from the same schedule. One more plays production mode and the
//! faults, which mostly wait: for starts, and for the deadline of the last unanswered write. A
//! deployment that does not start is no failure, since the machine may be too small for it. The first
//! deployment then plays its share.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::step::Stage;
use blindgate_driver::Recipe;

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
    while worker.next(&mut driver).await? {}
    worker.check_exits(&driver).await?;
    worker.retire(&driver, "another deployment").await;
    Ok(())
}

/// Plays production mode and then the faults, each on a new deployment. `has_room` says that the user
/// has asked for more than one deployment.
pub(super) async fn production_and_faults(
    schedule: &Schedule,
    recipe: &Recipe,
    has_room: bool,
) -> Result<(), Halt> {
    let contract = &schedule.verifier.contract;
    let has_production = system::owes_production(schedule, None);
    if has_production && let Ok(Some(driver)) = recipe.start_in_production(contract).await {
        system::production(schedule, driver).await?;
    }
    // The faults get their own deployment if `--jobs` allows it, or if production mode needs a second
    // one anyway and a relay leaves unanswered writes to wait for.
    let is_fair = has_room || (has_production && contract.deployment.has_relay());
    if is_fair
        && system::owes_faults(schedule, None)
        && let Ok(mut driver) = recipe.start(contract).await
    {
        let mut worker = Worker::new(schedule, Stage::System);
        worker.faults(&mut driver, None).await?;
        worker.retire(&driver, "the deployment for faults").await;
    }
    Ok(())
}
