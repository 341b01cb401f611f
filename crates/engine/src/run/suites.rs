//! Runs the candidate's own suite and the hidden tests, before any service is started.

use blindgate_base::failure::Halt;
use blindgate_base::files;
use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use blindgate_contract::Check;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::Probe;
use blindgate_driver::app::{Build, Suite};
use blindgate_oracle::plan::Sequence;
use blindgate_oracle::suite::{self, SuiteResult};
use blindgate_oracle::verifier::{HELD_BACK, TESTS};

use super::Run;
use crate::sequence_run::Played;

impl Run<'_> {
    pub(super) async fn suites(&mut self, build: &dyn Build) -> Result<(), Halt> {
        let (verifier, is_final) = (self.worker.verifier, self.worker.plan.is_final);
        let (Some(suites), Some(place)) = (&verifier.contract.suites, build.suites()) else {
            return Ok(());
        };
        let (mut variables, time_limit) = (self.options.variables.clone(), suites.time_limit());
        if let Some(own) = &suites.own {
            (self.options.progress)(Progress::Begin("own tests", None));
            let ran = place
                .run(&Suite { command: &own.run, tests: None, variables: &variables, time_limit })
                .await?;
            let result = suite::own(own, &ran);
            // The builder may read this output, since the suite ran without any hidden file.
            self.own_output = if result.is_clean() { String::new() } else { ran.output };
            self.take_suite_result(result);
        }
        // A sabotage happens here only if there is no service. Otherwise it happens at a sequence.
        let is_skipped =
            !verifier.contract.has_service() && self.worker.sabotage_the_gate().await?;
        let Some(acceptance) =
            verifier.acceptance.as_ref().filter(|_| !is_skipped && !self.worker.is_over())
        else {
            self.skipped_suites = is_skipped;
            return Ok(());
        };
        (self.options.progress)(Progress::Begin("hidden tests", None));
        let folder = verifier.root.join(TESTS);
        let mut files = files::files(&folder, false)?;
        files.retain(|file| is_final || !file.starts_with(HELD_BACK));
        variables.insert("SEED".to_owned(), self.worker.plan.seed.derive("tests").to_string());
        let tests = Some((folder.as_path(), files.as_slice()));
        let ran = place
            .run(&Suite { command: &acceptance.run, tests, variables: &variables, time_limit })
            .await?;
        let mut result =
            suite::hidden(acceptance, is_final, self.worker.claim_for(Check::Boot), &ran);
        self.hidden_output = format!("==> the hidden tests <==\n{}\n", ran.output);
        // What has failed stands, whatever else is in the report.
        let stray = result.stray.take();
        self.take_suite_result(result);
        stray.map_or(Ok(()), |name| {
            let problem = format!("gives the test `{}` to no claim", clip(&name, 200));
            let remedy = "list it, and mark as `final` only the tests in hidden/tests/final/";
            Err(BadInput::file(&folder.with_extension("yaml"), problem, remedy).into())
        })
    }

    fn take_suite_result(&mut self, SuiteResult { notes, doubts, .. }: SuiteResult) {
        doubts.iter().for_each(|(claim, why)| self.worker.doubt(claim, why));
        let sequence = Sequence::new(Probe::Tests, self.worker.plan.seed.clone(), Vec::new());
        self.worker.record(&sequence, &Played { notes, ..Played::default() }, Vec::new());
    }
}
