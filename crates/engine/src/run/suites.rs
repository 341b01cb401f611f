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
        let Some(suites) = &verifier.contract.suites else { return Ok(()) };
        let (mut variables, time_limit) = (self.options.variables.clone(), suites.time_limit());
        if let Some(own) = &suites.own {
            (self.options.progress)(Progress::Begin("own tests", None));
            let Some(ran) = build
                .run_suite(&Suite {
                    command: &own.run,
                    tests: None,
                    variables: &variables,
                    time_limit,
                })
                .await?
            else {
                return Ok(());
            };
            let result = suite::own(own, &ran);
            // Nothing hidden has been near it.
            self.own_output = if result.is_clean() { String::new() } else { ran.output };
            self.take_suite_result(result);
        }
        // With a service, the sequences are where the gate is broken on purpose.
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
        let Some(ran) = build
            .run_suite(&Suite {
                command: &acceptance.run,
                tests,
                variables: &variables,
                time_limit,
            })
            .await?
        else {
            return Ok(());
        };
        let result = suite::hidden(acceptance, is_final, self.worker.claim_for(Check::Boot), &ran);
        self.hidden_output = format!("==> the hidden tests <==\n{}\n", ran.output);
        self.take_suite_result(result.map_err(|name| {
            let problem = format!("gives the test `{}` to no claim", clip(&name, 200));
            let remedy = "list it, and mark as `final` only the tests in hidden/tests/final/";
            BadInput::file(&folder.with_extension("yaml"), problem, remedy)
        })?);
        Ok(())
    }

    fn take_suite_result(&mut self, SuiteResult { notes, doubts }: SuiteResult) {
        doubts.iter().for_each(|(claim, why)| self.worker.doubt(claim, why));
        let sequence = Sequence::new(Probe::Tests, self.worker.plan.seed.clone(), Vec::new());
        self.worker.record(&sequence, &Played { notes, ..Played::default() }, Vec::new());
    }
}
