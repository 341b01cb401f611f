format: 1

defects:
  - {id: worker_crashes, claims: [BOOT], variables: {BROKEN: worker_crashes}}
  - {id: voids_paid, claims: [INVOICES], variables: {BROKEN: voids_paid}}
  - {id: whole_euros, claims: [CHARGED], variables: {BROKEN: whole_euros}}
  - {id: charges_each_webhook, claims: [CHARGED-ONCE], variables: {BROKEN: charges_each_webhook}}
  - {id: any_signature, claims: [SIGNED], variables: {BROKEN: any_signature}}
  - {id: checks_then_queues, claims: [RACE-SAFE], variables: {BROKEN: checks_then_queues}}
  - {id: key_per_attempt, claims: [SURVIVES], variables: {BROKEN: key_per_attempt}}
  - {id: pops_first, claims: [SURVIVES], variables: {BROKEN: pops_first}}
  - {id: any_amount, claims: [API-CONFORMS], variables: {BROKEN: any_amount}}
