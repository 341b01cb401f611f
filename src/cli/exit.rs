//! The exit codes, defined once. No output format changes them.

use std::process::ExitCode;

use crate::evidence::Verdict;
use crate::probe::Halt;
use crate::report::{self, terminal};
use crate::source::BadInput;

pub const HELP: &str = "Exit codes: 0 pass, 1 fail, 2 bad usage or a bad verifier file, 3 no verdict, 4 refused by the protocol.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Pass = 0,
    Fail = 1,
    BadInput = 2,
    NoVerdict = 3,
    Refused = 4,
}

/// A command that ends without a result.
pub enum Failure {
    File(BadInput),
    Usage(String),
    Broke(String),
    Refused(String),
}

impl Failure {
    pub fn report(self) -> Exit {
        let (text, exit) = match self {
            Self::File(error) => (report::diagnosis(&error), Exit::BadInput),
            Self::Usage(text) => (format!("error: {text}"), Exit::BadInput),
            Self::Broke(text) => (format!("NO VERDICT: {text}"), Exit::NoVerdict),
            Self::Refused(text) => (format!("REFUSED: {text}"), Exit::Refused),
        };
        report::warn(&text);
        exit
    }
}

impl From<BadInput> for Failure {
    fn from(error: BadInput) -> Self {
        Self::File(error)
    }
}

/// For commands whose user may see all: it keeps what a halt quotes.
impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Verifier(error) => Self::File(error),
            Halt::Machine(what) => Self::Broke(what),
            Halt::App { what, output } => {
                Self::Broke(format!("{what}\n{}", terminal::quoted(&output)))
            }
            Halt::Panic(what) => Self::Broke(format!("{}: {what}", super::crash_site())),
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
