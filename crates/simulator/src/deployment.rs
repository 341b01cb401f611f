//! One simulated deployment as an `App`: a process for each service, and a database.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use blindgate_base::failure::{Halt, lock};
use blindgate_contract::history::Reply;
use blindgate_contract::{Deployment, Response, Variables};
use blindgate_driver::app::{
    App, Control, DatabaseError, EarlierRaces, Relay, Request, Sessions, Snapshot,
};
use serde_json::json;

use crate::chance::{Chance, Mishap};
use crate::database::{Contents, Database, SERVICE};
use crate::program::HANG_UP;
use crate::program::{Life, Process, Program};

/// What all deployments of a simulation share.
pub struct Shared {
    pub program: Box<dyn Program>,
    pub chance: Arc<Chance>,
    /// A line for each request so far.
    pub requests: Mutex<Vec<String>>,
    /// How many races in a row miss before one overlaps.
    pub misses_before_overlap: AtomicU32,
    /// The mishaps that have happened.
    pub mishaps: Mutex<Vec<Mishap>>,
}

impl Shared {
    pub fn is_disk_full(&self) -> bool {
        lock(&self.mishaps).contains(&Mishap::FullDisk)
    }
}

/// A running deployment in memory.
pub struct SimulatedApp<'a> {
    shared: Arc<Shared>,
    deployment: &'a Deployment,
    variables: Variables,
    database: Arc<Database>,
    has_been_reset: Cell<bool>,
    /// One for each service of the contract.
    processes: RefCell<Vec<Arc<Process>>>,
}

impl<'a> SimulatedApp<'a> {
    pub async fn start(
        shared: Arc<Shared>,
        deployment: &'a Deployment,
        variables: Variables,
    ) -> Self {
        let database = Arc::new(Database::new(shared.chance.clone()));
        let app = Self {
            shared,
            deployment,
            variables,
            database,
            processes: RefCell::default(),
            has_been_reset: Cell::default(),
        };
        for _ in &deployment.services {
            let process = app.start_process().await;
            app.processes.borrow_mut().push(process);
        }
        app
    }

    async fn start_process(&self) -> Arc<Process> {
        let process = Process::new(self.variables.clone(), self.database.clone());
        if self.shared.program.start(&process).await.is_err() {
            process.exit(1);
        }
        process.into()
    }

    /// The indexes of those of `services` that speak HTTP.
    fn indexes(&self, services: &[String]) -> Vec<usize> {
        services.iter().filter_map(|name| self.deployment.services.get_index_of(name)).collect()
    }
}

#[async_trait(?Send)]
impl App for SimulatedApp<'_> {
    async fn send(&self, Request { process, http, .. }: Request) -> (Reply, usize) {
        let (shared, process) = (self.shared.clone(), self.processes.borrow()[process].clone());
        let mishap = {
            let mut requests = lock(&shared.requests);
            requests.push(format!("{} {} {:?}", http.method(), http.uri(), http.body()));
            // A further deployment that dies as it starts fails no app, since the machine may be too small.
            let is_starting = requests.len() > 1 && !self.has_been_reset.get();
            self.has_been_reset.set(self.has_been_reset.get() || http.uri() == "/reset");
            shared
                .chance
                .mishap_at(requests.len() - 1)
                .filter(|it| *it != Mishap::Crash || !is_starting || http.uri() != "/health")
        };
        shared.chance.latency().await;
        // A process that is dead cannot crash.
        lock(&shared.mishaps)
            .extend(mishap.filter(|it| *it != Mishap::Crash || process.life() == Life::Running));
        match mishap {
            Some(Mishap::LostRequest) => return (Reply::Lost, 0),
            Some(Mishap::Stall) => std::future::pending().await,
            Some(Mishap::Crash) if process.life() == Life::Running => process.exit(139),
            _ if shared.is_disk_full() => {
                return (Reply::Answer(Response::of_json(500, json!({}))), 2);
            }
            _ => {}
        }
        // As in a real server, the work goes on even if the gate stops waiting for it.
        let serving = tokio::spawn(async move {
            let mut life = process.life.subscribe();
            tokio::select! {
                biased;
                _ = life.wait_for(|life| *life != Life::Running) => None,
                answer = shared.program.serve(&process, &http) => Some(answer),
            }
        });
        // A panic of the program is a panic of the test.
        let answer =
            serving.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        match answer.filter(|_| mishap != Some(Mishap::LostAnswer)) {
            Some(Ok(answer)) if answer == HANG_UP => (Reply::Lost, 0),
            Some(answer) => {
                let answer = answer.unwrap_or((503, json!({"error": "unavailable"})));
                self.shared.program.delivered(&answer);
                let (status, body) = answer;
                let size = body.to_string().len();
                let etag = body["etag"].as_str().and_then(|it| it.parse().ok());
                let mut response = Response::of_json(status, body);
                response.headers.extend(etag.map(|it: http::HeaderValue| (http::header::ETAG, it)));
                (Reply::Answer(response), size)
            }
            None => (Reply::Lost, 0),
        }
    }

    /// Every request takes time to arrive, so those that are sent together overlap anyway.
    async fn line_up(&self, _: &[usize]) {}

    async fn release_racers(&self, earlier: EarlierRaces) -> bool {
        earlier.misses >= self.shared.misses_before_overlap.load(Ordering::Relaxed)
    }

    fn control(&self) -> Option<&dyn Control> {
        Some(self)
    }

    fn relay(&self) -> Option<&dyn Relay> {
        self.deployment.has_relay().then_some(&*self.database)
    }

    fn sessions(&self, service: &str) -> Option<&dyn Sessions> {
        (service == SERVICE && self.deployment.can_end_sessions()).then_some(&*self.database)
    }

    async fn take_snapshot(&self) -> Result<Vec<Box<dyn Snapshot>>, DatabaseError> {
        let shared = self.shared.clone();
        self.has_been_reset.set(true);
        Ok(vec![Box::new(Contents::of(&self.database, move |it| shared.program.restored(it)))])
    }
}

#[async_trait(?Send)]
impl Control for SimulatedApp<'_> {
    async fn kill(&self, services: &[String]) -> Result<(), Halt> {
        self.database.note_a_fault();
        for index in self.indexes(services) {
            self.processes.borrow()[index].life.send_replace(Life::Killed);
        }
        if services.iter().any(|it| it == SERVICE) {
            self.database.close_all();
        }
        self.shared.chance.latency().await;
        Ok(())
    }

    async fn revive(&self, services: &[String]) -> Result<(), Halt> {
        for index in self.indexes(services) {
            let process = self.start_process().await;
            self.processes.borrow_mut()[index] = process;
        }
        Ok(())
    }

    /// Nothing restarts by itself here, so there is nothing to excuse.
    async fn mark_healthy(&self) -> Result<(), Halt> {
        Ok(())
    }

    async fn exits(&self) -> Result<Vec<String>, Halt> {
        let exit = |(name, process): (&String, &Arc<Process>)| match process.life() {
            Life::Exited(code) => Some(format!("service `{name}` exited with code {code}")),
            Life::Running | Life::Killed => None,
        };
        Ok(self
            .deployment
            .services
            .keys()
            .zip(&*self.processes.borrow())
            .filter_map(exit)
            .collect())
    }

    async fn exec(&self, _: &str, _: &str, _: Duration) -> Result<String, Halt> {
        Err(Halt::Machine("a simulated app runs no commands".to_owned()))
    }

    async fn logs(&self) -> String {
        String::new()
    }
}
