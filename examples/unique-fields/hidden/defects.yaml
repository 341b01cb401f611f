format: 1

defects:
  - {id: misnamed, claims: [BOOT], patch: patches/misnamed.patch}
  - {id: first_field_only, claims: [INSERT], patch: patches/first_field_only.patch}
  - {id: bulk_same_value, claims: [UPDATE], patch: patches/bulk_same_value.patch}
  - {id: changed_in_place, claims: [ATOMIC], patch: patches/changed_in_place.patch}
  - {id: empty_is_missing, claims: [MISSING], patch: patches/empty_is_missing.patch}
  - {id: stored_unchecked, claims: [EXISTING], patch: patches/stored_unchecked.patch}
  - {id: red_suite, claims: [OWN-TESTS], patch: patches/red_suite.patch}
