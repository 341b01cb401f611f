//! Plays steps against one deployment of an app, and records what happened.
//!
//! [`Client`] sends requests as the contract's callers, and [`Timing`] knows when the contract excuses
//! what. [`race`], [`fault`] and [`Views`] build on those two. A [`Driver`] holds them together from
//! the deployment's start, through its resets.

mod client;
pub mod fault;
mod health;
mod identities;
mod login;
mod pages;
pub mod race;
mod request;
mod reset;
mod signature;
mod timing;
mod views;
mod windows;

use std::sync::Arc;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::{Contract, Variables};
use tokio::time::Instant;

pub use client::Client;
pub use identities::Identities;
pub use request::Wire;
pub use timing::Timing;
pub use views::Views;
pub use windows::EarlyReads;

use self::timing::Latencies;
use crate::app::{Build, SqlQuery};
use crate::host::Host;

/// How long to rest before something is tried again.
const PAUSE: Duration = Duration::from_millis(10);

/// One healthy deployment, and the means to play against it.
pub struct Driver<'a> {
    pub client: Client<'a>,
    pub views: Views,
    recipe: Recipe,
}

/// All that it takes to start a deployment, on any thread.
#[derive(Clone)]
pub struct Recipe {
    host: Arc<dyn Host>,
    build: Arc<dyn Build>,
    variables: Variables,
    invariants: Arc<[SqlQuery]>,
    /// A further deployment of a run shares the first one's clock, and knows its latencies.
    inherited: Option<(Instant, Latencies)>,
}

impl Recipe {
    pub fn new(
        host: Arc<dyn Host>,
        build: Arc<dyn Build>,
        variables: Variables,
        invariants: Vec<SqlQuery>,
    ) -> Self {
        Self { host, build, variables, invariants: invariants.into(), inherited: None }
    }

    /// Starts a deployment, and waits for its health.
    pub async fn start<'a>(&self, contract: &'a Contract) -> Result<Driver<'a>, Halt> {
        let app = self.build.start(&contract.deployment, &self.variables).await?;
        let mut client = Client::new(contract, self.host.clone(), app, &self.variables)?;
        if let Some(what) = health::wait(&client).await? {
            // This deployment has had no hidden request. A caller that starts it after another one
            // has had some must drop `output`.
            return Err(Halt::App { what, output: client.logs().await });
        }
        let (epoch, latencies) =
            self.inherited.clone().unwrap_or_else(|| (Instant::now(), Latencies::default()));
        client.timing = Timing::new(&contract.deployment, epoch, latencies);
        client.timing.end_pause();
        Ok(Driver { client, views: Views::new(self.invariants.clone()), recipe: self.clone() })
    }

    /// Starts a deployment in production mode, if the contract has one.
    pub async fn start_in_production<'a>(
        &self,
        contract: &'a Contract,
    ) -> Result<Option<Driver<'a>>, Halt> {
        let Some(production) = &contract.deployment.production else { return Ok(None) };
        let mut recipe = Self { invariants: Arc::default(), ..self.clone() };
        recipe.variables.extend(production.variables.clone());
        match recipe.start(contract).await {
            // The first deployment has seen hidden requests by now, and may have left word of them
            // for this one to print.
            Err(Halt::App { what, .. }) => Err(Halt::App {
                what: format!("in production mode: {what}"),
                output: String::new(),
            }),
            started => started.map(Some),
        }
    }
}

impl<'a> Driver<'a> {
    pub fn timing(&self) -> &Timing<'a> {
        &self.client.timing
    }

    /// The recipe for a further deployment of the same build. None if the gate did not start this one.
    pub fn sibling(&self) -> Option<Recipe> {
        let inherited = Some(self.timing().inheritance());
        self.client.has_control().then(|| Recipe { inherited, ..self.recipe.clone() })
    }
}

/// For `map_err` on an order to the relay.
fn relay_failed(error: std::io::Error) -> Halt {
    Halt::Machine(format!("the relay failed: {error}"))
}

/// For `map_err` on an order to the stand-ins.
fn stand_ins_failed(error: std::io::Error) -> Halt {
    Halt::Machine(format!("the stand-ins failed: {error}"))
}
