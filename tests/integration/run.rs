//! Verdicts, stages, resets and the files of a run.

use serde_json::json;

use crate::common::*;

#[test]
fn a_correct_app_passes_with_evidence_and_junit() {
    let run = Sandbox::directory().trial("").ends_in("PASS").says("PASS (trial)");
    let evidence = run.evidence();
    assert_eq!(run.claims("PASS").len(), 10, "{run}");
    assert!(items(&evidence["claims"]).iter().all(|claim| claim["activations"] != 0));
    assert_eq!((&evidence["stage"], &evidence["trial"]), (&json!("system"), &json!(true)));
    assert_eq!(evidence["cards"], json!([]));
    assert!(evidence["not_checked"].to_string().contains("isolation"));
    for total in ["requests", "sequences", "races", "faults"] {
        assert!(evidence["totals"][total].as_u64() > Some(0), "no {total}");
    }
    let junit = &run.files["junit.xml"];
    assert!(junit.contains(r#"tests="11" skipped="0" failures="0" errors="0""#), "{junit}");
}

#[test]
fn the_evidence_schema_refuses_what_is_not_evidence() {
    let mut evidence = Sandbox::counter().trial("").evidence();
    evidence["gate"]["verdict"] = json!("MAYBE");
    assert!(std::panic::catch_unwind(|| assert_valid("evidence", &evidence)).is_err());
}

#[test]
fn a_defect_fails_with_a_card_and_ends_the_run_at_its_stage() {
    let run = Sandbox::directory().trial("--set BROKEN=bulk_same_email").ends_in("FAIL");
    assert_eq!(run.claims("FAIL"), ["UNIQUE-EMAIL"]);
    assert_eq!(run.claims("SKIPPED"), ["RACE-SAFE", "DURABLE"]);
    assert_eq!(run.evidence()["totals"]["races"], 0);
    assert_eq!(items(&run.card("UNIQUE-EMAIL")["counterexample"]).len(), 3, "{run}");
    assert!(run.files["junit.xml"].contains("<failure"));
    assert_eq!(run.stderr.matches("UNIQUE-EMAIL failed").count(), 1, "{run}");
}

#[test]
fn a_card_reads_well() {
    let run = Sandbox::counter().trial("--set QUIRK=no_limit").ends_in("FAIL");
    insta::with_settings!({filters => vec![
        (r" +\d+ activations", " N activations"),
        (r"\d+ requests in .*", "[totals]"),
        (r"[0-9a-f]{32}", "[seed]"),
    ]}, { insta::assert_snapshot!(run.stdout) });
}

#[test]
fn the_final_is_refused() {
    Sandbox::counter().trial("--stage final").exits(4).says("REFUSED");
}

/// Starts the counter, and returns it with its URL.
pub fn counter_by_hand(sandbox: &Sandbox) -> (Background<'_>, String) {
    let mut python = sandbox.program("python3");
    python.arg("app/app.py").env("PORT", "0").env("DATA_DIR", "app");
    let mut app = Background::start(sandbox, &mut python);
    let url = format!("http://127.0.0.1:{}", app.await_text("\n").trim());
    (app, url)
}

/// The same, with the words of a trial against it.
fn running_counter(sandbox: &Sandbox) -> (Background<'_>, String) {
    let (app, url) = counter_by_hand(sandbox);
    (app, format!("run --verifier verifier --trial --out out --url {url}"))
}

#[test]
fn a_url_passes_behavioral_and_gets_no_verdict_where_control_is_needed() {
    let sandbox = Sandbox::counter();
    sandbox
        .append(CLAIMS, "  - {id: DURABLE, severity: major, promise: Kept., checks: [restarts]}\n");
    sandbox.append(CLAIMS, "  - {id: EMPTY, severity: major, promise: At 0., checks: [start]}\n");
    let (_app, words) = running_counter(&sandbox);
    let behavioral = sandbox.blindgate(&format!("{words} --stage behavioral")).ends_in("PASS");
    assert_eq!(behavioral.evidence()["launcher"], "url");
    let system = sandbox.blindgate(&words).ends_in("NO_VERDICT");
    assert_eq!(system.claims("INCONCLUSIVE"), ["DURABLE", "EMPTY"]);
    sandbox.blindgate(&words.replace("--trial", "")).exits(2).says("--trial");
}

/// The app's own reset does nothing here, so only the contract's way can work.
fn resetting_by(reset: &str) -> Outcome {
    let sandbox = Sandbox::counter();
    sandbox.replace(DEPLOYMENT, "{operation: {id: reset}}", reset);
    sandbox.trial("--set QUIRK=never_resets")
}

#[test]
fn the_world_is_reset_by_a_command() {
    resetting_by(r#"{command: {service: app, run: 'rm -f "$DATA_DIR/amounts"'}}"#).ends_in("PASS");
}

#[test]
fn the_world_is_reset_by_a_relaunch() {
    resetting_by("{relaunch: true}").ends_in("PASS");
}

#[test]
fn a_reset_that_fails_or_does_nothing_fails_the_app() {
    resetting_by("{command: {service: app, run: 'exit 9'}}").ends_in("FAIL").card("BOOT");
    resetting_by("{operation: {id: reset}}").ends_in("FAIL");
}

#[test]
fn stale_evidence_never_survives() {
    let sandbox = Sandbox::counter();
    let leaves_none = |words: &str, code| {
        sandbox.write("out/evidence.json", "an earlier PASS");
        sandbox.write("out/junit.xml", "an earlier PASS");
        sandbox.blindgate(words).exits(code).never_shows("an earlier PASS");
    };
    leaves_none(RUN, 4);
    leaves_none(&format!("{RUN} --trial --stage final"), 4);
    leaves_none(&format!("{RUN} --set A=b"), 2);
    sandbox.write(MODEL, "def (");
    leaves_none(&format!("{RUN} --trial"), 2);
}

#[test]
fn an_out_that_is_no_folder_is_no_verdict() {
    let sandbox = Sandbox::counter();
    sandbox.write("out", "");
    sandbox.trial("").exits(3).says("NO VERDICT");
}

#[test]
fn a_full_disk_is_no_verdict_and_leaves_no_half_written_evidence() {
    let sandbox = Sandbox::counter();
    let (_app, words) = running_counter(&sandbox);
    // Files can be made, and every write to one fails. This needs no privilege, as a mount would.
    let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {words}");
    let run = sandbox.finish(sandbox.program("sh").args([
        "-c",
        &script,
        env!("CARGO_BIN_EXE_blindgate"),
    ]));
    let run = run.exits(3).says("NO VERDICT");
    assert!(!run.files.contains_key("evidence.json"));
    assert!(!run.stdout.contains("PASS (trial)"), "it announces a verdict that is none\n{run}");
}

#[test]
fn a_missing_docker_is_an_error_with_evidence() {
    let sandbox = Sandbox::counter();
    let mut command = sandbox.command(&format!("{RUN_COMPOSE} --trial"));
    let run = sandbox.finish(command.env("PATH", sandbox.path("nothing"))).ends_in("NO_VERDICT");
    assert!(run.claims("ERROR").contains(&"BOOT".to_owned()), "{run}");
    assert!(run.claims("PASS").is_empty() && run.claims("FAIL").is_empty(), "{run}");
    assert!(run.files["junit.xml"].contains("<error"));
    run.says("Docker");
}
