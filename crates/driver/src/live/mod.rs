//! A real app as an [`App`]: HTTP and databases over sockets, with whatever its launcher offers.

pub(crate) mod http;
mod last_byte;
mod reader;
mod valve;

use std::net::SocketAddr;
use std::rc::Rc;

use async_trait::async_trait;
use blindgate_base::failure::Halt;
use blindgate_base::process::SuiteRun;
use blindgate_contract::history::Reply;
use blindgate_contract::{Database, Deployment, Variables};
use futures_util::future::try_join_all;

use self::http::Client;
use self::last_byte::Racers;
use self::reader::Reader;
use crate::app::{
    self, App, Build, Control, DatabaseError, EarlierRaces, Relay, Request, Sessions, Snapshot,
    StandIns, Suite, Suites,
};
use crate::launch::{Built, Running, ServiceSettings, SuiteRunner};
use crate::store::{self, Access, Store, sqlite};

/// An app that somebody else runs. To start it is only to connect to it.
#[derive(Clone, Debug)]
pub struct Remote {
    /// One address for each service of the contract, or one for all.
    pub services: Vec<SocketAddr>,
    /// The addresses of the contract's database servers, in its order, as far as they were given.
    pub databases: Vec<SocketAddr>,
}

struct LiveApp<'a> {
    /// For each database of the contract, the gate's own way to it, if it has one.
    stores: Vec<(&'a Database, Option<Rc<dyn Store>>)>,
    /// None for an app that somebody else runs.
    running: Option<Running>,
    /// One for each service of the contract.
    clients: Vec<Client>,
    racers: Racers,
    reader: Option<Reader<'a>>,
}

impl<'a> LiveApp<'a> {
    /// `address` says where a database's server listens.
    fn new(
        deployment: &'a Deployment,
        variables: &Variables,
        services: impl Iterator<Item = SocketAddr>,
        address: impl Fn(&Database) -> Option<SocketAddr>,
        running: Option<&Running>,
    ) -> Self {
        let unknown = ServiceSettings { environment: variables.clone(), ..Default::default() };
        let store = |database: &Database| {
            let settings =
                running.and_then(|it| it.settings(&database.service)).unwrap_or(&unknown);
            if let Some(file) = &database.file {
                let helper = running?.sqlite_helper(&database.service)?;
                return Some(
                    Rc::new(sqlite::File { helper, path: settings.expanded(file).into() }) as _,
                );
            }
            // The gate tries no login that the contract does not call for.
            let has_login =
                deployment.is_restored() || database.login.is_some() || database.reader.is_some();
            let address = address(database).filter(|_| has_login)?;
            store::of_server(&database.kind(), address, Access::new(database, variables, settings))
        };
        let mut with_views = deployment.databases.iter().filter(|it| !it.views.is_empty());
        Self {
            stores: deployment.databases.iter().map(|it| (it, store(it))).collect(),
            running: None,
            clients: services.map(Client::new).collect(),
            racers: Racers::new(deployment),
            reader: with_views.find_map(|it| Reader::new(address(it)?, it, variables)),
        }
    }
}

#[async_trait(?Send)]
impl Build for Remote {
    async fn start<'a>(
        &self,
        deployment: &'a Deployment,
        variables: &Variables,
    ) -> Result<Box<dyn App + 'a>, Halt> {
        let services = self.services.iter().copied().cycle().take(deployment.services.len());
        let address = |database: &Database| {
            let index = deployment.servers().position(|it| it.service == database.service)?;
            self.databases.get(index).copied()
        };
        Ok(Box::new(LiveApp::new(deployment, variables, services, address, None)))
    }
}

#[async_trait(?Send)]
impl Build for Built {
    async fn start<'a>(
        &self,
        deployment: &'a Deployment,
        variables: &Variables,
    ) -> Result<Box<dyn App + 'a>, Halt> {
        let running = self.launch(variables).await?;
        let services =
            deployment.services.iter().filter_map(|(name, it)| running.address(name, it.port));
        let address = |it: &Database| running.address(&it.service, it.port);
        let app = LiveApp::new(deployment, variables, services, address, Some(&running));
        Ok(Box::new(LiveApp { running: Some(running), ..app }))
    }

    fn runs_as_processes(&self) -> bool {
        self.has_processes()
    }

    fn suites(&self) -> Option<&dyn Suites> {
        Some(self.suite_runner()?)
    }
}

#[async_trait(?Send)]
impl Suites for SuiteRunner {
    async fn run(&self, suite: &Suite<'_>) -> Result<SuiteRun, Halt> {
        Ok(SuiteRunner::run(self, suite).await?)
    }
}

#[async_trait(?Send)]
impl App for LiveApp<'_> {
    async fn send(&self, request: Request) -> (Reply, usize) {
        let lined_up = request.racer.and_then(|racer| self.racers.connection(racer));
        self.clients[request.process].send(lined_up, request).await
    }

    async fn line_up(&self, processes: &[usize]) {
        self.racers.line_up(processes.iter().map(|process| &self.clients[*process])).await;
    }

    async fn release_racers(&self, earlier: EarlierRaces) -> bool {
        self.racers.release(earlier).await
    }

    fn forget_connections(&self) {
        self.clients.iter().for_each(Client::forget_connections);
    }

    fn control(&self) -> Option<&dyn Control> {
        Some(self.running.as_ref()?)
    }

    fn relay(&self) -> Option<&dyn Relay> {
        Some(self.running.as_ref()?.relay()?)
    }

    fn stand_ins(&self) -> Option<&dyn StandIns> {
        Some(self.running.as_ref()?.stand_ins()?)
    }

    fn reader(&self) -> Option<&dyn app::Reader> {
        Some(self.reader.as_ref()?)
    }

    fn sessions(&self, service: &str) -> Option<&dyn Sessions> {
        let mut stores = self.stores.iter().filter(|(it, _)| it.service == service);
        stores.find_map(|(_, store)| store.as_ref()?.sessions())
    }

    async fn take_snapshot(&self) -> Result<Vec<Box<dyn Snapshot>>, DatabaseError> {
        let take = async |(database, store): &(&Database, Option<Rc<dyn Store>>)| {
            let named =
                |why: &str| DatabaseError::Unfit(format!("in `{}`, {why}", database.service));
            let remedy = match database.file {
                Some(_) => "the SQLite file is out of reach with --url; let the gate start the app",
                None => "the database's address is not known; give it with --database",
            };
            store.clone().ok_or_else(|| named(remedy))?.take_snapshot().await.map_err(|error| {
                match error {
                    DatabaseError::Unfit(why) => named(&why),
                    other => other,
                }
            })
        };
        try_join_all(self.stores.iter().map(take)).await
    }
}
