//! Runs the test suites of a run: the candidate's own, its base's, and the hidden ones.
//!
//! Those on the code run before any service is started, and those of the running app right after.

use blindgate_base::failure::Halt;
use blindgate_base::process::SuiteRun;
use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::{Probe, Stage};
use blindgate_contract::{Check, OwnSuite};
use blindgate_driver::Driver;
use blindgate_driver::app::Build;
use blindgate_driver::launch::LaunchError;
use blindgate_oracle::plan::Sequence;
use blindgate_oracle::suite::coverage::Coverage;
use blindgate_oracle::suite::{self, SuiteResult};
use blindgate_oracle::verifier::Target;

use super::Run;
use crate::candidate::Candidate;
use crate::hidden_tests::{HiddenTests, run_own};
use crate::sequence_run::Played;

/// What the suites of a run have left behind.
#[derive(Default)]
pub(super) struct SuiteTraces {
    /// Whether a sabotage has skipped the hidden tests.
    pub are_skipped: bool,
    /// Whether the candidate was held to tests that pass on its base.
    pub has_met_the_base: bool,
    /// What the candidate's own suite or its base's printed, unless they passed.
    pub own_output: String,
    pub hidden_output: String,
    pub hidden_coverage: Coverage,
    /// What the candidate's own suite and the running app have reported.
    pub declared_coverage: Coverage,
}

impl Run<'_> {
    pub(super) async fn suites_on_the_code(&mut self, build: &dyn Build) -> Result<(), Halt> {
        if let Some(own) = self.worker.verifier.contract.suites.iter().flat_map(|it| &it.own).next()
        {
            self.own_and_base_suites(own, build).await?;
        }
        // A sabotage happens at one of the first sequences, if the plan has any.
        if self.worker.plan.sequences.iter().all(|it| it.probe.stage() > Stage::Fast) {
            self.traces.are_skipped = self.worker.sabotage_the_gate().await?;
        }
        self.hidden_suites(build, None).await
    }

    async fn run_own(&self, own: &OwnSuite, build: &dyn Build) -> Result<Option<SuiteRun>, Halt> {
        let (Some(suites), Some(place)) = (&self.worker.verifier.contract.suites, build.suites())
        else {
            return Ok(None);
        };
        run_own(place, &own.run, self.options.variables, suites.time_limit()).await.map(Some)
    }

    /// The same on a further build. One that failed by its own fault gives a run without a report.
    async fn run_own_on(
        &self,
        own: &OwnSuite,
        other: &Candidate,
    ) -> Result<Option<SuiteRun>, Halt> {
        match other {
            Candidate::Built(Ok(build)) => self.run_own(own, &**build).await,
            Candidate::Built(Err(LaunchError::App { what, output })) => {
                Ok(Some(SuiteRun::failed(format!("{output}\n{what}"))))
            }
            Candidate::Built(Err(machine)) => Err(machine.clone().into()),
            Candidate::Folder(..) => Ok(None),
        }
    }

    /// The builder may read the output of both, since they run without any hidden file.
    async fn own_and_base_suites(&mut self, own: &OwnSuite, build: &dyn Build) -> Result<(), Halt> {
        (self.options.progress)(Progress::Begin("own tests", None));
        let Some(mut ran) = self.run_own(own, build).await? else { return Ok(()) };
        self.traces.declared_coverage.read(&ran.reports);
        let mut is_clean = self.take_suite_result(suite::own(own, &ran));
        if let Some(tests) = self.options.base_tests.filter(|_| is_clean) {
            (self.options.progress)(Progress::Begin("the base's tests", None));
            let on_base = self.run_own_on(own, &tests.base).await?;
            let restored = match &tests.restored {
                Some(restored) => self.run_own_on(own, restored).await?,
                None => None,
            };
            let judge = |on_base| {
                suite::of_the_base(
                    own,
                    &tests.retired,
                    [&on_base, &ran, restored.as_ref().unwrap_or(&ran)],
                )
            };
            if let Some(result) = on_base.and_then(judge) {
                self.traces.has_met_the_base = true;
                is_clean = self.take_suite_result(result);
            }
            ran = restored.unwrap_or(ran);
        }
        self.traces.own_output = if is_clean { String::new() } else { ran.output };
        Ok(())
    }

    /// Runs the hidden suites of the running app if there is a `driver`, and else those of the code.
    pub(super) async fn hidden_suites(
        &mut self,
        build: &dyn Build,
        mut driver: Option<&mut Driver<'_>>,
    ) -> Result<(), Halt> {
        let (verifier, plan) = (self.worker.verifier, self.worker.plan);
        let (Some(suites), Some(place)) = (&verifier.contract.suites, build.suites()) else {
            return Ok(());
        };
        let (is_final, target) =
            (plan.is_final, if driver.is_some() { Target::App } else { Target::Code });
        for (index, suite) in verifier.acceptance.iter().enumerate() {
            let is_due = suite.target == target && suite.due(is_final).next().is_some();
            if !is_due || self.traces.are_skipped || self.worker.is_over() {
                continue;
            }
            (self.options.progress)(Progress::Begin("hidden tests", None));
            let tests = HiddenTests {
                place,
                suite,
                seed: &plan.seed,
                is_final,
                time_limit: suites.time_limit(),
            };
            let ran = match driver.as_deref_mut() {
                Some(driver) => tests.run_against(driver).await?,
                None => tests.run(self.options.variables, None).await?,
            };
            let boot = self.worker.claim_for(Check::Boot);
            let mut result = suite::hidden((index, &suite.tests), is_final, boot, &ran);
            self.traces.hidden_output += &format!("==> the hidden tests <==\n{}\n", ran.output);
            self.traces.hidden_coverage.read(&ran.reports);
            // What has failed stands, whatever else is in the report.
            let stray = result.stray.take();
            self.take_suite_result(result);
            if let Some(name) = stray {
                let problem = format!("gives the test `{}` to no claim", clip(&name, 200));
                let remedy = "list it, and mark as `final` only the tests in hidden/tests/final/";
                return Err(
                    BadInput::file(&suite.folder.with_extension("yaml"), problem, remedy).into()
                );
            }
        }
        Ok(())
    }

    /// Returns whether the result is clean.
    fn take_suite_result(&mut self, result: SuiteResult) -> bool {
        let (is_clean, SuiteResult { notes, doubts, .. }) = (result.is_clean(), result);
        let stage = std::mem::replace(&mut self.worker.stage, Stage::Fast);
        doubts.iter().for_each(|(claim, why)| self.worker.doubt(claim, why));
        let sequence = Sequence::new(Probe::Tests, self.worker.plan.seed.clone(), Vec::new());
        self.worker.record(&sequence, &Played { notes, ..Played::default() }, Vec::new());
        self.worker.stage = stage;
        is_clean
    }
}
