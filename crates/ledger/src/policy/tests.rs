//! These tests play rounds, finals and the owner's decisions against a history in memory.

use blindgate_base::digest::Digest;
use blindgate_base::source::Source;
use blindgate_contract::evidence::Verdict::{self, Fail, NoVerdict, Pass};
use blindgate_contract::step::Stage::{self, Behavioral, Fast, Final, System};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::testing::*;
use super::*;

fn round(who: &str, tree: &str) -> Start {
    proposed(who, tree, System)
}

fn costing(cost: Option<f64>, start: Start) -> Start {
    let commit = start.observed.commit_out.clone();
    Start { declared: vec![Declaration { commit, cost, ..Declaration::default() }], ..start }
}

fn amended(start: Start) -> Start {
    Start { terms: terms("second"), ..start }
}

fn fail_times(table: &mut Table, who: &str, times: usize) {
    for _ in 0..times {
        table.play(round(who, &format!("tree {}", table.history.executions.len())), Fail);
    }
}

#[test]
fn a_violation_sticks_to_its_tree_until_it_is_voided() {
    let mut table = Table::new();
    table.play(proposed("a/x", "t", Fast), Pass);
    let failed = table.play(round("a/x", "t"), Fail);
    for again in [
        round("a/x", "t"),
        proposed("a/x", "t", Fast),
        round("b/y", "t"),
        amended(round("a/x", "t")),
    ] {
        assert_eq!(table.ask(again), Ok(Admission::Recorded(failed)));
    }
    table.refuses(proposed("a/x", "t", Final), "failed in execution 2");
    assert_eq!(table.left("a/x"), 11);
    table.decide(Act::Void { execution: failed }).unwrap();
    assert_eq!((table.ask(round("a/x", "t")), table.left("a/x")), (Ok(Admission::Play), 12));
}

#[test]
fn a_pass_is_told_again_only_for_its_commit_stage_and_manifest() {
    let mut table = Table::new();
    let passed = table.play(proposed("a/x", "t", Behavioral), Pass);
    assert_eq!(table.ask(proposed("a/x", "t", Fast)), Ok(Admission::Recorded(passed)));
    let mut other_commit = proposed("a/x", "t", Fast);
    other_commit.observed.commit_out = "other".into();
    for new in [round("a/x", "t"), amended(proposed("a/x", "t", Fast)), other_commit] {
        assert_eq!(table.ask(new), Ok(Admission::Play));
    }
}

#[test]
fn what_tells_the_builder_something_costs_a_round() {
    let cases = [
        (None, 11),
        (Some((Fail, false, 1)), 11),
        (Some((Fail, true, 0)), 11),
        (Some((NoVerdict, false, 0)), 11),
        (Some((NoVerdict, true, 0)), 12),
        (Some((NoVerdict, true, 1)), 11),
        (Some((Pass, false, 0)), 12),
        (Some((Pass, false, 1)), 11),
    ];
    for (ending, left) in cases {
        let mut table = Table::new();
        let number = table.start(round("a/x", "t"));
        if let Some((verdict, error, cards)) = ending {
            table.add(Event::End(End { error, cards, ..end(number, verdict, "") })).unwrap();
        }
        assert_eq!(table.left("a/x"), left, "{ending:?}");
    }
}

#[test]
fn twelve_rounds_stop_an_author_on_every_branch_and_nobody_else() {
    let mut table = Table::new();
    fail_times(&mut table, "a/x", 12);
    table.refuses(round("a/x", "new"), "the series x has used all 12 rounds");
    table.refuses(round("b/x", "new"), "the series x has used all 12 rounds");
    table.refuses(round("a/y", "new"), "a, in the unmerged series of 7 days, has used all 12");
    assert_eq!(table.left("b/z"), 12);
    table.wait(8);
    assert_eq!((table.left("a/x"), table.left("a/y")), (0, 12));
}

#[test]
fn a_merge_or_an_extension_frees_an_author() {
    let mut table = Table::new();
    fail_times(&mut table, "a/x", 7);
    fail_times(&mut table, "a/y", 5);
    let whose = Whose::Series(table.history.latest_series("x"));
    table.decide(Act::Extend { whose, rounds: 2, cost: 0.0 }).unwrap();
    assert_eq!(table.left("a/x"), 2);
    table.decide(Act::Extend { whose: Whose::Author("a".into()), rounds: 1, cost: 0.0 }).unwrap();
    assert_eq!(table.left("a/x"), 3);
    table.add(Event::Merged(Merged { series: "y".into(), witness: String::new() })).unwrap();
    assert_eq!((table.left("a/x"), table.history.open_series("y").part), (7, 2));
}

#[test]
fn three_identical_failures_in_a_row_stop_a_loop() {
    let mut table = Table::new();
    let fail = |table: &mut Table, who: &str, symptom: &str| {
        let number = table.start(round(who, &format!("{}", table.history.executions.len())));
        table.add(Event::End(end(number, Fail, symptom))).unwrap();
    };
    for symptom in ["one", "one", "two", "one", "one"] {
        fail(&mut table, "a/x", symptom);
    }
    table.play(round("a/x", "undecided"), NoVerdict);
    table.play(proposed("a/x", "early", Fast), Pass);
    fail(&mut table, "a/y", "one");
    table.refuses(round("a/z", "new"), "in the same way 3 times");
    assert_eq!((table.left("a/x"), table.left("b/z")), (0, 12));
    table.decide(Act::Extend { whose: Whose::Author("a".into()), rounds: 0, cost: 0.0 }).unwrap();
    fail(&mut table, "a/x", "one");
    table.refuses(round("a/x", "new"), "the series x has failed in the same way 3 times");
}

#[test]
fn cost_is_limited_for_a_series_and_for_its_author() {
    let mut table = Table::new();
    for series in ["a/1", "a/2", "a/3", "a/4"] {
        table.play(costing(Some(60.0), round(series, series)), Pass);
    }
    table.refuses(costing(Some(0.5), round("a/1", "new")), "cost of 60.50, and the limit is 60");
    table.refuses(costing(Some(11.0), round("a/5", "new")), "cost of 251.00, and the limit is 250");
    table.play(costing(None, round("a/1", "unknown")), Pass);
    // A commit's cost counts once, however often it is judged.
    table.play(amended(costing(Some(60.0), round("a/2", "a/2"))), Pass);
}

#[test]
fn a_final_needs_a_passing_system_round_and_comes_once() {
    let mut table = Table::new();
    table.play(proposed("a/x", "t", Behavioral), Pass);
    table.refuses(proposed("a/x", "t", Final), "needs a passing `system` round");
    table.play(round("a/x", "t"), Pass);
    for elsewhere in [
        proposed("a/x", "u", Final),
        proposed("a/y", "t", Final),
        amended(proposed("a/x", "t", Final)),
    ] {
        table.refuses(elsewhere, "needs a passing `system` round");
    }
    let unended = table.start(proposed("a/x", "t", Final));
    table.refuses(proposed("a/x", "t", Final), "has had its final");
    table.decide(Act::Void { execution: unended }).unwrap();
    let passed = table.play(proposed("a/x", "t", Final), Pass);
    assert_eq!(table.ask(proposed("b/y", "t", Final)), Ok(Admission::Recorded(passed)));
    assert_eq!(table.ask(round("b/y", "t")), Ok(Admission::Recorded(passed)));

    table.play(amended(round("a/x", "t")), Pass);
    let again = table.play(amended(proposed("a/x", "t", Final)), Pass);
    let story = table.history.story_of(table.history.execution(again).unwrap());
    let parts: Vec<_> = story.rounds.iter().map(|it| (it.series.part, it.next)).collect();
    assert_eq!(parts[3..], [(1, Some(5)), (2, Some(6)), (2, None)]);
}

#[test]
fn a_failed_final_stands_and_the_next_needs_the_owner() {
    let mut table = Table::new();
    let failed = table.finish("a/x", "t", Fail);
    assert!(table.decide(Act::Void { execution: failed }).unwrap_err().contains("stands for good"));
    assert_eq!(table.ask(round("a/x", "t")), Ok(Admission::Recorded(failed)));
    for who in ["a/x", "a/y", "b/x"] {
        table.play(round(who, who), Pass);
        table.refuses(proposed(who, who, Final), "needs the owner");
    }
    table.finish("c/z", "another author's", Pass);
    assert!(table.decide(Act::AllowFinal { execution: 1 }).is_err());
    table.decide(Act::AllowFinal { execution: failed }).unwrap();
    let repair = table.play(proposed("a/x", "a/x", Final), Pass);
    let story = table.history.story_of(table.history.execution(repair).unwrap());
    assert_eq!(story.rounds[1].result.as_ref().unwrap().verdict, Fail);
    assert_eq!(story.decisions.len(), 1);
}

#[test]
fn an_author_has_one_final_at_a_time_and_an_undecided_one_needs_the_owner() {
    let mut table = Table::new();
    table.play(round("a/x", "t"), Pass);
    table.play(round("a/y", "u"), Pass);
    let first = table.start(proposed("a/x", "t", Final));
    table.refuses(proposed("a/y", "u", Final), "has not ended");
    table.finish("b/z", "v", Pass);
    table.add(Event::End(end(first, NoVerdict, ""))).unwrap();
    table.refuses(proposed("a/y", "u", Final), "owner void 3");
    table.decide(Act::Void { execution: first }).unwrap();
    table.play(proposed("a/y", "u", Final), Pass);
    table.play(proposed("a/x", "t", Final), Pass);
}

#[test]
fn an_undecided_round_is_told_again_unless_the_error_was_ours() {
    let mut table = Table::new();
    let broken = table.start(round("a/x", "t"));
    table.add(Event::End(End { error: true, ..end(broken, NoVerdict, "") })).unwrap();
    let undecided = table.play(round("a/x", "t"), NoVerdict);
    assert_eq!(table.ask(round("a/x", "t")), Ok(Admission::Recorded(undecided)));
    let mut new_commit = round("a/x", "t");
    new_commit.observed.commit_out = "other".into();
    assert_eq!(table.ask(new_commit), Ok(Admission::Play));
}

#[test]
fn three_failed_finals_or_one_release_spend_a_bank() {
    for (failing, why) in
        [(&["a/1", "b/2", "c/3"][..], "3 finals have failed"), (&["a/1"], "released")]
    {
        let mut table = Table::new();
        failing.iter().for_each(|who| _ = table.finish(who, who, Fail));
        if failing.len() == 1 {
            table.decide(Act::Release { execution: 2 }).unwrap();
        }
        table.play(round("d/4", "t"), Pass);
        table.refuses(proposed("d/4", "t", Final), why);
        table.play(amended(round("d/4", "t")), Pass);
        table.play(amended(proposed("d/4", "t", Final)), Pass);
    }
}

#[test]
fn rules_that_are_left_out_keep_their_defaults() {
    let parse = |text| Rules::parse(Some(&Source::new("stopping-rules.yaml", text)));
    let rules = parse("format: 1\nseries: {cost: 2.5}\n").unwrap();
    assert_eq!((rules.series.cost, rules.series.rounds, rules.author.cost), (2.5, 12, 250.0));
    assert!(parse("format: 1\nseries: {round: 2}\n").unwrap_err().remedy.contains("`rounds`"));
    assert!(parse("format: 1\nseries: {rounds: 0}\n").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_order_of_attempts_gets_round_the_rules(
        attempts in prop::collection::vec((
            select(vec!["a/x", "a/y", "b/x", "b/z"]),
            0..12_u8,
            select(vec![Fast, System, System, Final, Final]),
            prop::option::weighted(0.9, select(vec![Pass, Pass, Pass, Fail, NoVerdict])),
        ), 0..120),
    ) {
        let mut table = Table::new();
        table.rules.author.rounds = 5;
        let mut seen: Vec<(u8, Stage, Option<Verdict>)> = Vec::new();
        for (who, tree, stage, verdict) in attempts {
            let (attempt, had) = (proposed(who, &tree.to_string(), stage), |what: &dyn Fn(Stage, Option<Verdict>) -> bool| {
                seen.iter().any(|(other, stage, verdict)| *other == tree && what(*stage, *verdict))
            });
            let has_failed = had(&|_, verdict| verdict == Some(Fail));
            match table.ask(attempt.clone()) {
                Err(_) => {}
                Ok(Admission::Recorded(number)) => {
                    let (its_tree, _, told) = seen[number - 1];
                    prop_assert_eq!((its_tree, told == Some(Fail)), (tree, has_failed));
                    prop_assert!(told.is_some());
                }
                Ok(Admission::Play) => {
                    prop_assert!(!has_failed);
                    if stage == Final {
                        prop_assert!(had(&|stage, verdict| (stage, verdict) == (System, Some(Pass))));
                        prop_assert!(!had(&|stage, _| stage == Final));
                    }
                    match verdict {
                        Some(verdict) => table.play(attempt, verdict),
                        None => table.start(attempt),
                    };
                    seen.push((tree, stage, verdict));
                }
            }
        }
        for author in ["a", "b"] {
            let own = table.history.executions.iter().filter(|it| it.start.author == author);
            prop_assert!(own.filter(|it| !it.is_final() && it.verdict() != Some(Pass)).count() <= 5);
        }
    }
}

#[test]
fn a_final_speaks_for_a_rebase_and_for_nothing_else_on_the_default_branch() {
    let mut table = Table::new();
    table.play(proposed("a/one", "passed", System), Pass);
    let mut last = proposed("a/one", "passed", Final);
    last.observed.base = Some("hotfix".into());
    table.play(last, Pass);
    let overrides = |table: &Table, trees: &str| {
        let commit = |it: &str| Commit { id: it.into(), tree: it.into(), built: it.into() };
        table.history.overrides_in(&trees.split(' ').map(commit).collect::<Vec<_>>())
    };
    assert_eq!(overrides(&table, "passed passed halfway hotfix"), []);
    assert_eq!(overrides(&table, "start start"), []);
    assert_eq!(overrides(&table, "passed other start")[0].id, "other");
    let missed = overrides(&table, "passed halfway hotfix start");
    assert_eq!((missed.len(), missed[0].id.as_str()), (1, "hotfix"));
    table.add(Event::Landed(Landed { commit: "passed".into(), overridden: missed })).unwrap();
    assert_eq!(overrides(&table, "hotfix start"), []);
}

#[test]
fn a_failure_of_the_bases_spends_no_round_and_no_final() {
    let mut table = Table::new();
    table.play(proposed("a/one", "tree", System), Pass);
    let number = table.start(proposed("a/one", "tree", Final));
    let inherited = End { inherited: Some("base".into()), ..end(number, NoVerdict, "") };
    table.add(Event::End(inherited)).unwrap();
    assert_eq!(table.ask(proposed("a/one", "tree", System)), Ok(Admission::Recorded(number)));
    assert_eq!(table.left("a/one"), 12);
    table.finish("a/two", "other", Pass);
    for stage in [System, Final] {
        table.play(Start { terms: terms("second"), ..proposed("a/one", "tree", stage) }, Pass);
    }
}

#[test]
fn one_bad_update_stops_no_other_of_an_exempt_bots() {
    let mut table = Table::new();
    table.finish("dependabot[bot]/one", "bad", Fail);
    for number in 0..20 {
        table.play(
            proposed(&format!("dependabot[bot]/{number}"), &format!("t{number}"), System),
            Fail,
        );
    }
    table.finish("dependabot[bot]/two", "good", Pass);
    table.play(proposed("dependabot[bot]/one", "mended", System), Pass);
    table.refuses(proposed("dependabot[bot]/one", "mended", Final), "allow-final");
}

#[test]
fn a_pending_amendment_waits_for_its_contract_and_a_later_one_withdraws_it() {
    let mut table = Table::new();
    let qualify = |table: &mut Table, number: usize, pending: Option<&str>| {
        let (manifest, any) = (Digest::of(number.to_string()), String::new());
        let pair = QualifiedVerifier {
            commit: any.clone(),
            engine: any.clone(),
            action: None,
            launcher: any,
            qualification: manifest.clone(),
            manifest,
            manifest_number: number,
            pending: pending.map(Digest::of),
        };
        table.add(Event::Qualified(pair)).unwrap();
    };
    let judges = |table: &Table, spec: &str| {
        let history = &table.history;
        history
            .pending("", "", &Digest::of(spec))
            .or(history.current("", ""))
            .unwrap()
            .manifest_number
    };
    for (number, pending) in [(1, None), (2, Some("b")), (3, Some("c"))] {
        qualify(&mut table, number, pending);
    }
    assert_eq!(["a", "b", "c"].map(|spec| judges(&table, spec)), [1, 2, 3]);
    table
        .add(Event::Adopted(Adopted { manifest: Digest::of("2"), commit: String::new() }))
        .unwrap();
    assert_eq!(["a", "b", "c"].map(|spec| judges(&table, spec)), [2, 2, 3]);
    qualify(&mut table, 4, None);
    assert_eq!(["a", "b", "c"].map(|spec| judges(&table, spec)), [4, 4, 4]);
}

#[test]
fn overlapping_runs_of_one_commit_spend_one_round() {
    let mut table = Table::new();
    let twins = [(); 4].map(|()| table.start(proposed("ann/a", "tree", Stage::System)));
    for number in twins.into_iter().rev() {
        table.add(Event::End(end(number, Verdict::Fail, "one bug"))).unwrap();
    }
    assert_eq!(table.left("ann/a"), table.rules.series.rounds - 1);
    assert_eq!(table.ask(proposed("ann/a", "tree", Stage::System)), Ok(Admission::Recorded(4)));
    table.finish("ann/a", "mended", Verdict::Pass);
}

#[test]
fn a_failure_ends_when_the_model_is_mended_and_not_when_only_the_seeds_change() {
    let mut table = Table::new();
    for tree in ["one", "two", "three"] {
        let number = table.start(proposed("ann/a", tree, Stage::System));
        table.add(Event::End(end(number, Verdict::Fail, "one wrong rule"))).unwrap();
    }
    let mut again =
        Start { terms: terms("new seeds"), ..proposed("ann/a", "three", Stage::System) };
    assert_eq!(table.ask(again.clone()), Ok(Admission::Recorded(3)));
    again.terms.digests.logic = Digest::of("a mended model");
    table.play(again.clone(), Verdict::Pass);
    assert!(table.history.violation("three").is_none() && table.history.violation("two").is_some());
    table.play(Start { stage: Stage::Final, ..again }, Verdict::Pass);
}
