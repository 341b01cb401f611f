//! This module parses the command line and runs the subcommand. Each failure, panic or interrupt
//! becomes a message and an exit code.

mod action;
mod app;
mod cards;
mod check;
mod demo;
mod exit;
mod freeze;
mod hook;
mod init;
mod key;
mod laptop;
mod log;
mod owner;
mod place;
mod qualify;
mod replay;
mod report;
mod request;
mod run;
mod sample;
mod set_up;
mod trial;
mod verify;
mod watch;

use clap::CommandFactory;
use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use blindgate_base::failure::{Failure, silence_panics};
use blindgate_driver::host::{self, Host};
use blindgate_driver::launch;
use clap::{Parser, Subcommand};

use exit::Exit;

/// Judges a running app from outside, against a hidden model, through races and faults.
#[derive(Parser)]
#[command(name = "blindgate", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a verifier from an app or its OpenAPI description, or the workflows for GitHub
    Init(init::Args),
    /// Set the gate up on GitHub, or upgrade it. It shows its plan first
    Setup(set_up::Args),
    /// Check this machine and a set-up on GitHub, and say how to mend them
    Doctor(set_up::DoctorArgs),
    /// Guard a feature request with a page of requirements and hidden tests
    Request(request::Args),
    /// Judge an app
    Run(run::Args),
    /// Show that a verifier catches known defects, so that it may judge
    Qualify(qualify::Args),
    /// Find what is wrong with a verifier, without an app
    Check(check::Args),
    /// Show each branch of the model, with the shortest sequence to it
    Explore(check::Args),
    /// Write a run as one HTML file, for the builder or for the owner
    Report(report::Args),
    /// Play a card again, and print it as curl commands
    Replay(replay::Args),
    /// Fix a verifier in a manifest before the build, or amend it
    Freeze(freeze::Args),
    /// Copy the contract into the builder's folder
    Publish(freeze::PublishArgs),
    /// Tell a series' story from the ledger
    Log(log::Args),
    /// Record a decision of the verifier's owner
    Owner(owner::Args),
    /// Print the public key with which `run` signs, to give to whoever verifies
    Key(place::Args),
    /// Check a signed verdict, offline
    Verify(verify::Args),
    /// For the builder: the verdict and the cards for the present commit
    Cards(cards::Args),
    /// For the builder: an agent's Stop hook, which sends it back until the gate passes
    Hook(hook::Args),
    /// The GitHub Action's entry point
    Action(action::Args),
    /// Play a whole series on an example: a card, the fix, the blind final and its signature
    Demo(demo::Args),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

/// Carries out the command line of this process.
pub fn main() -> ExitCode {
    let words: Vec<String> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if let [_, helper, rest @ ..] = words.as_slice()
        && helper == "__helper"
    {
        return blindgate_driver::launch::helper_main(rest);
    }
    let is_hook = hook::is_called_by_an_agent(&words);
    let command = match parse(std::env::args_os(), is_hook) {
        Ok(command) => command,
        Err(exit) => return exit.into(),
    };
    // With all temporary files in one folder, none is left even after SIGKILL. If it cannot be made,
    // whatever needs a temporary file says why.
    let folder = launch::temporary_folder();
    if let Ok((path, _)) = &folder {
        _ = tempfile::env::override_temp_dir(path);
    }
    carry_out(command, is_hook, &host::system()).into()
}

/// Carries out a command line and returns its exit code. `blindgate run` uses the given `host` in
/// place of the real machine.
pub fn main_on(host: &Arc<dyn Host>, words: &[&str]) -> u8 {
    parse(words.iter().map(OsString::from), false)
        .map_or_else(|exit| exit, |it| carry_out(it, false, host)) as u8
}

fn parse(words: impl Iterator<Item = OsString>, is_hook: bool) -> Result<Command, Exit> {
    match Cli::try_parse_from(words) {
        Ok(cli) => Ok(cli.command),
        Err(error) if is_hook && error.use_stderr() => {
            Err(hook::failed(Failure::Usage(error.to_string())))
        }
        Err(error) => error.exit(),
    }
}

fn carry_out(command: Command, is_hook: bool, host: &Arc<dyn Host>) -> Exit {
    silence_panics();
    let host = host.clone();
    let done = watch::over(async move || Box::pin(dispatch(command, &host)).await);
    done.unwrap_or_else(if is_hook { hook::failed } else { exit::report })
}

async fn dispatch(command: Command, host: &Arc<dyn Host>) -> Result<Exit, Failure> {
    match command {
        Command::Run(args) => run::run(args, host).await,
        Command::Request(args) => request::run(args, host).await,
        Command::Qualify(args) => qualify::run(args).await,
        Command::Check(args) => check::check(&args),
        Command::Explore(args) => check::explore(&args),
        Command::Report(args) => report::run(args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "blindgate", &mut script);
            blindgate_feedback::output::say(String::from_utf8_lossy(&script).trim_end());
            Ok(Exit::Pass)
        }
        Command::Replay(args) => replay::run(args).await,
        Command::Freeze(args) => freeze::run(args).await,
        Command::Publish(args) => freeze::publish(&args),
        Command::Log(args) => log::run(args).await,
        Command::Owner(args) => owner::run(args).await,
        Command::Verify(args) => verify::run(&args).await,
        Command::Key(place) => key::run(&place).await,
        Command::Cards(args) => cards::run(args).await,
        Command::Hook(args) => hook::run(args).await,
        Command::Init(args) => init::run(&args, host).await,
        Command::Setup(args) => set_up::set_up(args).await,
        Command::Doctor(args) => set_up::doctor(args).await,
        Command::Action(args) => action::run(args).await,
        Command::Demo(args) => demo::run(args).await,
    }
}
