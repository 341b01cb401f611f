//! These tests cover retries, time limits and rate limits, against the fake GitHub.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::{Value, json};

use super::{ACTIONS, Fake};
use crate::Error;
use crate::api::GitHub;

thread_local! {
    static WAITS: RefCell<Vec<Duration>> = RefCell::default();
}

/// The waits that a read chose in order to get past `fault`, and its requests.
async fn survive(fake: &Fake, github: &mut GitHub, fault: Value) -> (Vec<Duration>, Vec<String>) {
    fake.set("clear", json!({})).await;
    fake.set("faults", fault).await;
    github.retry_policy.sleep = |wait| {
        WAITS.with_borrow_mut(|waits| waits.push(wait));
        tokio::time::sleep(wait)
    };
    github.pull(1).await.unwrap();
    (WAITS.take(), fake.log("").await)
}

#[tokio::test]
async fn server_errors_cut_connections_and_nonsense_are_tried_again() {
    let fake = Fake::start().await;
    let mut github = fake.job().await;
    for (fault, first) in [
        (json!({ "status": 500 }), "GET 500"),
        (json!({ "status": 504 }), "GET 504"),
        (json!({ "kind": "drop" }), "GET 0"),
        (json!({ "status": 200 }), "GET 200"),
    ] {
        assert_eq!(survive(&fake, &mut github, fault).await.1, [first, "GET 200"]);
    }
}

#[tokio::test]
async fn a_request_without_an_answer_times_out_and_is_tried_again() {
    let fake = Fake::start().await;
    let mut github = fake.job().await;
    github.retry_policy.request = Duration::from_secs(1);
    let (waits, log) = survive(&fake, &mut github, json!({ "kind": "slow", "delay": 600 })).await;
    assert!(!waits.is_empty() && log[0] == "GET 0", "{waits:?} {log:?}");
}

#[tokio::test]
async fn a_rate_limit_that_names_its_end_is_waited_out() {
    let fake = Fake::start().await;
    let mut github = fake.job().await;
    for (kind, status) in [("primary", 403), ("secondary", 429)] {
        let fault = json!({ "kind": kind, "status": status, "seconds": 1 });
        let (waits, log) = survive(&fake, &mut github, fault).await;
        assert!(matches!(waits[..], [wait] if wait >= Duration::from_secs(1)), "{kind}: {waits:?}");
        assert_eq!(log, [&format!("GET {status}"), "GET 200"]);
    }
}

#[tokio::test]
async fn a_secondary_limit_that_names_no_end_doubles_the_wait() {
    let fake = Fake::start().await;
    let mut github = fake.job().await;
    github.retry_policy.limit_backoff = Duration::from_millis(100);
    let (waits, log) =
        survive(&fake, &mut github, json!({ "kind": "secondary", "times": 3 })).await;
    assert_eq!(waits, [100, 200, 400].map(Duration::from_millis));
    assert_eq!(log, ["GET 403", "GET 403", "GET 403", "GET 200"]);
}

#[tokio::test]
async fn a_wait_beyond_the_cap_is_an_error_at_once() {
    let fake = Fake::start().await;
    let github = fake.job().await;
    for (kind, status) in [("primary", 429), ("secondary", 403)] {
        fake.set("faults", json!({ "kind": kind, "status": status, "seconds": 200 })).await;
        let error = github.pull(1).await.unwrap_err();
        assert!(matches!(error, Error::RateLimited { seconds: 190..=201, .. }), "{error}");
    }
    assert_eq!(fake.log("").await, ["GET 429", "GET 403"]);
}

#[tokio::test]
async fn an_outage_ends_after_the_attempts() {
    let fake = Fake::start().await;
    let github = fake.job().await;
    fake.set("outage", json!({})).await;
    assert_eq!(
        github.pull(1).await.unwrap_err().to_string(),
        "GitHub is unavailable: GET /repos/owner/app/pulls/1: 503 Service Unavailable"
    );
    assert_eq!(fake.log("").await, ["GET 503"; 5]);
}

#[tokio::test]
async fn the_deadline_ends_a_request_and_forbids_a_wait() {
    let fake = Fake::start().await;
    let mut github = fake.job().await;
    github.retry_policy.deadline = Duration::from_secs(30);
    fake.set("faults", json!({ "kind": "secondary", "seconds": 60 })).await;
    assert!(matches!(github.pull(1).await, Err(Error::RateLimited { seconds: 60, .. })));

    github.retry_policy.deadline = Duration::from_millis(100);
    fake.set("faults", json!({ "kind": "slow", "delay": 600 })).await;
    assert_eq!(github.pull(1).await, Err(Error::Unavailable("no result in 100ms".to_owned())));
}

#[tokio::test]
async fn a_missing_permission_is_named_and_not_tried_again() {
    let fake = Fake::start().await;
    let github = fake.client(ACTIONS, json!({ "pull_requests": "read" })).await;
    assert_eq!(
        github.keep_comment(1, "text", true).await.unwrap_err().to_string(),
        "GitHub forbids POST /repos/owner/app/issues/1/comments (Resource not accessible by \
         integration); grant the permission `pull-requests: write`"
    );
    assert_eq!(fake.log("").await, ["GET 200", "POST 403"]);
}
