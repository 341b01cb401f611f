//! The numbers and the small rules that reads and writes have in common.

use crate::config::Config;
use crate::defect::Defect;
use crate::error::{Error, Result};

pub const ORGANIZER: &str = "organizer";
pub const CUSTOMERS: usize = 20;
pub const STARTING_CENTS: i64 = 10_000;
pub const PRICE_CENTS: i64 = 2_500;
pub const HOLD_MS: i64 = 30_000;

/// Which accounts may call an operation.
#[derive(Clone, Copy)]
pub enum Role {
    Customer,
    Organizer,
    AnyAccount,
}

impl Role {
    /// Checks the token, whose account this is if it has one, and then the role.
    pub fn admit(self, account: Option<String>) -> Result<String> {
        let account = account.ok_or(Error::Unauthorized)?;
        match (self, account == ORGANIZER) {
            (Self::Customer, true) | (Self::Organizer, false) => Err(Error::Forbidden),
            _ => Ok(account),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SeatStatus {
    Free,
    Held,
    Sold,
}

impl SeatStatus {
    /// From a row with the columns `sold`, `held_until_ms` and `now_ms`. Expiry writes nothing, so
    /// a hold's end is compared with the clock each time.
    pub fn of(config: &Config, row: &tokio_postgres::Row) -> Self {
        let held_until_ms: Option<i64> = row.get("held_until_ms");
        if row.get("sold") {
            Self::Sold
        } else if held_until_ms.is_some_and(|end| !has_expired(config, end, row.get("now_ms"))) {
            Self::Held
        } else {
            Self::Free
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Free => "free",
            Self::Held => "held",
            Self::Sold => "sold",
        }
    }
}

pub fn has_expired(config: &Config, expires_at_ms: i64, now_ms: i64) -> bool {
    if config.has(Defect::ExpiryOffByOne) {
        now_ms > expires_at_ms
    } else {
        now_ms >= expires_at_ms
    }
}

/// An id or a token that nobody can guess.
pub fn random_name(prefix: &str) -> Result<String> {
    Ok(format!("{prefix}_{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?))
}
