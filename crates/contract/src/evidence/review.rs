//! These types hold what an independent reviewer said of a change.
//!
//! The evidence keeps a review apart from the claims and the cards.

use blindgate_base::digest::Digest;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Evidence, Gate, Verdict};
use crate::spec::ClaimId;

/// A language model's review of a candidate's diff against the claims.
#[derive(Debug, Serialize, Deserialize)]
pub struct Review {
    /// The name of the language model that reviewed.
    pub model: String,
    pub prompt_version: u32,
    /// The digest of the whole prompt, whose text the ledger keeps.
    pub prompt: Digest,
    pub examined: Examined,
    /// One opinion for each claim that the reviewer was asked about.
    pub findings: Vec<Opinion>,
    /// What the review cost, or `None` if that is unknown.
    pub cost: Option<f64>,
}

/// The diff that a review is about.
#[derive(Debug, Serialize, Deserialize)]
pub struct Examined {
    /// The commit at which the diff starts. It ends at the judged commit.
    pub from: Option<String>,
    pub diff: Digest,
    /// The size of the diff, or 0 if it was too large to be sent to the reviewer.
    pub bytes: usize,
}

/// The reviewer's answer on one claim, with its reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opinion {
    pub claim: ClaimId,
    pub answer: ReviewAnswer,
    pub reason: String,
}

/// Whether the reviewer finds that a claim holds. The variants are ordered from best to worst.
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
    /// The opinions that find a claim violated or leave it open.
    pub fn concerns(&self) -> impl Iterator<Item = &Opinion> + Clone {
        self.findings.iter().filter(|it| it.answer != ReviewAnswer::Holds)
    }
}

impl Evidence {
    /// Adds `review`, which can take a pass away but never grant one. A blocking claim that it
    /// finds violated turns a pass into a fail, and one that it leaves open into no verdict.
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
