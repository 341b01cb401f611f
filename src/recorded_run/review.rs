//! This module decides when the independent reviewer is asked, and applies its answer to the run's
//! outcome.

use blindgate_base::failure::{Failure, Halt};
use blindgate_base::text::clip;
use blindgate_contract::evidence::{ReviewAnswer, Verdict};
use blindgate_contract::step::Stage;
use blindgate_engine::Outcome;
use blindgate_ledger::git::Change;
use blindgate_ledger::policy::{History, Start};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use crate::review;

/// The review that a round will need if its tests pass.
pub struct DueReview {
    from: Option<String>,
    diff: Vec<u8>,
    is_overruled: bool,
    knows_builder: bool,
}

impl DueReview {
    /// Prepares the review, if this round has one. Call it before the start is recorded, so that a
    /// refusal spends no round.
    pub async fn of(
        verifier: &Verifier,
        history: &History,
        change: &Change,
        proposed: &Start,
    ) -> Result<Option<Self>, Failure> {
        let Some(reviewer) = verifier.reviewer.as_ref().filter(|_| proposed.stage == Stage::System)
        else {
            return Ok(None);
        };
        let earlier =
            history.in_series(&change.series).filter(|it| !history.is_merged(&it.start.series));
        let declared = earlier.flat_map(|it| &it.start.declared).chain(&proposed.declared);
        let models =
            declared.flat_map(|it| &it.model).flat_map(|all| all.split([';', ','])).collect_vec();
        if let Some(model) = models.iter().find(|it| review::is_same_model(it, &reviewer.model)) {
            return Err(Failure::Stopped(format!(
                "the builder declared the model {}, which is also the reviewer. The verifier's \
                 owner must name another in review.yaml",
                clip(model.trim(), 200)
            )));
        }
        // A builder who moves the base onto its own work would hide that work from the reviewer.
        let has_passed =
            proposed.observed.base.as_ref().is_some_and(|it| history.passed_final(it).is_some());
        let from = change.merge_base().await.filter(|_| change.is_base_fixed || has_passed);
        let diff = change.whole(from.as_deref(), reviewer.max_diff_bytes() + 1).await?;
        let is_overruled = history.is_review_void(&change.built);
        Ok(Some(Self { from, diff, is_overruled, knows_builder: !models.is_empty() }))
    }

    pub async fn carry_out(self, verifier: &Verifier, key: Option<&str>, outcome: &mut Outcome) {
        let Outcome { evidence, private } = outcome;
        let passed = evidence.gate.verdict == Verdict::Pass;
        let Some(reviewer) = verifier.reviewer.as_ref().filter(|_| passed) else { return };
        if self.is_overruled {
            return evidence
                .not_checked
                .push("the review, which the owner voided for this tree".into());
        }
        if !self.knows_builder {
            evidence.not_checked.push(
                "that the reviewer is another model than the builder, which declared none".into(),
            );
        }
        let reviewed =
            review::run(reviewer, &verifier.contract, (self.from, &self.diff), key).await;
        let objections =
            reviewed.review.concerns().filter(|it| it.answer == ReviewAnswer::Violated);
        let blocking =
            objections.filter(|it| verifier.contract.claims.severity(&it.claim).blocks());
        private.symptoms.extend(blocking.map(|it| (it.claim.clone(), "the review".to_owned())));
        private.review_prompt = Some(reviewed.prompt);
        evidence.add_review(reviewed.review);
        if let Some(why) = reviewed.breakdown {
            evidence.gate.verdict = Verdict::NoVerdict;
            evidence.gate.reason = "the reviewer gave no usable answer".to_owned();
            private.breakdown = Some(Halt::Machine(format!("the reviewer: {why}")));
        }
    }
}
