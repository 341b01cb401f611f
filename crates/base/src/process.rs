//! This module describes the result of a command or a test suite that blindgate ran.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

/// How a command ended. It displays as the end of a sentence about the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
}

impl Ending {
    pub fn succeeded(self) -> bool {
        self == Self::Code(0)
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or(0)), Self::Code)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "did not finish within {limit:?}"),
        }
    }
}

/// Follows each report in [`SuiteRun::reports`]. XML cannot hold this character.
pub const REPORT_END: char = '\0';

/// What one run of a test suite left behind.
pub struct SuiteRun {
    pub ending: Ending,
    /// The content of every report that the suite wrote, each followed by [`REPORT_END`].
    pub reports: String,
    /// The end of what the command printed.
    pub output: String,
}

impl SuiteRun {
    /// The run of a suite that could not be built, and so has no report.
    pub fn failed(output: String) -> Self {
        Self { ending: Ending::Code(1), reports: String::new(), output }
    }
}
