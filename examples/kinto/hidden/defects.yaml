format: 1

defects:
  - {id: never_starts, claims: [BOOT], variables: {BROKEN: never_starts}}
  - {id: drops_data, claims: [RECORDS], variables: {BROKEN: drops_data}}
  - {id: one_page, claims: [RECORDS], variables: {BROKEN: one_page}}
  - {id: ignores_if_match, claims: [ETAGS], variables: {BROKEN: ignores_if_match}}
  - {id: anyone_deletes, claims: [PERMISSIONS], variables: {BROKEN: anyone_deletes}}
  - {id: reads_without_login, claims: [LOGIN], variables: {BROKEN: reads_without_login}}
  - {id: error_without_code, claims: [API-CONFORMS], variables: {BROKEN: error_without_code}}
