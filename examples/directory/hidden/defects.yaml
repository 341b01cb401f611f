format: 1

defects:
  - {id: never_ready, claims: [BOOT], variables: {BROKEN: never_ready}}
  - {id: bulk_same_email, claims: [UNIQUE-EMAIL], variables: {BROKEN: bulk_same_email}}
  - {id: case_sensitive_email, claims: [UNIQUE-EMAIL], variables: {BROKEN: case_sensitive_email}}
  - {id: create_drops_team, claims: [CREATE], variables: {BROKEN: create_drops_team}}
  - {id: update_ignores_team, claims: [UPDATE], variables: {BROKEN: update_ignores_team}}
  - {id: delete_keeps_email, claims: [DELETE], variables: {BROKEN: delete_keeps_email}}
  - {id: create_race, claims: [RACE-SAFE], variables: {BROKEN: create_race}}
  - {id: lost_on_restart, claims: [DURABLE], variables: {BROKEN: lost_on_restart}}
  - {id: list_ignores_filter, claims: [READS-CURRENT], variables: {BROKEN: list_ignores_filter}}
  - {id: id_as_string, claims: [API-CONFORMS], variables: {BROKEN: id_as_string}}
  - {id: null_crashes, claims: [BAD-INPUT], variables: {BROKEN: null_crashes}}
