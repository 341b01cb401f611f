//! `blindgate action` is the GitHub Action's entry point. It turns the job's result into an exit
//! code, and a failure into an error annotation.

use std::path::PathBuf;

use blindgate_driver::launch::Launcher;
use blindgate_feedback::output;
use blindgate_feedback::output::say;
use blindgate_github::runner::{Level, annotation};

use super::{Exit, Failure};
use crate::action;

#[derive(clap::Args)]
pub struct Args {
    /// Where the artifact's files go
    #[arg(long, value_name = "DIR", default_value = "blindgate-out")]
    out: PathBuf,
    /// For the tests. What passes under one launcher counts for nothing under the other
    #[arg(long, value_enum, default_value_t = Launcher::Compose, hide = true)]
    launcher: Launcher,
    /// For scripts/run-action: print the image that must judge in this one's place, if any
    #[arg(long, hide = true)]
    other_image: bool,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    if args.other_image {
        action::other_image(args.launcher, &args.out).await?.inspect(|image| say(image));
        return Ok(Exit::Pass);
    }
    Ok(action::run(args.launcher, &args.out).await.map_or_else(
        |failure| {
            output::command(&annotation(Level::Error, &failure.to_string()));
            Exit::from(&failure)
        },
        Exit::from,
    ))
}
