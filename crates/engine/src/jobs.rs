//! Decides how many deployments of an app play at once.

use std::time::Duration;

use blindgate_contract::Deployment;
use blindgate_driver::host;

/// Beyond this many, the starts cost more than they gain.
const MOST_BY_DEFAULT: usize = 4;
/// How much longer a start may take while the further deployments start beside it.
const SLOWDOWN: u32 = 4;

/// How many deployments, or runs, may go on at once.
#[derive(Clone, Copy, Debug)]
pub struct Jobs {
    count: usize,
    choice: Choice,
}

/// Who has chosen the number of jobs.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Choice {
    User,
    /// The user has written `auto`, and so vouches that the deployments keep apart.
    Auto,
    Default,
}

impl Jobs {
    pub const ONE: Self = Self { count: 1, choice: Choice::User };
    pub const TWO: Self = Self { count: 2, choice: Choice::User };

    /// As many as the machine has room for. A run starts them only where that is safe and worth it.
    pub fn for_this_machine() -> Self {
        Self {
            count: host::room_for_deployments().clamp(1, MOST_BY_DEFAULT),
            choice: Choice::Default,
        }
    }

    pub fn get(self) -> usize {
        self.count
    }

    /// How many deployments of this app may play at once, given the time that the first took to start. Further ones
    /// must never fail a correct app.
    pub(crate) fn for_app(
        self,
        deployment: &Deployment,
        as_processes: bool,
        start: Duration,
    ) -> usize {
        // Plain processes may share a file or a database of the machine.
        let may_share_data = as_processes && self.choice == Choice::Default;
        let has_tight_deadline =
            !deployment.delayed.is_empty() || start * SLOWDOWN > deployment.seconds.start;
        // Only the first deployment is asked which lines it has run.
        let needs_one = may_share_data || has_tight_deadline || deployment.coverage.is_some();
        if needs_one && self.choice != Choice::User { 1 } else { self.count }
    }

    /// Whether to start further deployments, after the first has `played` for this long. Most failures come sooner
    /// than a `start` takes, and so does the end of a small plan.
    pub(crate) fn are_worth_it(self, played: Duration, start: Duration) -> bool {
        self.choice == Choice::User || played > start
    }
}

impl std::str::FromStr for Jobs {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "auto" {
            return Ok(Self { choice: Choice::Auto, ..Self::for_this_machine() });
        }
        let count = text.parse().ok().filter(|count| (1..=64).contains(count));
        count
            .map(|count| Self { count, choice: Choice::User })
            .ok_or("write a number from 1 to 64, or `auto`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_user_can_ask_for_deployments_that_might_fail_a_correct_app() {
        let plain = Deployment::default();
        let late =
            Deployment { delayed: [("pay".to_owned(), 3.0)].into(), ..Deployment::default() };
        let counts = |deployment, as_processes, start| {
            [Choice::User, Choice::Auto, Choice::Default]
                .map(|choice| Jobs { count: 3, choice }.for_app(deployment, as_processes, start))
        };
        assert_eq!(counts(&plain, false, Duration::ZERO), [3, 3, 3]);
        assert_eq!(counts(&plain, true, Duration::ZERO), [3, 3, 1]);
        assert_eq!(counts(&plain, false, plain.seconds.start / 2), [3, 1, 1]);
        assert_eq!(counts(&late, false, Duration::ZERO), [3, 1, 1]);
    }
}
