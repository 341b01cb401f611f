format: 1
run: pytest -q -p no:cacheprovider --junitxml="$REPORTS/hidden.xml"

tests:
  - name: test_exports
    claim: BOOT
    expected: UniqueDB is a subclass of TinyDB, and DuplicateKeyError an exception

  - name: test_insert_taken
    claim: INSERT
    steps: ['insert({"email": A})', 'insert({"email": A, "name": B})']
    expected: DuplicateKeyError
  - name: test_insert_twins
    claim: INSERT
    steps: ['table("users", unique=["email", "name"])', 'insert_multiple([{"name": A}, {"name": A}])']
    expected: DuplicateKeyError
  - name: test_insert_free
    claim: INSERT
    steps:
      - insert A and B as `email`, and remove A
      - insert A again with B as its `name`, and A in upper case
    expected: both are inserted. Rulings 1, 3 and 7.

  - name: test_update_taken
    claim: UPDATE
    steps: ['insert A and B as `email`', 'update({"email": A}, where("email") == B), and upsert likewise']
    expected: DuplicateKeyError from each
  - name: test_update_many
    claim: UPDATE
    steps:
      - 'insert_multiple([{"email": A, "team": 1}, {"email": B, "team": 1}])'
      - 'update({"email": C}, where("team") == 1)'
    expected: DuplicateKeyError
    observed: no such error
  - name: test_update_own
    claim: UPDATE
    steps: ['insert({"email": A})', 'update({"email": A, "team": 2}, where("email") == A)']
    expected: the document is updated. Ruling 2.

  - name: test_refusal_changes_nothing
    claim: ATOMIC
    steps:
      - insert A and B as `email`
      - 'insert_multiple([{"email": C}, {"email": A}])'
      - 'update({"email": A, "team": 2}, doc_ids=[2])'
    expected: both calls are refused, and all() is as before, in memory and in a file

  - name: test_missing
    claim: MISSING
    steps: ['insert_multiple([{}, {}, {"email": None}, {"email": None}])']
    expected: all four are inserted
  - name: test_empty_is_a_value
    claim: MISSING
    steps: ['insert 0, "" and [] as `email`, each twice']
    expected: each is inserted once and then refused. Rulings 1 and 4.

  - name: test_stored_duplicates
    claim: EXISTING
    steps: ['table("old").insert_multiple([{"email": A}, {"email": A}])', 'table("old", unique=["email"])']
    expected: DuplicateKeyError
  - name: test_stored_values
    claim: EXISTING
    steps:
      - 'write {"email": A} to a file with plain TinyDB'
      - open it with UniqueDB, and make `email` unique
      - 'table("old").insert({"email": A})'
    expected: DuplicateKeyError. Ruling 5.

  - {name: test_every_way_to_update_many, claim: UPDATE, final: true, expected: DuplicateKeyError from every kind of update}
  - {name: test_swap, claim: UPDATE, final: true, expected: one call may swap two values. Ruling 2.}
  - {name: test_nested_change_is_undone, claim: ATOMIC, final: true, expected: a refused update leaves nested values alone}
