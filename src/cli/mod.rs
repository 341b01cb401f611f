//! The command line.

mod app;
mod check;
mod demo;
mod exit;
mod qualify;
mod replay;
mod run;

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use exit::{Exit, Failure};

/// Where the first panic happened. Its message may quote hidden files, so the hook prints nothing.
static PANIC: OnceLock<String> = OnceLock::new();

/// Judges a running app from outside, against a hidden model, through races and faults.
#[derive(Parser)]
#[command(name = "blindgate", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Judge an app
    Run(run::Args),
    /// Show that a verifier catches known defects, so that it may judge
    Qualify(qualify::Args),
    /// Load a verifier and plan its sequences, without an app
    Check(check::Args),
    /// Play a card again, and print it as curl commands
    Replay(replay::Args),
    /// Pass a correct app, then catch a defect in it
    Demo(demo::Args),
}

pub fn main() -> ExitCode {
    let words: Vec<String> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if let [_, helper, rest @ ..] = words.as_slice()
        && helper == "__helper"
    {
        return crate::launch::helper_main(rest);
    }
    let command = Cli::parse().command;
    std::panic::set_hook(Box::new(|panic| {
        _ = PANIC.set(panic.location().map(ToString::to_string).unwrap_or_default())
    }));
    let work = || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(until_interrupted(command)),
        Err(error) => Err(Failure::Broke(format!("cannot start: {error}"))),
    };
    let done = std::panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Failure::Broke(crash_site())));
    done.unwrap_or_else(Failure::report).into()
}

fn crash_site() -> String {
    format!(
        "blindgate crashed at {}; please report this",
        PANIC.get().map_or("an unknown place", String::as_str)
    )
}

/// A signal drops the command, and dropping it takes down all that it started.
async fn until_interrupted(command: Command) -> Result<Exit, Failure> {
    let listen = |kind| {
        signal(kind).map_err(|error| Failure::Broke(format!("cannot listen for signals: {error}")))
    };
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let work = async {
        match command {
            Command::Run(args) => run::run(args).await,
            Command::Qualify(args) => qualify::run(args).await,
            Command::Check(args) => check::run(&args),
            Command::Replay(args) => replay::run(args).await,
            Command::Demo(args) => demo::run(args).await,
        }
    };
    tokio::select! {
        done = Box::pin(work) => return done,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Err(Failure::Broke("interrupted".to_owned()))
}
