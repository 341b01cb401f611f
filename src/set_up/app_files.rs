//! This module examines and adds what the app's default branch needs: the workflow, its code owner and the contract.

use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_contract::SPEC;
use blindgate_feedback::output::say;
use blindgate_github::Error;
use blindgate_ledger::manifest::{self, Frozen};
use http::Method;
use serde_json::json;
use tempfile::TempDir;

use super::workflows::{self, GATE_FILE};
use super::{Site, State, code_owners, save_in, text_in};
use crate::skills;

const BRANCH: &str = "blindgate-set-up";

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

pub async fn examine(site: &Site) -> Result<State, Failure> {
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
pub async fn push(site: &Site) -> Result<(), Failure> {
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
