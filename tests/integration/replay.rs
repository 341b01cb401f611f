//! A builder replays a card with the public contract alone.

use crate::common::*;

const REPLAY: &str = "replay out/evidence.json --app app --launcher process";

/// Gets a card for `claim`, takes the verifier away, and replays the card on the broken app and on
/// the fixed one. Returns the first replay.
#[track_caller]
pub fn fails_until_fixed(sandbox: &Sandbox, defect: &str, claim: &str) -> Outcome {
    let evidence = sandbox.trial(&format!("--set {defect}")).ends_in("FAIL").evidence();
    let index = items(&evidence["cards"]).iter().position(|card| card["claim_id"] == claim);
    let number = 1 + index.unwrap_or_else(|| panic!("no card for {claim}: {}", evidence["cards"]));
    sandbox.copy("verifier/public", "app/public-spec");
    std::fs::remove_dir_all(sandbox.path("verifier")).unwrap();
    let replay = format!("{REPLAY} --card {number}");
    let broken =
        sandbox.blindgate(&format!("{replay} --set {defect}")).exits(1).says("STILL FAILS");
    sandbox.blindgate(&replay).exits(0).says("FIXED");
    broken.says("curl ")
}

#[test]
fn a_plain_card_replays() {
    let replay = fails_until_fixed(&Sandbox::counter(), "QUIRK=no_limit", "LIMIT");
    insta::assert_snapshot!(replay.stdout);
}

#[test]
fn a_card_with_ids_replays() {
    fails_until_fixed(&Sandbox::directory(), "BROKEN=delete_keeps_email", "DELETE");
}

#[test]
fn a_race_card_replays() {
    fails_until_fixed(&Sandbox::directory(), "BROKEN=create_race", "RACE-SAFE");
}

#[test]
fn a_restart_card_replays() {
    fails_until_fixed(&Sandbox::directory(), "BROKEN=lost_on_restart", "DURABLE");
}

#[test]
fn the_card_of_an_exit_replays() {
    fails_until_fixed(&Sandbox::counter(), "QUIRK=exits", "BOOT");
}

#[test]
fn the_card_of_a_failed_reset_replays() {
    fails_until_fixed(&Sandbox::counter(), "QUIRK=never_resets", "BOOT");
}

#[test]
fn the_state_before_the_first_reset_counts_only_if_a_claim_asks_and_its_card_replays() {
    let sandbox = Sandbox::counter();
    sandbox.trial("--set QUIRK=starts_at_one").ends_in("PASS");
    sandbox.replace(CLAIMS, "[reads]", "[reads, start]");
    sandbox.trial("").ends_in("PASS");
    sandbox.trial("--set QUIRK=starts_at_one").ends_in("FAIL").says("before the first reset");
    fails_until_fixed(&sandbox, "QUIRK=starts_at_one", "READS");
    let running = "replay out/evidence.json --spec app/public-spec";
    let (_app, url) = crate::run::counter_by_hand(&sandbox);
    sandbox.blindgate(&format!("{running} --url {url}")).exits(3).says("must start the app itself");
}

#[test]
fn what_cannot_be_replayed_is_bad_usage() {
    let sandbox = Sandbox::counter();
    sandbox.trial("--set QUIRK=no_limit").ends_in("FAIL");
    sandbox.blindgate(REPLAY).exits(2).says("--spec");
    for number in [0, 6] {
        sandbox.blindgate(&format!("{REPLAY} --card {number}")).exits(2).says("there is no card");
    }
    sandbox.write("out/evidence.json", r#"{"format": 99}"#);
    sandbox.blindgate(REPLAY).exits(2).says("later");
    sandbox.write("out/evidence.json", "{");
    sandbox.blindgate(REPLAY).exits(2).says("out/evidence.json");
}
