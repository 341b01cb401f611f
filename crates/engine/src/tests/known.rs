//! Findings that the owner has listed in `known.yaml`.

use blindgate_oracle::verifier::Verifier;

use super::harness::*;

const NO_LIMIT: &str =
    "claim: LIMIT, operation: add, branch: 'expect(\"LIMIT\", 409', shows: [the status 200]";

fn state(run: &Judged) -> serde_json::Value {
    run.evidence["known"][0]["state"].clone()
}

#[test]
fn a_known_finding_is_reported_until_it_is_gone_or_expires() {
    let scratch = counter();
    scratch.list_known(&[NO_LIMIT], "2999-01-01");
    let run = trial(&scratch, "no_limit").ends_in(Pass).says("still occurs").never_shows("expect(");
    assert_eq!((run.claims("KNOWN"), state(&run)), (vec!["LIMIT"], "seen".into()));
    assert!(run.junit.contains("KNOWN") && run.evidence["cards"][0].is_null());

    let mended = trial(&scratch, "").ends_in(Pass).says("no longer occurs");
    assert!(mended.claims("KNOWN").is_empty());
    assert_eq!(
        state(&Trial::new(&scratch, "").through(Stage::Fast).run().ends_in(Pass)),
        "unknown"
    );
    scratch.list_known(&[NO_LIMIT], "2020-01-01");
    assert_eq!(state(&trial(&scratch, "no_limit").ends_in(Fail)), "expired");
}

#[test]
fn a_known_finding_hides_neither_a_later_step_nor_another_branch_of_its_claim() {
    let scratch = counter();
    scratch.replace(MODEL, "expect(\"ADDS\"", "expect(\"LIMIT\"");
    scratch.replace(CLAIMS, "id: ADDS, severity: critical", "id: ADDS, severity: minor");
    scratch.list_known(&[NO_LIMIT], "2999-01-01");
    trial(&scratch, "adds_twice").ends_in(Fail).card("LIMIT");

    // Only this scenario comes as far as its last step, and only past the known finding.
    let steps = [3, 3, 1, 1].map(|amount| format!("step(add, amount = {amount})")).join(", ");
    scratch.append(MODEL, &format!("scenario('on and on', [{steps}] + [step(get_motto)] * 200)\n"));
    let motto = |quirk: &str| {
        let evidence = trial(&scratch, quirk).ends_in(Pass).evidence;
        let claim = items(&evidence["claims"]).iter().find(|it| it["id"] == "MOTTO").unwrap();
        items(&claim["coverage"]).iter().find(|it| it["probe"] == "scenarios").unwrap()["activations"].as_u64()
    };
    assert!(motto("no_limit") > Some(200));
}

#[test]
fn a_wrong_read_can_be_known_and_a_hang_cannot() {
    let scratch = counter();
    scratch.replace(CLAIMS, "id: MOTTO, severity: minor", "id: MOTTO, severity: major");
    let entries = [
        "claim: MOTTO, operation: get_motto, branch: count on, shows: ['200, wrong at /motto']",
        "claim: ADDS, operation: add, branch: ADDS, shows: [no answer in time]",
    ];
    scratch.list_known(&entries, "2999-01-01");
    let run = trial(&scratch, "wrong_motto").ends_in(Pass);
    assert_eq!((run.claims("KNOWN"), run.claims("PASS").len()), (vec!["MOTTO"], 4));
    scratch.replace(DEPLOYMENT, "answer: 10", "answer: 0.5");
    trial(&scratch, "hangs").ends_in(Fail);
}

#[test]
fn an_entry_that_names_nothing_is_refused() {
    let scratch = counter();
    for (entry, until, words) in [
        ("claim: LIMT, operation: add", "2999-01-01", "did you mean `LIMIT`"),
        ("claim: LIMIT, operation: plus", "2999-01-01", "no operation `plus`"),
        ("claim: LIMIT, operation: add, branch: nowhere", "2999-01-01", "no `expect`"),
        ("claim: LIMIT, operation: add, branch: expect", "2999-01-01", "more than one"),
        (NO_LIMIT, "2999-02-30", "no such day"),
    ] {
        scratch.list_known(&[entry], until);
        let error = Verifier::load(&scratch.path("verifier")).err().unwrap();
        let said = format!("{error}; {}", error.remedy);
        assert!(said.contains("known.yaml:3") && said.contains(words), "{said}");
    }
}

#[test]
fn a_race_can_be_known_and_gets_no_blame_for_what_is_known_without_one() {
    let scratch = relayed_counter_checking(&["races"]);
    scratch.list_known(
        &["claim: RACES, operation: add, branch: ADDS, shows: [a wrong result of a race]"],
        "2999-01-01",
    );
    assert_eq!(trial(&scratch, "racy").ends_in(Pass).claims("KNOWN"), ["RACES"]);
    scratch.list_known(&[NO_LIMIT], "2999-01-01");
    assert_eq!(trial(&scratch, "no_limit").ends_in(Pass).claims("KNOWN"), ["LIMIT", "RACES"]);
    trial(&scratch, "racy").ends_in(Fail).card("RACES");
    // A known wrong answer explains no crash.
    trial(&scratch, "no_limit,crashes_when_overtaken").ends_in(Fail).card("RACES");
}

/// Lists what a run with `quirk` offers, until it offers nothing more.
fn list_all(scratch: &Scratch, quirk: &str) {
    let mut known = "format: 1\nknown:\n".to_owned();
    for _ in 0..3 {
        let listing = trial(scratch, quirk).outcome.private.listing;
        known += &listing
            .replace("format: 1\nknown:\n", "")
            .replace("reason:", "reason: Old.")
            .replace("until:", "until: 2999-01-01");
        scratch.write(KNOWN, &known);
    }
    trial(scratch, quirk).ends_in(Pass).says("still occurs");
}

#[test]
fn a_known_finding_excuses_only_how_it_shows() {
    let scratch = relayed_counter_checking(&["races"]);
    list_all(&scratch, "other_words");
    assert_eq!(scratch.read(KNOWN).matches("      - ").collect::<Vec<_>>().len(), 1);
    assert_eq!(trial(&scratch, "other_words").claims("KNOWN"), ["LIMIT"]);
    assert_eq!(trial(&scratch, "no_limit").ends_in(Fail).claims("FAIL"), ["LIMIT"]);
    assert_eq!(trial(&scratch, "other_words,racy").ends_in(Fail).claims("FAIL"), ["RACES"]);
}

#[test]
fn an_entry_without_shows_opens_and_excuses_nothing() {
    let scratch = counter();
    scratch.list_known(&["claim: LIMIT, operation: add, branch: '409'"], "2999-01-01");
    assert_eq!(load(&scratch).vague_findings().count(), 1);
    assert!(
        trial(&scratch, "no_limit")
            .ends_in(Fail)
            .outcome
            .private
            .listing
            .contains("the status 200")
    );
}
