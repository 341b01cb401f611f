//! `blindgate init --laptop` sets the whole gate up on one machine, with no GitHub.
//!
//! It runs the commands that an owner would, each of which changes nothing when it is run again.

use std::path::Path;

use blindgate_base::files;
use blindgate_base::text::shell_word;
use blindgate_driver::launch::Launcher;
use blindgate_feedback::hook::install::Agent;
use blindgate_feedback::output::say;
use blindgate_ledger::git::Workspace;
use clap::{Args, FromArgMatches};

use super::{Exit, Failure, freeze, hook, qualify};

const NOT_PROTECTED: &str = "What this does not protect: the agent runs as you. It can read the verifier and its tests, \
change the ledger, use the signing key and remove the hook. So this catches an agent that is wrong, and not one that \
cheats, and nothing here stops a merge. For that, keep the verifier on another machine, as the GitHub Action does.";

/// The flags of another command.
fn flags<T: Args + FromArgMatches>(words: &[&str]) -> Result<T, Failure> {
    let matches =
        T::augment_args(clap::Command::new("").no_binary_name(true)).try_get_matches_from(words);
    matches
        .and_then(|it| T::from_arg_matches(&it))
        .map_err(|error| Failure::Usage(error.to_string()))
}

pub async fn set_up(
    root: &Path,
    app: &Path,
    launcher: Launcher,
    agents: &[Agent],
) -> Result<Exit, Failure> {
    let workspace = Workspace::around(app)?;
    let base = workspace
        .branch()
        .ok_or_else(|| Failure::Usage("check out the branch that work merges into".to_owned()))?;
    let root = root.canonicalize().map_err(Failure::cannot("find the verifier"))?;
    let out = workspace.private.join("blindgate/out");
    let [verifier, folder, from] = [&root, app, &out].map(|it| it.to_string_lossy().into_owned());
    let launcher = launcher.to_string();
    if qualify::run(flags(&["--verifier", &verifier, "--launcher", &launcher])?).await?
        != Exit::Pass
    {
        say("\nThe hook is not installed. Mend the verifier or the app, and run this again.");
        return Ok(Exit::Fail);
    }
    freeze::run(flags(&[
        "--verifier",
        &verifier,
        "--no-timestamp",
        "--reason",
        "set up on a laptop",
    ])?)
    .await?;
    freeze::publish(&flags(&["--verifier", &verifier, "--app", &folder])?)?;

    let run = format!(
        "blindgate run --verifier {} --launcher {launcher} --out {} --base \"$(git rev-parse {})\"",
        shell_word(&verifier),
        shell_word(&from),
        shell_word(&base)
    );
    let script = root.join("state/gate.sh");
    let text = format!(
        "# The agent's hook runs this in the app's folder: a round, and if that passes, the final.\n{run} &&\n{run} --stage final\n"
    );
    files::save(&script, text).map_err(Failure::Broke)?;
    let gate = format!("sh {}", shell_word(&script.to_string_lossy()));
    let inner = app.strip_prefix(&workspace.root).unwrap_or(app).to_string_lossy();
    let mut words = vec!["--gate", &gate, "--from", &from];
    words.extend(["--app", &inner].into_iter().filter(|_| !inner.is_empty()));
    hook::install(&workspace.root, agents, &flags(&words)?)?;
    say(&format!(
        "\nThe gate is set up. Commit the new files to {base}, and start a feature request:\n  \
         blindgate request new NAME --verifier {}\n\n{NOT_PROTECTED}",
        shell_word(&verifier)
    ));
    Ok(Exit::Pass)
}
