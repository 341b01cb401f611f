//! The habits of real APIs on a small app that has them all, and two servers that others wrote.

use crate::common::*;

fn notes(settings: &str) -> Sandbox {
    let sandbox = Sandbox::notes();
    let settings: serde_yaml::Mapping = serde_yaml::from_str(settings).unwrap();
    sandbox.edit_yaml(DEPLOYMENT, |file| file.as_mapping_mut().unwrap().extend(settings));
    sandbox
}

fn pages(turn: &str) -> String {
    format!("pages: {{get_board_notes: {{items: /notes, with: {{limit: 2}}, {turn}}}}}")
}

#[test]
fn a_correct_app_passes_with_a_login_links_and_late_results() {
    let sandbox = Sandbox::notes();
    sandbox.blindgate("check --verifier verifier").exits(0);
    sandbox.trial("--set HABITS=gzip,chunked").ends_in("PASS");
}

#[test]
fn every_kind_of_login_page_id_and_encoding_passes() {
    let session = "operation: {id: log_in, arguments: {user: $CALLER, password: $SECRET}}";
    for (habits, login, turn) in [
        ("basic,uuids", "scheme: basic".to_owned(), "next: /next, cursor: after"),
        ("header,deflate", "scheme: header, name: X-Key, prefix: Key".into(), "offset: skip"),
        ("query", "scheme: query, name: key".into(), "next: Link"),
        ("cookie", format!("scheme: cookie, name: sid, {session}"), "number: page"),
    ] {
        let sandbox = notes(&format!("login: {{{login}}}\n{}", pages(turn)));
        sandbox.trial(&format!("--set HABITS={habits} --stage behavioral")).ends_in("PASS");
    }
}

#[test]
fn a_bug_in_each_habit_fails_its_claim() {
    let sandbox = Sandbox::notes();
    for (habit, claim, expected) in [
        ("restamps", "NOTES", "<~time:1>"),
        ("skips_one", "NOTES", "an item"),
        ("one_etag", "ETAGS", "the header ETag"),
        ("tardy", "PUBLISH", "published"),
        ("fickle", "PUBLISH", "published"),
        ("hiccups", "NOTES", "201"),
        ("immortal", "EXPIRY", "404"),
    ] {
        let run =
            sandbox.trial(&format!("--set HABITS={habit} --stage behavioral")).ends_in("FAIL");
        assert!(run.card(claim)["expected"].as_str().unwrap().contains(expected), "{run}");
    }
    let replay = "replay out/evidence.json --app app --spec verifier/public --launcher process";
    sandbox.blindgate(&format!("{replay} --set HABITS=immortal")).exits(1).says("after 1.1s");
    sandbox.blindgate(replay).exits(0);
}

#[test]
fn a_login_that_fails_is_named() {
    let sandbox = Sandbox::notes();
    sandbox.replace(DEPLOYMENT, "user: $CALLER", "user: nobody");
    sandbox.trial("").ends_in("FAIL").says("the login hands out a token for every caller");
}

#[test]
fn etcd_passes_and_a_swap_in_two_steps_does_not() {
    let sandbox = Sandbox::example("etcd");
    sandbox.blindgate("check --verifier verifier").exits(0);
    let run = sandbox.trial("").ends_in("PASS");
    assert!(
        run.evidence()["totals"]["races"].as_u64() > Some(0)
            && !items(&run.evidence()["receipts"]).is_empty()
    );
    sandbox
        .trial("--set BROKEN=compares_then_swaps --hunt LINEARIZABLE")
        .ends_in("FAIL")
        .says("LINEARIZABLE failed");
}

#[test]
fn kinto_passes_but_for_a_refusal_that_shows_a_private_record() {
    let sandbox = Sandbox::example("kinto");
    sandbox.blindgate("check --verifier verifier").exits(0);
    let run = sandbox.trial("").ends_in("PASS");
    assert_eq!(run.claims("FAIL"), ["NO-LEAK"]);
    assert!(run.card("NO-LEAK")["observed"].as_str().unwrap().contains("existing"), "{run}");
}
