//! This module defines the error of a launcher.

use std::fmt::Display;

use blindgate_base::failure::Halt;

/// A failed launch, by whose fault it is. The app's fault is a `FAIL`, and the machine's is no
/// verdict.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LaunchError {
    /// The app's fault. `output` is a bounded tail of its own build output, and may be empty.
    #[error("{what}")]
    App { what: String, output: String },
    /// Our fault or the machine's, such as no Docker, a full disk, or no network for a build.
    #[error("{0}")]
    Machine(String),
}

impl LaunchError {
    pub(super) fn app(what: impl Into<String>) -> Self {
        Self::App { what: what.into(), output: String::new() }
    }

    /// Returns a function for `map_err` that blames the machine, as "cannot ACTION: CAUSE".
    pub(super) fn cannot<E: Display>(action: impl Display) -> impl FnOnce(E) -> Self {
        move |cause| Self::Machine(format!("cannot {action}: {cause}"))
    }

    pub(super) fn no_such_service(name: &str) -> Self {
        Self::app(format!("the deployment has no service `{name}`; add it"))
    }

    pub(super) fn not_running(name: &str) -> Self {
        Self::app(format!("service `{name}` had already stopped when it was to be killed"))
    }
}

impl From<LaunchError> for Halt {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::App { what, output } => Self::App { what, output },
            LaunchError::Machine(what) => Self::Machine(what),
        }
    }
}
