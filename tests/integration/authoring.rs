//! `init`, `check` and `explore`.

use serde_json::{Value, json};

use crate::common::*;

/// A verifier from `init` alone, for the notes' description.
fn from_the_description() -> Lab {
    let lab = Lab::notes();
    std::fs::rename(lab.path("verifier"), lab.path("old")).unwrap();
    lab.blindgate("init --verifier verifier --openapi old/public/openapi.yaml")
        .exits(0)
        .says("6 operations");
    lab.replace(DEPLOYMENT, "TESTER_TOKEN", "PASSWORD");
    lab.replace(DEPLOYMENT, "skip: []", "skip: [log_in]");
    lab
}

fn problems(lab: &Lab) -> Vec<String> {
    let check: Value =
        serde_json::from_str(&lab.blindgate("check --verifier verifier --json").exits(2).stdout)
            .unwrap();
    let line = |it: &Value| {
        format!("{} {}:{} {}; {}", it["kind"], it["file"], it["line"], it["problem"], it["remedy"])
    };
    items(&check["problems"]).iter().map(|it| line(it).replace('"', "")).collect()
}

#[test]
fn a_new_verifier_runs_at_once_and_says_what_it_does_not_judge() {
    let lab = from_the_description();
    lab.blindgate("check --verifier verifier")
        .exits(0)
        .says("only sampled: 5 operations")
        .says("never sent: 1 operation");
    let run = lab.trial("--set HABITS=query").ends_in("PASS");
    assert_eq!(run.claims("PASS"), ["BOOT", "API-CONFORMS", "BAD-INPUT", "LOGIN"]);
    assert!(run.evidence()["not_checked"].to_string().contains("what the operation rename does"));
    assert!(!lab.read(MODEL).contains("key"));
    for (habit, claim) in [("open_list", "LOGIN"), ("any_title", "BAD-INPUT")] {
        let run = lab.trial(&format!("--set HABITS=query,{habit}")).ends_in("FAIL");
        assert!(run.claims("FAIL").contains(&claim.to_owned()), "{run}");
    }
    lab.blindgate("replay out/evidence.json --app app --spec verifier/public --launcher process --set HABITS=query").exits(0);
}

#[test]
fn samples_that_are_all_turned_away_earn_no_pass() {
    let lab = from_the_description();
    // The app now wants another kind of login, so every request gets a 401.
    let run = lab.trial("--set HABITS=basic").ends_in("NO_VERDICT");
    assert_eq!(run.claims("INCONCLUSIVE"), ["API-CONFORMS", "BAD-INPUT"]);
}

#[test]
fn every_stub_loads_once_it_is_uncommented_and_seeds_are_new() {
    let lab = from_the_description();
    let model = lab.read(MODEL);
    let stubs =
        model.split_once("says how.").unwrap().1.replace("\n# ", "\n").replace("CLAIM", "BOOT");
    lab.write(MODEL, &format!("def start():\n    return record()\n{stubs}"));
    lab.blindgate("check --verifier verifier").exits(2).says("nothing undoes it");
    lab.append(DEPLOYMENT, "reset: {relaunch: true}\n");
    lab.replace(CLAIMS, "    checks: [tokens]\n", "");
    lab.replace(MODEL, "\"BOOT\", 202", "\"LOGIN\", 202");
    lab.blindgate("check --verifier verifier").exits(0).says("6 operations, 6 branches");

    let seeds = lab.seeds("final");
    lab.blindgate("init --verifier verifier --openapi old/public/openapi.yaml")
        .exits(2)
        .says("already");
    lab.blindgate("init --verifier verifier").exits(0).says("Kept the verifier");
    lab.blindgate("init --verifier other").exits(0);
    lab.blindgate("check --verifier other").exits(0);
    assert_eq!((seeds.len(), &seeds), (40, &lab.seeds("final")));
    assert!(!lab.read("other/hidden/seeds/final.txt").contains(&seeds[0]));
}

#[test]
fn each_yaml_file_points_an_editor_to_a_schema_that_it_fits() {
    let lab = from_the_description();
    for file in [CLAIMS, DEPLOYMENT, DEFECTS, "verifier/preregistration/stopping-rules.yaml"] {
        let text = lab.read(file);
        let link =
            text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
        let schema = lab.json(&format!("{}/{link}", file.rsplit_once('/').unwrap().0));
        let value: Value = serde_yaml::from_str(&text).unwrap();
        assert!(
            jsonschema::is_valid(&schema, &value) && !jsonschema::is_valid(&schema, &json!({})),
            "{file}"
        );
    }
}

#[test]
fn check_finds_each_kind_of_mistake_without_an_app() {
    let lab = Lab::directory();
    lab.append(CLAIMS, "  - {id: IDLE, severity: major, promise: Nothing serves this.}\n");
    lab.replace(MODEL, "len(members) > 1", "len(members) > 1000");
    lab.replace(MODEL, r#"{"updated": len"#, r#"{"update": len"#);
    lab.replace(MODEL, r#"{"status": "ok"}"#, r#"{"status": 1}"#);
    lab.replace(MODEL, r#""DELETE", 204"#, r#""DELETE", 202"#);
    lab.write(
        "verifier/public/notes.md",
        &format!("See {}.", lab.seeds("final")[3].to_uppercase()),
    );
    lab.write("verifier/public/more/copy.txt", &lab.read(MODEL).replace('\n', "\r\n"));
    insta::assert_snapshot!(problems(&lab).join("\n"));
    lab.blindgate(FREEZE).exits(2).says("holds a copy of hidden/model.star");
    lab.blindgate(PUBLISH).exits(2).says("holds a copy of hidden/model.star");
    assert!(!lab.path("app/public-spec").exists());

    lab.replace(MODEL, "operation(get_user, user_id", "operation(get_user, userid");
    assert!(
        problems(&lab)[0].ends_with("no input `userid`; did you mean `user_id`?"),
        "{:?}",
        problems(&lab)
    );
}

#[test]
fn explore_shows_the_shortest_way_to_each_branch() {
    let lab = Lab::counter();
    insta::assert_snapshot!(lab.blindgate("explore --verifier verifier").exits(0).stdout);
    lab.replace(MODEL, "> 5", "> 5000000");
    let explored: Value =
        serde_json::from_str(&lab.blindgate("explore --verifier verifier --json").stdout).unwrap();
    let unreached = items(&explored["branches"]).iter().filter(|it| it["reached"] == false);
    assert_eq!(unreached.map(|it| &it["claim"]).collect::<Vec<_>>(), ["LIMIT"]);
}

#[test]
fn without_a_reset_no_sampled_write_misleads_the_model() {
    let lab = from_the_description();
    let read =
        "def get_board_notes(s, who, board):\n    return expect('BOOT', 200, {'notes': []})\n";
    lab.append(
        MODEL,
        &format!("{read}operation(get_board_notes, who = ['tester'], board = ['a'])\n"),
    );
    lab.edit_yaml(CLAIMS, |file| _ = file["claims"].as_sequence_mut().unwrap().remove(2));
    let run = lab.trial("--set HABITS=query,hides").ends_in("NO_VERDICT");
    assert_eq!(
        (run.claims("FAIL").len(), run.claims("INCONCLUSIVE")),
        (0, vec!["LOGIN".to_owned()])
    );
    let gaps = run.evidence()["not_checked"].to_string();
    assert!(
        gaps.contains("notes_create, which has no model")
            && gaps.contains("that read needs its token")
    );
}
