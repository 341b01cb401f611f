//! Reads a PostgreSQL database as the contract's read-only role.

use std::net::SocketAddr;

use async_trait::async_trait;
use blindgate_contract::{ColumnType, Variables};
use itertools::Itertools;
use serde_json::Value;
use tokio_postgres::Statement;
use tokio_postgres::types::Type;

use crate::app::{self, DatabaseError, Look, SqlQuery};
use crate::store::postgresql::Client;
use crate::store::{Credentials, Idle};

const MAX_ROWS: usize = 20_000;
const MAX_CHARACTERS: usize = 2 << 20;
/// The rows of a broken invariant that are fetched.
const SAMPLE: usize = 2;

/// Reads the database as the contract's role. After any error, the next use connects anew.
pub struct Reader<'a> {
    address: SocketAddr,
    database: &'a blindgate_contract::Database,
    login: Credentials,
    idle: Idle<Connection<'a>>,
}

struct Connection<'a> {
    database: &'a blindgate_contract::Database,
    client: Client,
    look: Option<Statement>,
}

#[async_trait(?Send)]
impl app::Reader for Reader<'_> {
    async fn look(
        &self,
        invariants: &[SqlQuery],
        start: Option<&[Value]>,
    ) -> Result<Look, DatabaseError> {
        self.idle.with(self.connect(), async |it| it.look(invariants, start).await).await
    }
}

impl<'a> Reader<'a> {
    /// None if the contract names no role to read as.
    pub fn new(
        address: SocketAddr,
        database: &'a blindgate_contract::Database,
        variables: &Variables,
    ) -> Option<Self> {
        let login = Credentials::of(database.reader.as_ref()?, variables);
        Some(Self { address, database, login, idle: Idle::default() })
    }

    async fn connect(&self) -> Result<Connection<'a>, DatabaseError> {
        let Self { address, database, .. } = *self;
        // The tables are tiny: planning the query anew would take the most time.
        let options = "-c plan_cache_mode=force_generic_plan -c default_transaction_read_only=on";
        let name = database.name.as_deref().unwrap_or_default();
        let client = Client::connect(address, &self.login, name, options).await?;
        Ok(Connection { database, client, look: None })
    }
}

impl Connection<'_> {
    /// Every view and every invariant go in one statement, and so are of one state.
    async fn look(
        &mut self,
        invariants: &[SqlQuery],
        start: Option<&[Value]>,
    ) -> Result<Look, DatabaseError> {
        let start = start.map(|rows| Value::from(rows).to_string());
        let whole = async {
            let statement = match &self.look {
                Some(statement) => statement.clone(),
                None => self.client.prepare_typed(&self.query(invariants), &[Type::TEXT]).await?,
            };
            let row = self.client.query_one(&statement, &[&start]).await?;
            Ok::<_, DatabaseError>((statement, row))
        };
        let (statement, row) = match whole.await {
            // This message may quote an invariant, so it must not reach a card.
            Err(DatabaseError::Unfit(_)) => return Err(self.lay_blame(invariants, start).await),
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
            rows.push(view.ok_or_else(|| {
                DatabaseError::Unfit(format!("{name} is too long, or has no end"))
            })?);
        }
        let breaches = (rows.len()..row.len())
            .map(|at| json(at).unwrap_or_else(|| "very long rows".into()))
            .collect();
        Ok(Look { rows, breaches })
    }

    /// The views are at fault if they fail alone; else the first invariant that fails with them.
    async fn lay_blame(&self, invariants: &[SqlQuery], start: Option<String>) -> DatabaseError {
        let alone = |invariants| {
            let (query, start) = (self.query(invariants), &start);
            async move {
                self.client
                    .query_typed(&query, &[(start, Type::TEXT)])
                    .await
                    .err()
                    .map(DatabaseError::from)
            }
        };
        if let Some(error) = alone(&[]).await {
            return error;
        }
        for (index, invariant) in invariants.iter().enumerate() {
            if let Some(DatabaseError::Unfit(problem)) =
                alone(std::slice::from_ref(invariant)).await
            {
                return DatabaseError::Invariant(index, problem);
            }
        }
        DatabaseError::Silent("a query on the views that fails now and then".to_owned())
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
}
