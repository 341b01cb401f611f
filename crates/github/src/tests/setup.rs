//! These tests cover the warnings about an unsafe workflow and about a branch's rules.

use serde_json::{Value, json};

use super::runner::job;
use super::{Fake, REPOSITORY};
use crate::api::GitHub;
use crate::unsafe_setup;

fn found(changes: &[(&str, &str)], has_app: bool) -> Vec<(&'static str, bool)> {
    let runner = job(&json!({ "repository": { "default_branch": "main" } }), changes).unwrap();
    unsafe_setup(&runner, has_app).iter().map(|each| (each.name, each.refuse)).collect()
}

#[test]
fn the_documented_set_ups_raise_nothing() {
    for event in ["pull_request_target", "workflow_run"] {
        let variables = [
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_ACTION", "__selfless_gate"),
            ("GITHUB_WORKSPACE", "/w/app/app"),
            ("GITHUB_ACTION_PATH", "/w/_actions/owner/blindgate/v1"),
            ("RUNNER_ENVIRONMENT", "github-hosted"),
        ];
        assert_eq!(found(&variables, true), []);
    }
}

#[test]
fn a_workflow_or_an_action_that_the_builder_can_edit_is_refused() {
    for event in ["pull_request", "pull_request_review", "merge_group", "not_invented_yet"] {
        assert_eq!(found(&[("GITHUB_EVENT_NAME", event)], true), [("editable-workflow", true)]);
    }
    for name in ["refs/heads/work", "refs/tags/main", "refs/pull/1/merge", "main"] {
        assert_eq!(found(&[("GITHUB_REF", name)], true), [("not-default-branch", true)]);
    }
    let inside = [("GITHUB_WORKSPACE", "/w/app"), ("GITHUB_ACTION_PATH", "/w/app/./")];
    for variables in [&inside[..], &[("GITHUB_ACTION", "__self_2")]] {
        assert_eq!(found(variables, true), [("local-action", true)]);
    }
}

#[test]
fn an_event_that_names_no_default_branch_is_refused() {
    let runner = job(&json!({}), &[("GITHUB_REF", "refs/tags/v1")]).unwrap();
    assert!(unsafe_setup(&runner, true)[0].refuse);
}

#[test]
fn no_app_is_refused_and_a_self_hosted_runner_is_warned_of() {
    let warnings = found(&[("RUNNER_ENVIRONMENT", "self-hosted")], false);
    assert_eq!(warnings, [("no-app", true), ("self-hosted-runner", false)]);
}

fn rule(context: &str, app: Option<u64>, strict: bool) -> Value {
    json!({
        "type": "required_status_checks",
        "parameters": {
            "strict_required_status_checks_policy": strict,
            "required_status_checks": [{ "context": context, "integration_id": app }],
        },
    })
}

async fn under(fake: &Fake, github: &GitHub, rules: Vec<Value>) -> Vec<&'static str> {
    let branch = "release/1#a";
    fake.set("rules", json!({ "repository": REPOSITORY, "branch": branch, "rules": rules })).await;
    github.setup_warnings(branch, "gate", Some(7)).await.iter().map(|each| each.name).collect()
}

#[tokio::test]
async fn the_check_must_be_required_pinned_and_strict() {
    let fake = Fake::start().await;
    let github = fake.app(json!({})).await;
    let on_page_two = [vec![json!({ "type": "deletion" }); 100], vec![rule("gate", Some(7), true)]];
    for (rules, expected) in [
        (on_page_two.concat(), &[][..]),
        (vec![rule("gate", None, true), rule("gate", Some(7), false)], &[]),
        (vec![], &["check-not-required"]),
        (vec![rule("lint", Some(7), true)], &["check-not-required"]),
        (vec![rule("gate", Some(15368), true)], &["check-not-pinned"]),
        (vec![rule("gate", None, false)], &["check-not-pinned", "check-not-strict"]),
    ] {
        assert_eq!(under(&fake, &github, rules).await, expected);
    }
}

#[tokio::test]
async fn classic_protection_counts_and_must_pin_the_check_too() {
    let fake = Fake::start().await;
    for (app, refused) in [(json!(7), &[][..]), (json!(null), &[true])] {
        let checks = json!([{ "context": "gate", "app_id": app }]);
        fake.set("protection", json!({ "repository": REPOSITORY, "checks": checks })).await;
        let found = fake.job().await.setup_warnings("main", "gate", Some(7)).await;
        assert_eq!(found.iter().map(|it| it.refuse).collect::<Vec<_>>(), refused);
    }
}

#[tokio::test]
async fn rules_that_cannot_be_read_are_said_to_be_so() {
    let fake = Fake::start().await;
    fake.set("faults", json!({ "status": 403, "message": "Upgrade your plan" })).await;
    let warnings = fake.job().await.setup_warnings("main", "gate", Some(7)).await;
    assert_eq!((warnings.len(), warnings[0].name), (1, "rules-unreadable"));
    assert!(!warnings[0].refuse && warnings[0].text.contains("Upgrade your plan"));
}
