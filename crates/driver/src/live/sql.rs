//! The database, as the contract's read-only role sees it.

use std::net::SocketAddr;
use std::sync::Arc;

use blindgate_base::text::clip;
use blindgate_contract::{ColumnType, Database, Variables};
use itertools::Itertools;
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config, NoTls, Statement};

const MAX_ROWS: usize = 20_000;
const MAX_CHARACTERS: usize = 2 << 20;
/// The rows of a broken invariant that are fetched.
const SAMPLE: usize = 2;

/// A query that gives the rows that break a rule.
#[derive(Clone)]
pub struct SqlQuery {
    pub query: String,
    /// Where it begins in `hidden/invariants.sql`.
    pub line: usize,
}

pub struct Reader<'a> {
    database: &'a Database,
    invariants: Arc<[SqlQuery]>,
    client: Client,
    task: JoinHandle<()>,
    look: Option<Statement>,
}

pub struct Look {
    pub rows: Vec<Value>,
    pub breaches: Vec<Value>,
}

#[derive(Debug)]
pub enum Trouble {
    /// The database is out of reach, or not ready.
    Silent(String),
    /// The role or the views are not as the contract says.
    Unfit(String),
    /// The invariant with this index is at fault, not the app.
    Invariant(usize, String),
}

/// A session of someone other than the reader.
pub struct Session {
    pub pid: i32,
    pub role: String,
    pub superuser: bool,
}

impl From<tokio_postgres::Error> for Trouble {
    fn from(error: tokio_postgres::Error) -> Self {
        let passing =
            |code: &SqlState| ["08", "57", "53"].iter().any(|class| code.code().starts_with(class));
        match error.as_db_error() {
            Some(error) if !passing(error.code()) => {
                Self::Unfit(format!("the database says: {}", clip(error.message(), 200)))
            }
            _ => Self::Silent("no connection to the database".to_owned()),
        }
    }
}

impl<'a> Reader<'a> {
    pub async fn connect(
        address: SocketAddr,
        database: &'a Database,
        invariants: Arc<[SqlQuery]>,
        variables: &Variables,
    ) -> Result<Self, Trouble> {
        let mut config = Config::new();
        config.hostaddr(address.ip()).port(address.port()).dbname(&database.name);
        // The tables are tiny: planning the query anew, or compiling it, would take the most time.
        config.options(
            "-c jit=off -c plan_cache_mode=force_generic_plan -c default_transaction_read_only=on",
        );
        if let Some(reader) = &database.reader {
            config
                .user(&reader.role)
                .password(variables.get(&reader.password).map_or("", String::as_str));
        }
        let (client, connection) = config.connect(NoTls).await?;
        Ok(Self {
            database,
            invariants,
            client,
            task: tokio::spawn(async { _ = connection.await }),
            look: None,
        })
    }

    /// Every view and every invariant in one statement, and so of one state. `start` is the rows
    /// just after the reset; without it, the present rows stand in.
    pub async fn look(&mut self, start: Option<&[Value]>) -> Result<Look, Trouble> {
        let start = start.map(|rows| Value::from(rows).to_string());
        let whole = async {
            let statement = match &self.look {
                Some(statement) => statement.clone(),
                None => {
                    self.client.prepare_typed(&self.query(&self.invariants), &[Type::TEXT]).await?
                }
            };
            let row = self.client.query_one(&statement, &[&start]).await?;
            Ok::<_, Trouble>((statement, row))
        };
        let (statement, row) = match whole.await {
            // This message may quote an invariant, so it must not reach a card.
            Err(Trouble::Unfit(_)) => return Err(self.lay_blame(start).await),
            other => other?,
        };
        self.look = Some(statement);
        let json = |at| match row.try_get::<_, Option<&str>>(at) {
            Ok(None) => Some(Value::Null),
            text => serde_json::from_str(text.ok()??).ok(),
        };
        let mut rows = Vec::new();
        for (at, name) in self.database.views.keys().enumerate() {
            let view =
                json(at).filter(|rows| rows.as_array().is_some_and(|rows| rows.len() <= MAX_ROWS));
            rows.push(
                view.ok_or_else(|| Trouble::Unfit(format!("{name} is too long, or has no end")))?,
            );
        }
        let breaches = (rows.len()..row.len())
            .map(|at| json(at).unwrap_or_else(|| "very long rows".into()))
            .collect();
        Ok(Look { rows, breaches })
    }

    /// The views are at fault if they fail alone; else the first invariant that fails with them.
    async fn lay_blame(&self, start: Option<String>) -> Trouble {
        let alone = |invariants| {
            let (query, start) = (self.query(invariants), &start);
            async move {
                self.client
                    .query_typed(&query, &[(start, Type::TEXT)])
                    .await
                    .err()
                    .map(Trouble::from)
            }
        };
        if let Some(trouble) = alone(&[]).await {
            return trouble;
        }
        for (index, invariant) in self.invariants.iter().enumerate() {
            if let Some(Trouble::Unfit(problem)) = alone(std::slice::from_ref(invariant)).await {
                return Trouble::Invariant(index, problem);
            }
        }
        Trouble::Silent("a query on the views that fails now and then".to_owned())
    }

    fn query(&self, invariants: &[SqlQuery]) -> String {
        let mut tables = Vec::new();
        let mut columns = Vec::new();
        let as_json = |rows: &str| format!("(SELECT left({rows}::text, {MAX_CHARACTERS})");
        for (index, (view, fields)) in self.database.views.iter().enumerate() {
            let name = view.rsplit('.').next().unwrap_or(view);
            let kind = |kind: &ColumnType| match kind {
                ColumnType::Text => "text",
                ColumnType::Integer => "numeric",
                ColumnType::Boolean => "boolean",
            };
            let casts =
                fields.iter().map(|(field, of)| format!("\"{field}\"::{}", kind(of))).join(", ");
            let types =
                fields.iter().map(|(field, of)| format!("\"{field}\" {}", kind(of))).join(", ");
            tables.push(format!(
                "\"{name}\" AS MATERIALIZED (SELECT {casts} FROM {view} LIMIT {})",
                MAX_ROWS + 1
            ));
            tables.push(format!(
                "{name}_at_start AS (SELECT * FROM json_to_recordset($1::json -> {index}) AS row({types}) \
                 UNION ALL SELECT * FROM \"{name}\" WHERE $1 IS NULL)"
            ));
            columns.push(format!(
                "{} FROM \"{name}\" AS _row)",
                as_json("coalesce(json_agg(_row), '[]')")
            ));
        }
        for invariant in invariants {
            let rows = format!("SELECT * FROM ({}) AS _rule LIMIT {SAMPLE}", invariant.query);
            columns.push(format!("{} FROM ({rows}) AS _row)", as_json("json_agg(_row)")));
        }
        let with = if tables.is_empty() { "" } else { "WITH" };
        format!("{with} {} SELECT {}", tables.join(",\n"), columns.join(",\n"))
    }

    /// The sessions on the app's database.
    pub async fn sessions(&self) -> Result<Vec<Session>, Trouble> {
        let query = "SELECT pid, rolname::text, rolsuper FROM pg_stat_activity JOIN pg_roles ON usesysid = pg_roles.oid \
                     WHERE datname = current_database() AND rolname <> current_user";
        let session = |row: &tokio_postgres::Row| {
            Ok(Session { pid: row.try_get(0)?, role: row.try_get(1)?, superuser: row.try_get(2)? })
        };
        self.client.query_typed(query, &[]).await?.iter().map(session).collect()
    }

    /// `pg_terminate_backend`. True if there was such a session, and it got the signal.
    pub async fn terminate(&self, pid: i32) -> Result<bool, Trouble> {
        let rows = self
            .client
            .query_typed("SELECT pg_terminate_backend($1)", &[(&pid, Type::INT4)])
            .await?;
        Ok(rows.first().is_some_and(|row| row.try_get(0).unwrap_or(false)))
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
