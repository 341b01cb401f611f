//! MySQL and MariaDB as a [`Store`].
//!
//! A restore deletes every row and inserts the copies, in one transaction and with no check of foreign
//! keys. A trigger cannot be switched off here, so each is dropped for that time and made again.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::rc::Rc;

use async_trait::async_trait;
use itertools::Itertools;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, OptsBuilder, Row, Value};

use super::{Access, Idle, LOCK_WAIT, Room, Store, no_connection, says};
use crate::app::{DatabaseError, Session, Sessions, Snapshot};

/// Statements are sent in batches of about this many bytes, well below any `max_allowed_packet`.
const BATCH: usize = 1 << 20;
/// An id of 0 stays 0, and a row that the app's own mode let in is let in again.
const SQL_MODE: &str = "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'";
const NO_SUCH_SESSION: u16 = 1094;

impl From<mysql_async::Error> for DatabaseError {
    fn from(error: mysql_async::Error) -> Self {
        match error {
            mysql_async::Error::Server(error) => match error.code {
                1205 => Self::Locked,
                // Too many connections, a shutdown, a deadlock, or a killed query or connection.
                1040 | 1053 | 1213 | 1317 | 1927 => no_connection(),
                _ => Self::Unfit(says(&error.message)),
            },
            // MySQL answers a user that it does not know with a method drawn at random, so this may just be
            // a refused login.
            mysql_async::Error::Driver(
                error @ (DriverError::UnknownAuthPlugin { .. }
                | DriverError::CleartextPluginDisabled
                | DriverError::MysqlOldPasswordDisabled),
            ) => Self::Unfit(format!("the login failed: {error}")),
            _ => no_connection(),
        }
    }
}

/// A MySQL or MariaDB server.
pub struct Server {
    address: SocketAddr,
    access: Access,
    idle: Idle<Conn>,
}

/// The statements that restore the rows, and the next `AUTO_INCREMENT` of each table that has one.
struct Dump {
    server: Rc<Server>,
    batches: Vec<String>,
    counters: HashMap<String, u64>,
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", quoted(schema), quoted(name))
}

impl Server {
    pub fn new(address: SocketAddr, access: Access) -> Self {
        Self { address, access, idle: Idle::default() }
    }

    async fn connect(&self) -> Result<Conn, DatabaseError> {
        let seconds = LOCK_WAIT.as_secs();
        let settings = [
            format!("{SQL_MODE}, time_zone = '+00:00', foreign_key_checks = 0, NAMES utf8mb4"),
            format!("SET lock_wait_timeout = {seconds}, innodb_lock_wait_timeout = {seconds}"),
            // MySQL would otherwise report each counter as it was up to a day ago.
            "SET autocommit = 1 /*!80000 , information_schema_stats_expiry = 0 */".to_owned(),
        ];
        let server = OptsBuilder::default()
            .ip_or_hostname(self.address.ip().to_string())
            .tcp_port(self.address.port())
            .prefer_socket(false)
            .init(settings.to_vec());
        self.access
            .connect(async |it| {
                Ok(Conn::new(server.clone().user(Some(&it.user)).pass(Some(&it.password))).await?)
            })
            .await
    }

    /// The condition that `column` names one of the app's databases.
    fn is_the_apps(&self, column: &str) -> String {
        match &self.access.name {
            Some(name) => format!("{column} = {}", Value::from(name).as_sql(false)),
            None => format!(
                "{column} NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
            ),
        }
    }

    async fn counters(&self, connection: &mut Conn) -> Result<HashMap<String, u64>, DatabaseError> {
        let query = format!(
            "SELECT table_schema, table_name, auto_increment FROM information_schema.tables \
             WHERE {} AND auto_increment IS NOT NULL",
            self.is_the_apps("table_schema")
        );
        let rows: Vec<(String, String, u64)> = connection.query(query).await?;
        Ok(rows.into_iter().map(|(schema, name, next)| (qualified(&schema, &name), next)).collect())
    }

    /// The statements that restore the rows of every table, and then those for MariaDB's sequences.
    async fn rows(&self, connection: &mut Conn) -> Result<Vec<String>, DatabaseError> {
        let query = format!(
            "SELECT table_schema, table_name, table_type, column_name \
             FROM information_schema.tables JOIN information_schema.columns USING (table_schema, table_name) \
             WHERE {} AND table_type <> 'VIEW' AND coalesce(generation_expression, '') = ''",
            self.is_the_apps("table_schema")
        );
        let columns: Vec<(String, String, String, String)> = connection.query(query).await?;
        let columns = columns.iter().map(|(schema, name, kind, column)| {
            ((qualified(schema, name), kind == "SEQUENCE"), quoted(column))
        });
        let (mut statements, mut sequences, mut room) =
            (vec!["BEGIN".to_owned()], Vec::new(), Room::new());
        connection.query_drop("START TRANSACTION WITH CONSISTENT SNAPSHOT").await?;
        for ((table, is_sequence), columns) in columns.into_group_map().into_iter().sorted() {
            if is_sequence {
                let query = format!("SELECT next_not_cached_value FROM {table}");
                let next: Option<i64> = connection.query_first(query).await?;
                sequences
                    .extend(next.map(|next| format!("ALTER SEQUENCE {table} RESTART WITH {next}")));
                continue;
            }
            let columns = columns.join(",");
            statements.push(format!("DELETE FROM {table}"));
            // The binary protocol gives a float exactly.
            let mut rows =
                connection.exec_iter(format!("SELECT {columns} FROM {table}"), ()).await?;
            let mut values = Vec::new();
            while let Some(row) = rows.next().await? {
                let row =
                    format!("({})", Row::unwrap(row).iter().map(|it| it.as_sql(false)).format(","));
                room.spend(row.len())?;
                values.push(row);
            }
            let inserts = in_batches(values, ",").into_iter();
            statements
                .extend(inserts.map(|it| format!("INSERT INTO {table} ({columns}) VALUES {it}")));
        }
        connection.query_drop("COMMIT").await?;
        Ok([statements, vec!["COMMIT".to_owned()], sequences].concat())
    }

    /// The statements that drop every trigger, and those that make them again.
    async fn triggers(&self, connection: &mut Conn) -> Result<[Vec<String>; 2], DatabaseError> {
        let query = format!(
            "SELECT trigger_schema, trigger_name FROM information_schema.triggers WHERE {} ORDER BY action_order",
            self.is_the_apps("trigger_schema")
        );
        let (mut drops, mut makes) = (Vec::new(), Vec::new());
        for (schema, name) in connection.query::<(String, String), _>(query).await? {
            let name = qualified(&schema, &name);
            let shown: Option<Row> =
                connection.query_first(format!("SHOW CREATE TRIGGER {name}")).await?;
            let text = |at: usize| shown.as_ref()?.get_opt::<String, _>(at)?.ok();
            let Some((mode, statement)) = text(1).zip(text(2)) else { continue };
            drops.push(format!("DROP TRIGGER IF EXISTS {name}"));
            let context = format!("USE {}; SET sql_mode = '{mode}'", quoted(&schema));
            makes.extend([context, statement, SQL_MODE.to_owned()]);
        }
        Ok([drops, makes])
    }
}

/// Joins the texts into as few as fit [`BATCH`].
fn in_batches(texts: Vec<String>, separator: &str) -> Vec<String> {
    let join = |batch: String, next: String| match batch.len() + next.len() < BATCH {
        true => Ok(batch + separator + &next),
        false => Err((batch, next)),
    };
    texts.into_iter().coalesce(join).collect()
}

#[async_trait(?Send)]
impl Store for Server {
    async fn take_snapshot(self: Rc<Self>) -> Result<Box<dyn Snapshot>, DatabaseError> {
        let take = async |connection: &mut Conn| {
            let [drops, makes] = self.triggers(connection).await?;
            let batches = [drops, in_batches(self.rows(connection).await?, ";"), makes].concat();
            Ok((batches, self.counters(connection).await?))
        };
        let (batches, counters) = self.idle.with(self.connect(), take).await?;
        Ok(Box::new(Dump { server: self, batches, counters }))
    }

    fn sessions(&self) -> Option<&dyn Sessions> {
        Some(self)
    }
}

#[async_trait(?Send)]
impl Snapshot for Dump {
    async fn restore(&self) -> Result<(), DatabaseError> {
        let restore = async |connection: &mut Conn| {
            for batch in &self.batches {
                connection.query_drop(batch).await?;
            }
            // To alter a table is slow, so only the counters that have moved are set back.
            for (table, now) in self.server.counters(connection).await? {
                let next = self.counters.get(&table).copied().unwrap_or(1);
                if next != now {
                    connection
                        .query_drop(format!("ALTER TABLE {table} AUTO_INCREMENT = {next}"))
                        .await?;
                }
            }
            Ok(())
        };
        self.server.idle.with(self.server.connect(), restore).await
    }
}

#[async_trait(?Send)]
impl Sessions for Server {
    /// A user without the right to end other users' sessions is not shown them either.
    async fn list(&self) -> Result<Vec<Session>, DatabaseError> {
        let query = format!(
            "SELECT id FROM information_schema.processlist WHERE id <> connection_id() AND {}",
            self.is_the_apps("db")
        );
        let session = |id: u64| Session { id: id as i32, can_be_ended: true };
        self.idle.with(self.connect(), async |it| Ok(it.query_map(query, session).await?)).await
    }

    async fn end(&self, id: i32) -> Result<bool, DatabaseError> {
        let end = async |connection: &mut Conn| match connection
            .query_drop(format!("KILL {id}"))
            .await
        {
            Err(mysql_async::Error::Server(error)) if error.code == NO_SUCH_SESSION => Ok(false),
            other => Ok(other.map(|()| true)?),
        };
        self.idle.with(self.connect(), end).await
    }
}
