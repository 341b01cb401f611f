//! This module writes evidence as JUnit XML, with one test case for each claim and one for the
//! gate.

use blindgate_contract::evidence::{ClaimResult, Evidence, Status, Verdict};
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::terminal;

/// Maps a claim's status to JUnit's. An undecided blocking claim is an error and not a skip, since
/// a skip looks green.
fn status(claim: &ClaimResult, evidence: &Evidence) -> TestCaseStatus {
    let mut status = match claim.status {
        Status::Pass => return TestCaseStatus::success(),
        Status::Skipped | Status::Known => TestCaseStatus::skipped(),
        _ if !claim.severity.blocks() => TestCaseStatus::skipped(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Inconclusive | Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let cards = evidence.cards.iter().filter(|card| card.breaks(&claim.id)).map(terminal::card);
    status.set_message(format!("{} ({})", claim.status, claim.severity));
    status.set_description(cards.chain(claim.doubts.iter().cloned()).join("\n\n"));
    status
}

pub fn xml(evidence: &Evidence) -> Result<String, String> {
    let mut gate = match evidence.gate.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::NoVerdict => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    gate.set_message(&evidence.gate.reason);
    let mut suite = TestSuite::new(evidence.stage.to_string());
    suite.add_test_case(TestCase::new("gate", gate));
    suite.add_test_cases(
        evidence
            .claims
            .iter()
            .map(|claim| TestCase::new(claim.id.to_string(), status(claim, evidence))),
    );
    suite.time = evidence.totals.as_ref().map(|it| std::time::Duration::from_secs_f64(it.seconds));
    let mut report = Report::new("blindgate");
    report.add_test_suite(suite);
    report.to_string().map_err(|error| error.to_string())
}
