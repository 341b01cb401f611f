//! Reaches the app's databases beside the app, to copy and restore their contents and to end sessions.
//!
//! Each kind of database has a module that implements [`Store`]. A store connects when it is first
//! used, and again after any error.

mod credentials;
mod mysql;
pub mod postgresql;
mod redis;
pub mod sqlite;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use blindgate_base::text::clip;
use blindgate_contract::DatabaseKind;
use tokio::sync::Mutex;

use crate::app::{DatabaseError, Sessions, Snapshot};

pub use credentials::{Access, Credentials};

/// The most bytes of one database that a snapshot holds.
const MAX_BYTES: usize = 64 << 20;
/// How long a restore waits for a lock that the app holds.
const LOCK_WAIT: Duration = Duration::from_secs(2);
/// The name by which the gate tells its own sessions from the app's.
const SESSION_NAME: &str = "blindgate";

/// One of the app's databases.
#[async_trait(?Send)]
pub trait Store {
    async fn take_snapshot(self: Rc<Self>) -> Result<Box<dyn Snapshot>, DatabaseError>;

    /// None for a database that has no server.
    fn sessions(&self) -> Option<&dyn Sessions>;
}

/// The store for a database server, if the gate speaks its protocol.
pub fn of_server(
    kind: &DatabaseKind,
    address: SocketAddr,
    access: Access,
) -> Option<Rc<dyn Store>> {
    Some(match kind {
        DatabaseKind::PostgreSql => Rc::new(postgresql::Server::new(address, access)),
        DatabaseKind::MySql => Rc::new(mysql::Server::new(address, access)),
        DatabaseKind::Redis => Rc::new(redis::Server::new(address, access)),
        DatabaseKind::Sqlite | DatabaseKind::Other(_) => return None,
    })
}

/// A connection that is kept between uses, unless a use has failed or was cancelled.
pub struct Idle<C>(Mutex<Option<C>>);

impl<C> Default for Idle<C> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<C> Idle<C> {
    pub async fn with<T>(
        &self,
        connect: impl Future<Output = Result<C, DatabaseError>>,
        work: impl AsyncFnOnce(&mut C) -> Result<T, DatabaseError>,
    ) -> Result<T, DatabaseError> {
        let mut idle = self.0.lock().await;
        let mut connection = match idle.take() {
            Some(connection) => connection,
            None => connect.await?,
        };
        let done = work(&mut connection).await?;
        *idle = Some(connection);
        Ok(done)
    }
}

/// What is left of [`MAX_BYTES`] while a snapshot is taken.
struct Room(usize);

impl Room {
    fn new() -> Self {
        Self(MAX_BYTES)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), DatabaseError> {
        let too_large = || {
            let limit = MAX_BYTES >> 20;
            DatabaseError::Unfit(format!(
                "its contents are larger than the gate's limit of {limit} MiB"
            ))
        };
        self.0 = self.0.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

fn says(message: &str) -> String {
    format!("the database says: {}", clip(message, 200))
}

fn no_connection() -> DatabaseError {
    DatabaseError::Silent("no connection to the database".to_owned())
}
