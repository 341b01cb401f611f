//! Finds the tests of a feature request in their reports, and decides whether they may judge.
//!
//! The tests run on the base first. Each names its requirement, and must fail there if that is new
//! behaviour and pass if it is old. A reason to refuse is a sentence for the request's author.

use std::collections::{BTreeMap, BTreeSet};

use blindgate_base::process::{Ending, SuiteRun};
use blindgate_base::text::clip;
use blindgate_contract::{ClaimId, Request};
use heck::ToSnakeCase;
use itertools::Itertools;

use super::junit::{Case, Fate};
use super::{REPEATED, cases, is_summary};
use crate::verifier::Test;

/// A request whose tests are being qualified.
pub struct Examination<'a> {
    pub request: &'a Request,
    /// The tests whose claims and cards its `tests.yaml` gives.
    pub listed: &'a [Test],
    /// The patch that gives the base the new names, if it needs one to compile the tests.
    pub stubs: &'a str,
    /// Whether the request has merged, so that the base is a solution.
    pub is_merged: bool,
    /// What the other requests that the base has merged retire.
    pub retired: &'a [String],
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

/// The id that comes first among the words of `name`, and of two such the longer. For example,
/// `test_count_by_keeps_order` and `TestCountBy` name `COUNT-BY`.
fn named_in<'a>(name: &str, ids: &'a BTreeSet<ClaimId>) -> Option<&'a ClaimId> {
    let name = name.to_snake_case();
    let parts = name.split('_').collect_vec();
    let runs =
        (0..parts.len()).flat_map(|from| (from + 1..=parts.len()).rev().map(move |to| from..to));
    runs.map(|range| parts[range].concat()).find_map(|run| {
        ids.iter().find(|id| id.as_ref().replace('-', "").eq_ignore_ascii_case(&run))
    })
}

/// Whether the test broke before any assertion, as on an unknown name.
fn has_crashed(case: &Case) -> bool {
    let kind = case.reason.split([':', ' ']).next().unwrap_or_default();
    let is_exception = kind != "Error" && (kind.ends_with("Error") || kind.ends_with("Exception"));
    case.is_error || is_exception && !kind.contains("Assert")
}

/// The words of an error that may be the name that is missing. In `'Table' object has no attribute
/// 'sum'` that is `sum`, and in `cannot import name 'Sum' from 'db'` it is `Sum`.
fn missing_names(reason: &str) -> Vec<&str> {
    let quoted = reason.split('\'').tuples().filter(|(before, _)| !before.ends_with("from "));
    match quoted.last().filter(|_| reason.matches('\'').count() > 1) {
        Some((_, name)) => words(name).last().into_iter().collect(),
        None => words(reason).collect(),
    }
}

/// The cases of a run, or why it says nothing about single tests.
fn whole(ran: &SuiteRun) -> Result<Vec<Case>, String> {
    match (cases(ran), ran.ending) {
        (_, Ending::TimedOut(limit)) => {
            Err(format!("the tests did not end within {limit:?}; raise `seconds` in suites.yaml"))
        }
        ((cases, true), _) if !cases.is_empty() => Ok(cases),
        _ => Err("the tests left no whole JUnit report in $REPORTS. If they do not compile \
                  without the new names, add those in hidden/stubs.patch"
            .to_owned()),
    }
}

impl Examination<'_> {
    /// The test to which `case` belongs: under the shortest of its names that gives its requirement.
    fn test_of(&self, case: &Case) -> Result<Test, String> {
        let (ids, shown) = (self.request.ids(), clip(&case.qualified(&case.name), 200));
        if let Some(listed) = self.listed.iter().find(|it| case.is(&it.name)) {
            return Ok(listed.clone());
        }
        let stem = case.names().next().unwrap_or_default();
        let found = match case.property("claim") {
            Some(id) => {
                ids.iter().find(|it| it.as_ref().eq_ignore_ascii_case(id)).map(|id| (stem, id))
            }
            None => {
                (case.names().find_map(|name| Some((name, named_in(name, &ids)?)))).or_else(|| {
                    Some((stem, case.class.rsplit('.').find_map(|it| named_in(it, &ids))?))
                })
            }
        };
        // pytest reports a file that it cannot import as an error in a case without a class.
        let is_unloaded = case.fate == Fate::Failed
            && (case.name.is_empty() || case.is_error && case.class.is_empty());
        match found.and_then(|(name, id)| Some((name, &self.request.requirement(id)?.claim))) {
            _ if is_unloaded => Err(format!(
                "`{}` does not load on the base ({}). Import each new name inside the tests that \
                 use it, or add the names in hidden/stubs.patch",
                shown.trim_start_matches("::"),
                clip(&case.reason, 200)
            )),
            None => Err(format!(
                "the test `{shown}` names no requirement. Put one of {} in its name, or in a JUnit property `claim`",
                ids.iter().join(", ")
            )),
            Some((name, claim)) => {
                let steps = case.properties.iter().filter(|it| it.0 == "step");
                Ok(Test {
                    name: case.qualified(name),
                    claim: claim.id.clone(),
                    steps: steps.map(|it| it.1.clone()).collect(),
                    expected: case.property("expected").unwrap_or(&claim.promise).to_owned(),
                    observed: Some(
                        case.property("observed")
                            .unwrap_or("a hidden test found otherwise")
                            .to_owned(),
                    ),
                    held_back: false,
                    is_unproven: false,
                    is_retired: false,
                })
            }
        }
    }

    /// Why the `cases` of one test are not as they must be on the base.
    fn objection(&self, test: &Test, cases: &[&Case]) -> Option<String> {
        if self.retired.iter().any(|it| it == test.claim.as_ref()) {
            return None;
        }
        let is_new = self.request.requirement(&test.claim)?.is_new && !self.is_merged;
        let worst = cases.iter().max_by_key(|it| it.fate)?;
        let known: BTreeSet<_> = words(&self.request.code).chain(words(self.stubs)).collect();
        let has_its_reason = |case: &Case| match case.property("today") {
            Some(stated) => case.reason.contains(stated),
            None => {
                !has_crashed(case)
                    || missing_names(&case.reason).iter().any(|it| known.contains(it))
            }
        };
        let unexplained = cases.iter().find(|it| it.fate == Fate::Failed && !has_its_reason(it));
        let problem = match (worst.fate, unexplained) {
            (Fate::Repeated, _) => format!("cannot be judged: {REPEATED}"),
            (Fate::Flaky, _) => "passes on the base only on a retry; fix the flaky test".to_owned(),
            _ if cases.iter().any(|it| it.fate == Fate::Skipped) => {
                "is skipped on the base, and a skip never passes; let it run, or remove it"
                    .to_owned()
            }
            (Fate::Passed, _) if is_new => {
                "passes on the base, so it does not test new behaviour. Make it \
                stricter, or give it to a requirement under `Old behaviour`"
                    .to_owned()
            }
            (Fate::Failed, _) if !is_new => format!(
                "fails on the base, which should have this behaviour: {}. Mend it{}",
                clip(&worst.reason, 300),
                if self.is_merged {
                    ""
                } else {
                    ", or give it to a requirement under `New behaviour`"
                }
            ),
            (_, Some(case)) => format!(
                "fails on the base for a reason that it does not state: {}. Mend it, write the missing \
                 name as `code` on the page, or put a part of this message in a JUnit property `today`",
                clip(&case.reason, 300)
            ),
            _ => return None,
        };
        Some(format!("{}: the test `{}` {problem}", test.claim, clip(&test.name, 200)))
    }

    /// The tests of one run on the base, by name. What is wrong with them is added to `reasons`.
    fn tests(&self, ran: &SuiteRun, reasons: &mut Vec<String>) -> BTreeMap<String, Test> {
        let all = whole(ran).map_err(|why| reasons.push(why)).unwrap_or_default();
        let mut found = BTreeMap::<_, (Test, Vec<_>)>::new();
        for case in &all {
            match self.test_of(case) {
                Ok(test) => {
                    let (first, cases) =
                        found.entry(test.name.clone()).or_insert((test.clone(), Vec::new()));
                    cases.push(case);
                    reasons.extend((first.claim != test.claim).then(|| {
                        format!(
                            "the test `{}` names both {} and {}; split it",
                            clip(&test.name, 200),
                            first.claim,
                            test.claim
                        )
                    }));
                }
                Err(_) if is_summary(case, &all) => {}
                Err(why) => reasons.push(why),
            }
        }
        reasons.extend(found.values().filter_map(|(test, cases)| self.objection(test, cases)));
        let has_failed = all.iter().any(|it| it.fate >= Fate::Flaky);
        if !ran.ending.succeeded() && !has_failed && !all.is_empty() {
            reasons
                .push(format!("the tests' command {} on the base, and no test failed", ran.ending));
        }
        found.into_iter().map(|(name, (test, _))| (name, test)).collect()
    }

    /// The request's tests, from a feedback round's run and a final's run on the base. An error has
    /// every reason why they may not judge.
    pub fn on_the_base(&self, [round, last]: &[SuiteRun; 2]) -> Result<Vec<Test>, Vec<String>> {
        let mut reasons = Vec::new();
        let (mut of_round, of_final) =
            (self.tests(round, &mut reasons), self.tests(last, &mut reasons));
        // The cards of a round must not have the final's values, so its own run gives their text.
        let take = |(name, test): (String, Test)| match of_round.remove(&name) {
            Some(test) => Test { held_back: false, ..test },
            None => Test { held_back: true, ..test },
        };
        let mut tests = of_final.into_iter().map(take).collect_vec();
        if reasons.is_empty() {
            reasons.extend(of_round.into_keys().map(|name| {
                format!(
                    "the test `{}` has another name with another SEED; keep its name the same",
                    clip(&name, 200)
                )
            }));
        }
        // While a file does not load, its tests are unknown.
        if !tests.is_empty() || reasons.is_empty() {
            let blocking = self
                .request
                .requirements
                .iter()
                .map(|it| &it.claim)
                .filter(|it| it.severity.blocks());
            let bare = blocking
                .filter(|it| tests.iter().all(|test| test.claim != it.id || test.held_back));
            reasons.extend(bare.map(|it| {
                let (id, example) = (&it.id, it.id.as_ref().to_snake_case());
                format!("{id}: no test outside final/ names it. Add one, such as `test_{example}`, or mark it `(minor)`")
            }));
        }
        for test in &mut tests {
            let is_new = self.request.requirement(&test.claim).is_some_and(|it| it.is_new);
            test.is_unproven = is_new && !self.is_merged;
        }
        if reasons.is_empty() { Ok(tests) } else { Err(reasons.into_iter().unique().collect()) }
    }
}

/// Why a run with the solution does not show that each of `tests` that is due in it can pass.
pub fn objections_to_the_solution(tests: &[Test], is_final: bool, ran: &SuiteRun) -> Vec<String> {
    let all = match whole(ran) {
        Ok(all) => all,
        Err(why) => return vec![format!("with the solution, {why}")],
    };
    let objection = |test: &Test| {
        let worst = all.iter().filter(|it| it.is(&test.name)).max_by_key(|it| it.fate);
        worst.is_none_or(|it| it.fate != Fate::Passed).then(|| {
            let reason = worst.map_or("it did not run", |it| &it.reason);
            format!(
                "{}: the solution does not pass `{}`: {}",
                test.claim,
                clip(&test.name, 200),
                clip(reason, 300)
            )
        })
    };
    tests.iter().filter(|it| it.is_due(is_final)).filter_map(objection).collect()
}

/// Whether two runs ended alike, test by test. Tests that do so with and without the app's code never met it.
pub fn end_alike(one: &SuiteRun, other: &SuiteRun) -> bool {
    let endings = |ran| {
        // An assertion may show an address or a random value, so only a crash's message counts.
        let ending =
            |it: Case| (it.qualified(&it.name), it.fate, has_crashed(&it).then_some(it.reason));
        cases(ran).0.into_iter().map(ending).collect::<BTreeSet<_>>()
    };
    endings(one) == endings(other)
}
