//! A machine in memory, which builds one program and runs all work on the test's own thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use blindgate_base::failure::{Halt, lock};
use blindgate_contract::{Deployment, Suites, Variables};
use blindgate_driver::app::{App, Build};
use blindgate_driver::host::{Host, Task, Work};
use blindgate_driver::launch::{LaunchError, Launcher, Spec};

use crate::chance::{Chance, Mishap};
use crate::deployment::{Shared, SimulatedApp};
use crate::program::Program;

/// A `Host` on which every build is the same program. Its clones share their state, so a test can keep
/// one to look at afterwards.
#[derive(Clone)]
pub struct Simulation {
    shared: Arc<Shared>,
    starts: Arc<AtomicUsize>,
    can_start: fn(usize) -> bool,
}

/// Runs `work` on a paused clock, which jumps ahead whenever all work waits.
pub fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    Ok(tokio::task::LocalSet::new().block_on(&runtime, work))
}

impl Simulation {
    pub fn new(program: impl Program + 'static, seed: u64) -> Self {
        let shared = Shared {
            program: Box::new(program),
            chance: Chance::new(seed).into(),
            requests: Default::default(),
            misses_before_overlap: 0.into(),
            mishaps: Default::default(),
        };
        Self { shared: shared.into(), starts: Arc::default(), can_start: |_| true }
    }

    /// Lets `mishap` befall one of the first `requests` requests. The seed says which.
    pub fn with_mishap(self, mishap: Mishap, requests: usize) -> Self {
        self.shared.chance.place(mishap, requests);
        self
    }

    /// Lets only those deployments start whose number, from 1, is one that `can_start` accepts.
    pub fn starting_only(self, can_start: fn(usize) -> bool) -> Self {
        Self { can_start, ..self }
    }

    /// Lets a race overlap only after this many misses in a row, as on a machine with one busy core.
    pub fn missing_races(self, misses: u32) -> Self {
        self.shared.misses_before_overlap.store(misses, Ordering::Relaxed);
        self
    }

    /// How many deployments the gate has tried to start.
    pub fn starts(&self) -> usize {
        self.starts.load(Ordering::Relaxed)
    }

    /// The mishaps that have happened so far.
    pub fn mishaps(&self) -> Vec<Mishap> {
        lock(&self.shared.mishaps).clone()
    }

    /// A line for each request so far, in the order in which they were sent.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.shared.requests).clone()
    }
}

#[async_trait(?Send)]
impl Host for Simulation {
    async fn build(
        &self,
        _: Launcher,
        _: &Spec,
        _: Option<&Suites>,
        _: &Variables,
    ) -> Result<Arc<dyn Build>, LaunchError> {
        Ok(Arc::new(self.clone()))
    }

    fn random_hex(&self) -> Result<String, LaunchError> {
        Ok((0..32).map(|_| format!("{:x}", self.shared.chance.below(16))).collect())
    }

    /// The simulation's date never changes.
    fn unix_seconds(&self) -> i64 {
        0
    }

    fn full_disk(&self, _: &str) -> Option<String> {
        self.shared.is_disk_full().then(|| "the disk is full".to_owned())
    }

    /// This works only inside [`block_on`].
    fn spawn(&self, work: Work) -> io::Result<Box<dyn Task>> {
        Ok(Box::new(LocalTask(tokio::task::spawn_local(work()))))
    }
}

#[async_trait(?Send)]
impl Build for Simulation {
    async fn start<'a>(
        &self,
        deployment: &'a Deployment,
        variables: &Variables,
    ) -> Result<Box<dyn App + 'a>, Halt> {
        if !(self.can_start)(self.starts.fetch_add(1, Ordering::Relaxed) + 1) {
            return Err(Halt::App {
                what: "it has no room to start".to_owned(),
                output: String::new(),
            });
        }
        Ok(Box::new(SimulatedApp::start(self.shared.clone(), deployment, variables.clone()).await))
    }
}

struct LocalTask(tokio::task::JoinHandle<()>);

impl Task for LocalTask {
    /// Simulated work holds nothing outside memory, so it is enough that it never runs again.
    fn finish(self: Box<Self>) {
        self.0.abort();
    }
}
