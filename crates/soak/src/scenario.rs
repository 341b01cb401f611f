//! Turns a seed into one run, plays it, and holds its verdict against the truth.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use blindgate_base::random::{Dice, Seed};
use blindgate_base::source::BadInput;
use blindgate_contract::evidence::{Evidence, Verdict};
use blindgate_driver::host::Host;
use blindgate_engine::{Candidate, Jobs, Options, Sabotage, Stop};
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;
use blindgate_simulator::{Mishap, Simulation, block_on};

use crate::app::{App, Defect, Truth};
use crate::design::Design;

/// To plan takes longer than to play, so this many seeds in a row share a design.
const RUNS_OF_A_DESIGN: u64 = 20;
const DESIGNS: usize = 500;

type Planned = Result<(Arc<Verifier>, Arc<Plan>), BadInput>;

/// The verifier and the plan of each design, made when they are first needed.
pub struct Designs(Vec<OnceLock<Planned>>);

impl Default for Designs {
    fn default() -> Self {
        Self(vec![OnceLock::new(); DESIGNS])
    }
}

/// A way in which the gate itself fails.
#[derive(Clone, Copy, Debug)]
enum GateFailure {
    Sabotage(Sabotage),
    TimeLimit(Duration),
}

/// All that a seed decides before its run.
pub struct Scenario {
    seed: u64,
    design: Design,
    planned: (Arc<Verifier>, Arc<Plan>),
    defect: Option<Defect>,
    /// Each falls on one of the first so many requests. Three silences in a row would rightly fail an
    /// app, so there are at most two.
    mishaps: Vec<(Mishap, usize)>,
    gate_failure: Option<GateFailure>,
    jobs: Jobs,
    stop: Stop<'static>,
}

/// A run, with its verdict and the truth.
pub struct Played {
    scenario: Scenario,
    simulation: Simulation,
    truth: Arc<Truth>,
    /// `None` if the simulation's clock could not be started.
    evidence: Option<Evidence>,
}

impl Scenario {
    pub fn of(seed: u64, designs: &Designs) -> Result<Self, BadInput> {
        let number = (seed / RUNS_OF_A_DESIGN) as usize % DESIGNS;
        let design = Design::numbered(number as u32);
        let planned = designs.0[number].get_or_init(|| {
            let verifier = design.verifier()?;
            let plan = Plan::new(&verifier, &verifier.feedback)?;
            Ok((verifier.into(), plan.into()))
        });

        let dice = &mut Dice::new(&Seed(format!("scenario {seed}")));
        let silences = [Mishap::LostRequest, Mishap::LostAnswer, Mishap::Stall];
        let mishap = |dice: &mut Dice| {
            let kinds =
                if dice.percent(85) { &silences[..] } else { &[Mishap::Crash, Mishap::FullDisk] };
            (kinds[dice.below(kinds.len())], [30, 300, 1000][dice.below(3)])
        };
        let sabotages = [Sabotage::Skip, Sabotage::OracleThrows, Sabotage::Crash];
        let gate_failure = match dice.below(20) {
            0 => Some(GateFailure::Sabotage(sabotages[dice.below(sabotages.len())])),
            1 => Some(GateFailure::TimeLimit(Duration::from_millis(dice.below(5000) as u64))),
            _ => None,
        };
        Ok(Self {
            seed,
            design,
            planned: planned.clone()?,
            defect: dice.percent(60).then(|| Defect::ALL[dice.below(Defect::ALL.len())]),
            mishaps: (0..dice.below(3)).map(|_| mishap(dice)).collect(),
            gate_failure,
            jobs: if dice.percent(20) { Jobs::TWO } else { Jobs::ONE },
            stop: match dice.percent(30) {
                true if seed.is_multiple_of(2) => Stop::SoonAfterFailure,
                true => Stop::AfterShrinking,
                false => Stop::AfterPlay,
            },
        })
    }

    /// Whether the app keeps state that a restore does not reach. A bug that strikes once, just as such
    /// state first shows, cannot be told from it, so the two do not come together.
    fn has_memory(&self) -> bool {
        let Design { is_restored, limit, .. } = self.design;
        is_restored
            && limit.is_some()
            && self.seed.is_multiple_of(3)
            && !matches!(self.defect, Some(Defect::WrongOnce | Defect::RaceThenHangUp))
    }

    pub fn play(self) -> Played {
        let (truth, Design { limit, knows_wrong_word, has_motto, .. }) =
            (Arc::<Truth>::default(), self.design.clone());
        let app = App {
            limit,
            defect: self.defect,
            has_wrong_word: knows_wrong_word,
            has_wrong_motto: has_motto && self.seed.is_multiple_of(2),
            remembers_refusals: self.has_memory(),
            truth: truth.clone(),
        };
        let place = |simulation: Simulation, (mishap, among): &(Mishap, usize)| {
            simulation.with_mishap(*mishap, *among)
        };
        let simulation = self.mishaps.iter().fold(Simulation::new(app, self.seed), place);

        let host: Arc<dyn Host> = Arc::new(simulation.clone());
        let mut options = Options { jobs: self.jobs, stop: self.stop, ..Options::new(&host) };
        match self.gate_failure {
            Some(GateFailure::Sabotage(sabotage)) => options.sabotage = Some(sabotage),
            Some(GateFailure::TimeLimit(limit)) => options.time_limit = limit,
            None => {}
        }
        let ((verifier, plan), candidate) =
            (&self.planned, Candidate::Built(Ok(Arc::new(simulation.clone()))));
        let evidence = block_on(blindgate_engine::run(verifier, plan, &candidate, options))
            .ok()
            .map(|it| it.evidence);
        Played { scenario: self, simulation, truth, evidence }
    }
}

impl Played {
    /// Whether the gate knows of a violation, or would if it had looked.
    fn has_seen_a_violation(&self) -> bool {
        let mishaps = self.simulation.mishaps();
        // While a write is in doubt, a wrong state counts only if it lasts. One wrong answer does not,
        // and the evidence must then tell of it.
        let has_doubts = |it: &Evidence| {
            it.quarantined.iter().any(|it| it.observed.starts_with("a wrong state"))
        };
        let is_excused = self.scenario.defect == Some(Defect::WrongOnce)
            && !mishaps.is_empty()
            && self.evidence.as_ref().is_some_and(has_doubts);
        // A mishap may have cost the gate the very read that would have shown the state.
        (self.truth.was_seen.load(Relaxed) && !is_excused)
            || mishaps.contains(&Mishap::Crash)
            || (self.truth.was_wiped.load(Relaxed) && mishaps.is_empty())
    }

    /// What is wrong with the verdict, if anything.
    pub fn fault(&self) -> Option<&'static str> {
        let Some(evidence) = &self.evidence else { return Some("it was not played") };
        let (Scenario { defect, gate_failure, .. }, mishaps) =
            (&self.scenario, self.simulation.mishaps());
        let is_correct = defect.is_none() && !mishaps.contains(&Mishap::Crash);
        let is_gate_sound = gate_failure.is_none() && !mishaps.contains(&Mishap::FullDisk);
        // After a restore, one wrong answer that never comes again may have been left in memory.
        let is_in_doubt = self.scenario.design.is_restored && *defect == Some(Defect::WrongOnce);
        match evidence.gate.verdict {
            Verdict::Fail if is_correct => Some("a correct app failed"),
            Verdict::Pass if self.has_seen_a_violation() => {
                Some("a violation was seen, and the app passed")
            }
            Verdict::Pass if matches!(gate_failure, Some(GateFailure::Sabotage(_))) => {
                Some("the gate broke, and the app passed")
            }
            Verdict::NoVerdict if is_gate_sound && !is_in_doubt && self.has_seen_a_violation() => {
                Some("a violation was seen, and did not stand")
            }
            Verdict::NoVerdict if is_gate_sound && is_correct && mishaps.is_empty() => {
                Some("a correct app did not pass")
            }
            _ => None,
        }
    }

    /// What the run has reached.
    pub fn counts(&self) -> impl Iterator<Item = (String, u64)> {
        let totals = self.evidence.iter().flat_map(|it| &it.totals);
        let reached = totals
            .flat_map(|it| [("requests", it.requests), ("races", it.races), ("faults", it.faults)]);
        let runs = [
            ("runs", 1),
            ("runs of a correct app", self.scenario.defect.is_none().into()),
            ("runs with a seen violation", self.has_seen_a_violation().into()),
            ("runs with a failure of the gate", self.scenario.gate_failure.is_some().into()),
            ("runs reset by a snapshot", self.scenario.design.is_restored.into()),
            ("runs with state in memory", self.scenario.has_memory().into()),
            ("mishaps", self.simulation.mishaps().len() as u64),
            ("quarantines", self.evidence.iter().map(|it| it.quarantined.len() as u64).sum()),
        ];
        let verdict = self.evidence.iter().map(|it| (format!("verdict {}", it.gate.verdict), 1));
        reached.chain(runs).map(|(name, count)| (name.to_owned(), count)).chain(verdict)
    }
}

impl fmt::Display for Played {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Scenario { design, defect, gate_failure, jobs, stop, .. } = &self.scenario;
        self.simulation.requests().iter().try_for_each(|line| writeln!(f, "{line}"))?;
        writeln!(f, "{}", serde_json::json!(self.evidence))?;
        writeln!(f, "{design:?}\ndefect: {defect:?}, gate: {gate_failure:?}, {jobs:?}, {stop:?}")?;
        write!(f, "mishaps: {:?}, {:?}", self.simulation.mishaps(), self.truth)
    }
}
