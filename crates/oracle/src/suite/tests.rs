//! Tests of the rules for the base's tests and for a request's, on reports in pytest's shape.

use blindgate_base::source::Source;
use blindgate_contract::Request;

use super::request::{Examination, end_alike};
use super::*;

/// A run whose cases are each given as `NAME`, `NAME skipped` or `NAME WHY IT FAILED`.
fn ran(cases: &[&str]) -> SuiteRun {
    let case = |text: &&str| {
        let (name, why) = text.split_once(' ').unwrap_or((text, ""));
        let inside = match why {
            "" => String::new(),
            "skipped" => "<skipped/>".to_owned(),
            _ if why.starts_with('<') => why.to_owned(),
            _ => format!("<failure message=\"{why}\"/>"),
        };
        format!("<testcase classname='t' name='{name}'>{inside}</testcase>")
    };
    let reports = format!("<testsuite>{}</testsuite>", cases.iter().map(case).join(""));
    SuiteRun {
        ending: Ending::Code(reports.contains("<failure").into()),
        reports,
        output: String::new(),
    }
}

/// `FAIL`, `INCONCLUSIVE` or `PASS`, for these runs of the base's tests.
fn base_status(before: &[&str], after: &[&str], retired: &[&str]) -> Option<&'static str> {
    let own = serde_json::from_str(r#"{"claim": "OWN", "run": ""}"#).unwrap();
    let retired = retired.iter().map(|it| it.to_string()).collect_vec();
    let result = of_the_base(&own, &retired, [&ran(before), &ran(&["a", "added"]), &ran(after)])?;
    Some(match (result.notes.findings.is_empty(), result.is_clean()) {
        (false, _) => "FAIL",
        (true, false) => "INCONCLUSIVE",
        (true, true) => "PASS",
    })
}

#[test]
fn a_test_that_passed_on_the_base_must_run_and_pass_unless_it_is_retired() {
    let before = ["a", "b[17]", "red no", "off skipped"];
    let status = |after: &[&str], retired: &[&str]| base_status(&before, after, retired).unwrap();
    assert_eq!(status(&["a", "b[42]", "red no"], &[]), "PASS");
    assert_eq!(status(&["a no", "b[17]"], &[]), "FAIL");
    assert_eq!(status(&["a", "b[17]", "added no"], &[]), "PASS");
    assert_eq!(status(&["file no"], &[]), "FAIL");
    assert_eq!(status(&["a skipped", "b[17]"], &[]), "INCONCLUSIVE");
    assert_eq!(status(&["a"], &[]), "INCONCLUSIVE");
    assert_eq!(status(&["a no", "b[17]"], &["t::a"]), "PASS");
    assert_eq!(base_status(&["red no"], &["red no"], &[]), None);
}

const PAGE: &str = "## New behaviour\n- COUNT: It counts.\n- COUNT-BY: `Table.count_by` groups.\n\
                    - HINT (minor): It hints.\n## Old behaviour\n- ALL: It lists.\n";
const GOOD: [&str; 4] = [
    "test_count[a] assert 1 == 2",
    "test_count[b]",
    "TestCountByOfAll AttributeError: 'Table' object has no attribute 'count_by'",
    "test_all_after_count",
];

fn examine(round: &[&str], last: &[&str]) -> Result<Vec<Test>, Vec<String>> {
    let request = Request::parse(&Source::new("request.md", PAGE)).unwrap();
    Examination { request: &request, listed: &[], stubs: "", is_merged: false, retired: &[] }
        .on_the_base(&[ran(round), ran(last)])
}

#[test]
fn a_test_gets_its_claim_and_its_card_from_its_name_and_its_properties() {
    let odd = "test_odd <properties><property name='claim' value='COUNT'/><property name='step' value='add'/>\
               <property name='today' value='Key'/></properties><failure message='KeyError: 3'/>";
    let tests = examine(&GOOD, &[&GOOD[..], &[odd]].concat()).unwrap();
    let facts =
        tests.iter().map(|it| (it.name.as_str(), it.claim.as_ref(), it.is_unproven, it.held_back));
    assert_eq!(
        facts.collect_vec(),
        [
            ("t::TestCountByOfAll", "COUNT-BY", true, false),
            ("t::test_all_after_count", "ALL", false, false),
            ("t::test_count", "COUNT", true, false),
            ("t::test_odd", "COUNT", true, true),
        ]
    );
    assert_eq!(
        (tests[3].expected.as_str(), &tests[3].steps[..]),
        ("It counts.", &["add".to_owned()][..])
    );
}

#[test]
fn a_request_is_refused_with_the_claim_and_the_remedy() {
    for (index, other, words) in [
        (0, "test_count[a]", "COUNT: the test `t::test_count` passes on the base"),
        (
            0,
            "test_count[a] NameError: name 'tabel' is not defined",
            "COUNT: the test `t::test_count` fails on the base for a reason",
        ),
        (
            2,
            "test_count_by AttributeError: 'Table' object has no attribute 'cuont_by'",
            "for a reason that it does not state",
        ),
        (2, "test_count_by skipped", "COUNT-BY: the test `t::test_count_by` is skipped"),
        (
            2,
            "test_hint no",
            "COUNT-BY: no test outside final/ names it. Add one, such as `test_count_by`",
        ),
        (3, "test_all no", "ALL: the test `t::test_all` fails on the base"),
        (1, "test_other", "`t::test_other` names no requirement"),
        (1, GOOD[3], "reported twice"),
    ] {
        let mut cases = GOOD;
        cases[index] = other;
        let reasons = examine(&cases, &cases).unwrap_err();
        assert!(matches!(&reasons[..], [only] if only.contains(words)), "{other}: {reasons:?}");
    }
    let renamed = examine(&[&GOOD[..], &["test_all_7"]].concat(), &GOOD).unwrap_err();
    assert!(renamed[0].contains("another SEED"), "{renamed:?}");
}

#[test]
fn tests_have_met_the_code_if_they_end_otherwise_without_it() {
    assert!(end_alike(&ran(&["a", "b assert 1"]), &ran(&["b assert 2", "a"])));
    assert!(!end_alike(&ran(&["b assert 1"]), &ran(&["b ImportError: no"])));
}
