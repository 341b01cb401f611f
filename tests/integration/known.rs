//! Findings that the owner has listed.

use crate::common::*;
use crate::seatrace::holds_only;

pub const KNOWN: &str = "verifier/hidden/known.yaml";

pub fn list(sandbox: &Sandbox, entries: &[&str], until: &str) {
    let entry = |it| format!("  - {{{it}, reason: It is on main., until: {until}}}\n");
    sandbox.write(
        KNOWN,
        &format!("format: 1\nknown:\n{}", entries.iter().map(entry).collect::<String>()),
    );
}

const NO_LIMIT: &str = "claim: LIMIT, operation: add, branch: 'expect(\"LIMIT\", 409'";

fn state(run: &Outcome) -> serde_json::Value {
    run.evidence()["known"][0]["state"].clone()
}

#[test]
fn a_known_finding_is_reported_until_it_is_gone_or_expires() {
    let sandbox = Sandbox::counter();
    list(&sandbox, &[NO_LIMIT], "2999-01-01");
    let run = sandbox
        .trial("--set QUIRK=no_limit")
        .ends_in("PASS")
        .says("still occurs")
        .never_shows("expect(");
    assert_eq!((run.claims("KNOWN"), state(&run)), (vec!["LIMIT".into()], "seen".into()));
    assert!(run.files["junit.xml"].contains("KNOWN") && run.evidence()["cards"][0].is_null());

    let mended = sandbox.trial("").ends_in("PASS").says("no longer occurs");
    assert!(mended.claims("KNOWN").is_empty());
    assert_eq!(state(&sandbox.trial("--stage fast").ends_in("PASS")), "unknown");
    list(&sandbox, &[NO_LIMIT], "2020-01-01");
    assert_eq!(state(&sandbox.trial("--set QUIRK=no_limit").ends_in("FAIL")), "expired");
}

#[test]
fn a_known_finding_hides_neither_a_later_step_nor_another_branch_of_its_claim() {
    let sandbox = Sandbox::counter();
    sandbox.replace(MODEL, "expect(\"ADDS\"", "expect(\"LIMIT\"");
    sandbox.replace(CLAIMS, "id: ADDS, severity: critical", "id: ADDS, severity: minor");
    list(&sandbox, &[NO_LIMIT], "2999-01-01");
    sandbox.trial("--set QUIRK=adds_twice").ends_in("FAIL").card("LIMIT");

    // Only this scenario comes as far as its last step, and only past the known finding.
    let steps = [3, 3, 1, 1].map(|amount| format!("step(add, amount = {amount})")).join(", ");
    sandbox.append(MODEL, &format!("scenario('on and on', [{steps}] + [step(get_motto)] * 200)\n"));
    let motto = |quirk: &str| {
        let evidence = sandbox.trial(quirk).ends_in("PASS").evidence();
        let claim = items(&evidence["claims"]).iter().find(|it| it["id"] == "MOTTO").unwrap();
        items(&claim["coverage"]).iter().find(|it| it["probe"] == "scenarios").unwrap()["activations"].as_u64()
    };
    assert!(motto("--set QUIRK=no_limit") > Some(200));
}

#[test]
fn a_wrong_read_can_be_known_and_a_hang_cannot() {
    let sandbox = Sandbox::counter();
    sandbox.replace(CLAIMS, "id: MOTTO, severity: minor", "id: MOTTO, severity: major");
    let entries = [
        "claim: MOTTO, operation: get_motto, branch: count on",
        "claim: ADDS, operation: add, branch: ADDS",
    ];
    list(&sandbox, &entries, "2999-01-01");
    let run = sandbox.trial("--set QUIRK=wrong_motto").ends_in("PASS");
    assert_eq!((run.claims("KNOWN"), run.claims("PASS").len()), (vec!["MOTTO".into()], 4));
    sandbox.replace(DEPLOYMENT, "answer: 10", "answer: 0.5");
    sandbox.trial("--set QUIRK=hangs").ends_in("FAIL");
}

#[test]
fn a_trial_writes_the_entries_and_a_reference_that_has_the_bug_qualifies() {
    let sandbox = Sandbox::counter();
    sandbox.replace("app/app.py", "\"full\"", "\"no_room\"");
    sandbox.copy("app", "verifier/hidden/reference");
    sandbox.only_defects("[{id: adds_twice, claims: [ADDS], variables: {QUIRK: adds_twice}}]");
    sandbox.blindgate(QUALIFY).exits(1).says("the reference app fails LIMIT");
    sandbox.trial("").ends_in("FAIL");
    sandbox.write(KNOWN, &sandbox.read("out/to-list.yaml"));
    sandbox.blindgate(QUALIFY).exits(2).says("known.yaml");
    sandbox.replace(
        KNOWN,
        "reason:\n    until:",
        "reason: Old clients need it.\n    until: 2999-01-01",
    );
    sandbox.blindgate(QUALIFY).exits(0);
    sandbox.seal();
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.blindgate(FINAL).ends_in("PASS").says("Old clients need it.");
    sandbox.blindgate(VERIFY).exits(0).says("LIMIT at add still occurs");
}

#[test]
fn an_entry_that_names_nothing_is_refused() {
    let sandbox = Sandbox::counter();
    for (entry, until, words) in [
        ("claim: LIMT, operation: add", "2999-01-01", "did you mean `LIMIT`"),
        ("claim: LIMIT, operation: plus", "2999-01-01", "no operation `plus`"),
        ("claim: LIMIT, operation: add, branch: nowhere", "2999-01-01", "no `expect`"),
        ("claim: LIMIT, operation: add, branch: expect", "2999-01-01", "more than one"),
        (NO_LIMIT, "2999-02-30", "no such day"),
    ] {
        list(&sandbox, &[entry], until);
        sandbox.blindgate("check --verifier verifier").exits(2).says("known.yaml:3").says(words);
    }
}

#[test]
fn a_race_can_be_known_and_gets_no_blame_for_what_is_known_without_one() {
    let sandbox = holds_only("RACE-SAFE");
    list(&sandbox, &["claim: RACE-SAFE, operation: hold, branch: '201'"], "2999-01-01");
    assert_eq!(
        sandbox.trial("--set BROKEN=hold_race").ends_in("PASS").claims("KNOWN"),
        ["RACE-SAFE"]
    );
    list(&sandbox, &["claim: SEAT-EXCLUSIVE, operation: hold, branch: '409'"], "2999-01-01");
    let run = sandbox.trial("--set BROKEN=double_hold").ends_in("PASS");
    assert_eq!(run.claims("KNOWN"), ["SEAT-EXCLUSIVE", "RACE-SAFE"]);
    sandbox.trial("--set BROKEN=hold_race").ends_in("FAIL").card("RACE-SAFE");
}

#[test]
fn the_entries_name_the_step_that_broke_a_rule_and_not_the_one_that_noticed() {
    let sandbox = Sandbox::seatrace();
    sandbox.trial("--stage behavioral --set BROKEN=refund_nonidem").ends_in("FAIL");
    let entries = sandbox.read("out/to-list.yaml");
    assert_eq!(entries.matches("operation: refund").count(), 4, "{entries}");
    assert_eq!(entries.matches("operation:").count(), 4, "{entries}");

    // The rules that the step breaks are known. What only the model sees in it is not.
    let is_rule = |entry: &&str| !entry.starts_with("claim: REFUND-IDEMPOTENT");
    let rules = entries.split("  - ").filter(is_rule).collect::<Vec<_>>().join("  - ");
    sandbox.write(
        KNOWN,
        &rules.replace("reason:", "reason: Old.").replace("until:", "until: 2999-01-01"),
    );
    let run = sandbox.trial("--stage behavioral --until-first-failure --set BROKEN=refund_nonidem");
    assert_eq!(run.ends_in("FAIL").claims("FAIL"), ["REFUND-IDEMPOTENT"]);
}
