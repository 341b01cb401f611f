//! A deployment's clock, and the waits that follow from the contract's deadlines.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use blindgate_contract::Deployment;
use tokio::time::Instant;

use super::PAUSE;
use super::windows::{EarlyReads, Recovery, Windows};

/// How long each operation has lately taken when nothing stood in its way.
pub(super) type Latencies = HashMap<Arc<str>, Duration>;

/// Tells the time of one deployment, and waits for its windows to close.
pub struct Timing<'a> {
    deployment: &'a Deployment,
    epoch: Instant,
    windows: Cell<Windows>,
    latencies: RefCell<Latencies>,
    is_patient: Cell<bool>,
}

impl<'a> Timing<'a> {
    pub(super) fn new(deployment: &'a Deployment, epoch: Instant, latencies: Latencies) -> Self {
        Self {
            deployment,
            epoch,
            windows: Cell::default(),
            latencies: latencies.into(),
            is_patient: Cell::default(),
        }
    }

    /// What a further deployment of the same run begins with.
    pub(super) fn inheritance(&self) -> (Instant, Latencies) {
        (self.epoch, self.latencies.borrow().clone())
    }

    /// The time since the run's first deployment was healthy.
    pub fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    pub(super) fn windows(&self) -> Windows {
        self.windows.get()
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Windows) -> T) -> T {
        let mut windows = self.windows.get();
        let result = change(&mut windows);
        self.windows.set(windows);
        result
    }

    /// From now on the app may be slow or not ready, as while the relay holds a round trip.
    pub(super) fn begin_pause(&self) {
        self.update(|it| it.recovery = Recovery::NotBegun);
    }

    /// A start or a held round trip is over, and the app has the contract's time to be ready.
    pub(super) fn end_pause(&self) {
        self.update(|it| {
            it.recovery = Recovery::Until(self.now() + self.deployment.seconds.recover)
        });
    }

    /// From now on the app may also give errors.
    pub(super) fn begin_fault(&self) {
        self.begin_pause();
        self.update(|it| it.fault_recovery = it.recovery);
    }

    /// A fault is over, and the app has the contract's time to recover.
    pub(super) fn end_fault(&self) {
        self.end_pause();
        self.update(|it| it.fault_recovery = it.recovery);
    }

    /// Waits until the contract no longer excuses an unavailable app.
    pub async fn await_recovery(&self) {
        if let Recovery::Until(end) = self.windows().recovery {
            self.sleep_past(end).await;
        }
    }

    /// Whether no unanswered write can land any more.
    pub fn is_settled(&self) -> bool {
        self.windows().settled_at <= self.now()
    }

    /// Waits until no unanswered write can land any more.
    pub async fn settle(&self) {
        self.sleep_past(self.windows().settled_at).await;
    }

    /// Every unanswered write has been seen to land, so there is none to wait for.
    pub fn all_landed(&self) {
        self.update(|it| it.settled_at = Duration::ZERO);
    }

    /// Stops waiting for the unanswered writes, and returns the time by which they must have landed.
    pub fn put_off_settling(&self) -> Duration {
        self.update(|it| std::mem::take(&mut it.settled_at))
    }

    /// Takes up the wait that [`Self::put_off_settling`] has ended.
    pub fn resume_settling(&self, deadline: Duration) {
        self.update(|it| it.settled_at = it.settled_at.max(deadline));
    }

    /// Begins the time in which the result of `operation` must show, if that may be delayed.
    pub(super) fn expect_result(&self, operation: &str) {
        self.update(|it| it.expect_result(self.deployment, operation, self.now()));
    }

    /// Waits until every delayed result has shown, unless early reads are allowed.
    pub async fn await_results(&self) {
        if !self.is_early() {
            self.sleep_past(self.windows().shown_at).await;
        }
    }

    /// Whether early reads are allowed, and a delayed result is still due.
    pub fn is_early(&self) -> bool {
        self.windows().is_early(self.now())
    }

    pub fn early_reads(&self) -> EarlyReads {
        self.windows().early_reads
    }

    /// Allows or forbids early reads, and returns how they stood until now.
    pub fn set_early_reads(&self, new: EarlyReads) -> EarlyReads {
        self.update(|it| std::mem::replace(&mut it.early_reads, new))
    }

    pub(super) fn note_latency(&self, operation: &Arc<str>, took: Duration) {
        let mut latencies = self.latencies.borrow_mut();
        let usual = latencies.entry(operation.clone()).or_insert(took);
        // One slow answer says little about the next.
        *usual = (*usual * 3 + took.min(*usual * 4)) / 4;
    }

    /// Long enough for `operation` to be answered if nothing stops it, and well inside a hold-back.
    pub(super) fn time_to_answer(&self, operation: &str) -> Duration {
        let usual = self.latencies.borrow().get(operation).copied().unwrap_or(PAUSE);
        let longest = self.deployment.seconds.hold_back / 4;
        if self.is_patient.get() { longest } else { longest.min(usual * 2) }
    }

    /// From now on, holds a round trip for as long as it may. An app that has just started is slower than its
    /// few answers so far suggest.
    pub fn be_patient(&self) {
        self.is_patient.set(true);
    }

    async fn sleep_past(&self, time: Duration) {
        if let Some(left) = time.checked_sub(self.now()) {
            tokio::time::sleep(left + PAUSE).await;
        }
    }
}
