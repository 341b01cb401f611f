//! An app that is reset by a snapshot of its database, and one that limits the rate of requests.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use blindgate_simulator::{Answer, Disconnected, Process, Program};
use bytes::Bytes;
use serde_json::json;

use super::harness::*;

const RESTARTED: &str = "the gate restarted them before each sequence";

fn restored_counter(checks: &[&str]) -> Scratch {
    let scratch = relayed_counter_checking(checks);
    scratch.replace(DEPLOYMENT, "{operation: {id: reset}}", "{snapshot: true}");
    scratch
}

#[test]
fn a_snapshot_resets_a_correct_app_with_one_start_and_no_restart() {
    let (scratch, simulation) = (restored_counter(&[]), Simulation::new(Counter, 0));
    Trial::new(&scratch, "")
        .on(&simulation)
        .through(Stage::Behavioral)
        .run()
        .ends_in(Pass)
        .never_shows(RESTARTED);
    assert_eq!(simulation.starts(), 1);
    assert!(simulation.requests().iter().all(|it| !it.contains("/reset")));
}

#[test]
fn state_in_memory_is_noticed_and_never_fails_whichever_probe_meets_it() {
    let scratch = restored_counter(&["races", "faults", "restarts", "recovery"]);
    for (seed, jobs) in (0..6).zip(["1", "3"].into_iter().cycle()) {
        let simulation = Simulation::new(Counter, seed);
        Trial::new(&scratch, "remembers_refusals")
            .on(&simulation)
            .jobs(jobs)
            .run()
            .ends_in(Pass)
            .says(RESTARTED);
    }
}

#[test]
fn a_real_bug_still_fails_with_state_in_memory_or_without() {
    let scratch = restored_counter(&["races", "faults"]);
    for (bug, claim) in [("adds_twice", "ADDS"), ("racy", "RACES"), ("torn", "FAULTS")] {
        for memory in ["", "remembers_refusals"] {
            let run = Trial::new(&scratch, &format!("{bug},{memory}"))
                .run_to_the_stages_end()
                .ends_in(Fail);
            assert!(run.claims("FAIL").contains(&claim), "{bug} {memory}: {}", run.terminal);
        }
    }
}

/// The counter, with a wrong answer to one `add` of the whole run.
struct WrongOnce(AtomicUsize);

#[async_trait]
impl Program for WrongOnce {
    async fn serve(
        &self,
        process: &Process,
        request: &http::Request<Bytes>,
    ) -> Result<Answer, Disconnected> {
        let answer = Counter.serve(process, request).await?;
        let is_wrong = request.uri() == "/add" && self.0.fetch_add(1, Ordering::Relaxed) == 5;
        Ok(if is_wrong { (200, json!({"total": 99})) } else { answer })
    }
}

#[test]
fn a_wrong_answer_that_never_comes_again_does_not_pass_and_fails_if_the_process_was_new() {
    let scratch = restored_counter(&[]);
    let run = || Trial::new(&scratch, "").on(&Simulation::new(WrongOnce(0.into()), 0)).run();
    run().ends_in(NoVerdict).says("`reset: {snapshot: restart}` tells which");
    scratch.replace(DEPLOYMENT, "snapshot: true", "snapshot: restart");
    run().ends_in(Fail);
}

#[test]
fn a_429_is_waited_out_and_one_that_never_ends_is_no_failure_and_no_pass() {
    let scratch = relayed_counter_checking(&["races", "faults"]);
    trial(&scratch, "limits_rate").ends_in(Pass);
    trial(&scratch, "limits_rate,adds_twice").ends_in(Fail);
    Trial::new(&scratch, "always_limited")
        .through(Stage::Fast)
        .run()
        .ends_in(NoVerdict)
        .says("raise its rate limit");
}

#[test]
fn a_429_is_judged_if_the_model_expects_one() {
    let scratch = counter();
    scratch.replace(MODEL, "409", "429");
    Trial::new(&scratch, "always_limited").through(Stage::Fast).run().ends_in(Fail).says("429");
}

#[test]
fn a_database_beside_the_relayed_one_is_named_and_its_races_get_all_their_rounds() {
    let scratch = relayed_counter_checking(&["races"]);
    let races = |run: Judged| run.evidence["totals"]["races"].as_u64().unwrap();
    let relayed = races(trial(&scratch, "").ends_in(Pass).never_shows("not behind the relay"));
    scratch.replace(
        DEPLOYMENT,
        "database: {",
        "database: [{service: other, port: 27017, kind: mongodb}, {",
    );
    scratch.replace(DEPLOYMENT, "PASSWORD}}", "PASSWORD}}]");
    let mixed = trial(&scratch, "").ends_in(Pass).says("`other`, which is not behind the relay");
    assert!(races(mixed) > relayed);
}

#[test]
fn a_bug_in_the_sequence_before_a_race_is_not_taken_for_state_in_memory() {
    let scratch = restored_counter(&["races"]);
    let run = Trial::new(&scratch, "racy,other_words")
        .run_with(|it| crate::Options { keeps_going: true, ..it });
    assert!(run.ends_in(Fail).never_shows("a long life").claims("FAIL").contains(&"RACES"));
}
