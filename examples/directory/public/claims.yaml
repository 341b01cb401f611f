format: 1

claims:
  - id: BOOT
    severity: critical
    promise: The app builds, starts and says that it is healthy.
    checks: [boot]
  - id: UNIQUE-EMAIL
    severity: critical
    promise: No two users of an organisation have the same address, whatever its case and however it is set.
  - id: CREATE
    severity: critical
    promise: A user with a free address is created as sent, with the address in lower case and a new id.
  - id: UPDATE
    severity: critical
    promise: An update changes the fields that it names, for the users that it names, and nothing else.
  - id: DELETE
    severity: critical
    promise: A deleted user is gone, and its address is free again.
  - id: RACE-SAFE
    severity: critical
    promise: Concurrent requests act as if one ran at a time.
    checks: [races]
  - id: DURABLE
    severity: critical
    promise: All that was acknowledged survives SIGKILL and a new start.
    checks: [restarts]
  - id: READS-CURRENT
    severity: major
    promise: Every read shows all acknowledged writes, and only the users that it asks for.
    checks: [reads]
  - id: API-CONFORMS
    severity: major
    promise: Every answer fits openapi.yaml.
    checks: [conformance]
  - id: BAD-INPUT
    severity: major
    promise: A malformed request gets its 4xx and changes nothing.
    checks: [malformed]
