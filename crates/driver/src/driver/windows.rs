//! The spans of time in which the contract allows an app to be unavailable, or behind.
//!
//! This is pure bookkeeping. Times count from when the app was first healthy, and are handed in.

use std::time::Duration;

use blindgate_contract::Deployment;
use blindgate_contract::history::Reply;

/// The open windows of one deployment.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Windows {
    /// After a start, a hold-back or a fault.
    pub recovery: Recovery,
    /// After a fault alone. Only this excuses an error such as 500.
    pub fault_recovery: Recovery,
    /// By then, no unanswered write can land any more.
    pub settled_at: Duration,
    /// By then, every write that the contract lists as `delayed` has shown its result.
    pub shown_at: Duration,
    pub early_reads: EarlyReads,
}

/// Until when a request may find the app unavailable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Recovery {
    /// A fault goes on, and the time to recover has not yet begun.
    NotBegun,
    Until(Duration),
}

impl Recovery {
    fn covers(self, time: Duration) -> bool {
        match self {
            Self::NotBegun => true,
            Self::Until(end) => time <= end,
        }
    }
}

impl Default for Recovery {
    fn default() -> Self {
        Self::Until(Duration::ZERO)
    }
}

/// Whether requests may go out before a delayed result is due, which saves the wait for it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EarlyReads {
    #[default]
    Forbidden,
    Allowed,
    /// A request has gone out while a delayed result was still due, so a wrong read may just be too
    /// early.
    Sent,
    /// The app has given a 5xx or no answer. Being early is no excuse for that.
    NoExcuse,
}

impl Windows {
    /// Whether a request that was sent at `time` may find the app unavailable.
    pub fn excuses(&self, time: Duration) -> bool {
        self.recovery.covers(time)
    }

    /// Takes in the reply to a request. True if the app was unavailable, and is excused for it.
    pub fn record(
        &mut self,
        deployment: &Deployment,
        (sent, ended): (Duration, Duration),
        is_write: bool,
        reply: &Reply,
    ) -> bool {
        let unavailable = match reply {
            Reply::Answer(response) => deployment.means_unavailable(response.status),
            Reply::Garbage(_) | Reply::OverLimit { .. } => false,
            Reply::TimedOut | Reply::Lost => true,
        };
        if unavailable && is_write {
            self.settled_at = ended + deployment.seconds.settle;
        }
        let is_error = matches!(reply, Reply::Answer(it) if !deployment.means_not_ready(it.status));
        let excused =
            unavailable && if is_error { self.fault_recovery } else { self.recovery }.covers(sent);
        let is_broken = unavailable || matches!(reply, Reply::Answer(it) if it.status >= 500);
        self.early_reads = match self.early_reads {
            EarlyReads::Forbidden => EarlyReads::Forbidden,
            _ if is_broken && !excused => EarlyReads::NoExcuse,
            EarlyReads::Allowed if sent < self.shown_at => EarlyReads::Sent,
            unchanged => unchanged,
        };
        excused
    }

    /// If the result of `operation` may be delayed, its time begins `now`. Nothing shows when a worker
    /// is ready, so with one it begins no sooner than the app must have recovered.
    pub fn expect_result(&mut self, deployment: &Deployment, operation: &str, now: Duration) {
        let Some(delay) = deployment.delay(operation) else { return };
        let latest = now + deployment.seconds.recover;
        let from = match self.recovery {
            _ if deployment.workers.is_empty() => now,
            Recovery::NotBegun => latest,
            Recovery::Until(end) => end.clamp(now, latest),
        };
        self.shown_at = self.shown_at.max(from + delay);
    }

    /// Whether a request that goes out `now` would be an early read, and is allowed to be.
    pub fn is_early(&self, now: Duration) -> bool {
        matches!(self.early_reads, EarlyReads::Allowed | EarlyReads::Sent) && now < self.shown_at
    }
}

#[cfg(test)]
mod tests {
    use blindgate_contract::Response;
    use serde_json::Value;

    use super::*;

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn status(status: u16) -> Reply {
        Reply::Answer(Response::of_json(status, Value::Null))
    }

    #[test]
    fn only_an_unavailable_app_is_excused_and_only_while_it_may_recover() {
        let deployment = Deployment { unavailable: Some(503), ..Deployment::default() };
        let excused = |recovery, sent, reply| {
            let mut windows = Windows { recovery, ..Windows::default() };
            windows.record(&deployment, (at(sent), at(sent + 5)), false, &reply)
        };
        let until_ten = Recovery::Until(at(10));
        for reply in [status(503), Reply::Lost, Reply::TimedOut] {
            assert!(
                excused(until_ten, 10, reply.clone()) && !excused(until_ten, 11, reply.clone())
            );
            assert!(excused(Recovery::NotBegun, 1000, reply));
        }
        for reply in [status(500), status(200), Reply::Garbage(String::new())] {
            assert!(!excused(Recovery::NotBegun, 0, reply));
        }
    }

    #[test]
    fn an_unanswered_write_may_land_for_the_time_to_settle() {
        let (deployment, mut windows) = (Deployment::default(), Windows::default());
        windows.record(&deployment, (at(1), at(2)), false, &Reply::Lost);
        windows.record(&deployment, (at(1), at(2)), true, &status(409));
        assert_eq!(windows.settled_at, at(0));
        windows.record(&deployment, (at(1), at(2)), true, &Reply::Lost);
        assert_eq!(windows.settled_at, at(2) + deployment.seconds.settle);
    }

    #[test]
    fn a_workers_delay_begins_when_the_app_must_have_recovered() {
        let delayed = [("pay".to_owned(), 3.0)].into();
        let mut deployment = Deployment { delayed, ..Deployment::default() };
        let shown_at = |deployment: &Deployment| {
            let mut windows = Windows { recovery: Recovery::Until(at(8)), ..Windows::default() };
            windows.expect_result(deployment, "pay", at(1));
            windows.shown_at
        };
        assert_eq!(shown_at(&deployment), at(4));
        deployment.workers.push("worker".to_owned());
        assert_eq!(shown_at(&deployment), at(11));
    }

    #[test]
    fn being_early_excuses_no_crash() {
        let deployment = Deployment::default();
        let mut windows =
            Windows { shown_at: at(9), early_reads: EarlyReads::Allowed, ..Windows::default() };
        windows.record(&deployment, (at(1), at(2)), false, &status(200));
        assert_eq!(windows.early_reads, EarlyReads::Sent);
        windows.record(&deployment, (at(2), at(3)), false, &status(500));
        assert!(windows.early_reads == EarlyReads::NoExcuse && !windows.is_early(at(3)));
    }

    #[test]
    fn only_a_fault_excuses_a_500() {
        let excused = |mut windows: Windows, it| {
            windows.record(&Deployment::default(), (at(1), at(2)), true, &status(it))
        };
        let started = Windows { recovery: Recovery::Until(at(10)), ..Windows::default() };
        assert!(excused(started, 503) && !excused(started, 500));
        assert!(excused(Windows { fault_recovery: started.recovery, ..started }, 500));
    }
}
