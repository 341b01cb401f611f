//! This module defines how a command ends without a result, and keeps panics from printing.
//!
//! Each kind of [`Failure`] has its exit code in the binary's `src/cli/exit.rs`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::source::BadInput;
use crate::text::quoted;

/// The source location of the latest panic.
static PANIC: Mutex<String> = Mutex::new(String::new());

/// Makes a panic record its location and print nothing, since its message may quote hidden files.
pub fn silence_panics() {
    std::panic::set_hook(Box::new(|panic| {
        *lock(&PANIC) = panic.location().map(ToString::to_string).unwrap_or_default();
    }));
}

/// A sentence that says where the latest panic happened, without its message.
pub fn crash_site() -> String {
    format!("blindgate crashed at {}; please report this", lock(&PANIC))
}

/// Locks `mutex` even if it is poisoned, since cleaning up must go on after a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The reason why a command ended without a result.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// An input file is wrong.
    #[error("error: {0}; {remedy}", remedy = .0.remedy)]
    File(#[from] BadInput),
    /// The command was called or set up wrongly.
    #[error("error: {0}")]
    Usage(String),
    /// The machine, a service or blindgate itself failed, so there is no verdict.
    #[error("NO VERDICT: {0}")]
    Broke(String),
    /// A rule forbids the command, such as when the verifier has drifted from its manifest.
    #[error("REFUSED: {0}")]
    Refused(String),
    /// A refusal that only the verifier's owner can lift.
    #[error("REFUSED: {0}")]
    Stopped(String),
}

impl Failure {
    /// Returns a function for `map_err` that blames the machine, as "cannot ACTION: CAUSE".
    pub fn cannot<E: std::fmt::Display>(action: &str) -> impl FnOnce(E) -> Self {
        move |cause| Self::Broke(format!("cannot {action}: {cause}"))
    }
}

/// Keeps all that the halt quotes, which may be hidden. Use it only in commands whose user may see
/// the whole verifier.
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

/// The reason why a run cannot go on, by whose fault it is.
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
