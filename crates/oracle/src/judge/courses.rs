//! Writes out every course that a card's steps may take, so that a replay needs no model.
//!
//! A course is one allowed answer for each request. A race of two purchases of the last seat has two
//! courses: 201 and 409, or 409 and 201.

use std::rc::Rc;

use blindgate_base::source::BadInput;
use blindgate_contract::evidence::Course;
use blindgate_contract::history::Observation;
use blindgate_contract::step::Step;
use itertools::Itertools;

use super::{Prediction, Predictor, Question, Specification};
use crate::model::State;
use crate::verifier::Verifier;

const MAX_COURSES: usize = 64;
const MAX_RACERS: usize = 4;

/// A card's courses as a specification.
///
/// A state is the index of the course that the app follows. A question is a place in the courses: the
/// number of requests and observations before it.
pub struct Courses<'a>(pub &'a [Course]);

impl Specification for Courses<'_> {
    type State = usize;
    type Question = usize;

    /// A card without courses gets one that allows nothing.
    fn start(&self) -> Vec<usize> {
        (0..self.0.len().max(1)).collect()
    }

    fn predict(
        &mut self,
        course: &usize,
        place: &usize,
    ) -> Result<Rc<[Prediction<usize>]>, BadInput> {
        let answer = self.0.get(*course).and_then(|answers| answers.get(*place)?.clone());
        Ok(answer
            .map(|answer| Prediction { site: None, answer, state: *course })
            .into_iter()
            .collect())
    }

    /// Each course has settled which writes land, so no answer leads from one course to another.
    fn is_read(&self, _: &usize) -> bool {
        true
    }
}

/// A course while it is being written, with the model's state and the unanswered writes.
#[derive(Clone)]
struct Draft {
    state: State,
    course: Course,
    pending: Vec<Question>,
}

/// The courses of `steps` and the `observations` after them, and whether those are all that there
/// are. If they are not, they only serve to learn ids by.
pub fn of_steps(
    verifier: &Verifier,
    steps: &[Step],
    observations: &[Observation],
) -> Result<(Vec<Course>, bool), BadInput> {
    let model = &verifier.model;
    let mut predictor = Predictor::new(&verifier.contract, model);
    let mut drafts =
        vec![Draft { state: model.start.clone(), course: Vec::new(), pending: Vec::new() }];
    let mut complete = true;
    let observations = observations.iter().filter_map(|observation| match observation {
        Observation::Read(ask) => Some(Question::Call(ask.call.clone())),
        Observation::View { name, .. } => {
            model.views.iter().position(|view| view.name == *name).map(Question::View)
        }
    });
    let questions =
        |step: &Step| step.asks().iter().map(|ask| Question::Call(ask.call.clone())).collect_vec();
    let groups = steps.iter().map(|step| (Some(step), questions(step)));
    for (step, group) in groups.chain(observations.map(|question| (None, vec![question]))) {
        complete &= group.len() <= MAX_RACERS;
        let mut next = Vec::new();
        for draft in landed(&mut predictor, drafts)? {
            let orders = (0..group.len()).permutations(group.len());
            for (_, order) in orders.enumerate().take_while(|(index, _)| complete || *index == 0) {
                next.extend(in_order(&mut predictor, &draft, &group, &order)?);
            }
            if let (Some(Step::Fault { .. }), [write]) = (step, group.as_slice()) {
                let mut unanswered = draft;
                unanswered.course.push(None);
                unanswered.pending.push(write.clone());
                next.push(unanswered);
            }
        }
        for draft in &mut next {
            match step {
                Some(Step::Reset) => {
                    (draft.state, draft.pending) = (model.start.clone(), Vec::new())
                }
                Some(Step::Settle) => draft.pending.clear(),
                _ => {}
            }
        }
        drafts = Vec::new();
        for draft in next {
            let same = |known: &Draft| {
                (&known.state, &known.course, &known.pending)
                    == (&draft.state, &draft.course, &draft.pending)
            };
            if !drafts.iter().any(same) {
                drafts.push(draft);
            }
        }
        complete &= drafts.len() <= MAX_COURSES;
        drafts.truncate(if complete { MAX_COURSES } else { 1 });
    }
    Ok((drafts.into_iter().map(|draft| draft.course).dedup().collect(), complete))
}

/// `drafts`, and those in which pending writes have landed by now.
fn landed(predictor: &mut Predictor<'_>, mut drafts: Vec<Draft>) -> Result<Vec<Draft>, BadInput> {
    let mut next = 0;
    while let Some(draft) = drafts.get(next).cloned().filter(|_| drafts.len() <= 2 * MAX_COURSES) {
        for at in 0..draft.pending.len() {
            let mut rest = draft.clone();
            let write = rest.pending.remove(at);
            let predictions = predictor.predict(&draft.state, &write)?;
            drafts.extend(
                predictions.iter().map(|p| Draft { state: p.state.clone(), ..rest.clone() }),
            );
        }
        next += 1;
    }
    Ok(drafts)
}

fn in_order(
    predictor: &mut Predictor<'_>,
    from: &Draft,
    group: &[Question],
    order: &[usize],
) -> Result<Vec<Draft>, BadInput> {
    let first = from.course.len();
    let mut drafts = vec![from.clone()];
    drafts[0].course.resize(first + group.len(), None);
    for index in order {
        for draft in std::mem::take(&mut drafts) {
            for prediction in predictor.predict(&draft.state, &group[*index])?.iter() {
                let mut draft = Draft { state: prediction.state.clone(), ..draft.clone() };
                draft.course[first + index] = Some(prediction.answer.clone());
                drafts.push(draft);
            }
        }
    }
    Ok(drafts)
}
