//! `blindgate init` writes a new verifier, from an app's folder or from an OpenAPI description. With
//! `--github`, it writes the workflows for the app's and the verifier's repositories. With `--laptop`, it
//! sets the whole gate up on this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use blindgate_base::files;
use blindgate_base::text::{counted, visible};
use blindgate_contract::progress::Progress;
use blindgate_driver::host::Host;
use blindgate_driver::launch::{self, Launcher};
use blindgate_feedback::hook::install::Agent;
use blindgate_feedback::output::say;
use blindgate_feedback::progress::Reporter;
use blindgate_ledger::git::Workspace;
use blindgate_ledger::manifest::Frozen;
use blindgate_oracle::verifier::Verifier;

use super::set_up::{ActionArg, repository, verifier_apart};
use super::{Exit, Failure, app, laptop};
use crate::author::discover::{discover, try_out};
use crate::author::draft::Draft;
use crate::author::scaffold::{self, Files, SCHEMAS};
use crate::author::test_runners::{self, Runner};
use crate::set_up::workflows::{self, GATE_FILE, QUALIFY_FILE, SOME_VERIFIER};
use crate::skills;

const STEPS: &str = include_str!("../../templates/github/steps.txt");

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write the verifier to. With --github: the existing verifier [default with
    /// --app: APP-verifier, beside the app's folder]
    #[arg(
        long,
        value_name = "DIR",
        required_unless_present = "app",
        required_if_eq("github", "true")
    )]
    verifier: Option<PathBuf>,
    /// Write two GitHub workflows for an existing verifier: one that judges the app's pull
    /// requests, and one that qualifies the verifier
    #[arg(long)]
    github: bool,
    /// Set everything up on this machine, without GitHub: a verifier beside the app, and a Stop
    /// hook for each of these coding agents
    #[arg(long, value_enum, value_name = "AGENT", num_args = 1.., requires = "app", conflicts_with = "github")]
    laptop: Vec<Agent>,
    /// The file that describes the API, in OpenAPI 3.0, 3.1 or Swagger 2.0 [default: the
    /// description found in the app]
    #[arg(long, value_name = "FILE")]
    openapi: Option<PathBuf>,
    /// The folder of the app or library. blindgate starts an app to find its services, databases
    /// and login. With --github: the root of the app's repository
    #[arg(long, value_name = "DIR")]
    app: Option<PathBuf>,
    /// How to start the app [default: compose, if the app has a Compose file]
    #[arg(long, value_enum, requires = "app", conflicts_with = "github")]
    launcher: Option<Launcher>,
    /// Set an environment variable that the app needs. It is saved in deployment.yaml, which the
    /// builder can read. May be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = app::variable, requires = "app", conflicts_with = "github")]
    variables: Vec<(String, String)>,
    /// With --github: the GitHub repository that holds the verifier
    #[arg(long, value_name = "OWNER/NAME", value_parser = repository, requires = "github")]
    repository: Option<String>,
    #[command(flatten)]
    action: ActionArg,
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
        Some(app) if !args.laptop.is_empty() => {
            let app = app::folder(app)?;
            super::run::keep_apart(&app, [&root, &root])?;
            if !root.join("public/claims.yaml").exists() {
                from_app(args, &app, &root, host).await?;
            } else {
                complete_for_a_laptop(&root, &app)?;
            }
            let launcher =
                args.launcher.or(launch::launcher_for(&app)).unwrap_or(Launcher::Process);
            return laptop::set_up(&root, &app, launcher, &args.laptop).await;
        }
        Some(app) if !args.github => from_app(args, app, &root, host).await?,
        _ if args.github && args.openapi.is_none() => {}
        _ => verifier(&root, args.openapi.as_deref(), None, Some("--app DIR"))?,
    }
    if args.github { write_workflows(args, &root).await } else { Ok(Exit::Pass) }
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
    let folder = app::folder(app)?;
    let Some(launcher) = launch::launcher_for(&folder).map(|found| args.launcher.unwrap_or(found))
    else {
        return for_a_library(args, &folder, root);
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
    let flags = Some(flags.as_str()).filter(|_| args.laptop.is_empty());
    if flags.is_none() {
        write(
            root,
            &[as_its_own_reference("traffic", &folder)?, test_runners::for_a_service()].concat(),
        )?;
    }
    // A draft that did not work is still the best start for its owner.
    verifier(root, Some(&found.description), Some(&found.draft), flags).and(tried)
}

/// Gives a verifier that has served only for trials what `--laptop` writes into a new one: a way to qualify
/// without a model, and a way to run tests. What its owner has written stays.
fn complete_for_a_laptop(root: &Path, app: &Path) -> Result<(), Failure> {
    let (verifier, defects) = (Verifier::load(root)?, root.join("hidden/defects.yaml"));
    let is_as_written =
        std::fs::read_to_string(&defects).is_ok_and(|it| it.ends_with(scaffold::DEFECTS));
    if !is_as_written || !verifier.contract.has_service() {
        return Ok(());
    }
    if verifier.model.operations.is_empty() {
        for (path, text) in as_its_own_reference("traffic", app)? {
            files::save_private(&root.join(path), text).map_err(Failure::Broke)?;
        }
        say(
            "The verifier has no model, so it takes the app's present commit as correct, and qualifies on that.",
        );
    }
    if verifier.contract.suites.is_none() && Frozen::current(root)?.is_none() {
        scaffold::write(root, &test_runners::for_a_service())?;
    }
    Ok(())
}

/// A `defects.yaml` that takes the app's present commit as the reference.
fn as_its_own_reference(kind: &str, app: &Path) -> Result<Files, Failure> {
    let workspace = Workspace::around(app)?;
    let head = workspace
        .head()
        .ok_or_else(|| Failure::Usage("the app has no commit yet; commit it".to_owned()))?;
    let folder = app.strip_prefix(&workspace.root).unwrap_or(Path::new(""));
    Ok(test_runners::defects(kind, (&workspace.root, folder), &head.commit))
}

fn for_a_library(args: &Args, app: &Path, root: &Path) -> Result<(), Failure> {
    let runner = Runner::of(app)?.ok_or_else(|| {
        Failure::Usage(format!(
            "{} has no Compose file and no Procfile, and is no Python, Cargo, Go or Maven project. Add one of \
             those files, write the verifier from a description alone with --openapi FILE, or follow docs/tests.md",
            app.display()
        ))
    })?;
    write(root, &[runner.verifier()?, as_its_own_reference("base", app)?].concat())?;
    let root = root.display();
    say(&format!(
        "Wrote a verifier to {root}. It holds each change to the app's own tests, and takes feature requests."
    ));
    if args.laptop.is_empty() {
        let verb = if runner.dockerfile.is_some() { "Complete" } else { "Write" };
        say(&format!(
            "{verb} {root}/public/suites.Dockerfile, or add `--launcher process` to run the tests on this machine. Then:\n  \
             blindgate freeze --verifier {root}\n  blindgate qualify --verifier {root}\n  blindgate publish --verifier {root} --app {}",
            app.display()
        ));
    }
    Ok(())
}

/// Writes those of `files` that are missing, and renews what the verifier has for editors and agents.
/// Returns the paths of the other files.
fn write(root: &Path, files: &Files) -> Result<Vec<PathBuf>, Failure> {
    for (path, bytes) in scaffold::schemas()? {
        files::save(&root.join(path), bytes).map_err(Failure::Broke)?;
    }
    skills::AUTHOR.install(root)?;
    scaffold::write(root, files)
}

/// Writes the verifier. `flags` are those that `blindgate run` needs for the app, if a trial is the next step.
fn verifier(
    root: &Path,
    description: Option<&Path>,
    draft: Option<&Draft>,
    flags: Option<&str>,
) -> Result<(), Failure> {
    if root.join("public/claims.yaml").exists() {
        if description.is_some() {
            return Err(exists_already(root));
        }
        write(root, &Files::new())?;
        say(&format!(
            "Kept the verifier, and wrote the schemas for editors to {}.",
            root.join(SCHEMAS).display()
        ));
        return Ok(());
    }
    let (files, api) = scaffold::verifier(description, draft)?;
    let kept = write(root, &files)?;
    let (root, count) = (root.display(), counted(api.operations.len(), "operation"));
    say(&format!(
        "Wrote a verifier for {count} to {root}. It has no model yet, so it knows no business rule."
    ));
    if let Some(flags) = flags {
        kept.iter().for_each(|path| say(&format!("Kept {}, which was there.", path.display())));
        say(&format!(
            "\nLook over {root}/public/deployment.yaml, and try it on the app:\n  \
             blindgate run --verifier {root} --trial {flags}\n\
             For the business rules, write a model. {root}/.agents/skills/blindgate-verifier/SKILL.md says how."
        ));
    }
    Ok(())
}

async fn write_workflows(args: &Args, verifier: &Path) -> Result<Exit, Failure> {
    let app = app::folder(args.app.as_deref().unwrap_or(Path::new(".")))?;
    let ((verifier, root), pin) =
        (verifier_apart(verifier, &app)?, args.action.pin(None, "").await?);
    let (name, inner) = (
        args.repository.as_deref().unwrap_or(SOME_VERIFIER),
        verifier.strip_prefix(&root).unwrap_or(Path::new("")),
    );
    let both = [
        (app.join(GATE_FILE), workflows::gate(name, pin.as_ref(), inner)),
        (root.join(QUALIFY_FILE), workflows::qualify(pin.as_ref(), inner)),
    ];
    for (path, text) in both {
        if path.symlink_metadata().is_ok() {
            say(&format!("Kept {}, which was there.", path.display()));
        } else {
            files::save(&path, text).map_err(Failure::Broke)?;
            say(&format!("Wrote {}.", path.display()));
        }
    }
    if args.repository.is_none() {
        say(&format!(
            "In the app's workflow, put the verifier's repository in place of {SOME_VERIFIER}."
        ));
    }
    if pin.is_none() {
        say(
            "In both workflows, put the repository that holds blindgate, and a commit of it, after `uses:`. --action OWNER/NAME does that.",
        );
    }
    say(&format!("\n{}", STEPS.replace(SOME_VERIFIER, name).trim_end()));
    Ok(Exit::Pass)
}
