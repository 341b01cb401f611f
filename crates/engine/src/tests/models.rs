//! What a model may leave open, and what it may demand beyond single answers.

use super::harness::*;

const REFUSAL: &str = r#"        return expect("LIMIT", 409, {"error": "full"})"#;

#[test]
fn choose_accepts_either_outcome_and_no_third() {
    let scratch = counter();
    trial(&scratch, "clamps").ends_in(Fail);
    let clamp = r#"        if choose(False, True):
            s.total = 5
            return expect("LIMIT", 200, {"total": 5})
"#;
    scratch.replace(MODEL, REFUSAL, &format!("{clamp}{REFUSAL}"));
    trial(&scratch, "").ends_in(Pass);
    trial(&scratch, "clamps").ends_in(Pass);
    trial(&scratch, "no_limit").ends_in(Fail).card("LIMIT");
}

#[test]
fn one_of_accepts_either_value_and_no_third() {
    let scratch = counter();
    scratch.replace(MODEL, r#""full""#, r#"one_of("full", "no_room")"#);
    trial(&scratch, "").ends_in(Pass);
    trial(&scratch, "other_words").ends_in(Pass);
    trial(&scratch, "third_words").ends_in(Fail).card("LIMIT");
}

#[test]
fn anything_accepts_any_value_of_its_kind_only() {
    let scratch = counter();
    trial(&scratch, "tells_order").ends_in(Pass);
    trial(&scratch, "note_is_number").ends_in(Fail).card("READS");
}

#[test]
fn a_relation_catches_what_the_model_leaves_open() {
    let scratch = counter();
    scratch
        .append(CLAIMS, "  - {id: COMMUTES, severity: major, promise: Order leaves no trace.}\n");
    let relation = r#"
one, two = step(add, amount = 1), step(add, amount = 2)
relation("COMMUTES", "additions commute", [one, two], [two, one], reads = [get_total])
"#;
    scratch.append(MODEL, relation);
    trial(&scratch, "").ends_in(Pass);
    let run = trial(&scratch, "tells_order").ends_in(Fail).says("additions commute");
    assert_eq!(run.claims("FAIL"), ["COMMUTES"]);
}

#[test]
fn a_branch_that_no_plan_reaches_is_no_verdict() {
    let scratch = counter();
    scratch.replace(MODEL, "s.total + amount > 5", "amount > 3");
    let run = trial(&scratch, "no_limit").ends_in(NoVerdict);
    assert_eq!(run.claims("INCONCLUSIVE"), ["LIMIT"]);
}
