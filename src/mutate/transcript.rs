//! What the planned sequences and their read-backs would get from the model, to hold a mutant to.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use serde_json::{Map, Value};

use crate::bundle::Bundle;
use crate::contract::{Check, ClaimId};
use crate::judge::{Predictor, Question};
use crate::model::{Model, State, Symbol, pattern};
use crate::plan::reads::{self, Lineage, Touched};
use crate::plan::{Plan, Probe, Sequence, Step};
use crate::source::BadInput;

pub(super) enum Fate {
    Killed(Vec<ClaimId>),
    Crashed,
    Survived,
}

/// A step, or the reads of a read-back, each with a hash of its answers and the claims to blame.
enum Entry {
    Reset,
    Step(Question, u64, ClaimId),
    ReadBack(Vec<(Question, u64, Vec<ClaimId>)>),
}

pub(super) struct Transcript<'b> {
    bundle: &'b Bundle,
    entries: Vec<Entry>,
    /// Where the entries of the first stage end. It reads everything back after each write.
    first_stage: usize,
}

/// A hash of all that `question` may get, and the site and the state of its first outcome.
fn answers(
    predictor: &mut Predictor<'_>,
    state: &State,
    question: &Question,
) -> Result<(u64, Option<usize>, State), BadInput> {
    let predictions = predictor.predict(state, question)?;
    let mut hasher = DefaultHasher::new();
    predictions.iter().for_each(|prediction| prediction.answer.hash(&mut hasher));
    Ok((hasher.finish(), predictions[0].site, predictions[0].state.clone()))
}

impl<'b> Transcript<'b> {
    pub fn of(bundle: &'b Bundle, plan: &Plan) -> Result<Self, BadInput> {
        let mut transcript = Self { bundle, entries: Vec::new(), first_stage: 0 };
        for sequence in plan
            .sequences
            .iter()
            .filter(|s| s.probe <= Probe::Authorization && s.unread != usize::MAX)
        {
            for steps in sequence.steps.split(|step| *step == Step::Reset) {
                transcript.add(sequence, steps)?;
            }
            if sequence.probe == Probe::Successes {
                transcript.first_stage = transcript.entries.len();
            }
        }
        Ok(transcript)
    }

    fn add(&mut self, sequence: &Sequence, steps: &[Step]) -> Result<(), BadInput> {
        let (contract, model) = (&self.bundle.contract, &self.bundle.model);

        let mut predictor = Predictor::new(contract, model);
        let (mut state, mut lineage, mut touched) =
            (model.start.clone(), Lineage::default(), Touched::new());
        let mut ids: Vec<String> = Vec::new();
        self.entries.push(Entry::Reset);
        for (index, ask) in steps.iter().flat_map(Step::asks).enumerate() {
            let question = Question::Call(ask.call.clone());
            let (hash, site, after) = answers(&mut predictor, &state, &question)?;
            let claim =
                site.map_or(contract.claims.blamed_for(Check::Malformed), |site| model.claim(site));
            self.entries.push(Entry::Step(question, hash, claim.clone()));
            touched.extend(lineage.touched_by(&ask.call));
            touched.extend(state.difference(&after).mentions);
            ids.extend(
                touched
                    .iter()
                    .filter(|id| {
                        Symbol::parse(id).is_some_and(|id| id.label() == Some(ask.call.label))
                    })
                    .cloned(),
            );
            state = after;
            let is_last = index + 1 == steps.len();
            if is_last || (index >= sequence.unread && !model.is_read(&ask.call)) {
                let scope = std::mem::take(&mut touched);
                let whole = sequence.thorough || (is_last && sequence.ends_whole);
                let calls = reads::plan(
                    model,
                    &state,
                    &ids.iter().map(String::as_str).collect_vec(),
                    (!whole).then_some(&scope),
                )?;
                let questions = calls
                    .into_iter()
                    .map(Question::Call)
                    .chain((0..model.views.len()).map(Question::View))
                    .collect_vec();
                predictor.prepare(&state, &questions.iter().collect_vec())?;
                let read = |question| {
                    let (hash, site, _) = answers(&mut predictor, &state, &question)?;
                    let own = site.map(|site| model.claim(site));
                    Ok((question, hash, own.into_iter().chain([claim]).dedup().cloned().collect()))
                };
                self.entries.push(Entry::ReadBack(
                    questions.into_iter().map(read).collect::<Result<_, BadInput>>()?,
                ));
            }
        }
        Ok(())
    }

    pub fn fate(&self, mutant: &Model) -> Fate {
        let mut predictor = Predictor::new(&self.bundle.contract, mutant);
        let mut state = mutant.start.clone();
        let mut differs = |entry: &Entry| -> Result<Option<Vec<ClaimId>>, BadInput> {
            match entry {
                Entry::Reset => {
                    state = mutant.start.clone();
                    predictor.keep_only(|known| *known == state);
                }
                Entry::Step(question, expected, claim) => {
                    let (hash, _, after) = answers(&mut predictor, &state, question)?;
                    state = after;
                    return Ok((hash != *expected).then(|| vec![claim.clone()]));
                }
                Entry::ReadBack(reads) => {
                    predictor.prepare(
                        &state,
                        &reads.iter().map(|(question, ..)| question).collect_vec(),
                    )?;
                    for (question, expected, claims) in reads {
                        if answers(&mut predictor, &state, question)?.0 != *expected {
                            return Ok(Some(claims.clone()));
                        }
                    }
                }
            }
            Ok(None)
        };
        match self.entries.iter().find_map(|entry| differs(entry).transpose()) {
            None => Fate::Survived,
            Some(Ok(claims)) => Fate::Killed(claims),
            Some(Err(_)) => Fate::Crashed,
        }
    }

    /// Whether rule number `index` objects to what `mutant` answers in the first stage.
    pub fn breaks_rule(&self, mutant: &Model, index: usize) -> bool {
        let model = &self.bundle.model;
        let mut state = mutant.start.clone();
        let mut objects = |entry: &Entry| -> Result<bool, BadInput> {
            match entry {
                Entry::Reset => state = mutant.start.clone(),
                Entry::Step(Question::Call(call), ..) => state = mutant.effect(&state, call)?.state,
                Entry::Step(..) => {}
                Entry::ReadBack(reads) => {
                    let calls = reads.iter().filter_map(|(question, ..)| {
                        if let Question::Call(call) = question { Some(call) } else { None }
                    });
                    let calls = calls.collect_vec();
                    let mut seen: Map<_, _> = model
                        .operations
                        .keys()
                        .map(|name| (name.to_string(), Value::Array(Vec::new())))
                        .collect();
                    for (call, effects) in calls.iter().zip(mutant.effects(&state, &calls)?) {
                        let body = effects[0]
                            .answer
                            .body
                            .as_ref()
                            .filter(|_| !effects[0].answer.is_refusal());
                        seen[&*call.operation]
                            .as_array_mut()
                            .into_iter()
                            .for_each(|all| all.extend(body.map(pattern::sample)));
                    }
                    return Ok(model
                        .visit(&model.start, |session| session.invariant(index, &seen.into()))?
                        .is_some());
                }
            }
            Ok(false)
        };
        self.entries[..self.first_stage]
            .iter()
            .map_while(|entry| objects(entry).ok())
            .any(|objects| objects)
    }
}
