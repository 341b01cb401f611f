//! `blindgate hook` is a coding agent's Stop hook, which sends the agent back to work until the
//! gate passes. `blindgate hook install` adds it to the agent's settings.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use blindgate_base::text::shell_word;
use blindgate_feedback::hook::install::{self, Agent};
use blindgate_feedback::hook::{self, Checks, Event, Ruling};
use blindgate_feedback::output::say;
use blindgate_ledger::git::Workspace;

use super::cards::FeedbackSource;
use super::{Exit, Failure};

/// How much longer the agent waits for the hook than the hook's own time limit. If the agent timed
/// the hook out first, it would be free to stop.
const MARGIN_SECONDS: u64 = 300;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the hook to a coding agent's settings in this repository. The hook will run with the
    /// flags given here
    Install {
        /// The coding agents to install the hook for
        #[arg(value_enum, required = true)]
        agents: Vec<Agent>,
        #[command(flatten)]
        settings: Settings,
    },
}

#[derive(clap::Args)]
pub struct Settings {
    /// The app's folder, as a path from the repository's root [default: the root]
    #[arg(long, value_name = "DIR")]
    app: Option<PathBuf>,
    /// The command that runs the builder's own tests, which must pass before the agent may stop
    /// [default: the one in the contract's suites.yaml, if there is one]
    #[arg(long, value_name = "COMMAND")]
    suite: Option<String>,
    /// The command that submits a commit to be judged, such as `git push`
    #[arg(long, value_name = "COMMAND")]
    gate: Option<String>,
    /// Let the agent stop without a pass once the hook has sent it back to work this many times in
    /// a row
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u8).range(1..))]
    max_blocks: u8,
    #[command(flatten)]
    source: FeedbackSource,
}

impl Settings {
    fn command_line(&self) -> String {
        let FeedbackSource { from, github, check_name, time_limit } = self.source.clone();
        let path = |path: Option<PathBuf>| path.map(|it| it.display().to_string());
        let flags = [
            ("app", path(self.app.clone())),
            ("suite", self.suite.clone()),
            ("gate", self.gate.clone()),
            ("from", path(from)),
            ("github", github),
            ("check-name", check_name),
        ];
        let quoted = |(flag, value): (&str, Option<String>)| {
            Some(format!(" --{flag}={}", shell_word(&value?)))
        };
        let flags: String = flags.into_iter().filter_map(quoted).collect();
        format!(
            "{}{flags} --max-blocks={} --time-limit={time_limit}",
            install::COMMAND,
            self.max_blocks
        )
    }
}

/// Adds the hook to the settings of these agents, in the repository at `root`.
pub fn install(root: &Path, agents: &[Agent], settings: &Settings) -> Result<(), Failure> {
    let seconds = settings.source.time_limit + MARGIN_SECONDS;
    for agent in agents {
        let path = install::install(root, *agent, &settings.command_line(), seconds)?;
        say(&format!("The hook is in {}. It needs blindgate on the agent's PATH.", path.display()));
    }
    if agents.contains(&Agent::Codex) {
        say("Codex runs it only once you have trusted it, under /hooks.");
    }
    if agents.contains(&Agent::Gemini) {
        say(
            "Gemini CLI runs it only in a folder that you have trusted. Inside GitHub Actions it hides GH_TOKEN from hooks, so run `gh auth login --with-token` before it.",
        );
    }
    Ok(())
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    if let Some(Command::Install { agents, settings }) = args.command {
        return install(&Workspace::around(".".as_ref())?.root, &agents, &settings)
            .map(|()| Exit::Pass);
    }
    if std::io::stdin().is_terminal() {
        return Err(Failure::Usage(
            "an agent runs this; `blindgate hook install` sets that up".into(),
        ));
    }
    say(&rule(&args.settings).await?.output().to_string());
    Ok(Exit::Pass)
}

pub fn is_called_by_an_agent(words: &[String]) -> bool {
    matches!(words, [_, hook, rest @ ..] if hook == "hook" && !rest.iter().any(|word| word == "install"))
        && !std::io::stdin().is_terminal()
}

/// Reports a failure of the hook as JSON, with exit code 0. An agent would take exit code 2 as
/// "keep working", for ever, and any other failing code as leave to stop, with no message.
pub fn failed(failure: Failure) -> Exit {
    say(&Ruling::of_failure(&failure).output().to_string());
    Exit::Pass
}

async fn rule(settings: &Settings) -> Result<Ruling, Failure> {
    let deadline = settings.source.deadline();
    let input =
        std::io::read_to_string(std::io::stdin()).map_err(Failure::cannot("read the event"))?;
    let event = Event::parse(&input)?;
    let workspace = &Workspace::around(event.cwd.as_deref().unwrap_or(".".as_ref()))?;
    let checks = settings.source.source(workspace).map(|source| Checks {
        workspace,
        app: workspace.root.join(settings.app.clone().unwrap_or_default()),
        source,
        suite: settings.suite.as_deref(),
        gate: settings.gate.as_deref(),
        deadline,
    });
    hook::rule(&event, workspace, settings.max_blocks.into(), checks).await
}
