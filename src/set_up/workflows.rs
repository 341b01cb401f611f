//! This module writes the two workflows, and reads and changes the version of the Action that one names.

use std::fmt;
use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_base::source::Source;
use blindgate_ledger::git::{Origin, Repository};
use serde_json::Value;

use super::NAME;
use crate::action::is_repository;

pub const GATE_FILE: &str = ".github/workflows/blindgate.yml";
pub const QUALIFY_FILE: &str = ".github/workflows/blindgate-qualify.yml";
/// What the templates have in place of the verifier's repository, and of the Action.
pub const SOME_VERIFIER: &str = "OWNER/VERIFIER";
pub const SOME_ACTION: &str = "OWNER/blindgate@COMMIT # zizmor: ignore[unpinned-uses]";
const GATE: &str = include_str!("../../templates/github/gate.yml");
const QUALIFY: &str = include_str!("../../templates/github/qualify.yml");
const OBSERVE: &str = "mode: observe";

/// A repository that holds the Action, and a commit of it.
#[derive(Clone)]
pub struct Pin {
    repository: String,
    pub commit: String,
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.repository, self.commit)
    }
}

impl Pin {
    /// Finds the commit that `name` stands for, which is `OWNER/NAME` or `OWNER/NAME@REF`.
    pub async fn resolve(name: &str, server: &str, token: Option<&str>) -> Result<Self, Failure> {
        let (repository, reference) = name.split_once('@').unwrap_or((name, "HEAD"));
        let bad = |why: &str| Failure::Usage(format!("--action {name}: {why}"));
        if !is_repository(repository) {
            return Err(bad("write OWNER/NAME, or OWNER/NAME@REF"));
        }
        let url = format!("{server}/{repository}.git");
        let origin = token
            .map_or_else(|| Origin::of_the_user(&url), |it| Origin::with_token(url.clone(), it));
        let scratch = Repository::new(&origin).await?;
        let commit = scratch.fetch(reference, Some(1)).await.map_err(|it| bad(&it.to_string()))?;
        let found =
            scratch.git(&["rev-parse", "--verify", &format!("{commit}:scripts/run-action")]).await;
        found.map_err(|_| bad("that commit does not hold blindgate"))?;
        Ok(Self { repository: repository.to_owned(), commit })
    }
}

fn filled(template: &str, pin: Option<&Pin>, verifier_path: &Path) -> String {
    let mut text =
        pin.map_or(template.to_owned(), |pin| template.replace(SOME_ACTION, &pin.to_string()));
    if verifier_path != Path::new("") {
        let value = Value::from(verifier_path.to_string_lossy());
        text = text.replace(
            "        with:\n",
            &format!("        with:\n          verifier-path: {value}\n"),
        );
    }
    text
}

/// The app's workflow, which only observes. `verifier_path` is the verifier's folder in its repository.
pub fn gate(verifier: &str, pin: Option<&Pin>, verifier_path: &Path) -> String {
    filled(GATE, pin, verifier_path).replace(SOME_VERIFIER, verifier)
}

pub fn qualify(pin: Option<&Pin>, verifier_path: &Path) -> String {
    filled(QUALIFY, pin, verifier_path)
}

pub fn only_observes(workflow: &str) -> bool {
    workflow.lines().any(|line| line.trim_start().starts_with(OBSERVE))
}

pub fn guarding(workflow: &str) -> String {
    workflow.replace(OBSERVE, "mode: gate")
}

/// The `OWNER/NAME@REF` of each step that uses blindgate: from a repository of that name, or from that of `pin`.
fn uses<'a>(workflow: &'a str, pin: Option<&'a Pin>) -> impl Iterator<Item = &'a str> {
    let named = workflow.lines().filter_map(|line| {
        line.trim_start_matches([' ', '-']).strip_prefix("uses:")?.split_whitespace().next()
    });
    named.map(|it| it.trim_matches(['"', '\''])).filter(move |it| {
        let repository = it.split('@').next().unwrap_or_default();
        repository.ends_with("/blindgate")
            || pin.is_some_and(|pin| pin.repository.eq_ignore_ascii_case(repository))
    })
}

/// The commit or the tag of the Action that `workflow` names.
pub fn version(workflow: &str) -> Option<&str> {
    Some(uses(workflow, None).next()?.split_once('@')?.1)
}

/// `name`, with the commit to which `workflow` pins that repository if it has no `@REF` of its own.
pub fn kept<'a>(name: &'a str, workflow: &'a str) -> &'a str {
    let is_it = |word: &&str| {
        word.split_once('@').is_some_and(|(repository, commit)| {
            repository.eq_ignore_ascii_case(name) && commit.len() == 40
        })
    };
    workflow.split([' ', '\r', '\n', '"', '\'']).find(is_it).unwrap_or(name)
}

/// Whether a job of `workflow` judges with this `verifier`, in the environment that has the secrets.
pub fn judges_with(workflow: &str, verifier: &str) -> bool {
    let document = Source::new(GATE_FILE, workflow).yaml().unwrap_or_default();
    document["jobs"].as_object().into_iter().flat_map(|it| it.values()).any(|job| {
        let names_it = |step: &Value| {
            step["with"]["verifier"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(verifier))
        };
        (job["environment"] == NAME || job["environment"]["name"] == NAME)
            && job["steps"].as_array().is_some_and(|it| it.iter().any(names_it))
    })
}

/// `workflow` with the Action at `pin`, and all else as its owner has it.
pub fn pinned(workflow: &str, pin: &Pin) -> String {
    let repin = |line: &str| {
        uses(line, Some(pin))
            .next()
            .map_or(line.to_owned(), |old| line.replacen(old, &pin.to_string(), 1))
    };
    workflow.split_inclusive('\n').map(repin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_changes_only_the_steps_that_use_blindgate() {
        let pin = Pin { repository: "acme/gate".into(), commit: "1f".into() };
        let old = "- uses: docker/login-action@v0\r\n- name: a\r\n  uses: 'old/blindgate@v0' # why\r\n- uses: Acme/gate@0e\r\n";
        assert_eq!(version(old), Some("v0"));
        assert_eq!(
            pinned(old, &pin),
            old.replace("old/blindgate@v0", "acme/gate@1f").replace("Acme/gate@0e", "acme/gate@1f")
        );
    }
}
