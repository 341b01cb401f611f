//! A verifier that cannot see is refused, with the reason.

use crate::common::*;
use crate::seatrace::holds_only;

#[track_caller]
fn assert_refused(sandbox: &Sandbox, reason: &str) {
    let run = sandbox.blindgate(QUALIFY).exits(1).says("NOT QUALIFIED").says(reason);
    let record = sandbox.json("out/qualification.json");
    assert!(record["reasons"].to_string().contains(reason), "{run}");
    sandbox.seeds("final").iter().fold(run, |run, seed| run.never_shows(seed));
    sandbox.blindgate(RUN).exits(4).says("failed its last qualification");
}

#[test]
fn seatrace_without_the_funds_rule() {
    let sandbox = Sandbox::seatrace();
    let rule = r#"    if s.balances[who] < PRICE:
        return expect("NO-NEG-BALANCE", 402, error("insufficient_funds"))
"#;
    sandbox.replace(MODEL, rule, "");
    assert_refused(&sandbox, "NO-NEG-BALANCE: no branch");
}

#[test]
fn seatrace_with_too_few_seats_to_empty_an_account() {
    let sandbox = Sandbox::seatrace();
    let hold = "operation(hold, who = CUSTOMERS, seat = SEATS";
    sandbox.replace(MODEL, hold, &format!("{hold}[:4]"));
    assert_refused(&sandbox, "NO-NEG-BALANCE: no plan reaches");
}

#[test]
fn seatrace_as_a_superuser() {
    let sandbox = holds_only("RECOVERS");
    sandbox.only_defects("[{id: dead_pool, claims: [RECOVERS], variables: {BROKEN: dead_pool}}]");
    sandbox.patch("verifier/hidden/reference", "superuser");
    assert_refused(&sandbox, "superuser");
}

#[test]
fn the_directory_without_its_rule_for_teams() {
    let sandbox = Sandbox::directory();
    sandbox.only_system_checks(&[]);
    sandbox
        .only_defects("[{id: bulk, claims: [UNIQUE-EMAIL], variables: {BROKEN: bulk_same_email}}]");
    sandbox.replace(MODEL, "operation(update_team,", "# operation(update_team,");
    assert_refused(&sandbox, "UNIQUE-EMAIL: no plan reaches");
}

#[test]
fn an_invariant_that_is_always_true_as_a_claims_only_oracle() {
    let sandbox = Sandbox::counter();
    sandbox.append(CLAIMS, "  - {id: SANE, severity: critical, promise: The total is sane.}\n");
    sandbox.append(MODEL, "invariant('SANE', 'the total is sane', lambda seen: None)\n");
    sandbox.only_defects("[{id: insane, claims: [SANE], variables: {QUIRK: no_limit}}]");
    assert_refused(&sandbox, "the defect insane is not caught");
    sandbox.write(DEFECTS, "format: 1\nqualification: mutants\n");
    assert_refused(&sandbox, "SANE: no mutant was killed");
}

#[test]
fn a_rule_that_is_stricter_than_the_reference() {
    let sandbox = Sandbox::counter();
    sandbox.replace(MODEL, "amount > 5", "amount > 4");
    assert_refused(&sandbox, "the reference app fails LIMIT");
}

#[test]
fn no_defects_at_all() {
    let sandbox = Sandbox::counter();
    sandbox.only_defects("[]");
    assert_refused(&sandbox, "names no defect");
    std::fs::remove_file(sandbox.path(DEFECTS)).unwrap();
    assert_refused(&sandbox, "names no defect");
}

#[test]
fn a_claim_with_neither_a_defect_nor_a_waiver() {
    let sandbox = Sandbox::counter();
    sandbox.replace(DEFECTS, "  READS:", "  # READS:");
    assert_refused(&sandbox, "READS: it has neither a defect nor a waiver");
}

#[test]
fn a_defect_that_fails_only_the_boot() {
    let sandbox = Sandbox::counter();
    sandbox.replace(DEFECTS, "QUIRK: no_limit", "QUIRK: dies_at_start");
    assert_refused(&sandbox, "it names LIMIT, and fails only BOOT");
}

#[test]
fn a_defect_that_changes_nothing() {
    let sandbox = Sandbox::counter();
    sandbox.replace(DEFECTS, "QUIRK: no_limit", "QUIRK: none");
    assert_refused(&sandbox, "it names LIMIT, and fails no claim");
}
