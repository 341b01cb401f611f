format: 1

claims:
  - id: BOOT
    severity: critical
    promise: The deployment builds and starts, keeps running, and can be reset.
    checks: [boot, reset]
  - id: INVOICES
    severity: major
    promise: A new invoice is open. Only an invoice that has not been authorized can be voided.
    checks: [reads]
  - id: CHARGED
    severity: critical
    promise: After the first webhook for an open invoice, the provider is charged its amount, and it is paid.
  - id: CHARGED-ONCE
    severity: critical
    promise: A webhook for an invoice that is paid or void is acknowledged, and charges nothing.
  - id: SIGNED
    severity: critical
    promise: Only the provider's signature opens the webhook, and only the shop's token all else.
  - id: RACE-SAFE
    severity: critical
    promise: Concurrent requests act as if one ran at a time.
    checks: [races]
  - id: SURVIVES
    severity: critical
    promise: >-
      SIGKILL and a new start of any services lose nothing that was acknowledged, and repeat no
      charge, even in the middle of a call to the provider.
    checks: [restarts]
  - id: API-CONFORMS
    severity: major
    promise: Every answer fits openapi.yaml, and a malformed request gets a 4xx and changes nothing.
    checks: [conformance, malformed]
