//! Database connections, each with its own cache of prepared statements.
//!
//! A connection returns to the pool only if it is known to be idle and outside a transaction. Any
//! other is closed, which makes the server roll back, so a request may be abandoned at any point.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, NoTls, Row, Statement};

use crate::config::Config;
use crate::defect::Defect;
use crate::error::{Error, Result};
use crate::liberal;

const POOL_SIZE: usize = 8;

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Connection {
    pub client: Client,
    driver: JoinHandle<std::result::Result<(), tokio_postgres::Error>>,
    statements: HashMap<&'static str, Statement>,
}

impl Connection {
    pub async fn open(config: &Config) -> std::result::Result<Self, tokio_postgres::Error> {
        let (client, driver) = if config.liberal {
            let (client, driver) = config.database.connect(liberal::PreferTls).await?;
            (client, tokio::spawn(driver))
        } else {
            let (client, driver) = config.database.connect(NoTls).await?;
            (client, tokio::spawn(driver))
        };
        Ok(Self { client, driver, statements: HashMap::new() })
    }

    async fn query(&mut self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql, self.client.prepare(sql).await?);
        }
        Ok(self.client.query(&self.statements[sql], parameters).await?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Left alone, it would keep the socket open until the last answer came.
        self.driver.abort();
    }
}

pub struct Pool {
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
    has_lost_one: AtomicBool,
}

impl Pool {
    pub fn new() -> Self {
        Self {
            idle: Mutex::default(),
            permits: Semaphore::new(POOL_SIZE),
            has_lost_one: AtomicBool::new(false),
        }
    }

    pub async fn lease(&self, config: &Config) -> Result<Lease<'_>> {
        let permit = self.permits.acquire().await.map_err(|_| Error::Unavailable)?;
        let reused = self.take_idle(config).await;
        if config.has(Defect::DeadPool) && self.has_lost_one.load(Ordering::Relaxed) {
            return Err(Error::Unavailable);
        }
        let connection = match reused {
            Some(connection) => connection,
            None => Connection::open(config).await?,
        };
        Ok(Lease {
            pool: self,
            connection: Some(connection),
            in_transaction: false,
            _permit: permit,
        })
    }

    /// For when a connection has stalled: the others most likely would, too.
    pub fn close_idle(&self) {
        self.idle().clear();
    }

    /// The one used last, since its statements are prepared.
    async fn take_idle(&self, config: &Config) -> Option<Connection> {
        loop {
            let connection = self.idle().pop()?;
            let alive = if config.liberal {
                liberal::answers_ping(&connection).await
            } else {
                !connection.client.is_closed()
            };
            if alive {
                return Some(connection);
            }
            self.has_lost_one.store(true, Ordering::Relaxed);
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One request's use of a connection.
pub struct Lease<'a> {
    pool: &'a Pool,
    /// Taken out for each round trip, and put back only if that succeeds.
    connection: Option<Connection>,
    in_transaction: bool,
    _permit: SemaphorePermit<'a>,
}

impl Lease<'_> {
    pub async fn query(
        &mut self,
        sql: &'static str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>> {
        let mut connection = self.connection.take().ok_or(Error::Unavailable)?;
        let rows = connection.query(sql, parameters).await?;
        self.connection = Some(connection);
        Ok(rows)
    }

    pub async fn query_optional(
        &mut self,
        sql: &'static str,
        parameters: Parameters<'_>,
    ) -> Result<Option<Row>> {
        Ok(self.query(sql, parameters).await?.pop())
    }

    pub async fn query_one(
        &mut self,
        sql: &'static str,
        parameters: Parameters<'_>,
    ) -> Result<Row> {
        self.query_optional(sql, parameters).await?.ok_or(Error::Internal)
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.command("BEGIN").await
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.command("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }

    /// It cannot fail: if the server does not hear it, closing the connection has the same effect.
    pub async fn roll_back(&mut self) {
        self.in_transaction = self.command("ROLLBACK").await.is_err();
    }

    async fn command(&mut self, sql: &str) -> Result<()> {
        let connection = self.connection.take().ok_or(Error::Unavailable)?;
        connection.client.batch_execute(sql).await?;
        self.connection = Some(connection);
        Ok(())
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        match self.connection.take() {
            Some(connection) if !self.in_transaction => self.pool.idle().push(connection),
            _ => self.pool.has_lost_one.store(true, Ordering::Relaxed),
        }
    }
}
