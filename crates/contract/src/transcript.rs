//! A transcript records what `blindgate replay` did with a card, and how that ended.

/// The record of one replay, for printing.
#[derive(Debug, Default)]
pub struct Transcript {
    pub lines: Vec<Line>,
    pub ending: Ending,
    /// How often the steps were played. `lines` holds only the last round.
    pub rounds: usize,
}

/// One step or observation of a replay, in words, with its requests.
#[derive(Debug)]
pub struct Line {
    pub what: String,
    /// For each request, a curl command and the reply. A view has no command.
    pub exchanges: Vec<(Option<String>, String)>,
}

/// The outcome of a replay: the card is fixed, still fails, or is undecided for the given reason.
#[derive(Debug, Default)]
pub enum Ending {
    #[default]
    Fixed,
    StillFails {
        expected: String,
        observed: String,
    },
    Undecided(String),
}
