//! How often each agent and model said that it was done, and was not.

use std::collections::{BTreeMap, HashSet};

use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use serde::Serialize;

use super::{Execution, History};

#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub agent: Option<String>,
    pub model: Option<String>,
    /// The judged commits that were declared as done.
    pub dones: usize,
    /// Those whose tree has failed, in a round or in its final.
    pub false_dones: usize,
    /// One for each series that it brought to a passing `system` round.
    pub greens: Vec<Green>,
    /// The sum of what was declared.
    pub cost: f64,
    pub commits_without_cost: usize,
}

#[derive(Debug, Serialize)]
pub struct Green {
    /// The trees that were judged, with the one that passed.
    pub rounds: usize,
    /// From the first round's start to the passing one's.
    pub seconds: i64,
}

type Builder = (Option<String>, Option<String>);

impl History {
    /// Of the series whose name is `wanted`. A commit that names no builder has the last named.
    pub fn stats(&self, wanted: impl Fn(&str) -> bool) -> Vec<Stats> {
        let mut all = BTreeMap::<Builder, Stats>::new();
        for (_, parts) in self.series.iter().filter(|(name, _)| wanted(name)) {
            let mut builder = Builder::default();
            for part in parts {
                let executions: Vec<_> = self.numbered(Some(&part.executions)).collect();
                let green = executions.iter().position(|it| self.is_green(it));
                for (index, it) in executions.iter().enumerate() {
                    let observed = &it.start.observed;
                    for declared in &it.start.declared {
                        builder = (
                            declared.agent.clone().or(builder.0),
                            declared.model.clone().or(builder.1),
                        );
                        let stats = all.entry(builder.clone()).or_default();
                        stats.cost += declared.cost.unwrap_or(0.0);
                        stats.commits_without_cost += usize::from(declared.cost.is_none());
                        if declared.done && declared.commit == observed.commit_out {
                            stats.dones += 1;
                            stats.false_dones +=
                                usize::from(self.violation(observed.built()).is_some());
                        }
                    }
                    if green == Some(index) {
                        let trees = executions[..=index].iter().map(|it| it.start.observed.built());
                        all.entry(builder.clone()).or_default().greens.push(Green {
                            rounds: trees.collect::<HashSet<_>>().len(),
                            seconds: it.began.duration_since(executions[0].began).as_secs(),
                        });
                    }
                }
            }
        }
        all.into_iter().map(|((agent, model), stats)| Stats { agent, model, ..stats }).collect()
    }

    fn is_green(&self, it: &Execution) -> bool {
        it.start.stage == Stage::System
            && it.verdict() == Some(Verdict::Pass)
            && self.violation(it.start.observed.built()).is_none()
    }
}
