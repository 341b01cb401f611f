//! Brings the app back to its first state, in the way that the contract names.

use std::time::Duration;

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::history::Exchange;
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use blindgate_contract::{Reset, Restore};
use futures_util::future::try_join_all;
use itertools::Itertools;

use super::login::{Logins, forget_accounts, log_in, sign_up};
use super::{Client, Driver, PAUSE, health};
use crate::app::{DatabaseError, Snapshot};
use crate::timeout::within;

/// The copies of one deployment's databases.
pub(super) struct Snapshots {
    /// From when the app was ready and the callers had signed up.
    signed_up: Vec<Box<dyn Snapshot>>,
    /// The same with the sessions of these logins. To restore it saves logging in again, which is slow
    /// on purpose and often rate-limited.
    logged_in: Option<(Logins, Vec<Box<dyn Snapshot>>)>,
}

impl Driver<'_> {
    /// Resets the app, and sees to it that the callers are signed up and logged in. Returns the exchange,
    /// if a request did the reset.
    pub async fn reset(&mut self) -> Result<Option<Exchange>, Halt> {
        let deployment = &self.client.contract.deployment;
        self.timing().await_results().await;
        self.client.planted.as_ref().inspect(|it| it.note_reset());
        let (mut exchange, mut tokens) = (None, None);
        match &deployment.reset {
            Reset::Operation { id, caller, tokens: pointer } => {
                let done = exchange.insert(by_request(&self.client, id, caller.as_deref()).await?);
                let body = done.response().and_then(|response| response.json());
                tokens =
                    body.zip(pointer.as_ref()).and_then(|(body, pointer)| body.pointer(pointer));
                forget_accounts(&self.client);
            }
            Reset::Command { service, run } => {
                self.timing().settle().await;
                self.client.control()?.exec(service, run, deployment.seconds.start).await?;
                forget_accounts(&self.client);
            }
            Reset::Snapshot(_) => self.restore().await?,
            Reset::Relaunch(_) => self.relaunch().await?,
            Reset::Namespace(_) | Reset::Never => {}
        }
        self.client.identities.new_world(tokens);
        sign_up(&self.client).await?;
        if self.client.identities.logins.get().is_none_or(|it| it.are_old(self.timing().now())) {
            log_in(&self.client).await?;
            self.keep_logins().await?;
        }
        self.views.clear(&self.client).await?;
        self.timing().all_landed();
        Ok(exchange)
    }

    /// Starts the deployment anew, with no data.
    pub async fn relaunch(&mut self) -> Result<(), Halt> {
        let Self { client, recipe, .. } = self;
        client.control()?;
        check_exits(client).await?;
        self.snapshots = None;
        client.app = recipe.build.start(&client.contract.deployment, &recipe.variables).await?;
        forget_accounts(client);
        await_health(client).await
    }

    /// While this is on, each reset by a snapshot is a new start of the whole deployment.
    pub fn distrust_snapshots(&mut self, is_on: bool) {
        self.distrusts_snapshots = is_on;
    }

    /// How the latest reset brought the snapshot back. None if the data was new then, or the app is not
    /// reset by a snapshot.
    pub fn restored_by(&self) -> Option<Restore> {
        self.restored_by
    }

    /// How the next reset will bring the snapshot back, if the app is reset by one.
    pub fn restore_needed(&self) -> Option<Restore> {
        let Reset::Snapshot(least) = self.client.contract.deployment.reset else { return None };
        Some(least.max(*lock(&self.recipe.restore)))
    }

    /// The usual time that it has taken to put the data back.
    pub fn median_restore(&self) -> Option<Duration> {
        let times = lock(&self.recipe.restore_times);
        times.iter().sorted().nth(times.len() / 2).copied()
    }

    /// Has every deployment of the run restore with at least this much from now on.
    pub fn raise_restore(&self, to: Restore) {
        let mut needed = lock(&self.recipe.restore);
        *needed = to.max(*needed);
    }

    /// Restores the snapshot, or takes it if the deployment has none yet.
    async fn restore(&mut self) -> Result<(), Halt> {
        self.timing().settle().await;
        let is_useless =
            self.distrusts_snapshots || self.restore_needed() == Some(Restore::Relaunch);
        if self.snapshots.is_some() && is_useless {
            self.relaunch().await?;
        }
        let (client, needed) = (&self.client, self.restore_needed());
        let Some(Snapshots { signed_up, logged_in }) = &self.snapshots else {
            sign_up(client).await?;
            let signed_up = persist(client, async || client.app.take_snapshot().await)
                .await?
                .map_err(failed)?;
            (self.snapshots, self.restored_by) =
                (Some(Snapshots { signed_up, logged_in: None }), None);
            return Ok(());
        };
        let is_current = |logins: Logins| {
            client.identities.logins.get() == Some(logins) && !logins.are_old(client.timing.now())
        };
        let logged_in = logged_in
            .as_ref()
            .filter(|(logins, _)| is_current(*logins) && needed == Some(Restore::Data));
        let snapshots = logged_in.map_or(signed_up, |(_, snapshots)| snapshots);
        let restore = async || try_join_all(snapshots.iter().map(|it| it.restore())).await;
        let began = client.timing.now();
        let restored = persist(client, restore).await?;
        lock(&self.recipe.restore_times).push(client.timing.now() - began);
        match restored {
            // A transaction that the app has left open ends with its process.
            Err(DatabaseError::Locked) if client.has_control() => {
                stop(client).await?;
                start(client).await?;
                if persist(client, restore).await?.is_err() {
                    self.raise_restore(Restore::Relaunch);
                    return Box::pin(self.restore()).await;
                }
                self.raise_restore(Restore::Restart);
            }
            done => _ = done.map_err(failed)?,
        }
        self.restored_by = self.restore_needed().map(|it| it.min(Restore::Restart));
        if self.restored_by == Some(Restore::Restart) {
            stop(client).await?;
            // A job of the app's may have written since. An SQLite file is reached only while its app runs.
            if client.contract.deployment.databases.iter().all(|it| it.file.is_none()) {
                persist(client, restore).await?.map_err(failed)?;
            }
            start(client).await?;
        }
        if logged_in.is_none() || self.restored_by == Some(Restore::Restart) {
            self.client.identities.logins.take();
        }
        Ok(())
    }

    /// Takes a second snapshot just after a login, if the tokens will outlast a restore.
    async fn keep_logins(&mut self) -> Result<(), Halt> {
        let (client, is_enough) = (&self.client, self.restore_needed() == Some(Restore::Data));
        let mut callers = client.contract.deployment.callers.keys();
        let logins = client
            .identities
            .logins
            .get()
            .filter(|_| is_enough && callers.all(|it| client.identities.token(it).is_some()));
        if let (Some(snapshots), Some(logins)) = (&mut self.snapshots, logins) {
            let taken = persist(client, async || client.app.take_snapshot().await).await?;
            snapshots.logged_in = Some((logins, taken.map_err(failed)?));
        }
        Ok(())
    }
}

fn failed(why: DatabaseError) -> Halt {
    Halt::Machine(format!("the snapshot cannot be taken or restored: {why}"))
}

/// Does `work` on the databases, and again for as long as they are out of reach.
async fn persist<T>(
    client: &Client<'_>,
    work: impl AsyncFn() -> Result<T, DatabaseError>,
) -> Result<Result<T, DatabaseError>, Halt> {
    let mut latest = DatabaseError::Silent("no answer from the database in time".to_owned());
    let tries = async {
        loop {
            match work().await {
                Err(error @ DatabaseError::Silent(_)) => latest = error,
                done => return done,
            }
            if let Some(exits) = client.exits().await.ok().flatten() {
                return Err(DatabaseError::Silent(exits));
            }
            tokio::time::sleep(PAUSE).await;
        }
    };
    match within(client.contract.deployment.seconds.start, tries).await {
        Some(Err(DatabaseError::Silent(what))) => Err(Halt::App { what, output: String::new() }),
        done => Ok(done.unwrap_or(Err(latest))),
    }
}

/// Call this before processes are replaced, or an exit of theirs would be forgiven.
async fn check_exits(client: &Client<'_>) -> Result<(), Halt> {
    client.exits().await?.map_or(Ok(()), |what| Err(Halt::App { what, output: String::new() }))
}

/// Kills the app's own processes, which empties their memory.
async fn stop(client: &Client<'_>) -> Result<(), Halt> {
    check_exits(client).await?;
    client.control()?.kill(&client.contract.deployment.processes().cloned().collect_vec()).await
}

async fn start(client: &Client<'_>) -> Result<(), Halt> {
    client
        .control()?
        .revive(&client.contract.deployment.processes().cloned().collect_vec())
        .await?;
    await_health(client).await
}

async fn await_health(client: &Client<'_>) -> Result<(), Halt> {
    if let Some(what) = health::wait(client).await? {
        return Err(Halt::App { what, output: String::new() });
    }
    client.timing.end_pause();
    Ok(())
}

/// Sends the reset, again for as long as the contract excuses its failure.
async fn by_request(
    client: &Client<'_>,
    operation: &str,
    caller: Option<&str>,
) -> Result<Exchange, Halt> {
    if caller.is_some() && client.identities.logins.get().is_none() {
        sign_up(client).await?;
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
