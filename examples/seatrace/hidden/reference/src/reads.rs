//! The operations that change nothing. Each is one statement, its token check included, so it sees
//! one state with every write that has committed, and takes no lock.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::App;
use crate::defect::Defect;
use crate::error::{Error, Result};
use crate::world::{ORGANIZER, Role, SeatStatus};

pub async fn health(app: &App) -> Result<Value> {
    query(app, "SELECT FROM world", &[]).await?;
    Ok(json!({"status": "ok"}))
}

pub async fn get_clock(app: &App) -> Result<Value> {
    let rows = query(app, "SELECT now_ms FROM clock", &[]).await?;
    let now_ms: i64 = rows.first().ok_or(Error::Internal)?.get("now_ms");
    Ok(json!({"now_ms": now_ms}))
}

pub async fn list_seats(app: &App) -> Result<Value> {
    let sql = "SELECT seat, sold, held_until_ms, now_ms FROM seats, clock ORDER BY number";
    let rows = query(app, sql, &[]).await?;
    let seats: Vec<_> = rows.iter().map(|row| seat_body(app, row)).collect();
    Ok(json!({"seats": seats}))
}

pub async fn get_seat(app: &App, seat: &str) -> Result<Value> {
    let sql = "SELECT seat, sold, held_until_ms, now_ms, (SELECT resets FROM world)
               FROM seats, clock WHERE seat = $1";
    let row = query(app, sql, &[&seat]).await?.pop().ok_or(Error::UnknownSeat)?;
    if app.config.has(Defect::StaleSeatCache) {
        let key = (row.get("resets"), seat.to_owned());
        return Ok(app.seat_cache.entries().entry(key).or_insert(seat_body(app, &row)).clone());
    }
    Ok(seat_body(app, &row))
}

pub async fn authorize(app: &App, token: &str, role: Role) -> Result<()> {
    let sql = "SELECT account_of($1, $2) AS caller";
    admit(role, &query(app, sql, &[&token, &app.config.fallback_account()]).await?)?;
    Ok(())
}

pub async fn list_tickets(app: &App, token: &str) -> Result<Value> {
    let sql = "SELECT caller, ticket_id, seat, status
               FROM account_of($1, $2) caller LEFT JOIN tickets ON account = caller
               ORDER BY position";
    let rows = query(app, sql, &[&token, &app.config.fallback_account()]).await?;
    admit(Role::Customer, &rows)?;
    let ticket = |row: &Row| {
        Some(json!({
            "ticket_id": row.get::<_, Option<&str>>("ticket_id")?,
            "seat": row.get::<_, &str>("seat"),
            "status": row.get::<_, &str>("status"),
        }))
    };
    Ok(json!({"tickets": rows.iter().filter_map(ticket).collect::<Vec<_>>()}))
}

pub async fn get_account(app: &App, token: &str, account: &str) -> Result<Value> {
    let sql = "SELECT caller, balance_cents
               FROM account_of($1, $2) caller LEFT JOIN accounts ON account = $3";
    let rows = query(app, sql, &[&token, &app.config.fallback_account(), &account]).await?;
    let caller = admit(Role::AnyAccount, &rows)?;
    let balance: Option<i64> = rows.first().and_then(|row| row.get("balance_cents"));
    let balance = balance.ok_or(Error::UnknownAccount)?;
    if caller != account && caller != ORGANIZER {
        return Err(Error::Forbidden);
    }
    Ok(json!({"account": account, "balance_cents": balance}))
}

pub async fn get_audit(app: &App, token: &str, after: i64, limit: i64) -> Result<Value> {
    let sql = "SELECT caller, page.*
               FROM account_of($1, $2) caller
               LEFT JOIN (SELECT * FROM audit WHERE seq > $3 ORDER BY seq LIMIT $4) page ON true
               ORDER BY seq";
    let rows = query(app, sql, &[&token, &app.config.fallback_account(), &after, &limit]).await?;
    admit(Role::Organizer, &rows)?;
    let entry = |row: &Row| {
        Some(json!({
            "seq": row.get::<_, Option<i64>>("seq")?,
            "at_ms": row.get::<_, i64>("at_ms"),
            "kind": row.get::<_, &str>("kind"),
            "account": row.get::<_, &str>("account"),
            "seat": row.get::<_, &str>("seat"),
            "amount_cents": row.get::<_, i64>("amount_cents"),
        }))
    };
    Ok(json!({"entries": rows.iter().filter_map(entry).collect::<Vec<_>>()}))
}

async fn query(
    app: &App,
    sql: &'static str,
    parameters: &[&(dyn ToSql + Sync)],
) -> Result<Vec<Row>> {
    app.pool.lease(&app.config).await?.query(sql, parameters).await
}

/// The outer joins above give a row with the caller even when they find nothing else.
fn admit(role: Role, rows: &[Row]) -> Result<String> {
    role.admit(rows.first().and_then(|row| row.get("caller")))
}

fn seat_body(app: &App, row: &Row) -> Value {
    json!({"seat": row.get::<_, &str>("seat"), "status": SeatStatus::of(&app.config, row).as_str()})
}

/// Filled only under [`Defect::StaleSeatCache`]. The key is the number of resets and the seat, so
/// that a reset by the other process is noticed, and nothing else that it does.
#[derive(Default)]
pub struct SeatCache(Mutex<HashMap<(i64, String), Value>>);

impl SeatCache {
    pub fn clear(&self) {
        self.entries().clear();
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<(i64, String), Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
