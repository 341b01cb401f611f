//! An app with no model, which the laws judge.

use blindgate_base::digest::Digest;
use blindgate_contract::evidence::Card;
use blindgate_contract::transcript::Ending;
use blindgate_driver::launch::Launcher;
use blindgate_simulator::{Notebooks, block_on};

use super::harness::*;
use crate::qualify::{self, Settings};
use crate::{Jobs, Options, Stop};

const INFER: &str = "infer: {also: [accepts-valid, stable-pages]}";

fn notebooks<'a>(scratch: &'a Scratch, quirk: &str, seed: u64) -> Trial<'a> {
    Trial::new(scratch, quirk).on(&Simulation::new(Notebooks, seed))
}

#[test]
fn a_sound_app_with_odd_habits_passes_and_every_law_has_had_an_occasion() {
    let scratch = Scratch::fixture("notebooks");
    for (seed, jobs) in [(0, "1"), (1, "3")] {
        let run = notebooks(&scratch, "", seed).jobs(jobs).run().ends_in(Pass);
        run.says("Judged by the laws, without a model: create_book")
            .never_shows("no operation gave an occasion")
            .says("change by themselves: `etag`, `next_cursor`, `nonce`, `views`");
    }
}

/// Demands that `quirk` gets a short card of `claim` with `text`, which fails in a replay until the quirk is gone.
fn assert_card_replays(scratch: &Scratch, quirk: &str, claim: &str, text: &str) {
    let run = notebooks(scratch, quirk, 0).run_to_the_stages_end().ends_in(Fail);
    let evidence = &run.outcome.evidence;
    let is_it = |it: &Card| it.claim_id.as_ref() == claim && it.expected.contains(text);
    let at = evidence
        .cards
        .iter()
        .position(is_it)
        .unwrap_or_else(|| panic!("{quirk}: {}", run.terminal));
    assert!(evidence.cards[at].counterexample.len() <= 12, "{quirk}: {}", run.terminal);
    let replay = |quirk| {
        let (trial, verifier) = (notebooks(scratch, quirk, 0), load(scratch));
        let (host, candidate) = (trial.host(), trial.candidate());
        let app = (&candidate, &trial.variables);
        let replay =
            crate::replay::run(&host, &verifier.contract, app, &evidence.replays[at], &|_| ());
        block_on(replay).unwrap().unwrap().ending
    };
    assert!(matches!(replay(quirk), Ending::StillFails { .. }), "{quirk}: {}", run.terminal);
    assert!(matches!(replay(""), Ending::Fixed), "{quirk}: {}", run.terminal);
}

#[test]
fn each_law_fails_its_bug_with_a_card_that_replays() {
    let scratch = Scratch::fixture("notebooks");
    for (quirk, claim, law) in [
        ("crashes_on_nul", "LAWS", "no-server-error"),
        ("forgets_edits", "LAWS", "reads-back"),
        ("deletes_a_neighbour", "LAWS", "refusal-changes-nothing"),
        ("read_burns", "LAWS", "read-changes-nothing"),
        ("put_appends", "LAWS", "repeatable"),
        ("clears_the_rest", "LAWS", "patch-keeps-the-rest"),
        ("takes_rank", "LAWS", "read-only"),
        ("never_deletes", "LAWS", "deleted-is-gone"),
        ("stale_list", "LAWS", "list-agrees"),
        ("skips_a_row", "LAWS", "pages"),
        ("skips_after_a_write", "LAWS", "pages-across-a-write"),
        ("counts_pages", "LAWS", "stable-pages"),
        ("one_filter", "LAWS", "filters"),
        ("one_bound", "LAWS", "filters"),
        ("only_ascends", "LAWS", "sorted"),
        ("ignores_keys", "LAWS", "idempotency-key"),
        ("ignores_etags", "LAWS", "stale-etag"),
        ("fears_quotes", "LAWS", "accepts-valid"),
        ("any_book", "TENANTS", "isolation"),
        ("any_note", "TENANTS", "isolation"),
        ("lists_all_books", "TENANTS", "isolation"),
    ] {
        assert_card_replays(&scratch, quirk, claim, &format!("`{law}`"));
    }
}

#[test]
fn races_faults_and_restarts_are_held_against_the_apps_own_undisturbed_plays() {
    let scratch = Scratch::fixture("notebooks");
    for (quirk, claim, text) in [
        ("takes_no_lock", "RACES", "`serial-order`"),
        ("two_commits", "FAULTS", "`all-or-nothing`"),
        ("ignores_lost_commit", "FAULTS", "`all-or-nothing`"),
        ("forgets_at_start", "DURABLE", "`survives-restart`"),
        ("never_recovers", "RECOVERS", "is answered again"),
    ] {
        assert_card_replays(&scratch, quirk, claim, text);
    }
}

#[test]
fn two_laws_hold_only_if_the_owner_asks() {
    let scratch = Scratch::fixture("notebooks");
    scratch.replace(DEPLOYMENT, INFER, "infer: {}");
    for quirk in ["fears_quotes", "counts_pages"] {
        notebooks(&scratch, quirk, 0).through(Stage::Behavioral).run().ends_in(Pass);
    }
}

/// The notebooks' verifier, with the correct app as its reference.
fn compared(more: &str) -> Scratch {
    let scratch = Scratch::fixture("notebooks");
    scratch.write("verifier/hidden/reference/Procfile", "");
    scratch.append(DEPLOYMENT, &format!("compare: reference\n{more}\n"));
    scratch.append(
        CLAIMS,
        "  - {id: SAME, severity: major, promise: It is as it was., checks: [equivalence]}\n",
    );
    scratch
}

#[test]
fn an_app_with_other_ids_equals_its_reference_and_what_varies_there_is_listed() {
    let run =
        notebooks(&compared(""), "other_ids", 0).through(Stage::Behavioral).run().ends_in(Pass);
    run.says("Compared with the reference: create_book")
        .says("in create_book, what varies on the reference itself: `/nonce`");
}

#[test]
fn a_change_that_no_law_forbids_fails_against_the_reference_even_if_it_is_random() {
    let scratch = compared("");
    assert_card_replays(&scratch, "keeps_spaces", "SAME", "`/text`");
    assert_card_replays(&scratch, "lists_wrong_ids", "SAME", "/id` is <note:");
    assert_card_replays(&scratch, "random_rank", "SAME", "`/rank` is 0");
}

#[test]
fn an_intended_change_passes_and_excuses_no_other() {
    let scratch = compared("intended: ['*.rank']");
    let run = |quirk| notebooks(&scratch, quirk, 0).through(Stage::Behavioral).run();
    run("random_rank")
        .ends_in(Pass)
        .says("`*.rank` against the reference, since its change is intended");
    run("keeps_spaces").ends_in(Fail);
}

#[test]
fn a_reference_that_does_not_start_is_never_the_candidates_fault() {
    let (scratch, simulation) =
        (compared(""), Simulation::new(Notebooks, 0).starting_only(|it| it == 1));
    Trial::new(&scratch, "")
        .on(&simulation)
        .run()
        .ends_in(NoVerdict)
        .never_shows("no room to start");
}

#[test]
fn a_verifier_without_a_model_qualifies_on_defects_in_the_traffic() {
    let scratch = compared("");
    scratch.write("verifier/hidden/defects.yaml", "{format: 1, qualification: traffic}");
    let qualification = || {
        let (verifier, host) = (load(&scratch), notebooks(&scratch, "", 0).host());
        let settings = Settings {
            host: &host,
            launcher: Launcher::Process,
            jobs: Jobs::ONE,
            progress: &|_| {},
        };
        block_on(qualify::run(&verifier, Digest::of("a verifier"), settings)).unwrap().unwrap()
    };
    let record = qualification();
    assert!(record.qualified, "{:?}", record.reasons);
    assert!(record.defects.iter().all(|it| it.why_not_caught().is_none()), "{:#?}", record.defects);

    // With every read excepted, the claim on tenants still passes a correct app, and can catch no leaked row.
    let except = "infer: {except: {list_books: [isolation], list_notes: [isolation], get_note: [isolation]}}";
    scratch.replace(DEPLOYMENT, INFER, except);
    scratch.replace(DEPLOYMENT, "compare: reference", "");
    scratch.replace(CLAIMS, "  - {id: SAME", "# ");
    assert_eq!(
        qualification().reasons.iter().map(|it| &it[..28]).collect::<Vec<_>>(),
        ["TENANTS: it caught no defect"]
    );
}

#[test]
fn a_model_judges_its_own_operations_and_the_laws_the_rest() {
    let scratch = Scratch::fixture("notebooks");
    let model = r#"
def start():
    return record(titles = {})

def create_book(s, who, title):
    if title in s.titles:
        return expect("BOOKS", 409)
    s.titles[title] = True
    return expect("BOOKS", 201, {"title": title})

operation(create_book, who = ["ann"], title = ["a", "b", "c"])
"#;
    scratch.write("verifier/hidden/model.star", model);
    scratch.append(CLAIMS, "  - {id: BOOKS, severity: major, promise: A title is taken once.}\n");
    let run = notebooks(&scratch, "", 0).run().ends_in(Pass);
    run.says("Judged by the model: create_book")
        .says("Judged by the laws, without a model: create_note");
    assert_eq!(notebooks(&scratch, "refuses_books", 0).run().claims("FAIL"), ["BOOKS"]);
    assert_eq!(notebooks(&scratch, "one_filter", 0).run().claims("FAIL"), ["LAWS"]);
}

#[test]
fn a_broken_law_can_be_listed_as_a_known_finding() {
    let scratch = Scratch::fixture("notebooks");
    let listing = notebooks(&scratch, "one_filter", 0).run().outcome.private.listing;
    let listing =
        listing.replace("reason:", "reason: It is old.").replace("until:", "until: '2999-01-01'");
    scratch.write("verifier/hidden/known.yaml", &listing);
    assert_eq!(notebooks(&scratch, "one_filter", 0).run().ends_in(Pass).claims("KNOWN"), ["LAWS"]);
    notebooks(&scratch, "only_ascends", 0).run().ends_in(Fail);
}

#[test]
fn samples_need_no_reset_and_list_a_success_that_was_not_reached() {
    let scratch = Scratch::fixture("notebooks");
    scratch.replace(DEPLOYMENT, INFER, "samples: {caller: ann}");
    scratch.replace(DEPLOYMENT, "reset: {snapshot: true}", "");
    let claims = "{format: 1, claims: [{id: API, severity: major, promise: It fits., checks: [boot, conformance]}]}";
    scratch.write(CLAIMS, claims);
    let run =
        notebooks(&scratch, "one_filter", 0).run().ends_in(Pass).never_shows("Judged by the laws");
    run.says("Judged only by the description: create_book");
    let run = notebooks(&scratch, "refuses_books", 0).run().ends_in(Pass);
    run.says(r#"a success of create_book; it got 409 {"error":"taken"}"#);
}

#[test]
fn a_job_that_ends_while_the_app_restarts_is_no_lost_write() {
    notebooks(&Scratch::fixture("notebooks"), "ripens", 0).run().ends_in(Pass);
}

#[test]
fn an_app_that_refuses_does_not_pass_and_its_refusal_is_shown() {
    let scratch = Scratch::fixture("notebooks");
    let run = notebooks(&scratch, "refuses_books", 0).run().ends_in(NoVerdict);
    run.says(r#"create_book never succeeded; it got 409 {"error":"taken"}"#)
        .says("nothing shows that get_note refuses another tenant's id");
}

#[test]
fn a_law_can_be_switched_off_for_one_operation_and_the_evidence_says_so() {
    let scratch = Scratch::fixture("notebooks");
    scratch.replace(DEPLOYMENT, INFER, "infer: {except: {list_books: [isolation]}}");
    let run =
        notebooks(&scratch, "lists_all_books", 0).through(Stage::Behavioral).run().ends_in(Pass);
    assert!(
        run.evidence["not_checked"]
            .to_string()
            .contains("`isolation` on list_books, which is excepted")
    );
    notebooks(&scratch, "any_note", 0).through(Stage::Behavioral).run().ends_in(Fail);
}

#[test]
fn a_corrected_link_is_followed_and_a_wrong_name_is_refused_with_a_remedy() {
    let scratch = Scratch::fixture("notebooks");
    scratch.replace(DEPLOYMENT, INFER, "infer: {links: {list_notes.book_id: note}}");
    let links = &load(&scratch).links;
    assert_eq!(
        links.slots["list_notes"][0].sources,
        [blindgate_oracle::infer::Source::Kind("note".into())]
    );
    for (old, new, remedy) in [
        (": note}", ": boook}", "`book`"),
        ("list_notes.book_id: boook", "list_notes.bookid: book", "`list_notes.book_id`"),
        ("links: {list_notes.bookid: book}", "except: {get_note: [page]}", "`pages`"),
        ("infer: {except: {get_note: [page]}}", "infer: {}\nsamples: {}", "remove `samples`"),
    ] {
        scratch.replace(DEPLOYMENT, old, new);
        let error =
            blindgate_oracle::verifier::Verifier::load(&scratch.path("verifier")).err().unwrap();
        assert!(error.remedy.contains(remedy), "{error}; {}", error.remedy);
    }
}

#[test]
fn a_failing_round_ends_soon_and_says_what_it_left_and_a_final_leaves_nothing() {
    let scratch = Scratch::fixture("notebooks");
    let play = |stage, stop| {
        let trial = notebooks(&scratch, "two_commits", 0).through(stage);
        let crate::Outcome { evidence, private } =
            trial.run_with(|options| Options { stop, ..options }).ends_in(Fail).outcome;
        let evidence = private.findings.unwrap_or(evidence);
        let totals = evidence.totals.unwrap();
        (
            totals.sequences,
            totals.faults,
            evidence.not_checked.join("\n").contains("soon after its first failure"),
        )
    };
    let [soon, whole] =
        [Stop::SoonAfterFailure, Stop::AfterShrinking].map(|stop| play(Stage::System, stop));
    assert!(
        soon.0 < whole.0 && soon.1 == 0 && whole.1 > 0 && soon.2 && !whole.2,
        "{soon:?} {whole:?}"
    );
    let last = play(Stage::Final, Stop::SoonAfterFailure);
    assert!(last.1 > 0 && !last.2, "{last:?}");
}
