//! This module examines and pushes the files of a set-up: the verifier, the workflows, the code owner and the
//! contract. It also waits for the qualification that the verifier's push starts.

use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::Source;
use blindgate_contract::SPEC;
use blindgate_feedback::output::say;
use blindgate_github::Error;
use blindgate_ledger::git::Origin;
use blindgate_ledger::manifest::{self, Frozen};
use blindgate_ledger::store::{DEFAULT_BRANCH, GitBranch, Ledger};
use blindgate_oracle::verifier::Verifier;
use http::Method;
use serde_json::json;
use tempfile::TempDir;

use super::workflows::{self, GATE_FILE, QUALIFY_FILE};
use super::{Site, State, code_owners};
use crate::skills;

const BRANCH: &str = "blindgate-set-up";

impl Site {
    /// The verifier's folder within its repository.
    fn verifier_path(&self) -> &Path {
        self.root.strip_prefix(&self.verifier.folder).unwrap_or(Path::new(""))
    }
}

fn text_in(folder: &Path, file: &str) -> Result<Option<String>, Failure> {
    Ok(Source::read_optional(&folder.join(file))?.map(|it| it.text.to_string()))
}

fn save_in(folder: &Path, file: &str, text: &str) -> Result<(), Failure> {
    let path = files::inside(folder, file.as_ref())
        .ok_or_else(|| Failure::Usage(format!("{file} is or lies behind a link; remove that")))?;
    files::save(&path, text).map_err(Failure::Broke)
}

/// The verifier's workflow as it should be, if it is not so.
fn due_workflow(site: &Site) -> Result<Option<String>, Failure> {
    let old = text_in(&site.verifier.folder, QUALIFY_FILE)?;
    let new = match (&old, &site.pin) {
        (_, None) => return Ok(None),
        (None, _) if site.only_observes => return Ok(None),
        (None, pin) => workflows::qualify(pin.as_ref(), site.verifier_path()),
        (Some(old), Some(pin)) => workflows::pinned(old, pin),
    };
    Ok(Some(new).filter(|new| Some(new) != old.as_ref()))
}

pub async fn examine_the_verifiers(site: &Site) -> Result<State, Failure> {
    let reference = Verifier::load(&site.root)?.defects.reference.repository;
    if reference.is_some_and(|it| site.root.join(it).exists()) {
        return Ok(State::Blocked(
            "its reference is a repository on this machine, which a runner cannot read. Put the app into hidden/reference/, as with \
             `git archive HEAD | tar -x -C DIR`, and take `reference` out of defects.yaml"
                .to_owned(),
        ));
    }
    let hidden = site.root.join("hidden");
    if let Some(nested) = files::files(&hidden, false)?
        .iter()
        .flat_map(|it| it.ancestors().skip(1))
        .find(|it| hidden.join(it).join(".git").exists())
    {
        return Ok(State::Blocked(format!(
            "git would not push the files of hidden/{}, which is a repository of its own. Remove its .git",
            nested.display()
        )));
    }
    if site.tip_of(&site.verifier).await?.is_some() {
        let branch = site.verifier.default_branch().await?;
        if site.git(&site.root, &["symbolic-ref", "--short", "HEAD"]).await.ok().as_ref()
            != Some(&branch)
        {
            return Ok(State::Blocked(format!(
                "{} must be a checkout of its branch `{branch}`",
                site.verifier.folder.display()
            )));
        }
    }
    match Frozen::current(&site.root)? {
        _ if site.only_observes => {}
        None => {
            return Ok(State::Missing(format!(
                "{} is frozen, committed and pushed",
                site.root.display()
            )));
        }
        Some(frozen) if frozen.check(&site.root).is_err() => {
            return Ok(State::Blocked(
                "it has changed since it was frozen. Run `blindgate freeze --reason ...`"
                    .to_owned(),
            ));
        }
        Some(_) => {}
    }
    let git = async |arguments: &[&str]| site.git(&site.root, arguments).await.ok();
    let is_committed =
        git(&["status", "--porcelain", "--", ".", ":!state"]).await.is_some_and(|it| it.is_empty());
    // The default branch may be ahead, with a colleague's work.
    let is_pushed = match site.tip_of(&site.verifier).await? {
        Some(tip) if is_committed => {
            git(&["fetch", "--quiet", &site.url_of(&site.verifier), &tip]).await;
            git(&["merge-base", "--is-ancestor", "HEAD", &tip]).await.is_some()
        }
        _ => false,
    };
    Ok(State::unless(
        is_pushed && due_workflow(site)?.is_none(),
        format!("{} has changes to commit and push", site.root.display()),
    ))
}

pub async fn push_the_verifiers(site: &Site) -> Result<(), Failure> {
    let (root, folder) = (&site.root, &site.verifier.folder);
    if !site.only_observes && Frozen::current(root)?.is_none() {
        crate::freeze::freeze(root, (None, false), site.authority.as_ref()).await?;
    }
    if !folder.join(".git").exists() {
        site.git(folder, &["init", "--quiet", "--initial-branch=main"]).await?;
    }
    if let Some(text) = due_workflow(site)? {
        save_in(folder, QUALIFY_FILE, &text)?;
    }
    let workflow = folder.join(QUALIFY_FILE);
    let ours = Vec::from_iter(
        ["--", "."].into_iter().chain(workflow.to_str().filter(|_| workflow.exists())),
    );
    // This folder has keys, and the ledger of runs on this machine.
    files::save(&root.join("state/.gitignore"), "*\n").map_err(Failure::Broke)?;
    site.git(root, &[&["add", "--all"], &ours[..]].concat()).await?;
    // A file that git ignores counts in the manifest all the same.
    site.git(root, &["add", "--force", "public", "hidden"]).await?;
    if site.git(root, &[&["diff", "--cached", "--quiet"], &ours[..]].concat()).await.is_err() {
        site.git(
            root,
            &[&["commit", "--quiet", "--message", "Set up blindgate"], &ours[..]].concat(),
        )
        .await?;
    }
    site.push(&site.verifier).await
}

/// A scratch copy of the app's default branch, if it has one.
async fn clone_of_the_app(site: &Site) -> Result<Option<TempDir>, Failure> {
    if site.tip_of(&site.app).await?.is_none() {
        return Ok(None);
    }
    let folder = tempfile::tempdir().map_err(Failure::cannot("make a folder"))?;
    let clone = [
        "clone",
        "--quiet",
        "--depth=1",
        "--filter=blob:none",
        "--sparse",
        "--config=core.autocrlf=false",
        &site.url_of(&site.app),
        ".",
    ];
    site.git(folder.path(), &clone).await?;
    let paths = ["/.github", &format!("/{SPEC}"), "/.agents", "/.claude", "CODEOWNERS"];
    site.git(folder.path(), &[&["sparse-checkout", "set", "--no-cone"], &paths[..]].concat())
        .await?;
    Ok(Some(folder))
}

/// The workflow on the app's default branch.
pub async fn present_workflow(site: &Site) -> Result<Option<String>, Failure> {
    clone_of_the_app(site).await?.map_or(Ok(None), |clone| text_in(clone.path(), GATE_FILE))
}

/// Brings the copy of the app in `folder` to what it should be. Returns what was wrong.
fn complete(site: &Site, folder: &Path) -> Result<Vec<&'static str>, Failure> {
    let (mut problems, old) = (Vec::new(), text_in(folder, GATE_FILE)?);
    let mut workflow = old.clone().unwrap_or_else(|| {
        workflows::gate(&site.verifier.name, site.pin.as_ref(), site.verifier_path())
    });
    if old.is_none() {
        problems.push("there is no workflow");
    } else if let Some(pinned) =
        site.pin.as_ref().map(|pin| workflows::pinned(&workflow, pin)).filter(|it| *it != workflow)
    {
        workflow = pinned;
        problems
            .push("the workflow has another version of the Action, so a pull request upgrades it");
    }
    if !site.only_observes && workflows::only_observes(&workflow) {
        workflow = workflows::guarding(&workflow);
        problems.extend(old.is_some().then_some("the workflow only observes"));
    }
    if !problems.is_empty() {
        save_in(folder, GATE_FILE, &workflow)?;
    }
    if site.only_observes {
        return Ok(problems);
    }

    let file = code_owners::FILES
        .into_iter()
        .find(|it| folder.join(it).exists())
        .unwrap_or(code_owners::FILES[0]);
    if let Some(text) = code_owners::completed(
        file,
        &text_in(folder, file)?.unwrap_or_default(),
        site.login(),
        &site.builders,
    ) {
        save_in(folder, file, &text)?;
        problems.push("CODEOWNERS must end with a rule for /.github/, whose owner is no builder");
    }
    // A pending contract comes with the pull request that fulfils it.
    let in_force = Frozen::current(&site.root)?.filter(|it| !it.manifest.pending);
    if !folder.join(SPEC).exists() || in_force.is_some_and(|it| it.check_spec(folder).is_err()) {
        manifest::publish(&site.root, folder)?;
        skills::BUILDER.install(folder)?;
        problems.push("public-spec/ is not the frozen contract");
    }
    Ok(problems)
}

pub async fn examine_the_apps(site: &Site) -> Result<State, Failure> {
    let Some(clone) = clone_of_the_app(site).await? else {
        return Ok(State::Missing("one commit adds them to the default branch".to_owned()));
    };
    if text_in(clone.path(), GATE_FILE)?
        .is_some_and(|it| !workflows::judges_with(&it, &site.verifier.name))
    {
        return Ok(State::Blocked(format!(
            "{GATE_FILE} needs a job with `environment: blindgate` and `verifier: {}`. Mend it, or delete it",
            site.verifier.name
        )));
    }
    let problems = complete(site, clone.path())?;
    Ok(State::unless(problems.is_empty(), problems.join("; ")))
}

/// Pushes to the default branch. An upgrade, or any change to a protected branch, goes into a pull request.
pub async fn push_the_apps(site: &Site) -> Result<(), Failure> {
    let clone = clone_of_the_app(site)
        .await?
        .ok_or_else(|| Failure::Broke("the app's repository is empty".to_owned()))?;
    let (folder, branch) = (clone.path(), site.app.default_branch().await?);
    let is_upgrade = text_in(folder, GATE_FILE)?
        .zip(site.pin.as_ref())
        .is_some_and(|(old, pin)| workflows::pinned(&old, pin) != old);
    complete(site, folder)?;
    let title = if is_upgrade { "Upgrade blindgate" } else { "Set up blindgate" };
    site.git(folder, &["add", "--sparse", "--force", "."]).await?;
    // Without the mark, the gate would record its own arrival as a commit that went past it.
    site.git(folder, &["commit", "--quiet", "--message", &format!("{title} [skip ci]")]).await?;
    // An administrator's push might well get past the protection.
    let is_protected = site.app.read(&format!("branches/{branch}")).await?["protected"] == true
        || !site.app.api.rules(&branch).await?.is_empty();
    if !is_upgrade && !is_protected {
        site.git(folder, &["push", "--quiet", "origin", "HEAD"]).await?;
        say(&format!("    Pushed one commit to `{branch}`. Pull it."));
        return Ok(());
    }
    site.git(folder, &["commit", "--quiet", "--amend", "--message", title]).await?;
    site.git(
        folder,
        &["push", "--quiet", "--force", "origin", &format!("HEAD:refs/heads/{BRANCH}")],
    )
    .await?;
    let why = if site.only_observes {
        ""
    } else {
        "The verifier has qualified for this version of the Action."
    };
    match site
        .app
        .api
        .write(
            Method::POST,
            "pulls",
            json!({"title": title, "head": BRANCH, "base": branch, "body": why}),
        )
        .await
    {
        Err(Error::Refused { status: 422, message, .. }) if message.contains("already exists") => {}
        opened => opened?,
    }
    Err(Failure::Stopped(format!(
        "the rest waits for you. Merge the pull request at {}/{}/pull/{BRANCH}, and run this again",
        site.server.url, site.app.name
    )))
}

/// A set-up needs the manifest on this machine to be qualified for the Action that it pins. Without a pin, any
/// manifest will do that is qualified for the Action in the app's workflow.
pub async fn examine_qualification(site: &Site) -> Result<State, Failure> {
    let missing = "the verifier's workflow does that on a push, in some minutes; the first time, it compiles blindgate";
    if site.tip_of(&site.verifier).await?.is_none() {
        return Ok(State::Missing(missing.to_owned()));
    }
    let origin = Origin::with_token(site.url_of(&site.verifier), &site.server.token);
    let pairs = Ledger::on(GitBranch::new(&origin, DEFAULT_BRANCH).await?).await?.history.pairs;
    let is_fine = match &site.pin {
        Some(pin) => {
            let manifest = Frozen::current(&site.root)?.map(|it| it.digest);
            pairs.iter().any(|it| {
                it.action.as_ref() == Some(&pin.commit) && Some(&it.manifest) == manifest.as_ref()
            })
        }
        None => {
            let workflow = present_workflow(site).await?.unwrap_or_default();
            let version = workflows::version(&workflow, None);
            pairs.iter().any(|it| {
                it.action.as_deref().zip(version).is_none_or(|(qualified, used)| qualified == used)
            })
        }
    };
    Ok(State::unless(is_fine, missing))
}

pub async fn await_qualification(site: &Site) -> Result<(), Failure> {
    say(&format!(
        "    Waiting for {}/{}/actions. You can stop here, and run this again later.",
        site.server.url, site.verifier.name
    ));
    let path =
        format!("actions/runs?head_sha={}", site.tip_of(&site.verifier).await?.unwrap_or_default());
    let is_done = async || {
        let runs = site.verifier.api.read_all(&path, "/workflow_runs").await?;
        let latest = runs
            .iter()
            .find(|it| it["path"].as_str().is_some_and(|path| path.starts_with(QUALIFY_FILE)));
        match latest.filter(|it| it["status"] == "completed") {
            _ if examine_qualification(site).await? == State::Fine => Ok(true),
            None => Ok(false),
            Some(run) => Err(Failure::Stopped(format!(
                "the verifier did not qualify, so the app's repository stays as it is. {} says why",
                run["html_url"].as_str().unwrap_or("Its workflow")
            ))),
        }
    };
    site.wait_for("the qualification", is_done).await
}
