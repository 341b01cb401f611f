//! This module is the GitHub Action. One job judges a pull request, handles a push to the default
//! branch, or qualifies a commit of a verifier.

mod inputs;
mod landing;
mod observe;
mod pull;
mod qualify;
mod verifier_in_force;
mod verifier_repository;

use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_contract::evidence::{ENGINE, Verdict};
use blindgate_driver::launch::Launcher;
use blindgate_feedback::output;
use blindgate_github::Warning;
use blindgate_github::runner::{Level, Runner, annotation};
use blindgate_ledger::git::{Change, Origin};

use inputs::{Inputs, Mode};

pub use inputs::is_repository;

struct Job<'a> {
    runner: Runner,
    inputs: Inputs,
    launcher: Launcher,
    /// The output folder, which becomes the job's artifact.
    out: &'a Path,
}

impl Job<'_> {
    /// The repository in which the workflow runs.
    fn origin(&self) -> Origin {
        let url = format!("{}/{}.git", self.runner.server_url, self.runner.repository);
        Origin::with_token(url, &self.inputs.token)
    }
}

/// How a job ends, unless it fails.
enum Ending {
    Judged(Verdict),
    Observed(Verdict),
    /// There was nothing to judge, which is no `PASS`.
    Unchanged,
    /// A commit landed without a passed final. This is the verdict of the round played afterwards.
    Overridden(Verdict),
}

impl Ending {
    const OVERRIDDEN: &str = "OVERRIDDEN";

    /// The value of the output `verdict`, and the verdict that decides the job's exit code.
    fn told(&self) -> (String, Verdict) {
        match *self {
            Self::Judged(verdict) => (verdict.to_string(), verdict),
            Self::Observed(verdict) => (verdict.to_string(), Verdict::Pass),
            Self::Unchanged => ("UNCHANGED".to_owned(), Verdict::Pass),
            Self::Overridden(verdict) => (Self::OVERRIDDEN.to_owned(), verdict),
        }
    }
}

pub async fn run(launcher: Launcher, out: &Path) -> Result<Verdict, Failure> {
    let runner = Runner::from_env()?;
    // Write this output first, so that a job that dies later never looks like a pass.
    runner.output("verdict", &Verdict::NoVerdict.to_string())?;
    let inputs = Inputs::read(&runner)?;
    inputs
        .secrets()
        .filter_map(|secret| runner.mask(secret))
        .for_each(|line| output::command(&line));
    let needs_no_app = inputs.mode != Mode::Gate || runner.event_name == "push";
    let (unsafe_setup, warnings): (Vec<_>, Vec<_>) =
        blindgate_github::unsafe_setup(&runner, inputs.app.is_some() || needs_no_app)
            .into_iter()
            .partition(|warning| warning.refuse);
    warn(&warnings);
    let job = Job { runner, inputs, launcher, out };
    let ending = match (unsafe_setup.first(), job.inputs.mode) {
        (Some(Warning { name, text, .. }), _) => Err(Failure::Refused(format!("{name}: {text}"))),
        (None, Mode::Gate) if job.runner.event_name == "push" => landing::run(&job).await,
        (None, Mode::Observe) if job.runner.event_name == "push" => Ok(Ending::Unchanged),
        (None, Mode::Gate | Mode::Observe) => pull::run(&job).await,
        (None, _) => qualify::run(&job).await.map(Ending::Judged),
    };
    let ending = ending.map(|it| it.told());
    match &ending {
        Ok((word, _)) => job.runner.output("verdict", word)?,
        Err(Failure::Refused(_) | Failure::Stopped(_)) => {
            job.runner.output("verdict", "REFUSED")?
        }
        Err(_) => {}
    }
    ending.map(|(_, verdict)| verdict)
}

/// The image that must judge in place of this one: that of the engine with which the verifier in
/// force was qualified, if that is another engine.
pub async fn other_image(launcher: Launcher, out: &Path) -> Result<Option<String>, Failure> {
    let runner = Runner::from_env()?;
    let job = Job { inputs: Inputs::read(&runner)?, runner, launcher, out };
    if job.inputs.mode != Mode::Gate {
        return Ok(None);
    }
    let ledger = verifier_repository::VerifierRepository::of(&job).await?.ledger().await?;
    let (history, launcher) = (&ledger.history, launcher.to_string());
    let mut pair = history.current(ENGINE, &launcher).cloned();
    if history.has_pending(&launcher) {
        let head = job.runner.head_sha.as_ref().unwrap_or(&job.runner.sha);
        let change = Change::remote(&job.origin(), Default::default(), head, head).await?;
        pair = verifier_in_force::qualified_for(history, &launcher, &change).await?;
    }
    Ok(pair.filter(|it| it.engine != ENGINE).and_then(|it| it.image))
}

fn warn(warnings: &[Warning]) {
    for Warning { name, text, .. } in warnings {
        output::command(&annotation(Level::Warning, &format!("{name}: {text}")));
    }
}
