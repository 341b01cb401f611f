//! This module examines and makes the environment that holds the gate's secrets, and the key to the verifier.

use blindgate_base::failure::Failure;
use blindgate_feedback::output::say;
use http::Method;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{NAME, Site, State};

const VERIFIER_KEY: &str = "BLINDGATE_VERIFIER_KEY";
/// A set-up that was made by hand may have this in place of the key.
const VERIFIER_TOKEN: &str = "BLINDGATE_VERIFIER_TOKEN";

pub(super) fn in_environment(path: &str) -> String {
    format!("environments/{NAME}/{path}")
}

pub(super) async fn has_secret(site: &Site, name: &str) -> Result<bool, Failure> {
    Ok(!site.app.read(&in_environment(&format!("secrets/{name}"))).await?.is_null())
}

async fn branch_policies(site: &Site) -> Result<Vec<Value>, Failure> {
    Ok(site
        .app
        .api
        .read_all(&in_environment("deployment-branch-policies"), "/branch_policies")
        .await?)
}

async fn has_own_policies(site: &Site) -> Result<bool, Failure> {
    Ok(
        site.app.read(&in_environment("")).await?["deployment_branch_policy"]["custom_branch_policies"]
            == true,
    )
}

fn admits(policy: &Value, branch: &str) -> bool {
    policy["name"] == branch && policy["type"] != "tag"
}

pub async fn examine_environment(site: &Site) -> Result<State, Failure> {
    if site.app.lacks_paid_features(site).await? {
        return Ok(State::Blocked(
            "GitHub Free has no environments and no rulesets for a private repository. Any branch's workflow could then \
             read the verifier and forge the check, and no check would stop a merge. Take a paid plan, or make the app public"
                .to_owned(),
        ));
    }
    for list in ["actions/secrets", "actions/organization-secrets"] {
        // GitHub refuses the second for a personal repository.
        let secrets = match site.app.api.read_all(list, "/secrets").await {
            Err(_) if site.app.is_personal(site) && list.contains("organization") => continue,
            secrets => secrets?,
        };
        if let Some(name) = secrets
            .iter()
            .filter_map(|it| it["name"].as_str())
            .find(|it| it.starts_with("BLINDGATE_"))
        {
            return Ok(State::Blocked(format!(
                "the secret {name} is outside the environment, so any branch's workflow can read it. Delete it, and revoke its key"
            )));
        }
    }
    if !has_own_policies(site).await? {
        return Ok(State::Missing("it is not there, or admits other branches".to_owned()));
    }
    let (policies, branch) = (branch_policies(site).await?, site.app.default_branch().await?);
    Ok(State::unless(
        !policies.is_empty() && policies.iter().all(|it| admits(it, &branch)),
        format!("it must admit `{branch}`, and nothing else"),
    ))
}

pub async fn make_environment(site: &Site) -> Result<(), Failure> {
    let (api, branch) = (&site.app.api, site.app.default_branch().await?);
    if !has_own_policies(site).await? {
        let body = json!({"deployment_branch_policy": {"protected_branches": false, "custom_branch_policies": true}});
        api.write(Method::PUT, &in_environment(""), body).await?;
    }
    let (right, wrong): (Vec<_>, _) =
        branch_policies(site).await?.into_iter().partition(|it| admits(it, &branch));
    let path = in_environment("deployment-branch-policies");
    for policy in wrong {
        api.write(Method::DELETE, &format!("{path}/{}", policy["id"]), Value::Null).await?;
    }
    if right.is_empty() {
        api.write(Method::POST, &path, json!({"name": branch, "type": "branch"})).await?;
    }
    Ok(())
}

fn key_title(site: &Site) -> String {
    format!("{NAME} in {}", site.app.name.to_lowercase())
}

async fn our_deploy_keys(site: &Site) -> Result<Vec<Value>, Failure> {
    let mut keys = site.verifier.api.read_all("keys", "").await?;
    keys.retain(|it| it["title"] == key_title(site));
    Ok(keys)
}

pub async fn examine_deploy_key(site: &Site) -> Result<State, Failure> {
    let is_fine = match has_secret(site, VERIFIER_KEY).await? {
        true => our_deploy_keys(site)
            .await?
            .iter()
            .any(|it| it["read_only"] == false && it["enabled"] != false),
        false => has_secret(site, VERIFIER_TOKEN).await?,
    };
    Ok(State::unless(
        is_fine,
        format!("it needs a deploy key with write access, as {VERIFIER_KEY}"),
    ))
}

/// The deploy key is registered last, so that one which is there always fits the secret.
pub async fn make_deploy_key(site: &Site) -> Result<(), Failure> {
    for key in our_deploy_keys(site).await? {
        site.verifier
            .api
            .write(Method::DELETE, &format!("keys/{}", key["id"]), Value::Null)
            .await?;
    }
    let folder = tempfile::tempdir().map_err(Failure::cannot("make a folder for a key"))?;
    let mut keygen = Command::new("ssh-keygen");
    keygen
        .args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f", "key"])
        .current_dir(folder.path());
    keygen.output().await.map_err(Failure::cannot("run ssh-keygen"))?;
    let read = |name| {
        std::fs::read_to_string(folder.path().join(name))
            .map_err(Failure::cannot("read the key that ssh-keygen should have made"))
    };
    site.app.api.set_secret(NAME, VERIFIER_KEY, &read("key")?).await?;
    say("    GitHub deletes this deploy key if your token is revoked. Run the set-up again then.");
    let body =
        json!({"title": key_title(site), "key": read("key.pub")?.trim(), "read_only": false});
    site.verifier.api.write(Method::POST, "keys", body).await.map_err(|error| {
        Failure::Broke(format!("{error}. If the organisation forbids deploy keys, allow them under Settings, Deploy keys"))
    })
}
