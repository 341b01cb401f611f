//! Records what the model answers to the planned sequences and their read-backs.
//!
//! Each mutant is then asked the same questions, and is killed by the first answer that the judge
//! would not accept.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use blindgate_base::source::BadInput;
use blindgate_contract::call::Symbol;
use blindgate_contract::pattern::{self, Answer};
use blindgate_contract::step::{Probe, Step};
use blindgate_contract::{Check, ClaimId};
use itertools::Itertools;

use crate::judge::{Predictor, Question, Seen, Specification};
use crate::model::{Model, State};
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

/// A step, or the reads of a read-back, each with a hash of its answers and the claims to blame.
enum Entry {
    Reset,
    Step(Question, u64, ClaimId),
    ReadBack(Vec<(Question, u64, Vec<ClaimId>)>),
}

impl Entry {
    fn questions(&self) -> Vec<(&Question, u64, &[ClaimId])> {
        match self {
            Self::Reset => Vec::new(),
            Self::Step(question, hash, claim) => {
                vec![(question, *hash, std::slice::from_ref(claim))]
            }
            Self::ReadBack(reads) => {
                reads.iter().map(|(it, hash, claims)| (it, *hash, &claims[..])).collect()
            }
        }
    }
}

/// The original model's answers to the plan, as hashes, in the order of the plan's sequences.
pub(super) struct Baseline<'b> {
    verifier: &'b Verifier,
    entries: Vec<Entry>,
    /// Where the entries of the `fast` stage end. That stage reads everything back after each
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
    ids: BTreeSet<String>,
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
        let is_new =
            |id: &&String| Symbol::parse(id).is_some_and(|id| id.label() == Some(ask.call.label));
        self.ids.extend(self.footprint.unread.iter().flatten().filter(is_new).cloned());
        self.state = after;
        Ok(Some(Entry::Step(question, hash, self.claim.clone())))
    }

    fn read_back(&mut self, verifier: &Verifier, depth: Depth) -> Result<Option<Entry>, BadInput> {
        if depth == Depth::Later {
            return Ok(None);
        }
        let (model, ids) = (&verifier.model, self.ids.iter().map(String::as_str).collect_vec());
        let calls = self.footprint.take_reads(verifier, &self.state, &ids, depth)?;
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
        let mut baseline = Self { verifier, entries: Vec::new(), first_stage: 0 };
        let is_foreseen =
            |it: &&Sequence| it.probe <= Probe::Authorization && it.read_backs != ReadBacks::Never;
        for sequence in plan.sequences.iter().filter(is_foreseen) {
            let mut first = 0;
            for side in sequence.steps.split(|step| *step == Step::Reset) {
                baseline.add(sequence, first..first + side.len())?;
                first += side.len() + 1;
            }
            if sequence.probe == Probe::Successes {
                baseline.first_stage = baseline.entries.len();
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
            ids: BTreeSet::new(),
            claim: contract.claims.blamed_for(Check::Reset),
        };
        self.entries.push(Entry::Reset);
        for index in side {
            self.entries.extend(world.step(&sequence.steps[index])?);
            let depth = sequence.depth_after_step(index, model);
            self.entries.extend(world.read_back(self.verifier, depth)?);
        }
        self.entries
            .extend(world.read_back(self.verifier, sequence.depth_at_end(&world.footprint))?);
        Ok(())
    }

    /// Plays the transcript on `mutant`, up to the first answer that is not allowed, or an error.
    pub fn fate(&self, mutant: &Model) -> Fate {
        let judge = |entries| match self.differs(mutant, entries)? {
            true => self.objection(mutant, entries),
            false => Ok(None),
        };
        let mut sequences = self.entries.split(|entry| matches!(entry, Entry::Reset));
        match sequences.find_map(|entries| judge(entries).transpose()) {
            None => Fate::Survived,
            Some(Ok(claims)) => Fate::Killed(claims),
            Some(Err(_)) => Fate::Crashed,
        }
    }

    /// Whether `mutant` gives any other answers to one sequence. This is quick, as it needs only hashes.
    fn differs(&self, mutant: &Model, entries: &[Entry]) -> Result<bool, BadInput> {
        let mut predictor = Predictor::new(&self.verifier.contract, mutant);
        let mut state = mutant.start.clone();
        for entry in entries {
            let questions = entry.questions();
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
        entries: &[Entry],
    ) -> Result<Option<Vec<ClaimId>>, BadInput> {
        let Verifier { contract, model, .. } = self.verifier;
        let (mut judge, mut app) =
            (Predictor::new(contract, model), Predictor::new(contract, mutant));
        let (mut possible, mut state) = (vec![model.start.clone()], mutant.start.clone());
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
                    let mut seen = Seen::new(model);
                    for (call, effects) in calls.iter().zip(mutant.effects(&state, &calls)?) {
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
        self.entries[..self.first_stage]
            .iter()
            .map_while(|entry| objects(entry).ok())
            .any(|objects| objects)
    }
}
