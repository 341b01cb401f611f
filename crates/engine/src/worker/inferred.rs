//! Plays what a plan leaves open for operations without a model: the search for their successes, and the
//! sequences that build on those.

use std::sync::Arc;

use blindgate_base::failure::{Halt, lock};
use blindgate_base::random::Seed;
use blindgate_contract::step::{Probe, Stage, Step};
use blindgate_driver::Driver;
use blindgate_oracle::plan::inferred::disturbances::{self, Disturbed};
use blindgate_oracle::plan::inferred::{self, Search, Spread, WALK_STEPS, Walker, Ways};
use blindgate_oracle::plan::{Goal, ReadBacks, Sequence};

use super::Worker;
use crate::reference::blame_verifier;
use crate::sequence_run::UnjudgedPlay;

impl<'a> Worker<'a> {
    /// True if each sequence that the `open` one stands for was played to its end, or to a violation.
    pub(super) async fn unfold(
        &mut self,
        driver: &mut Driver<'a>,
        open: &Sequence,
    ) -> Result<bool, Halt> {
        let Some(ways) = self.ways(driver, &open.seed).await? else { return Ok(false) };
        if open.probe == Probe::Walks {
            return self.walks(driver, open, &ways).await;
        }
        let (spread, mut all) = (Spread::new(self.verifier, &open.seed), Vec::new());
        for name in open.steps.iter().flat_map(Step::asks).map(|it| &it.call.operation) {
            if matches!(open.probe, Probe::Races | Probe::HoldBacks) {
                let race =
                    |it: Disturbed| it.steps(spread, |asks| Step::Race { asks, hold_back: None });
                all.extend(disturbances::races(self.verifier, &ways, name).into_iter().map(race));
            } else {
                let cases = inferred::cases(self.verifier, &ways, name, open.probe);
                all.extend(cases.into_iter().map(|it| spread.steps(it)));
            }
        }
        let mut is_whole = true;
        for steps in all {
            is_whole &= !self.is_over()
                && self
                    .play_unfolded(driver, Sequence::new(open.probe, open.seed.clone(), steps))
                    .await?;
        }
        Ok(is_whole)
    }

    /// The result of the search, which the first to ask for it carries out. None if the run ended meanwhile.
    pub(super) async fn ways(
        &mut self,
        driver: &mut Driver<'a>,
        seed: &Seed,
    ) -> Result<Option<Arc<Ways>>, Halt> {
        if let Some(ways) = &*lock(&self.schedule.ways) {
            return Ok(Some(ways.clone()));
        }
        let stage = std::mem::replace(&mut self.stage, Stage::Fast);
        let (mut search, spread) =
            (Search::new(self.verifier, seed), Spread::new(self.verifier, seed));
        while let Some(calls) = search.propose().filter(|_| !self.is_over()) {
            let goal = calls.last().map(|it| Goal::Success(it.operation.clone()));
            self.play_unfolded(
                driver,
                Sequence::new(Probe::Reach, seed.clone(), spread.steps(calls)),
            )
            .await?;
            if goal.is_some_and(|it| self.last_goals.contains(&it)) {
                search.accept();
            }
        }
        self.stage = stage;
        let ways = (!self.is_over()).then(|| Arc::new(search.finish()));
        lock(&self.schedule.ways).clone_from(&ways);
        Ok(ways)
    }

    /// The reference steers the walks, if there is one. The candidate never does.
    async fn walks(
        &mut self,
        driver: &mut Driver<'a>,
        open: &Sequence,
        ways: &Ways,
    ) -> Result<bool, Halt> {
        let (verifier, spread) = (self.verifier, Spread::new(self.verifier, &open.seed));
        let (mut walker, mut is_whole) = (Walker::new(verifier, ways, &open.seed), true);
        let (findings, blame) = (self.findings, |it| blame_verifier(verifier, it));
        for _ in 0..inferred::walks(verifier) {
            // Further walks would mostly meet the same bugs.
            if self.is_over()
                || (self.findings > findings + 3 && self.schedule.has_failed(self.stage))
            {
                return Ok(false);
            }
            walker.restart();
            let (mut reference, mut steps) = (
                UnjudgedPlay::of_reference(driver, verifier, false).await.map_err(blame)?,
                Vec::new(),
            );
            for _ in 0..WALK_STEPS {
                let Some(call) = walker.next_call() else { continue };
                let ask = spread.ask(call);
                match &mut reference {
                    Some(reference) => {
                        reference.ask(&ask).await.map_err(blame)?;
                        // What is new or changed on purpose would only make the two apps part.
                        let has_succeeded = walker.learn(&ask.call, &reference.history);
                        if !has_succeeded
                            && verifier.contract.deployment.is_intended(&ask.call.operation, None)
                        {
                            reference.history.forget(&ask.call);
                            continue;
                        }
                    }
                    None => walker.assume(&ask.call),
                }
                steps.push(Step::Ask(ask));
            }
            let reference = reference.map(|it| Arc::new((steps.clone(), it.history.answers())));
            let walk =
                Sequence { reference, ..Sequence::new(open.probe, open.seed.clone(), steps) };
            is_whole &= self.play_unfolded(driver, walk).await?;
        }
        Ok(is_whole)
    }

    async fn play_unfolded(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: Sequence,
    ) -> Result<bool, Halt> {
        Box::pin(self.sequence(driver, &Sequence { read_backs: ReadBacks::Never, ..sequence }))
            .await
    }
}
