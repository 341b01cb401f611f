//! A run on several deployments.

use super::harness::*;

#[test]
fn more_jobs_give_the_same_verdict_and_statuses() {
    let scratch = counter_checking(&["malformed", "races", "restarts"]);
    for (quirk, verdict) in [("", Pass), ("no_limit", Fail), ("lost_on_restart", Fail)] {
        let [one, three] = ["1", "3"].map(|jobs| {
            let trial = Trial::new(&scratch, quirk).jobs(jobs);
            (trial.run_to_the_stages_end().ends_in(verdict), trial.simulation.starts())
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

#[test]
fn the_faults_are_shared_out_and_the_first_deployment_plays_a_share_that_is_left() {
    let scratch = relayed_counter_checking(&["faults", "recovery", "restarts"]);
    for n in 1..=3 {
        let path =
            format!("  /more/{n}: {{post: {{responses: {{default: {{description: Any.}}}}}}}}\n");
        scratch.replace("verifier/public/openapi.yaml", "\npaths:\n", &format!("\npaths:\n{path}"));
    }
    let faults = |run: Judged| run.ends_in(Pass).evidence["totals"]["faults"].clone();
    let alone = faults(trial(&scratch, ""));
    for can_start in
        [|_| true, |number| number != 2, |number| number != 3] as [fn(usize) -> bool; 3]
    {
        let simulation = Simulation::new(Counter, 0).starting_only(can_start);
        assert_eq!(faults(Trial::new(&scratch, "").on(&simulation).jobs("2").run()), alone);
        assert!(simulation.starts() >= 3);
        let simulation = Simulation::new(Counter, 0).starting_only(can_start);
        Trial::new(&scratch, "torn").on(&simulation).jobs("2").run().ends_in(Fail);
    }
}
