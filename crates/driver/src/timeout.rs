//! A time-out that tells a slow app from a stalled machine.

use std::time::Duration;

use blindgate_base::failure::Halt;
use tokio::time::Instant;

/// Our own clock is looked at this often while we wait.
const TICK: Duration = Duration::from_millis(100);
/// A tick that comes this late shows that the machine stalled.
const STALL: Duration = Duration::from_secs(1);

/// Waits for `work` for at most `limit`. None means that the app was too slow. If our own clock shows
/// that the machine stalled meanwhile, the time-out says nothing of the app, and play halts.
pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<Option<T>, Halt> {
    let mut work = std::pin::pin!(work);
    let deadline = Instant::now() + limit;
    let mut has_stalled = false;
    loop {
        let tick = deadline.min(Instant::now() + TICK);
        if let Ok(done) = tokio::time::timeout_at(tick, &mut work).await {
            return Ok(Some(done));
        }
        has_stalled |= tick.elapsed() > STALL;
        if tick == deadline {
            let what = "the machine stalled while the gate waited for an answer";
            return if has_stalled { Err(Halt::Machine(what.to_owned())) } else { Ok(None) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_time_out_during_a_stall_of_ours_is_not_the_apps() {
        let stall = async {
            tokio::time::advance(STALL + 3 * TICK).await;
            std::future::pending::<()>().await;
        };
        assert!(matches!(within(2 * TICK, stall).await, Err(Halt::Machine(_))));
        assert!(matches!(within(2 * TICK, std::future::pending::<()>()).await, Ok(None)));
    }
}
