//! This module finds out whether the verifier's workflow has qualified it, and waits for that.

use blindgate_base::failure::Failure;
use blindgate_feedback::output::say;
use blindgate_ledger::git::Origin;
use blindgate_ledger::manifest::Frozen;
use blindgate_ledger::store::{DEFAULT_BRANCH, GitBranch, Ledger};

use super::workflows::{self, QUALIFY_FILE};
use super::{Site, State, present_workflow};

/// A set-up needs the manifest on this machine to be qualified for the Action that it pins. Without a pin, any
/// manifest will do that is qualified for the Action in the app's workflow.
pub async fn examine(site: &Site) -> Result<State, Failure> {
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
            let version = workflows::version(&workflow);
            pairs.iter().any(|it| {
                it.action.as_deref().zip(version).is_none_or(|(qualified, used)| qualified == used)
            })
        }
    };
    Ok(State::unless(is_fine, missing))
}

pub async fn wait(site: &Site) -> Result<(), Failure> {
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
            _ if examine(site).await? == State::Fine => Ok(true),
            None => Ok(false),
            Some(run) => Err(Failure::Stopped(format!(
                "the verifier did not qualify, so the app's repository stays as it is. {} says why",
                run["html_url"].as_str().unwrap_or("Its workflow")
            ))),
        }
    };
    site.wait_for("the qualification", is_done).await
}
