format: 1

defects:
  - {id: never_starts, claims: [BOOT], variables: {BROKEN: never_starts}}
  - {id: keeps_first_value, claims: [PUT], variables: {BROKEN: keeps_first_value}}
  - {id: backwards, claims: [RANGE], variables: {BROKEN: backwards}}
  - {id: deletes_one, claims: [DELETE], variables: {BROKEN: deletes_one}}
  - {id: always_swaps, claims: [SWAP], variables: {BROKEN: always_swaps}}
  - {id: compares_then_swaps, claims: [LINEARIZABLE], variables: {BROKEN: compares_then_swaps}}
  - {id: forgets, claims: [DURABLE], variables: {BROKEN: forgets}}
  - {id: number_for_text, claims: [API-CONFORMS], variables: {BROKEN: number_for_text}}
