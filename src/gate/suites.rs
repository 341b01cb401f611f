//! Runs the candidate's own suite and the hidden tests, before any service is started.

use super::bout::Played;
use super::{Candidate, Progress, Run};
use crate::bundle::{self, HELD_BACK, TESTS};
use crate::contract::Check;
use crate::launch::Suite;
use crate::plan::{Probe, Sequence};
use crate::probe::Halt;
use crate::source::{BadInput, clip};
use crate::suite::{self, Reading};

impl Run<'_> {
    pub(super) async fn suites(&mut self, candidate: &Candidate) -> Result<(), Halt> {
        let (bundle, is_final) = (self.lane.bundle, self.lane.plan.is_final);
        let (Some(suites), Candidate::Built(built)) = (&bundle.contract.suites, candidate) else {
            return Ok(());
        };
        let Some(rig) = built.rig() else { return Ok(()) };
        let (mut variables, time_limit) = (self.options.variables.clone(), suites.time_limit());
        if let Some(own) = &suites.own {
            (self.options.progress)(Progress::Begin("own tests", None));
            let ran = rig
                .run(&Suite { command: &own.run, tests: None, variables: &variables, time_limit })
                .await?;
            let reading = suite::own(own, &ran);
            // Nothing hidden has been near it.
            self.own_output = if reading.is_clean() { String::new() } else { ran.output };
            self.take_reading(reading);
        }
        // With a service, the sequences are where the gate is broken on purpose.
        let is_skipped = !bundle.contract.has_service() && self.lane.break_the_gate().await?;
        let Some(acceptance) =
            bundle.acceptance.as_ref().filter(|_| !is_skipped && !self.lane.is_over())
        else {
            self.skipped_suites = is_skipped;
            return Ok(());
        };
        (self.options.progress)(Progress::Begin("hidden tests", None));
        let folder = bundle.root.join(TESTS);
        let mut files = bundle::files(&folder, false)?;
        files.retain(|file| is_final || !file.starts_with(HELD_BACK));
        variables.insert("SEED".to_owned(), self.lane.plan.seed.derive("tests").to_string());
        let tests = Some((folder.as_path(), files.as_slice()));
        let ran = rig
            .run(&Suite { command: &acceptance.run, tests, variables: &variables, time_limit })
            .await?;
        let reading = suite::hidden(acceptance, is_final, self.lane.claim_for(Check::Boot), &ran);
        self.hidden_output = format!("==> the hidden tests <==\n{}\n", ran.output);
        self.take_reading(reading.map_err(|name| {
            let problem = format!("gives the test `{}` to no claim", clip(&name, 200));
            let remedy = "list it, and mark as `final` only the tests in hidden/tests/final/";
            BadInput::file(&folder.with_extension("yaml"), problem, remedy)
        })?);
        Ok(())
    }

    fn take_reading(&mut self, Reading { notes, doubts }: Reading) {
        doubts.iter().for_each(|(claim, why)| self.lane.doubt(claim, why));
        let sequence = Sequence::new(Probe::Tests, self.lane.plan.seed.clone(), Vec::new());
        self.lane.record(&sequence, &Played { notes, ..Played::default() }, Vec::new());
    }
}
