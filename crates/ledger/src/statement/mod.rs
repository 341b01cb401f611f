//! This module writes the in-toto statement that an attestation signs.
//!
//! The history and one execution's evidence come in, and the statement's bytes go out. See
//! `public/predicate.schema.yaml` for the format.

mod check;

use blindgate_base::digest::Digest;
use blindgate_contract::evidence::{
    AnsweredRequest, EVIDENCE, Evidence, Exercised, KnownFinding, Method, Verdict,
};
use blindgate_contract::step::Stage;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::policy::{History, SeriesId, Terms};

pub use check::{Demands, check};

pub const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
pub const PREDICATE_TYPE: &str = "https://github.com/blindgate/blindgate/attestation/v1";
pub const FORMAT: u32 = 1;

/// The statement's predicate: a verdict, the commit and terms that it holds for, and the history of
/// its series.
#[derive(Debug, Serialize, Deserialize)]
pub struct Attested {
    pub format: u32,
    pub verdict: Verdict,
    pub stage: Stage,
    pub commit: String,
    pub tree: String,
    pub series: SeriesId,
    pub evidence: Digest,
    pub terms: Terms,
    pub qualification_method: Option<Method>,
    /// For a final, whether it was blind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blind: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<KnownFinding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<AnsweredRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exercised: Option<Exercised>,
    /// Every execution of the series, up to the attested one. Each has the digest of the one before
    /// as `previous`. They stay JSON, so that fields of a later release count in that digest.
    pub rounds: Vec<Value>,
    /// The digest of the last round.
    pub head: Option<Digest>,
    pub decisions: Vec<Value>,
}

/// The digest of one round, which the next round names as `previous`.
pub fn digest(round: &Value) -> Digest {
    Digest::of(round.to_string())
}

/// Builds the statement for the execution `number`, as bytes to be signed.
pub fn of(history: &History, number: usize, evidence: &Evidence) -> Result<Vec<u8>, String> {
    let execution = history.execution(number)?;
    let end = execution.end.as_ref().ok_or("the execution has not ended")?;
    let (start, story) = (&execution.start, history.story_of(execution));
    let (mut rounds, mut head) = (Vec::new(), None);
    for round in &story.rounds {
        let mut round = json!(round);
        round["previous"] = json!(head);
        head = Some(digest(&round));
        rounds.push(round);
    }
    let predicate = Attested {
        format: FORMAT,
        verdict: end.verdict,
        stage: start.stage,
        commit: start.observed.commit_out.clone(),
        tree: start.observed.tree.clone(),
        series: start.series.clone(),
        evidence: end.evidence.clone(),
        terms: start.terms.clone(),
        qualification_method: evidence.qualification.as_ref().map(|shown| shown.method),
        blind: evidence.blind,
        known: evidence.known.clone(),
        request: evidence.request.clone(),
        exercised: evidence.exercised,
        rounds,
        head,
        decisions: story.decisions.iter().map(|decision| json!(decision)).collect(),
    };
    let statement = json!({
        "_type": STATEMENT_TYPE,
        "subject": [
            {"name": EVIDENCE, "digest": {"sha256": end.evidence.hex()}},
            {"name": "commit", "digest": {"gitCommit": predicate.commit}},
            {"name": "tree", "digest": {"gitTree": predicate.tree}},
        ],
        "predicateType": PREDICATE_TYPE,
        "predicate": predicate,
    });
    Ok(statement.to_string().into_bytes())
}
