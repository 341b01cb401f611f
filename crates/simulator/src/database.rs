//! A database in memory with serializable transactions, and the relay before it.
//!
//! Its whole content is one JSON value. Each statement is one round trip, which takes time both ways.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use blindgate_base::failure::lock;
use blindgate_driver::app::{self, DatabaseError, Held, Session, Side, Snapshot};
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, oneshot, watch};

use crate::chance::Chance;

/// The name that a simulated contract must give its database's service.
pub const SERVICE: &str = "db";

/// The database of one deployment. It is also its own relay.
pub struct Database {
    pub(crate) chance: Arc<Chance>,
    pub(crate) made: tokio::time::Instant,
    /// Held by the one transaction that may write.
    writer: Arc<tokio::sync::Mutex<()>>,
    state: Mutex<State>,
    /// The receipt of the round trip that the relay holds.
    held: watch::Sender<Option<Held>>,
}

#[derive(Default)]
struct State {
    committed: Value,
    /// The pids of the open connections.
    open: BTreeSet<i32>,
    latest_pid: i32,
    is_out_of_reach: bool,
    has_met_a_fault: bool,
    /// The round trip to hold.
    armed: Option<(usize, Side)>,
    /// The round trips since the relay was armed.
    trips: usize,
    /// Lets the held round trip go on. To drop it cuts that connection.
    forward: Option<oneshot::Sender<()>>,
}

/// The connection to the database is gone. An open transaction is rolled back.
#[derive(Debug)]
pub struct Disconnected;

/// A program's connection to its database.
pub struct Connection {
    database: Arc<Database>,
    pid: i32,
    is_relayed: bool,
    /// The open transaction: its copy of the data, and the right to write.
    transaction: Option<(Value, OwnedMutexGuard<()>)>,
}

impl Database {
    pub fn new(chance: Arc<Chance>) -> Self {
        Self {
            chance,
            made: tokio::time::Instant::now(),
            writer: Arc::default(),
            state: Mutex::default(),
            held: watch::Sender::new(None),
        }
    }

    pub fn connect(self: &Arc<Self>, is_relayed: bool) -> Result<Connection, Disconnected> {
        let mut state = lock(&self.state);
        if state.is_out_of_reach {
            return Err(Disconnected);
        }
        state.latest_pid += 1;
        let pid = state.latest_pid;
        state.open.insert(pid);
        Ok(Connection { database: self.clone(), pid, is_relayed, transaction: None })
    }

    pub fn note_a_fault(&self) {
        lock(&self.state).has_met_a_fault = true;
    }

    pub fn has_met_a_fault(&self) -> bool {
        lock(&self.state).has_met_a_fault
    }

    /// Closes every connection, as the death of the server does. Returns how many there were.
    pub fn close_all(&self) -> usize {
        std::mem::take(&mut lock(&self.state).open).len()
    }

    /// Disarms the relay, and returns the means to forward what it held.
    fn disarm(&self) -> Option<oneshot::Sender<()>> {
        self.held.send_replace(None);
        let mut state = lock(&self.state);
        state.armed = None;
        state.forward.take()
    }
}

impl Connection {
    /// Reads the data, as the open transaction sees it or else as it is committed.
    pub async fn read(&mut self) -> Result<Value, Disconnected> {
        let trip = self.request().await?;
        let data = match &self.transaction {
            Some((data, _)) => data.clone(),
            None => lock(&self.database.state).committed.clone(),
        };
        self.pass(trip, Side::Reply).await.map(|()| data)
    }

    /// Changes the data in one statement. Outside a transaction it commits at once.
    pub async fn write(&mut self, change: impl FnOnce(&mut Value)) -> Result<(), Disconnected> {
        let trip = self.request().await?;
        match &mut self.transaction {
            Some((data, _)) => change(data),
            None => {
                let _writer = self.database.writer.lock().await;
                change(&mut lock(&self.database.state).committed);
            }
        }
        self.pass(trip, Side::Reply).await
    }

    /// Begins a transaction, once no other is open.
    pub async fn begin(&mut self) -> Result<(), Disconnected> {
        let trip = self.request().await?;
        let writer = self.database.writer.clone().lock_owned().await;
        self.transaction = Some((lock(&self.database.state).committed.clone(), writer));
        self.pass(trip, Side::Reply).await
    }

    pub async fn commit(&mut self) -> Result<(), Disconnected> {
        let trip = self.request().await?;
        if let Some((data, _writer)) = self.transaction.take() {
            lock(&self.database.state).committed = data;
        }
        self.pass(trip, Side::Reply).await
    }

    /// Takes a statement to the database. Returns the number of its round trip, if the relay saw it.
    async fn request(&self) -> Result<Option<usize>, Disconnected> {
        let trip = self.is_relayed.then(|| {
            let mut state = lock(&self.database.state);
            state.trips += 1;
            state.trips
        });
        self.pass(trip, Side::Request).await.map(|()| trip)
    }

    /// Carries one side of a round trip, and stands still if that is the one to be held.
    async fn pass(&self, trip: Option<usize>, side: Side) -> Result<(), Disconnected> {
        let Database { chance, state, held, .. } = &*self.database;
        chance.latency().await;
        let is_held =
            lock(state).armed.take_if(|armed| Some(*armed) == trip.map(|it| (it, side))).is_some();
        if is_held {
            let (forward, forwarded) = oneshot::channel();
            lock(state).forward = Some(forward);
            let in_transaction = self.transaction.is_some();
            held.send_replace(Some(Held {
                service: SERVICE.to_owned(),
                session: self.pid,
                in_transaction,
            }));
            forwarded.await.map_err(|_| Disconnected)?;
        }
        lock(state).open.contains(&self.pid).then_some(()).ok_or(Disconnected)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.database.state).open.remove(&self.pid);
    }
}

#[async_trait(?Send)]
impl app::Relay for Database {
    async fn arm(&self, trip: usize, side: Side) -> io::Result<()> {
        self.release().await?;
        let mut state = lock(&self.state);
        (state.armed, state.trips) = (Some((trip, side)), 0);
        Ok(())
    }

    async fn held(&self, wait: Duration) -> io::Result<Option<Held>> {
        let mut held = self.held.subscribe();
        let held = tokio::time::timeout(wait, held.wait_for(Option::is_some)).await;
        Ok(held.ok().and_then(|held| held.ok()?.clone()))
    }

    async fn release(&self) -> io::Result<usize> {
        _ = self.disarm().map(|forward| forward.send(()));
        Ok(lock(&self.state).trips)
    }

    async fn cut(&self) -> io::Result<bool> {
        self.note_a_fault();
        Ok(self.disarm().is_some())
    }

    async fn outage(&self, on: bool) -> io::Result<usize> {
        self.note_a_fault();
        lock(&self.state).is_out_of_reach = on;
        self.disarm();
        Ok(if on { self.close_all() } else { 0 })
    }

    async fn sessions(&self, _: &str) -> io::Result<Vec<i32>> {
        Ok(lock(&self.state).open.iter().copied().collect())
    }
}

#[async_trait(?Send)]
impl app::Sessions for Database {
    async fn list(&self) -> Result<Vec<Session>, DatabaseError> {
        Ok(lock(&self.state)
            .open
            .iter()
            .map(|id| Session { id: *id, can_be_ended: true })
            .collect())
    }

    async fn end(&self, id: i32) -> Result<bool, DatabaseError> {
        self.note_a_fault();
        Ok(lock(&self.state).open.remove(&id))
    }
}

/// The committed data of a database at one moment.
pub struct Contents {
    database: Arc<Database>,
    data: Value,
    /// Is told of the data that a restore replaces.
    on_restore: Box<dyn Fn(&Value)>,
}

impl Contents {
    pub fn of(database: &Arc<Database>, on_restore: impl Fn(&Value) + 'static) -> Self {
        let data = lock(&database.state).committed.clone();
        Self { database: database.clone(), data, on_restore: Box::new(on_restore) }
    }
}

#[async_trait(?Send)]
impl Snapshot for Contents {
    async fn restore(&self) -> Result<(), DatabaseError> {
        self.database.chance.latency().await;
        let writer =
            tokio::time::timeout(Duration::from_secs(2), self.database.writer.lock()).await;
        let _writer = writer.map_err(|_| DatabaseError::Locked)?;
        let replaced =
            std::mem::replace(&mut lock(&self.database.state).committed, self.data.clone());
        (self.on_restore)(&replaced);
        Ok(())
    }
}
