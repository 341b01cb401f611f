//! Plays what a plan leaves open for operations without a model: the search for their successes, and the
//! sequences that build on those.

use std::sync::Arc;

use blindgate_base::failure::{Halt, lock};
use blindgate_base::random::Dice;
use blindgate_contract::call::Call;
use blindgate_contract::step::{Ask, Probe, Stage, Step};
use blindgate_driver::Driver;
use blindgate_oracle::plan::inferred::cases::{self, Race};
use blindgate_oracle::plan::inferred::{Search, Ways};
use blindgate_oracle::plan::{Goal, ReadBacks, Sequence};

use super::Worker;

impl<'a> Worker<'a> {
    /// True if each sequence that the open `sequence` stands for was played to its end, or to a violation.
    pub(super) async fn unfold(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<bool, Halt> {
        let Some(ways) = self.ways(driver, sequence).await? else { return Ok(false) };
        let mut all = Vec::new();
        for name in sequence.steps.iter().flat_map(Step::asks).map(|it| &it.call.operation) {
            if matches!(sequence.probe, Probe::Races | Probe::HoldBacks) {
                for Race { setup, racers, reads } in cases::races(self.verifier, &ways, name) {
                    let asks = self
                        .spread(sequence, racers.into())
                        .iter()
                        .flat_map(Step::asks)
                        .cloned()
                        .collect();
                    let race = vec![Step::Race { asks, hold_back: None }];
                    all.push(
                        [self.spread(sequence, setup), race, self.spread(sequence, reads)].concat(),
                    );
                }
            } else {
                let cases = cases::of(self.verifier, &ways, name, sequence.probe);
                all.extend(cases.into_iter().map(|it| self.spread(sequence, it)));
            }
        }
        let mut is_whole = true;
        for steps in all {
            is_whole &= !self.is_over() && self.play_steps(driver, sequence, steps).await?;
        }
        Ok(is_whole)
    }

    /// The result of the search, which the first to ask for it carries out. None if the run ended meanwhile.
    async fn ways(
        &mut self,
        driver: &mut Driver<'a>,
        sequence: &Sequence,
    ) -> Result<Option<Arc<Ways>>, Halt> {
        if let Some(ways) = &*lock(&self.schedule.ways) {
            return Ok(Some(ways.clone()));
        }
        let stage = std::mem::replace(&mut self.stage, Stage::Fast);
        let (mut search, sequence) = (
            Search::new(self.verifier, &sequence.seed),
            Sequence { probe: Probe::Reach, ..sequence.clone() },
        );
        while let Some(calls) = search.propose().filter(|_| !self.is_over()) {
            let goal = calls.last().map(|it| Goal::Success(it.operation.clone()));
            self.play_steps(driver, &sequence, self.spread(&sequence, calls)).await?;
            if goal.is_some_and(|it| self.last_goals.contains(&it)) {
                search.accept();
            }
        }
        self.stage = stage;
        let ways = (!self.is_over()).then(|| Arc::new(search.finish()));
        lock(&self.schedule.ways).clone_from(&ways);
        Ok(ways)
    }

    /// Neighbours go to different processes, so that one has to know what the other did.
    fn spread(&self, open: &Sequence, calls: Vec<Call>) -> Vec<Step> {
        let processes = self.verifier.contract.deployment.services.len();
        let first = Dice::new(&open.seed.derive("processes")).below(processes);
        let ask = |(call, turn)| Step::Ask(Ask { call, process: turn % processes });
        calls.into_iter().zip(first..).map(ask).collect()
    }

    async fn play_steps(
        &mut self,
        driver: &mut Driver<'a>,
        open: &Sequence,
        steps: Vec<Step>,
    ) -> Result<bool, Halt> {
        let sequence = Sequence {
            read_backs: ReadBacks::Never,
            ..Sequence::new(open.probe, open.seed.clone(), steps)
        };
        Box::pin(self.sequence(driver, &sequence)).await
    }
}
