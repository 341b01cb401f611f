//! How a command ends without a result. Each kind has its exit code in `cli/exit.rs`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::source::BadInput;
use crate::text::quoted;

/// Where the latest panic happened. Its message may quote hidden files, so the hook prints nothing.
static PANIC: Mutex<String> = Mutex::new(String::new());

pub fn silence_panics() {
    std::panic::set_hook(Box::new(|panic| {
        *lock(&PANIC) = panic.location().map(ToString::to_string).unwrap_or_default();
    }));
}

pub fn crash_site() -> String {
    format!("blindgate crashed at {}; please report this", lock(&PANIC))
}

/// Cleaning up must go on after a panic, so a poisoned lock is still taken.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("error: {0}; {remedy}", remedy = .0.remedy)]
    File(#[from] BadInput),
    #[error("error: {0}")]
    Usage(String),
    #[error("NO VERDICT: {0}")]
    Broke(String),
    #[error("REFUSED: {0}")]
    Refused(String),
    /// A refusal that only the verifier's owner can lift.
    #[error("REFUSED: {0}")]
    Stopped(String),
}

impl Failure {
    /// For `map_err` on what only the machine can get wrong.
    pub fn cannot<E: std::fmt::Display>(action: &str) -> impl FnOnce(E) -> Self {
        move |cause| Self::Broke(format!("cannot {action}: {cause}"))
    }
}

/// For commands whose user may see all: it keeps what a halt quotes.
impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Verifier(error) => Self::File(error),
            Halt::Machine(what) => Self::Broke(what),
            Halt::App { what, output } => Self::Broke(format!("{what}\n{}", quoted(&output))),
            Halt::Panic(what) => Self::Broke(format!("{}: {what}", crash_site())),
        }
    }
}

/// Why play cannot go on.
#[derive(Debug)]
pub enum Halt {
    /// The app cannot be built, started or reset. `output` is from before any hidden request.
    App {
        what: String,
        output: String,
    },
    Machine(String),
    /// The verifier is at fault. This may quote hidden files.
    Verifier(BadInput),
    /// A bug of the engine. This may quote anything.
    Panic(String),
}

impl From<BadInput> for Halt {
    fn from(error: BadInput) -> Self {
        Self::Verifier(error)
    }
}
