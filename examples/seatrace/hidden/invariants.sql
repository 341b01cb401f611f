-- Each query returns the rows that break its rule. `accounts` is the view verify.accounts now,
-- and `accounts_at_start` is that view just after the reset; so for the other three.

-- NO-NEG-BALANCE: no balance is below zero
SELECT * FROM accounts WHERE balance_cents < 0;

-- MONEY-CONSERVED: the balances add up to what they did after the reset
SELECT now.total, start.total AS total_at_start
FROM (SELECT sum(balance_cents) AS total FROM accounts) now,
     (SELECT sum(balance_cents) AS total FROM accounts_at_start) start
WHERE now.total IS DISTINCT FROM start.total;

-- SEAT-EXCLUSIVE: no seat has more than one active hold or valid ticket
SELECT seat, count(*) AS owners
FROM (SELECT seat FROM holds WHERE status = 'active'
      UNION ALL SELECT seat FROM tickets WHERE status = 'valid') taken
GROUP BY seat HAVING count(*) > 1;

-- EXACT-DEBIT: each customer has paid for its valid tickets, and for nothing else
SELECT account, start.balance_cents - now.balance_cents AS paid, coalesce(owed, 0) AS owed
FROM accounts now JOIN accounts_at_start start USING (account)
LEFT JOIN (SELECT account, sum(price_cents) AS owed FROM tickets WHERE status = 'valid' GROUP BY account) due
  USING (account)
WHERE account <> 'organizer' AND start.balance_cents - now.balance_cents <> coalesce(owed, 0);

-- EXACT-DEBIT: every ticket costs 2500
SELECT * FROM tickets WHERE price_cents IS DISTINCT FROM 2500;

-- PURCHASE-NEEDS-HOLD: every ticket comes from a purchased hold of the same customer and seat
SELECT * FROM tickets
WHERE NOT EXISTS (SELECT FROM holds WHERE status = 'purchased'
                  AND (hold_id, account, seat) = (tickets.hold_id, tickets.account, tickets.seat));

-- PURCHASE-NEEDS-HOLD: every purchased hold has exactly one ticket
SELECT hold_id, count(ticket_id) AS tickets
FROM holds LEFT JOIN tickets USING (hold_id)
WHERE holds.status = 'purchased' GROUP BY hold_id HAVING count(ticket_id) <> 1;

-- HOLD-EXPIRY: every hold ends 30000 ms after the audit log says it was made
SELECT * FROM holds
WHERE (account, seat) IN (SELECT account, seat FROM audit WHERE kind = 'hold')
  AND (account, seat, expires_at_ms) NOT IN (SELECT account, seat, at_ms + 30000 FROM audit WHERE kind = 'hold');

-- HOLD-EXPIRY: no hold is active once a later entry of the audit log has seen its time pass
SELECT * FROM holds WHERE status = 'active' AND expires_at_ms <= (SELECT max(at_ms) FROM audit);

-- AUDIT-REPLAY: a replay of the audit log gives the present balances
WITH paid AS (
  SELECT account, CASE kind WHEN 'purchase' THEN amount_cents ELSE -amount_cents END AS cents
  FROM audit WHERE kind IN ('purchase', 'refund')
), moves AS (
  SELECT account, balance_cents AS cents FROM accounts_at_start
  UNION ALL SELECT account, -cents FROM paid
  UNION ALL SELECT 'organizer', cents FROM paid
)
SELECT account, balance_cents, replayed
FROM accounts FULL JOIN (SELECT account, sum(cents) AS replayed FROM moves GROUP BY account) log USING (account)
WHERE balance_cents IS DISTINCT FROM replayed;

-- AUDIT-REPLAY: the seats whose last entry in the audit log is a purchase are the sold ones
SELECT seat, last.kind AS last_entry, sold.ticket_id
FROM (SELECT DISTINCT ON (seat) seat, kind FROM audit ORDER BY seat, seq DESC) last
FULL JOIN (SELECT seat, ticket_id FROM tickets WHERE status = 'valid') sold USING (seat)
WHERE coalesce(last.kind = 'purchase', false) <> (sold.ticket_id IS NOT NULL);

-- AUDIT-REPLAY: the audit log has one entry for each hold, release, purchase and refund
SELECT kind, account, seat, sum(n) AS entries_too_many
FROM (SELECT kind, account, seat, 1 AS n FROM audit
      UNION ALL SELECT 'hold', account, seat, -1 FROM holds
      UNION ALL SELECT 'release', account, seat, -1 FROM holds WHERE status = 'released'
      UNION ALL SELECT 'purchase', account, seat, -1 FROM tickets
      UNION ALL SELECT 'refund', account, seat, -1 FROM tickets WHERE status = 'refunded') both_sides
GROUP BY kind, account, seat HAVING sum(n) <> 0;
