//! An app that is silent, or never ready, still gets a verdict.

use std::time::Duration;

use super::harness::*;
use crate::Options;

#[test]
fn an_app_that_is_never_healthy_fails() {
    let scratch = counter();
    let run = trial(&scratch, "never_healthy").ends_in(Fail);
    assert_eq!(run.claims("FAIL"), ["BOOT"]);
    assert!(run.claims("PASS").is_empty(), "{}", run.terminal);
}

#[test]
fn a_time_out_that_stays_fails() {
    let run = trial(&counter(), "hangs").ends_in(Fail);
    run.card("ADDS");
    assert!(items(&run.evidence["quarantined"]).is_empty());
}

#[test]
fn a_time_out_that_clears_is_quarantined_and_passes() {
    let scratch = counter();
    let run = trial(&scratch, "hangs_once").ends_in(Pass).says("Quarantined: ADDS");
    let evidence = &run.evidence;
    let [entry] = items(&evidence["quarantined"]) else {
        panic!("not one entry\n{}", run.terminal)
    };
    assert_eq!(entry["cleared_on_retry"], 1);
}

#[test]
fn a_run_that_is_out_of_time_is_no_verdict() {
    let scratch = counter();
    scratch.replace(DEPLOYMENT, "answer: 10", "answer: 600");
    let time_limit = Duration::from_secs(1);
    Trial::new(&scratch, "hangs")
        .run_with(|options| Options { time_limit, ..options })
        .ends_in(NoVerdict)
        .says("time limit");
}
