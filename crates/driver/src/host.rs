//! What a run needs of the machine: builds, random bytes, the date, and threads.
//!
//! A run gets these handed in, so a test can put a simulation in their place. Durations come from
//! tokio's clock, which a test can pause.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use async_trait::async_trait;
use blindgate_base::random;
use blindgate_contract::{Deployment, Suites, Variables};
use futures_util::future::LocalBoxFuture;

use crate::app::Build;
use crate::launch::{self, LaunchError, Launcher, Spec};

/// A run's futures are large, and a model may recurse.
const STACK: usize = 16 << 20;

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
