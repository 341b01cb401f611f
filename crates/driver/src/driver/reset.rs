//! Brings the app back to its first state, in the way that the contract names.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::Reset;
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::history::Exchange;
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;

use super::login::log_in;
use super::{Client, Driver, PAUSE, health};
use crate::app::DatabaseError;
use crate::timeout::within;

/// Where a reset leaves the sessions alone, a token is used for this long.
const SESSION: Duration = Duration::from_secs(60);

impl Driver<'_> {
    /// Resets the app, and logs the callers in. Returns the exchange, if a request did the reset.
    pub async fn reset(&mut self) -> Result<Option<Exchange>, Halt> {
        let deployment = &self.client.contract.deployment;
        self.timing().await_results().await;
        let (mut exchange, mut tokens) = (None, None);
        match &deployment.reset {
            Reset::Operation { id, caller, tokens: pointer } => {
                let done = exchange.insert(by_request(&self.client, id, caller.as_deref()).await?);
                let body = done.response().and_then(|response| response.json());
                tokens =
                    body.zip(pointer.as_ref()).and_then(|(body, pointer)| body.pointer(pointer));
            }
            Reset::Command { service, run } => {
                self.timing().settle().await;
                self.client.control()?.exec(service, run, deployment.seconds.start).await?;
            }
            Reset::Snapshot(_) => restore(&self.client).await?,
            Reset::Relaunch(_) => self.relaunch().await?,
            Reset::Namespace(_) | Reset::Never => {}
        }
        self.client.identities.new_world(tokens);
        let keeps_sessions = matches!(deployment.reset, Reset::Namespace(_) | Reset::Never);
        let logged_in_at = self.client.identities.logged_in_at.get();
        if !keeps_sessions || logged_in_at.is_none_or(|at| self.timing().now() > at + SESSION) {
            log_in(&self.client).await?;
        }
        self.views.clear(&self.client).await?;
        self.timing().all_landed();
        Ok(exchange)
    }

    /// Starts the deployment anew, with no data.
    pub async fn relaunch(&mut self) -> Result<(), Halt> {
        let Self { client, recipe, .. } = self;
        client.control()?;
        client.app = recipe.build.start(&client.contract.deployment, &recipe.variables).await?;
        if let Some(what) = health::wait(client).await? {
            return Err(Halt::App { what, output: String::new() });
        }
        client.timing.end_pause();
        Ok(())
    }
}

/// Restores the snapshot, once the database can be reached.
async fn restore(client: &Client<'_>) -> Result<(), Halt> {
    let failed = |why: &str| {
        Halt::Machine(format!("the database's snapshot cannot be taken or restored: {why}"))
    };
    let snapshot =
        client.app.snapshot().ok_or_else(|| failed("give its address with --database"))?;
    client.timing.settle().await;
    let tries = async {
        loop {
            match snapshot.restore().await {
                Ok(()) => return Ok(()),
                Err(DatabaseError::Silent(_)) => tokio::time::sleep(PAUSE).await,
                Err(DatabaseError::Unfit(why) | DatabaseError::Invariant(_, why)) => {
                    return Err(failed(&why));
                }
            }
        }
    };
    let done = within(client.contract.deployment.seconds.start, tries).await;
    done.unwrap_or_else(|| {
        Err(failed("the database is out of reach, or a transaction of the app holds a lock"))
    })
}

/// Sends the reset, again for as long as the contract excuses its failure.
async fn by_request(
    client: &Client<'_>,
    operation: &str,
    caller: Option<&str>,
) -> Result<Exchange, Halt> {
    if caller.is_some() && client.identities.logged_in_at.get().is_none() {
        log_in(client).await?;
    }
    let who = caller.map_or(Caller::Nobody, |caller| Caller::Named(caller.into()));
    // Whichever process takes the reset, the others must know of it.
    let process = client.requests() as usize % client.processes();
    let ask = Ask { call: Call::new(&operation.into(), who), process };
    loop {
        // A reset is only ever sent when nothing is in flight, an unanswered reset included.
        client.timing.settle().await;
        let exchange = client.ask(&ask, &Ids::default()).await?;
        if !exchange.excused {
            return Ok(exchange);
        }
    }
}
