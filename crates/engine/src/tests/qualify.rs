//! A verifier that cannot see is refused, with the reason, and the gate's own failures never pass.

use blindgate_base::digest::Digest;
use blindgate_contract::evidence::Verdict;
use blindgate_driver::launch::Launcher;

use super::harness::*;
use crate::qualify::{self, Qualification, Settings};
use crate::{Jobs, Sabotage};

fn qualification(scratch: &Scratch) -> Qualification {
    let (verifier, host) = (load(scratch), Trial::new(scratch, "").host());
    let settings =
        Settings { host: &host, launcher: Launcher::Process, jobs: Jobs::TWO, progress: &|_| {} };
    block_on(qualify::run(&verifier, Digest::of("a verifier"), settings)).unwrap().unwrap()
}

#[track_caller]
fn assert_refused(scratch: &Scratch, reason: &str) {
    let record = qualification(scratch);
    assert!(
        !record.qualified && record.reasons.iter().any(|it| it.contains(reason)),
        "{:?}",
        record.reasons
    );
    let stored = serde_json::to_string(&record).unwrap();
    assert!(scratch.seeds("final").iter().all(|seed| !stored.contains(seed)));
    let in_force =
        Qualification::in_force(stored.as_bytes(), &record.shown.bundle, Launcher::Process);
    assert!(in_force.unwrap_err().contains("failed its last qualification"));
}

/// The verdict of each bank's run with this sabotage.
fn verdicts_under(record: &Qualification, sabotage: Sabotage) -> Vec<Verdict> {
    assert!(record.qualified, "{:?}", record.reasons);
    record
        .self_checks
        .iter()
        .filter(|it| it.sabotage == Some(sabotage))
        .map(|it| it.verdict)
        .collect()
}

#[test]
fn the_gates_own_failures_end_in_no_verdict() {
    let record = qualification(&counter());
    for sabotage in [Sabotage::Skip, Sabotage::OracleThrows, Sabotage::Crash, Sabotage::TimeOut] {
        assert_eq!(verdicts_under(&record, sabotage), [NoVerdict; 2], "{sabotage}");
    }
}

#[test]
fn a_guard_cannot_answer_for_the_oracle_that_throws() {
    let scratch = counter();
    // It has an answer to every call that it does not know.
    let guard = r#"
def guard(name, who):
    # equivalent(condition to True): the operation gives the same answer
    if name in ["health", "add", "get_total", "reset"]:
        return None
    return get_motto(None)
"#;
    scratch.append(MODEL, guard);
    assert_eq!(verdicts_under(&qualification(&scratch), Sabotage::OracleThrows), [NoVerdict; 2]);
}

#[test]
fn seatrace_without_the_funds_rule() {
    let scratch = Scratch::of("examples/seatrace");
    let rule = r#"    if s.balances[who] < PRICE:
        return expect("NO-NEG-BALANCE", 402, error("insufficient_funds"))
"#;
    scratch.replace(MODEL, rule, "");
    assert_refused(&scratch, "NO-NEG-BALANCE: no branch");
}

#[test]
fn seatrace_with_too_few_seats_to_empty_an_account() {
    let scratch = Scratch::of("examples/seatrace");
    let hold = "operation(hold, who = CUSTOMERS, seat = SEATS";
    scratch.replace(MODEL, hold, &format!("{hold}[:4]"));
    assert_refused(&scratch, "NO-NEG-BALANCE: no plan reaches");
}

#[test]
fn the_directory_without_its_rule_for_teams() {
    let scratch = Scratch::of("examples/directory");
    scratch.only_system_checks(&[]);
    scratch
        .only_defects("[{id: bulk, claims: [UNIQUE-EMAIL], variables: {BROKEN: bulk_same_email}}]");
    scratch.replace(MODEL, "operation(update_team,", "# operation(update_team,");
    assert_refused(&scratch, "UNIQUE-EMAIL: no plan reaches");
}

#[test]
fn an_invariant_that_is_always_true_as_a_claims_only_oracle() {
    let scratch = counter();
    scratch.append(CLAIMS, "  - {id: SANE, severity: critical, promise: The total is sane.}\n");
    scratch.append(MODEL, "invariant('SANE', 'the total is sane', lambda seen: None)\n");
    scratch.only_defects("[{id: insane, claims: [SANE], variables: {QUIRK: no_limit}}]");
    assert_refused(&scratch, "the defect insane is not caught");
    scratch.write(DEFECTS, "format: 1\nqualification: mutants\n");
    assert_refused(&scratch, "SANE: no mutant was killed");
}

#[test]
fn a_rule_that_is_stricter_than_the_reference() {
    let scratch = counter();
    scratch.replace(MODEL, "amount > 5", "amount > 4");
    assert_refused(&scratch, "the reference app fails LIMIT");
}

#[test]
fn no_defects_at_all() {
    let scratch = counter();
    scratch.only_defects("[]");
    assert_refused(&scratch, "names no defect");
    std::fs::remove_file(scratch.path(DEFECTS)).unwrap();
    assert_refused(&scratch, "names no defect");
}

#[test]
fn a_claim_with_neither_a_defect_nor_a_waiver() {
    let scratch = counter();
    scratch.replace(DEFECTS, "  READS:", "  # READS:");
    assert_refused(&scratch, "READS: it has neither a defect nor a waiver");
}

#[test]
fn a_defect_that_fails_only_the_boot() {
    let scratch = counter();
    scratch.replace(DEFECTS, "QUIRK: no_limit", "QUIRK: dies_at_start");
    assert_refused(&scratch, "it names LIMIT, and fails only BOOT");
}

#[test]
fn a_defect_that_changes_nothing() {
    let scratch = counter();
    scratch.replace(DEFECTS, "QUIRK: no_limit", "QUIRK: none");
    assert_refused(&scratch, "it names LIMIT, and fails no claim");
}
