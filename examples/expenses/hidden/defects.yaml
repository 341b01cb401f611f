format: 1

defects:
  - {id: needs_superuser, claims: [BOOT], variables: {BROKEN: needs_superuser}}

  - {id: email_keeps_case, claims: [ACCOUNTS], variables: {BROKEN: email_keeps_case}}

  - {id: balances_for_anyone, claims: [GROUP-PRIVATE], variables: {BROKEN: balances_for_anyone}}
  - {id: expense_of_any_group, claims: [GROUP-PRIVATE], variables: {BROKEN: expense_of_any_group}}
  - {id: member_of_any_group, claims: [GROUP-PRIVATE], variables: {BROKEN: member_of_any_group}}
  - {id: removed_keeps_access, claims: [GROUP-PRIVATE], variables: {BROKEN: removed_keeps_access}}
  - {id: lists_left_groups, claims: [GROUP-PRIVATE, MEMBERS], variables: {BROKEN: lists_left_groups}}

  - {id: admin_adds_owner, claims: [ROLES], variables: {BROKEN: admin_adds_owner}}
  - {id: admin_changes_roles, claims: [ROLES], variables: {BROKEN: admin_changes_roles}}
  - {id: admin_removes_admin, claims: [ROLES], variables: {BROKEN: admin_removes_admin}}
  - {id: anyone_deletes, claims: [ROLES], variables: {BROKEN: anyone_deletes}}
  - {id: payer_taken_for_author, claims: [ROLES], variables: {BROKEN: payer_taken_for_author}}

  - {id: last_owner_steps_down, claims: [MEMBERS], variables: {BROKEN: last_owner_steps_down}}
  - {id: counts_removed_owners, claims: [MEMBERS], variables: {BROKEN: counts_removed_owners}}
  - {id: payer_can_be_removed, claims: [MEMBERS], variables: {BROKEN: payer_can_be_removed}}
  - {id: deleted_blocks_removal, claims: [MEMBERS], variables: {BROKEN: deleted_blocks_removal}}

  - {id: checks_first_share, claims: [EXPENSES], variables: {BROKEN: checks_first_share}}
  - {id: member_twice_in_shares, claims: [EXPENSES], variables: {BROKEN: member_twice_in_shares}}
  - {id: share_for_removed, claims: [EXPENSES], variables: {BROKEN: share_for_removed}}
  - {id: rounds_each_share, claims: [EXPENSES], variables: {BROKEN: rounds_each_share}}
  - {id: spare_cents_in_list_order, claims: [EXPENSES], variables: {BROKEN: spare_cents_in_list_order}}
  - {id: tie_to_last_share, claims: [EXPENSES], variables: {BROKEN: tie_to_last_share}}
  - {id: short_note_column, claims: [EXPENSES], variables: {BROKEN: short_note_column}}
  - {id: cents_in_32_bits, claims: [EXPENSES], variables: {BROKEN: cents_in_32_bits}}

  - {id: patch_ignores_null, claims: [EDITS], variables: {BROKEN: patch_ignores_null}}
  - {id: patch_clears_omitted, claims: [EDITS], variables: {BROKEN: patch_clears_omitted}}
  - {id: patch_keeps_old_split, claims: [EDITS], variables: {BROKEN: patch_keeps_old_split}}
  - {id: patch_trusts_payer, claims: [EDITS], variables: {BROKEN: patch_trusts_payer}}
  - {id: mass_assignment, claims: [EDITS, API-CONFORMS], variables: {BROKEN: mass_assignment}}
  - {id: deleted_can_be_read, claims: [EDITS, GROUP-PRIVATE], variables: {BROKEN: deleted_can_be_read}}
  - {id: deleted_can_be_edited, claims: [EDITS, GROUP-PRIVATE], variables: {BROKEN: deleted_can_be_edited}}

  - {id: search_has_wildcards, claims: [LISTING], variables: {BROKEN: search_has_wildcards}}
  - {id: payer_drops_filters, claims: [LISTING], variables: {BROKEN: payer_drops_filters}}
  - {id: since_hides_until, claims: [LISTING], variables: {BROKEN: since_hides_until}}
  - {id: until_exclusive, claims: [LISTING], variables: {BROKEN: until_exclusive}}
  - {id: cursor_skips_ties, claims: [LISTING], variables: {BROKEN: cursor_skips_ties}}
  - {id: cursor_by_id, claims: [LISTING], variables: {BROKEN: cursor_by_id}}
  - {id: cursor_repeats, claims: [LISTING], variables: {BROKEN: cursor_repeats}}
  - {id: cursor_after_last_page, claims: [LISTING], variables: {BROKEN: cursor_after_last_page}}

  - {id: deleted_still_owed, claims: [BALANCES], variables: {BROKEN: deleted_still_owed}}
  - {id: sums_distinct_amounts, claims: [BALANCES], variables: {BROKEN: sums_distinct_amounts}}
  - {id: omits_idle_members, claims: [BALANCES], variables: {BROKEN: omits_idle_members}}

  - {id: key_shared_by_users, claims: [IDEMPOTENT, EXPENSES], variables: {BROKEN: key_shared_by_users}}
  - {id: key_shared_by_groups, claims: [IDEMPOTENT, EXPENSES], variables: {BROKEN: key_shared_by_groups}}
  - {id: key_not_compared, claims: [IDEMPOTENT], variables: {BROKEN: key_not_compared}}
  - {id: key_ignores_shares, claims: [IDEMPOTENT], variables: {BROKEN: key_ignores_shares}}
  - {id: replay_reads_again, claims: [IDEMPOTENT], variables: {BROKEN: replay_reads_again}}

  - {id: stale_balances, claims: [READS-CURRENT, BALANCES], variables: {BROKEN: stale_balances}}

  - {id: omits_nulls, claims: [API-CONFORMS], variables: {BROKEN: omits_nulls}}
  - {id: amount_coerced, claims: [API-CONFORMS], variables: {BROKEN: amount_coerced}}
  - {id: zero_weight, claims: [API-CONFORMS], variables: {BROKEN: zero_weight}}
  - {id: null_for_required, claims: [API-CONFORMS], variables: {BROKEN: null_for_required}}
  - {id: nul_crashes, claims: [API-CONFORMS], variables: {BROKEN: nul_crashes}}
  - {id: huge_id_crashes, claims: [API-CONFORMS], variables: {BROKEN: huge_id_crashes}}

  - {id: sign_up_race, claims: [RACE-SAFE], variables: {BROKEN: sign_up_race}}
  - {id: add_member_race, claims: [RACE-SAFE], variables: {BROKEN: add_member_race}}
  - {id: last_owner_race, claims: [RACE-SAFE], variables: {BROKEN: last_owner_race}}
  - {id: remove_member_race, claims: [RACE-SAFE], variables: {BROKEN: remove_member_race}}
  - {id: idempotency_race, claims: [RACE-SAFE], variables: {BROKEN: idempotency_race}}
  - {id: update_race, claims: [RACE-SAFE], variables: {BROKEN: update_race}}

  - {id: shares_in_second_commit, claims: [FAULT-ATOMIC], variables: {BROKEN: shares_in_second_commit}}
  - {id: key_in_second_commit, claims: [FAULT-ATOMIC], variables: {BROKEN: key_in_second_commit}}
  - {id: patch_in_two_commits, claims: [FAULT-ATOMIC], variables: {BROKEN: patch_in_two_commits}}
  - {id: outage_is_500, claims: [FAULT-ATOMIC], variables: {BROKEN: outage_is_500}}

  - {id: breaker_never_closes, claims: [RECOVERS], variables: {BROKEN: breaker_never_closes}}
  - {id: never_reconnects, claims: [RECOVERS, FAULT-ATOMIC], variables: {BROKEN: never_reconnects}}

  - {id: tokens_in_memory, claims: [DURABLE], variables: {BROKEN: tokens_in_memory}}
  - {id: keys_in_memory, claims: [DURABLE], variables: {BROKEN: keys_in_memory}}
  - {id: start_drops_tables, claims: [DURABLE], variables: {BROKEN: start_drops_tables}}
