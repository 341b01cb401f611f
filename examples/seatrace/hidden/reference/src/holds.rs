//! Making a hold, and giving it up.

use serde_json::{Value, json};

use crate::defect::Defect;
use crate::error::{Error, Result};
use crate::liberal;
use crate::world::{HOLD_MS, SeatStatus, has_expired, random_name};
use crate::writes::Transaction;

pub async fn hold(tx: &mut Transaction<'_>, customer: &str, seat: &str) -> Result<Value> {
    let sql = if tx.config.has(Defect::HoldRace) {
        "SELECT sold, holder, held_until_ms, now_ms FROM seats, clock WHERE seat = $1"
    } else {
        "SELECT sold, holder, held_until_ms, now_ms FROM seats, clock WHERE seat = $1
         FOR UPDATE OF seats"
    };
    let row = tx.db.query_optional(sql, &[&seat]).await?.ok_or(Error::UnknownSeat)?;
    let available = match SeatStatus::of(tx.config, &row) {
        SeatStatus::Free => true,
        SeatStatus::Held => {
            tx.config.has(Defect::DoubleHold) && row.get::<_, &str>("holder") != customer
        }
        SeatStatus::Sold => false,
    };
    if !available {
        return Err(Error::SeatUnavailable);
    }

    let hold_id = if tx.config.liberal { liberal::hold_id(tx).await? } else { random_name("h")? };
    let expires_at_ms = row.get::<_, i64>("now_ms") + HOLD_MS;
    let sql = "WITH taken AS (UPDATE seats SET holder = $2, held_until_ms = $4 WHERE seat = $3)
               INSERT INTO holds (hold_id, account, seat, expires_at_ms) VALUES ($1, $2, $3, $4)";
    tx.db.query(sql, &[&hold_id, &customer, &seat, &expires_at_ms]).await?;
    tx.audit("hold", customer, seat, 0).await?;
    Ok(json!({"hold_id": hold_id, "seat": seat, "expires_at_ms": expires_at_ms}))
}

pub async fn release(tx: &mut Transaction<'_>, customer: &str, hold_id: &str) -> Result<Value> {
    let seat = lock_active(tx, customer, hold_id, &["open"]).await?;
    tx.db.query("UPDATE holds SET state = 'released' WHERE hold_id = $1", &[&hold_id]).await?;
    if !tx.config.has(Defect::ReleaseKeepsSeat) {
        let sql = "UPDATE seats SET holder = NULL, held_until_ms = NULL WHERE seat = $1";
        tx.db.query(sql, &[&seat]).await?;
    }
    tx.audit("release", customer, &seat, 0).await?;
    Ok(Value::Null)
}

/// Locks and returns the seat of a hold, if that is the customer's, is in one of the `states`, and
/// has not expired.
pub async fn lock_active(
    tx: &mut Transaction<'_>,
    customer: &str,
    hold_id: &str,
    states: &[&str],
) -> Result<String> {
    let sql = "SELECT seat FROM seats WHERE seat = (SELECT seat FROM holds WHERE hold_id = $1)
               FOR UPDATE";
    let seat = tx.db.query_optional(sql, &[&hold_id]).await?.ok_or(Error::UnknownHold)?;

    // A statement of its own: the one above saw the hold as it was before the wait for the lock.
    let sql = "SELECT account, state, expires_at_ms, now_ms FROM holds, clock WHERE hold_id = $1";
    let hold = tx.db.query_one(sql, &[&hold_id]).await?;
    if hold.get::<_, &str>("account") != customer {
        Err(Error::Forbidden)
    } else if !states.contains(&hold.get("state")) {
        Err(Error::HoldInactive)
    } else if has_expired(tx.config, hold.get("expires_at_ms"), hold.get("now_ms")) {
        Err(Error::HoldExpired)
    } else {
        Ok(seat.get("seat"))
    }
}
