//! `blindgate init` writes a new verifier from an OpenAPI description. With `--github`, it writes
//! the workflows for the app's and the verifier's repositories.

use std::path::{Path, PathBuf};

use blindgate_base::files;
use blindgate_base::text::counted;
use blindgate_contract::Contract;
use blindgate_feedback::output::say;

use super::{Exit, Failure, app};
use crate::action::is_repository;
use crate::author::scaffold::{self, SCHEMAS};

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
    #[arg(long)]
    github: bool,
    /// The API's description, in OpenAPI 3.0, 3.1 or Swagger 2.0 [default: one with only /health]
    #[arg(long, value_name = "FILE")]
    openapi: Option<PathBuf>,
    /// With --github: the root of the app's repository
    #[arg(long, value_name = "DIR", default_value = ".", requires = "github")]
    app: PathBuf,
    /// With --github: the verifier's repository
    #[arg(long, value_name = "OWNER/NAME", value_parser = repository, requires = "github")]
    repository: Option<String>,
}

fn repository(text: &str) -> Result<String, &'static str> {
    is_repository(text).then(|| text.to_owned()).ok_or("write OWNER/NAME")
}

/// Adds an input to each step of the Action.
fn with_input(workflow: &str, name: &str, value: &Path) -> String {
    let value = serde_json::Value::from(value.to_string_lossy());
    workflow.replace("        with:\n", &format!("        with:\n          {name}: {value}\n"))
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    if args.openapi.is_some() || !args.github {
        verifier(&args.verifier, args.openapi.as_deref())?;
    }
    if args.github { workflows(args) } else { Ok(Exit::Pass) }
}

fn verifier(root: &Path, description: Option<&Path>) -> Result<(), Failure> {
    let save = |(path, bytes): &(PathBuf, Vec<u8>)| {
        let save = if path.starts_with("hidden") { files::save_private } else { files::save };
        save(&root.join(path), bytes).map_err(Failure::Broke)
    };
    if root.join("public/claims.yaml").exists() {
        if description.is_some() {
            return Err(Failure::Usage(format!(
                "{} is a verifier already; name a new folder",
                root.display()
            )));
        }
        scaffold::schemas()?.iter().try_for_each(save)?;
        say(&format!(
            "Kept the verifier, and wrote the schemas for editors to {}.",
            root.join(SCHEMAS).display()
        ));
        return Ok(());
    }
    let (files, api) = scaffold::verifier(description)?;
    let (kept, new): (Vec<_>, Vec<_>) =
        files.iter().partition(|(path, _)| root.join(path).symlink_metadata().is_ok());
    new.into_iter().chain(&scaffold::schemas()?).try_for_each(save)?;
    files::close_to_others(&root.join("hidden")).map_err(Failure::Broke)?;
    kept.iter().for_each(|(path, _)| {
        say(&format!("Kept {}, which was there.", root.join(path).display()))
    });
    let (root, count) = (root.display(), counted(api.operations.len(), "operation"));
    say(&format!(
        "Wrote a verifier for {count} to {root}. It has no model yet, so it checks only what the description says.\n\n\
         Look over {root}/public/deployment.yaml, and try it on an app whose data you can lose:\n  \
         blindgate run --verifier {root} --trial --app DIR\n\
         Then follow {root}/AUTHORING.md to write the model."
    ));
    Ok(())
}

fn workflows(args: &Args) -> Result<Exit, Failure> {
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
            files::save(&path, text).map_err(Failure::Broke)?;
            say(&format!("Wrote {}.", path.display()));
        }
    }
    if args.repository.is_none() {
        say(&format!("In the first, put the verifier's repository in place of {PLACEHOLDER}."));
    }
    say(&format!("\n{}", STEPS.replace(PLACEHOLDER, name).trim_end()));
    Ok(Exit::Pass)
}
