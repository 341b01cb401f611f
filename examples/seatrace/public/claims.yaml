format: 1

# "Ruling N" refers to disagreements.md. `checks` names what the gate derives for a claim by itself.
claims:
  - id: BOOT
    severity: critical
    promise: The deployment builds, starts, says that it is healthy, and has its four views.
    checks: [boot]
  - id: SEAT-EXCLUSIVE
    severity: critical
    promise: No seat has more than one active hold or valid ticket, and a taken seat cannot be held.
  - id: HOLD-EXPIRY
    severity: critical
    promise: A hold ends exactly 30000 ms after it was made. Rulings 1 and 2.
  - id: PURCHASE-NEEDS-HOLD
    severity: critical
    promise: A purchase needs a hold that exists and was neither released nor purchased. Ruling 4.
  - id: EXACT-DEBIT
    severity: critical
    promise: A valid purchase succeeds, sells the seat, and moves 2500 from the customer to the organizer.
  - id: NO-NEG-BALANCE
    severity: critical
    promise: No balance goes below zero. A purchase without the funds is refused and changes nothing. Ruling 3.
  - id: MONEY-CONSERVED
    severity: critical
    promise: The balances always add up to what they did after the reset.
  - id: PURCHASE-IDEMPOTENT
    severity: critical
    promise: An idempotency key buys once. Rulings 5 and 6.
  - id: REFUND-EXACT
    severity: critical
    promise: A refund returns 2500 to the customer, voids the ticket, and frees the seat.
  - id: REFUND-IDEMPOTENT
    severity: critical
    promise: A second refund gets the first answer and does nothing. Ruling 7.
  - id: AUTH-REQUIRED
    severity: critical
    promise: A protected operation refuses a token that is missing or wrong.
  - id: OWNER-ONLY
    severity: critical
    promise: Nobody acts in another's role, or on another's hold, ticket or account.
  - id: RACE-SAFE
    severity: critical
    promise: Concurrent requests act as if one ran at a time, on either process. Ruling 8.
    checks: [races]
  - id: FAULT-ATOMIC
    severity: critical
    promise: A write that is cut off happens wholly or not at all.
    checks: [faults]
  - id: DURABLE-RESTART
    severity: critical
    promise: >-
      All that was acknowledged, including the clock, the tokens and the idempotency keys,
      survives SIGKILL and a new start of any services, including the database.
    checks: [restarts]
  - id: PROD-ISOLATION
    severity: critical
    promise: In production mode every lab path answers 404, to any method and any token.
    checks: [production]
  - id: LAB-CONTROL
    severity: major
    promise: A reset restores the starting world, and the clock starts at 0 and moves only when told to.
    checks: [reset, start]
  - id: HOLD-RELEASE
    severity: major
    promise: A free seat can be held. Only an active hold can be released, and that frees its seat. Ruling 4.
  - id: READS-CURRENT
    severity: major
    promise: Every read shows all acknowledged writes, on either process.
    checks: [reads]
  - id: AUDIT-REPLAY
    severity: major
    promise: A replay of the audit log gives the present balances and seats, and its pages miss nothing.
  - id: API-CONFORMS
    severity: major
    promise: Every answer fits openapi.yaml.
    checks: [conformance]
  - id: BAD-INPUT
    severity: major
    promise: A malformed request gets its 4xx and changes nothing. No request gets a 5xx for its form.
    checks: [malformed]
  - id: RECOVERS
    severity: major
    promise: The app serves again within 10 s of losing its database connections, without a restart.
    checks: [recovery]
