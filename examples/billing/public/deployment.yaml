format: 1

compose: [deploy/compose.yaml]

services:
  api: {port: 8080}
workers: [worker]
database: {service: redis, port: 6379}
health: /health

# The provider is at http://payments:9000 (127.0.0.1 and PAYMENTS_PORT under a Procfile). A charge is
# {"invoice_id": ..., "amount_cents": ...}. One that repeats an Idempotency-Key has no effect.
stand_ins:
  payments:
    port: 9000
    routes:
      charges:
        method: POST
        path: /v1/charges
        once_per: Idempotency-Key
        status: 201
        body: {id: 'ch_{n}', status: succeeded}

# The deployment passes these on. The shop sends `Authorization: Bearer SHOP_TOKEN`.
secrets: [SHOP_TOKEN, WEBHOOK_SECRET]
callers: {shop: SHOP_TOKEN, provider: WEBHOOK_SECRET}
signatures:
  provider: {header: Payments-Signature, message: '{time}.{body}', value: 't={time},v1={hex}'}

reset:
  operation: {id: reset, caller: shop}

# The charge is made, and the invoice is paid, within this many seconds of the webhook's answer.
delayed: {payment_authorized: 1.5}
seconds: {recover: 2, settle: 2}
