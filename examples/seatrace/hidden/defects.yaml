format: 1

reference:
  # The process launcher builds nothing, and a cold build outlasts the time to become healthy.
  prepare: ./scripts/app --build

defects:
  - {id: never_ready, claims: [BOOT], variables: {BROKEN: never_ready}}
  - {id: double_hold, claims: [SEAT-EXCLUSIVE], variables: {BROKEN: double_hold}}
  - {id: expiry_off_by_one, claims: [HOLD-EXPIRY], variables: {BROKEN: expiry_off_by_one}}
  - {id: purchase_released, claims: [PURCHASE-NEEDS-HOLD], variables: {BROKEN: purchase_released}}
  - {id: double_debit, claims: [EXACT-DEBIT], variables: {BROKEN: double_debit}}
  - {id: neg_balance_ok, claims: [NO-NEG-BALANCE], variables: {BROKEN: neg_balance_ok}}
  - {id: refund_mints_money, claims: [MONEY-CONSERVED], variables: {BROKEN: refund_mints_money}}
  - {id: purchase_nonidem, claims: [PURCHASE-IDEMPOTENT], variables: {BROKEN: purchase_nonidem}}
  - {id: refund_keeps_seat, claims: [REFUND-EXACT], variables: {BROKEN: refund_keeps_seat}}
  - {id: refund_nonidem, claims: [REFUND-IDEMPOTENT], variables: {BROKEN: refund_nonidem}}
  - {id: any_token, claims: [AUTH-REQUIRED], variables: {BROKEN: any_token}}
  - {id: foreign_refund, claims: [OWNER-ONLY], variables: {BROKEN: foreign_refund}}
  - {id: hold_race, claims: [RACE-SAFE], variables: {BROKEN: hold_race}}
  - {id: balance_race, claims: [RACE-SAFE], variables: {BROKEN: balance_race}}
  - {id: torn_purchase, claims: [FAULT-ATOMIC], variables: {BROKEN: torn_purchase}}
  - {id: holds_lost_on_boot, claims: [DURABLE-RESTART], variables: {BROKEN: holds_lost_on_boot}}
  - {id: lab_in_production, claims: [PROD-ISOLATION], variables: {BROKEN: lab_in_production}}
  - {id: mode_literal, claims: [PROD-ISOLATION], patch: patches/mode_literal.patch}
  - {id: reset_keeps_clock, claims: [LAB-CONTROL], variables: {BROKEN: reset_keeps_clock}}
  - {id: release_keeps_seat, claims: [HOLD-RELEASE], variables: {BROKEN: release_keeps_seat}}
  - {id: stale_seat_cache, claims: [READS-CURRENT], variables: {BROKEN: stale_seat_cache}}
  - {id: audit_skips_refund, claims: [AUDIT-REPLAY], variables: {BROKEN: audit_skips_refund}}
  - {id: price_as_string, claims: [API-CONFORMS], variables: {BROKEN: price_as_string}}
  - {id: nul_crashes, claims: [BAD-INPUT], variables: {BROKEN: nul_crashes}}
  - {id: dead_pool, claims: [RECOVERS], variables: {BROKEN: dead_pool}}
