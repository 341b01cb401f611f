format: 1

# README.md has the rules in full.
claims:
  - id: BOOT
    severity: critical
    promise: The deployment builds, starts, says that it is healthy, and can be reset.
    checks: [boot, reset]
  - id: ACCOUNTS
    severity: critical
    promise: An address has one account. Only its password logs in, and only a token that was issued is accepted.
    checks: [tokens]
  - id: GROUP-PRIVATE
    severity: critical
    promise: A group, and all that is in it, exists only for its present members and only under its own path.
  - id: ROLES
    severity: critical
    promise: A member can do what their present role allows, and nothing else.
  - id: MEMBERS
    severity: critical
    promise: Groups are created, and members added, changed and removed, by the rules. A group always has an owner.
  - id: EXPENSES
    severity: critical
    promise: A valid expense is recorded as it was sent and split by the stated rule. An invalid one is refused.
  - id: EDITS
    severity: critical
    promise: A valid PATCH changes an expense as stated, and an invalid one is refused. A deleted expense is gone.
  - id: LISTING
    severity: major
    promise: The pages of a list hold exactly the expenses that match, once each and in order.
  - id: BALANCES
    severity: critical
    promise: The report gives what each member has paid and owes, and the balances add up to zero.
  - id: IDEMPOTENT
    severity: critical
    promise: An idempotency key records one expense, and its reuse is answered as stated.
  - id: READS-CURRENT
    severity: major
    promise: Every read shows all acknowledged writes.
    checks: [reads]
  - id: API-CONFORMS
    severity: major
    promise: Every answer fits openapi.yaml. A request that does not is refused and changes nothing.
    checks: [conformance, malformed]
  - id: RACE-SAFE
    severity: critical
    promise: Concurrent requests act as if one ran at a time.
    checks: [races]
  - id: FAULT-ATOMIC
    severity: critical
    promise: A write that loses its database gets 503, and happens wholly or not at all.
    checks: [faults]
  - id: RECOVERS
    severity: major
    promise: The app serves again within 5 s of its database's return, without a restart.
    checks: [recovery]
  - id: DURABLE
    severity: critical
    promise: All that was acknowledged survives SIGKILL and a new start of the app, the database or both.
    checks: [restarts]
