//! The model as a specification: what it and the contract allow as the answer to a question.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Demand, RequestEdit};
use blindgate_contract::pattern::{Answer, Ids, OverBudget};
use blindgate_contract::{Contract, Location, Response};
use itertools::Itertools;

use super::shows;
use super::specification::{Prediction, Specification};
use crate::model::{Model, State};
use crate::verifier::Known;

/// Something that the model can predict the answer to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    Call(Call),
    /// The rows of the model's view with this index, as if a 200 had brought them.
    View(usize),
}

/// The outcomes of each question that has been asked in one state.
type Predictions = HashMap<Question, Rc<[Prediction<State>]>>;

/// Asks the model, and remembers its predictions for the states that are still possible.
pub struct Predictor<'b> {
    pub contract: &'b Contract,
    pub model: &'b Model,
    known: HashMap<State, Predictions>,
    /// The known findings, by their place in `known.yaml`, whose wrong fields an answer may have.
    pub(super) tolerated: Vec<(usize, &'b Known)>,
    /// Those that an answer has needed.
    pub(super) needed: Vec<usize>,
    /// The claims whose reads, and whose parts of an answer, may be wrong.
    pub(super) waived: Vec<&'b str>,
}

/// Whether `call` is malformed in its path, which a router may refuse in its own way.
pub fn breaks_path(contract: &Contract, call: &Call) -> bool {
    let Some(RequestEdit::Set(key, _)) = call.edit() else { return false };
    let input =
        contract.api.operations.get(&*call.operation).and_then(|operation| operation.input(key));
    input.is_some_and(|input| input.location == Location::Path)
}

impl<'b> Predictor<'b> {
    pub fn new(contract: &'b Contract, model: &'b Model) -> Self {
        Self {
            contract,
            model,
            known: HashMap::new(),
            tolerated: Vec::new(),
            needed: Vec::new(),
            waived: Vec::new(),
        }
    }
}

impl Specification for Predictor<'_> {
    type State = State;
    type Question = Question;

    fn start(&self) -> Vec<State> {
        vec![self.model.start.clone()]
    }

    fn fits(
        &mut self,
        question: &Question,
        Prediction { site, answer, .. }: &Prediction<State>,
        response: &Response,
        ids: &Ids,
    ) -> Result<Vec<Ids>, OverBudget> {
        if self.is_read(question)
            && site.is_some_and(|it| self.waived.contains(&self.model.claim(it).as_ref()))
        {
            return Ok(vec![ids.clone()]);
        }
        let lenient = (!self.waived.is_empty()).then(|| answer.without_parts(&self.waived));
        let answer = lenient.as_ref().unwrap_or(answer);
        let ways = answer.fits(response, ids)?;
        let (Question::Call(call), Some(site)) = (question, *site) else { return Ok(ways) };
        let entries = self.tolerated.iter().filter(|(_, it)| {
            (&it.spot.operation, it.spot.site) == (&call.operation, Some(site))
                && (it.claim == *self.model.claim(site)
                    || answer.claims().contains(&it.claim.as_ref()))
        });
        if !ways.is_empty() || entries.clone().next().is_none() {
            return Ok(ways);
        }
        let (places, loose) = answer.loosened(response, ids);
        let entry = |place: &String| {
            let shown = shows::wrong_field(response.status, place);
            entries.clone().find(|(_, it)| it.shows.contains(&shown)).map(|(index, _)| *index)
        };
        let Some(needed) = places.iter().map(entry).collect::<Option<Vec<_>>>() else {
            return Ok(ways);
        };
        let ways = loose.fits(response, ids)?;
        self.needed.extend(needed.into_iter().filter(|_| !ways.is_empty()));
        Ok(ways)
    }

    fn is_same_write(&self, one: &Question, other: &Question) -> bool {
        matches!((one, other), (Question::Call(one), Question::Call(other)) if one.labelled(0) == other.labelled(0))
    }

    fn fingerprint(&self, state: &State, ids: &Ids) -> u64 {
        state.fingerprint(ids)
    }

    fn is_read(&self, question: &Question) -> bool {
        match question {
            Question::Call(call) => self.model.is_read(call),
            Question::View(_) => true,
        }
    }

    fn keep_only(&mut self, is_live: impl Fn(&State) -> bool) {
        self.known.retain(|state, _| is_live(state));
    }

    fn predict(
        &mut self,
        state: &State,
        question: &Question,
    ) -> Result<Rc<[Prediction<State>]>, BadInput> {
        self.prepare(state, &[question])?;
        Ok(self.known[state][question].clone())
    }

    /// Works out many predictions at once, which loads the state into the model only once.
    fn prepare(&mut self, state: &State, questions: &[&Question]) -> Result<(), BadInput> {
        let (contract, model) = (self.contract, self.model);
        let known = self.known.entry(state.clone()).or_default();
        let new = questions
            .iter()
            .filter(|question| !known.contains_key(question))
            .unique()
            .collect_vec();
        if new.is_empty() {
            return Ok(());
        }
        model.visit(state, |session| {
            let unchanged = |site, answer| vec![Prediction { site, answer, state: state.clone() }];
            let plain = |statuses: Range<u16>| unchanged(None, Answer::new(statuses, None));
            for question in new {
                let predictions = match question {
                    Question::View(index) => {
                        unchanged(None, Answer::new([200], Some(session.rows(*index)?)))
                    }
                    Question::Call(call) => match call.demand() {
                        Some(Demand::NoCrash | Demand::Conformance) => plain(200..500),
                        Some(Demand::Absence) => plain(404..405),
                        Some(Demand::Rejection) => plain(400..500),
                        // A redirect leads to a login page.
                        Some(Demand::NoEntry) => plain(300..500),
                        // The laws judge it, and not the model.
                        Some(Demand::Entry | Demand::Lawful | Demand::Exploratory) => {
                            plain(100..600)
                        }
                        Some(Demand::Refusal) => match session.refusal(call)? {
                            Some((site, answer)) => unchanged(Some(site), answer),
                            None => unchanged(None, malformed(contract, call)),
                        },
                        demand @ (None
                        | Some(
                            Demand::NoDifference | Demand::MayBeRefused | Demand::MayBeUnknown,
                        )) => {
                            let effects = session.effects(state, call)?.into_iter();
                            let refusal = match demand {
                                Some(Demand::MayBeRefused) => plain(400..500),
                                Some(Demand::MayBeUnknown) => plain(404..405),
                                _ => Vec::new(),
                            };
                            effects
                                .map(|e| Prediction {
                                    site: Some(e.site),
                                    answer: e.answer,
                                    state: e.state,
                                })
                                .chain(refusal)
                                .collect()
                        }
                    },
                };
                known.insert((*question).clone(), predictions.into());
            }
            Ok(())
        })
    }
}

/// The answer that the contract demands to a malformed request.
fn malformed(contract: &Contract, call: &Call) -> Answer {
    let rule = &contract.deployment.malformed;
    match rule.status {
        None => Answer::new(400..500, None),
        Some(status) if breaks_path(contract, call) => Answer::new([status, 404], None),
        Some(status) => Answer::new([status], rule.body.clone()),
    }
}
