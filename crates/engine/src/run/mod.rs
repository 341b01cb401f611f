//! One run: the test suites, the app's start, the stages, and the outcome.
//!
//! The first deployment leads the run, and starts the further ones of `beside.rs`.

mod beside;
mod earlier;
mod gaps;
mod known;
mod outcome;
mod stages;
mod suites;

use std::sync::Arc;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::evidence::Oracle;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{Check, ClaimId, Variables};
use blindgate_driver::app::{Build, SqlQuery};
use blindgate_driver::launch::{Cache, Launcher, launcher_for};
use blindgate_driver::{Driver, Recipe, host};
use blindgate_oracle::judge::Notes;
use blindgate_oracle::plan::{Goal, Plan};
use blindgate_oracle::verifier::Verifier;

use crate::candidate::Candidate;
use crate::options::Options;
use crate::pool::survive;
use crate::reference::{ReferenceCopy, blame_verifier};
use crate::schedule::Schedule;
use crate::worker::Worker;

pub use outcome::{Outcome, Private};

/// One run, as its first deployment leads it.
struct Run<'a> {
    schedule: &'a Arc<Schedule>,
    worker: Worker<'a>,
    options: Options<'a>,
    /// Whether the app got as far as being played against.
    has_booted: bool,
    /// How many deployments may play at once.
    jobs: usize,
    /// How long the first deployment took to be healthy.
    time_to_start: Duration,
    /// The failed claims that the progress has named.
    told: Vec<ClaimId>,
    traces: suites::SuiteTraces,
    /// The files of the reference app, if this run has built it.
    reference: Option<ReferenceCopy>,
}

/// Judges `candidate`. Whatever goes wrong, in the app or in the gate, ends in an outcome.
pub async fn run(
    verifier: &Arc<Verifier>,
    plan: &Arc<Plan>,
    candidate: &Candidate,
    options: Options<'_>,
) -> Outcome {
    let schedule = Arc::new(Schedule::new(verifier, plan, &options));
    let mut run = Run {
        schedule: &schedule,
        worker: Worker { sabotage: options.sabotage, ..Worker::new(&schedule, Stage::Fast) },
        options,
        has_booted: false,
        jobs: 1,
        time_to_start: Duration::ZERO,
        told: Vec::new(),
        traces: Default::default(),
        reference: None,
    };
    let mut driver = None;
    let halt = survive(run.boot_and_play(candidate, &mut driver)).await.err();
    run.conclude(driver, halt).await
}

impl<'a> Run<'a> {
    async fn boot_and_play(
        &mut self,
        candidate: &Candidate,
        driver: &mut Option<Driver<'a>>,
    ) -> Result<(), Halt> {
        let Options { host, progress, time_limit, .. } = self.options;
        let Verifier { contract, sql, .. } = self.worker.verifier;
        let variables = host::variables(&**host, &contract.deployment, self.options.variables)?;
        let build = candidate.built(&**host, contract, &variables, progress).await?;
        let too_late = |_| Halt::Machine(format!("the run's time limit of {time_limit:?} is over"));
        tokio::time::timeout(time_limit, self.suites_on_the_code(&*build))
            .await
            .map_err(too_late)??;
        if contract.has_service() {
            progress(Progress::Begin("start", None));
            let queries = sql.iter().map(|it| SqlQuery { query: it.query.clone(), line: it.line });
            let mut recipe =
                Recipe::new(host.clone(), build.clone(), variables.clone(), queries.collect())
                    .waiting_out_429(self.worker.verifier.waits_out_429())
                    .planting(self.options.planted);
            if contract.deployment.compare.is_some() {
                // It shares the secrets, and no variable that may plant a defect.
                let mut own = contract.deployment.variables.clone();
                own.extend(
                    variables.into_iter().filter(|it| contract.deployment.secrets.contains(&it.0)),
                );
                let reference = self.build_reference(&*build, &own).await;
                recipe = recipe.compared_with(
                    reference.map_err(|it| blame_verifier(self.worker.verifier, it))?,
                    own,
                );
            }
            let began = tokio::time::Instant::now();
            *driver = Some(recipe.start(contract).await?);
            self.time_to_start = began.elapsed();
            self.jobs = self.options.jobs.for_app(
                &contract.deployment,
                build.runs_as_processes(),
                self.time_to_start,
            );
        }
        let mut boot = Notes { goals: [Goal::Check(Check::Boot)].into(), ..Notes::default() };
        boot.activations.insert((self.worker.claim_for(Check::Boot).clone(), Oracle::Liveness), 1);
        self.worker.results(|results| results.tally.add(Probe::Boot, &boot));
        self.has_booted = true;
        let Some(driver) = driver else { return Ok(()) };
        // Unboxed, the futures nest deeper than the compiler will go.
        let stages = futures_util::FutureExt::boxed_local(self.stages(&*build, driver));
        tokio::time::timeout(time_limit, stages).await.map_err(too_late)??;
        self.traces.declared_coverage.read(&driver.client.coverage().await.unwrap_or_default());
        Ok(())
    }

    /// The reference is started as the `candidate` is, if its files allow that.
    async fn build_reference(
        &mut self,
        candidate: &dyn Build,
        variables: &Variables,
    ) -> Result<Arc<dyn Build>, Halt> {
        let (Options { host, progress, .. }, verifier) = (self.options, self.worker.verifier);
        let built = match self.options.reference {
            Some(built) => built.clone(),
            None => {
                progress(Progress::Begin("build the reference", None));
                let copy = self.reference.insert(ReferenceCopy::of_reference(verifier).await?);
                let is_process =
                    candidate.runs_as_processes() && copy.folder().join("Procfile").exists();
                let launcher = launcher_for(&copy.folder())
                    .filter(|_| !is_process)
                    .unwrap_or(Launcher::Process);
                copy.build(&**host, verifier, launcher, Cache::Private).await?
            }
        };
        built.built(&**host, &verifier.contract, variables, progress).await
    }

    /// The last stage that counts.
    fn reached(&self) -> Stage {
        match (self.has_booted, self.worker.verifier.contract.has_service()) {
            (false, _) => Stage::Fast,
            (true, false) => self.options.stage,
            (true, true) => self.schedule.last_stage(),
        }
    }

    /// Names each of these claims that the progress has not named yet.
    fn tell(&mut self, failed: impl IntoIterator<Item = ClaimId>) {
        for claim in failed {
            if !self.told.contains(&claim) {
                (self.options.progress)(Progress::Failed(&claim));
                self.told.push(claim);
            }
        }
    }
}
