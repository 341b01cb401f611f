//! This module checks the content of a statement, once its signature has been verified.
//!
//! The statement, the evidence and the reader's demands come in. The predicate comes out if they
//! all agree and its chain of rounds is whole.

use blindgate_base::digest::Digest;
use blindgate_base::text::clip;
use blindgate_contract::evidence::{Evidence, Verdict};
use blindgate_contract::step::Stage;
use serde_json::{Value, json};

use super::{Attested, FORMAT, PREDICATE_TYPE, STATEMENT_TYPE, digest};
use crate::policy::Round;

/// What the caller of `blindgate verify` requires of an attestation.
#[derive(Default)]
pub struct Demands {
    pub commit: Option<String>,
    /// The tree of `commit` without the ignored paths. An attestation of another commit with the
    /// same tree is accepted too.
    pub built: Option<String>,
    pub tree: Option<String>,
    /// The earliest stage that is accepted.
    pub stage: Option<Stage>,
    /// The feature request that it must answer.
    pub request: Option<String>,
}

fn demand(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

pub fn check(statement: &[u8], evidence: &[u8], demands: &Demands) -> Result<Attested, String> {
    let statement: Value = serde_json::from_slice(statement).unwrap_or_default();
    demand(statement["_type"] == STATEMENT_TYPE, "it holds no in-toto statement")?;
    let kind = &statement["predicateType"];
    demand(
        kind == PREDICATE_TYPE,
        &format!("its predicate is of the type {}", clip(&kind.to_string(), 200)),
    )?;
    let predicate = &statement["predicate"];
    demand(
        predicate["format"] == FORMAT,
        "it is of another format; use a later release of blindgate",
    )?;
    let attested: Attested = serde_json::from_str(&predicate.to_string()).map_err(|error| {
        format!("its predicate is malformed: {}", clip(&error.to_string(), 200))
    })?;

    let own = Digest::of(evidence);
    demand(
        attested.evidence == own && statement["subject"][0]["digest"]["sha256"] == own.hex(),
        "it is for other evidence than this file",
    )?;
    let evidence: Evidence =
        serde_json::from_slice(evidence).map_err(|_| "the evidence is malformed".to_owned())?;
    let recorded = evidence.execution.as_ref().filter(|_| !evidence.trial);
    let recorded =
        recorded.ok_or("the evidence is of a trial (`run --trial`), which is never signed")?;
    let rounds = chain(&attested)?;
    let last = rounds.last().ok_or("it has no rounds")?;
    let told = last.result.as_ref().ok_or("its last round never ended")?;
    let own_word = (
        attested.verdict,
        attested.stage,
        &attested.commit,
        &attested.tree,
        &attested.terms.manifest,
    );
    let observed = &last.observed;
    demand(
        own_word
            == (
                evidence.gate.verdict,
                evidence.stage,
                &recorded.commit,
                &recorded.tree,
                &recorded.manifest,
            ),
        "it disagrees with the evidence",
    )?;
    demand(
        own_word
            == (
                told.verdict,
                last.stage,
                &observed.commit_out,
                &observed.tree,
                &last.terms.manifest,
            )
            && (last.execution, &told.evidence) == (recorded.number, &own),
        "it disagrees with its last round",
    )?;
    let cleared_the_way = |round: &Round| {
        round.stage == Stage::System
            && round.observed.commit_out == attested.commit
            && round.result.as_ref().is_some_and(|told| told.verdict == Verdict::Pass)
    };
    demand(
        attested.stage < Stage::Final || rounds.iter().any(cleared_the_way),
        "its final follows no passing round",
    )?;

    let commit =
        demands.commit.clone().filter(|_| demands.built.as_deref() != Some(observed.built()));
    for (what, wanted, found) in
        [("commit", &commit, &attested.commit), ("tree", &demands.tree, &attested.tree)]
    {
        let fits = wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(found));
        demand(fits, &format!("it is for the {what} {}", clip(found, 64)))?;
    }
    let reaches = demands.stage.is_none_or(|stage| stage <= attested.stage);
    demand(reaches, &format!("it is only for the stage {}", attested.stage))?;
    let answered = attested.request.as_ref().map(|it| &it.name);
    let what =
        answered.map_or("no request".to_owned(), |name| format!("the request {}", clip(name, 100)));
    demand(
        demands.request.is_none() || demands.request.as_ref() == answered,
        &format!("it answers {what}"),
    )?;
    Ok(attested)
}

/// Parses the rounds, and checks by their hash chain that none was dropped, moved or changed.
fn chain(attested: &Attested) -> Result<Vec<Round>, String> {
    let (mut rounds, mut head) = (Vec::<Round>::new(), None);
    for (position, link) in (1..).zip(&attested.rounds) {
        let broken = format!("its chain of rounds is broken at position {position}");
        let round: Round = serde_json::from_str(&link.to_string()).map_err(|_| broken.clone())?;
        let is_next = rounds.last().is_none_or(|it| it.next == Some(round.execution));
        demand(link["previous"] == json!(head) && is_next, &broken)?;
        head = Some(digest(link));
        rounds.push(round);
    }
    demand(attested.head == head, "its chain of rounds does not end where it should")?;
    Ok(rounds)
}
