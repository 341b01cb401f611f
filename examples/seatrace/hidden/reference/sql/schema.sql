-- The rules live in the app, and no constraint repeats them: it would hide the defects.

-- The small tables are updated all the time. Room in each page, and no index on a column that
-- changes, let PostgreSQL reclaim old rows as it goes, without waiting for a vacuum.
CREATE TABLE world (
    lab boolean NOT NULL,
    lab_clock_ms bigint NOT NULL,
    resets bigint NOT NULL
);
CREATE TABLE accounts (
    account text PRIMARY KEY,
    token text,
    balance_cents bigint NOT NULL
) WITH (fillfactor = 30);
CREATE TABLE seats (
    seat text PRIMARY KEY,
    number integer NOT NULL,
    holder text,
    held_until_ms bigint,
    sold boolean NOT NULL DEFAULT false
) WITH (fillfactor = 30);
CREATE TABLE audit_counter (seq bigint NOT NULL);

CREATE TABLE holds (
    hold_id text PRIMARY KEY,
    account text NOT NULL,
    seat text NOT NULL,
    expires_at_ms bigint NOT NULL,
    -- 'open', 'released' or 'purchased'. Whether an open hold has expired depends on the clock.
    state text NOT NULL DEFAULT 'open'
);
CREATE TABLE tickets (
    ticket_id text PRIMARY KEY,
    position bigint GENERATED ALWAYS AS IDENTITY,
    hold_id text NOT NULL,
    account text NOT NULL,
    idempotency_key text NOT NULL,
    seat text NOT NULL,
    price_cents bigint NOT NULL,
    status text NOT NULL DEFAULT 'valid'
);
CREATE INDEX ON tickets (account, idempotency_key);
CREATE TABLE audit (
    seq bigint PRIMARY KEY,
    at_ms bigint NOT NULL,
    kind text NOT NULL,
    account text NOT NULL,
    seat text NOT NULL,
    amount_cents bigint NOT NULL
);

INSERT INTO world VALUES (true, 0, 0);
INSERT INTO audit_counter VALUES (0);
INSERT INTO seats (seat, number) SELECT 'A' || n, n FROM generate_series(1, 50) n;
INSERT INTO accounts SELECT 'c' || n, NULL, 10000 FROM generate_series(1, 20) n;
INSERT INTO accounts VALUES ('organizer', NULL, 0);

CREATE VIEW clock AS
SELECT CASE WHEN lab THEN lab_clock_ms
            ELSE (extract(epoch FROM statement_timestamp()) * 1000)::bigint END AS now_ms
FROM world
LIMIT 1;

-- Whose token this is. As a function it lets a read check the token in its one statement.
CREATE FUNCTION account_of(presented text, fallback text) RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce((SELECT account FROM accounts WHERE token = presented), fallback);
END
$$;

CREATE SCHEMA verify;
GRANT USAGE ON SCHEMA verify TO verifier;
ALTER DEFAULT PRIVILEGES IN SCHEMA verify GRANT SELECT ON TABLES TO verifier;

CREATE VIEW verify.accounts AS SELECT account, balance_cents FROM accounts;
CREATE VIEW verify.holds AS
SELECT hold_id, account, seat, expires_at_ms,
       CASE WHEN state <> 'open' THEN state
            WHEN now_ms >= expires_at_ms THEN 'expired'
            ELSE 'active' END AS status
FROM holds, clock;
CREATE VIEW verify.tickets AS
SELECT ticket_id, hold_id, account, seat, price_cents, status FROM tickets;
CREATE VIEW verify.audit AS SELECT seq, at_ms, kind, account, seat, amount_cents FROM audit;
