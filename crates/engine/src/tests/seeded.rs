//! Runs over many seeds, each of which interleaves the app in another way and misplaces other requests.

use blindgate_simulator::Mishap;

use super::harness::*;

const SEEDS: std::ops::Range<u64> = 0..12;
/// A run of the counter sends more requests than this.
const REQUESTS: usize = 150;

#[test]
fn a_seed_gives_the_same_run_every_time_and_another_seed_gives_another() {
    let scratch = relayed_counter_checking(&["races", "faults", "restarts", "production"]);
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let simulation = Simulation::new(Counter, seed);
        let run = Trial::new(&scratch, "").on(&simulation).jobs("3").run().ends_in(Pass);
        (simulation.requests(), run.evidence)
    });
    assert!(first == again && first.0 != other.0);
}

#[test]
fn a_correct_app_passes_however_its_requests_interleave() {
    let scratch = relayed_counter_checking(&["races", "faults", "restarts", "recovery"]);
    for seed in SEEDS {
        Trial::new(&scratch, "").on(&Simulation::new(Counter, seed)).run().ends_in(Pass);
    }
}

#[test]
fn a_lost_connection_or_a_stall_that_does_not_come_again_fails_no_correct_app() {
    let scratch = counter();
    for mishap in [Mishap::LostRequest, Mishap::LostAnswer, Mishap::Stall] {
        let quarantines = SEEDS.map(|seed| {
            let simulation = Simulation::new(Counter, seed).with_mishap(mishap, REQUESTS);
            let run = Trial::new(&scratch, "").on(&simulation).run().ends_in(Pass);
            run.outcome.evidence.quarantined.len()
        });
        assert!(quarantines.sum::<usize>() > 0, "{mishap:?} was never noticed");
    }
}

#[test]
fn a_crash_never_passes_wherever_it_falls() {
    let scratch = counter();
    for seed in SEEDS {
        let simulation = Simulation::new(Counter, seed).with_mishap(Mishap::Crash, REQUESTS);
        Trial::new(&scratch, "")
            .on(&simulation)
            .run()
            .ends_in(Fail)
            .says("exited with code 139")
            .card("BOOT");
    }
}
