//! What an independent reviewer said. It stands beside the claims and the cards, never among them.

use blindgate_base::digest::Digest;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Evidence, Gate, Verdict};
use crate::spec::ClaimId;

#[derive(Debug, Serialize, Deserialize)]
pub struct Review {
    pub model: String,
    pub prompt_version: u32,
    /// Of the whole prompt, which the ledger keeps.
    pub prompt: Digest,
    pub examined: Examined,
    /// One for each requirement.
    pub findings: Vec<Opinion>,
    /// None is unknown.
    pub cost: Option<f64>,
}

/// The diff from this commit to the judged one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Examined {
    pub from: Option<String>,
    pub diff: Digest,
    pub bytes: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opinion {
    pub claim: ClaimId,
    pub answer: ReviewAnswer,
    pub reason: String,
}

/// The worst comes last.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ReviewAnswer {
    Holds,
    #[serde(alias = "unchecked")]
    Inconclusive,
    Violated,
}

impl Review {
    pub fn concerns(&self) -> impl Iterator<Item = &Opinion> + Clone {
        self.findings.iter().filter(|it| it.answer != ReviewAnswer::Holds)
    }
}

impl Evidence {
    /// A review can only take a pass away.
    pub fn add_review(&mut self, review: Review) {
        let blocks = |id| self.claims.iter().any(|claim| claim.id == id && claim.severity.blocks());
        let with = |answer| {
            let found =
                review.concerns().filter(|it| it.answer == answer && blocks(it.claim.clone()));
            Some(found.map(|it| &it.claim).join(", ")).filter(|claims| !claims.is_empty())
        };
        let gate = |verdict, reason| Gate { verdict, reason };
        let objection = with(ReviewAnswer::Violated)
            .map(|claims| gate(Verdict::Fail, format!("the reviewer finds {claims} violated")));
        let doubt = with(ReviewAnswer::Inconclusive)
            .map(|claims| gate(Verdict::NoVerdict, format!("the reviewer did not check {claims}")));
        if let Some(lower) = objection.or(doubt).filter(|_| self.gate.verdict == Verdict::Pass) {
            self.gate = lower;
        }
        self.review = Some(review);
    }
}
