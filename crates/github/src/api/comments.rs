//! This module keeps the gate's one comment on a pull request up to date, and reads it for the builder.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::retry::{Attempt, FailedAttempt};
use super::{GitHub, User, commit_id};
use crate::Error;
use crate::text::whole_lines;

const MARKER: &str = "<!-- blindgate -->";
const PERMISSION: &str = "pull-requests: write";

/// The bytes that a comment's body may have. With the marker that makes 65,000, which is within
/// GitHub's 65,536 characters however they are counted.
pub const COMMENT_LIMIT: usize = 65_000 - MARKER.len() - "\n\n".len();

#[derive(Deserialize)]
struct Comment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
}

impl GitHub {
    /// Makes `body` the text of our comment, after a marker that is added here. Lines beyond
    /// [`COMMENT_LIMIT`] are lost: use [`fit`](crate::markdown::fit) to choose what goes.
    ///
    /// If we have no comment there yet, one is created only if `if_absent` is true.
    pub async fn keep_comment(
        &self,
        number: u64,
        body: &str,
        create_if_absent: bool,
    ) -> Result<(), Error> {
        let body = format!("{MARKER}\n\n{}", whole_lines(body, COMMENT_LIMIT));
        self.retry_policy.run(|| self.write_comment(number, &body, create_if_absent)).await
    }

    /// The gate's comments on the open pull requests whose head is `sha`. `None` if there is no such pull request.
    ///
    /// Only a bot's comment counts, but any writer can edit that. So this is for the builder's eyes, and decides nothing.
    pub async fn comments_for(&self, sha: &str) -> Result<Option<Vec<String>>, Error> {
        let permission = "pull-requests: read";
        let call =
            self.call(Method::GET, &format!("commits/{}/pulls", commit_id(sha)?), permission);
        let is_at_it = |pull: &Value| pull["state"] == "open" && pull["head"]["sha"] == sha;
        let pulls = match self.retry_policy.run(|| self.list(&call, "", is_at_it)).await {
            // The commit has not been pushed.
            Err(Error::Refused { status: 422, .. }) => Vec::new(),
            pulls => pulls?,
        };
        let (mut bodies, is_a_bots) = (Vec::new(), |it: &Comment| {
            it.user.as_ref().is_some_and(|it| it.login.ends_with("[bot]"))
        });
        for number in pulls.iter().filter_map(|it| it["number"].as_u64()) {
            let call = self.call(Method::GET, &format!("issues/{number}/comments"), permission);
            let comments = self.retry_policy.run(|| self.list(&call, "", is_a_bots)).await?;
            bodies.extend(
                comments.into_iter().filter_map(|it| it.body).filter(|it| it.starts_with(MARKER)),
            );
        }
        Ok(Some(bodies).filter(|_| !pulls.is_empty()))
    }

    async fn write_comment(&self, number: u64, body: &str, create_if_absent: bool) -> Attempt<()> {
        let comments = format!("issues/{number}/comments");
        if let Some(ours) = self.find_comment(&comments).await? {
            if ours.body.as_deref() == Some(body) {
                return Ok(());
            }
            let edit =
                self.call(Method::PATCH, &format!("issues/comments/{}", ours.id), PERMISSION);
            match self.send(&edit.body(json!({ "body": body }))).await {
                // Someone has deleted it since we looked.
                Err(FailedAttempt { error: Error::Refused { status: 404, .. }, .. }) => {}
                edited => return edited.map(drop),
            }
        }
        if !create_if_absent {
            return Ok(());
        }
        let create = self.call(Method::POST, &comments, PERMISSION);
        self.send(&create.body(json!({ "body": body }))).await.map(drop)
    }

    /// Finds our comment by its marker and its author. The marker is not enough: anyone can copy
    /// it, and our token could overwrite their comment.
    async fn find_comment(&self, path: &str) -> Attempt<Option<Comment>> {
        let marked = |each: &Comment| each.body.as_ref().is_some_and(|it| it.starts_with(MARKER));
        for comment in self.list(&self.call(Method::GET, path, PERMISSION), "", marked).await? {
            if let Some(user) = &comment.user
                && self.is_us(&user.login).await?
            {
                return Ok(Some(comment));
            }
        }
        Ok(None)
    }
}
