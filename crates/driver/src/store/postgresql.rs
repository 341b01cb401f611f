//! PostgreSQL as a [`Store`].
//!
//! The snapshot of a database is one SQL script, which the server writes itself. It deletes every row,
//! inserts the copies, and sets each sequence back. Foreign keys are checked at the end of a statement,
//! so with all tables in one statement their order does not matter, and no superuser is needed.

use std::net::SocketAddr;
use std::rc::Rc;

use async_trait::async_trait;
use itertools::Itertools;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Config, NoTls, Row};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Access, Credentials, Idle, LOCK_WAIT, MAX_BYTES, Room, SESSION_NAME, Store, no_connection, says,
};
use crate::app::{DatabaseError, Session, Sessions, Snapshot};

/// The databases on the server that the gate's role may write to.
const DATABASES: &str = "SELECT datname::text FROM pg_database
    WHERE datallowconn AND NOT datistemplate AND pg_has_role(datdba, 'USAGE') ORDER BY 1";

/// Each session on the database `$2`, or on any, and whether the gate's role may end it.
const SESSIONS: &str = "
    SELECT pid, (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) OR NOT rolsuper
    FROM pg_stat_activity JOIN pg_roles ON usesysid = pg_roles.oid
    WHERE datname = coalesce($2, datname) AND application_name <> $1";

/// Each table or sequence of the app: its name, whether it is a table, the columns that can be written,
/// and the triggers that are on.
const RELATIONS: &str = "
    SELECT format('%I.%I', nspname, relname), relkind = 'r',
        (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped
                -- Before PostgreSQL 12 there is no such column.
                AND coalesce(to_jsonb(pg_attribute) ->> 'attgenerated', '') = ''),
        ARRAY(SELECT quote_ident(tgname) FROM pg_trigger WHERE tgrelid = class.oid AND NOT tgisinternal AND tgenabled = 'O')
    FROM pg_class AS class JOIN pg_namespace ON relnamespace = pg_namespace.oid
    WHERE relkind IN ('r', 'S') AND nspname !~ '^pg_|^information_schema$'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = class.oid AND deptype = 'e')
    ORDER BY class.oid";

impl From<tokio_postgres::Error> for DatabaseError {
    fn from(error: tokio_postgres::Error) -> Self {
        let is_of = |classes: &[&str]| {
            classes.iter().any(|class| error.code().is_some_and(|it| it.code().starts_with(class)))
        };
        match error.as_db_error() {
            Some(error) if *error.code() == SqlState::LOCK_NOT_AVAILABLE => Self::Locked,
            // A lost connection, a deadlock, a lack of resources or a shutdown.
            Some(error) if !is_of(&["08", "40", "53", "57"]) => Self::Unfit(says(error.message())),
            _ => no_connection(),
        }
    }
}

/// A connection, which closes when it is dropped.
pub struct Client {
    client: tokio_postgres::Client,
    _task: AbortOnDropHandle<()>,
}

impl std::ops::Deref for Client {
    type Target = tokio_postgres::Client;

    fn deref(&self) -> &Self::Target {
        &self.client
    }
}

impl Client {
    /// `options` are the server's command-line options for this session.
    pub async fn connect(
        address: SocketAddr,
        login: &Credentials,
        database: &str,
        options: &str,
    ) -> Result<Self, DatabaseError> {
        let mut config = Config::new();
        config.hostaddr(address.ip()).port(address.port()).dbname(database);
        config.user(&login.user).password(&login.password).application_name(SESSION_NAME);
        let (client, connection) =
            config.options(format!("-c jit=off {options}")).connect(NoTls).await?;
        Ok(Self {
            client,
            _task: AbortOnDropHandle::new(tokio::spawn(async { _ = connection.await })),
        })
    }
}

/// A PostgreSQL server.
pub struct Server {
    address: SocketAddr,
    access: Access,
    idle: Idle<Client>,
}

/// The script that restores each database, with a connection to run it on.
struct Scripts(Rc<Server>, Vec<(String, String, Idle<Client>)>);

impl Server {
    pub fn new(address: SocketAddr, access: Access) -> Self {
        Self { address, access, idle: Idle::default() }
    }

    async fn connect(&self, database: &str) -> Result<Client, DatabaseError> {
        let options = format!("-c row_security=off -c lock_timeout={}", LOCK_WAIT.as_millis());
        self.access
            .connect(async |it| Client::connect(self.address, it, database, &options).await)
            .await
    }

    async fn rows(
        &self,
        query: &str,
        parameters: &[(&(dyn tokio_postgres::types::ToSql + Sync), Type)],
    ) -> Result<Vec<Row>, DatabaseError> {
        let connect = self.connect(self.access.name.as_deref().unwrap_or("postgres"));
        self.idle
            .with(connect, async |client| Ok(client.query_typed(query, parameters).await?))
            .await
    }
}

#[async_trait(?Send)]
impl Store for Server {
    async fn take_snapshot(self: Rc<Self>) -> Result<Box<dyn Snapshot>, DatabaseError> {
        let names: Vec<String> = match &self.access.name {
            Some(name) => vec![name.clone()],
            None => {
                self.rows(DATABASES, &[]).await?.iter().map(|it| it.try_get(0)).try_collect()?
            }
        };
        let (mut scripts, mut room) = (Vec::new(), Room::new());
        for name in names {
            let idle = Idle::default();
            let script =
                idle.with(self.connect(&name), async |it| script(it, &mut room).await).await?;
            scripts.extend(script.map(|script| (name, script, idle)));
        }
        Ok(Box::new(Scripts(self, scripts)))
    }

    fn sessions(&self) -> Option<&dyn Sessions> {
        Some(self)
    }
}

#[async_trait(?Send)]
impl Snapshot for Scripts {
    async fn restore(&self) -> Result<(), DatabaseError> {
        for (name, script, idle) in &self.1 {
            idle.with(self.0.connect(name), async |it| Ok(it.batch_execute(script).await?)).await?;
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Sessions for Server {
    async fn list(&self) -> Result<Vec<Session>, DatabaseError> {
        let rows = self
            .rows(SESSIONS, &[(&SESSION_NAME, Type::TEXT), (&self.access.name, Type::TEXT)])
            .await?;
        rows.iter()
            .map(|it| Ok(Session { id: it.try_get(0)?, can_be_ended: it.try_get(1)? }))
            .collect()
    }

    async fn end(&self, id: i32) -> Result<bool, DatabaseError> {
        let rows = self.rows("SELECT pg_terminate_backend($1)", &[(&id, Type::INT4)]).await?;
        Ok(rows.first().is_some_and(|row| row.try_get(0).unwrap_or(false)))
    }
}

/// The script that restores the database to what it holds now. None if it has no table.
async fn script(client: &Client, room: &mut Room) -> Result<Option<String>, DatabaseError> {
    client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let (mut deletes, mut inserts, mut sequences, mut triggers) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for relation in client.query(RELATIONS, &[]).await? {
        let (name, is_table, columns): (&str, bool, Option<&str>) =
            (relation.try_get(0)?, relation.try_get(1)?, relation.try_get(2)?);
        if !is_table {
            let query = format!(
                "SELECT format('SELECT setval(%L, %s, %L);', $1::text, last_value, is_called) FROM {name}"
            );
            sequences.push(client.query_one(&query, &[&name]).await?.try_get::<_, String>(0)?);
            continue;
        }
        let query = format!(
            "SELECT left(quote_literal(array_agg(_row)::text), {MAX_BYTES}) FROM ONLY {name} AS _row"
        );
        let rows: Option<String> = client.query_one(&query, &[]).await?.try_get(0)?;
        room.spend(rows.as_ref().map_or(0, |it| it.len() + 1))?;
        deletes.push(format!("DELETE FROM ONLY {name}"));
        inserts.extend(rows.zip(columns).map(|(rows, columns)| {
            format!("INSERT INTO {name} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM unnest({rows}::{name}[])")
        }));
        triggers.extend(
            relation.try_get::<_, Vec<String>>(3)?.into_iter().map(|it| (name.to_owned(), it)),
        );
    }
    client.batch_execute("COMMIT").await?;
    if deletes.is_empty() && sequences.is_empty() {
        return Ok(None);
    }
    let at_once = |all: Vec<String>| match all.is_empty() {
        true => String::new(),
        false => format!(
            "WITH {} SELECT;",
            all.iter().enumerate().map(|(at, it)| format!("_{at} AS ({it})")).format(", ")
        ),
    };
    let turn = |verb| {
        triggers
            .iter()
            .map(|(table, it)| format!("ALTER TABLE ONLY {table} {verb} TRIGGER {it};"))
            .join("")
    };
    let immediate = "SET CONSTRAINTS ALL IMMEDIATE;".to_owned();
    Ok(Some(
        [
            turn("DISABLE"),
            immediate,
            at_once(deletes),
            at_once(inserts),
            sequences.concat(),
            turn("ENABLE"),
        ]
        .concat(),
    ))
}
