//! Runs the candidate's own suite and the hidden tests, before any service is started.

use blindgate_base::failure::Halt;
use blindgate_base::files;
use blindgate_base::source::BadInput;
use blindgate_base::text::clip;
use blindgate_contract::Check;
use blindgate_contract::progress::Progress;
use blindgate_contract::step::Probe;
use blindgate_driver::launch::Suite;
use blindgate_oracle::plan::Sequence;
use blindgate_oracle::suite::{self, SuiteResult};
use blindgate_oracle::verifier::{HELD_BACK, TESTS};

use super::Run;
use super::bout::Played;
use crate::candidate::Candidate;

impl Run<'_> {
    pub(super) async fn suites(&mut self, candidate: &Candidate) -> Result<(), Halt> {
        let (verifier, is_final) = (self.lane.verifier, self.lane.plan.is_final);
        let (Some(suites), Candidate::Built(built)) = (&verifier.contract.suites, candidate) else {
            return Ok(());
        };
        let Some(suite_runner) = built.suite_runner() else { return Ok(()) };
        let (mut variables, time_limit) = (self.options.variables.clone(), suites.time_limit());
        if let Some(own) = &suites.own {
            (self.options.progress)(Progress::Begin("own tests", None));
            let ran = suite_runner
                .run(&Suite { command: &own.run, tests: None, variables: &variables, time_limit })
                .await?;
            let result = suite::own(own, &ran);
            // Nothing hidden has been near it.
            self.own_output = if result.is_clean() { String::new() } else { ran.output };
            self.take_suite_result(result);
        }
        // With a service, the sequences are where the gate is broken on purpose.
        let is_skipped = !verifier.contract.has_service() && self.lane.break_the_gate().await?;
        let Some(acceptance) =
            verifier.acceptance.as_ref().filter(|_| !is_skipped && !self.lane.is_over())
        else {
            self.skipped_suites = is_skipped;
            return Ok(());
        };
        (self.options.progress)(Progress::Begin("hidden tests", None));
        let folder = verifier.root.join(TESTS);
        let mut files = files::files(&folder, false)?;
        files.retain(|file| is_final || !file.starts_with(HELD_BACK));
        variables.insert("SEED".to_owned(), self.lane.plan.seed.derive("tests").to_string());
        let tests = Some((folder.as_path(), files.as_slice()));
        let ran = suite_runner
            .run(&Suite { command: &acceptance.run, tests, variables: &variables, time_limit })
            .await?;
        let result = suite::hidden(acceptance, is_final, self.lane.claim_for(Check::Boot), &ran);
        self.hidden_output = format!("==> the hidden tests <==\n{}\n", ran.output);
        self.take_suite_result(result.map_err(|name| {
            let problem = format!("gives the test `{}` to no claim", clip(&name, 200));
            let remedy = "list it, and mark as `final` only the tests in hidden/tests/final/";
            BadInput::file(&folder.with_extension("yaml"), problem, remedy)
        })?);
        Ok(())
    }

    fn take_suite_result(&mut self, SuiteResult { notes, doubts }: SuiteResult) {
        doubts.iter().for_each(|(claim, why)| self.lane.doubt(claim, why));
        let sequence = Sequence::new(Probe::Tests, self.lane.plan.seed.clone(), Vec::new());
        self.lane.record(&sequence, &Played { notes, ..Played::default() }, Vec::new());
    }
}
