//! A verifier that cannot see is refused, with the reason. The engine's own tests have more such cases.

use crate::common::*;
use crate::seatrace::holds_only;

#[track_caller]
fn assert_refused(sandbox: &Sandbox, reason: &str) {
    let run = sandbox.blindgate(QUALIFY).exits(1).says("NOT QUALIFIED").says(reason);
    let record = sandbox.json("out/qualification.json");
    assert!(record["reasons"].to_string().contains(reason), "{run}");
    sandbox.seeds("final").iter().fold(run, |run, seed| run.never_shows(seed));
    sandbox.blindgate(RUN).exits(4).says("failed its last qualification");
}

#[test]
fn seatrace_as_a_superuser() {
    let sandbox = holds_only("RECOVERS");
    sandbox.only_defects("[{id: dead_pool, claims: [RECOVERS], variables: {BROKEN: dead_pool}}]");
    sandbox.patch("verifier/hidden/reference", "superuser");
    assert_refused(&sandbox, "superuser");
}
