//! This module counts, for each agent and model, how often it declared itself done and was not.

use std::collections::{BTreeMap, HashSet};

use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use serde::Serialize;

use super::{Execution, History};

/// The totals for one pair of agent and model, as `blindgate log --stats` shows them.
#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub agent: Option<String>,
    pub model: Option<String>,
    /// The judged commits that were declared as done.
    pub dones: usize,
    /// The number of those commits whose tree then failed, in a round or in its final.
    pub false_dones: usize,
    /// One entry for each part of a series that this builder brought to a passing `system` round.
    pub greens: Vec<Green>,
    /// The sum of the declared costs.
    pub cost: f64,
    pub commits_without_cost: usize,
}

/// How long a series took to reach its first passing `system` round.
#[derive(Debug, Serialize)]
pub struct Green {
    /// The number of distinct trees that were judged, including the one that passed.
    pub rounds: usize,
    /// The time from the start of the first round to the start of the passing one.
    pub seconds: i64,
}

type Builder = (Option<String>, Option<String>);

impl History {
    /// Adds up the series whose names `wanted` selects. A commit that names no agent or model is
    /// credited to the one that its series named last.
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
