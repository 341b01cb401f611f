//! Plays steps against one deployment of an app, and records what happened.
//!
//! [`Client`] sends requests as the contract's callers, and [`Timing`] knows when the contract excuses
//! what. [`race`], [`fault`] and [`Views`] build on those two. A [`Driver`] holds them together from
//! the deployment's start, through its resets.

mod body;
mod client;
mod credentials;
pub mod fault;
mod health;
mod identities;
mod login;
mod pages;
pub mod race;
mod rate_limit;
mod request;
mod reset;
mod signature;
mod styles;
mod timing;
mod traffic;
mod views;
mod windows;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::{Contract, Restore, Variables, Varying};
use tokio::time::Instant;

pub use client::Client;
pub use identities::Identities;
pub use request::Wire;
pub use timing::Timing;
pub use traffic::TrafficDefect;
pub use views::Views;
pub use windows::EarlyReads;

use self::reset::Snapshots;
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
    /// None until the first reset by a snapshot.
    snapshots: Option<Snapshots>,
    /// How the latest reset brought the snapshot back. None if the data was new then.
    restored_by: Option<Restore>,
    distrusts_snapshots: bool,
    /// A deployment of the reference app. It is started when it is first needed.
    reference: Option<Box<Driver<'a>>>,
}

/// What all deployments of a run have found out about the reference app.
#[derive(Default)]
pub struct ReferenceHabits {
    pub varying: Varying,
    /// The operations and places that have stayed the same over many plays, and over a new start.
    pub steady: BTreeSet<(Arc<str>, String)>,
}

/// All that it takes to start a deployment, on any thread.
#[derive(Clone)]
pub struct Recipe {
    host: Arc<dyn Host>,
    build: Arc<dyn Build>,
    variables: Variables,
    invariants: Arc<[SqlQuery]>,
    /// How much a restore has been seen to need. All deployments of a run share it.
    restore: Arc<Mutex<Restore>>,
    /// How long each restore of theirs took.
    restore_times: Arc<Mutex<Vec<Duration>>>,
    waits_out_429: bool,
    defect: Option<TrafficDefect>,
    /// The build and the variables of the app that this one is compared with.
    reference: Option<(Arc<dyn Build>, Variables)>,
    habits: Arc<Mutex<ReferenceHabits>>,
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
        let (invariants, restore) = (invariants.into(), Arc::new(Mutex::new(Restore::Data)));
        Self {
            host,
            build,
            variables,
            invariants,
            restore,
            restore_times: Arc::default(),
            waits_out_429: false,
            defect: None,
            reference: None,
            habits: Arc::default(),
            inherited: None,
        }
    }

    /// The same, with a 429 waited out and its request sent again, or else passed on like any answer.
    pub fn waiting_out_429(self, waits_out_429: bool) -> Self {
        Self { waits_out_429, ..self }
    }

    /// The same, with this defect planted in its traffic.
    pub fn planting(self, defect: Option<TrafficDefect>) -> Self {
        Self { defect, ..self }
    }

    /// The same, with each deployment having one of this reference app beside it.
    pub fn compared_with(self, build: Arc<dyn Build>, variables: Variables) -> Self {
        Self { reference: Some((build, variables)), ..self }
    }

    /// Starts a deployment, and waits for its health.
    pub async fn start<'a>(&self, contract: &'a Contract) -> Result<Driver<'a>, Halt> {
        let app = self.build.start(&contract.deployment, &self.variables).await?;
        let mut client = Client::new(contract, self.host.clone(), app, &self.variables)?;
        client.waits_out_429 = self.waits_out_429;
        client.planted = self.defect.map(traffic::Planted::new);
        if let Some(what) = health::wait(&client).await? {
            // This deployment has had no hidden request. A caller that starts it after another one
            // has had some must drop `output`.
            return Err(Halt::App { what, output: client.logs().await });
        }
        let (epoch, latencies) =
            self.inherited.clone().unwrap_or_else(|| (Instant::now(), Latencies::default()));
        client.timing = Timing::new(&contract.deployment, epoch, latencies);
        client.timing.end_pause();
        let (views, recipe) = (Views::new(self.invariants.clone()), self.clone());
        Ok(Driver {
            client,
            views,
            recipe,
            snapshots: None,
            restored_by: None,
            distrusts_snapshots: false,
            reference: None,
        })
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

    /// The reference app, if this one is compared with one.
    pub async fn reference(&mut self) -> Result<Option<&mut Self>, Halt> {
        if let (None, Some((build, variables))) = (&self.reference, self.recipe.reference.clone()) {
            let recipe = Recipe::new(self.recipe.host.clone(), build, variables, Vec::new());
            let recipe = recipe.waiting_out_429(self.recipe.waits_out_429);
            self.reference = Some(Box::new(recipe.start(self.client.contract).await?));
        }
        Ok(self.reference.as_deref_mut())
    }

    /// The variables that the app was started with.
    pub fn variables(&self) -> &Variables {
        &self.recipe.variables
    }

    pub fn reference_habits(&self) -> Arc<Mutex<ReferenceHabits>> {
        self.recipe.habits.clone()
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
