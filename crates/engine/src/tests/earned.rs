//! What was seen stands, a claim passes only where it was tried, and no limit of ours fails an app.

use std::time::Duration;

use async_trait::async_trait;
use blindgate_simulator::{Answer, Disconnected, Mishap, Process, Program};
use serde_json::json;

use super::harness::*;
use crate::Options;

#[test]
fn a_race_that_breaks_the_state_once_fails_although_its_connection_drops() {
    let scratch = counter_checking(&["races"]);

    assert_eq!(trial(&scratch, "racy,hangs_up_when_over").ends_in(Fail).claims("FAIL"), ["RACES"]);
}

#[test]
fn the_time_to_recover_excuses_no_500_after_a_start() {
    let scratch = counter();
    scratch.replace(DEPLOYMENT, "recover: 0.1", "recover: 10");
    trial(&scratch, "first_add_fails").ends_in(Fail).card("ADDS");
}

#[test]
fn a_wrong_answer_stands_whenever_the_time_limit_comes_after_it() {
    let scratch = counter();
    for ms in (5..60).step_by(3) {
        let trial = Trial::new(&scratch, "adds_twice");
        let run =
            trial.run_with(|options| Options { time_limit: Duration::from_millis(ms), ..options });
        let requests = trial.simulation.requests();
        let has_answered = requests.iter().rev().skip(1).any(|it| it.contains("/add"));
        run.ends_in(if has_answered { Fail } else { NoVerdict });
    }
}

#[test]
fn a_full_disk_gives_no_verdict_and_no_card() {
    let simulation = Simulation::new(Counter, 0).with_mishap(Mishap::FullDisk, 100);
    let run = Trial::new(&counter(), "")
        .on(&simulation)
        .run()
        .ends_in(NoVerdict)
        .says("the disk is full");
    assert!(run.outcome.evidence.cards.is_empty());
}

#[test]
fn a_read_back_that_is_cut_gives_no_verdict() {
    let scratch = counter();
    let parameter =
        "operationId: get_motto\n      parameters: [{name: n, in: query, schema: {type: integer}}]";
    scratch.replace("verifier/public/openapi.yaml", "operationId: get_motto", parameter);
    scratch.replace(MODEL, "def get_motto(s)", "def get_motto(s, n)");
    scratch.replace(MODEL, "operation(get_motto)", "operation(get_motto, n = list(range(1001)))");
    scratch.append(MODEL, "invariant('READS', 'all', lambda seen: None if len(seen['get_motto']) == 1001 else 'few')\n");
    Trial::new(&scratch, "")
        .through(Stage::Fast)
        .run()
        .ends_in(NoVerdict)
        .says("cut at the gate's limit");
}

/// Three operations that need the token `sesame`. `QUIRK` names one that checks none, or is `locked`
/// to take no token at all, `forbids` to answer each with a 403, or `hides` to turn callers away with a 404.
struct Private;

#[async_trait]
impl Program for Private {
    async fn serve(
        &self,
        process: &Process,
        request: &http::Request<bytes::Bytes>,
    ) -> Result<Answer, Disconnected> {
        let (quirk, path) = (process.variable("QUIRK"), &request.uri().path()[1..]);
        let has_token =
            request.headers().get("authorization").is_some_and(|it| it == "Bearer sesame");
        let status = match path {
            "" => 200,
            _ if quirk == "hides" && !has_token => 404,
            _ if quirk == "forbids" && request.headers().contains_key("authorization") => 403,
            _ if quirk == "locked" || !(has_token || path == quirk) => 401,
            "list" => 200,
            "sign" => 303,
            _ => 404,
        };
        Ok((status, json!({})))
    }
}

#[test]
fn tokens_passes_only_if_each_operation_refuses_a_stranger_and_lets_the_right_token_in() {
    let scratch = counter();
    let get = |name| {
        format!(
            "/{name}: {{get: {{operationId: {name}, responses: {{default: {{description: Any.}}}}}}}}"
        )
    };
    let api = format!(
        "{{openapi: 3.1.0, security: [{{key: []}}], paths: {{{}}}}}",
        ["list", "sign", "none"].map(get).join(", ")
    );
    scratch.write("verifier/public/openapi.yaml", &api);
    let claim =
        |id, check| format!("{{id: {id}, severity: major, promise: It holds., checks: [{check}]}}");
    scratch.write(
        CLAIMS,
        &format!(
            "{{format: 1, claims: [{}, {}]}}",
            claim("BOOT", "boot"),
            claim("LOGIN", "tokens")
        ),
    );
    let deployment = "{format: 1, services: {app: {port: 80}}, variables: {KEY: sesame}, callers: {ann: KEY}, samples: {caller: ann}}";
    scratch.write(DEPLOYMENT, deployment);
    scratch.write(DEFECTS, "format: 1");
    let model = "def start(): return 0\ndef list(s, who): return expect('BOOT', 200)\noperation(list, who = ['ann'])\n";
    scratch.write(MODEL, model);
    let run = |quirk| Trial::new(&scratch, quirk).on(&Simulation::new(Private, 0)).run();

    let right =
        run("").ends_in(Pass).says("Judged by the model: list").says("Not judged: none, sign");
    right.says("Not checked: one caller or tenant against another");
    run("list").ends_in(Fail).card("LOGIN");
    run("sign").ends_in(NoVerdict).says("that sign turns away");
    run("none").ends_in(NoVerdict).says("that none turns away");
    let hiding = run("hides").ends_in(NoVerdict).says("that none turns away");
    hiding.never_shows("that list turns").never_shows("that sign turns");
    scratch.write(
        MODEL,
        "def start(): return 0\ndef none(s): return expect('BOOT', 401)\noperation(none)\n",
    );
    scratch.replace(DEPLOYMENT, ", samples: {caller: ann}", "");
    for quirk in ["locked", "forbids"] {
        run(quirk).ends_in(NoVerdict).says("that list lets in");
    }
}

#[test]
fn a_final_that_can_only_repeat_the_round_is_not_called_blind() {
    let scratch = counter();
    let reason = || {
        let mut evidence = Trial::new(&scratch, "").through(Stage::Final).outcome().evidence;
        evidence.label("compose".to_owned(), None);
        evidence.gate.reason
    };
    assert_eq!(reason(), "the blind final passed");
    scratch.write(DEFECTS, "format: 1");
    scratch.write(
        CLAIMS,
        "{format: 1, claims: [{id: BOOT, severity: major, promise: It holds., checks: [boot]}]}",
    );
    scratch.write(
        MODEL,
        "def start(): return 0\ndef health(s): return expect('BOOT', 200)\noperation(health)\n",
    );
    assert_eq!(reason(), "the final passed");
}
