//! A sequence is the unit of a plan: it is played from a reset, and judged as a whole.

use std::sync::{Arc, Mutex};

use blindgate_base::random::Seed;
use blindgate_contract::call::Call;
use blindgate_contract::step::{Probe, Step};

use super::related::Names;
use crate::infer::Ending;
use crate::infer::compare::Answers;

type Rehearsed = (Vec<Vec<Step>>, Vec<Ending>);

/// The steps from one reset to the next, and how much is read back between them.
#[derive(Clone, Debug)]
pub struct Sequence {
    pub probe: Probe,
    pub topic: Topic,
    pub seed: Seed,
    pub steps: Vec<Step>,
    pub read_backs: ReadBacks,
    /// Whether everything is read back at the end.
    pub ends_whole: bool,
    /// Whether everything is read back after the reset and after each write.
    pub thorough: bool,
    /// Whether it holds many cases. A write that should change nothing is then read back only with the
    /// next one that does.
    pub is_batch: bool,
    /// Whether it only stands for the sequences about the operation of its one step, which has no model. Those
    /// are written once the app has shown how that operation succeeds.
    pub is_open: bool,
    /// For a race or a fault without a model, its latest rehearsals and how they ended. Copies of the sequence share them.
    pub rehearsed: Arc<Mutex<Option<Rehearsed>>>,
    /// Whether it is one of those rehearsals.
    pub is_rehearsal: bool,
    /// Whether the reads after a fault come at once. A wrong state then only asks for a play that waits.
    pub skips_settling: bool,
    /// Steps that the reference app has just played, with its answers.
    pub reference: Option<Arc<(Vec<Step>, Answers)>>,
    /// The relation whose two sides stand around a [`Step::Reset`].
    pub relation: Option<usize>,
    /// In a large model, the operations to which the read-back of a step is confined.
    pub related: Option<Arc<Names>>,
}

/// The kind of bug that a sequence looks for, where its probe has several. Each is named after its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    General,
    Bystanders,
    Targets,
    Arrangements,
    Lists,
    Extremes,
}

/// Which steps of a sequence are followed by a read-back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadBacks {
    /// The step with this index, and all after it. Other sequences check the steps before it.
    From(usize),
    /// No step, nor the end. The model cannot know the state that these steps leave, as after a
    /// request to an operation that it lacks.
    Never,
}

impl ReadBacks {
    /// Only the last of `steps` steps.
    pub fn last_of(steps: usize) -> Self {
        Self::From(steps.saturating_sub(1))
    }

    /// Whether the step with this index is read back.
    pub fn covers(self, index: usize) -> bool {
        matches!(self, Self::From(first) if first <= index)
    }

    /// Moves the first read-back, if there is one.
    pub fn map(self, new: impl FnOnce(usize) -> usize) -> Self {
        match self {
            Self::From(first) => Self::From(new(first)),
            Self::Never => Self::Never,
        }
    }
}

impl Sequence {
    /// The calls that it is about. The others only set up the state.
    pub fn subjects(&self) -> impl Iterator<Item = &Call> {
        let is_subject = |(index, step): &(usize, &Step)| match self.probe {
            Probe::Successes => index + 1 == self.steps.len(),
            _ => {
                self.read_backs.covers(*index)
                    || step.asks().iter().any(|it| it.call.alteration.is_some())
            }
        };
        self.steps
            .iter()
            .enumerate()
            .filter(is_subject)
            .flat_map(|(_, step)| step.asks())
            .map(|ask| &ask.call)
    }

    pub fn new(probe: Probe, seed: Seed, steps: Vec<Step>) -> Self {
        Self {
            probe,
            topic: Topic::General,
            seed,
            steps,
            read_backs: ReadBacks::From(0),
            ends_whole: false,
            thorough: false,
            is_batch: false,
            is_open: false,
            rehearsed: Arc::default(),
            is_rehearsal: false,
            skips_settling: false,
            reference: None,
            relation: None,
            related: None,
        }
    }
}
