//! This module examines, commits and pushes the verifier and its workflow.

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_ledger::manifest::Frozen;
use blindgate_oracle::verifier::Verifier;

use super::workflows::{self, QUALIFY_FILE};
use super::{Site, State, save_in, text_in};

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

pub async fn examine(site: &Site) -> Result<State, Failure> {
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

pub async fn push(site: &Site) -> Result<(), Failure> {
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
