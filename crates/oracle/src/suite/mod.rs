//! Judges the report of a test suite.
//!
//! It takes the JUnit XML and the exit of the candidate's own suite or of the hidden tests, and
//! returns findings, activations and doubts. Of the report it uses only which tests passed.

mod junit;

use blindgate_base::process::{Ending, SuiteRun};
use blindgate_contract::evidence::Oracle;
use blindgate_contract::{ClaimId, OwnSuite};

use junit::{Case, Fate};

use crate::judge::{Finding, Notes};
use crate::plan::Goal;
use crate::verifier::{Acceptance, Verifier};

/// What one run of a suite showed about the claims.
#[derive(Default)]
pub struct SuiteResult {
    pub notes: Notes,
    /// Reasons why a claim cannot be decided, such as a missing report.
    pub doubts: Vec<(ClaimId, &'static str)>,
    /// The name of a hidden test that ran and did not fail, and that `tests.yaml` does not list for this run.
    pub stray: Option<String>,
}

impl SuiteResult {
    fn fail(&mut self, claim: &ClaimId, culprit: &str, expected: &str, observed: &str) {
        self.notes.findings.push(Finding {
            claim: claim.clone(),
            oracle: Oracle::Test,
            spots: Vec::new(),
            shows: Vec::new(),
            culprit: culprit.to_owned(),
            expected: expected.to_owned(),
            observed: observed.to_owned(),
        });
    }

    fn count(&mut self, claim: &ClaimId, cases: usize) {
        *self.notes.activations.entry((claim.clone(), Oracle::Test)).or_default() += cases as u64;
    }

    /// Parses the reported cases. A problem with the run as a whole, such as a time-out, is laid to
    /// `claim`.
    fn whole(&mut self, claim: &ClaimId, ran: &SuiteRun) -> Vec<Case> {
        let (cases, are_whole) = junit::cases(&ran.reports);
        if let Ending::TimedOut(limit) = ran.ending {
            self.fail(claim, "", &format!("the tests end within {limit:?}"), "they did not");
        } else if cases.is_empty() || !are_whole {
            self.doubts
                .push((claim.clone(), "the tests left no report, or an empty or broken one"));
        } else if !ran.ending.succeeded() && cases.iter().all(|case| case.fate < Fate::Flaky) {
            self.doubts.push((claim.clone(), "the tests' command failed, and no test did"));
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
        result.doubts.push((own.claim.clone(), "no test passed"));
    }
    result.count(&own.claim, cases.len() - count(Fate::Skipped));
    result.notes.goals.extend(result.is_clean().then_some(Goal::OwnSuite));
    result
}

/// Judges the hidden tests. A problem with the run as a whole is laid to the `boot` claim.
pub fn hidden(
    acceptance: &Acceptance,
    is_final: bool,
    boot: &ClaimId,
    ran: &SuiteRun,
) -> SuiteResult {
    let mut result = SuiteResult::default();
    let (cases, due) = (result.whole(boot, ran), acceptance.due(is_final));
    for (index, test) in due.clone() {
        let fates = cases.iter().filter(|case| case.is(&test.name)).map(|case| case.fate);
        result.count(&test.claim, fates.clone().filter(|fate| *fate != Fate::Skipped).count());
        match fates.max() {
            Some(Fate::Passed) => _ = result.notes.goals.insert(Goal::Test(index)),
            Some(Fate::Flaky | Fate::Failed) => {
                let observed = test.observed.as_deref().unwrap_or("something else");
                result.fail(&test.claim, &test.name, &test.expected, observed);
            }
            Some(Fate::Skipped) | None => {}
        }
    }
    let strays = cases.iter().filter(|case| due.clone().all(|(_, test)| !case.is(&test.name)));
    match strays.clone().max_by_key(|case| case.fate) {
        // This is how a runner reports a file that it could not load.
        Some(Case { fate: Fate::Failed, .. }) => {
            let expected = "the hidden tests can load the candidate as the contract describes it";
            result.fail(boot, "load", expected, "they could not");
        }
        // A runner reports a skipped file as a skipped test, and an interrupted test without a name.
        _ => {
            let mut ran = strays.filter(|case| case.fate != Fate::Skipped && !case.name.is_empty());
            result.stray = ran.next().map(|case| format!("{}::{}", case.class, case.name));
        }
    }
    result
}

/// The steps that the verifier's author wrote for the card of `finding`.
pub fn steps<'a>(verifier: &'a Verifier, finding: &Finding) -> &'a [String] {
    let mut tests = verifier.acceptance.iter().flat_map(|it| &it.tests);
    let own = verifier.contract.suites.as_ref().and_then(|suites| suites.own.as_ref());
    let own = own.filter(|own| own.claim == finding.claim && finding.culprit.is_empty());
    match tests.find(|test| test.name == finding.culprit && test.claim == finding.claim) {
        Some(test) => &test.steps,
        None => own.map_or(&[], |own| std::slice::from_ref(&own.run)),
    }
}
