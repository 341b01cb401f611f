//! Feature requests, from their qualification to their guard over later work, on a small library.

use serde_json::json;

use crate::common::*;

const OPEN: &str = "request open --verifier verifier --app app";
const ANSWER: &str = "Build\n\nBlindgate-Request: mean";
const MODULE: &str = "app/stats.py";
const TESTS: &str = "verifier/requests/mean/hidden/tests/test_request.py";
const PAGE: &str = "verifier/requests/mean/public/request.md";
const TOTAL: &str = "def total(values):\n    return sum(values)\n";
const HASTY: &str = "\ndef mean(values):\n    return total(values) / len(values)\n";
const RIGHT: &str = "\ndef mean(values):\n    if not values:\n        return None\n    return total(values) / len(values)\n";

/// A library on `main` with a gate, and the request `mean` as its author has saved it.
pub fn library() -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.write(MODULE, TOTAL);
    sandbox.write("app/pyproject.toml", "");
    sandbox.write("app/tests/test_stats.py", "import stats\n\ndef test_total():\n    assert stats.total([1, 2]) == 3\n\ndef test_fractions():\n    assert stats.total([0.5]) == 0.5\n");
    sandbox.commit("Start");
    sandbox.blindgate("init --app app --verifier verifier").exits(0);
    sandbox.blindgate("request new mean --verifier verifier").exits(0);
    sandbox.replace(PAGE, "## New behaviour\n", "## New behaviour\n- MEAN: `stats.mean(values)` is their mean.\n- EMPTY: That of none is `None`.\n");
    sandbox.replace(PAGE, "## Old behaviour\n", "## Old behaviour\n- TOTAL: `total` adds.\n");
    sandbox.write(
        TESTS,
        "import stats\n\ndef test_mean_secret():\n    assert stats.mean([2, 4]) == 3\n\n\
         def test_empty_secret():\n    assert stats.mean([]) is None\n\n\
         def test_total_secret():\n    assert stats.total([-1, -2]) == -3\n",
    );
    sandbox
}

impl Sandbox {
    pub fn open(&self, words: &str) -> Outcome {
        self.blindgate(&format!("{OPEN} {words}"))
    }

    /// Commits this text as the library, and plays a round.
    fn build(&self, message: &str, module: &str) -> Outcome {
        self.write(MODULE, module);
        self.commit(message);
        self.blindgate(RUN)
    }

    /// Squashes the present branch into `main`, and starts the branch `next`.
    pub fn squash(&self, next: &str) {
        let branch = self.git("branch --show-current");
        self.git("switch --quiet main");
        self.git(&format!("merge --quiet --squash {branch}"));
        self.commit_in("app", "Squashed");
        self.git(&format!("switch --quiet --create {next}"));
    }
}

#[test]
fn a_request_gives_cards_is_named_in_the_attestation_and_guards_later_work_until_it_is_retired() {
    let sandbox = library().ready();
    sandbox.open("mean").exits(0).says("IN FORCE").says("test_empty_secret (unproven)");
    sandbox.open("").exits(0).says("mean is in force as it stands");
    sandbox.build("Names none", TOTAL).ends_in("PASS").says("it answers no request");
    sandbox.build("Typo\n\nBlindgate-Request: maen", TOTAL).exits(4).says("did you mean `mean`");

    let run =
        sandbox.build(ANSWER, &format!("{TOTAL}{HASTY}")).ends_in("FAIL").never_shows("secret");
    assert_eq!(
        (run.claims("FAIL"), &run.card("EMPTY")["unproven"]),
        (vec!["EMPTY".to_owned()], &json!(true))
    );
    let run = sandbox
        .build("Break", &format!("{}{RIGHT}", TOTAL.replace("sum(values)", "abs(sum(values))")));
    assert_eq!(run.ends_in("FAIL").card("TOTAL")["unproven"], json!(null));
    sandbox.append("app/public-requests/mean.md", "Or not.\n");
    sandbox.build("Edit the page", TOTAL).exits(4).says("differs from the page in force");
    sandbox.open("mean").exits(0);
    sandbox.build("Mend", &format!("{TOTAL}{RIGHT}")).ends_in("PASS");
    sandbox.blindgate(FINAL).ends_in("PASS").says("the weaker kind");
    assert!(
        sandbox.feedback()["reason"]
            .as_str()
            .unwrap()
            .starts_with("Passed the final (request mean)")
    );
    sandbox.blindgate(&format!("{VERIFY} --request mean")).exits(0).says("request    mean");
    sandbox.blindgate(&format!("{VERIFY} --request other")).exits(4);

    // A branch from before the merge is not held to it.
    sandbox.git("branch older main");
    sandbox.squash("later");
    sandbox.blindgate("request list --verifier verifier --app app").says("mean  merged");
    let run = sandbox.build("Forget", &format!("{TOTAL}{HASTY}")).ends_in("FAIL");
    assert_eq!(
        (&run.evidence()["guards"], &run.card("EMPTY")["unproven"]),
        (&json!(["mean"]), &json!(null))
    );
    sandbox.git("switch --quiet older");
    sandbox.build("Other work", &format!("{TOTAL}\n")).ends_in("PASS");

    sandbox.git("switch --quiet later");
    let page = "## New behaviour\n- RAISES: `mean([])` raises.\n## Retired\n- `EMPTY`\n- `test_fraction`\n";
    sandbox.write("verifier/requests/strict/public/request.md", page);
    sandbox.write(
        "verifier/requests/strict/hidden/tests/test_it.py",
        "import pytest, stats\n\ndef test_raises():\n    with pytest.raises(ArithmeticError):\n        stats.mean([])\n",
    );
    sandbox.open("strict").exits(1).says("`test_fraction` is retired").says("test_fractions");
    sandbox.replace("verifier/requests/strict/public/request.md", "fraction", "fractions");
    sandbox.open("strict").exits(0);
    let whole = format!("{}{HASTY}", TOTAL.replace("sum(values)", "int(sum(values))"));
    sandbox.replace("app/tests/test_stats.py", "== 0.5", "== 0");
    let run = sandbox.build("Raise\n\nBlindgate-Request: strict", &whole).ends_in("PASS");
    assert_eq!(run.claims("PASS"), ["BOOT", "OWN-TESTS", "RAISES", "MEAN", "TOTAL"]);
    sandbox.blindgate(&format!("{LOG} --check")).exits(0);
}

#[test]
fn a_wrong_test_costs_the_builder_neither_a_round_nor_a_final() {
    let sandbox = library().ready();
    let held_back = "verifier/requests/mean/hidden/tests/final/test_late.py";
    sandbox.write(
        held_back,
        "import stats\n\ndef test_mean_late():\n    assert stats.mean([1]) == 2\n",
    );
    sandbox.replace(TESTS, "is None", "== 0");
    sandbox.open("mean").exits(0);
    sandbox.build(ANSWER, &format!("{TOTAL}{RIGHT}")).ends_in("FAIL").says("11 rounds left");
    sandbox.replace(TESTS, "== 0", "is None");
    sandbox.open("mean").exits(2).says("--reason");
    sandbox.open("mean --reason wrong").exits(0).says("Gave back 1 execution");
    sandbox.blindgate(RUN).ends_in("PASS").says("12 rounds left");

    sandbox
        .blindgate(FINAL)
        .ends_in("NO_VERDICT")
        .says("waits for the owner's ruling")
        .never_shows("late");
    assert_eq!(sandbox.feedback()["next"], "stop");
    sandbox.blindgate(FINAL).exits(4).says("owner uphold 3");
    sandbox.replace(held_back, "== 2", "== 1");
    sandbox.open("mean --reason wrong").exits(0);
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.blindgate(FINAL).ends_in("PASS");
    sandbox.blindgate(&format!("{LOG} feature")).says("given back");
}

#[test]
fn tests_that_prove_nothing_are_refused_and_a_solution_gives_the_stronger_kind() {
    let sandbox = library();
    let (open, tests) = ("mean --launcher process --no-timestamp", sandbox.read(TESTS));
    for (old, new, words) in [
        (
            "stats.mean([]) is None",
            "True",
            "EMPTY: the test `test_request::test_empty_secret` passes on the base",
        ),
        ("test_empty", "test_mean_too", "EMPTY: no test outside final/ names it"),
        (
            "stats.mean([2",
            "stats.maen([2",
            "MEAN: the test `test_request::test_mean_secret` fails on the base for a reason",
        ),
        ("import stats", "from stats import mean", "Import each new name inside the tests"),
        (
            "import stats",
            "import sys; sys.path.insert(0, 'copy'); import stats",
            "end alike with the app's code taken away",
        ),
    ] {
        // The last case loads this in place of the candidate, as it would an installed copy.
        sandbox.write("verifier/requests/mean/hidden/tests/copy/stats.py", TOTAL);
        sandbox.write(TESTS, &tests.replace(old, new));
        sandbox.open(open).exits(1).says(words);
    }
    assert_eq!(sandbox.list("verifier/requests/mean/preregistration"), [""; 0]);
    sandbox.write(TESTS, &tests);
    for (mean, code, words) in
        [(HASTY, 1, "EMPTY: the solution does not pass"), (RIGHT, 0, "qualified with a solution")]
    {
        sandbox.write(MODULE, &format!("{TOTAL}{mean}"));
        sandbox
            .write("verifier/requests/mean/hidden/solution.patch", &(sandbox.git("diff") + "\n"));
        sandbox.open(open).exits(code).says(words).never_shows("unproven");
    }
    sandbox.trial("--request mean").ends_in("PASS").says("qualified with a solution");
}

#[test]
fn to_delete_weaken_or_deselect_a_test_of_the_base_hides_nothing() {
    let sandbox = library().ready();
    let (file, whole) =
        ("app/tests/test_stats.py", TOTAL.replace("sum(values)", "int(sum(values))"));
    let tests = sandbox.read(file);
    for other in [tests.replace("== 0.5", "< 1"), tests.replace("test_fractions", "gone")] {
        sandbox.write(file, &other);
        let run = sandbox.build("Round", &whole).ends_in("FAIL");
        assert_eq!(
            run.card("OWN-TESTS")["observed"],
            "1 test of the base (tests.test_stats::test_fractions) failed"
        );
    }
    sandbox.write(file, &tests);
    sandbox.write("app/pytest.ini", "[pytest]\naddopts = -k 'not fractions'\n");
    sandbox.build("Deselect", &whole).ends_in("NO_VERDICT").says("test_fractions) did not run");

    // To move and rename tests is no fault.
    sandbox.git("rm --quiet pytest.ini");
    sandbox.git("mv tests/test_stats.py tests/test_sums.py");
    sandbox.replace("app/tests/test_sums.py", "test_total", "test_sum");
    sandbox.build("Tidy", TOTAL).ends_in("PASS").never_shows("the tests that the base has");
}

#[test]
fn work_on_the_base_branch_is_held_to_the_tests_and_requests_since_its_last_final() {
    let sandbox = library().ready();
    sandbox.squash("unused");
    sandbox.git("switch --quiet main");
    sandbox.open("mean").exits(0);
    let tests = sandbox.read("app/tests/test_stats.py");
    sandbox.write("app/tests/test_stats.py", &tests.replace("== 0.5", "< 1"));
    sandbox.commit(ANSWER);
    let whole = format!("{}{RIGHT}", TOTAL.replace("sum(values)", "int(sum(values))"));
    sandbox.build("Round", &whole).ends_in("FAIL").says("test_fractions");
    sandbox.build("Mend", &format!("{TOTAL}{RIGHT}")).ends_in("PASS");
    sandbox.blindgate(FINAL).ends_in("PASS").says("request mean");
    let evidence = sandbox.build("Later", &format!("{TOTAL}{RIGHT}\n")).ends_in("PASS").evidence();
    assert_eq!((&evidence["guards"], &evidence["request"]), (&json!(["mean"]), &json!(null)));

    sandbox.git("clone --quiet --depth 1 --no-local . ../shallow");
    sandbox
        .blindgate("request list --verifier verifier --app shallow")
        .exits(4)
        .says("--unshallow");
}

#[test]
fn the_owner_sees_the_lines_that_never_ran_and_the_mutants_that_survive_and_the_builder_does_not() {
    let sandbox = library();
    sandbox.replace(
        "verifier/hidden/tests.yaml",
        "pytest -q",
        r#"pytest --cov="$APP" --cov-report="lcov:$REPORTS/a.lcov" -q"#,
    );
    let sandbox = sandbox.ready();
    sandbox.open("mean").exits(0);
    let extra = "    if len(values) > 100:\n        return 0\n    return total";
    let module = format!("{TOTAL}{}", RIGHT.replace("    return total", extra));
    assert_eq!(sandbox.build(ANSWER, &module).ends_in("PASS").evidence()["exercised"], json!(null));
    sandbox
        .blindgate(&format!("{LOG} --execution 1"))
        .says("the hidden tests ran 5")
        .says("No test ran these lines of stats.py: 8");

    let mut mutants =
        sandbox.command("request mutants mean --verifier verifier --app app --limit 12");
    let tools = repository().join(".tools/suites/bin");
    mutants.env("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()));
    sandbox
        .finish(&mut mutants)
        .exits(1)
        .says("survives stats.py:7: if len(values)")
        .says("of 12 mutants")
        .never_shows("stats.py:2");
    let evidence = sandbox.blindgate(FINAL).ends_in("PASS").never_shows("stats.py").evidence();
    assert_eq!(evidence["exercised"], json!({"by_hidden_tests": 80, "declared": 80}));
    assert_eq!(evidence["request"]["mutants"]["total"], 12);
    sandbox.blindgate(VERIFY).exits(0).says("at least 80% in the hidden tests");
}

#[test]
fn a_verifier_whose_tests_load_an_installed_copy_does_not_qualify() {
    let sandbox = Sandbox::unique_fields();
    sandbox.only_defects("[{id: red, claims: [OWN-TESTS], patch: patches/red_suite.patch}]");
    sandbox.write("verifier/hidden/tests/unique_fields.py", &sandbox.read("app/unique_fields.py"));
    sandbox.blindgate(QUALIFY).exits(1).says("pass with the app's code taken away");
}

#[test]
fn the_action_takes_a_request_from_the_ledger_and_its_check_names_it() {
    let sandbox = library();
    sandbox.write(DEFECTS, "{format: 1, qualification: base}");
    sandbox.write("verifier/hidden/reference/stats.py", TOTAL);
    sandbox.copy("app/tests", "verifier/hidden/reference/tests");
    let hub = Hub::new(sandbox, "process");
    hub.qualify().exits(0);
    hub.sandbox.open(&format!("mean --launcher process --ledger {}", hub.bare(VERIFIER))).exits(0);
    hub.sandbox.append(MODULE, HASTY);
    hub.commit(ANSWER);
    hub.gate().ends_in("FAIL").never_shows("secret");
    assert!(hub.comment().contains("unproven") && !hub.comment().contains("secret"));
    hub.sandbox.replace(MODULE, HASTY, RIGHT);
    hub.commit("Mend");
    hub.gate().ends_in("PASS");
    assert_eq!(hub.check(), "success: Passed the final (request mean)");
    hub.verify("out").exits(0).says("request    mean");
}
