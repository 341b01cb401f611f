-- What the liberal variant adds to schema.sql.

-- One row for each write that committed. It outlives a reset, as a second attempt might.
CREATE TABLE receipts (
    receipt text PRIMARY KEY,
    written_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON receipts (written_at);

-- Close to 2^53, where a reader that takes integers for floats is about to go wrong.
UPDATE audit_counter SET seq = 9000000000000000;

-- The views again, with more columns, in another order, and with narrower integers.
ALTER VIEW verify.holds RENAME TO plain_holds;
ALTER VIEW verify.plain_holds SET SCHEMA public;
REVOKE ALL ON plain_holds FROM verifier;
DROP VIEW verify.accounts, verify.tickets, verify.audit;

CREATE VIEW verify.accounts AS
SELECT now() AS read_at, balance_cents::integer, account FROM accounts ORDER BY account DESC;
CREATE VIEW verify.holds AS
SELECT NULL::uuid AS batch, status, seat, account, expires_at_ms, hold_id FROM plain_holds
ORDER BY expires_at_ms DESC;
CREATE VIEW verify.tickets AS
SELECT position, status, price_cents::smallint, seat, account, hold_id, ticket_id, 0.19 AS tax_rate
FROM tickets ORDER BY position DESC;
CREATE VIEW verify.audit AS
SELECT jsonb_build_object('kind', kind) AS detail, amount_cents::integer, seat, account, kind, at_ms, seq
FROM audit ORDER BY seq DESC;
