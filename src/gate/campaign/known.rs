//! Keeps a campaign going where the app has known findings.

use super::super::side::FAULT_CHECKS;
use super::Campaign;
use crate::contract::Check;
use crate::model::{Call, Spot};
use crate::plan::Goal;
use crate::probe::Halt;

impl Campaign<'_, '_> {
    /// The writes that are not known to go wrong even without a fault.
    pub(super) fn sound_writes(&mut self, writes: &[Vec<Call>]) -> Result<Vec<Vec<Call>>, Halt> {
        let (bundle, mut sound) = (self.bundle, Vec::new());
        let broken: Vec<_> =
            self.occurring.iter().map(|index| &bundle.known[*index].spot).collect();
        for write in writes {
            let spots = bundle.model.visit(&bundle.model.start, |session| {
                let spot = |call: &Call| {
                    Ok(Spot {
                        operation: call.operation.clone(),
                        site: Some(session.glimpse(call)?.site),
                    })
                };
                write.iter().map(spot).collect::<Result<Vec<_>, _>>()
            })?;
            match spots.iter().any(|spot| broken.contains(&spot)) {
                true => self.bend(&FAULT_CHECKS),
                false => sound.push(write.clone()),
            }
        }
        Ok(sound)
    }

    fn bend(&mut self, checks: &[Check]) {
        self.bent.extend(checks);
        self.bout.judge.notes.excused.extend(FAULT_CHECKS.map(Goal::Check));
    }

    /// If only a known finding has spoilt the world, goes on in a new one.
    pub(super) async fn get_past_the_known(&mut self, checks: &[Check]) -> Result<(), Halt> {
        let (notes, claims) = (&mut self.bout.judge.notes, &self.bundle.contract.claims);
        let is_explained = notes.explain_by(&self.occurring);
        let is_new = std::mem::replace(&mut self.passed, notes.known.len()) < notes.known.len();
        let blocks = notes.findings.iter().any(|it| claims.severity(&it.claim).blocks());
        if blocks || !(is_explained || is_new && notes.diverged) {
            return Ok(());
        }
        notes.diverged = false;
        self.bend(checks);
        self.bout.player.settle().await;
        self.new_world().await
    }
}
