//! What all writes have in common: one transaction each, and locks taken in one order.
//!
//! The order is the world, the customer, the seat, the organizer, the audit counter, so there is no
//! deadlock. A seat's lock also covers its holds, and a customer's its tickets and keys. Customers
//! share the world's lock; moving the clock takes it alone, so time stands still during a write.

use serde_json::Value;

use crate::config::Config;
use crate::error::Result;
use crate::pool::Lease;
use crate::world::Role;
use crate::{App, holds, lab, liberal, tickets};

pub enum Write {
    Hold { token: String, seat: String },
    Release { token: String, hold_id: String },
    Purchase { token: String, hold_id: String, key: String },
    Refund { token: String, ticket_id: String },
    AdvanceTime { ms: i64 },
    Reset,
}

/// Of several attempts with the same `receipt`, at most one takes effect.
pub async fn perform(app: &App, write: &Write, receipt: Option<&str>) -> Result<Value> {
    let mut db = app.pool.lease(&app.config).await?;
    db.begin().await?;
    let mut transaction = Transaction { config: &app.config, db };
    let outcome = transaction.apply(write, receipt).await;
    if outcome.is_ok() {
        transaction.db.commit().await?;
        app.seat_cache.clear();
    } else {
        transaction.db.roll_back().await;
    }
    outcome
}

pub struct Transaction<'a> {
    pub config: &'a Config,
    pub db: Lease<'a>,
}

impl Transaction<'_> {
    async fn apply(&mut self, write: &Write, receipt: Option<&str>) -> Result<Value> {
        let lock =
            if self.config.liberal || matches!(write, Write::AdvanceTime { .. } | Write::Reset) {
                "SELECT pg_advisory_xact_lock(0)"
            } else {
                "SELECT pg_advisory_xact_lock_shared(0)"
            };
        self.db.query(lock, &[]).await?;
        if let Some(receipt) = receipt
            && !liberal::claim_receipt(self, receipt).await?
        {
            return Ok(Value::Null);
        }

        match write {
            Write::Hold { token, seat } => {
                let customer = self.customer(token).await?;
                holds::hold(self, &customer, seat).await
            }
            Write::Release { token, hold_id } => {
                let customer = self.customer(token).await?;
                holds::release(self, &customer, hold_id).await
            }
            Write::Purchase { token, hold_id, key } => {
                let customer = self.customer(token).await?;
                tickets::purchase(self, &customer, hold_id, key).await
            }
            Write::Refund { token, ticket_id } => {
                let customer = self.customer(token).await?;
                tickets::refund(self, &customer, ticket_id).await
            }
            Write::AdvanceTime { ms } => lab::advance_time(self, *ms).await,
            Write::Reset => lab::reset(self).await,
        }
    }

    async fn customer(&mut self, token: &str) -> Result<String> {
        let fallback = self.config.fallback_account();
        let row = self.db.query_one("SELECT account_of($1, $2)", &[&token, &fallback]).await?;
        Role::Customer.admit(row.get(0))
    }

    /// A write's last step. The counter's row stays locked until the commit, so entries become
    /// visible in the order of their numbers, which a sequence would not ensure.
    pub async fn audit(
        &mut self,
        kind: &str,
        customer: &str,
        seat: &str,
        amount_cents: i64,
    ) -> Result<()> {
        let step = if self.config.liberal { liberal::seq_step()? } else { 1 };
        let sql = "WITH next AS (UPDATE audit_counter SET seq = seq + $1 RETURNING seq)
                   INSERT INTO audit (seq, at_ms, kind, account, seat, amount_cents)
                   SELECT seq, now_ms, $2, $3, $4, $5 FROM next, clock";
        self.db.query(sql, &[&step, &kind, &customer, &seat, &amount_cents]).await?;
        Ok(())
    }
}
