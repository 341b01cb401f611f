//! A broken verifier exits 2, and says where and what to do.

use crate::common::*;

/// Breaks a file, and expects the line of `new`, a snippet of it, and a remedy.
#[track_caller]
fn diagnosis(file: &str, old: &str, new: &str) -> Outcome {
    let sandbox = Sandbox::counter();
    sandbox.replace(file, old, new);
    let line = 1 + sandbox.read(file).lines().position(|line| line.contains(new)).unwrap();
    let run = sandbox.trial("").exits(2).says(&format!("{file}:{line}")).says(new).says("help:");
    assert!(run.files.is_empty(), "{run}");
    assert_eq!(sandbox.blindgate("check --verifier verifier").exits(2).stderr, run.stderr);
    run
}

#[test]
fn a_bad_file_reads_well() {
    insta::assert_snapshot!(diagnosis(CLAIMS, "severity: major", "severity: mayor").stderr);
}

#[test]
fn bad_public_files_are_diagnosed() {
    diagnosis(CLAIMS, "id: LIMIT, severity: critical", "id: ADDS, severity: major");
    diagnosis(DEPLOYMENT, "health: /health", "health: /health: yes");
    diagnosis(DEPLOYMENT, "port: 8080", "port: 80800");
    diagnosis(DEPLOYMENT, "id: reset", "id: rest").says("reset");
    diagnosis(DEPLOYMENT, "format: 1", "format: 2");
    diagnosis(DEPLOYMENT, "seconds: {", "production: {variables: {}, absent: [/debug/]} # {")
        .says("no path");
    diagnosis("verifier/public/openapi.yaml", "{type: object}", "{$ref: '#/nowhere'}");
}

#[test]
fn bad_hidden_files_are_diagnosed() {
    diagnosis(MODEL, "s.total += amount", "s.total += += amount");
    diagnosis(MODEL, r#"expect("LIMIT""#, r#"expect("LIMITS""#);
    diagnosis(MODEL, "s.total += amount", "s.total += s.totl");
    diagnosis(MODEL, "amount = [1, 2, 3]", "amount = []");
    diagnosis(DEFECTS, "claims: [LIMIT]", "claims: [LIMTI]").says("LIMIT");
}

#[test]
fn a_short_seed_is_named_by_its_line_and_not_shown() {
    let sandbox = Sandbox::counter();
    sandbox.append("verifier/hidden/seeds/final.txt", "abc123\n");
    sandbox
        .trial("")
        .exits(2)
        .says("final.txt")
        .says("line 3")
        .never_shows(&sandbox.seeds("final")[1]);
}

#[test]
fn a_missing_file_or_folder_is_named() {
    let sandbox = Sandbox::counter();
    sandbox.blindgate("check --verifier app").exits(2).says("is not a verifier");
    sandbox.blindgate("run --verifier verifier --trial --app nowhere").exits(2).says("nowhere");
    std::fs::remove_file(sandbox.path(MODEL)).unwrap();
    sandbox.trial("").exits(2).says(MODEL);
}

#[test]
fn an_endless_model_is_stopped() {
    let spin = "[None for a in range(2000000000) for b in range(2000000000) if a < 0]";
    let sandbox = Sandbox::counter();
    sandbox.replace(MODEL, "s.total += amount", spin);
    sandbox.trial("").exits(2).says(MODEL).says("was stopped").says("add").never_shows("5000,000");
    diagnosis(MODEL, "operation(health)", spin);
    sandbox.replace(MODEL, spin, "return add(s, amount)");
    // The stack runs out in the first statement of the function that calls itself.
    sandbox.trial("").exits(2).says(&format!("{MODEL}:10")).says("call stack overflow");
}

#[test]
fn a_model_that_no_count_of_turns_can_stop_is_stopped_too() {
    for (growth, limit) in [
        ("\"a\"\n    for i in range(50): x = x + x", "256 MiB"),
        ("3\n    for i in range(50): x = x * x", "5s"),
    ] {
        let sandbox = Sandbox::counter();
        sandbox.replace(MODEL, "def start():\n", &format!("def start():\n    x = {growth}\n"));
        sandbox.blindgate("check --verifier verifier").exits(2).says("model.star:3").says(limit);
    }
}

#[test]
fn a_runaway_is_named_by_the_file_that_holds_it() {
    let sandbox = Sandbox::counter();
    let start = "# The state.\ndef start():\n    x = 'a'\n    for i in range(50): x = x + x\n";
    sandbox.write("verifier/hidden/state.star", start);
    sandbox.replace(
        MODEL,
        "def start():\n    return record(total = 0)",
        "load('state.star', 'start')",
    );
    sandbox.blindgate("check --verifier verifier").exits(2).says("hidden/state.star:2");
}

#[test]
fn ctrl_c_is_obeyed_while_the_model_is_busy() {
    let sandbox = Sandbox::counter();
    sandbox.replace(
        MODEL,
        "def start():\n",
        "def start():\n    x = 3\n    for i in range(50): x = x * x\n",
    );
    let mut interrupted = sandbox.shell(
        "exec timeout --foreground --preserve-status -s INT 2 blindgate check --verifier verifier",
    );
    sandbox.finish(&mut interrupted).exits(3).says("interrupted");
}
