//! Decides whether a sequence is played again. It only counts how the tries went, and does no I/O.

/// How often a silence is tried again before it is a violation.
pub const SILENCE_RETRIES: usize = 2;
/// How many plays of a race in a row may fail to overlap.
const OVERLAP_TRIES: usize = 120;
/// Without a relay a race is left to chance, so it is played at least this often.
const LEAST_ROUNDS: usize = 4;
/// As far as they fit in the time, each race gets this many rounds.
const WANTED_ROUNDS: usize = 16;
/// A small model has few races, and they share this many rounds instead.
const ROUNDS_IN_ALL: usize = 160;

/// What kept one try of a sequence from showing how the app behaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setback {
    /// A time-out or a lost connection that nothing excuses.
    Silence,
    /// The app refused to serve, at a time when the contract allows that.
    Refusal,
}

/// What follows a setback.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// Play the sequence again, once the app must have recovered.
    PlayAgain,
    /// The silence has come too often, and is a violation.
    SilenceStands,
    /// The violation is that the app has exited, whichever request noticed.
    AppExited,
}

/// The tries of one sequence so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tries {
    /// How many have ended in a silence.
    pub silences: usize,
    /// Whether the next try is a repeat, which first waits for the app to recover.
    pub is_repeat: bool,
}

impl Tries {
    /// The setback of the latest try, if it is to be acted on. A repeat has already waited for the
    /// recovery, so to wait again after a refusal would change nothing.
    pub fn setback(self, was_silent: bool, was_refused: bool) -> Option<Setback> {
        match (was_silent, was_refused && !self.is_repeat) {
            (true, _) => Some(Setback::Silence),
            (false, true) => Some(Setback::Refusal),
            (false, false) => None,
        }
    }

    /// What to do after `setback`, and the tries with it counted.
    pub fn after(self, setback: Setback, has_exited: bool) -> (Next, Self) {
        let silences = self.silences + usize::from(setback == Setback::Silence);
        let next = match (has_exited, silences > SILENCE_RETRIES) {
            (true, _) => Next::AppExited,
            (false, true) => Next::SilenceStands,
            (false, false) => Next::PlayAgain,
        };
        (next, Self { silences, is_repeat: true })
    }
}

/// The plays of one race so far.
#[derive(Clone, Copy, Debug)]
pub struct RaceRounds {
    least: usize,
    most: usize,
    /// The plays whose requests overlapped.
    rounds: usize,
    /// The latest plays in a row whose requests did not.
    misses: usize,
}

/// What follows one play of a race.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RaceNext {
    PlayAgain,
    /// The race has been tried often enough.
    Done,
    /// It could not be made to overlap often enough, so it shows nothing.
    NoOverlap,
}

impl RaceRounds {
    /// For one of a plan's `races`. With every database behind the relay one round will do, since
    /// hold-backs then try each interleaving.
    pub fn new(is_wholly_relayed: bool, races: usize) -> Self {
        let (least, most) = match is_wholly_relayed {
            true => (1, 1),
            false => (LEAST_ROUNDS, WANTED_ROUNDS.max(ROUNDS_IN_ALL / races)),
        };
        Self { least, most, rounds: 0, misses: 0 }
    }

    /// Counts a play. `is_late` says that this race's share of the time is used up, and `is_run_over`
    /// that the run has no more use for it.
    pub fn after(&mut self, overlapped: bool, is_late: bool, is_run_over: bool) -> RaceNext {
        self.rounds += usize::from(overlapped);
        self.misses = if overlapped { 0 } else { self.misses + 1 };
        let is_stuck = self.misses == OVERLAP_TRIES;
        let is_enough = self.rounds >= self.least && (is_late || is_stuck);
        if self.rounds == self.most || is_enough || (self.rounds > 0 && is_run_over) {
            RaceNext::Done
        } else if is_stuck {
            RaceNext::NoOverlap
        } else {
            RaceNext::PlayAgain
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silence_stands_the_third_time_and_an_exit_at_once() {
        let mut tries = Tries::default();
        for wanted in [Next::PlayAgain, Next::PlayAgain, Next::SilenceStands] {
            assert_eq!(tries.setback(true, true), Some(Setback::Silence));
            assert_eq!(tries.after(Setback::Silence, true).0, Next::AppExited);
            let next;
            (next, tries) = tries.after(Setback::Silence, false);
            assert_eq!(next, wanted);
        }
    }

    #[test]
    fn a_refusal_gets_one_repeat_and_counts_as_no_silence() {
        let first = Tries::default();
        assert_eq!(
            (first.setback(false, false), first.setback(false, true)),
            (None, Some(Setback::Refusal))
        );
        let (next, second) = first.after(Setback::Refusal, false);
        assert_eq!((next, second.silences), (Next::PlayAgain, 0));
        assert_eq!(second.setback(false, true), None);
    }

    /// How many plays a race gets, and how it ends.
    fn plays(
        mut race: RaceRounds,
        overlaps: impl Fn(usize) -> bool,
        is_late: bool,
    ) -> (usize, RaceNext) {
        let mut plays = (1..).map(|play| (play, race.after(overlaps(play), is_late, false)));
        plays.find(|(_, next)| *next != RaceNext::PlayAgain).unwrap()
    }

    #[test]
    fn a_race_that_is_left_to_chance_gets_more_rounds_while_there_is_time() {
        assert_eq!(plays(RaceRounds::new(true, 5), |_| true, false), (1, RaceNext::Done));
        assert_eq!(plays(RaceRounds::new(false, 5), |_| true, false), (32, RaceNext::Done));
        assert_eq!(plays(RaceRounds::new(false, 50), |_| true, false), (16, RaceNext::Done));
        assert_eq!(plays(RaceRounds::new(false, 5), |_| true, true), (4, RaceNext::Done));
    }

    #[test]
    fn a_race_that_overlaps_too_seldom_shows_nothing() {
        assert_eq!(plays(RaceRounds::new(true, 1), |_| false, true), (120, RaceNext::NoOverlap));
        assert_eq!(
            plays(RaceRounds::new(false, 1), |play| play <= 3, false),
            (123, RaceNext::NoOverlap)
        );
        assert_eq!(
            plays(RaceRounds::new(false, 1), |play| play <= 4, false),
            (124, RaceNext::Done)
        );
    }
}
