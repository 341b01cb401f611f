format: 1

claims:
  - {id: BOOT, severity: critical, promise: The server starts and says that it is healthy., checks: [boot]}
  - {id: PUT, severity: critical, promise: 'A put stores the value under a new revision, and raises the key''s version by one.'}
  - {id: RANGE, severity: critical, promise: 'A range shows the keys from its start to before its end, in order, as last written.', checks: [reads]}
  - {id: DELETE, severity: critical, promise: 'A delete removes the keys of its range and no others, and counts them.'}
  - {id: SWAP, severity: critical, promise: A transaction writes if and only if its comparison holds.}
  - {id: LINEARIZABLE, severity: critical, promise: Concurrent requests act as if one ran at a time., checks: [races]}
  - {id: DURABLE, severity: critical, promise: All that was acknowledged survives SIGKILL and a new start., checks: [restarts]}
  - {id: API-CONFORMS, severity: major, promise: Every answer fits openapi.yaml., checks: [conformance]}
