//! This module builds a series' history as the builder may see it. `blindgate log` prints it, and
//! an attestation signs it.

use std::collections::BTreeMap;

use blindgate_base::digest::Digest;
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{ReviewAnswer, Status, Verdict};
use blindgate_contract::step::Stage;
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Act, Decision, Declaration, Execution, History, Observed, RecordedDispute, Reviewed, SeriesId,
    Terms, Whose,
};

/// The executions of one series, with the owner's decisions and the disputes that bear on it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Story {
    pub rounds: Vec<Round>,
    pub decisions: Vec<DatedDecision>,
    pub disputes: Vec<RecordedDispute>,
}

/// One execution in a [`Story`]. Successive executions of an unchanged tree share a `round` number.
#[derive(Debug, Serialize, Deserialize)]
pub struct Round {
    pub execution: usize,
    /// The number of the next execution in this story.
    pub next: Option<usize>,
    pub series: SeriesId,
    pub round: usize,
    pub author: String,
    pub stage: Stage,
    pub began: Timestamp,
    /// The digest of the ledger entry that recorded the start.
    pub entry: Digest,
    pub terms: Terms,
    pub observed: Observed,
    pub declared: Vec<Declaration>,
    /// `None` if the execution has not ended.
    pub result: Option<RoundResult>,
    /// Whether it counts against the limit on rounds.
    pub spent: bool,
    pub voided: bool,
    /// Whether it is void because it failed only unproven tests, which the owner then changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refunded: bool,
    /// Whether its tree has reached the default branch without a passed final.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overridden: bool,
}

/// The part of an execution's result that the builder may see.
#[derive(Debug, Serialize, Deserialize)]
pub struct RoundResult {
    pub verdict: Verdict,
    /// The commit of the base, if that failed in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
    pub claims: BTreeMap<ClaimId, Status>,
    pub cards: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Reviewed>,
    /// What became of each of the reviewer's concerns.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resolutions: BTreeMap<ClaimId, Resolution>,
    pub times: Vec<(String, f64)>,
    pub evidence: Digest,
}

/// What became of a concern that the reviewer raised about a claim.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    Open,
    Voided,
    /// The review in this later execution found that the claim holds.
    AcceptedIn(usize),
}

fn resolutions(it: &Execution, later: &[&Execution]) -> BTreeMap<ClaimId, Resolution> {
    fn answers(it: &Execution) -> impl Iterator<Item = (&ClaimId, &ReviewAnswer)> {
        it.end.iter().flat_map(|end| &end.review).flat_map(|review| &review.answers)
    }
    let resolve = |claim: &ClaimId| match later
        .iter()
        .find(|it| answers(it).contains(&(claim, &ReviewAnswer::Holds)))
    {
        _ if it.voided => Resolution::Voided,
        Some(later) => Resolution::AcceptedIn(later.number()),
        None => Resolution::Open,
    };
    answers(it)
        .filter(|(_, answer)| **answer != ReviewAnswer::Holds)
        .map(|(claim, _)| (claim.clone(), resolve(claim)))
        .collect()
}

/// An owner's decision in a [`Story`], with the moment at which it was recorded.
#[derive(Debug, Serialize, Deserialize)]
pub struct DatedDecision {
    pub time: Timestamp,
    /// The number of executions that the ledger had by then.
    pub after: usize,
    pub decision: Decision,
}

impl History {
    /// The story of all parts of the series `name`.
    pub fn story(&self, name: &str) -> Story {
        self.tell(self.in_series(name).collect())
    }

    /// The story that an attestation of `last` signs: its series up to `last`. Parts that have
    /// merged are left out, unless `last`'s own part has merged too.
    pub fn story_of(&self, last: &Execution) -> Story {
        let own = &last.start.series;
        let belongs = |it: &&Execution| {
            it.number() <= last.number()
                && (it.start.series == *own
                    || self.is_merged(own)
                    || !self.is_merged(&it.start.series))
        };
        self.tell(self.in_series(&own.name).filter(belongs).collect())
    }

    fn tell(&self, executions: Vec<&Execution>) -> Story {
        let mut rounds: Vec<Round> = Vec::new();
        for (index, it) in executions.iter().enumerate() {
            let before = rounds.last().filter(|before| before.series == it.start.series);
            let round = before.map_or(1, |before| {
                before.round + usize::from(before.observed.built() != it.start.observed.built())
            });
            let start = it.start.clone();
            rounds.push(Round {
                execution: start.execution,
                next: executions.get(index + 1).map(|next| next.number()),
                series: start.series,
                round,
                author: start.author,
                stage: start.stage,
                began: it.began,
                entry: it.entry.clone(),
                terms: start.terms,
                observed: start.observed,
                declared: start.declared,
                result: it.end.clone().map(|end| RoundResult {
                    verdict: end.verdict,
                    inherited: end.inherited,
                    claims: end.claims,
                    cards: end.cards,
                    review: end.review,
                    resolutions: resolutions(it, &executions[index + 1..]),
                    times: end.times,
                    evidence: end.evidence,
                }),
                spent: it.is_spent(),
                voided: it.voided,
                refunded: it.refunded,
                overridden: self.overridden(it.start.observed.built()).is_some(),
            });
        }
        let decisions = self.decisions.iter().filter(|it| self.bears_on(&it.decision.act, &rounds));
        let decisions = decisions
            .map(|it| DatedDecision {
                time: it.time,
                after: it.after,
                decision: it.decision.clone(),
            })
            .collect_vec();
        let is_own = |it: &&RecordedDispute| {
            rounds.first().is_some_and(|round| round.series.name == it.dispute.series)
        };
        let disputes = self.disputes.iter().filter(is_own).cloned().collect();
        Story { rounds, decisions, disputes }
    }

    /// Whether a decision belongs in the story of `rounds`. One about another series does if it
    /// cleared one of this story's trees or authors.
    fn bears_on(&self, act: &Act, rounds: &[Round]) -> bool {
        let start = |number: &usize| &self.executions[number - 1].start;
        rounds.iter().any(|round| match act {
            Act::Void { execution } => start(execution).observed.built() == round.observed.built(),
            Act::Extend { whose: Whose::Series(series), .. } => *series == round.series,
            Act::Extend { whose: Whose::Author(author), .. } => *author == round.author,
            Act::Answer { dispute, .. } => {
                self.disputes[dispute - 1].dispute.series == round.series.name
            }
            Act::AllowFinal { execution }
            | Act::Release { execution }
            | Act::Uphold { execution } => {
                *execution == round.execution || start(execution).author == round.author
            }
        })
    }
}
