//! These tests cover finding and updating the gate's comment, against the fake GitHub.

use serde_json::json;

use super::{ACTIONS, Fake, all};
use crate::api::COMMENT_LIMIT;
use crate::markdown::{block, fit};

fn marked(body: &str) -> String {
    format!("<!-- blindgate -->\n\n{body}")
}

/// A comment by a deleted account has no user, which must not fail the page that it is on.
#[tokio::test]
async fn our_comment_is_found_on_a_later_page_among_deleted_accounts() {
    let fake = Fake::start().await;
    fake.comment(None, &marked("theirs"), 2).await;
    fake.comment(Some("builder"), "chat", 230).await;
    fake.comment(Some(ACTIONS), &marked("old"), 1).await;
    fake.comment(Some("builder"), "chat", 2).await;
    fake.job().await.keep_comment(1, "new", true).await.unwrap();
    assert_eq!(fake.log("/comments").await, ["GET 200", "GET 200", "GET 200", "PATCH 200"]);
    assert_eq!(fake.column("comments", "body").await[232], marked("new"));
}

/// Anyone can put the marker in a comment, so its author must be checked too.
#[tokio::test]
async fn a_comment_that_quotes_or_copies_the_marker_is_left_alone() {
    let fake = Fake::start().await;
    fake.comment(Some("other[bot]"), &marked("copied"), 1).await;
    fake.comment(Some("gate"), &marked("by a person of the App's name"), 1).await;
    fake.comment(Some(ACTIONS), &marked("by a workflow"), 1).await;
    fake.comment(Some("gate[bot]"), &format!("> {}", marked("quoted")), 1).await;
    let before = fake.column("comments", "history").await;
    let github = fake.app(json!({})).await;
    github.keep_comment(1, "one", true).await.unwrap();
    github.keep_comment(1, "two", true).await.unwrap();
    let ours = json!([marked("one"), marked("two")]);
    assert_eq!(fake.column("comments", "history").await, [before, vec![ours]].concat());
}

#[tokio::test]
async fn each_kind_of_token_knows_its_own_comment_in_a_later_run() {
    let fake = Fake::start().await;
    let logins = [ACTIONS, "owner", "other[bot]"];
    for round in ["one", "two"] {
        for login in logins {
            fake.client(login, all()).await.keep_comment(1, round, true).await.unwrap();
        }
    }
    assert_eq!(fake.column("comments", "user").await, logins);
    let history = json!([marked("one"), marked("two")]);
    assert_eq!(fake.column("comments", "history").await, vec![history; 3]);
}

#[tokio::test]
async fn a_write_that_was_stored_before_its_failure_is_not_repeated() {
    for kind in ["status", "drop"] {
        let fake = Fake::start().await;
        let github = fake.job().await;
        for (method, body) in [("POST", "one"), ("PATCH", "two")] {
            let fault =
                json!({ "kind": kind, "method": method, "path": "comments", "stored": true });
            fake.set("faults", fault).await;
            github.keep_comment(1, body, true).await.unwrap();
        }
        assert_eq!(fake.column("faults", "bites").await, [1, 1]);
        let history = json!([marked("one"), marked("two")]);
        assert_eq!(fake.column("comments", "history").await, [history]);
    }
}

#[tokio::test]
async fn a_write_that_was_not_stored_is_repeated() {
    let fake = Fake::start().await;
    fake.set("faults", json!({ "method": "POST" })).await;
    fake.job().await.keep_comment(1, "text", true).await.unwrap();
    assert_eq!(fake.log("").await, ["GET 200", "POST 502", "GET 200", "POST 201"]);
}

#[tokio::test]
async fn a_comment_that_is_deleted_as_we_edit_it_is_made_again() {
    let fake = Fake::start().await;
    let github = fake.job().await;
    let id = fake.comment(Some(ACTIONS), &marked("old"), 1).await;
    fake.set("faults", json!({ "kind": "slow", "method": "PATCH", "delay": 2 })).await;
    let delete = async {
        while fake.column("faults", "bites").await == [0] {}
        fake.set("delete", json!({ "comment": id })).await;
    };
    tokio::join!(github.keep_comment(1, "new", true), delete).0.unwrap();
    assert_eq!(fake.log("/comments").await, ["GET 200", "PATCH 404", "POST 201"]);
    assert_eq!(fake.column("comments", "body").await, [marked("new")]);
}

/// GitHub refuses a comment of more than 65,536 characters.
#[tokio::test]
async fn too_many_cards_lose_whole_ones_and_any_other_excess_loses_lines() {
    let fake = Fake::start().await;
    let github = fake.job().await;
    let cards = vec![block(&"é".repeat(5000)); 20];
    let body = fit("FAIL", &cards, "", COMMENT_LIMIT, |count| format!("{count} more"));
    assert_eq!(body, format!("FAIL{}14 more", cards[..6].concat()));
    let full = "x".repeat(COMMENT_LIMIT);
    for body in [&body, &full, &format!("kept\n{full}{full}")] {
        github.keep_comment(1, body, true).await.unwrap();
    }
    let cut = marked("kept\n\n(The rest did not fit.)\n");
    let history = json!([marked(&body), marked(&full), cut]);
    assert_eq!(fake.column("comments", "history").await, [history]);
}
