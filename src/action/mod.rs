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
use blindgate_contract::evidence::Verdict;
use blindgate_driver::launch::Launcher;
use blindgate_feedback::output;
use blindgate_github::Warning;
use blindgate_github::api::{Credential, GitHub};
use blindgate_github::runner::{Level, Runner, annotation};
use blindgate_ledger::git::Origin;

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

    /// A client with the job's own token, which may read what the App may not.
    fn as_the_workflow(&self) -> Result<GitHub, Failure> {
        let token = Credential::Token(self.inputs.token.clone());
        Ok(GitHub::new(&self.runner.api_url, &self.runner.repository, token)?)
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
    let safety =
        heed(blindgate_github::unsafe_setup(&runner, inputs.app.is_some() || needs_no_app));
    let job = Job { runner, inputs, launcher, out };
    let ending = match (safety, job.inputs.mode) {
        (Err(refusal), _) => Err(refusal),
        (Ok(()), Mode::Gate) if job.runner.event_name == "push" => landing::run(&job).await,
        (Ok(()), Mode::Observe) if job.runner.event_name == "push" => Ok(Ending::Unchanged),
        (Ok(()), Mode::Gate | Mode::Observe) => pull::run(&job).await,
        (Ok(()), _) => qualify::run(&job).await.map(Ending::Judged),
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

/// Prints the warnings about a set-up, and refuses it for the first that demands so.
fn heed(warnings: Vec<Warning>) -> Result<(), Failure> {
    let mut refusal = None;
    for Warning { name, text, refuse } in warnings {
        match refuse {
            true => _ = refusal.get_or_insert(Failure::Stopped(format!("{name}: {text}"))),
            false => output::command(&annotation(Level::Warning, &format!("{name}: {text}"))),
        }
    }
    refusal.map_or(Ok(()), Err)
}
