//! This module builds and starts the app, kills and revives its services, and leaves nothing
//! behind.
//!
//! Every resource is held by a ticket from the [`janitor`], so dropping a value here, or a future
//! that was making one, cleans up before the drop returns.

mod command;
mod compose;
mod error;
mod janitor;
mod process;
mod suite;
mod tail;
mod tree;

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use blindgate_base::failure::{Halt, lock};
use blindgate_contract::{Contract, Database, DatabaseKind, StandIns, Suites, Variables};
use serde::{Deserialize, Serialize};

use crate::app::{Control, Entrance};
use crate::relay::{Relay, Relayed};
use crate::stand_in::StandInServers;
use crate::store::sqlite;

pub use crate::service::{Ended, ServiceSettings};
pub use command::Finished;
pub use compose::registry::LOGIN as REGISTRY_LOGIN;
pub use compose::{copy_except, guard_compose_file};
pub use error::LaunchError;
pub use suite::SuiteRunner;

/// How the app is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Launcher {
    /// In containers, from the app's Compose files, with no outbound network
    Compose,
    /// As plain processes, from the app's Procfile, with no isolation
    Process,
}

impl fmt::Display for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Compose => "compose",
            Self::Process => "process",
        })
    }
}

/// What a launcher needs to build and start an app, taken mostly from the contract.
#[derive(Clone, Debug)]
pub struct Spec {
    pub app: PathBuf,
    /// Relative to `app`. Empty means Compose's default names, and their override.
    pub compose_files: Vec<PathBuf>,
    /// The HTTP services.
    pub services: Vec<Service>,
    pub workers: Vec<String>,
    /// The services that run once.
    pub setup: Vec<String>,
    pub stand_ins: StandIns,
    /// Images that are pulled before the build, with the registry login.
    pub images: Vec<String>,
    /// The database servers, each with its kind if the app reaches it through the relay.
    pub databases: Vec<(Service, Option<DatabaseKind>)>,
    /// The paths of the SQLite files.
    pub files: Vec<String>,
    pub start_timeout: Duration,
    pub cache: Cache,
}

/// How a build may use the cache of layers that it shares with earlier and later builds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cache {
    /// The build reads the cache, and adds to it.
    Shared,
    /// The build leaves nothing that a later Dockerfile could read. A reference app needs this.
    Private,
    /// The build takes nothing from an earlier one. A final needs this.
    Unused,
}

impl Spec {
    /// How to build and start the app in the folder `app`.
    pub fn new(Contract { deployment, build, .. }: &Contract, app: &Path, cache: Cache) -> Self {
        let service = |name: &String, port| Service { name: name.clone(), port };
        let server = |it: &Database| (service(&it.service, it.port), it.relay.then(|| it.kind()));
        Self {
            app: app.to_owned(),
            compose_files: deployment.compose.clone(),
            services: deployment.services.iter().map(|(name, it)| service(name, it.port)).collect(),
            workers: deployment.workers.clone(),
            stand_ins: deployment.stand_ins.clone(),
            images: build.images.clone(),
            setup: deployment.setup.clone(),
            databases: deployment.servers().map(server).collect(),
            files: deployment.databases.iter().filter_map(|it| it.file.clone()).collect(),
            start_timeout: deployment.seconds.start,
            cache,
        }
    }

    /// A spec with only these HTTP services.
    pub fn of_services(app: &Path, services: Vec<Service>, start_timeout: Duration) -> Self {
        Self {
            app: app.to_owned(),
            compose_files: Vec::new(),
            services,
            workers: Vec::new(),
            setup: Vec::new(),
            stand_ins: StandIns::new(),
            images: Vec::new(),
            databases: Vec::new(),
            files: Vec::new(),
            start_timeout,
            cache: Cache::Shared,
        }
    }

    /// Every service that must keep running.
    fn names(&self) -> impl Iterator<Item = &String> {
        self.named().map(|service| &service.name).chain(&self.workers)
    }

    /// The services that have a port: the HTTP services and the databases.
    fn named(&self) -> impl Iterator<Item = &Service> {
        self.services.iter().chain(self.databases.iter().map(|(service, _)| service))
    }

    /// The database that this service runs, if the app reaches it through the relay.
    fn relayed(&self, name: &str) -> Option<Relayed> {
        let (_, kind) = self.databases.iter().find(|(service, _)| service.name == name)?;
        Some(Relayed { service: name.to_owned(), kind: kind.clone()? })
    }
}

/// A service that the gate talks to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Service {
    pub name: String,
    /// The port inside its container. The process launcher chooses ports itself.
    pub port: u16,
}

/// Whether the Compose launcher can work here; if not, why, and the remedy.
pub async fn compose_available() -> Result<String, String> {
    compose::available().await.map_err(|error| error.to_string())
}

/// Runs a command on this machine, in bounded time, and leaves no process of it behind.
pub async fn run(command: std::process::Command, limit: Duration) -> Result<Finished, LaunchError> {
    command::run_and_sweep(command, limit, &janitor::Janitor::spawn()?).await
}

/// A new temporary folder, which goes when its guard is dropped, and even if this process is killed.
/// Other users may enter it and not list it, since a database may run as one.
pub fn temporary_folder() -> Result<(PathBuf, impl Sized), LaunchError> {
    janitor::Janitor::spawn()?.folder(0o711)
}

/// Builds the app. This does all that may use the network, so that it is over before any hidden
/// request is sent.
///
/// With `suites`, it also builds the suite runner, under Compose from the suites' Dockerfile.
pub(crate) async fn build(
    launcher: Launcher,
    spec: &Spec,
    suites: Option<&Suites>,
    variables: &Variables,
) -> Result<Built, LaunchError> {
    if launcher == Launcher::Compose {
        compose::registry::pull(&spec.images).await?;
    }
    let services = match launcher {
        _ if spec.services.is_empty() => None,
        Launcher::Compose => {
            Some(Either::Compose(Arc::new(compose::build(spec, variables).await?)))
        }
        Launcher::Process => Some(Either::Process(Arc::new(process::build(spec)?))),
    };
    let suite_runner = match suites {
        Some(suites) => Some(SuiteRunner::build(launcher, spec, suites).await?),
        None => None,
    };
    Ok(Built { services, suite_runner })
}

/// The services that the app's own files describe, in their order if they have one. Also returns the
/// variables that those files use, and that neither they nor `variables` set.
pub async fn read_settings(
    launcher: Launcher,
    app: &Path,
    variables: &Variables,
) -> Result<(Vec<(String, ServiceSettings)>, Vec<String>), LaunchError> {
    match launcher {
        Launcher::Compose => compose::read_settings(app, variables).await,
        Launcher::Process => Ok((process::read_settings(app)?, Vec::new())),
    }
}

/// The launcher for which the folder `app` has a file. Compose comes first.
pub fn launcher_for(app: &Path) -> Option<Launcher> {
    match compose::FILE_NAMES.iter().any(|name| app.join(name).exists()) {
        true => Some(Launcher::Compose),
        false => app.join("Procfile").exists().then_some(Launcher::Process),
    }
}

enum Either<C, P> {
    Compose(C),
    Process(P),
}

/// An app that one of the launchers has built.
pub(crate) struct Built {
    services: Option<Either<Arc<compose::Built>, Arc<process::Built>>>,
    suite_runner: Option<SuiteRunner>,
}

impl Built {
    /// Starts a deployment with no data. It does not wait for the app's health.
    pub(crate) async fn launch(&self, variables: &Variables) -> Result<Running, LaunchError> {
        Ok(Running(match &self.services {
            Some(Either::Compose(built)) => {
                Either::Compose(compose::start(built, variables).await?)
            }
            Some(Either::Process(built)) => Either::Process(built.start(variables)?),
            None => return Err(LaunchError::Machine("the contract has no service".into())),
        }))
    }

    pub fn has_processes(&self) -> bool {
        matches!(self.services, Some(Either::Process(_)))
    }

    pub fn suite_runner(&self) -> Option<&SuiteRunner> {
        self.suite_runner.as_ref()
    }
}

/// One live deployment.
pub(crate) struct Running(Either<compose::Running, process::Running>);

/// Makes the same call on either launcher's deployment.
macro_rules! either {
    ($running:expr, $it:ident => $call:expr) => {
        match &$running.0 {
            Either::Compose($it) => $call,
            Either::Process($it) => $call,
        }
    };
}

impl Running {
    /// Where a service listens: on 127.0.0.1, at a port that is stable over restarts. The
    /// database's address is direct, not through the relay.
    pub fn address(&self, service: &str, port: u16) -> Option<SocketAddr> {
        match &self.0 {
            Either::Compose(it) => it.address(&Service { name: service.to_owned(), port }),
            Either::Process(it) => it.address(service),
        }
    }

    pub fn settings(&self, service: &str) -> Option<&ServiceSettings> {
        either!(self, it => it.settings(service))
    }

    /// The way to the SQLite files of a service.
    pub fn sqlite_helper(&self, service: &str) -> Option<sqlite::Helper> {
        either!(self, it => it.sqlite_helper(service))
    }

    /// Those of these services that have ended by themselves.
    pub async fn ended(&self, services: &[String]) -> Result<Vec<Ended>, LaunchError> {
        match &self.0 {
            Either::Compose(it) => it.ended(services).await,
            Either::Process(it) => it.ended(services),
        }
    }

    pub fn relay(&self) -> Option<&Relay> {
        either!(self, it => it.relay())
    }

    pub fn stand_ins(&self) -> Option<&StandInServers> {
        either!(self, it => it.stand_in_servers())
    }
}

#[async_trait(?Send)]
impl Control for Running {
    async fn kill(&self, services: &[String]) -> Result<(), Halt> {
        Ok(either!(self, it => it.kill(services).await)?)
    }

    async fn revive(&self, services: &[String]) -> Result<(), Halt> {
        match &self.0 {
            Either::Compose(it) => Ok(it.revive(services).await?),
            Either::Process(it) => Ok(it.revive(services)?),
        }
    }

    async fn unfinished_setup(&self) -> Result<Option<String>, Halt> {
        let setup = &either!(self, it => it.spec()).setup;
        let ended = self.ended(setup).await?;
        let has_succeeded =
            |name: &&String| ended.iter().any(|it| it.service == **name && it.failure.is_none());
        Ok(setup.iter().find(|name| !has_succeeded(name)).cloned())
    }

    async fn mark_healthy(&self) -> Result<(), Halt> {
        match &self.0 {
            Either::Compose(it) => Ok(it.mark().await?),
            Either::Process(_) => Ok(()),
        }
    }

    async fn exits(&self) -> Result<Vec<String>, Halt> {
        let mut exits = match &self.0 {
            Either::Compose(it) => it.exits().await?,
            Either::Process(it) => it.exits(),
        };
        let setup = self.ended(&either!(self, it => it.spec()).setup).await?.into_iter();
        exits.extend(
            setup.filter_map(|it| Some(format!("service `{}` {}", it.service, it.failure?))),
        );
        Ok(exits)
    }

    async fn exec(&self, service: &str, command: &str, timeout: Duration) -> Result<String, Halt> {
        let Finished { ending, stdout, .. } =
            either!(self, it => it.exec(service, command, timeout).await)?;
        if ending.succeeded() {
            return Ok(stdout);
        }
        Err(LaunchError::app(format!("the command `{command}` in service `{service}` {ending}"))
            .into())
    }

    fn entrance(&self) -> Option<Entrance> {
        match &self.0 {
            Either::Compose(it) => it.entrance.clone(),
            Either::Process(it) => {
                let address = it.address(&it.spec().services.first()?.name)?;
                Some(Entrance { url: format!("http://{address}"), network: None })
            }
        }
    }

    async fn logs(&self) -> String {
        match &self.0 {
            Either::Compose(it) => it.logs().await,
            Either::Process(it) => it.logs(),
        }
    }
}

/// The entry point of `blindgate __helper ARGS...`: the jobs that need a process of their own.
pub fn helper_main(args: &[String]) -> ExitCode {
    let done = match args {
        [job] if job == janitor::JOB => janitor::main(),
        [job]
            if [sqlite::helper::JOB, sqlite::helper::JOB_IN_A_CONTAINER]
                .contains(&job.as_str()) =>
        {
            sqlite::helper::main(job)
        }
        _ => compose::helper_main(args),
    };
    let Err(error) = done else { return ExitCode::SUCCESS };
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{error}\n").as_bytes());
    ExitCode::FAILURE
}

/// Random hex digits, for names that must neither collide nor be guessed.
fn random_hex(bytes: usize) -> Result<String, LaunchError> {
    blindgate_base::random::hex(bytes).map_err(LaunchError::Machine)
}
