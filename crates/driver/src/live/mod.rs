//! A real app as an [`App`]: HTTP and PostgreSQL over sockets, with whatever its launcher offers.

mod http;
mod last_byte;
mod snapshot;
mod sql;
mod valve;

use std::net::SocketAddr;

use async_trait::async_trait;
use blindgate_base::failure::Halt;
use blindgate_base::process::SuiteRun;
use blindgate_contract::history::Reply;
use blindgate_contract::{Deployment, Variables};

use self::http::Client;
use self::last_byte::Racers;
use self::sql::Reader;
use crate::app::{
    App, Build, Control, Database, EarlierRaces, Relay, Request, Snapshot, StandIns, Suite, Suites,
};
use crate::launch::{Built, Running, SuiteRunner};

/// An app that somebody else runs. To start it is only to connect to it.
#[derive(Clone, Debug)]
pub struct Remote {
    /// One address for each service of the contract, or one for all.
    pub services: Vec<SocketAddr>,
    pub database: Option<SocketAddr>,
}

struct LiveApp<'a> {
    /// None for an app that somebody else runs.
    running: Option<Running>,
    /// One for each service of the contract.
    clients: Vec<Client>,
    racers: Racers,
    reader: Option<Reader<'a>>,
    snapshot: Option<snapshot::Postgres>,
}

#[async_trait(?Send)]
impl Build for Remote {
    async fn start<'a>(
        &self,
        deployment: &'a Deployment,
        variables: &Variables,
    ) -> Result<Box<dyn App + 'a>, Halt> {
        let services = self.services.iter().copied().cycle().take(deployment.services.len());
        Ok(Box::new(LiveApp {
            running: None,
            clients: services.map(Client::new).collect(),
            racers: Racers::new(deployment),
            snapshot: self
                .database
                .and_then(|address| snapshot::Postgres::new(address, deployment, variables)),
            reader: self.database.and_then(|address| Reader::new(address, deployment, variables)),
        }))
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
        let services = deployment.services.keys().filter_map(|name| running.address(name));
        let database = deployment.database.as_ref().and_then(|it| running.address(&it.service));
        Ok(Box::new(LiveApp {
            clients: services.map(Client::new).collect(),
            racers: Racers::new(deployment),
            snapshot: database
                .and_then(|address| snapshot::Postgres::new(address, deployment, variables)),
            reader: database.and_then(|address| Reader::new(address, deployment, variables)),
            running: Some(running),
        }))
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
        let client = &self.clients[request.process];
        let connection = match request.racer.and_then(|racer| self.racers.connection(racer)) {
            None => client.connect().await,
            lined_up => lined_up,
        };
        match connection {
            Some(connection) => client.exchange(connection, request).await,
            None => (Reply::Lost, 0),
        }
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

    fn database(&self) -> Option<&dyn Database> {
        Some(self.reader.as_ref()?)
    }

    fn snapshot(&self) -> Option<&dyn Snapshot> {
        Some(self.snapshot.as_ref()?)
    }
}
