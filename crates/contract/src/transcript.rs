//! What `blindgate replay` did with a card, and how that ended.

#[derive(Debug, Default)]
pub struct Transcript {
    pub lines: Vec<Line>,
    pub ending: Ending,
    /// How often the steps were played. The lines are of the last time.
    pub rounds: usize,
}

#[derive(Debug)]
pub struct Line {
    pub what: String,
    /// For each request, a curl command and the reply. A view has no command.
    pub exchanges: Vec<(Option<String>, String)>,
}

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
