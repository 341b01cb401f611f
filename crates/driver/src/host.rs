//! What a run needs of the machine: builds, random bytes, the date, and threads.
//!
//! A run gets these handed in, so a test can put a simulation in their place. Durations come from
//! tokio's clock, which a test can pause.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use async_trait::async_trait;
use blindgate_base::random;
use blindgate_contract::{Deployment, Suites, Variables};
use futures_util::future::LocalBoxFuture;

use crate::app::Build;
use crate::launch::{self, LaunchError, Launcher, Spec};

/// A run's futures are large, and a model may recurse.
pub const STACK: usize = 64 << 20;
/// A disk with fewer free bytes than this is full.
const ROOM_TO_RUN: u64 = 4 << 20;
/// With fewer than this, an app is believed that says so.
const ROOM_TO_START: u64 = 1 << 30;
/// The memory that is allowed for each job. A run has two deployments for each job and one more, and an app that runs out is failed.
const MEMORY_FOR_A_JOB: u64 = 3 << 30;

/// Work for [`Host::spawn`]. Its future is made where it runs, so that need not be `Send`.
pub type Work = Box<dyn FnOnce() -> LocalBoxFuture<'static, ()> + Send>;

/// The machine on which a run takes place.
#[async_trait(?Send)]
pub trait Host: Send + Sync {
    /// Builds an app, with a place for its `suites` if it has any. All that may use the network
    /// happens here, so that it is over before any hidden request is sent.
    async fn build(
        &self,
        launcher: Launcher,
        spec: &Spec,
        suites: Option<&Suites>,
        variables: &Variables,
    ) -> Result<Arc<dyn Build>, LaunchError>;

    /// 32 hexadecimal digits, for a secret or for a name that nobody has used.
    fn random_hex(&self) -> Result<String, LaunchError>;

    /// The time that a webhook's signature states.
    fn unix_seconds(&self) -> i64;

    /// Starts `work` beside the caller's.
    fn spawn(&self, work: Work) -> io::Result<Box<dyn Task>>;

    /// Says so if a disk that apps write to is full. An app that fails then is not to blame. `output`
    /// is what a failed start printed: it may have given back its room since.
    fn full_disk(&self, output: &str) -> Option<String>;
}

/// Work that a host has started.
pub trait Task {
    /// Returns once the work, which has been told to end, holds nothing any more.
    fn finish(self: Box<Self>);
}

/// The real machine.
struct System;

/// The real machine, as a run takes it.
pub fn system() -> Arc<dyn Host> {
    Arc::new(System)
}

/// How many deployments this machine can keep at work: one for each core that has memory to spare.
pub fn room_for_deployments() -> usize {
    let Ok(mut machine) = sysinfo::System::new() else { return 1 };
    machine.refresh_memory();
    let of_container =
        machine.cgroup_limits().map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
    let by_memory = machine.available_memory().min(of_container) / MEMORY_FOR_A_JOB;
    std::thread::available_parallelism().map_or(1, usize::from).min(by_memory as usize)
}

#[async_trait(?Send)]
impl Host for System {
    async fn build(
        &self,
        launcher: Launcher,
        spec: &Spec,
        suites: Option<&Suites>,
        variables: &Variables,
    ) -> Result<Arc<dyn Build>, LaunchError> {
        Ok(Arc::new(launch::build(launcher, spec, suites, variables).await?))
    }

    fn random_hex(&self) -> Result<String, LaunchError> {
        random::hex(16).map_err(LaunchError::Machine)
    }

    fn unix_seconds(&self) -> i64 {
        jiff::Timestamp::now().as_second()
    }

    fn full_disk(&self, output: &str) -> Option<String> {
        let has_complained = output.to_lowercase().contains("no space left on device");
        let least = if has_complained { ROOM_TO_START } else { ROOM_TO_RUN };
        let is_full = |folder: &PathBuf| {
            // Some file systems count no blocks, or no files.
            rustix::fs::statvfs(folder).is_ok_and(|it| {
                (it.f_blocks > 0 && it.f_bavail.saturating_mul(it.f_frsize) < least)
                    || (it.f_files > 0 && it.f_ffree == 0)
            })
        };
        let folder = [std::env::temp_dir(), "/var/lib/docker".into()].into_iter().find(is_full)?;
        Some(format!("the disk of {} is full; free some room and run again", folder.display()))
    }

    /// Each piece of work gets a thread and a runtime of its own.
    fn spawn(&self, work: Work) -> io::Result<Box<dyn Task>> {
        let (report, ready) = std::sync::mpsc::channel();
        let thread = std::thread::Builder::new().stack_size(STACK).spawn(move || {
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    _ = report.send(Ok(()));
                    runtime.block_on(work());
                }
                Err(error) => _ = report.send(Err(error)),
            }
        })?;
        ready.recv().map_err(io::Error::other)??;
        Ok(Box::new(thread))
    }
}

impl Task for JoinHandle<()> {
    fn finish(self: Box<Self>) {
        _ = self.join();
    }
}

/// The variables for one deployment: the contract's, a new value for each secret, and `extra` on top.
pub fn variables(
    host: &dyn Host,
    deployment: &Deployment,
    extra: &Variables,
) -> Result<Variables, LaunchError> {
    let secrets = deployment.secrets.iter().map(|name| Ok((name.clone(), host.random_hex()?)));
    let fixed = deployment.variables.clone().into_iter().map(Ok);
    fixed.chain(secrets).chain(extra.clone().into_iter().map(Ok)).collect()
}
