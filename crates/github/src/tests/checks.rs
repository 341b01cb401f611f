//! These tests cover check runs, against the fake GitHub.

use serde_json::json;

use super::{ACTIONS, Fake, all, check};
use crate::Error;
use crate::api::State::{self, Failure, Pending, Success};
use crate::api::{Check, GitHub};

async fn set(fake: &Fake, github: &GitHub, state: State) {
    github.set_check(&fake.head, "blind gate", check(state)).await.unwrap();
}

#[tokio::test]
async fn a_pending_run_is_completed_and_a_green_one_is_replaced() {
    let fake = Fake::start().await;
    let github = fake.app(json!({})).await;
    for state in [Pending, Success, Pending, Failure, Success] {
        set(&fake, &github, state).await;
    }
    let runs = [json!(["pending", "success"]), json!(["pending", "failure"]), json!(["success"])];
    assert_eq!(fake.column("check_runs", "history").await, runs);
    assert_eq!(fake.column("check_runs", "app").await, ["gate"; 3]);
    assert_eq!(fake.column("check_runs", "details_url").await, ["https://example.com/run"; 3]);
}

#[tokio::test]
async fn the_run_of_a_crashed_job_is_taken_over_and_one_of_another_name_is_not() {
    let fake = Fake::start().await;
    set(&fake, &fake.job().await, Pending).await;
    let github = fake.job().await;
    github.set_check(&fake.head, "other", check(Pending)).await.unwrap();
    set(&fake, &github, Failure).await;
    let runs = [json!(["pending", "failure"]), json!(["pending"])];
    assert_eq!(fake.column("check_runs", "history").await, runs);
}

#[tokio::test]
async fn ours_is_the_latest_even_after_another_app_has_used_its_name() {
    let fake = Fake::start().await;
    let (github, forger) = (fake.app(json!({})).await, fake.job().await);
    set(&fake, &github, Pending).await;
    set(&fake, &forger, Success).await;
    set(&fake, &forger, Pending).await;
    set(&fake, &github, Failure).await;
    assert_eq!(
        fake.column("check_runs", "conclusion").await,
        [json!("cancelled"), json!("success"), json!(null), json!("failure")]
    );
    assert_eq!(fake.column("check_runs", "app").await[3], "gate");
}

#[tokio::test]
async fn a_job_of_the_same_name_keeps_its_own_run() {
    let fake = Fake::start().await;
    let run = json!({ "name": "blind gate", "head_sha": fake.head, "status": "in_progress" });
    let post = fake.http.post(format!("{}/repos/owner/app/check-runs", fake.url)).json(&run);
    let post = post.bearer_auth(fake.token(ACTIONS, all()).await).header("user-agent", "runner");
    assert_eq!(post.send().await.unwrap().status(), 201);
    set(&fake, &fake.job().await, Failure).await;
    assert_eq!(
        fake.column("check_runs", "history").await,
        [json!(["pending"]), json!(["failure"])]
    );
}

#[tokio::test]
async fn a_run_that_was_stored_before_a_502_is_not_written_twice() {
    let fake = Fake::start().await;
    let github = fake.job().await;
    for (method, state) in [("POST", Pending), ("PATCH", Success), ("POST", Failure)] {
        fake.set("faults", json!({ "method": method, "path": "check-runs", "stored": true })).await;
        set(&fake, &github, state).await;
    }
    assert_eq!(fake.column("faults", "bites").await, [1, 1, 1]);
    let runs = [json!(["pending", "success"]), json!(["failure"])];
    assert_eq!(fake.column("check_runs", "history").await, runs);
}

#[tokio::test]
async fn a_long_title_and_summary_are_cut_to_size() {
    let fake = Fake::start().await;
    let long =
        Check { title: "é\n".repeat(999), summary: "🎉\n".repeat(30_000), ..check(Failure) };
    fake.job().await.set_check(&fake.head, "gate", long).await.unwrap();
    let title = format!("{}é…", "é ".repeat(99));
    assert_eq!(fake.column("check_runs", "title").await, [title]);
    let summary = fake.column("check_runs", "summary").await;
    assert!(summary[0].as_str().unwrap().ends_with("🎉\n\n(The rest did not fit.)\n"));
}

#[tokio::test]
async fn a_credential_that_may_set_no_check_is_told_the_permission() {
    let fake = Fake::start().await;
    let github = fake.client(ACTIONS, json!({})).await;
    let error = github.set_check(&fake.head, "gate", check(Pending)).await.unwrap_err();
    assert!(matches!(error, Error::Forbidden { permission: "checks: write", .. }), "{error}");
}

#[tokio::test]
async fn only_a_known_commit_gets_a_check() {
    let fake = Fake::start().await;
    let github = fake.job().await;
    let branch = github.set_check("../main", "gate", check(Success)).await;
    assert!(matches!(branch, Err(Error::Setup(_))));
    let unknown = github.set_check(&"1".repeat(40), "gate", check(Success)).await.unwrap_err();
    assert!(unknown.to_string().contains("422: Validation Failed: No commit found"), "{unknown}");
}
