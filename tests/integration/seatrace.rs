//! The large example: a database behind the relay, two processes, and a production mode.

use rustix::process::Signal;

use crate::common::*;
use crate::compose::require_images;
use crate::replay::fails_until_fixed;

/// SeatRace with two seeds, and with only these of the checks that take long.
fn short(checks: &[&str]) -> Sandbox {
    let sandbox = Sandbox::seatrace();
    sandbox.only_system_checks(checks);
    sandbox.write("verifier/hidden/seeds/feedback.txt", &sandbox.seeds("feedback")[..2].join("\n"));
    built(sandbox)
}

/// SeatRace's app under a model of its holds alone, which is quick to plan and to play. Of the
/// claims that the model does not name, only the boot and `claim` stay.
pub fn holds_only(claim: &str) -> Sandbox {
    let sandbox = Sandbox::seatrace();
    sandbox.write(MODEL, include_str!("fixtures/holds/model.star"));
    std::fs::remove_file(sandbox.path("verifier/hidden/invariants.sql")).unwrap();
    let kept = ["BOOT", "SEAT-EXCLUSIVE", "AUTH-REQUIRED", "READS-CURRENT", claim];
    sandbox.edit_yaml(CLAIMS, |file| {
        let claims = file["claims"].as_sequence_mut().unwrap();
        claims.retain(|claim| kept.iter().any(|id| claim["id"] == *id));
    });
    sandbox.only_defects("[]");
    built(sandbox)
}

/// A cold build would outlast the time to become healthy.
fn built(sandbox: Sandbox) -> Sandbox {
    tool(sandbox.program("bash").args(["app/scripts/app", "--build"]));
    sandbox
}

#[test]
fn under_compose_it_passes_and_every_kind_of_fault_hits_a_write() {
    let sandbox = Sandbox::seatrace();
    require_images(
        &sandbox,
        &["rust:1-slim-bookworm", "debian:bookworm-slim", "postgres:15-bookworm"],
    );
    sandbox.write("verifier/hidden/seeds/feedback.txt", &sandbox.seeds("feedback")[..2].join("\n"));
    let correct = sandbox.blindgate(&format!("{RUN_COMPOSE} --trial")).ends_in("PASS").evidence();
    assert_valid("evidence", &correct);
    assert_eq!(items(&correct["claims"]).iter().filter(|it| it["status"] == "PASS").count(), 23);
    assert!(correct["not_checked"].to_string().contains("judged in lab mode"));
    let receipts = items(&correct["receipts"]);
    for harm in ["cut", "terminate", "outage", "kill"] {
        let mut bitten = receipts.iter().filter(|it| it["harm"].to_string().contains(harm));
        assert!(bitten.any(|it| it["write"].is_object()), "no `{harm}` bit a write");
    }
    for service in ["app1", "app2", "db"] {
        let killed = receipts.iter().any(|it| it["harm"]["kill"].to_string().contains(service));
        assert!(killed, "{service} was never killed");
    }
}

#[test]
fn the_demo_says_why_it_falls_back_and_finds_the_missing_funds_check() {
    let sandbox = built(Sandbox::seatrace());
    let mut command = sandbox.command("demo --out out");
    let mut demo =
        Background::start(&sandbox, command.env("BLINDGATE_COMPOSE", sandbox.path("missing")));
    demo.await_text("Nobody wrote these steps");
    let demo = demo.stop(Signal::INT).exits(3).says("Not SeatRace under Compose: ");
    demo.says("does not run as Docker Compose").says("uses SeatRace on the local PostgreSQL");
    assert_eq!(sandbox.list("tmp"), [""; 0]);
    let card = &sandbox.json("out/failing/evidence.json")["cards"][0];
    assert!(card["claim_id"] == "NO-NEG-BALANCE" && items(&card["counterexample"]).len() <= 10);
}

#[test]
fn an_app_that_uses_the_contracts_freedom_passes() {
    let run = built(Sandbox::seatrace()).trial("--set VARIANT=liberal").ends_in("PASS");
    assert_eq!(run.claims("PASS").len(), 23);
}

#[test]
fn an_app_that_goes_around_the_relay_is_named_and_never_passes() {
    let sandbox = holds_only("FAULT-ATOMIC");
    sandbox.patch("app", "around_relay");
    let run = sandbox.trial("").ends_in("NO_VERDICT").says("goes around the relay");
    assert_eq!(run.claims("INCONCLUSIVE"), ["FAULT-ATOMIC"]);
}

#[test]
fn a_torn_purchase_is_caught_and_replays() {
    let sandbox = short(&["faults"]);
    // The reference finishes or abandons a write at once, and each replay waits this long.
    sandbox.replace(DEPLOYMENT, "settle: 10", "settle: 2");
    fails_until_fixed(&sandbox, "BROKEN=torn_purchase", "FAULT-ATOMIC");
}

#[test]
fn a_race_for_a_seat_is_caught_and_replays() {
    fails_until_fixed(&short(&["races"]), "BROKEN=hold_race", "RACE-SAFE");
}

#[test]
fn a_bug_that_needs_no_race_is_not_blamed_on_the_race_that_met_it() {
    let run = short(&["races"]).trial("--only RACE-SAFE --set BROKEN=purchase_released");
    assert_eq!(run.ends_in("FAIL").claims("FAIL"), ["PURCHASE-NEEDS-HOLD", "AUDIT-REPLAY"]);
}

#[test]
fn a_missing_view_fails() {
    let sandbox = holds_only("BOOT");
    sandbox.replace(DEPLOYMENT, "  views:\n", "  views:\n    verify.waiting: {account: text}\n");
    sandbox.trial("--stage fast").ends_in("FAIL").says("verify.waiting").card("BOOT");
}
