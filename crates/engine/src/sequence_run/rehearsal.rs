//! Plays the racers of a race without a model one at a time, which gives the endings that the race may have.

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::step::Probe;
use blindgate_driver::Driver;
use blindgate_oracle::infer::{self, Ending};
use blindgate_oracle::plan::Sequence;
use blindgate_oracle::verifier::Verifier;

use super::{NotPlayed, Played, SequenceRun, play};

/// The ending of each rehearsal of `sequence`, or else the play of the first that went wrong.
pub(super) async fn endings<'a>(
    driver: &mut Driver<'a>,
    verifier: &'a Verifier,
    sequence: &Sequence,
    after_recovery: bool,
) -> Result<Result<Vec<Ending>, Box<Played>>, Halt> {
    let rehearsals = infer::rehearsals(&verifier.contract, &sequence.steps);
    if let Some((_, endings)) = lock(&sequence.rehearsed).as_ref().filter(|it| it.0 == rehearsals) {
        return Ok(Ok(endings.clone()));
    }
    let mut endings = Vec::new();
    for steps in rehearsals.clone() {
        let serial = Sequence {
            read_backs: sequence.read_backs,
            ..Sequence::new(Probe::Laws, sequence.seed.clone(), steps)
        };
        let played = Box::pin(play(driver, verifier, &serial, after_recovery, &|_| ())).await?;
        if played.is_violated(verifier)
            || played.not_played.is_some()
            || played.notes.limit.is_some()
        {
            return Ok(Err(Box::new(played)));
        }
        endings.push(played.ending);
    }
    *lock(&sequence.rehearsed) = Some((rehearsals, endings.clone()));
    Ok(Ok(endings))
}

impl SequenceRun<'_, '_> {
    /// Judges the race of `sequence`, all of whose steps have been played.
    pub(super) async fn compare_race(
        &mut self,
        sequence: &Sequence,
        mut rehearsed: Vec<Ending>,
    ) -> Result<(), Halt> {
        if self.judge.suspects_race(&sequence.steps, &rehearsed) {
            // With one rehearsal before the race and one after, a field that follows the clock is seen to vary.
            lock(&sequence.rehearsed).take();
            match endings(self.driver, self.verifier, sequence, false).await? {
                Ok(later) => _ = rehearsed.splice(1..1, later),
                Err(_) => rehearsed.clear(),
            }
        }
        let is_judged = self.judge.compare_race(&sequence.steps, &rehearsed);
        self.not_played = (!is_judged).then_some(NotPlayed::Unsteady);
        Ok(())
    }
}
