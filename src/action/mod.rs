//! The GitHub Action: the protocol, played for one pull request or one commit of a verifier.

mod inputs;
mod pull;
mod qualify;
mod verifier;

use std::path::Path;

pub use inputs::is_repository;
use inputs::{Inputs, Mode};

use crate::evidence::{ENGINE, Verdict};
use crate::failure::Failure;
use crate::github::runner::{Level, Runner, annotation};
use crate::github::{self, Warning};
use crate::launch::Launcher;
use crate::report::say;

struct Job<'a> {
    runner: Runner,
    inputs: Inputs,
    launcher: Launcher,
    /// Becomes the artifact.
    out: &'a Path,
}

impl From<github::Error> for Failure {
    fn from(error: github::Error) -> Self {
        match error {
            github::Error::Setup(text) => Self::Usage(text),
            other => Self::Broke(other.to_string()),
        }
    }
}

pub async fn run(launcher: Launcher, out: &Path) -> Result<Verdict, Failure> {
    let runner = Runner::from_env()?;
    // Whatever ends the job from here on, it has not passed.
    runner.output("verdict", &Verdict::NoVerdict.to_string())?;
    let inputs = Inputs::read(&runner)?;
    inputs.secrets().filter_map(|secret| runner.mask(secret)).for_each(|line| say(&line));
    let needs_no_app = inputs.mode.qualifies();
    let (unsafe_setup, warnings): (Vec<_>, Vec<_>) =
        github::unsafe_setup(&runner, inputs.app.is_some() || needs_no_app)
            .into_iter()
            .partition(|warning| warning.refuse);
    warn(&warnings);
    let job = Job { runner, inputs, launcher, out };
    let ending = match (unsafe_setup.first(), job.inputs.mode) {
        (Some(Warning { name, text, .. }), _) => Err(Failure::Refused(format!("{name}: {text}"))),
        (None, Mode::Gate) => pull::run(&job).await,
        (None, _) => qualify::run(&job).await,
    };
    match &ending {
        Ok(verdict) => job.runner.output("verdict", &verdict.to_string())?,
        Err(Failure::Refused(_) | Failure::Stopped(_)) => {
            job.runner.output("verdict", "REFUSED")?
        }
        Err(_) => {}
    }
    ending
}

/// The image of the last qualified pair, if this engine has never qualified.
pub async fn other_image(launcher: Launcher, out: &Path) -> Result<Option<String>, Failure> {
    let runner = Runner::from_env()?;
    let job = Job { inputs: Inputs::read(&runner)?, runner, launcher, out };
    if job.inputs.mode.qualifies() {
        return Ok(None);
    }
    let ledger = verifier::Verifier::of(&job).await?.ledger().await?;
    let pair = ledger.history.pair(ENGINE, &launcher.to_string());
    Ok(pair.filter(|it| it.engine != ENGINE).and_then(|it| it.image.clone()))
}

fn warn(warnings: &[Warning]) {
    for Warning { name, text, .. } in warnings {
        say(&annotation(Level::Warning, &format!("{name}: {text}")));
    }
}
