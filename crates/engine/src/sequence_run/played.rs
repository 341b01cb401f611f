//! What one play of a sequence showed, and how far it got.

use blindgate_contract::evidence::Span;
use blindgate_contract::step::{Ask, Step};
use blindgate_driver::fault::FaultResult;
use blindgate_oracle::infer::Ending;
use blindgate_oracle::judge::Notes;
use blindgate_oracle::verifier::Verifier;

/// Why a step or a sequence was not played as planned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NotPlayed {
    /// The app was unavailable at a time when it may be.
    Unavailable,
    /// The step needs an id that the app has not shown.
    NoId,
    /// The requests of a race did not overlap.
    NoOverlap,
    /// The gate came to one of its limits.
    OverLimit,
    /// The violation of a minor claim ended play before the last step.
    CutShort,
    /// Play ended at a known finding.
    Known,
    /// The request had fewer round trips than the one to be held.
    NoSuchTrip,
    /// The rehearsals of a race or a fault did not end alike, so it shows nothing.
    Unsteady,
    /// The state after a fault looked wrong, and play had not waited for the unanswered write.
    Unsettled,
}

/// The record of one play of a sequence.
#[derive(Default)]
pub(crate) struct Played {
    pub notes: Notes,
    /// The steps up to where play stopped. Of the faults, only those since the last reset.
    pub steps: Vec<Step>,
    /// The reads of each read-back, with the number of steps before it.
    pub reads: Vec<(usize, Ask)>,
    pub not_played: Option<NotPlayed>,
    /// Whether the reset itself went wrong, so that no step was played.
    pub bad_reset: bool,
    /// Whether the steps left the next reset something to undo.
    pub left_state: bool,
    /// How the requests without a model ended.
    pub ending: Ending,
    /// What became of the latest fault.
    pub fault: Option<FaultResult>,
    /// The times of the latest race or fault.
    pub timeline: Vec<Span>,
}

fn blocks(notes: &Notes, verifier: &Verifier) -> bool {
    notes.findings.iter().any(|finding| verifier.contract.claims.severity(&finding.claim).blocks())
}

/// A minor claim's violation ends play only if the model has lost track of the app.
pub(super) fn is_violated(notes: &Notes, verifier: &Verifier) -> bool {
    notes.diverged || notes.silence().is_some() || blocks(notes, verifier)
}

impl Played {
    /// Whether a blocking claim was violated.
    pub fn blocks(&self, verifier: &Verifier) -> bool {
        blocks(&self.notes, verifier)
    }

    pub fn is_violated(&self, verifier: &Verifier) -> bool {
        is_violated(&self.notes, verifier)
    }
}
