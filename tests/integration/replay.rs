//! A builder replays a card with the public contract alone.

use crate::common::*;

pub const REPLAY: &str = "replay out/evidence.json --app app --launcher process";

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

#[test]
fn a_card_of_the_first_state_cannot_be_replayed_on_a_running_app() {
    let sandbox = Sandbox::counter();
    sandbox.replace(CLAIMS, "[reads]", "[reads, start]");
    sandbox.trial("--set QUIRK=starts_at_one").ends_in("FAIL");
    let (_app, url) = crate::run::counter_by_hand(&sandbox);
    let replay = format!("replay out/evidence.json --spec verifier/public --url {url}");
    sandbox.blindgate(&replay).exits(3).says("must start the app itself");
}

/// Nothing but a real server shows that last bytes make requests overlap.
#[test]
fn a_race_by_last_bytes_is_caught_and_replays() {
    let sandbox = Sandbox::directory();
    sandbox.only_system_checks(&["races"]);
    fails_until_fixed(&sandbox, "BROKEN=create_race", "RACE-SAFE");
}
