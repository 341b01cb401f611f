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
const WRITE: u64 = 4;
const DEFAULT: &str = "~DEFAULT_BRANCH";
const NO_REWRITING: [&str; 2] = ["deletion", "non_fast_forward"];

/// Adds a ruleset. Beside `rules`, it forbids to delete or rewrite the `branches`. All rulesets hold at once, so
/// none that is there is changed.
async fn add(
    repository: &Repository,
    branches: &[&str],
    mut rules: Vec<Value>,
    bypass_actors: Value,
) -> Result<(), Failure> {
    rules.extend(NO_REWRITING.map(|it| json!({"type": it})));
    let all = repository.api.read_all("rulesets", "").await?;
    let mut names =
        (1..).map(|number| if number == 1 { NAME.to_owned() } else { format!("{NAME} {number}") });
    let body = json!({
        "name": names.find(|name| all.iter().all(|it| it["name"] != *name)),
        "target": "branch", "enforcement": "active", "rules": rules, "bypass_actors": bypass_actors,
        "conditions": {"ref_name": {"include": branches, "exclude": []}},
    });
    Ok(repository.api.write(Method::POST, "rulesets", body).await?)
}

pub async fn examine_the_verifiers(site: &Site) -> Result<State, Failure> {
    let verifier = &site.verifier;
    if verifier.lacks_paid_features(site).await? {
        return Ok(State::Blocked("GitHub Free has no rulesets for a private repository. Whoever gets the gate's key can then rewrite the ledger".to_owned()));
    }
    let mut is_fine = !verifier.facts().await?.is_null();
    for branch in [&*verifier.default_branch().await?, LEDGER] {
        let rules = if is_fine { verifier.api.rules(branch).await? } else { break };
        is_fine = NO_REWRITING.iter().all(|rule| rules.iter().any(|it| it["type"] == *rule));
    }
    Ok(State::unless(
        is_fine,
        "a ruleset must forbid force-pushing to or deleting the verifier's default branch and its ledger branch",
    ))
}

pub async fn make_the_verifiers(site: &Site) -> Result<(), Failure> {
    add(&site.verifier, &[DEFAULT, &format!("refs/heads/{LEDGER}")], Vec::new(), json!([])).await
}

pub async fn examine_the_apps(site: &Site) -> Result<State, Failure> {
    let (app, branch) = (&site.app, site.app.default_branch().await?);
    if app.facts().await?.is_null() || app.lacks_paid_features(site).await? {
        return Ok(State::Missing("there is none".to_owned()));
    }
    let rules = app.api.rules(&branch).await?;
    let demands = |parameter: &str| rules.iter().any(|it| it["parameters"][parameter] == true);
    if let Some(warning) =
        app.api.setup_warnings(&branch, NAME, app::id(site).await?).await.into_iter().next()
    {
        return Ok(State::Missing(warning.text));
    } else if !demands("require_code_owner_review") {
        return Ok(State::Missing("no ruleset requires a code owner's review, so a pull request can merge a workflow that reads the secrets".to_owned()));
    }
    let mut doubt = (!demands("require_last_push_approval")).then(|| {
        "the last push needs no approval, so a builder can add a workflow to a code owner's own pull request. Give it no credential that may write workflows".to_owned()
    });
    let guarding = rules
        .iter()
        .filter(|it| it["type"] == "pull_request" || it["type"] == "required_status_checks");
    for id in guarding.filter_map(|it| it["ruleset_id"].as_u64()).unique() {
        let ruleset = app.read(&format!("rulesets/{id}")).await?;
        for actor in ruleset["bypass_actors"].as_array().into_iter().flatten() {
            match (actor["actor_type"].as_str(), actor["actor_id"].as_u64()) {
                (Some("RepositoryRole"), Some(ADMIN)) | (Some("OrganizationAdmin"), _) => {}
                (Some("RepositoryRole"), Some(WRITE)) => {
                    return Ok(State::Blocked(format!(
                        "every writer may bypass the ruleset {}. Take that role off its list",
                        ruleset["name"]
                    )));
                }
                _ => {
                    doubt = Some(format!(
                        "others than administrators may bypass the ruleset {}. See that no builder is among them",
                        ruleset["name"]
                    ))
                }
            }
        }
    }
    Ok(doubt.map_or(State::Fine, State::Doubtful))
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
            "require_code_owner_review": true, "dismiss_stale_reviews_on_push": true, "required_approving_review_count": 1,
            "require_last_push_approval": true, "required_review_thread_resolution": false,
        }}),
    ];
    let administrators =
        json!([{"actor_type": "RepositoryRole", "actor_id": ADMIN, "bypass_mode": "pull_request"}]);
    add(&site.app, &[DEFAULT], rules, administrators).await
}
