//! Judges the reports of a test suite.
//!
//! It takes the JUnit XML and the exit of the candidate's own suite, of the base's or of hidden
//! tests, and returns findings, activations and doubts. No text of a hidden test's report goes into those.

pub mod coverage;
mod junit;
pub mod request;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use blindgate_base::process::{Ending, REPORT_END, SuiteRun};
use blindgate_base::text::{clip, counted, suggest};
use blindgate_contract::evidence::Oracle;
use blindgate_contract::{ClaimId, OwnSuite};
use itertools::Itertools;

use junit::{Case, Fate};

use crate::judge::{Finding, Notes};
use crate::plan::Goal;
use crate::verifier::{Test, Verifier};

/// The culprit of a finding about the base's tests.
/// The culprit in the symptom of a candidate that fails a test of its base.
pub const BASE_TESTS: &str = "the base's tests";
const REPEATED: &str = "a test is reported twice, as after a retry; each needs a name of its own";

/// What one run of a suite showed about the claims.
#[derive(Default)]
pub struct SuiteResult {
    pub notes: Notes,
    /// Reasons why a claim cannot be decided, such as a missing report.
    pub doubts: Vec<(ClaimId, String)>,
    /// The name of a hidden test that ran and did not fail, and that is not listed for this run.
    pub stray: Option<String>,
}

/// The test cases of a run, and whether its reports are whole.
fn cases(ran: &SuiteRun) -> (Vec<Case>, bool) {
    junit::cases(ran.reports.split(REPORT_END).filter(|it| !coverage::is_lcov(it)))
}

/// Whether `case` only sums up subtests among `all`, as Go's `TestAdd` does beside `TestAdd/zero`.
fn is_summary(case: &Case, all: &[Case]) -> bool {
    let is_part =
        |it: &Case| it.name.strip_prefix(&case.name).is_some_and(|rest| rest.starts_with('/'));
    all.iter().any(|it| it.class == case.class && it.fate >= case.fate && is_part(it))
}

impl SuiteResult {
    fn fail(&mut self, claim: &ClaimId, culprit: &str, expected: &str, observed: &str) {
        self.notes.findings.push(Finding {
            implicates: Vec::new(),
            claim: claim.clone(),
            oracle: Oracle::Test,
            spots: Vec::new(),
            shows: Vec::new(),
            culprit: culprit.to_owned(),
            expected: expected.to_owned(),
            observed: observed.to_owned(),
        });
    }

    fn doubt(&mut self, claim: &ClaimId, why: impl Into<String>) {
        self.doubts.push((claim.clone(), why.into()));
    }

    fn count(&mut self, claim: &ClaimId, cases: usize) {
        *self.notes.activations.entry((claim.clone(), Oracle::Test)).or_default() += cases as u64;
    }

    /// Parses the reported cases. A problem with the run as a whole, such as a time-out, is laid to
    /// `claim`.
    fn whole(&mut self, claim: &ClaimId, ran: &SuiteRun) -> Vec<Case> {
        let (cases, are_whole) = cases(ran);
        if let Ending::TimedOut(limit) = ran.ending {
            self.fail(claim, "", &format!("the tests end within {limit:?}"), "they did not");
        } else if cases.is_empty() || !are_whole {
            self.doubt(claim, "the tests left no report, or an empty or broken one");
        } else if !ran.ending.succeeded() && cases.iter().all(|case| case.fate < Fate::Flaky) {
            self.doubt(claim, "the tests' command failed, and no test did");
        }
        cases
    }

    pub fn is_clean(&self) -> bool {
        self.notes.findings.is_empty() && self.doubts.is_empty()
    }
}

/// Judges the candidate's own suite. The builder may skip or retry some of its tests, but one must
/// pass and none may fail.
pub fn own(own: &OwnSuite, ran: &SuiteRun) -> SuiteResult {
    let mut result = SuiteResult::default();
    let cases = result.whole(&own.claim, ran);
    let count = |fate| cases.iter().filter(|case| case.fate == fate).count();
    if count(Fate::Failed) > 0 {
        let observed = format!("{} of {} failed", count(Fate::Failed), cases.len());
        result.fail(&own.claim, "", "the candidate's own tests pass", &observed);
    } else if count(Fate::Passed) == 0 && !cases.is_empty() {
        result.doubt(&own.claim, "no test passed");
    }
    result.count(&own.claim, cases.len() - count(Fate::Skipped));
    result.notes.goals.extend(result.is_clean().then_some(Goal::OwnSuite));
    result
}

/// Judges the base's tests, from their run on the base and their run on the candidate. Each test that
/// passed on the base, and is not `retired`, must pass on the candidate. `None` if there is no such test.
///
/// `as_it_is` is the candidate's run with its own test files. A test that is new there may need those.
pub fn of_the_base(
    own: &OwnSuite,
    retired: &[String],
    [on_base, as_it_is, on_candidate]: [&SuiteRun; 3],
) -> Option<SuiteResult> {
    let stem = |case: &Case| case.qualified(case.names().next().unwrap_or_default());
    let has_passed = |case: &&Case| !matches!(case.fate, Fate::Skipped | Fate::Failed);
    let is_due = |case: &&Case| !retired.iter().any(|name| case.is(name));
    let (before, mut result) = (cases(on_base).0, SuiteResult::default());
    // Parameters may be random, so a test is known by its name without them.
    let due: BTreeMap<_, _> =
        before.iter().filter(has_passed).filter(is_due).map(|it| (stem(it), it)).collect();
    if due.is_empty() {
        return None;
    }
    let after = result.whole(&own.claim, on_candidate);
    let was_red = before.iter().filter(|it| it.fate == Fate::Failed);
    let was_red: HashSet<_> = was_red.map(|it| it.qualified(&it.name)).collect();
    let old: HashSet<_> = before.iter().map(stem).collect();
    let new: HashSet<_> =
        cases(as_it_is).0.iter().map(stem).filter(|it| !old.contains(it)).collect();
    let failed = after
        .iter()
        .filter(|it| it.fate == Fate::Failed && !new.contains(&stem(it)))
        .filter(is_due);
    let failed = failed.filter(|it| !is_summary(it, &after)).map(|it| it.qualified(&it.name));
    let failed = failed.filter(|it| !was_red.contains(it)).collect_vec();
    let passed: HashSet<_> = after.iter().filter(has_passed).map(stem).collect();
    let gone = due.keys().filter(|it| !passed.contains(*it)).cloned().collect_vec();
    let list = |names: &[String]| {
        let first = names.iter().take(3).map(|it| clip(it.trim_start_matches("::"), 80)).join(", ");
        format!("{} of the base ({first})", counted(names.len(), "test"))
    };
    if !failed.is_empty() {
        let expected = "the base's tests pass as the base has them, unless a request retires them";
        result.fail(&own.claim, BASE_TESTS, expected, &format!("{} failed", list(&failed)));
    } else if !gone.is_empty() {
        result
            .doubt(&own.claim, format!("{} did not run, and no request retires them", list(&gone)));
    }
    result.count(&own.claim, due.len() - gone.len());
    Some(result)
}

/// The remedy for each of `names` that covers no test of this run.
pub fn unknown<'a>(names: &[&'a String], ran: &SuiteRun) -> Vec<(&'a String, String)> {
    let all = cases(ran).0;
    let unknown = names.iter().filter(|name| !all.iter().any(|it| it.is(name)));
    unknown
        .map(|name| (*name, suggest(name, all.iter().map(|it| it.qualified(&it.name)))))
        .collect()
}

/// Judges the hidden suite with this index in the verifier. A problem with the run as a whole is laid
/// to the `boot` claim.
pub fn hidden(
    (suite, tests): (usize, &[Test]),
    is_final: bool,
    boot: &ClaimId,
    ran: &SuiteRun,
) -> SuiteResult {
    let mut result = SuiteResult::default();
    let cases = result.whole(boot, ran);
    for (index, test) in tests.iter().enumerate().filter(|(_, it)| it.is_due(is_final)) {
        let fates = cases.iter().filter(|case| case.is(&test.name)).map(|case| case.fate);
        result.count(&test.claim, fates.clone().filter(|fate| *fate != Fate::Skipped).count());
        match fates.max() {
            Some(Fate::Passed) => _ = result.notes.goals.insert(Goal::Test(suite, index)),
            Some(Fate::Flaky | Fate::Failed) => {
                let observed = test.observed.as_deref().unwrap_or("something else");
                result.fail(&test.claim, &test.name, &test.expected, observed);
            }
            Some(Fate::Repeated) => result.doubt(&test.claim, REPEATED),
            Some(Fate::Skipped) | None => {}
        }
    }
    let listed = tests.iter().filter(|it| is_final || !it.held_back);
    let is_stray =
        |case: &&Case| listed.clone().all(|it| !case.is(&it.name)) && !is_summary(case, &cases);
    let strays = cases.iter().filter(is_stray);
    match strays.clone().max_by_key(|case| case.fate) {
        // This is how a runner reports a file that it could not load.
        Some(Case { fate: Fate::Failed, .. }) => {
            let expected = "the hidden tests can load the candidate as the contract describes it";
            result.fail(boot, "load", expected, "they could not");
        }
        // A runner reports a skipped file as a skipped test, and an interrupted test without a name.
        _ => {
            let mut ran = strays.filter(|case| case.fate != Fate::Skipped && !case.name.is_empty());
            result.stray = ran.next().map(|case| case.qualified(&case.name));
        }
    }
    result
}

/// The steps for the card of `finding`: those that the test's author wrote, or the own suite's command.
pub fn steps(verifier: &Verifier, finding: &Finding) -> Vec<String> {
    let own = verifier.contract.suites.as_ref().and_then(|suites| suites.own.as_ref());
    let own = own.filter(|own| own.claim == finding.claim);
    match (verifier.test(&finding.claim, &finding.culprit), own, finding.culprit.as_str()) {
        (Some(test), ..) => test.steps.clone(),
        (None, Some(own), "") => vec![own.run.clone()],
        (None, Some(own), BASE_TESTS) => {
            vec!["put the base's test files back".to_owned(), own.run.clone()]
        }
        _ => Vec::new(),
    }
}
