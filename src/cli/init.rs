//! `blindgate init` writes a new verifier, from an app's folder or from an OpenAPI description. With
//! `--github`, it writes the workflows for the app's and the verifier's repositories.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use blindgate_base::files;
use blindgate_base::text::{counted, visible};
use blindgate_contract::Contract;
use blindgate_contract::progress::Progress;
use blindgate_driver::host::Host;
use blindgate_driver::launch::{self, Launcher};
use blindgate_feedback::output::say;
use blindgate_feedback::progress::Reporter;

use super::{Exit, Failure, app};
use crate::action::is_repository;
use crate::author::discover::{discover, try_out};
use crate::author::draft::Draft;
use crate::author::scaffold::{self, SCHEMAS};

const GATE: &str = include_str!("../../templates/github/gate.yml");
const QUALIFY: &str = include_str!("../../templates/github/qualify.yml");
const STEPS: &str = include_str!("../../templates/github/steps.txt");
const PLACEHOLDER: &str = "OWNER/VERIFIER";

#[derive(clap::Args)]
pub struct Args {
    /// The folder with public/ and hidden/ [default with --app: that folder's name and `-verifier`, beside it]
    #[arg(
        long,
        value_name = "DIR",
        required_unless_present = "app",
        required_if_eq("github", "true")
    )]
    verifier: Option<PathBuf>,
    /// Write the gate's workflow for the app, and the qualification's for the verifier
    #[arg(long)]
    github: bool,
    /// The API's description, in OpenAPI 3.0, 3.1 or Swagger 2.0 [default: the app's own]
    #[arg(long, value_name = "FILE")]
    openapi: Option<PathBuf>,
    /// Start the app in this folder, and find out how it is deployed. With --github: the root of its repository
    #[arg(long, value_name = "DIR")]
    app: Option<PathBuf>,
    /// How to start the app [default: compose, if it has a Compose file]
    #[arg(long, value_enum, requires = "app", conflicts_with = "github")]
    launcher: Option<Launcher>,
    /// A variable that the app needs. It is written to deployment.yaml, which the builder reads
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = app::variable, requires = "app", conflicts_with = "github")]
    variables: Vec<(String, String)>,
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

pub async fn run(args: &Args, host: &Arc<dyn Host>) -> Result<Exit, Failure> {
    let root = match (&args.verifier, &args.app) {
        (Some(root), _) => root.clone(),
        (None, app) => {
            format!("{}-verifier", app::folder(app.as_deref().unwrap_or(Path::new(".")))?.display())
                .into()
        }
    };
    match &args.app {
        Some(app) if !args.github => from_app(args, app, &root, host).await?,
        _ if args.github && args.openapi.is_none() => {}
        _ => verifier(&root, args.openapi.as_deref(), None, "--app DIR")?,
    }
    if args.github { workflows(args, &root) } else { Ok(Exit::Pass) }
}

fn exists_already(root: &Path) -> Failure {
    Failure::Usage(format!("{} is a verifier already; name a new folder", root.display()))
}

/// Starts copies of the app, so that nothing in its own folder changes.
async fn from_app(
    args: &Args,
    app: &Path,
    root: &Path,
    host: &Arc<dyn Host>,
) -> Result<(), Failure> {
    if root.join("public/claims.yaml").exists() {
        return Err(exists_already(root));
    }
    let Some(launcher) = args.launcher.or(launch::launcher_for(&app::folder(app)?)) else {
        let remedy = "add one, or write the verifier from a description alone with --openapi FILE";
        return Err(Failure::Usage(format!(
            "{} has no Compose file and no Procfile; {remedy}",
            app.display()
        )));
    };
    let (first, second, reporter) = (app::scratch()?, app::scratch()?, Reporter::new());
    reporter.show(Progress::Begin("start", None));
    let copy = app::copy(app, launcher, first.path(), &[])?;
    let variables = args.variables.iter().cloned().collect();
    let mut found =
        discover(launcher, (&copy, first.path()), variables, args.openapi.as_deref()).await?;
    reporter.show(Progress::Begin("try", None));
    let copy = app::copy(app, launcher, second.path(), &[])?;
    let tried = try_out(host, launcher, (&copy, second.path()), &mut found).await;
    drop(reporter);
    say(&format!(
        "Started {} with the launcher `{launcher}`, and found or guessed this:",
        app.display()
    ));
    found.notes.iter().for_each(|note| say(&format!("  {}", visible(note))));
    say("");
    let flags = format!(
        "--app {}{}",
        app.display(),
        if launcher == Launcher::Process { " --launcher process" } else { "" }
    );
    // A draft that did not work is still the best start for its owner.
    verifier(root, Some(&found.description), Some(&found.draft), &flags).and(tried)
}

/// Writes the verifier. `flags` are those that `blindgate run` needs for the app.
fn verifier(
    root: &Path,
    description: Option<&Path>,
    draft: Option<&Draft>,
    flags: &str,
) -> Result<(), Failure> {
    let save = |(path, bytes): &(PathBuf, Vec<u8>)| {
        let save = if path.starts_with("hidden") { files::save_private } else { files::save };
        save(&root.join(path), bytes).map_err(Failure::Broke)
    };
    if root.join("public/claims.yaml").exists() {
        if description.is_some() {
            return Err(exists_already(root));
        }
        scaffold::schemas()?.iter().try_for_each(save)?;
        say(&format!(
            "Kept the verifier, and wrote the schemas for editors to {}.",
            root.join(SCHEMAS).display()
        ));
        return Ok(());
    }
    let (files, api) = scaffold::verifier(description, draft)?;
    let (kept, new): (Vec<_>, Vec<_>) =
        files.iter().partition(|(path, _)| root.join(path).symlink_metadata().is_ok());
    new.into_iter().chain(&scaffold::schemas()?).try_for_each(save)?;
    files::close_to_others(&root.join("hidden")).map_err(Failure::Broke)?;
    kept.iter().for_each(|(path, _)| {
        say(&format!("Kept {}, which was there.", root.join(path).display()))
    });
    let (root, count) = (root.display(), counted(api.operations.len(), "operation"));
    say(&format!(
        "Wrote a verifier for {count} to {root}. It has no model yet, so it knows no business rule.\n\n\
         Look over {root}/public/deployment.yaml, and try it on the app:\n  \
         blindgate run --verifier {root} --trial {flags}\n\
         For the business rules, follow {root}/AUTHORING.md to write a model."
    ));
    Ok(())
}

fn workflows(args: &Args, verifier: &Path) -> Result<Exit, Failure> {
    Contract::load(&verifier.join("public"))?;
    let app = app::folder(args.app.as_deref().unwrap_or(Path::new(".")))?;
    let verifier = verifier.canonicalize().map_err(Failure::cannot("find the verifier"))?;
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
