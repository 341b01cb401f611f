//! Findings that the owner has listed.

use crate::common::*;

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
fn the_entries_name_the_step_that_broke_a_rule_and_not_the_one_that_noticed() {
    let sandbox = Sandbox::seatrace();
    sandbox.trial("--stage behavioral --set BROKEN=refund_nonidem").ends_in("FAIL");
    let entries = sandbox.read("out/to-list.yaml");
    assert_eq!(entries.matches("operation: refund").count(), 4, "{entries}");
    assert_eq!(entries.matches("operation:").count(), 4, "{entries}");

    // The rules that the step breaks are known. What only the model sees in it is not.
    let is_rule = |entry: &&str| !entry.starts_with("claim: REFUND-IDEMPOTENT");
    let rules = entries.split("\n  - ").filter(is_rule).collect::<Vec<_>>().join("\n  - ");
    sandbox.write(
        KNOWN,
        &rules.replace("reason:", "reason: Old.").replace("until:", "until: 2999-01-01"),
    );
    let run = sandbox.trial("--stage behavioral --until-first-failure --set BROKEN=refund_nonidem");
    assert_eq!(run.ends_in("FAIL").claims("FAIL"), ["REFUND-IDEMPOTENT"]);
}
