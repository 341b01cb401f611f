//! These tests cover the fake GitHub's git server, on which the Action's own tests rely.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::{Fake, REPOSITORY, all, git};

async fn remote(fake: &Fake, contents: &str) -> String {
    let token = fake.token("owner", json!({ "contents": contents })).await;
    format!("{}/{REPOSITORY}.git", fake.url.replace("//", &format!("//x-access-token:{token}@")))
}

#[tokio::test]
async fn each_token_reaches_only_what_it_was_granted() {
    let fake = Fake::start().await;
    let work = TempDir::new().unwrap();
    let git = |arguments: &[&str]| git(work.path(), arguments);
    let (reader, anonymous) = (remote(&fake, "read").await, format!("{}/{REPOSITORY}", fake.url));
    git(&["clone", &reader, "."]).unwrap();
    assert!(git(&["push", "origin", "main:new"]).unwrap_err().contains("403"));
    assert!(git(&["ls-remote", &anonymous]).unwrap_err().contains("could not read Username"));
    fake.set("repos", json!({ "repository": "owner/other" })).await;
    let other = reader.replace(REPOSITORY, "owner/other");
    assert!(git(&["ls-remote", &other]).unwrap_err().contains("not found"));

    fake.set("repos", json!({ "repository": REPOSITORY, "public": true })).await;
    let head = fake.commit(REPOSITORY, "work", "more");
    assert!(git(&["ls-remote", &anonymous, "refs/pull/1/head"]).unwrap().starts_with(&head));
    let writer = remote(&fake, "write").await;
    assert!(git(&["push", &writer, "main:refs/pull/1/head"]).unwrap_err().contains("hidden ref"));
}

#[tokio::test]
async fn a_chunked_push_and_a_gzipped_partial_fetch_get_through() {
    let fake = Fake::start().await;
    let (work, url) = (TempDir::new().unwrap(), remote(&fake, "write").await);
    let git = |arguments: &[&str]| git(work.path(), arguments).unwrap();
    git(&["init", "--initial-branch=big"]);
    // Git compresses a request for many objects, and sends a push beyond its buffer in chunks.
    for number in 0..50 {
        let mut bytes = [0; 4096];
        getrandom::fill(&mut bytes).unwrap();
        fs::write(work.path().join(number.to_string()), bytes).unwrap();
    }
    git(&["add", "."]);
    git(&["commit", "--message=big"]);
    git(&["-c", "http.postBuffer=65536", "push", &url, "big"]);
    git(&["clone", "--filter=blob:none", "--no-checkout", "--branch=big", &url, "copy"]);
    let missing = git(&["-C", "copy", "rev-list", "--objects", "--missing=print", "big"]);
    assert_eq!(missing.matches('?').count(), 50);
    git(&["-C", "copy", "checkout", "big"]);
    let read = |path| fs::read(work.path().join(path)).unwrap();
    assert_eq!(read("copy/49"), read("49"));
    let asked = json!(fake.column("requests", "lines").await).to_string();
    assert!(asked.contains(" refs/heads/big\"") && asked.contains("filter blob:none"), "{asked}");
    let encodings = fake.column("requests", "encodings").await;
    assert!(encodings.contains(&json!(["chunked"])) && encodings.contains(&json!(["gzip"])));
}

#[tokio::test]
async fn a_fault_fails_one_fetch_or_one_push_and_no_call_of_the_api() {
    let fake = Fake::start().await;
    let (work, url) = (TempDir::new().unwrap(), remote(&fake, "write").await);
    let git = |arguments: &[&str]| git(work.path(), arguments);
    fake.set("faults", json!({ "git": "fetch", "skip": 1 })).await;
    fake.set("faults", json!({ "git": "push", "stored": true })).await;
    fake.client("owner", all()).await.pull(1).await.unwrap();
    git(&["clone", &url, "."]).unwrap();
    assert!(git(&["fetch"]).unwrap_err().contains("502"));
    assert!(git(&["push", "origin", "main:new"]).unwrap_err().contains("502"));
    assert!(git(&["ls-remote", "origin"]).unwrap().contains("refs/heads/new"));
    assert_eq!(fake.column("faults", "bites").await, [1, 1]);
}
