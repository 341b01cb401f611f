//! Gives the credit and the blame for the parts of an answer that `serves` marks.

use blindgate_base::source::BadInput;
use blindgate_contract::pattern::{Answer, Ids};
use blindgate_contract::{ClaimId, Response};

use super::{Event, Fit, Judge, Question, Specification};

impl Judge<'_> {
    /// The claims that parts of every allowed answer to `question` serve.
    pub(super) fn parts_of(&mut self, question: &Question) -> Result<Vec<ClaimId>, BadInput> {
        if !self.verifier.model.has_parts {
            return Ok(Vec::new());
        }
        let state = self.state().clone();
        let predictions = self.worlds.specification.predict(&state, question)?;
        let mut claims = predictions.first().map(|it| it.answer.claims()).unwrap_or_default();
        claims.retain(|claim| {
            predictions.iter().skip(1).all(|it| it.answer.claims().contains(claim))
        });
        Ok(claims
            .into_iter()
            .filter_map(|it| self.verifier.contract.claims.named(it).ok())
            .collect())
    }

    /// Takes in `events` that fit no order, if they do apart from the reads and the parts of minor claims. What does not
    /// block must neither end the play nor be blamed on a race.
    pub(super) fn fits_but_for_minor_claims(
        &mut self,
        events: &[Event<'_, Question>],
    ) -> Result<bool, BadInput> {
        let minor = self.verifier.contract.claims.iter().filter(|it| !it.severity.blocks());
        self.worlds.specification.waived = minor.map(|it| it.id.as_ref()).collect();
        if self.worlds.specification.waived.is_empty() {
            return Ok(false);
        }
        let fit = self.observe(events);
        self.worlds.specification.waived.clear();
        Ok(matches!(fit?, Fit::Yes { .. }))
    }

    /// The claim to blame, if `response` misses an `allowed` answer only in such parts.
    pub(super) fn wrong_part(
        &self,
        allowed: &[(Answer, Ids)],
        response: &Response,
    ) -> Option<ClaimId> {
        let wrong = allowed.iter().find_map(|(answer, ids)| {
            answer.wrong_part(|it| it.fits(response, ids).is_ok_and(|ways| !ways.is_empty()))
        });
        self.verifier.contract.claims.named(wrong?).ok()
    }
}
