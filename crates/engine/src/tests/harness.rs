//! Runs the engine on a copy of a verifier, and reads the outcome as its user would.

use std::cell::RefCell;
use std::sync::Arc;

use blindgate_contract::evidence::Verdict;
use blindgate_contract::progress::Progress;
use blindgate_contract::{Contract, Variables};
use blindgate_driver::host::Host;
use blindgate_driver::launch::Launcher;
use blindgate_feedback::{junit, terminal};
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;
use serde_json::{Value, json};

pub use blindgate_contract::evidence::Verdict::{Fail, NoVerdict, Pass};
pub use blindgate_contract::step::Stage;
pub use blindgate_simulator::{Counter, Simulation, block_on};
pub use blindgate_testkit::*;

use crate::{Candidate, Jobs, Options, Outcome};

/// The counter's verifier.
pub fn counter() -> Scratch {
    Scratch::fixture("counter")
}

/// The counter's verifier, with one more claim for each of these checks, named after it in capitals.
pub fn counter_checking(checks: &[&str]) -> Scratch {
    let scratch = counter();
    for check in checks {
        let id = check.to_uppercase();
        scratch.append(
            CLAIMS,
            &format!("  - {{id: {id}, severity: major, promise: It holds., checks: [{check}]}}\n"),
        );
    }
    if checks.contains(&"production") {
        let production = "production: {variables: {MODE: production}, absent: [/reset, /motto]}";
        scratch.append(DEPLOYMENT, &format!("variables: {{MODE: lab}}\n{production}\n"));
    }
    scratch
}

/// The same, with a database behind the relay.
pub fn relayed_counter_checking(checks: &[&str]) -> Scratch {
    let scratch = counter_checking(checks);
    let database = "{service: db, port: 5432, name: app, relay: true, reader: {role: gate, password: PASSWORD}}";
    scratch.append(DEPLOYMENT, &format!("secrets: [PASSWORD]\ndatabase: {database}\n"));
    scratch.replace(DEPLOYMENT, "recover: 0.1, settle: 0.1", "recover: 2, settle: 2");
    scratch
}

pub fn load(scratch: &Scratch) -> Arc<Verifier> {
    Arc::new(Verifier::load(&scratch.path("verifier")).unwrap())
}

/// The settings of a run, like the flags of `blindgate run --trial`.
pub struct Trial<'a> {
    pub scratch: &'a Scratch,
    pub simulation: Simulation,
    pub variables: Variables,
    pub stage: Stage,
    pub jobs: Jobs,
}

/// A run through `system`, on a counter with these quirks.
pub fn trial(scratch: &Scratch, quirks: &str) -> Judged {
    Trial::new(scratch, quirks).run()
}

impl<'a> Trial<'a> {
    pub fn new(scratch: &'a Scratch, quirks: &str) -> Self {
        let variables = [("QUIRK".to_owned(), quirks.to_owned())].into();
        Self {
            scratch,
            simulation: Simulation::new(Counter, 0),
            variables,
            stage: Stage::System,
            jobs: Jobs::ONE,
        }
    }

    pub fn through(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }

    pub fn on(self, simulation: &Simulation) -> Self {
        Self { simulation: simulation.clone(), ..self }
    }

    pub fn jobs(self, jobs: &str) -> Self {
        Self { jobs: jobs.parse().unwrap(), ..self }
    }

    pub fn host(&self) -> Arc<dyn Host> {
        Arc::new(self.simulation.clone())
    }

    pub fn candidate(&self) -> Candidate {
        Candidate::Folder(Launcher::Process, self.scratch.path("app"))
    }

    pub fn run(&self) -> Judged {
        self.run_with(|options| options)
    }

    /// For a bug that breaks two claims, of which the one that is looked for fails later.
    pub fn run_to_the_stages_end(&self) -> Judged {
        self.run_with(|options| Options { stop: crate::Stop::AfterShrinking, ..options })
    }

    /// The outcome as the engine gives it, before any launcher is named.
    pub fn outcome(&self) -> Outcome {
        let (verifier, host) = (load(self.scratch), self.host());
        let plan = Arc::new(Plan::new(&verifier, &verifier.feedback).unwrap());
        let options =
            Options { stage: self.stage, variables: &self.variables, ..Options::new(&host) };
        block_on(crate::run(&verifier, &plan, &self.candidate(), options)).unwrap()
    }

    /// Plays a card again, from the stored form of its `replay`, as the builder does. Returns what is printed.
    pub fn replay(&self, replay: &Value) -> String {
        let card = serde_json::from_str(&replay.to_string()).unwrap();
        let contract = Contract::load(&self.scratch.path("verifier/public")).unwrap();
        let (host, app) = (self.host(), (&self.candidate(), &self.variables));
        let played = block_on(crate::replay::run(&host, &contract, app, &card, &|_| {}));
        terminal::replay(&played.unwrap().unwrap())
    }

    pub fn run_with(&self, adjust: impl for<'o> FnOnce(Options<'o>) -> Options<'o>) -> Judged {
        let (verifier, host, announced) =
            (load(self.scratch), self.host(), RefCell::new(Vec::new()));
        let plan = Arc::new(Plan::new(&verifier, &verifier.feedback).unwrap());
        let progress = |progress: Progress<'_>| {
            if let Progress::Failed(claim) = progress {
                announced.borrow_mut().push(claim.to_string());
            }
        };
        let options = Options {
            stage: self.stage,
            variables: &self.variables,
            jobs: self.jobs,
            progress: &progress,
            ..Options::new(&host)
        };
        let mut outcome =
            block_on(crate::run(&verifier, &plan, &self.candidate(), adjust(options))).unwrap();
        outcome.evidence.label("process".to_owned(), None);
        Judged::new(outcome, announced.take())
    }
}

/// The outcome of a run, with all that a user is shown of it.
pub struct Judged {
    pub outcome: Outcome,
    /// The evidence, checked against its schema, as is each card.
    pub evidence: Value,
    pub terminal: String,
    pub junit: String,
    /// The claims that the progress has named as failed.
    pub announced: Vec<String>,
}

impl Judged {
    fn new(outcome: Outcome, announced: Vec<String>) -> Self {
        let evidence = json!(outcome.evidence);
        assert_valid("evidence", &evidence);
        items(&evidence["cards"]).iter().for_each(|card| assert_valid("failure-card", card));
        let (terminal, junit) =
            (terminal::evidence(&outcome.evidence), junit::xml(&outcome.evidence).unwrap());
        Self { outcome, evidence, terminal, junit, announced }
    }

    #[track_caller]
    pub fn ends_in(self, verdict: Verdict) -> Self {
        let (gate, breakdown) = (&self.outcome.evidence.gate, &self.outcome.private.breakdown);
        assert_eq!(gate.verdict, verdict, "{}\n{breakdown:?}", self.terminal);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.terminal.contains(text), "it does not say {text:?}\n{}", self.terminal);
        self
    }

    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        for shown in [&self.terminal, &self.junit, &self.evidence.to_string()] {
            assert!(!shown.contains(text), "{text:?} is in {shown}");
        }
        self
    }

    /// The claims that have this status.
    pub fn claims(&self, status: &str) -> Vec<&str> {
        let claims =
            items(&self.evidence["claims"]).iter().filter(|claim| claim["status"] == status);
        claims.map(|claim| claim["id"].as_str().unwrap()).collect()
    }

    /// The first card that names a claim.
    #[track_caller]
    pub fn card(&self, claim: &str) -> &Value {
        let card = items(&self.evidence["cards"]).iter().find(|card| {
            items(card.get("also").unwrap_or(&json!([])))
                .iter()
                .chain([*card])
                .any(|it| it["claim_id"] == claim)
        });
        card.unwrap_or_else(|| panic!("no card for {claim}\n{}", self.terminal))
    }
}
