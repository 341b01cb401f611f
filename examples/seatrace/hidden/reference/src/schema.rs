//! Start-up: waits for the database, and creates the tables if they are not there yet.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::config::Config;
use crate::defect::Defect;
use crate::error::{Error, Result};
use crate::pool::Connection;

const RETRY_AFTER: Duration = Duration::from_millis(50);
const CONNECT_LIMIT: Duration = Duration::from_secs(3);
const MIGRATION_LIMIT: Duration = Duration::from_secs(15);

pub async fn prepare(config: &Config) -> std::result::Result<(), &'static str> {
    let mut last_complaint = String::new();
    loop {
        match timeout(CONNECT_LIMIT, Connection::open(config)).await {
            Ok(Ok(connection)) => match timeout(MIGRATION_LIMIT, migrate(config, connection)).await
            {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(Error::Unavailable)) | Err(_) => {}
                Ok(Err(_)) => return Err("the migration failed"),
            },
            Ok(Err(error)) => {
                let complaint =
                    error.as_db_error().map_or_else(|| error.to_string(), ToString::to_string);
                if complaint != last_complaint {
                    eprintln!("seatrace: waiting for the database: {complaint}");
                    last_complaint = complaint;
                }
            }
            Err(_) => {}
        }
        sleep(RETRY_AFTER).await;
    }
}

async fn migrate(config: &Config, connection: Connection) -> Result<()> {
    let db = &connection.client;
    // Both processes may get here at once. This is the lock that keeps all writers out.
    db.batch_execute("BEGIN; SELECT pg_advisory_xact_lock(0)").await?;
    let existing = db.query_opt("SELECT FROM pg_tables WHERE tablename = 'world'", &[]).await?;
    if existing.is_none() {
        db.batch_execute(include_str!("../sql/schema.sql")).await?;
        if config.liberal {
            db.batch_execute(include_str!("../sql/liberal.sql")).await?;
        }
    }
    db.execute("UPDATE world SET lab = $1 WHERE lab <> $1", &[&config.lab_mode]).await?;

    if config.has(Defect::NeverReady) {
        db.batch_execute("CREATE INDEX ON hold (account)").await?;
    }
    if config.has(Defect::HoldsLostOnBoot) {
        db.batch_execute(
            "DELETE FROM holds USING clock WHERE state = 'open' AND now_ms < expires_at_ms;
             UPDATE seats SET holder = NULL, held_until_ms = NULL",
        )
        .await?;
    }
    Ok(db.batch_execute("COMMIT").await?)
}
