//! This module decides whether a change caused a failure, or inherited it from its base.

use std::sync::Arc;

use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{Gate, Status, Verdict};
use blindgate_contract::step::Stage;
use blindgate_engine::{Options, Outcome, Private, Selection, Stop};
use blindgate_ledger::git::Change;
use blindgate_ledger::policy::History;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use super::RecordedRun;

/// A change with more symptoms than this has surely broken something itself, so the base is not
/// tried.
const MAX_SYMPTOMS: usize = 50;

impl RecordedRun<'_> {
    /// Turns a failure into no verdict if the base is at fault: the base once passed every blocking
    /// claim that failed, and now fails the same steps in the same way. Any error here leaves the
    /// failure standing, and so does a base that the builder could have moved.
    pub(super) async fn blame_the_base(
        &self,
        history: &History,
        change: &Change,
        (verifier, plan): (&Arc<Verifier>, &Arc<Plan>),
        outcome: &mut Outcome,
    ) -> Option<()> {
        let Outcome { evidence, private } = outcome;
        let blocks = |claim: &ClaimId| verifier.contract.claims.severity(claim).blocks();
        let failed = private.caught_by.keys().filter(|claim| blocks(claim)).collect_vec();
        let is_due = change.is_base_fixed
            && evidence.gate.verdict == Verdict::Fail
            && private.witnesses.len() <= MAX_SYMPTOMS;
        let base = change.merge_base().await.filter(|_| is_due)?;
        let tree = change.tree_of(Some(&base)).await.ok()?;
        let contract = &self.frozen.manifest.digests.contract;
        failed.iter().all(|claim| history.had_passed(&tree, contract, claim)).then_some(())?;

        let checkout = change.checkout_of(&tree).await.ok()?;
        let candidate = self.build(&checkout, Stage::System).await.ok()?;
        let steps = private.witnesses.values().cloned().collect_vec();
        let options = Options {
            time_limit: self.time_limit,
            stop: Stop::AfterPlay,
            earlier: &steps,
            selection: Selection::OnlyEarlier,
            ..Options::new(self.host)
        };
        let theirs = blindgate_engine::run(verifier, plan, &candidate, options).await.private;
        (failed.iter().all(|claim| theirs.caught_by.contains_key(claim))
            && is_alike(private, &theirs))
        .then_some(())?;

        // `Evidence::label` words the reason of a final, which names no claim.
        let what =
            if evidence.stage == Stage::Final { "it".to_owned() } else { failed.iter().join(", ") };
        let reason = format!("{what} failed, and the base fails the same steps");
        evidence.gate = Gate { verdict: Verdict::NoVerdict, reason };
        evidence.inherited = Some(base);
        // This round costs the builder nothing, so it may reveal only what is wrong with the base.
        evidence.claims.retain(|claim| claim.status == Status::Fail && claim.severity.blocks());
        evidence.cards.retain(|card| card.severity.blocks());
        for card in &mut evidence.cards {
            card.no_room_for.retain(|id| evidence.claims.iter().any(|claim| claim.id == *id));
        }
        evidence.replays.truncate(evidence.cards.len());
        Some(())
    }
}

/// Whether the base (`theirs`) shows every symptom of the change (`ours`). Where timing matters,
/// the request that gets the blame is partly chance, so only the claim has to agree.
fn is_alike(ours: &Private, theirs: &Private) -> bool {
    let is_shared = |symptom| {
        theirs.symptoms.contains(symptom)
            || ours.witnesses.get(symptom).is_some_and(|it| it.is_timed())
    };
    // An app that never served has no symptoms.
    ours.symptoms.is_empty() == theirs.symptoms.is_empty() && ours.symptoms.iter().all(is_shared)
}
