//! The faults that `BROKEN` switches on, one at a time. A verifier qualifies by catching them.

use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Defect {
    /// A migration has a typo, so the process exits at start-up.
    NeverReady,
    /// A seat that another customer holds can be held again.
    DoubleHold,
    /// A hold is still active at the very moment that it should end.
    ExpiryOffByOne,
    /// A released hold can be bought.
    PurchaseReleased,
    /// The customer pays twice.
    DoubleDebit,
    /// A purchase does not check the funds.
    NegBalanceOk,
    /// A refund pays the customer, and takes nothing from the organizer.
    RefundMintsMoney,
    /// The idempotency key is ignored.
    PurchaseNonidem,
    /// A refunded seat stays sold.
    RefundKeepsSeat,
    /// Every refund of a ticket pays.
    RefundNonidem,
    /// An unknown token counts as `c1`'s.
    AnyToken,
    /// Anyone's ticket can be refunded.
    ForeignRefund,
    /// A seat is checked, then taken, without its lock.
    HoldRace,
    /// A balance is read, then written back, without its lock.
    BalanceRace,
    /// The payment and the ticket are two transactions.
    TornPurchase,
    /// Start-up drops the active holds.
    HoldsLostOnBoot,
    /// The lab's paths exist in production mode.
    LabInProduction,
    /// A reset leaves the clock where it was.
    ResetKeepsClock,
    /// A released seat stays held.
    ReleaseKeepsSeat,
    /// Each process caches `get_seat`, and does not see the other's writes.
    StaleSeatCache,
    /// A refund leaves no audit entry.
    AuditSkipsRefund,
    /// A purchase answers with `price_cents` as a string.
    PriceAsString,
    /// A NUL in `seat` reaches the database, and its complaint becomes a 500.
    NulCrashes,
    /// After one lost connection the process never gets another.
    DeadPool,
}

impl FromStr for Defect {
    type Err = String;

    fn from_str(flag: &str) -> Result<Self, String> {
        Ok(match flag {
            "never_ready" => Self::NeverReady,
            "double_hold" => Self::DoubleHold,
            "expiry_off_by_one" => Self::ExpiryOffByOne,
            "purchase_released" => Self::PurchaseReleased,
            "double_debit" => Self::DoubleDebit,
            "neg_balance_ok" => Self::NegBalanceOk,
            "refund_mints_money" => Self::RefundMintsMoney,
            "purchase_nonidem" => Self::PurchaseNonidem,
            "refund_keeps_seat" => Self::RefundKeepsSeat,
            "refund_nonidem" => Self::RefundNonidem,
            "any_token" => Self::AnyToken,
            "foreign_refund" => Self::ForeignRefund,
            "hold_race" => Self::HoldRace,
            "balance_race" => Self::BalanceRace,
            "torn_purchase" => Self::TornPurchase,
            "holds_lost_on_boot" => Self::HoldsLostOnBoot,
            "lab_in_production" => Self::LabInProduction,
            "reset_keeps_clock" => Self::ResetKeepsClock,
            "release_keeps_seat" => Self::ReleaseKeepsSeat,
            "stale_seat_cache" => Self::StaleSeatCache,
            "audit_skips_refund" => Self::AuditSkipsRefund,
            "price_as_string" => Self::PriceAsString,
            "nul_crashes" => Self::NulCrashes,
            "dead_pool" => Self::DeadPool,
            _ => return Err(format!("BROKEN names no known defect: `{flag}`")),
        })
    }
}
