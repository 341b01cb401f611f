//! `init`, `check` and `explore`.

use serde_json::{Value, json};

use crate::common::*;

/// A verifier from `init` alone, for the notes' description.
fn from_the_description() -> Sandbox {
    let sandbox = Sandbox::notes();
    std::fs::rename(sandbox.path("verifier"), sandbox.path("old")).unwrap();
    sandbox
        .blindgate("init --verifier verifier --openapi old/public/openapi.yaml")
        .exits(0)
        .says("6 operations");
    sandbox.replace(DEPLOYMENT, "TESTER_PASSWORD", "PASSWORD");
    // With the habit `query`, the app takes the password itself as the key.
    sandbox.replace(DEPLOYMENT, "  operation: {id: log_in", "  # operation: {id: log_in");
    sandbox.replace(DEPLOYMENT, "skip: []", "skip: [log_in]");
    sandbox
}

fn problems(sandbox: &Sandbox) -> Vec<String> {
    let check: Value = serde_json::from_str(
        &sandbox.blindgate("check --verifier verifier --json").exits(2).stdout,
    )
    .unwrap();
    let line = |it: &Value| {
        format!("{} {}:{} {}; {}", it["kind"], it["file"], it["line"], it["problem"], it["remedy"])
    };
    items(&check["problems"]).iter().map(|it| line(it).replace('"', "")).collect()
}

#[test]
fn a_new_verifier_runs_at_once_and_says_what_it_does_not_judge() {
    let sandbox = from_the_description();
    sandbox
        .blindgate("check --verifier verifier")
        .exits(0)
        .says("only sampled: 5 operations")
        .says("never sent: 1 operation");
    let run = sandbox.trial("--set HABITS=query").ends_in("PASS");
    assert_eq!(run.claims("PASS"), ["BOOT", "API-CONFORMS", "BAD-INPUT", "LOGIN"]);
    assert!(run.evidence()["not_checked"].to_string().contains("what the operation rename does"));
    assert!(!sandbox.read(MODEL).contains("key"));
    for (habit, claim) in [("open_list", "LOGIN"), ("any_title", "BAD-INPUT")] {
        let run = sandbox.trial(&format!("--set HABITS=query,{habit}")).ends_in("FAIL");
        assert!(run.claims("FAIL").contains(&claim.to_owned()), "{run}");
    }
    sandbox.blindgate("replay out/evidence.json --app app --spec verifier/public --launcher process --set HABITS=query").exits(0);
}

#[test]
fn samples_that_are_all_turned_away_earn_no_pass() {
    let sandbox = from_the_description();
    // The app now wants another kind of login, so every request gets a 401.
    let run = sandbox.trial("--set HABITS=basic").ends_in("NO_VERDICT");
    assert_eq!(run.claims("INCONCLUSIVE"), ["API-CONFORMS", "BAD-INPUT", "LOGIN"]);
}

#[test]
fn every_stub_loads_once_it_is_uncommented_and_seeds_are_new() {
    let sandbox = from_the_description();
    let model = sandbox.read(MODEL);
    let stubs =
        model.split_once("says how.").unwrap().1.replace("\n# ", "\n").replace("CLAIM", "BOOT");
    sandbox.write(MODEL, &format!("def start():\n    return record()\n{stubs}"));
    sandbox.blindgate("check --verifier verifier").exits(2).says("nothing undoes it");
    sandbox.append(DEPLOYMENT, "reset: {relaunch: true}\n");
    sandbox.replace(CLAIMS, "    checks: [tokens]\n", "");
    sandbox.replace(MODEL, "\"BOOT\", 202", "\"LOGIN\", 202");
    sandbox.blindgate("check --verifier verifier").exits(0).says("5 operations, 5 branches");

    let seeds = sandbox.seeds("final");
    sandbox
        .blindgate("init --verifier verifier --openapi old/public/openapi.yaml")
        .exits(2)
        .says("already");
    sandbox.blindgate("init --verifier verifier").exits(0).says("Kept the verifier");
    sandbox.blindgate("init --verifier other").exits(0);
    sandbox.blindgate("check --verifier other").exits(0);
    assert_eq!((seeds.len(), &seeds), (40, &sandbox.seeds("final")));
    assert!(!sandbox.read("other/hidden/seeds/final.txt").contains(&seeds[0]));
}

#[test]
fn each_yaml_file_points_an_editor_to_a_schema_that_it_fits() {
    let sandbox = from_the_description();
    for file in [CLAIMS, DEPLOYMENT, DEFECTS, "verifier/preregistration/stopping-rules.yaml"] {
        let text = sandbox.read(file);
        let link =
            text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
        let schema = sandbox.json(&format!("{}/{link}", file.rsplit_once('/').unwrap().0));
        let value: Value = serde_yaml::from_str(&text).unwrap();
        assert!(
            jsonschema::is_valid(&schema, &value) && !jsonschema::is_valid(&schema, &json!({})),
            "{file}"
        );
    }
}

#[test]
fn check_finds_each_kind_of_mistake_without_an_app() {
    let sandbox = Sandbox::directory();
    sandbox.append(CLAIMS, "  - {id: IDLE, severity: major, promise: Nothing serves this.}\n");
    sandbox.replace(MODEL, "len(members) > 1", "len(members) > 1000");
    sandbox.replace(MODEL, r#"{"updated": len"#, r#"{"update": len"#);
    sandbox.replace(MODEL, r#"{"status": "ok"}"#, r#"{"status": 1}"#);
    sandbox.replace(MODEL, r#""DELETE", 204"#, r#""DELETE", 202"#);
    sandbox.write(
        "verifier/public/notes.md",
        &format!("See {}.", sandbox.seeds("final")[3].to_uppercase()),
    );
    sandbox.write("verifier/public/more/copy.txt", &sandbox.read(MODEL).replace('\n', "\r\n"));
    insta::assert_snapshot!(problems(&sandbox).join("\n"));
    sandbox.blindgate(FREEZE).exits(2).says("holds a copy of hidden/model.star");
    sandbox.blindgate(PUBLISH).exits(2).says("holds a copy of hidden/model.star");
    assert!(!sandbox.path("app/public-spec").exists());

    sandbox.replace(MODEL, "operation(get_user, user_id", "operation(get_user, userid");
    assert!(
        problems(&sandbox)[0].ends_with("no input `userid`; did you mean `user_id`?"),
        "{:?}",
        problems(&sandbox)
    );
}

#[test]
fn explore_shows_the_shortest_way_to_each_branch() {
    let sandbox = Sandbox::counter();
    insta::assert_snapshot!(sandbox.blindgate("explore --verifier verifier").exits(0).stdout);
    sandbox.replace(MODEL, "> 5", "> 5000000");
    let explored: Value =
        serde_json::from_str(&sandbox.blindgate("explore --verifier verifier --json").stdout)
            .unwrap();
    let unreached = items(&explored["branches"]).iter().filter(|it| it["reached"] == false);
    assert_eq!(unreached.map(|it| &it["claim"]).collect::<Vec<_>>(), ["LIMIT"]);
}

#[test]
fn without_a_reset_no_sampled_write_misleads_the_model() {
    let sandbox = from_the_description();
    let read =
        "def get_board_notes(s, who, board):\n    return expect('BOOT', 200, {'notes': []})\n";
    sandbox.append(
        MODEL,
        &format!("{read}operation(get_board_notes, who = ['tester'], board = ['a'])\n"),
    );
    sandbox.edit_yaml(CLAIMS, |file| _ = file["claims"].as_sequence_mut().unwrap().remove(2));
    let run = sandbox.trial("--set HABITS=query,hides").ends_in("NO_VERDICT");
    assert_eq!(
        (run.claims("FAIL").len(), run.claims("INCONCLUSIVE")),
        (0, vec!["LOGIN".to_owned()])
    );
    let gaps = run.evidence()["not_checked"].to_string();
    assert!(
        gaps.contains("notes_create, which has no model")
            && gaps.contains("that notes_create takes the right token")
    );
}

#[test]
fn check_names_the_line_of_a_branch_that_no_plan_reaches() {
    let sandbox = Sandbox::counter();
    sandbox.replace(MODEL, "s.total + amount > 5", "amount > 3");
    sandbox.blindgate("check --verifier verifier").exits(2).says("model.star:11");
}

#[test]
fn a_watched_trial_plays_again_when_the_model_is_mended() {
    let sandbox = Sandbox::counter();
    sandbox.replace(MODEL, "amount > 5", "amount > 4");
    let mut trial = sandbox.command(&format!("{RUN} --trial --watch"));
    let mut watch = Background::start(&sandbox, &mut trial);
    let first = watch.await_text("Waiting for the verifier to change");
    assert!(first.contains("FAIL (trial)"), "{first}");
    sandbox.replace(MODEL, "amount > 4", "amount > 5");
    assert_eq!(watch.await_text("PASS (trial)").matches("Building the app").count(), 1);
}
