//! Races, by chance and by holding a round trip back.

use super::harness::*;

#[test]
fn a_check_before_a_write_is_caught_with_and_without_the_relay() {
    for scratch in [counter_checking(&["races"]), relayed_counter_checking(&["races"])] {
        assert!(trial(&scratch, "").ends_in(Pass).evidence["totals"]["races"].as_u64() > Some(0));
        assert_eq!(trial(&scratch, "racy").ends_in(Fail).claims("FAIL"), ["RACES"]);
    }
}

#[test]
fn a_race_whose_requests_never_overlap_decides_nothing() {
    let (scratch, simulation) =
        (counter_checking(&["races"]), Simulation::new(Counter, 0).missing_races(1000));
    let run =
        Trial::new(&scratch, "").on(&simulation).run().ends_in(NoVerdict).says("did not overlap");
    assert_eq!(run.claims("INCONCLUSIVE"), ["RACES"]);
}

#[test]
fn hold_backs_that_never_hold_decide_nothing() {
    let run = trial(&relayed_counter_checking(&["races"]), "around_relay");
    assert_eq!(
        run.ends_in(NoVerdict).says("goes around the relay").claims("INCONCLUSIVE"),
        ["RACES"]
    );
}

#[test]
fn the_count_of_missed_races_outlasts_a_relaunch() {
    let (scratch, simulation) =
        (counter_checking(&["races"]), Simulation::new(Counter, 0).missing_races(2));
    scratch.replace(DEPLOYMENT, "{operation: {id: reset}}", "{relaunch: true}");
    Trial::new(&scratch, "").on(&simulation).run().ends_in(Pass);
}
