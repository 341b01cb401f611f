//! This module retries an operation on GitHub, with exponential backoff and respect for rate
//! limits.

use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep, timeout_at};

use crate::Error;

/// The time limits and waits for retrying an operation.
#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    /// The time limit for one request, including its answer.
    pub request: Duration,
    /// The time limit for one operation, including all its attempts and waits.
    pub deadline: Duration,
    pub attempts: u32,
    /// The wait after a first failure. It doubles each time.
    pub backoff: Duration,
    /// Like `backoff`, for a rate limit that does not say how long it lasts.
    pub limit_backoff: Duration,
    /// An operation that would have to wait longer than this fails at once.
    pub longest_wait: Duration,
    /// Does the waiting. A test can watch it.
    pub sleep: fn(Duration) -> Sleep,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            request: Duration::from_secs(15),
            deadline: Duration::from_secs(300),
            attempts: 5,
            backoff: Duration::from_secs(1),
            limit_backoff: Duration::from_secs(60),
            longest_wait: Duration::from_secs(120),
            sleep,
        }
    }
}

/// The result of one attempt at an operation.
pub(super) type Attempt<T> = Result<T, FailedAttempt>;

/// The error of one attempt, and whether to try again.
pub(super) struct FailedAttempt {
    pub error: Error,
    pub retry: Retry,
}

/// When a failed attempt may be repeated.
pub(super) enum Retry {
    Never,
    Soon,
    /// After a rate limit, with the wait that GitHub asked for.
    Limited(Option<Duration>),
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> Self {
        Self { error, retry: Retry::Never }
    }
}

impl RetryPolicy {
    pub(super) async fn run<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Attempt<T>>,
    {
        let deadline = Instant::now() + self.deadline;
        let (mut made, mut limits) = (0, 0);
        loop {
            let FailedAttempt { mut error, retry } = match timeout_at(deadline, attempt()).await {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(failure)) => failure,
                Err(_) => {
                    return Err(Error::Unavailable(format!("no result in {:?}", self.deadline)));
                }
            };
            let wait = match retry {
                Retry::Never => return Err(error),
                Retry::Soon => doubled(self.backoff, made),
                Retry::Limited(asked) => {
                    limits += 1;
                    let wait = asked.unwrap_or(doubled(self.limit_backoff, limits - 1));
                    wait.max(doubled(self.backoff, made))
                }
            };
            made += 1;
            let left = deadline.saturating_duration_since(Instant::now());
            if made >= self.attempts || wait > self.longest_wait || wait >= left {
                if let Error::RateLimited { seconds, .. } = &mut error {
                    *seconds = wait.as_secs();
                }
                return Err(error);
            }
            (self.sleep)(wait).await;
        }
    }
}

fn doubled(wait: Duration, times: u32) -> Duration {
    wait.saturating_mul(2_u32.saturating_pow(times))
}
