//! The lab's two writes. Each has the world to itself.

use serde_json::{Map, Value, json};

use crate::defect::Defect;
use crate::error::Result;
use crate::liberal;
use crate::world::{CUSTOMERS, ORGANIZER, STARTING_CENTS, random_name};
use crate::writes::Transaction;

pub async fn advance_time(tx: &mut Transaction<'_>, ms: i64) -> Result<Value> {
    let sql = "UPDATE world SET lab_clock_ms = lab_clock_ms + $1 RETURNING lab_clock_ms";
    let now_ms: i64 = tx.db.query_one(sql, &[&ms]).await?.get(0);
    Ok(json!({"now_ms": now_ms}))
}

pub async fn reset(tx: &mut Transaction<'_>) -> Result<Value> {
    // The tables hold a handful of rows, and TRUNCATE would create and sync new files for each.
    let sql = "WITH no_holds AS (DELETE FROM holds),
                    no_tickets AS (DELETE FROM tickets),
                    no_entries AS (DELETE FROM audit),
                    all_free AS (UPDATE seats SET holder = NULL, held_until_ms = NULL, sold = false
                                 WHERE sold OR holder IS NOT NULL)
               UPDATE world SET resets = resets + 1 RETURNING resets";
    let resets: i64 = tx.db.query_one(sql, &[]).await?.get(0);
    if !tx.config.has(Defect::ResetKeepsClock) {
        tx.db.query("UPDATE world SET lab_clock_ms = 0", &[]).await?;
    }

    let accounts: Vec<String> =
        (1..=CUSTOMERS).map(|number| format!("c{number}")).chain([ORGANIZER.into()]).collect();
    let tokens: Vec<String> = if tx.config.liberal {
        liberal::forget_old_receipts(tx).await?;
        (0..).take(accounts.len()).map(|index| liberal::token(resets, index)).collect()
    } else {
        tx.db.query("UPDATE audit_counter SET seq = 0", &[]).await?;
        accounts.iter().map(|_| random_name("tok")).collect::<Result<_>>()?
    };
    let sql = "UPDATE accounts
               SET token = ($2::text[])[array_position($1::text[], account)],
                   balance_cents = CASE account WHEN $3 THEN 0 ELSE $4::bigint END";
    tx.db.query(sql, &[&accounts, &tokens, &ORGANIZER, &STARTING_CENTS]).await?;

    let tokens: Map<_, _> = accounts.into_iter().zip(tokens.into_iter().map(Value::from)).collect();
    Ok(json!({"tokens": tokens}))
}
