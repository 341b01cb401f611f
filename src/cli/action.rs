//! `blindgate action` is the GitHub Action's entry point. It turns the job's result into an exit
//! code, and a failure into an error annotation.

use std::path::PathBuf;

use blindgate_driver::launch::Launcher;
use blindgate_feedback::output;
use blindgate_github::runner::{Level, annotation};

use super::{Exit, Failure};
use crate::action;

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the files that the workflow uploads as its artifact
    #[arg(long, value_name = "DIR", default_value = "blindgate-out")]
    out: PathBuf,
    /// How to start the app, for blindgate's own tests. A pass under one launcher does not count
    /// under the other
    #[arg(long, value_enum, default_value_t = Launcher::Compose, hide = true)]
    launcher: Launcher,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    Ok(action::run(args.launcher, &args.out).await.map_or_else(
        |failure| {
            output::command(&annotation(Level::Error, &failure.to_string()));
            Exit::from(&failure)
        },
        Exit::from,
    ))
}
