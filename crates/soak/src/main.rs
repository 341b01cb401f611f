//! Plays the whole engine against simulated apps that know the truth, and looks for a wrong verdict.
//!
//! A seed picks a model or none, a defect, an interleaving, mishaps of the network and a failure of the gate
//! itself. A correct app must never fail, and a violation that the gate has seen must never pass.
//!
//! `blindgate-soak COUNT` plays the seeds below `COUNT`, and `blindgate-soak FIRST..END` those between.
//! A single seed is shown in full. The tests play a few hundred.

mod app;
mod design;
mod inferred;
mod scenario;

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};

use blindgate_base::source::BadInput;

use scenario::{Designs, Scenario};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A run without a model sends many more requests, so only one seed in this many is one.
const INFERRED: u64 = 100;

/// What one run came to.
struct Report {
    /// How often it reached each thing.
    counts: Vec<(String, u64)>,
    /// What is wrong with its verdict, if anything.
    fault: Option<&'static str>,
    /// Its requests and its evidence.
    story: String,
}

/// Plays one seed. Its story is written only if it `is_told`.
fn play_one(seed: u64, designs: &Designs, is_told: bool) -> Result<Report, BadInput> {
    if seed % INFERRED == INFERRED - 1 {
        return inferred::play(seed);
    }
    let played = Scenario::of(seed, designs)?.play();
    let story = if is_told { played.to_string() } else { String::new() };
    Ok(Report { counts: played.counts().collect(), fault: played.fault(), story })
}

/// What many runs came to.
#[derive(Debug, Default)]
struct Totals {
    /// How often each thing was reached, such as a race or a verdict.
    counts: BTreeMap<String, u64>,
    /// The seeds that gave a wrong verdict, each with what is wrong.
    wrong: BTreeMap<u64, &'static str>,
}

impl Totals {
    fn add(&mut self, seed: u64, report: Report) {
        report
            .counts
            .into_iter()
            .for_each(|(name, count)| *self.counts.entry(name).or_default() += count);
        self.wrong.extend(report.fault.map(|fault| (seed, fault)));
    }

    fn join(mut self, other: Self) -> Self {
        other
            .counts
            .into_iter()
            .for_each(|(name, count)| *self.counts.entry(name).or_default() += count);
        self.wrong.extend(other.wrong);
        self
    }
}

/// Plays `seeds` on every core.
fn play(seeds: Range<u64>, designs: &Designs) -> Result<Totals, BadInput> {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mut totals = Totals::default();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|it| *it < seeds.end)
        {
            totals.add(seed, play_one(seed, designs, false)?);
        }
        Ok(totals)
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_fold(Totals::default(), |all, thread| {
            Ok(all.join(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
        })
    })
}

fn report(argument: &str) -> Result<(String, bool), String> {
    let (first, end) = argument.split_once("..").unwrap_or(("0", argument));
    let seeds = first.parse().ok().zip(end.parse().ok()).map(|(first, end)| first..end);
    let seeds: Range<u64> = seeds.ok_or("write COUNT, or FIRST..END")?;
    let (designs, mut lines) = (Designs::default(), Vec::new());
    if seeds.end == seeds.start + 1 {
        lines.push(play_one(seeds.start, &designs, true).map_err(|it| it.to_string())?.story);
    }
    let Totals { counts, wrong } = play(seeds, &designs).map_err(|it| it.to_string())?;
    lines.extend(counts.iter().map(|(name, count)| format!("{count:>12}  {name}")));
    lines.push(format!("{:>12}  wrong verdicts", wrong.len()));
    lines.extend(
        wrong.iter().take(50).map(|(seed, fault)| format!("{seed}..{}: {fault}", seed + 1)),
    );
    Ok((lines.join("\n"), wrong.is_empty()))
}

fn main() -> ExitCode {
    blindgate_base::failure::silence_panics();
    let argument = std::env::args().nth(1).unwrap_or_default();
    let (text, is_right) = report(&argument).unwrap_or_else(|why| (why, false));
    _ = writeln!(std::io::stdout(), "{text}");
    ExitCode::from(u8::from(!is_right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn soak_finds_no_wrong_verdict_and_reaches_what_it_is_for() {
        let totals = play(0..300, &Designs::default()).unwrap();
        assert!(
            totals.wrong.is_empty() && totals.counts["runs without a model"] == 3,
            "{totals:#?}"
        );
        for name in [
            "races",
            "faults",
            "quarantines",
            "runs with a seen violation",
            "verdict PASS",
            "verdict NO_VERDICT",
        ] {
            assert!(totals.counts[name] >= 10, "{totals:#?}");
        }
    }

    /// Each once got a wrong verdict, from a mishap or a second bug while a wrong answer was being played again.
    #[test]
    fn the_search_for_leftovers_loses_no_finding_and_blames_no_correct_app() {
        for seed in [402, 3734, 15450, 16858, 31470, 37936, 51720, 59305] {
            let totals = play(seed..seed + 1, &Designs::default()).unwrap();
            assert!(totals.wrong.is_empty(), "{totals:#?}");
        }
    }

    #[test]
    fn a_seed_replays_its_run_exactly() {
        for seed in 0..5 {
            let [first, again] = [(); 2]
                .map(|()| Scenario::of(seed, &Designs::default()).unwrap().play().to_string());
            assert!(first == again, "{seed}");
        }
    }
}
