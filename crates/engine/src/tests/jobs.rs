//! A run on several deployments.

use super::harness::*;

#[test]
fn more_jobs_give_the_same_verdict_and_statuses() {
    let scratch = counter_checking(&["malformed", "races", "restarts"]);
    for (quirk, verdict) in [("", Pass), ("no_limit", Fail), ("lost_on_restart", Fail)] {
        let [one, three] = ["1", "3"].map(|jobs| {
            let trial = Trial::new(&scratch, quirk).jobs(jobs);
            (trial.run().ends_in(verdict), trial.simulation.starts())
        });
        for status in ["PASS", "FAIL", "SKIPPED"] {
            assert_eq!(one.0.claims(status), three.0.claims(status), "{quirk}");
        }
        assert!(three.1 >= one.1 + 2, "{quirk}: {} and {} starts", one.1, three.1);
    }
}

#[test]
fn a_deployment_that_does_not_start_leaves_its_share_to_the_others() {
    let simulation = Simulation::new(Counter, 0).starting_only(|number| number == 1);
    Trial::new(&counter(), "").on(&simulation).jobs("3").run().ends_in(Pass);
    assert_eq!(simulation.starts(), 3);
}
