//! This module examines and creates the two repositories, and finds out who can get at them.

use blindgate_base::failure::Failure;
use blindgate_github::Error;
use blindgate_ledger::git::Change;
use http::Method;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Repository, Site, State};
use crate::recorded_run::require_no_verifier;

impl Repository {
    /// Whether it belongs to the user's own account, and not to an organisation.
    pub(super) fn is_personal(&self, site: &Site) -> bool {
        self.owner().eq_ignore_ascii_case(site.login())
    }

    /// Creates it, private and empty.
    pub(super) async fn create(&self, site: &Site) -> Result<(), Failure> {
        let path = if self.is_personal(site) {
            "/user/repos".to_owned()
        } else {
            format!("/orgs/{}/repos", self.owner())
        };
        let body = json!({"name": self.name.rsplit('/').next(), "private": true});
        Ok(self.api.write(Method::POST, &path, body).await?)
    }

    /// Whether it is private on GitHub's free plan, which has neither rulesets nor environments for such a repository.
    pub(super) async fn lacks_paid_features(&self, site: &Site) -> Result<bool, Failure> {
        let owner = match self.is_personal(site) {
            true => site.user.clone(),
            false => self.read(&format!("/orgs/{}", self.owner())).await?,
        };
        // Most tokens are not shown the plan. Once the repository exists, GitHub's refusal tells.
        let is_refused = matches!(self.api.rules("any").await, Err(Error::Forbidden { message, .. }) if message.contains("Upgrade to GitHub"));
        Ok(is_refused || owner["plan"]["name"] == "free" && self.facts().await?["private"] != false)
    }
}

fn unless_administered(repository: &Repository, facts: &Value) -> Option<State> {
    match facts["permissions"]["admin"].as_bool() {
        _ if facts.is_null() => Some(State::Missing(
            "your token finds no such repository, so a private one is created".to_owned(),
        )),
        Some(true) => None,
        _ => Some(State::Blocked(format!(
            "you are no administrator of {}; ask one to run this",
            repository.name
        ))),
    }
}

pub async fn examine_the_apps(site: &Site) -> Result<State, Failure> {
    match require_no_verifier(&Change::local(&site.app.folder, None).await?, &site.root).await {
        Err(Failure::Refused(why)) => return Ok(State::Blocked(why)),
        other => other?,
    }
    Ok(match unless_administered(&site.app, &site.app.facts().await?) {
        Some(state) => state,
        None => State::unless(
            site.tip_of(&site.app).await?.is_some(),
            "it is empty, so it gets your present branch",
        ),
    })
}

pub async fn make_the_apps(site: &Site) -> Result<(), Failure> {
    if site.app.facts().await?.is_null() {
        site.app.create(site).await?;
    }
    site.push(&site.app).await
}

pub async fn examine_the_verifiers(site: &Site) -> Result<State, Failure> {
    let facts = site.verifier.facts().await?;
    Ok(unless_administered(&site.verifier, &facts).unwrap_or_else(|| match facts["visibility"].as_str() {
        Some("private") => State::Fine,
        other => State::Blocked(format!(
            "it is {}, so a builder can read the hidden checks. Make it private, and draw new seeds",
            other.unwrap_or("of unknown visibility")
        )),
    }))
}

/// The accounts that have `permission` on the repository, by any team or default of the organisation.
async fn accounts_that_may(
    repository: &Repository,
    permission: &str,
) -> Result<Vec<String>, Failure> {
    let all = repository.api.read_all("collaborators", "").await?;
    let allowed = all.iter().filter(|it| it["permissions"][permission] == true);
    Ok(allowed.filter_map(|it| it["login"].as_str().map(str::to_lowercase)).collect())
}

pub async fn examine_access(site: &Site) -> Result<State, Failure> {
    let mut readers = accounts_that_may(&site.verifier, "pull").await?;
    let invitations = site.verifier.api.read_all("invitations", "").await?;
    readers.extend(
        invitations.iter().filter_map(|it| it["invitee"]["login"].as_str().map(str::to_lowercase)),
    );
    let administrators = accounts_that_may(&site.app, "admin").await?;
    // A hosted agent is a GitHub App. Which repositories one was given is seen only if that is all of them.
    let path = format!("/orgs/{}/installations", site.verifier.owner());
    let apps = site.verifier.api.read_all(&path, "/installations").await.unwrap_or_default();
    let reads_all = |it: &&Value| {
        it["repository_selection"] == "all" && it["permissions"]["contents"].is_string()
    };
    readers.extend(
        apps.iter()
            .filter(reads_all)
            .filter_map(|it| Some(format!("{}[bot]", it["app_slug"].as_str()?))),
    );
    for builder in site.builders.iter().map(|it| it.to_lowercase()) {
        if readers.contains(&builder) {
            return Ok(State::Blocked(format!(
                "{builder} can read the verifier. Take that away: look at the repository's teams and invitations, the organisation's base permission, and the repositories of an App"
            )));
        } else if administrators.contains(&builder) {
            return Ok(State::Blocked(format!(
                "{builder} can change the app's rules and secrets. Give it the role Write"
            )));
        } else if !builder.ends_with("[bot]")
            && site.app.read(&format!("/users/{builder}")).await?.is_null()
        {
            return Ok(State::Blocked(format!(
                "GitHub has no account {builder}; correct --builder"
            )));
        }
    }
    if let Some(app) = site.builders.iter().find(|it| it.ends_with("[bot]")) {
        return Ok(State::Doubtful(format!(
            "a token cannot list the repositories of {app}. Check in that App's settings that it has no access to the verifier's repository"
        )));
    }
    Ok(match site.builders.is_empty() {
        false => State::Fine,
        true => State::Doubtful(format!(
            "no --builder is named. No agent may work under your account{}",
            readers
                .iter()
                .filter(|it| !it.eq_ignore_ascii_case(site.login()))
                .take(20)
                .map(|it| format!(", or {it}"))
                .join("")
        )),
    })
}
