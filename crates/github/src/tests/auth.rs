//! These tests cover tokens, GitHub Apps and the API's address, against the fake GitHub.

use serde_json::json;

use super::{ACTIONS, Fake, REPOSITORY, all};
use crate::Error;
use crate::api::{Credential, GitHub};

fn refusal(api_url: &str, repository: &str, credential: Credential) -> String {
    GitHub::new(api_url, repository, credential).err().unwrap().to_string()
}

#[tokio::test]
async fn a_long_token_works_with_a_line_end_after_it() {
    let fake = Fake::start().await;
    let token = fake.token(ACTIONS, all()).await;
    assert!(token.len() > 255 && token.contains(['.', '-']));
    let github = fake.connect(Credential::Token(format!(" {token}\r\n")));
    assert_eq!(github.pull(1).await.unwrap().number, 1);
}

#[tokio::test]
async fn what_cannot_work_is_refused_without_showing_a_secret() {
    let url = "http://127.0.0.1";
    let token = |text: &str| Credential::Token(text.to_owned());
    let app = |id: &str| Credential::App { id: id.to_owned(), private_key: "secret".to_owned() };
    for (problem, expected) in [
        (refusal(url, REPOSITORY, token(" \n")), "the token is empty"),
        (refusal(url, REPOSITORY, token("secret\nmore")), "holds a space"),
        (refusal(url, REPOSITORY, token("secreté")), "holds a space"),
        (refusal(url, REPOSITORY, app("secret")), "App ID"),
        (refusal(url, REPOSITORY, app("7")), "not an RSA private key"),
        (refusal(url, "owner/..", token("secret")), "owner/name"),
        (refusal(url, "owner/app/more", token("secret")), "owner/name"),
        (refusal("secret", REPOSITORY, token("secret")), "not an HTTP URL"),
        (format!("{:?} {:?}", token("secret"), app("7")), "Token(..) App"),
    ] {
        assert!(problem.contains(expected) && !problem.contains("secret"), "{problem}");
    }
}

#[test]
fn a_missing_runtime_is_an_error_and_no_panic() {
    let token = Credential::Token("token".to_owned());
    assert!(refusal("http://127.0.0.1", REPOSITORY, token).contains("runtime"));
}

#[tokio::test]
async fn an_app_mints_one_token_for_this_repository_and_two_permissions() {
    let fake = Fake::start().await;
    let github = fake.app(json!({ "repositories": { REPOSITORY: all(), "owner/other": all() } }));
    let github = github.await;
    github.pull(1).await.unwrap();
    github.keep_comment(1, "text", true).await.unwrap();
    let narrow = json!({ REPOSITORY: { "checks": "write", "pull_requests": "write" } });
    assert_eq!(fake.column("tokens", "repositories").await, [narrow]);
}

#[tokio::test]
async fn a_key_on_one_line_is_understood() {
    let fake = Fake::start().await;
    let private_key = fake.install(json!({})).await.replace('\n', "\\n");
    let github = fake.connect(Credential::App { id: "7\n".to_owned(), private_key });
    assert_eq!(github.pull(1).await.unwrap().number, 1);
}

#[tokio::test]
async fn an_app_mints_again_when_github_says_that_its_token_has_expired() {
    let fake = Fake::start().await;
    let github = fake.app(json!({})).await;
    github.pull(1).await.unwrap();
    fake.set("expire", json!({})).await;
    github.pull(1).await.unwrap();
    assert_eq!(fake.log("/pulls/").await, ["GET 200", "GET 401", "GET 200"]);
}

#[tokio::test]
async fn an_app_does_not_use_a_token_that_is_about_to_expire() {
    let fake = Fake::start().await;
    let github = fake.app(json!({ "lifetime": 50 })).await;
    github.pull(1).await.unwrap();
    github.pull(1).await.unwrap();
    assert_eq!(fake.log("/access_tokens").await, ["POST 201", "POST 201"]);
}

#[tokio::test]
async fn minting_is_retried_like_any_other_call() {
    let fake = Fake::start().await;
    fake.set("faults", json!({ "path": "access_tokens" })).await;
    fake.app(json!({})).await.pull(1).await.unwrap();
    assert_eq!(fake.log("/access_tokens").await, ["POST 502", "POST 201"]);
}

#[tokio::test]
async fn a_given_token_that_has_expired_is_not_tried_again() {
    let fake = Fake::start().await;
    let token = fake.token(ACTIONS, all()).await;
    fake.set("expire", json!({ "token": token })).await;
    let error = fake.connect(Credential::Token(token)).pull(1).await.unwrap_err();
    assert!(matches!(error, Error::Refused { status: 401, .. }), "{error}");
    assert_eq!(fake.log("").await, ["GET 401"]);
}

#[tokio::test]
async fn each_mistake_in_setting_up_an_app_is_named() {
    let fake = Fake::start().await;
    let problem = async |github: GitHub| github.pull(1).await.unwrap_err().to_string();
    let elsewhere = fake.app(json!({ "repositories": { "owner/other": all() } })).await;
    assert_eq!(problem(elsewhere).await, "the GitHub App 7 is not installed on owner/app");

    let permissions = json!({ "checks": "read", "pull_requests": "write" });
    let weak = fake.app(json!({ "repositories": { REPOSITORY: permissions } })).await;
    assert!(problem(weak).await.contains("lacks the permission `checks: write`"));

    let private_key = fake.install(json!({ "id": 8, "slug": "other" })).await;
    let wrong = fake.connect(Credential::App { id: "7".to_owned(), private_key });
    assert!(problem(wrong).await.contains("the key is not one of its own"));
}

#[tokio::test]
async fn an_answer_can_put_neither_the_token_nor_a_command_in_an_error() {
    let fake = Fake::start().await;
    let token = fake.token(ACTIONS, all()).await;
    let message = format!("bad {token}\n::error::a ##[error]b");
    fake.set("faults", json!({ "status": 400, "message": message })).await;
    assert_eq!(
        fake.connect(Credential::Token(token)).pull(1).await.unwrap_err().to_string(),
        r"GitHub answered GET /repos/owner/app/pulls/1 with 400: bad *** ::error::a ##\[error]b"
    );
}

#[tokio::test]
async fn an_enterprise_server_is_reached_under_its_prefix() {
    let fake = Fake::start().await;
    let token = Credential::Token(fake.token(ACTIONS, all()).await);
    let github = GitHub::new(&format!("{}/api/v3/", fake.url), REPOSITORY, token).unwrap();
    github.keep_comment(1, "one", true).await.unwrap();
    github.keep_comment(1, "two", true).await.unwrap();
    assert_eq!(fake.log("/api/v3/repos/").await, ["GET 200", "POST 201", "GET 200", "PATCH 200"]);
    assert_eq!(fake.log("/api/graphql").await, ["POST 200"]);
}

#[tokio::test]
async fn the_host_keys_for_ssh_come_from_the_api() {
    let fake = Fake::start().await;
    fake.set("meta", json!({ "ssh_keys": ["ssh-ed25519 AAAA"] })).await;
    assert_eq!(fake.job().await.ssh_keys().await.unwrap(), ["ssh-ed25519 AAAA"]);
}
