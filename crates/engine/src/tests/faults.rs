//! Faults, restarts and production mode.

use super::harness::*;

const ALL: [&str; 4] = ["faults", "restarts", "recovery", "production"];

#[test]
fn a_correct_app_passes_with_a_receipt_for_each_kind_of_fault() {
    let run = trial(&relayed_counter_checking(&ALL), "").ends_in(Pass);
    assert_eq!(run.claims("PASS").len(), 9, "{}", run.terminal);
    for kind in ["cut", "terminate", "outage", "kill"] {
        let mut receipts = run.outcome.evidence.receipts.iter();
        assert!(
            receipts.any(|it| it.kind.to_string() == kind && it.write.is_some()),
            "no {kind} hit a write"
        );
    }
}

#[test]
fn each_defect_fails_its_own_claim() {
    let scratch = relayed_counter_checking(&ALL);
    for (quirk, claim) in
        [("torn", "FAULTS"), ("lost_on_restart", "RESTARTS"), ("dead_pool", "RECOVERY")]
    {
        assert_eq!(trial(&scratch, quirk).ends_in(Fail).claims("FAIL"), [claim]);
    }
}

#[test]
fn an_app_that_goes_around_the_relay_never_passes() {
    let run = trial(&relayed_counter_checking(&["faults"]), "around_relay");
    assert_eq!(
        run.ends_in(NoVerdict).says("goes around the relay").claims("INCONCLUSIVE"),
        ["FAULTS"]
    );
}

#[test]
fn an_app_that_is_always_in_lab_mode_gets_one_card() {
    let run = trial(&counter_checking(&["production"]), "always_lab").ends_in(Fail);
    assert_eq!(run.claims("FAIL"), ["PRODUCTION"]);
    assert_eq!(items(&run.evidence["cards"]).len(), 1, "{}", run.terminal);
}

#[test]
fn what_the_faults_find_on_their_own_deployment_counts() {
    let run = trial(&relayed_counter_checking(&["faults", "production"]), "torn").ends_in(Fail);
    assert_eq!(run.card("FAULTS")["status"], "FAIL");
    assert!(run.outcome.private.app_logs.contains("a deployment for faults"));
}

#[test]
fn the_faults_wait_their_turn_if_their_own_deployment_does_not_start() {
    let scratch = relayed_counter_checking(&["faults", "production"]);
    // The second start is that of production mode.
    let simulation = Simulation::new(Counter, 0).starting_only(|number| number != 3);
    let run = Trial::new(&scratch, "").on(&simulation).run().ends_in(Pass);
    assert_eq!(simulation.starts(), 3);
    assert!(run.claims("PASS").contains(&"FAULTS"));
}
