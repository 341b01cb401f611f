//! Records what the model answers to the planned sequences and their read-backs.
//!
//! Each mutant is then asked the same questions, and is killed by the first answer that the judge
//! would not accept.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::pattern::{self, Answer};
use blindgate_contract::step::{Probe, Step};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::{Check, ClaimId};
use itertools::Itertools;

use crate::judge::{Predictor, Question, Seen, Specification};
use crate::model::{Function, Model, State};
use crate::plan::{Depth, Footprint, Plan, ReadBacks, Sequence};
use crate::verifier::Verifier;

/// How many of the states that `choose` leaves possible are followed.
const MAX_STATES: usize = 500;

/// What became of one mutant. A killed one comes with the claims that get the credit.
pub(super) enum Fate {
    Killed(Vec<ClaimId>),
    Crashed,
    Survived,
}

/// A step with the state after it, or the reads of a read-back. Each question has a hash of its answers,
/// and the claims to blame.
enum Entry {
    Step(Question, u64, ClaimId, State),
    ReadBack(Vec<(Question, u64, Vec<ClaimId>)>),
}

impl Entry {
    fn questions(&self) -> Vec<(&Question, u64, &[ClaimId])> {
        match self {
            Self::Step(question, hash, claim, _) => {
                vec![(question, *hash, std::slice::from_ref(claim))]
            }
            Self::ReadBack(reads) => {
                reads.iter().map(|(it, hash, claims)| (it, *hash, &claims[..])).collect()
            }
        }
    }
}

/// One step of a planned sequence, with the states around it.
pub(super) struct PlannedStep<'b> {
    pub call: &'b Call,
    pub claim: &'b ClaimId,
    pub before: &'b State,
    pub after: &'b State,
    rest: &'b [Entry],
}

/// The original model's answers to the plan, as hashes, in the order of the plan's sequences.
pub(super) struct Baseline<'b> {
    verifier: &'b Verifier,
    sequences: Vec<Vec<Entry>>,
    /// For each operation, the sequences that call it.
    by_operation: HashMap<Arc<str>, Vec<usize>>,
    /// Where the sequences of the `fast` stage end. That stage reads everything back after each
    /// write.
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

/// The model playing the part of an app, from one reset to the next.
struct World<'b> {
    predictor: Predictor<'b>,
    state: State,
    footprint: Footprint,
    ids: Vec<Symbol>,
    /// The claim of the latest step.
    claim: &'b ClaimId,
}

impl World<'_> {
    fn step(&mut self, step: &Step) -> Result<Option<Entry>, BadInput> {
        let Step::Ask(ask) = step else { return Ok(None) };
        let (contract, model) = (self.predictor.contract, self.predictor.model);
        let question = Question::Call(ask.call.clone());
        let (hash, site, after) = answers(&mut self.predictor, &self.state, &question)?;
        self.claim =
            site.map_or(contract.claims.blamed_for(Check::Malformed), |site| model.claim(site));
        self.footprint.add(step, &self.state, &after);
        if ask.call.is_foreseen() || ask.call.is_refusable() {
            self.ids.extend(
                model
                    .effect(&self.state, &ask.call)?
                    .made
                    .into_iter()
                    .filter(|it| !self.ids.contains(it))
                    .collect_vec(),
            );
        }
        self.state = after;
        Ok(Some(Entry::Step(question, hash, self.claim.clone(), self.state.clone())))
    }

    fn read_back(&mut self, verifier: &Verifier, depth: Depth) -> Result<Option<Entry>, BadInput> {
        if depth == Depth::Later {
            return Ok(None);
        }
        let model = &verifier.model;
        let calls = self.footprint.take_reads(verifier, &self.state, &self.ids, depth)?;
        let views = (0..model.views.len()).map(Question::View);
        let questions = calls.into_iter().map(Question::Call).chain(views).collect_vec();
        self.predictor.prepare(&self.state, &questions.iter().collect_vec())?;
        let read = |question| {
            let (hash, site, _) = answers(&mut self.predictor, &self.state, &question)?;
            let own = site.map(|site| model.claim(site));
            Ok((question, hash, own.into_iter().chain([self.claim]).dedup().cloned().collect()))
        };
        let reads = questions.into_iter().map(read).collect::<Result<_, BadInput>>()?;
        Ok(Some(Entry::ReadBack(reads)))
    }
}

impl<'b> Baseline<'b> {
    pub fn of(verifier: &'b Verifier, plan: &Plan) -> Result<Self, BadInput> {
        let mut baseline =
            Self { verifier, sequences: Vec::new(), by_operation: HashMap::new(), first_stage: 0 };
        let is_foreseen =
            |it: &&Sequence| it.probe <= Probe::Authorization && it.read_backs != ReadBacks::Never;
        for sequence in plan.sequences.iter().filter(is_foreseen) {
            let mut first = 0;
            for side in sequence.steps.split(|step| *step == Step::Reset) {
                baseline.add(sequence, first..first + side.len())?;
                first += side.len() + 1;
            }
            if sequence.probe == Probe::Successes {
                baseline.first_stage = baseline.sequences.len();
            }
        }
        Ok(baseline)
    }

    /// Adds the steps from one reset to the next. The read-back of the reset itself is left out, so
    /// that every difference has a step to blame.
    fn add(&mut self, sequence: &Sequence, side: Range<usize>) -> Result<(), BadInput> {
        let (contract, model) = (&self.verifier.contract, &self.verifier.model);
        let mut world = World {
            predictor: Predictor::new(contract, model),
            state: model.start.clone(),
            footprint: Footprint::of(sequence),
            ids: model.seeded.clone(),
            claim: contract.claims.blamed_for(Check::Reset),
        };
        let mut entries = Vec::new();
        for index in side {
            let depth = sequence.depth_after_step(index, self.verifier, &world.state);
            entries.extend(world.step(&sequence.steps[index])?);
            entries.extend(world.read_back(self.verifier, depth)?);
        }
        entries.extend(world.read_back(self.verifier, sequence.depth_at_end(&world.footprint))?);
        let operation = |(question, ..): (&Question, _, _)| {
            if let Question::Call(call) = question { Some(call.operation.clone()) } else { None }
        };
        for operation in entries.iter().flat_map(Entry::questions).filter_map(operation).unique() {
            self.by_operation.entry(operation).or_default().push(self.sequences.len());
        }
        self.sequences.push(entries);
        Ok(())
    }

    /// Each step of the plan.
    pub fn steps(&self) -> impl Iterator<Item = PlannedStep<'_>> {
        self.sequences.iter().flat_map(|entries| {
            let mut state = &self.verifier.model.start;
            entries.iter().enumerate().filter_map(move |(index, entry)| match entry {
                Entry::Step(Question::Call(call), _, claim, after) => Some(PlannedStep {
                    call,
                    claim,
                    before: std::mem::replace(&mut state, after),
                    after,
                    rest: &entries[index + 1..],
                }),
                _ => None,
            })
        })
    }

    /// Whether the rest of its sequence would show that `step` has left the `wrong` state.
    pub fn notices(&self, step: &PlannedStep<'_>, wrong: &State) -> bool {
        self.objection(&self.verifier.model, (step.after, wrong), step.rest)
            .map_or(true, |it| it.is_some())
    }

    /// Plays the transcript on `mutant`, up to the first answer that is not allowed, or an error. If it
    /// is known which functions are `changed`, only the sequences that call those are played.
    pub fn fate(&self, mutant: &Model, changed: Option<&[Function]>) -> Fate {
        let model = &self.verifier.model;
        let name = |it: &Function| {
            if let Function::Operation(index) = it {
                Some(model.operations.get_index(*index)?.0)
            } else {
                None
            }
        };
        let changed = changed.and_then(|all| all.iter().map(name).collect::<Option<Vec<_>>>());
        let due = match &changed {
            Some(names) => names
                .iter()
                .filter_map(|it| self.by_operation.get(*it))
                .kmerge()
                .dedup()
                .copied()
                .collect_vec(),
            None => (0..self.sequences.len()).collect(),
        };
        let judge = |entries| match self.differs(mutant, changed.as_deref(), entries)? {
            true => self.objection(mutant, (&model.start, &mutant.start), entries),
            false => Ok(None),
        };
        match due.into_iter().find_map(|index| judge(&self.sequences[index]).transpose()) {
            None => Fate::Survived,
            Some(Ok(claims)) => Fate::Killed(claims),
            Some(Err(_)) => Fate::Crashed,
        }
    }

    /// Whether `mutant` gives any other answers to one sequence. This is quick, as it needs only hashes.
    fn differs(
        &self,
        mutant: &Model,
        changed: Option<&[&Arc<str>]>,
        entries: &[Entry],
    ) -> Result<bool, BadInput> {
        let mut predictor = Predictor::new(&self.verifier.contract, mutant);
        let (mut state, mut right) = (mutant.start.clone(), &self.verifier.model.start);
        for entry in entries {
            // In the right state, a function that is not changed does what it did.
            let is_changed = |question: &Question| {
                changed.is_none_or(|all| matches!(question, Question::Call(call) if all.contains(&&call.operation)))
            };
            let is_in_step = state == *right;
            let questions = entry
                .questions()
                .into_iter()
                .filter(|(it, ..)| !is_in_step || is_changed(it))
                .collect_vec();
            if let Entry::Step(.., after) = entry {
                right = after;
            }
            if questions.is_empty() && is_in_step {
                state = right.clone();
            }
            predictor
                .prepare(&state, &questions.iter().map(|(question, ..)| *question).collect_vec())?;
            for (question, expected, _) in questions {
                let (hash, _, after) = answers(&mut predictor, &state, question)?;
                if hash != expected {
                    return Ok(true);
                }
                state = after;
            }
        }
        Ok(false)
    }

    /// The claims of the first answer of `mutant` that the model does not allow. Another answer is not
    /// enough: `one_of` and `choose` may allow it too.
    fn objection(
        &self,
        mutant: &Model,
        (right, own): (&State, &State),
        entries: &[Entry],
    ) -> Result<Option<Vec<ClaimId>>, BadInput> {
        let Verifier { contract, model, .. } = self.verifier;
        let (mut judge, mut app) =
            (Predictor::new(contract, model), Predictor::new(contract, mutant));
        let (mut possible, mut state) = (vec![right.clone()], own.clone());
        for (question, _, claims) in entries.iter().flat_map(Entry::questions) {
            let allowed: Vec<_> =
                possible.iter().map(|it| judge.predict(it, question)).try_collect()?;
            let allowed = || allowed.iter().flat_map(|all| all.iter());
            let given = app.predict(&state, question)?;
            if !given.iter().all(|it| allowed().any(|own| own.answer.covers(&it.answer))) {
                return Ok(Some(claims.to_vec()));
            }
            let fitting = allowed().filter(|own| own.answer.covers(&given[0].answer));
            possible = fitting.map(|own| own.state.clone()).unique().take(MAX_STATES).collect();
            state = given[0].state.clone();
        }
        Ok(None)
    }

    /// Whether invariant number `index` objects to what `mutant` answers in the `fast` stage.
    pub fn breaks_rule(&self, mutant: &Model, index: usize) -> bool {
        let model = &self.verifier.model;
        let objects = |state: &mut State, entry: &Entry| -> Result<bool, BadInput> {
            match entry {
                Entry::Step(Question::Call(call), ..) => *state = mutant.effect(state, call)?.state,
                Entry::Step(..) => {}
                Entry::ReadBack(reads) => {
                    let calls = reads.iter().filter_map(|(question, ..)| {
                        if let Question::Call(call) = question { Some(call) } else { None }
                    });
                    let calls = calls.collect_vec();
                    let mut seen = Seen::new(model);
                    for (call, effects) in calls.iter().zip(mutant.effects(state, &calls)?) {
                        let Answer { statuses, body, .. } = &effects[0].answer;
                        seen.add(call, statuses[0], body.as_ref().map(pattern::sample));
                    }
                    return Ok(model
                        .visit(&model.start, |session| session.invariant(index, &seen.into()))?
                        .is_some());
                }
            }
            Ok(false)
        };
        let in_sequence = |entries: &Vec<Entry>| {
            entries
                .iter()
                .scan(mutant.start.clone(), |state, it| objects(state, it).ok())
                .any(|it| it)
        };
        self.sequences[..self.first_stage].iter().any(in_sequence)
    }
}
