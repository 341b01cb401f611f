//! The two ways in which the gate talks to an app: HTTP, and its database's views.

pub mod http;
pub mod sql;
mod valve;

use std::time::Duration;

use tokio::time::Instant;

/// Our own clock is looked at this often while we wait.
const TICK: Duration = Duration::from_millis(100);
/// A tick that comes this late shows that the machine stalled.
const STALL: Duration = Duration::from_secs(1);

/// Whose fault a time-out is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Late {
    App,
    Machine,
}

/// Waits for `work` for at most `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Late> {
    let mut work = std::pin::pin!(work);
    let deadline = Instant::now() + limit;
    let mut late = Late::App;
    loop {
        let tick = deadline.min(Instant::now() + TICK);
        if let Ok(done) = tokio::time::timeout_at(tick, &mut work).await {
            return Ok(done);
        } else if tick.elapsed() > STALL {
            late = Late::Machine;
        }
        if tick == deadline {
            return Err(late);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_time_out_during_a_stall_of_ours_is_not_the_apps() {
        let stall = async {
            std::thread::sleep(STALL + 3 * TICK);
            std::future::pending::<()>().await;
        };
        assert_eq!(within(2 * TICK, stall).await, Err(Late::Machine));
    }
}
