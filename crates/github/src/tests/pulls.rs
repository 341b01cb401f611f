//! These tests read pull requests from the fake GitHub.

use serde_json::json;

use super::{Fake, REPOSITORY};
use crate::Error;
use crate::api::Pull;

#[tokio::test]
async fn a_pull_request_is_read_as_it_is_now() {
    let fake = Fake::start().await;
    let github = fake.job().await;
    let first = Pull {
        number: 1,
        open: true,
        draft: false,
        merged: false,
        author: "builder".to_owned(),
        head_sha: fake.head.clone(),
        head_ref: "work".to_owned(),
        head_repository: Some(REPOSITORY.to_owned()),
        base_ref: "main".to_owned(),
        base_repository: REPOSITORY.to_owned(),
    };
    assert_eq!(github.pull(1).await.unwrap(), first);

    let head_sha = fake.commit(REPOSITORY, "work", "more");
    fake.pull(json!({ "draft": true })).await;
    let second = Pull { head_sha, draft: true, ..first };
    assert_eq!(github.pull(1).await.unwrap(), second);

    fake.pull(json!({ "open": false, "merged": true })).await;
    fake.commit(REPOSITORY, "work", "too late");
    assert_eq!(github.pull(1).await.unwrap(), Pull { open: false, merged: true, ..second });
    assert!(matches!(github.pull(2).await, Err(Error::Refused { status: 404, .. })));
}

#[tokio::test]
async fn a_fork_is_named_until_it_is_deleted() {
    let fake = Fake::start().await;
    fake.set("repos", json!({ "repository": "builder/app" })).await;
    let head = fake.commit("builder/app", "work", "forked");
    fake.pull(json!({ "fork": "builder/app" })).await;
    let github = fake.job().await;
    let pull = github.pull(1).await.unwrap();
    assert_eq!((pull.head_repository.as_deref(), pull.head_sha), (Some("builder/app"), head));
    fake.pull(json!({ "fork_deleted": true })).await;
    assert_eq!(github.pull(1).await.unwrap().head_repository, None);
}
