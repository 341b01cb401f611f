//! This module defines the exit codes, once. No output format changes them.

use std::process::ExitCode;

use blindgate_base::failure::Failure;
use blindgate_contract::evidence::Verdict;
use blindgate_feedback::output;

pub const HELP: &str = "Exit codes: 0 pass, 1 fail, 2 bad usage or a bad verifier file, 3 no verdict, 4 refused (for example, the verifier is not qualified, or no attempts are left).";

/// The exit code of a command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Pass = 0,
    Fail = 1,
    BadInput = 2,
    NoVerdict = 3,
    Refused = 4,
}

/// Prints `failure`, and gives its exit code.
pub fn report(failure: Failure) -> Exit {
    output::warn(&match &failure {
        Failure::File(error) => output::diagnosis(error),
        other => other.to_string(),
    });
    Exit::from(&failure)
}

impl From<&Failure> for Exit {
    fn from(failure: &Failure) -> Self {
        match failure {
            Failure::File(_) | Failure::Usage(_) => Self::BadInput,
            Failure::Broke(_) => Self::NoVerdict,
            Failure::Refused(_) | Failure::Stopped(_) => Self::Refused,
        }
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::NoVerdict => Self::NoVerdict,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
