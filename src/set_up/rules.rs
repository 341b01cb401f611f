//! This module examines and makes the rulesets of the two repositories.

use blindgate_base::failure::Failure;
use blindgate_github::api::{self, Check};
use blindgate_ledger::store::DEFAULT_BRANCH as LEDGER;
use http::Method;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{NAME, Repository, Site, State, app};

/// GitHub's ids for its built-in roles.
const ADMIN: u64 = 5;
const MAINTAIN: u64 = 2;
const WRITE: u64 = 4;
const DEFAULT: &str = "~DEFAULT_BRANCH";
const NO_REWRITING: [&str; 2] = ["deletion", "non_fast_forward"];

/// Creates or replaces the ruleset `name`. Beside `rules`, it forbids to delete or rewrite the branch.
async fn keep(
    repository: &Repository,
    (name, branch): (&str, &str),
    mut rules: Vec<Value>,
    (roles, bypass): (&[u64], &str),
) -> Result<(), Failure> {
    rules.extend(NO_REWRITING.map(|it| json!({"type": it})));
    let actors = roles
        .iter()
        .map(|id| json!({"actor_type": "RepositoryRole", "actor_id": id, "bypass_mode": bypass}));
    let body = json!({
        "name": name, "target": "branch", "enforcement": "active", "rules": rules,
        "conditions": {"ref_name": {"include": [branch], "exclude": []}}, "bypass_actors": actors.collect::<Value>(),
    });
    let all = repository.api.read_all("rulesets?includes_parents=false", "").await?;
    Ok(match all.iter().find(|it| it["name"] == name) {
        Some(old) => {
            repository.api.write(Method::PUT, &format!("rulesets/{}", old["id"]), body).await?
        }
        None => repository.api.write(Method::POST, "rulesets", body).await?,
    })
}

pub async fn examine_the_verifiers(site: &Site) -> Result<State, Failure> {
    let verifier = &site.verifier;
    if verifier.lacks_paid_features(site).await? {
        return Ok(State::Blocked("GitHub Free has no rulesets for a private repository. Whoever gets the gate's key can then change the verifier and rewrite the ledger".to_owned()));
    }
    let mut is_fine = !verifier.facts().await?.is_null();
    for (branch, rule) in [
        (&*verifier.default_branch().await?, "update"),
        (LEDGER, NO_REWRITING[0]),
        (LEDGER, NO_REWRITING[1]),
    ] {
        let is_it =
            |it: &Value| it["type"] == rule || rule == "update" && it["type"] == "pull_request";
        is_fine = is_fine && verifier.api.rules(branch).await?.iter().any(is_it);
    }
    Ok(State::unless(
        is_fine,
        "only people may push to the default branch, and nobody may rewrite the ledger",
    ))
}

pub async fn make_the_verifiers(site: &Site) -> Result<(), Failure> {
    let update = vec![json!({"type": "update"})];
    keep(
        &site.verifier,
        ("blindgate verifier", DEFAULT),
        update,
        (&[ADMIN, MAINTAIN, WRITE], "always"),
    )
    .await?;
    keep(
        &site.verifier,
        ("blindgate ledger", &format!("refs/heads/{LEDGER}")),
        Vec::new(),
        (&[], ""),
    )
    .await
}

pub async fn examine_the_apps(site: &Site) -> Result<State, Failure> {
    let (app, branch) = (&site.app, site.app.default_branch().await?);
    if app.facts().await?.is_null() || app.lacks_paid_features(site).await? {
        return Ok(State::Missing("there is none".to_owned()));
    }
    let found = app.api.setup_warnings(&branch, NAME, app::id(site).await?).await;
    let mut problems = found.into_iter().map(|it| it.text).collect_vec();
    if !app
        .api
        .rules(&branch)
        .await?
        .iter()
        .any(|it| it["parameters"]["require_code_owner_review"] == true)
    {
        problems.push("no ruleset requires a code owner's review, so a pull request can merge a workflow that reads the secrets".to_owned());
    }
    Ok(State::unless(problems.is_empty(), problems.into_iter().next().unwrap_or_default()))
}

pub async fn make_the_apps(site: &Site) -> Result<(), Failure> {
    // GitHub offers an App as a check's source only once it has sent one. This one is no verdict, so it has another name.
    if let (Some((client, _)), Some(tip)) =
        (app::client(site).await?, site.tip_of(&site.app).await?)
    {
        let (title, summary) =
            ("The App is installed".to_owned(), "Nothing was judged.".to_owned());
        let check = Check {
            state: api::State::Success,
            title,
            summary,
            text: String::new(),
            details_url: None,
        };
        client.set_check(&tip, "blindgate set-up", check).await?;
    }
    let check = json!({"context": NAME, "integration_id": app::id(site).await?});
    let rules = vec![
        json!({"type": "required_status_checks", "parameters": {"required_status_checks": [check], "strict_required_status_checks_policy": true}}),
        json!({"type": "pull_request", "parameters": {
            "require_code_owner_review": true, "dismiss_stale_reviews_on_push": true, "required_approving_review_count": 0,
            "require_last_push_approval": false, "required_review_thread_resolution": false,
        }}),
    ];
    keep(&site.app, (NAME, DEFAULT), rules, (&[ADMIN], "pull_request")).await
}
