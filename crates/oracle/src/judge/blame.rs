//! Decides which claim a wrong read-back fails: that of the step before it, or that of the read.

use blindgate_contract::evidence::Oracle;
use blindgate_contract::history::{Exchange, Observation};
use blindgate_contract::pattern::Answer;
use blindgate_contract::step::Ask;
use blindgate_contract::{Check, ClaimId, Response};
use itertools::Itertools;

use super::{Finding, Judge, Question, Specification, shows};
use crate::model::State;

/// A read or a view that fits no possible state.
pub(super) struct Miss {
    /// The claim of the read itself.
    pub own: Option<ClaimId>,
    /// Whether that is the claim of a part of its answer, and the rest is right.
    pub is_part: bool,
    pub oracle: Oracle,
    pub observation: Observation,
    /// How it would show as an answer of its own.
    pub shows: Vec<String>,
    pub expected: String,
    pub observed: String,
}

/// The reads of a read-back that got an answer.
type Answered<'a> = [(&'a Exchange, &'a Response)];

impl Miss {
    fn ask(&self) -> Option<&Ask> {
        if let Observation::Read(ask) = &self.observation { Some(ask) } else { None }
    }
}

impl Judge<'_> {
    /// The step is to blame for a wrong state. A read is, when another process got it right, or
    /// when the state is right in all but what that read's own claim is about.
    pub(super) fn lay_blame(&mut self, misses: Vec<Miss>, answered: &Answered<'_>) {
        let reads = self.verifier.contract.claims.served_by(Check::Reads);
        let is_minor = |miss: &Miss| {
            miss.own.as_ref().is_some_and(|own| Some(own) != reads && self.is_minor(own))
        };
        let (minor, misses): (Vec<_>, Vec<_>) = misses.into_iter().partition(is_minor);
        let is_general = |miss: &&Miss| miss.own.is_none() || miss.own.as_ref() == reads;
        let is_stale = |miss: &&Miss| {
            let is_right = |ask: &Ask| misses.iter().all(|it| it.ask() != Some(ask));
            let mut asks = answered.iter().map(|(it, _)| &it.ask);
            miss.ask().is_some_and(|own| asks.any(|it| it.call == own.call && is_right(it)))
        };
        let step = self.blame.claim.clone();
        let own = |miss: &Miss| miss.own.clone().unwrap_or_else(|| step.clone());
        let each_its_own = || {
            let all = misses.iter().map(|miss| (own(miss), miss));
            all.unique_by(|(claim, _)| claim.clone()).collect_vec()
        };
        let on_the_step = |miss| vec![(step.clone(), miss)];
        let stale = misses.iter().find(is_stale).zip(reads);
        let is_after_minor_read =
            self.is_minor(&step) && self.verifier.contract.is_read(&self.blame.culprit);
        let blamed = match (self.blame.check, stale, misses.iter().find(is_general), misses.first())
        {
            (.., None) => Vec::new(),
            (None | Some(Check::Reset), Some((miss, reads)), ..) => vec![(reads.clone(), miss)],
            (Some(Check::Reset), ..) if !self.could_be_left_over => each_its_own(),
            // A read has changed nothing, so its minor claim must not take in what blocks.
            (None, ..) if is_after_minor_read => each_its_own(),
            (_, _, Some(miss), _) | (Some(_), _, _, Some(miss)) => on_the_step(miss),
            // The model's author has given the claim on `reads` to the reads that speak for the state.
            (None, ..) if reads.is_some() => each_its_own(),
            (None, _, None, Some(first)) => {
                let Finding { claim, spots, shows, .. } =
                    self.finding_of(&step, first, &misses, &minor);
                if self.verifier.known_at(&claim, &spots, &shows).is_some() {
                    on_the_step(first)
                } else if self.shows_the_step_elsewhere(&misses, answered) {
                    each_its_own()
                } else if self.may_be_either(&misses, answered) {
                    vec![(step.clone(), first), (own(first), first)]
                } else {
                    on_the_step(first)
                }
            }
        };
        // Where only a minor claim's reads are wrong, the model still knows the state.
        self.notes.diverged |= !blamed.is_empty();
        let blamed = match blamed.is_empty() {
            true => minor.iter().map(|miss| (own(miss), miss)).collect(),
            false => blamed,
        };
        for (claim, miss) in blamed {
            self.notes.observations.push(miss.observation.clone());
            let finding = self.finding_of(&claim, miss, &misses, &minor);
            self.note(finding);
        }
    }

    /// The finding that blames `miss` on `claim`, where the read-back has these `blocking` and `minor` misses.
    fn finding_of(
        &mut self,
        claim: &ClaimId,
        miss: &Miss,
        blocking: &[Miss],
        minor: &[Miss],
    ) -> Finding {
        let is_of_step = *claim == self.blame.claim;
        let is_own = |it: &&Miss| it.own.as_ref() == Some(claim) || std::ptr::eq(*it, miss);
        let alike = blocking
            .iter()
            .filter(|it| is_of_step || is_own(it))
            .chain(minor.iter().filter(is_own));
        let shown = alike
            .flat_map(|it| it.shows.iter().map(|how| shows::wrong_state(&it.observation, how)));
        let (expected, observed) = (miss.expected.clone(), miss.observed.clone());
        let mut finding =
            self.finding(claim.clone(), miss.oracle, expected, observed, shown.unique().collect());
        // A known finding of such a part belongs to the read, whichever write came before.
        if let Some(ask) = miss.ask().filter(|_| miss.is_part && !is_of_step) {
            (finding.spots, finding.shows) = (self.spots_of(&ask.call), miss.shows.clone());
        }
        if is_of_step && self.blame.check.is_none() && !self.is_minor(claim) {
            let claims = blocking.iter().chain(minor).filter_map(|it| it.own.clone());
            finding.implicates = claims.filter(|it| it != claim).unique().collect();
        }
        finding
    }

    /// What the model allows `ask` in `state`. Nothing, if it cannot answer there.
    fn answers_in(&mut self, state: &State, ask: &Ask) -> Vec<Answer> {
        let predictions =
            self.worlds.specification.predict(state, &Question::Call(ask.call.clone()));
        predictions.iter().flat_map(|all| all.iter().map(|it| it.answer.clone())).collect()
    }

    /// Whether `response` would have been right before the latest step.
    fn is_as_before(&mut self, ask: &Ask, response: &Response) -> bool {
        let (answers, ids) = (self.answers_in(&self.before.clone(), ask), self.ids());
        answers.is_empty()
            || answers.iter().any(|it| it.fits(response, &ids).is_ok_and(|ways| !ways.is_empty()))
    }

    /// Whether another read operation rightly shows what the latest step has changed. A new post that
    /// its own read shows, and the feed lacks, is the feed's fault.
    fn shows_the_step_elsewhere(&mut self, misses: &[Miss], answered: &Answered<'_>) -> bool {
        let wrong = misses.iter().filter_map(Miss::ask).map(|it| &it.call.operation).collect_vec();
        let mut right = answered.iter().filter(|(it, _)| !wrong.contains(&&it.ask.call.operation));
        *self.state() != self.before
            && right.any(|(it, response)| !self.is_as_before(&it.ask, response))
    }

    /// Whether only one claim's reads can show the latest step, and they show it, but wrongly. Nothing then tells a
    /// wrong write from a wrong read, and both claims fail.
    fn may_be_either(&mut self, misses: &[Miss], answered: &Answered<'_>) -> bool {
        let mut wrong =
            answered.iter().filter(|(it, _)| misses.iter().any(|miss| miss.ask() == Some(&it.ask)));
        *self.state() != self.before
            && !self.is_minor(&self.blame.claim)
            && misses.iter().map(|it| &it.own).all_equal()
            && wrong.any(|(it, response)| !self.is_as_before(&it.ask, response))
    }
}
