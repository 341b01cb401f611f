//! A time-out that tells a slow app from a stalled machine.

use std::time::Duration;

use tokio::time::Instant;

/// Our own clock is looked at this often while we wait.
const TICK: Duration = Duration::from_millis(100);
/// A tick that comes this late shows that the machine stalled.
const STALL: Duration = Duration::from_secs(1);

/// Waits for `work` for at most `limit`. None means that the app was too slow. Time in which our own
/// clock shows that the machine stalled does not count, so the app always gets all of its `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let mut work = std::pin::pin!(work);
    let mut deadline = Instant::now() + limit;
    loop {
        let began = Instant::now();
        let tick = deadline.min(began + TICK);
        if let Ok(done) = tokio::time::timeout_at(tick, &mut work).await {
            return Some(done);
        } else if tick.elapsed() > STALL {
            deadline += began.elapsed();
        } else if tick == deadline {
            return None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stall_of_ours_does_not_count_against_the_app_and_excuses_no_more_than_itself() {
        let after_a_stall = async |more| {
            let stall = tokio::spawn(tokio::time::advance(STALL + 3 * TICK));
            let work = async {
                stall.await.unwrap();
                tokio::time::sleep(more).await;
            };
            within(2 * TICK, work).await
        };
        assert_eq!(after_a_stall(TICK).await, Some(()));
        assert_eq!(after_a_stall(3 * TICK).await, None);
    }
}
