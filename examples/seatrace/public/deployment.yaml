format: 1

compose: [compose.yaml]

# Two processes of the app on one database. Either may get any request.
services:
  app1: {port: 8080}
  app2: {port: 8080}

health: /health

# The deployment passes these on. The gate draws a new value for each secret on every run.
variables: {MODE: lab}
secrets: [LAB_TOKEN, VERIFIER_DB_PASSWORD]

# The app connects as the role `seatrace`, which is no superuser, and only at db:5432
# (DB_PORT under a Procfile). The gate puts a relay there, which offers no TLS.
database:
  service: db
  port: 5432
  name: seatrace
  relay: true
  # A member of pg_signal_backend that can read these views and none of the app's tables.
  reader: {role: verifier, password: VERIFIER_DB_PASSWORD}
  # Rows are unordered and cover all since the last reset. A query sees one state, with every
  # acknowledged write. Integers may be of any width, and there may be more columns.
  views:
    verify.accounts: {account: text, balance_cents: integer}
    # status: active, released, purchased or expired, true at the current clock
    verify.holds: {hold_id: text, account: text, seat: text, expires_at_ms: integer, status: text}
    # status: valid or refunded
    verify.tickets:
      {ticket_id: text, hold_id: text, account: text, seat: text, price_cents: integer, status: text}
    verify.audit:
      {seq: integer, at_ms: integer, kind: text, account: text, seat: text, amount_cents: integer}

# Callers send `Authorization: Bearer TOKEN`. The accounts get theirs from `reset`.
callers: {lab: LAB_TOKEN}
reset:
  operation: {id: reset, caller: lab, tokens: /tokens}

seconds:
  start: 60     # from a start to healthy
  answer: 10    # for every answer
  recover: 10   # after the app is healthy, or its database is back, it may still be unavailable
  settle: 10    # a request that got 503 or no answer takes effect within this time, or never
  hold_back: 1  # the longest that the relay delays a round trip; that counts as being cut off
unavailable: 503

# The token is checked first, then the role, then the form of the request. `tolerant`: what
# openapi.yaml leaves open never gets a 5xx, and a body where none is listed is ignored.
malformed: {status: 400, body: {error: bad_request}, after_authorization: true, tolerant: true}

production:
  variables: {MODE: production}
  absent: [/__lab/]
