//! How stages, severities and the stopping rules shape a verdict.

use super::harness::*;
use crate::{Options, Selection, Stop};

#[test]
fn at_most_five_cards_leave_a_round_and_the_worst_come_first() {
    let scratch = counter();
    for n in 1..=7 {
        let severity = if n <= 4 { "major" } else { "critical" };
        scratch
            .append(CLAIMS, &format!("  - {{id: RULE-{n}, severity: {severity}, promise: No.}}\n"));
        // Each breaks in another play, as seven faults would.
        scratch.append(
            MODEL,
            &format!(
                "def fault_{n}(s):\n    return expect('RULE-{n}', 20{n})\noperation(fault_{n})\n"
            ),
        );
        let path = format!(
            "  /fault/{n}: {{post: {{operationId: fault_{n}, responses: {{default: {{description: Any.}}}}}}}}\n"
        );
        scratch.replace("verifier/public/openapi.yaml", "\npaths:\n", &format!("\npaths:\n{path}"));
    }
    let run = Trial::new(&scratch, "").run_to_the_stages_end().ends_in(Fail);
    assert_eq!(run.claims("FAIL").len(), 7, "{}", run.terminal);
    let evidence = &run.evidence;
    let severities: Vec<_> = items(&evidence["cards"]).iter().map(|it| &it["severity"]).collect();
    assert_eq!(severities, ["critical", "critical", "critical", "major", "major"]);
    let unnamed = &evidence["cards"][4]["no_room_for"];
    assert_eq!(items(unnamed).len(), 2, "{}", run.terminal);
    run.says("No card has room for RULE-");
}

#[test]
fn a_minor_claim_is_reported_and_does_not_block() {
    let run = trial(&counter(), "wrong_motto").ends_in(Pass);
    assert_eq!(run.claims("FAIL"), ["MOTTO"]);
    assert_eq!(run.card("MOTTO")["severity"], "minor");
    assert!(!run.junit.contains("<failure"));
}

#[test]
fn a_minor_failure_does_not_hide_a_blocking_one() {
    let scratch = counter();
    let run = trial(&scratch, "no_limit,wrong_motto").ends_in(Fail);
    assert_eq!(run.claims("FAIL"), ["LIMIT", "MOTTO"]);
}

#[test]
fn a_minor_failure_that_cuts_sequences_short_leaves_no_verdict() {
    let scratch = counter();
    scratch.replace(CLAIMS, "id: LIMIT, severity: critical", "id: LIMIT, severity: minor");
    let run = trial(&scratch, "no_limit").ends_in(NoVerdict);
    assert_eq!(run.claims("FAIL"), ["LIMIT"]);
}

#[test]
fn a_failed_stage_ends_the_run_unless_it_keeps_going() {
    let scratch = counter_checking(&["restarts"]);
    let trial = Trial::new(&scratch, "no_limit,lost_on_restart");
    assert_eq!(trial.run().ends_in(Fail).claims("FAIL"), ["LIMIT"]);
    let whole = trial.run_with(|options| Options { keeps_going: true, ..options });
    assert_eq!(whole.ends_in(Fail).claims("FAIL"), ["LIMIT", "RESTARTS"]);
}

#[test]
fn stages_are_cumulative() {
    let scratch = counter_checking(&["malformed", "races", "restarts"]);
    let fast =
        Trial::new(&scratch, "crashes_on_bad_input").through(Stage::Fast).run().ends_in(Pass);
    assert!(fast.claims("SKIPPED").contains(&"MALFORMED"), "{}", fast.terminal);
    let behavioral =
        Trial::new(&scratch, "lost_on_restart").through(Stage::Behavioral).run().ends_in(Pass);
    assert_eq!(behavioral.claims("SKIPPED"), ["RACES", "RESTARTS"]);
    assert!(fast.claims("PASS").iter().all(|claim| behavioral.claims("PASS").contains(claim)));
    assert!(behavioral.evidence["not_checked"].to_string().contains("the stage system"));
    trial(&scratch, "crashes_on_bad_input").ends_in(Fail).card("MALFORMED");
}

#[test]
fn a_failed_fast_stage_ends_the_run() {
    let run = trial(&counter_checking(&["malformed"]), "note_is_number").ends_in(Fail);
    assert!(run.claims("SKIPPED").contains(&"MALFORMED"), "{}", run.terminal);
}

#[test]
fn what_a_later_stage_finds_early_does_not_count_if_an_earlier_one_fails() {
    let run = trial(&counter(), "no_limit,wrong_health").ends_in(Fail).never_shows("LIMIT failed");
    assert_eq!((run.claims("FAIL"), run.claims("SKIPPED")), (vec!["BOOT"], vec!["LIMIT"]));
    assert_eq!(run.announced, ["BOOT"]);
}

#[test]
fn each_stopping_rule_plays_less_and_finds_the_same() {
    let scratch = counter_checking(&["races"]);
    let limit = Vec::leak(vec![load(&scratch).contract.claims.named("LIMIT").unwrap()]);
    let requests = [Stop::AfterShrinking, Stop::AfterPlay, Stop::AtFailureOf(limit)].map(|stop| {
        let trial = Trial::new(&scratch, "no_limit");
        let run = trial.run_with(|options| Options { stop, ..options }).ends_in(Fail);
        assert_eq!(
            run.card("LIMIT")["reproduced"].is_object(),
            matches!(stop, Stop::AfterShrinking)
        );
        trial.simulation.requests().len()
    });
    assert!(requests[0] > requests[1] && requests[1] > requests[2], "{requests:?}");
}

#[test]
fn the_steps_of_earlier_cards_alone_can_fail_an_app_and_never_pass_one() {
    let scratch = counter();
    let earlier = &*trial(&scratch, "no_limit").outcome.private.counterexamples.leak();
    let again = |quirks| {
        let trial = Trial::new(&scratch, quirks);
        trial.run_with(|options| Options { earlier, selection: Selection::OnlyEarlier, ..options })
    };
    assert_eq!(again("no_limit").ends_in(Fail).evidence["totals"]["sequences"], earlier.len());
    again("").ends_in(NoVerdict);
}
