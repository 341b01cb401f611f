//! An app with no model, which the laws judge.

use blindgate_contract::evidence::Card;
use blindgate_contract::transcript::Ending;
use blindgate_simulator::{Notebooks, block_on};

use super::harness::*;

fn notebooks<'a>(scratch: &'a Scratch, quirk: &str, seed: u64) -> Trial<'a> {
    Trial::new(scratch, quirk).on(&Simulation::new(Notebooks, seed))
}

#[test]
fn a_sound_app_with_odd_habits_passes_and_every_law_has_had_an_occasion() {
    let scratch = Scratch::fixture("notebooks");
    for (seed, jobs) in [(0, "1"), (1, "3")] {
        let run = notebooks(&scratch, "", seed).jobs(jobs).run().ends_in(Pass);
        run.says("Judged by the laws, without a model: create_book")
            .never_shows("no operation gave an occasion");
    }
}

#[test]
fn each_law_fails_its_bug_with_a_card_that_replays() {
    let scratch = Scratch::fixture("notebooks");
    for (quirk, claim, law) in [
        ("crashes_on_nul", "LAWS", "no-server-error"),
        ("forgets_edits", "LAWS", "reads-back"),
        ("deletes_a_neighbour", "LAWS", "refusal-changes-nothing"),
        ("put_appends", "LAWS", "repeatable"),
        ("clears_the_rest", "LAWS", "patch-keeps-the-rest"),
        ("takes_rank", "LAWS", "read-only"),
        ("never_deletes", "LAWS", "deleted-is-gone"),
        ("stale_list", "LAWS", "list-agrees"),
        ("skips_a_row", "LAWS", "pages"),
        ("one_filter", "LAWS", "filters"),
        ("ignores_keys", "LAWS", "idempotency-key"),
        ("any_book", "TENANTS", "isolation"),
        ("any_note", "TENANTS", "isolation"),
        ("lists_all_books", "TENANTS", "isolation"),
        ("takes_no_lock", "RACES", "serial-order"),
    ] {
        let run = notebooks(&scratch, quirk, 0).run().ends_in(Fail);
        let evidence = &run.outcome.evidence;
        let is_it =
            |it: &Card| it.claim_id.as_ref() == claim && it.expected.contains(&format!("`{law}`"));
        let at = evidence
            .cards
            .iter()
            .position(is_it)
            .unwrap_or_else(|| panic!("{quirk}: {}", run.terminal));
        assert!(evidence.cards[at].counterexample.len() <= 12, "{quirk}: {}", run.terminal);
        let replay = |quirk| {
            let (trial, verifier) = (notebooks(&scratch, quirk, 0), load(&scratch));
            let (host, candidate) = (trial.host(), trial.candidate());
            let app = (&candidate, &trial.variables);
            block_on(crate::replay::run(
                &host,
                &verifier.contract,
                app,
                &evidence.replays[at],
                &|_| (),
            ))
            .unwrap()
            .unwrap()
            .ending
        };
        assert!(matches!(replay(quirk), Ending::StillFails { .. }), "{quirk}: {}", run.terminal);
        assert!(matches!(replay(""), Ending::Fixed), "{quirk}: {}", run.terminal);
    }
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
    scratch.replace(DEPLOYMENT, "infer: {}", "infer: {except: {list_books: [isolation]}}");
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
    scratch.replace(DEPLOYMENT, "infer: {}", "infer: {links: {list_notes.book_id: note}}");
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
