//! `blindgate init`

use std::path::{Path, PathBuf};

use super::{Exit, Failure, app};
use crate::action::is_repository;
use crate::contract::Contract;
use crate::report::{self, say};

const GATE: &str = include_str!("../../templates/github/gate.yml");
const QUALIFY: &str = include_str!("../../templates/github/qualify.yml");
const STEPS: &str = include_str!("../../templates/github/steps.txt");
const PLACEHOLDER: &str = "OWNER/VERIFIER";

#[derive(clap::Args)]
pub struct Args {
    /// The folder with public/ and hidden/
    #[arg(long, value_name = "DIR")]
    verifier: PathBuf,
    /// Write the gate's workflow for the app, and the qualification's for the verifier
    #[arg(long, required = true)]
    github: bool,
    /// The root of the app's repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    app: PathBuf,
    /// The verifier's repository on GitHub
    #[arg(long, value_name = "OWNER/NAME", value_parser = repository)]
    repository: Option<String>,
}

fn repository(text: &str) -> Result<String, &'static str> {
    is_repository(text).then(|| text.to_owned()).ok_or("write OWNER/NAME")
}

/// Adds an input to the Action's step.
fn with_input(workflow: &str, name: &str, value: &Path) -> String {
    let value = serde_json::Value::from(value.to_string_lossy());
    workflow.replacen("        with:\n", &format!("        with:\n          {name}: {value}\n"), 1)
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    Contract::load(&args.verifier.join("public"))?;
    let app = app::folder(&args.app)?;
    let verifier = args.verifier.canonicalize().map_err(Failure::cannot("find the verifier"))?;
    let root = verifier.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&verifier);
    if app.starts_with(root) && !app.join(".git").exists() || root == app {
        return Err(Failure::Usage(
            "the app and the verifier share a repository, where the builder could read all; name \
             the app's own with --app"
                .to_owned(),
        ));
    }
    let name = args.repository.as_deref().unwrap_or(PLACEHOLDER);
    let workflows = [
        (app.join(".github/workflows/blindgate.yml"), GATE.replace(PLACEHOLDER, name)),
        (root.join(".github/workflows/blindgate-qualify.yml"), QUALIFY.to_owned()),
    ];
    for (path, mut text) in workflows {
        if let Some(folder) = verifier.strip_prefix(root).ok().filter(|_| root != verifier) {
            text = with_input(&text, "verifier-path", folder);
        }
        if path.symlink_metadata().is_ok() {
            say(&format!("Kept {}, which was there.", path.display()));
        } else {
            report::save(&path, text).map_err(Failure::Broke)?;
            say(&format!("Wrote {}.", path.display()));
        }
    }
    if args.repository.is_none() {
        say(&format!("In the first, put the verifier's repository in place of {PLACEHOLDER}."));
    }
    say(&format!("\n{}", STEPS.replace(PLACEHOLDER, name).trim_end()));
    Ok(Exit::Pass)
}
