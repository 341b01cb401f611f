//! The HTML reports, as headless Chromium reads them.

use serde_json::Value;

use crate::common::*;

const HOSTILE: &str = r#"</dd></pre>"'><script>document.title='taken'</script><img src=x onerror=alert(1)><a href=x>"#;

/// The page's tree once Chromium has loaded it, with the policy that forbids scripts taken out.
fn loaded(sandbox: &Sandbox, page: &str) -> String {
    let text = sandbox.read(page);
    let policy = text.lines().find(|line| line.contains("default-src 'none'")).unwrap();
    sandbox.write("page.html", &text.replace(policy, ""));
    let mut chromium = sandbox.program("chromium-headless-shell");
    chromium.args([
        "--no-sandbox",
        "--disable-gpu",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ]);
    let dom = tool(
        chromium
            .env("HOME", sandbox.path("tmp"))
            .arg(format!("file://{}", sandbox.path("page.html").display())),
    );
    for foreign in ["<script", "<img", "<a ", "<link", "<title>taken", "url("] {
        assert!(!dom.contains(foreign), "{page} has {foreign}");
    }
    dom
}

#[test]
fn the_builder_and_the_owner_each_see_their_own_and_all_text_stays_text() {
    let sandbox = Sandbox::counter().switchable();
    sandbox.only_defects("[{id: secret_defect, claims: [LIMIT], variables: {QUIRK: no_limit}}]");
    let sandbox = sandbox.ready();
    sandbox.replace("app/Procfile", "QUIRK=", "echo secret-log; QUIRK=");
    sandbox.quirk("no_limit");
    sandbox.commit(&format!("Build\n\nBlindgate-Explanation: {HOSTILE}"));
    sandbox.blindgate(RUN).ends_in("FAIL");

    sandbox.blindgate("report out/evidence.json").exits(0).never_shows("secret");
    let builders = loaded(&sandbox, "out/report.html");
    for part in ["Card 1: LIMIT", "add(amount=", "<h2>History</h2>", "&lt;script&gt;document.title"]
    {
        assert!(builders.contains(part), "{part}\n{builders}");
    }
    sandbox.blindgate("report --verifier verifier").exits(0).says("keep it from the builder");
    let owners = loaded(&sandbox, "verifier/state/owner-report.html");
    for part in ["Card 1: LIMIT", "<th>secret_defect</th>", "secret-log"] {
        assert!(owners.contains(part), "{part}\n{owners}");
    }
    sandbox.append("out/evidence.json", " ");
    sandbox.blindgate("report out/evidence.json").exits(2).says("this evidence's attestation");
}

fn poison(value: &mut Value) {
    const FREE: [&str; 12] = [
        "reason",
        "promise",
        "expected",
        "observed",
        "counterexample",
        "what",
        "outcome",
        "effect",
        "not_checked",
        "engine",
        "launcher",
        "id",
    ];
    fn fill(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(fill),
            Value::String(text) => text.push_str(HOSTILE),
            _ => {}
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(poison),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, it)| if FREE.contains(&key.as_str()) { fill(it) } else { poison(it) }),
        _ => {}
    }
}

#[test]
fn a_race_and_each_fault_have_a_timeline() {
    let sandbox = Sandbox::directory();
    let mut evidence =
        sandbox.trial("--set BROKEN=create_race --exhaustive").ends_in("FAIL").evidence();
    let spans = items(&evidence["replays"][0]["timeline"]).to_vec();
    let time = |index: usize, key: &str| spans[index][key].as_f64().unwrap();
    assert!(time(0, "from_ms") < time(1, "to_ms") && time(1, "from_ms") < time(0, "to_ms"));

    poison(&mut evidence);
    evidence["build_output"] = HOSTILE.into();
    sandbox.write("out/evidence.json", &evidence.to_string());
    sandbox.blindgate("report out/evidence.json --out race.html").exits(0);
    let bars =
        items(&evidence["replays"]).iter().map(|it| items(&it["timeline"]).len()).sum::<usize>();
    let faults = items(&evidence["receipts"]).len();
    assert_eq!(
        (loaded(&sandbox, "race.html").matches(r#"class="axis""#).count(), faults > 0),
        (bars + faults, true)
    );
}
