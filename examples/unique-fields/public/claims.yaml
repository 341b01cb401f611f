format: 1

claims:
  - id: BOOT
    severity: critical
    promise: >-
      The module `unique_fields` exports `UniqueDB`, a `TinyDB` whose `table(name, unique=[FIELD, ...])` makes each of
      those fields unique in that table, and the exception `DuplicateKeyError`.
    checks: [boot]
  - id: INSERT
    severity: critical
    promise: An insert that would give two documents the same value in a unique field raises `DuplicateKeyError`.
  - id: UPDATE
    severity: critical
    promise: An update or upsert that would give two documents the same value in a unique field raises `DuplicateKeyError`.
  - id: ATOMIC
    severity: critical
    promise: A call that raises `DuplicateKeyError` changes no document.
  - id: MISSING
    severity: major
    promise: Any number of documents may lack a unique field, or have `None` in it.
  - id: EXISTING
    severity: major
    promise: Stored documents count. Making a field unique in which they have duplicates raises `DuplicateKeyError`.
  - id: OWN-TESTS
    severity: major
    promise: The change comes with tests in `tests/`, and they pass.
