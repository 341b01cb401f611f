//! Keeps the faults going where the app has known findings.

use blindgate_base::failure::Halt;
use blindgate_contract::Check;
use blindgate_contract::call::Call;
use blindgate_oracle::model::Spot;
use blindgate_oracle::plan::Goal;

use super::{FAULT_CHECKS, FaultRun};

impl FaultRun<'_, '_> {
    /// The writes that are not known to go wrong even without a fault.
    pub(super) fn writes_without_known(
        &mut self,
        writes: &[Vec<Call>],
    ) -> Result<Vec<Vec<Call>>, Halt> {
        let (verifier, mut usable) = (self.verifier, Vec::new());
        let broken: Vec<_> =
            self.seen_known.iter().map(|index| &verifier.known[*index].spot).collect();
        for write in writes {
            let spots = verifier.model.visit(&verifier.model.start, |session| {
                let spot = |call: &Call| {
                    Ok(Spot {
                        operation: call.operation.clone(),
                        site: Some(session.glimpse(call)?.site),
                    })
                };
                write.iter().map(spot).collect::<Result<Vec<_>, _>>()
            })?;
            match spots.iter().any(|spot| broken.contains(&spot)) {
                true => self.waive(&FAULT_CHECKS),
                false => usable.push(write.clone()),
            }
        }
        Ok(usable)
    }

    fn waive(&mut self, checks: &[Check]) {
        self.waived.extend(checks);
        self.run.judge.notes.excused.extend(FAULT_CHECKS.map(Goal::Check));
    }

    /// If only a known finding has made the model lose track of the app, resets it and goes on.
    pub(super) async fn recover_from_known(&mut self, checks: &[Check]) -> Result<(), Halt> {
        let (notes, claims) = (&mut self.run.judge.notes, &self.verifier.contract.claims);
        let is_explained = notes.explain_by(&self.seen_known, self.verifier);
        let is_new = std::mem::replace(&mut self.passed, notes.known.len()) < notes.known.len();
        let blocks = notes.findings.iter().any(|it| claims.severity(&it.claim).blocks());
        if blocks || !(is_explained || is_new && notes.diverged) {
            return Ok(());
        }
        notes.diverged = false;
        self.waive(checks);
        self.run.driver.timing().settle().await;
        self.new_world().await
    }
}
