//! Buying a ticket and returning it: the two writes that move money.

use serde_json::{Value, json};

use crate::config::Config;
use crate::defect::Defect;
use crate::error::{Error, Result};
use crate::holds;
use crate::world::{ORGANIZER, PRICE_CENTS, random_name};
use crate::writes::Transaction;

pub async fn purchase(
    tx: &mut Transaction<'_>,
    customer: &str,
    hold_id: &str,
    key: &str,
) -> Result<Value> {
    let balance = lock_balance(tx, customer).await?;
    if !tx.config.has(Defect::PurchaseNonidem)
        && let Some(first_answer) = replay(tx, customer, hold_id, key).await?
    {
        return Ok(first_answer);
    }
    let states: &[&str] =
        if tx.config.has(Defect::PurchaseReleased) { &["open", "released"] } else { &["open"] };
    let seat = holds::lock_active(tx, customer, hold_id, states).await?;
    if balance < PRICE_CENTS && !tx.config.has(Defect::NegBalanceOk) {
        return Err(Error::InsufficientFunds);
    }

    let charge = if tx.config.has(Defect::DoubleDebit) { 2 * PRICE_CENTS } else { PRICE_CENTS };
    set_balance(tx, customer, balance - charge).await?;
    credit_organizer(tx, charge).await?;
    if tx.config.has(Defect::TornPurchase) {
        tx.db.commit().await?;
        tx.db.begin().await?;
    }

    let sql = "UPDATE seats SET sold = true, holder = NULL, held_until_ms = NULL WHERE seat = $1";
    tx.db.query(sql, &[&seat]).await?;
    let ticket_id = if tx.config.liberal { hold_id.to_owned() } else { random_name("t")? };
    let sql = "WITH used AS (UPDATE holds SET state = 'purchased' WHERE hold_id = $2)
               INSERT INTO tickets (ticket_id, hold_id, account, idempotency_key, seat, price_cents)
               VALUES ($1, $2, $3, $4, $5, $6)";
    tx.db.query(sql, &[&ticket_id, &hold_id, &customer, &key, &seat, &PRICE_CENTS]).await?;
    tx.audit("purchase", customer, &seat, PRICE_CENTS).await?;
    Ok(purchase_body(tx.config, &ticket_id, &seat))
}

pub async fn refund(tx: &mut Transaction<'_>, customer: &str, ticket_id: &str) -> Result<Value> {
    let balance = lock_balance(tx, customer).await?;
    let sql = "SELECT account, seat, status FROM tickets WHERE ticket_id = $1";
    let ticket = tx.db.query_optional(sql, &[&ticket_id]).await?.ok_or(Error::UnknownTicket)?;
    if ticket.get::<_, &str>("account") != customer && !tx.config.has(Defect::ForeignRefund) {
        return Err(Error::Forbidden);
    }
    let body = json!({"ticket_id": ticket_id, "refunded_cents": PRICE_CENTS});
    if ticket.get::<_, &str>("status") == "refunded" && !tx.config.has(Defect::RefundNonidem) {
        return Ok(body);
    }

    let seat: &str = ticket.get("seat");
    if !tx.config.has(Defect::RefundKeepsSeat) {
        tx.db.query("UPDATE seats SET sold = false WHERE seat = $1", &[&seat]).await?;
    }
    let sql = "UPDATE tickets SET status = 'refunded' WHERE ticket_id = $1";
    tx.db.query(sql, &[&ticket_id]).await?;
    set_balance(tx, customer, balance + PRICE_CENTS).await?;
    if !tx.config.has(Defect::RefundMintsMoney) {
        credit_organizer(tx, -PRICE_CENTS).await?;
    }
    if !tx.config.has(Defect::AuditSkipsRefund) {
        tx.audit("refund", customer, seat, PRICE_CENTS).await?;
    }
    Ok(body)
}

/// The answer to the purchase that stored this key, if there was one.
async fn replay(
    tx: &mut Transaction<'_>,
    customer: &str,
    hold_id: &str,
    key: &str,
) -> Result<Option<Value>> {
    let sql = "SELECT ticket_id, hold_id, seat FROM tickets
               WHERE account = $1 AND idempotency_key = $2";
    match tx.db.query_optional(sql, &[&customer, &key]).await? {
        None => Ok(None),
        Some(ticket) if ticket.get::<_, &str>("hold_id") != hold_id => Err(Error::KeyReused),
        Some(ticket) => {
            Ok(Some(purchase_body(tx.config, ticket.get("ticket_id"), ticket.get("seat"))))
        }
    }
}

fn purchase_body(config: &Config, ticket_id: &str, seat: &str) -> Value {
    let price = if config.has(Defect::PriceAsString) {
        json!(PRICE_CENTS.to_string())
    } else {
        json!(PRICE_CENTS)
    };
    json!({"ticket_id": ticket_id, "seat": seat, "price_cents": price})
}

async fn lock_balance(tx: &mut Transaction<'_>, customer: &str) -> Result<i64> {
    let sql = if tx.config.has(Defect::BalanceRace) {
        "SELECT balance_cents FROM accounts WHERE account = $1"
    } else {
        "SELECT balance_cents FROM accounts WHERE account = $1 FOR UPDATE"
    };
    Ok(tx.db.query_one(sql, &[&customer]).await?.get("balance_cents"))
}

async fn set_balance(tx: &mut Transaction<'_>, customer: &str, cents: i64) -> Result<()> {
    let sql = "UPDATE accounts SET balance_cents = $2 WHERE account = $1";
    tx.db.query(sql, &[&customer, &cents]).await?;
    Ok(())
}

async fn credit_organizer(tx: &mut Transaction<'_>, cents: i64) -> Result<()> {
    let sql = "UPDATE accounts SET balance_cents = balance_cents + $2 WHERE account = $1";
    tx.db.query(sql, &[&ORGANIZER, &cents]).await?;
    Ok(())
}
