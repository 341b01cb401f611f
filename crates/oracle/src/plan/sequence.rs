//! What is played from one reset to the next.

use std::sync::Arc;

use blindgate_base::random::Seed;
use blindgate_contract::step::{Probe, Step};

use super::related::Names;

#[derive(Clone, Debug)]
pub struct Sequence {
    pub probe: Probe,
    pub seed: Seed,
    pub steps: Vec<Step>,
    /// How many steps at the start get no read-back.
    pub unread: usize,
    /// Whether everything is read back at the end.
    pub ends_whole: bool,
    /// Whether everything is read back after the reset and after each write.
    pub thorough: bool,
    /// The relation whose two sides stand around a [`Step::Reset`].
    pub relation: Option<usize>,
    /// In a large model, the operations to which the read-back of a step is confined.
    pub related: Option<Arc<Names>>,
}

impl Sequence {
    pub fn new(probe: Probe, seed: Seed, steps: Vec<Step>) -> Self {
        Self {
            probe,
            seed,
            steps,
            unread: 0,
            ends_whole: false,
            thorough: false,
            relation: None,
            related: None,
        }
    }
}
