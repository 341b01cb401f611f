//! What a model may leave open, and what it may demand beyond single answers.

use crate::common::*;

const REFUSAL: &str = r#"        return expect("LIMIT", 409, {"error": "full"})"#;

#[test]
fn choose_accepts_either_outcome_and_no_third() {
    let sandbox = Sandbox::counter();
    sandbox.trial("--set QUIRK=clamps").ends_in("FAIL");
    let clamp = r#"        if choose(False, True):
            s.total = 5
            return expect("LIMIT", 200, {"total": 5})
"#;
    sandbox.replace(MODEL, REFUSAL, &format!("{clamp}{REFUSAL}"));
    sandbox.trial("").ends_in("PASS");
    sandbox.trial("--set QUIRK=clamps").ends_in("PASS");
    sandbox.trial("--set QUIRK=no_limit").ends_in("FAIL").card("LIMIT");
}

#[test]
fn one_of_accepts_either_value_and_no_third() {
    let sandbox = Sandbox::counter();
    sandbox.replace(MODEL, r#""full""#, r#"one_of("full", "no_room")"#);
    sandbox.trial("").ends_in("PASS");
    sandbox.trial("--set QUIRK=other_words").ends_in("PASS");
    sandbox.replace("app/app.py", "no_room", "later");
    sandbox.trial("--set QUIRK=other_words").ends_in("FAIL").card("LIMIT");
}

#[test]
fn anything_accepts_any_value_of_its_kind_only() {
    let sandbox = Sandbox::counter();
    sandbox.trial("--set QUIRK=tells_order").ends_in("PASS");
    sandbox.replace("app/app.py", r#""plain""#, "7");
    sandbox.trial("").ends_in("FAIL").card("READS");
}

#[test]
fn a_relation_catches_what_the_model_leaves_open() {
    let sandbox = Sandbox::counter();
    sandbox
        .append(CLAIMS, "  - {id: COMMUTES, severity: major, promise: Order leaves no trace.}\n");
    let relation = r#"
one, two = step(add, amount = 1), step(add, amount = 2)
relation("COMMUTES", "additions commute", [one, two], [two, one], reads = [get_total])
"#;
    sandbox.append(MODEL, relation);
    sandbox.trial("").ends_in("PASS");
    let run = sandbox.trial("--set QUIRK=tells_order").ends_in("FAIL").says("additions commute");
    assert_eq!(run.claims("FAIL"), ["COMMUTES"]);
}

#[test]
fn a_branch_that_no_plan_reaches_is_no_verdict() {
    let sandbox = Sandbox::counter();
    sandbox.replace(MODEL, "s.total + amount > 5", "amount > 3");
    sandbox.blindgate("check --verifier verifier").exits(2).says("model.star:11");
    let run = sandbox.trial("--set QUIRK=no_limit").ends_in("NO_VERDICT");
    assert_eq!(run.claims("INCONCLUSIVE"), ["LIMIT"]);
}
