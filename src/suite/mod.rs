//! Judges the report of a test suite. It takes from it only which tests passed.

mod junit;

use junit::{Case, Fate};

use crate::bundle::{Acceptance, Bundle};
use crate::contract::{ClaimId, Own};
use crate::judge::{Finding, Notes, Oracle};
use crate::launch::{Ending, Ran};
use crate::plan::Goal;

/// What a suite showed.
#[derive(Default)]
pub struct Reading {
    pub notes: Notes,
    pub doubts: Vec<(ClaimId, &'static str)>,
}

impl Reading {
    fn fail(&mut self, claim: &ClaimId, culprit: &str, expected: &str, observed: &str) {
        self.notes.findings.push(Finding {
            claim: claim.clone(),
            oracle: Oracle::Test,
            spots: Vec::new(),
            culprit: culprit.to_owned(),
            expected: expected.to_owned(),
            observed: observed.to_owned(),
        });
    }

    fn count(&mut self, claim: &ClaimId, cases: usize) {
        *self.notes.activations.entry((claim.clone(), Oracle::Test)).or_default() += cases as u64;
    }

    /// The cases. Whatever is amiss with the run as a whole is laid to `claim`.
    fn whole(&mut self, claim: &ClaimId, ran: &Ran) -> Vec<Case> {
        let cases = junit::cases(&ran.reports).unwrap_or_default();
        if let Ending::TimedOut(limit) = ran.ending {
            self.fail(claim, "", &format!("the tests end within {limit:?}"), "they did not");
        } else if cases.is_empty() {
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

/// The builder may skip or retry some tests of its own, but one must pass and none may fail.
pub fn own(own: &Own, ran: &Ran) -> Reading {
    let mut reading = Reading::default();
    let cases = reading.whole(&own.claim, ran);
    let count = |fate| cases.iter().filter(|case| case.fate == fate).count();
    if count(Fate::Failed) > 0 {
        let observed = format!("{} of {} failed", count(Fate::Failed), cases.len());
        reading.fail(&own.claim, "", "the candidate's own tests pass", &observed);
    } else if count(Fate::Passed) == 0 && !cases.is_empty() {
        reading.doubts.push((own.claim.clone(), "no test passed"));
    }
    reading.count(&own.claim, cases.len() - count(Fate::Skipped));
    reading.notes.goals.extend(reading.is_clean().then_some(Goal::OwnSuite));
    reading
}

/// The error is the name of a test that passed and that the verifier gives to no claim.
pub fn hidden(
    acceptance: &Acceptance,
    is_final: bool,
    boot: &ClaimId,
    ran: &Ran,
) -> Result<Reading, String> {
    let mut reading = Reading::default();
    let (cases, due) = (reading.whole(boot, ran), acceptance.due(is_final));
    for (index, test) in due.clone() {
        let fates = cases.iter().filter(|case| case.is(&test.name)).map(|case| case.fate);
        reading.count(&test.claim, fates.clone().filter(|fate| *fate != Fate::Skipped).count());
        match fates.max() {
            Some(Fate::Passed) => _ = reading.notes.goals.insert(Goal::Test(index)),
            Some(Fate::Flaky | Fate::Failed) => {
                let observed = test.observed.as_deref().unwrap_or("something else");
                reading.fail(&test.claim, &test.name, &test.expected, observed);
            }
            Some(Fate::Skipped) | None => {}
        }
    }
    let strays = cases.iter().filter(|case| due.clone().all(|(_, test)| !case.is(&test.name)));
    match strays.max_by_key(|case| case.fate) {
        // This is how a runner reports a file that it could not load.
        Some(Case { fate: Fate::Failed, .. }) => {
            let expected = "the hidden tests can load the candidate as the contract describes it";
            reading.fail(boot, "load", expected, "they could not");
        }
        Some(stray) => return Err(format!("{}::{}", stray.class, stray.name)),
        None => {}
    }
    Ok(reading)
}

/// The steps that the verifier's author wrote for the card of `finding`.
pub fn steps<'a>(bundle: &'a Bundle, finding: &Finding) -> &'a [String] {
    let mut tests = bundle.acceptance.iter().flat_map(|it| &it.tests);
    let own = bundle.contract.suites.as_ref().and_then(|suites| suites.own.as_ref());
    let own = own.filter(|own| own.claim == finding.claim && finding.culprit.is_empty());
    match tests.find(|test| test.name == finding.culprit && test.claim == finding.claim) {
        Some(test) => &test.steps,
        None => own.map_or(&[], |own| std::slice::from_ref(&own.run)),
    }
}
