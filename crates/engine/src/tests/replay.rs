//! A card fails on the broken app and passes on the mended one, with the contract alone.

use super::harness::*;

/// Gets a card for `claim`, and replays it on the counter with `quirk` and on the correct one.
#[track_caller]
fn fails_until_fixed(scratch: &Scratch, quirk: &str, claim: &str) {
    let run = trial(scratch, quirk).ends_in(Fail);
    let index =
        items(&run.evidence["cards"]).iter().position(|card| card == run.card(claim)).unwrap();
    let [broken, mended] =
        [quirk, ""].map(|it| Trial::new(scratch, it).replay(&run.evidence["replays"][index]));
    assert!(broken.contains("STILL FAILS") && broken.contains("curl "), "{broken}");
    assert!(mended.contains("FIXED"), "{mended}");
}

#[test]
fn a_race_card_replays() {
    fails_until_fixed(&counter_checking(&["races"]), "racy", "RACES");
    fails_until_fixed(&relayed_counter_checking(&["races"]), "racy", "RACES");
}

#[test]
fn a_race_card_holds_its_interleaving_and_replays_when_the_round_trips_have_moved() {
    let scratch = relayed_counter_checking(&["races"]);
    let run = trial(&scratch, "racy")
        .ends_in(Fail)
        .says("to the database is held back")
        .says("3 of 3 times");
    let mut replay = run.evidence["replays"][0].clone();
    let race = replay["steps"].as_array_mut().unwrap().last_mut().unwrap();
    assert!(race["race"]["hold_back"].is_u64(), "{race}");
    race["race"]["hold_back"] = 50.into();
    assert!(Trial::new(&scratch, "racy").replay(&replay).contains("STILL FAILS"));
    assert!(Trial::new(&scratch, "").replay(&replay).contains("FIXED"));
}

#[test]
fn a_fault_card_replays() {
    fails_until_fixed(&relayed_counter_checking(&["faults"]), "torn", "FAULTS");
}

#[test]
fn a_restart_card_replays() {
    fails_until_fixed(&counter_checking(&["restarts"]), "lost_on_restart", "RESTARTS");
}

#[test]
fn a_card_of_production_mode_replays() {
    fails_until_fixed(&counter_checking(&["production"]), "always_lab", "PRODUCTION");
}

#[test]
fn the_card_of_an_exit_replays() {
    fails_until_fixed(&counter(), "exits", "BOOT");
}

#[test]
fn the_card_of_a_failed_reset_replays() {
    fails_until_fixed(&counter(), "never_resets", "BOOT");
}

#[test]
fn the_state_before_the_first_reset_counts_only_if_a_claim_asks_and_its_card_replays() {
    let scratch = counter();
    trial(&scratch, "starts_at_one").ends_in(Pass);
    scratch.replace(CLAIMS, "[reads]", "[reads, start]");
    trial(&scratch, "").ends_in(Pass);
    trial(&scratch, "starts_at_one").ends_in(Fail).says("before the first reset");
    fails_until_fixed(&scratch, "starts_at_one", "READS");
}
