//! Records the result of an execution.
//!
//! The ledger's remote may refuse a push for what the app has printed, as GitHub does when that looks
//! like a secret. The verdict must not be lost with it, so it is then recorded with less and less of
//! the app's own text.

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_contract::evidence::{Evidence, Recorded};
use blindgate_contract::step::Stage;
use blindgate_contract::{Check, ClaimId, Contract};
use blindgate_engine::{Outcome, Private};
use blindgate_ledger::policy::{Cause, End, Event, Reviewed, Start, UnprovenTests};
use blindgate_ledger::store::Ledger;
use blindgate_oracle::suite::BASE_TESTS;

use super::OwnerRecord;

const LEFT_OUT: &str = "(left out, since the ledger did not take it)";

pub async fn record(
    ledger: &mut Ledger,
    (start, contract): (&Start, &Contract),
    Outcome { mut evidence, private }: Outcome,
    (unproven, exercised): (UnprovenTests, String),
    times: Vec<(String, f64)>,
) -> Result<(), Failure> {
    evidence.execution = Some(Recorded {
        number: start.execution,
        series: start.series.name.clone(),
        part: start.series.part,
        commit: start.observed.commit_out.clone(),
        tree: start.observed.tree.clone(),
        manifest: start.terms.manifest.clone(),
    });
    let is_final = start.stage == Stage::Final;
    let symptoms =
        (!private.symptoms.is_empty() && !is_final).then(|| private.digest_of_symptoms());
    let cause = cause(contract, &private).filter(|_| !is_final);
    let times = if is_final { Vec::new() } else { times };
    let mut append = async |evidence: &Evidence, kept: &OwnerRecord| {
        let json =
            |text: Result<String, String>| text.map(String::into_bytes).map_err(Failure::Broke);
        let objects = [json(files::json(evidence))?, json(files::json(kept))?];
        let end = End {
            execution: start.execution,
            verdict: evidence.gate.verdict,
            error: kept.breakdown.is_some(),
            inherited: evidence.inherited.clone(),
            claims: evidence.claims.iter().map(|claim| (claim.id.clone(), claim.status)).collect(),
            cards: evidence.cards.len(),
            review: evidence.review.as_ref().map(|review| Reviewed {
                model: review.model.clone(),
                cost: review.cost,
                answers: review.findings.iter().map(|it| (it.claim.clone(), it.answer)).collect(),
            }),
            symptoms: symptoms.clone(),
            times: times.clone(),
            evidence: Digest::of(&objects[0]),
            private: Digest::of(&objects[1]),
            unproven: unproven.clone(),
            cause,
        };
        // A push that seemed to fail may have arrived.
        let unless_ended = |history: &blindgate_ledger::policy::History, _| {
            let is_open = history.execution(start.execution).is_ok_and(|it| it.end.is_none());
            Ok((is_open.then(|| Event::End(end.clone())), ()))
        };
        ledger.append(&objects, unless_ended).await
    };

    let mut kept = OwnerRecord::from(private);
    kept.exercised = exercised;
    if append(&evidence, &kept).await.is_ok() {
        return Ok(());
    }
    leave_out(&mut kept.app_logs);
    if append(&evidence, &kept).await.is_ok() {
        return Ok(());
    }
    let owners = [&mut kept.breakdown, &mut kept.review_prompt].into_iter().flatten();
    owners.chain([&mut kept.listing]).for_each(leave_out);
    kept.findings.iter_mut().chain([&mut evidence]).for_each(leave_out_the_apps_text);
    append(&evidence, &kept).await
}

/// `contract` is the verifier's own, without the claims of any request.
fn cause(contract: &Contract, Private { symptoms, .. }: &Private) -> Option<Cause> {
    // A request's tests that time out are laid to this claim.
    let boot = contract.claims.blamed_for(Check::Boot);
    let is_own =
        |claim: &ClaimId| claim != boot && contract.claims.iter().any(|it| it.id == *claim);
    if symptoms.iter().any(|(claim, culprit)| is_own(claim) && culprit != BASE_TESTS) {
        return Some(Cause::Verifier);
    }
    (!symptoms.is_empty() && symptoms.iter().all(|it| it.1 == BASE_TESTS))
        .then_some(Cause::BaseTests)
}

fn leave_out(text: &mut String) {
    if !text.is_empty() {
        LEFT_OUT.clone_into(text);
    }
}

fn leave_out_the_apps_text(evidence: &mut Evidence) {
    let cards = evidence.cards.iter_mut().flat_map(|it| [&mut it.expected, &mut it.observed]);
    let silences = evidence.quarantined.iter_mut().map(|it| &mut it.observed);
    let reasons =
        evidence.review.iter_mut().flat_map(|it| &mut it.findings).map(|it| &mut it.reason);
    cards.chain(silences).chain(reasons).chain([&mut evidence.build_output]).for_each(leave_out);
}
