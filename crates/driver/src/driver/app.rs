//! Brings an app to the point at which it can be played against.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blindgate_base::failure::Halt;
use blindgate_contract::history::Reply;
use blindgate_contract::{Contract, Deployment, Variables};

use super::{Driver, Identities, PAUSE, ROOM, Wire, blame};
use crate::launch::{Built, Cache, Running, Service, Spec};
use crate::live::http::Client;
use crate::live::sql::SqlQuery;
use crate::live::within;

#[allow(clippy::large_enum_variant, reason = "a run has few of these")]
pub enum App {
    Launched(Built, Running),
    Remote(Remote),
}

/// An app that someone else runs.
#[derive(Clone, Debug)]
pub struct Remote {
    /// One for each service of the contract, or one for all.
    pub services: Vec<SocketAddr>,
    pub database: Option<SocketAddr>,
}

pub fn spec(Contract { deployment, build, .. }: &Contract, app: &Path, cache: Cache) -> Spec {
    let service = |name: &String, port| Service { name: name.clone(), port };
    Spec {
        app: app.to_owned(),
        compose_files: deployment.compose.clone(),
        services: deployment.services.iter().map(|(name, it)| service(name, it.port)).collect(),
        workers: deployment.workers.clone(),
        stand_ins: deployment.stand_ins.clone(),
        images: build.images.clone(),
        database: deployment.database.as_ref().map(|it| service(&it.service, it.port)),
        relay: deployment.has_relay(),
        start_timeout: deployment.seconds.start,
        cache,
    }
}

pub(super) fn random_hex() -> Result<String, Halt> {
    blindgate_base::random::hex(16).map_err(Halt::Machine)
}

/// The contract's variables, with a new value for each secret.
pub fn secrets(deployment: &Deployment) -> Result<Variables, Halt> {
    let secrets = deployment.secrets.iter().map(|name| Ok((name.clone(), random_hex()?)));
    deployment.variables.clone().into_iter().map(Ok).chain(secrets).collect()
}

impl App {
    pub async fn start(built: &Built, variables: &Variables) -> Result<Self, Halt> {
        Ok(Self::Launched(built.clone(), built.start(variables).await?))
    }

    pub(super) fn clients(&self, deployment: &Deployment) -> Vec<Client> {
        let addresses: Vec<SocketAddr> = match self {
            Self::Launched(_, running) => {
                deployment.services.keys().filter_map(|name| running.address(name)).collect()
            }
            Self::Remote(remote) => {
                remote.services.iter().copied().cycle().take(deployment.services.len()).collect()
            }
        };
        addresses.into_iter().map(Client::new).collect()
    }

    pub(super) fn running(&self) -> Result<&Running, Halt> {
        match self {
            Self::Launched(_, running) => Ok(running),
            Self::Remote(_) => Err(Halt::Machine(
                "this needs control of the app, which --url does not give".to_owned(),
            )),
        }
    }
}

impl<'a> Driver<'a> {
    /// Waits for the app's health.
    pub async fn new(
        contract: &'a Contract,
        invariants: &[SqlQuery],
        app: App,
        variables: Variables,
    ) -> Result<Self, Halt> {
        let mut driver = Self {
            contract,
            invariants: invariants.into(),
            clients: app.clients(&contract.deployment),
            identities: Identities::new(&contract.deployment, &variables, random_hex()?),
            app,
            variables,
            reader: tokio::sync::Mutex::default(),
            start_rows: RefCell::default(),
            epoch: Instant::now(),
            shaky_until: Cell::default(),
            quiet_at: Cell::default(),
            shown_at: Cell::default(),
            haste: Cell::default(),
            logged_in_at: Cell::default(),
            room: Cell::new(ROOM),
            usual: RefCell::default(),
            requests: Cell::default(),
            missed_races: Cell::default(),
            lag_turn: Cell::default(),
        };
        if let Some(what) = driver.await_health().await? {
            // No hidden request has been sent, so these logs are the builder's to read.
            return Err(Halt::App { what, output: driver.logs().await });
        }
        driver.epoch = Instant::now();
        driver.steady();
        Ok(driver)
    }

    /// What went wrong, if not every process reports healthy in time.
    pub(super) async fn await_health(&self) -> Result<Option<String>, Halt> {
        let deployment = &self.contract.deployment;
        let last = RefCell::new(String::new());
        let healthy_below = if deployment.health.is_some() { 300 } else { 500 };
        let all = async {
            let mut next_look = Instant::now();
            for (name, client) in deployment.services.keys().zip(&self.clients) {
                client.forget_connections();
                loop {
                    let request =
                        Wire::get(deployment.health.as_deref().unwrap_or("/")).request()?;
                    let talk = async {
                        Some(
                            client
                                .exchange(client.connect().await?, request, 1 << 16, false)
                                .await
                                .0,
                        )
                    };
                    last.replace(format!("{name} gave {}", Reply::TimedOut));
                    match tokio::time::timeout(deployment.seconds.answer, talk)
                        .await
                        .unwrap_or(Some(Reply::TimedOut))
                    {
                        Some(Reply::Answer(response))
                            if (200..healthy_below).contains(&response.status) =>
                        {
                            break;
                        }
                        reply => {
                            last.replace(format!("{name} gave {}", reply.unwrap_or(Reply::Lost)))
                        }
                    };
                    if next_look.elapsed() > Duration::from_secs(1) {
                        next_look = Instant::now();
                        if let Some(exits) = self.exits().await? {
                            return Ok(Some(exits));
                        }
                    }
                    tokio::time::sleep(2 * PAUSE).await;
                }
            }
            if let App::Launched(_, running) = &self.app {
                running.mark().await?;
            }
            Ok::<_, Halt>(None)
        };
        within(deployment.seconds.start, all).await.unwrap_or_else(|late| {
            blame(
                late,
                Some(format!(
                    "not healthy within {:?}: {}",
                    deployment.seconds.start,
                    last.borrow()
                )),
            )
        })
    }

    /// The services that have exited by themselves, in words.
    pub async fn exits(&self) -> Result<Option<String>, Halt> {
        let App::Launched(_, running) = &self.app else { return Ok(None) };
        Ok(Some(running.exits().await?.join("; ")).filter(|exits| !exits.is_empty()))
    }

    /// For the verifier's owner alone, once a hidden request has been sent.
    pub async fn logs(&self) -> String {
        match &self.app {
            App::Launched(_, running) => running.logs().await,
            App::Remote(_) => String::new(),
        }
    }

    pub fn has_control(&self) -> bool {
        matches!(self.app, App::Launched(..))
    }

    pub fn sibling(&self) -> Option<Sibling> {
        let App::Launched(built, _) = &self.app else { return None };
        let (variables, usual) = (self.variables.clone(), self.usual.borrow().clone());
        Some(Sibling { built: built.clone(), variables, epoch: self.epoch, usual })
    }
}

/// What any thread needs to start another deployment of a player's build, on the same clock.
#[derive(Clone)]
pub struct Sibling {
    built: Built,
    variables: Variables,
    epoch: Instant,
    usual: HashMap<Arc<str>, Duration>,
}

impl Sibling {
    pub async fn start<'a>(
        &self,
        contract: &'a Contract,
        sql: &[SqlQuery],
    ) -> Result<Driver<'a>, Halt> {
        self.start_with(contract, sql, &Variables::new()).await
    }

    /// With the contract's production variables exported, if it has such a mode.
    pub async fn start_in_production<'a>(
        &self,
        contract: &'a Contract,
    ) -> Result<Option<Driver<'a>>, Halt> {
        let Some(production) = &contract.deployment.production else { return Ok(None) };
        match self.start_with(contract, &[], &production.variables).await {
            // The first deployment has seen hidden requests by now, and may have left word.
            Err(Halt::App { what, .. }) => Err(Halt::App {
                what: format!("in production mode: {what}"),
                output: String::new(),
            }),
            started => started.map(Some),
        }
    }

    async fn start_with<'a>(
        &self,
        contract: &'a Contract,
        invariants: &[SqlQuery],
        extra: &Variables,
    ) -> Result<Driver<'a>, Halt> {
        let variables: Variables =
            self.variables.clone().into_iter().chain(extra.clone()).collect();
        let app = App::start(&self.built, &variables).await?;
        let mut driver = Driver::new(contract, invariants, app, variables).await?;
        (driver.epoch, driver.usual) = (self.epoch, self.usual.clone().into());
        driver.steady();
        Ok(driver)
    }
}
