//! Every course that a card's steps may take, written out, so that a replay needs no model.

use blindgate_base::source::BadInput;
use blindgate_contract::evidence::Course;
use blindgate_contract::history::Observation;
use blindgate_contract::step::Step;
use itertools::Itertools;

use super::{Predictor, Question};
use crate::model::State;
use crate::verifier::Verifier;

const MAX_COURSES: usize = 64;
const MAX_RACERS: usize = 4;

#[derive(Clone)]
struct Future {
    state: State,
    course: Course,
    pending: Vec<Question>,
}

/// The courses, and whether they are all there are. If not, they only serve to learn ids by.
pub fn courses(
    verifier: &Verifier,
    steps: &[Step],
    observations: &[Observation],
) -> Result<(Vec<Course>, bool), BadInput> {
    let model = &verifier.model;
    let mut predictor = Predictor::new(&verifier.contract, model);
    let mut futures =
        vec![Future { state: model.start.clone(), course: Vec::new(), pending: Vec::new() }];
    let mut complete = true;
    let observations = observations.iter().filter_map(|observations| match observations {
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
        for future in landed(&mut predictor, futures)? {
            let orders = (0..group.len()).permutations(group.len());
            for order in orders.take(if complete { usize::MAX } else { 1 }) {
                next.extend(in_order(&mut predictor, &future, &group, &order)?);
            }
            if let (Some(Step::Fault { .. }), [write]) = (step, group.as_slice()) {
                let mut unanswered = future;
                unanswered.course.push(None);
                unanswered.pending.push(write.clone());
                next.push(unanswered);
            }
        }
        for future in &mut next {
            match step {
                Some(Step::Reset) => {
                    (future.state, future.pending) = (model.start.clone(), Vec::new())
                }
                Some(Step::Settle) => future.pending.clear(),
                _ => {}
            }
        }
        futures = Vec::new();
        for future in next {
            let same = |known: &Future| {
                (&known.state, &known.course, &known.pending)
                    == (&future.state, &future.course, &future.pending)
            };
            if !futures.iter().any(same) {
                futures.push(future);
            }
        }
        complete &= futures.len() <= MAX_COURSES;
        futures.truncate(if complete { MAX_COURSES } else { 1 });
    }
    Ok((futures.into_iter().map(|future| future.course).dedup().collect(), complete))
}

/// `futures`, and those in which pending writes have landed by now.
fn landed(
    predictor: &mut Predictor<'_>,
    mut futures: Vec<Future>,
) -> Result<Vec<Future>, BadInput> {
    let mut next = 0;
    while let Some(future) = futures.get(next).cloned().filter(|_| futures.len() <= 2 * MAX_COURSES)
    {
        for at in 0..future.pending.len() {
            let mut rest = future.clone();
            let write = rest.pending.remove(at);
            let predictions = predictor.predict(&future.state, &write)?;
            futures.extend(
                predictions.iter().map(|p| Future { state: p.state.clone(), ..rest.clone() }),
            );
        }
        next += 1;
    }
    Ok(futures)
}

fn in_order(
    predictor: &mut Predictor<'_>,
    from: &Future,
    group: &[Question],
    order: &[usize],
) -> Result<Vec<Future>, BadInput> {
    let first = from.course.len();
    let mut futures = vec![from.clone()];
    futures[0].course.resize(first + group.len(), None);
    for index in order {
        for future in std::mem::take(&mut futures) {
            for prediction in predictor.predict(&future.state, &group[*index])?.iter() {
                let mut future = Future { state: prediction.state.clone(), ..future.clone() };
                future.course[first + index] = Some(prediction.answer.clone());
                futures.push(future);
            }
        }
    }
    Ok(futures)
}
