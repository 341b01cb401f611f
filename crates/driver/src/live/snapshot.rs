//! Takes a snapshot of a PostgreSQL database, and restores it while the app stays connected.
//!
//! The snapshot is one SQL script, which the database writes itself. It deletes every row, inserts the
//! copies, and sets each sequence back. Foreign keys are checked at the end of a statement, so with all
//! tables in one statement their order does not matter, and no superuser is needed.

use std::cell::OnceCell;
use std::net::SocketAddr;

use async_trait::async_trait;
use blindgate_contract::{Deployment, Variables};
use itertools::Itertools;
use tokio::sync::Mutex;
use tokio_postgres::{Client, Config, NoTls};
use tokio_util::task::AbortOnDropHandle;

use crate::app::{DatabaseError, Snapshot};

const MAX_BYTES: usize = 64 << 20;

/// Each table or sequence of the app: its name, whether it is a table, the columns that can be written,
/// and the triggers that are on.
const RELATIONS: &str = "
    SELECT format('%I.%I', nspname, relname), relkind = 'r',
        (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),
        ARRAY(SELECT quote_ident(tgname) FROM pg_trigger WHERE tgrelid = class.oid AND NOT tgisinternal AND tgenabled = 'O')
    FROM pg_class AS class JOIN pg_namespace ON relnamespace = pg_namespace.oid
    WHERE relkind IN ('r', 'S') AND nspname !~ '^pg_|^information_schema$'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = class.oid AND deptype = 'e')
    ORDER BY class.oid";

/// The snapshot of one deployment's database. After any error, the next use connects anew.
pub struct Postgres {
    config: Config,
    idle: Mutex<Option<(Client, AbortOnDropHandle<()>)>>,
    script: OnceCell<String>,
}

impl Postgres {
    /// None unless the contract has the app reset by a snapshot.
    pub fn new(
        address: SocketAddr,
        deployment: &Deployment,
        variables: &Variables,
    ) -> Option<Self> {
        let (database, login, mut config) =
            (deployment.database.as_ref()?, deployment.restorer()?, Config::new());
        config
            .hostaddr(address.ip())
            .port(address.port())
            .dbname(&database.name)
            .application_name(APPLICATION);
        config.options("-c jit=off -c row_security=off");
        config
            .user(&login.role)
            .password(variables.get(&login.password).map_or("", String::as_str));
        Some(Self { config, idle: Mutex::default(), script: OnceCell::new() })
    }
}

/// The name by which the gate tells this session from the app's.
pub const APPLICATION: &str = "blindgate snapshot";

#[async_trait(?Send)]
impl Snapshot for Postgres {
    async fn restore(&self) -> Result<(), DatabaseError> {
        let mut idle = self.idle.lock().await;
        let (client, task) = match idle.take() {
            Some(connection) => connection,
            None => {
                let (client, connection) = self.config.connect(NoTls).await?;
                (client, AbortOnDropHandle::new(tokio::spawn(async { _ = connection.await })))
            }
        };
        match self.script.get() {
            Some(script) => client.batch_execute(script).await?,
            None => _ = self.script.set(script(&client).await?),
        }
        *idle = Some((client, task));
        Ok(())
    }
}

async fn script(client: &Client) -> Result<String, DatabaseError> {
    client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let (mut deletes, mut inserts, mut sequences, mut triggers) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut room = MAX_BYTES;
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
        let too_large = || {
            DatabaseError::Unfit(format!(
                "its rows are larger than the gate's limit of {} MiB",
                MAX_BYTES >> 20
            ))
        };
        room =
            room.checked_sub(rows.as_ref().map_or(0, |it| it.len() + 1)).ok_or_else(too_large)?;
        deletes.push(format!("DELETE FROM ONLY {name}"));
        inserts.extend(rows.zip(columns).map(|(rows, columns)| {
            format!("INSERT INTO {name} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM unnest({rows}::{name}[])")
        }));
        triggers.extend(
            relation.try_get::<_, Vec<String>>(3)?.into_iter().map(|it| (name.to_owned(), it)),
        );
    }
    client.batch_execute("COMMIT").await?;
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
    Ok([
        turn("DISABLE"),
        immediate,
        at_once(deletes),
        at_once(inserts),
        sequences.concat(),
        turn("ENABLE"),
    ]
    .concat())
}
