//! This module detects workflow set-ups in which the builder could read the secrets or forge the
//! check.

use std::path::Path;

use crate::runner::Runner;
use crate::text::one_line;

/// The events that take their workflow from `GITHUB_REF`, which is then checked. Any other event is
/// refused.
const SAFE_EVENTS: [&str; 7] = [
    "pull_request_target",
    "workflow_run",
    "workflow_dispatch",
    "repository_dispatch",
    "issue_comment",
    "schedule",
    "push",
];

/// A problem with how the workflow or the repository is set up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// A stable name, such as `no-app`, by which the docs list the problem.
    pub name: &'static str,
    /// Whether the gate must not run at all.
    pub refuse: bool,
    /// What is wrong, and the remedy.
    pub text: String,
}

impl Warning {
    pub(super) fn warn(name: &'static str, text: impl Into<String>) -> Self {
        Self { name, refuse: false, text: text.into() }
    }

    pub(super) fn refuse(name: &'static str, text: impl Into<String>) -> Self {
        Self { name, refuse: true, text: text.into() }
    }
}

/// Lists the problems that the job's variables and event show. This catches only mistakes: a
/// builder who can already edit the workflow can also fake those.
pub fn unsafe_setup(runner: &Runner, has_app: bool) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if !SAFE_EVENTS.contains(&runner.event_name.as_str()) {
        let text = format!(
            "on the event `{}` the builder may be able to edit the workflow and read its secrets; \
             use `pull_request_target` or `workflow_run`",
            one_line(&runner.event_name, 100)
        );
        warnings.push(Warning::refuse("editable-workflow", text));
    }
    let branch = runner.git_ref.strip_prefix("refs/heads/");
    if branch.is_none() || branch != runner.default_branch.as_deref() {
        let text = format!(
            "the workflow comes from `{}`, which the event does not name as the default branch; \
             run it from there",
            one_line(&runner.git_ref, 200)
        );
        warnings.push(Warning::refuse("not-default-branch", text));
    }
    if is_local_action(runner) {
        let text = "the Action comes from the workspace (`uses: ./`), where a pull request can \
                    replace it; name its repository and a commit";
        warnings.push(Warning::refuse("local-action", text));
    }
    if !has_app {
        let text = "no GitHub App sets the check, so any workflow of this repository can forge \
                    it; `blindgate setup` creates an App, and pins the check to it";
        warnings.push(Warning::refuse("no-app", text));
    }
    if runner.environment.as_deref() == Some("self-hosted") {
        let text = "the runner is self-hosted, so another job on it may find what this one \
                    fetches; use a hosted runner, or one that serves a single job";
        warnings.push(Warning::warn("self-hosted-runner", text));
    }
    warnings
}

/// The runner keeps the actions that it downloads beside the workspace, and calls the step of a
/// local one `__self` unless it has an id.
fn is_local_action(runner: &Runner) -> bool {
    let folders = runner.variable("GITHUB_ACTION_PATH").zip(runner.variable("GITHUB_WORKSPACE"));
    let step = runner.variable("GITHUB_ACTION").unwrap_or_default();
    folders.is_some_and(|(action, workspace)| Path::new(action).starts_with(workspace))
        || step.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit()) == "__self"
}
