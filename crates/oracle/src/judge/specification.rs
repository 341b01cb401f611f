//! The one thing that the search for an order asks of an oracle.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use blindgate_base::source::BadInput;
use blindgate_contract::Response;
use blindgate_contract::pattern::OverBudget;
use blindgate_contract::pattern::{Answer, Ids};

/// Says which answers a question may get in a state, and what state follows each.
///
/// The model is one specification, and the courses that a card carries are another. The search in
/// `worlds.rs` does the rest for both: orders of racing requests, ids, and unanswered writes.
pub trait Specification {
    type State: Clone + Eq + Hash;
    type Question: Clone;

    /// The states that the app may be in after a reset. There is at least one.
    fn start(&self) -> Vec<Self::State>;

    /// Every outcome that `question` may have in `state`.
    fn predict(
        &mut self,
        state: &Self::State,
        question: &Self::Question,
    ) -> Result<Rc<[Prediction<Self::State>]>, BadInput>;

    /// Every way in which `response` is the predicted answer, as the ids known afterwards.
    fn fits(
        &mut self,
        _question: &Self::Question,
        prediction: &Prediction<Self::State>,
        response: &Response,
        ids: &Ids,
    ) -> Result<Vec<Ids>, OverBudget> {
        prediction.answer.fits(response, ids)
    }

    /// Whether `question` leaves the state alone, whatever the state.
    fn is_read(&self, question: &Self::Question) -> bool;

    /// Whether two writes are the same request, as a write and its retry are.
    fn is_same_write(&self, _one: &Self::Question, _other: &Self::Question) -> bool {
        false
    }

    /// A hash that is equal for two states that the app could not tell apart, given the ids that it
    /// has chosen in each. Of such states the search keeps one.
    fn fingerprint(&self, state: &Self::State, ids: &Ids) -> u64 {
        let mut hasher = DefaultHasher::new();
        (state, ids).hash(&mut hasher);
        hasher.finish()
    }

    /// A hint that these questions are about to be asked, for a specification that is quicker in bulk.
    fn prepare(
        &mut self,
        _state: &Self::State,
        _questions: &[&Self::Question],
    ) -> Result<(), BadInput> {
        Ok(())
    }

    /// A hint that only the states that are `is_live` will be asked about again.
    fn keep_only(&mut self, _is_live: impl Fn(&Self::State) -> bool) {}
}

/// One allowed outcome of a question.
#[derive(Debug)]
pub struct Prediction<State> {
    /// The `expect` of the model that gives the answer. None where no model does.
    pub site: Option<usize>,
    pub answer: Answer,
    /// The state after the answer.
    pub state: State,
}
