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

/// blindgate tests a running HTTP app from outside, with checks that are hidden from whoever builds
/// it. Start with `blindgate init --app .`, or watch `blindgate demo`.
///
/// A verifier is a folder with the app's contract in public/ and the secret checks in hidden/.
///
/// A claim is one requirement of that contract, such as "no balance goes below zero".
///
/// A card reports a failed claim: the steps to reproduce it, and what was expected and observed.
///
/// The owner writes and keeps the verifier. The builder, a person or a coding agent, writes the app
/// and sees only the contract and the cards. The gate is blindgate as it judges the builder's
/// commits.
#[derive(Parser)]
#[command(name = "blindgate", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start here: create a verifier from an app or its OpenAPI description
    ///
    /// `blindgate init --app .` starts the app, finds its API description, databases and login, and
    /// writes a verifier beside it. It then prints the command to run next.
    Init(init::Args),
    /// Set blindgate up as a required check on GitHub, or upgrade it
    ///
    /// This creates a private repository for the verifier, a GitHub App, secrets, two workflows and
    /// a ruleset. It shows its plan before it changes anything.
    Setup(set_up::Args),
    /// Check this machine and the GitHub set-up, and say how to fix each problem
    Doctor(set_up::DoctorArgs),
    /// Manage feature requests, each a page of requirements with hidden tests
    Request(request::Args),
    /// Build and start an app, test it with a verifier, and print the verdict and the cards
    ///
    /// While you write a verifier, use --trial. Without it, the run judges the checked-out commit,
    /// needs `blindgate freeze` and `blindgate qualify` first, is recorded in the ledger (the
    /// verifier's history of runs) and is signed.
    Run(run::Args),
    /// Test the verifier itself: it must pass a correct app and catch known defects
    ///
    /// hidden/defects.yaml names the correct app, called the reference, and the defects to plant in
    /// it. Except with --trial, `blindgate run` refuses a verifier that has not qualified.
    Qualify(qualify::Args),
    /// Check a verifier's files for mistakes, without starting an app
    Check(check::Args),
    /// List each branch of the verifier's model, with the shortest sequence of requests that
    /// reaches it
    ///
    /// The model is hidden/model.star, which says what the app should answer. Each `expect` in it
    /// is a branch.
    Explore(check::Args),
    /// Write the report of a run as one HTML file
    Report(report::Args),
    /// Send a card's steps to the app again, and print them as curl commands
    Replay(replay::Args),
    /// Record the hashes of a verifier's files, so that it cannot change unnoticed
    ///
    /// The record is called a manifest, and is kept in the verifier's preregistration/ folder.
    /// Freeze before the builder starts work. A later change is an amendment: freeze again with
    /// --reason.
    Freeze(freeze::Args),
    /// Copy the verifier's contract to public-spec/ in the app, for the builder to read
    Publish(freeze::PublishArgs),
    /// Show the recorded runs and their results
    ///
    /// The runs come from the ledger, the verifier's append-only history. An execution is one
    /// recorded run. A series is all the runs of one change, such as a pull request.
    Log(log::Args),
    /// Record a decision of the verifier's owner, such as allowing more attempts
    ///
    /// An execution is one recorded run, and a series is all the runs of one change. A round is one
    /// attempt at that change. The final is the run that decides the merge: `blindgate run --stage
    /// final`.
    Owner(owner::Args),
    /// Print the public key that checks the signatures of `blindgate run`
    Key(place::Args),
    /// Check the signature on a verdict, and that it is for the expected commit
    ///
    /// This works offline. A well-signed PASS exits 0, FAIL 1 and NO_VERDICT 3. An attestation that
    /// is not accepted exits 4.
    Verify(verify::Args),
    /// For the builder: print the verdict and the cards for the checked-out commit
    Cards(cards::Args),
    /// For the builder: a Stop hook that keeps a coding agent working until its commit passes
    ///
    /// Add it to an agent with `blindgate hook install claude`. The agent then runs `blindgate
    /// hook` itself whenever it tries to stop.
    Hook(hook::Args),
    /// Run as the GitHub Action; a workflow calls this for you
    Action(action::Args),
    /// Watch blindgate catch a bug in an example app, pass the fix and sign the verdict
    Demo(demo::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell to write the script for
        shell: clap_complete::Shell,
    },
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
