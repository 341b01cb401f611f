//! A verifier that cannot see is refused, with the reason.

use crate::common::*;
use crate::seatrace::holds_only;

#[track_caller]
fn assert_refused(lab: &Lab, reason: &str) {
    let run = lab.blindgate(QUALIFY).exits(1).says("NOT QUALIFIED").says(reason);
    let record = lab.json("out/qualification.json");
    assert!(record["reasons"].to_string().contains(reason), "{run}");
    lab.seeds("final").iter().fold(run, |run, seed| run.never_shows(seed));
    lab.blindgate(RUN).exits(4).says("failed its last qualification");
}

#[test]
fn seatrace_without_the_funds_rule() {
    let lab = Lab::seatrace();
    let rule = r#"    if s.balances[who] < PRICE:
        return expect("NO-NEG-BALANCE", 402, error("insufficient_funds"))
"#;
    lab.replace(MODEL, rule, "");
    assert_refused(&lab, "NO-NEG-BALANCE: no branch");
}

#[test]
fn seatrace_with_too_few_seats_to_empty_an_account() {
    let lab = Lab::seatrace();
    let hold = "operation(hold, who = CUSTOMERS, seat = SEATS";
    lab.replace(MODEL, hold, &format!("{hold}[:4]"));
    assert_refused(&lab, "NO-NEG-BALANCE: no plan reaches");
}

#[test]
fn seatrace_as_a_superuser() {
    let lab = holds_only("RECOVERS");
    lab.only_defects("[{id: dead_pool, claims: [RECOVERS], variables: {BROKEN: dead_pool}}]");
    lab.patch("verifier/hidden/reference", "superuser");
    assert_refused(&lab, "superuser");
}

#[test]
fn the_directory_without_its_rule_for_teams() {
    let lab = Lab::directory();
    lab.only_system_checks(&[]);
    lab.only_defects("[{id: bulk, claims: [UNIQUE-EMAIL], variables: {BROKEN: bulk_same_email}}]");
    lab.replace(MODEL, "operation(update_team,", "# operation(update_team,");
    assert_refused(&lab, "UNIQUE-EMAIL: no plan reaches");
}

#[test]
fn an_invariant_that_is_always_true_as_a_claims_only_oracle() {
    let lab = Lab::counter();
    lab.append(CLAIMS, "  - {id: SANE, severity: critical, promise: The total is sane.}\n");
    lab.append(MODEL, "invariant('SANE', 'the total is sane', lambda seen: None)\n");
    lab.only_defects("[{id: insane, claims: [SANE], variables: {QUIRK: no_limit}}]");
    assert_refused(&lab, "the defect insane is not caught");
    lab.write(DEFECTS, "format: 1\nqualification: mutants\n");
    assert_refused(&lab, "SANE: no mutant was killed");
}

#[test]
fn a_rule_that_is_stricter_than_the_reference() {
    let lab = Lab::counter();
    lab.replace(MODEL, "amount > 5", "amount > 4");
    assert_refused(&lab, "the reference app fails LIMIT");
}

#[test]
fn no_defects_at_all() {
    let lab = Lab::counter();
    lab.only_defects("[]");
    assert_refused(&lab, "names no defect");
    std::fs::remove_file(lab.path(DEFECTS)).unwrap();
    assert_refused(&lab, "names no defect");
}

#[test]
fn a_claim_with_neither_a_defect_nor_a_waiver() {
    let lab = Lab::counter();
    lab.replace(DEFECTS, "  READS:", "  # READS:");
    assert_refused(&lab, "READS: it has neither a defect nor a waiver");
}

#[test]
fn a_defect_that_fails_only_the_boot() {
    let lab = Lab::counter();
    lab.replace(DEFECTS, "QUIRK: no_limit", "QUIRK: dies_at_start");
    assert_refused(&lab, "it names LIMIT, and fails only BOOT");
}

#[test]
fn a_defect_that_changes_nothing() {
    let lab = Lab::counter();
    lab.replace(DEFECTS, "QUIRK: no_limit", "QUIRK: none");
    assert_refused(&lab, "it names LIMIT, and fails no claim");
}
