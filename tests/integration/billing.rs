//! A worker, a stand-in for its provider, and signed webhooks.

use crate::common::*;
use crate::compose::require_images;
use crate::replay::fails_until_fixed;

/// Billing with one seed, and with only these of the claims whose probes wait long.
pub fn short(kept: &[&str]) -> Sandbox {
    let sandbox = Sandbox::example("billing");
    sandbox.write("verifier/hidden/seeds/feedback.txt", &sandbox.seeds("feedback")[0]);
    sandbox.write("verifier/hidden/seeds/final.txt", &sandbox.seeds("final")[0]);
    let is_dropped = |id: &str| {
        ["SIGNED", "RACE-SAFE", "SURVIVES", "API-CONFORMS"].contains(&id) && !kept.contains(&id)
    };
    sandbox.edit_yaml(CLAIMS, |file| {
        file["claims"]
            .as_sequence_mut()
            .unwrap()
            .retain(|it| !is_dropped(it["id"].as_str().unwrap()));
    });
    if is_dropped("SIGNED") {
        let model = sandbox.read(MODEL);
        sandbox.replace(
            MODEL,
            &model[model.find("def guard").unwrap()..model.find("def health").unwrap()],
            "",
        );
    }
    sandbox.only_defects("[]");
    sandbox
}

#[test]
fn a_repeated_webhook_that_charges_twice_is_caught_and_replays() {
    fails_until_fixed(&short(&[]), "BROKEN=charges_each_webhook", "CHARGED-ONCE");
}

#[test]
fn a_webhook_that_takes_any_signature_is_caught() {
    let run = short(&["SIGNED"]).trial("--set BROKEN=any_signature --hunt SIGNED").ends_in("FAIL");
    assert_eq!(run.claims("FAIL"), ["SIGNED"]);
}

#[test]
fn a_worker_that_is_killed_in_its_call_charges_once() {
    let sandbox = short(&["SURVIVES"]);
    let run = sandbox.trial("").ends_in("PASS");
    assert_eq!(run.files["evidence.json"].matches("a stand-in held the call").count(), 2);
    sandbox
        .trial("--set BROKEN=pops_first --hunt SURVIVES")
        .ends_in("FAIL")
        .says("before the")
        .card("SURVIVES");
    sandbox
        .trial("--set BROKEN=worker_crashes")
        .ends_in("FAIL")
        .says("service `worker`")
        .card("BOOT");
}

#[test]
fn under_compose_a_killed_worker_that_charges_twice_is_caught() {
    let sandbox = short(&["SURVIVES"]);
    require_images(&sandbox, &["python:3.11-slim-bookworm", "redis:7-bookworm"]);
    // The developers' own mock gives way to the stand-in.
    sandbox.append("app/deploy/compose.yaml", "  payments:\n    image: redis:7-bookworm\n");
    let words = format!("{RUN_COMPOSE} --trial --set BROKEN=key_per_attempt --hunt SURVIVES");
    let run = sandbox
        .blindgate(&words)
        .ends_in("FAIL")
        .says("before the app hears the stand-in's answer");
    assert_eq!(run.claims("FAIL"), ["SURVIVES"]);
    assert!(run.card("SURVIVES")["expected"].to_string().contains("payments.charges"), "{run}");
}
