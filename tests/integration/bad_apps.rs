//! Whatever an app does, it gets a verdict, and it cannot speak in the gate's voice.

use crate::common::*;

fn with_quirk(quirk: &str) -> Outcome {
    let sandbox = Sandbox::counter();
    sandbox.replace(DEPLOYMENT, "answer: 10", "answer: 1");
    sandbox.trial(&format!("--set QUIRK={quirk}"))
}

#[test]
fn an_app_without_a_procfile_fails() {
    let sandbox = Sandbox::counter();
    std::fs::remove_file(sandbox.path("app/Procfile")).unwrap();
    sandbox.trial("").ends_in("FAIL").says("Procfile").card("BOOT");
}

#[test]
fn an_app_that_exits_in_the_middle_fails() {
    let card = with_quirk("exits").ends_in("FAIL").card("BOOT");
    assert!(card["observed"].as_str().unwrap().contains('7'), "no exit code in {card}");
}

#[test]
fn garbage_fails() {
    for quirk in ["garbage", "not_json", "processing"] {
        with_quirk(quirk).ends_in("FAIL").card("ADDS");
    }
}

#[test]
fn an_endless_answer_fails_whether_fast_or_slow() {
    for quirk in ["floods", "drips"] {
        let run = with_quirk(quirk).ends_in("FAIL");
        run.card("ADDS");
        assert!(run.files["evidence.json"].len() < 100_000);
    }
}

#[test]
fn hostile_text_stays_inert() {
    let parse = "import xml.etree.ElementTree as tree; tree.parse('out/junit.xml')";
    for quirk in ["hostile_text", "hostile_json", "dies_at_start"] {
        let sandbox = Sandbox::counter();
        let run = sandbox.trial(&format!("--set QUIRK={quirk}")).ends_in("FAIL").says("forged");
        tool(sandbox.program("python3").args(["-c", parse]));
        for text in [&run.stdout, &run.stderr, &run.files["junit.xml"]] {
            let acts = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
            assert!(!text.contains(acts), "{quirk}: {text:?}");
            // A workflow's runner obeys `::` at the start of a line, and `##[` anywhere in it.
            let obeyed = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
            let forged = |line: &str| obeyed(line) || line.starts_with("PASS");
            assert!(!text.lines().any(forged), "{quirk}: {text}");
        }
    }
}

#[test]
fn the_time_limit_ends_a_run_on_an_app_that_hangs() {
    let sandbox = Sandbox::counter();
    sandbox.replace(DEPLOYMENT, "answer: 10", "answer: 600");
    sandbox.trial("--set QUIRK=hangs --time-limit 1").ends_in("NO_VERDICT").says("time limit");
}

#[test]
fn an_answer_that_is_too_large_for_the_gate_is_no_verdict_and_a_large_front_page_is_healthy() {
    let sandbox = Sandbox::counter();
    sandbox.replace(
        "app/app.py",
        "{\"status\": \"ok\"}",
        "{\"status\": \"ok\", \"page\": \"x\" * int(os.environ[\"SIZE\"])}",
    );
    sandbox.trial("--stage fast --set SIZE=70000").ends_in("PASS");
    sandbox.trial("--stage fast --set SIZE=9000000").ends_in("NO_VERDICT").says("limit of 8 MiB");
}
