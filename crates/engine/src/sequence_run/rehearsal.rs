//! Plays the steps of a race or a fault without a model undisturbed, which gives the endings that they may have.

use std::time::Duration;

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::step::{Probe, Step};
use blindgate_driver::Driver;
use blindgate_oracle::infer::{self, Ending};
use blindgate_oracle::plan::Sequence;
use blindgate_oracle::verifier::Verifier;

use super::{NotPlayed, Played, SequenceRun, play};

/// The ending of each rehearsal of `sequence`, or else the play of the first that went wrong. The first waits for
/// `pause` in the place of a fault.
pub(super) async fn endings<'a>(
    driver: &mut Driver<'a>,
    verifier: &'a Verifier,
    sequence: &Sequence,
    after_recovery: bool,
    pause: Duration,
) -> Result<Result<Vec<Ending>, Box<Played>>, Halt> {
    let rehearsals = infer::rehearsals(&verifier.contract, &sequence.steps);
    if rehearsals.is_empty() {
        return Ok(Ok(Vec::new()));
    } else if let Some((_, endings)) =
        lock(&sequence.rehearsed).as_ref().filter(|it| it.0 == rehearsals)
    {
        return Ok(Ok(endings.clone()));
    }
    let mut endings = Vec::new();
    for (index, mut steps) in rehearsals.clone().into_iter().enumerate() {
        let fault = sequence
            .steps
            .iter()
            .position(|it| matches!(it, Step::Fault { .. }))
            .filter(|_| index == 0);
        let next =
            fault.map(|at| at + sequence.steps[at].asks().len()).and_then(|at| steps.get_mut(at));
        for ask in next.into_iter().flat_map(Step::asks_mut).filter(|_| !pause.is_zero()) {
            ask.call.wait = Some(pause.as_millis() as u32);
        }
        let serial = Sequence {
            is_rehearsal: true,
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
    /// Judges the race or the fault of `sequence`, all of whose steps have been played.
    pub(super) async fn compare_ending(
        &mut self,
        sequence: &Sequence,
        mut rehearsed: Vec<Ending>,
    ) -> Result<(), Halt> {
        let mut ruling = self.judge.history.rule_on_ending(&sequence.steps, &rehearsed);
        if ruling.as_ref().is_none_or(|it| it.breach.is_some()) && sequence.skips_settling {
            self.not_played = Some(NotPlayed::Unsettled);
            return Ok(());
        } else if ruling.as_ref().is_some_and(|it| it.breach.is_some()) {
            // With one rehearsal before the play and one after, a field that follows the clock is seen to vary.
            lock(&sequence.rehearsed).take();
            // A fault takes time, in which a job of the app's may finish. So the first of these waits as long.
            let pause = self.driver.timing().now().saturating_sub(self.fault_began);
            match endings(self.driver, self.verifier, sequence, false, pause).await? {
                Ok(later) => _ = rehearsed.splice(1..1, later),
                Err(_) => rehearsed.clear(),
            }
            ruling = self.judge.history.rule_on_ending(&sequence.steps, &rehearsed);
        }
        match ruling {
            Some(ruling) => self.judge.take_in(ruling),
            None => self.not_played = Some(NotPlayed::Unsteady),
        }
        Ok(())
    }
}
