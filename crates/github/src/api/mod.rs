//! This module makes the few calls of GitHub's REST API that a gate needs.
//!
//! GitHub has no idempotency key, and may answer 502 after it has stored a write. So a retry never
//! repeats a single request. It repeats a whole operation, which reads before it writes.

mod admin;
mod auth;
mod checks;
mod comments;
mod meta;
mod retry;
mod rules;
mod transport;

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use auth::Auth;
use retry::{Attempt, FailedAttempt, Retry};
use transport::{Call, Reply, Transport};

use crate::Error;

pub use admin::Registered;
pub use auth::Credential;
pub use checks::{Check, State, TEXT_BYTES};
pub use comments::COMMENT_LIMIT;
pub use retry::RetryPolicy;

/// The most pages of a list that are read, at 100 entries each. More would use up the hourly rate
/// limit.
const MAX_PAGES: u32 = 100;

/// A client for one repository, with one credential.
pub struct GitHub {
    repository: String,
    transport: Transport,
    auth: Auth,
    /// The caller may shorten this at any time, such as when the job is cancelled.
    pub retry_policy: RetryPolicy,
}

/// A pull request, as it was when [`GitHub::pull`] read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub open: bool,
    pub draft: bool,
    pub merged: bool,
    pub author: String,
    /// Checked to be a full commit id.
    pub head_sha: String,
    pub head_ref: String,
    /// None if the fork has been deleted.
    pub head_repository: Option<String>,
    pub base_ref: String,
    pub base_repository: String,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

impl GitHub {
    /// Sends nothing yet, but must be called inside a Tokio runtime.
    pub fn new(api_url: &str, repository: &str, credential: Credential) -> Result<Self, Error> {
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        };
        if !repository.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
        {
            return Err(Error::Setup("the repository is not of the form `owner/name`".to_owned()));
        }
        let transport = Transport::new(api_url)?;
        let auth = Auth::new(credential, &transport)?;
        Ok(Self {
            repository: repository.to_owned(),
            transport,
            auth,
            retry_policy: RetryPolicy::default(),
        })
    }

    pub async fn pull(&self, number: u64) -> Result<Pull, Error> {
        #[derive(Deserialize)]
        struct Answer {
            number: u64,
            state: String,
            #[serde(default)]
            draft: bool,
            merged: bool,
            user: Option<User>,
            head: End<Option<Repository>>,
            base: End<Repository>,
        }
        #[derive(Deserialize)]
        struct End<R> {
            sha: String,
            r#ref: String,
            repo: R,
        }
        #[derive(Deserialize)]
        struct Repository {
            full_name: String,
        }

        let call = self.call(Method::GET, &format!("pulls/{number}"), "pull-requests: read");
        let read = || async { self.send(&call).await?.json() };
        let pull: Answer = self.retry_policy.run(read).await?;
        Ok(Pull {
            number: pull.number,
            open: pull.state == "open",
            draft: pull.draft,
            merged: pull.merged,
            // GitHub's own name for a deleted account.
            author: pull.user.map_or_else(|| "ghost".to_owned(), |user| user.login),
            head_sha: commit_id(&pull.head.sha)?.to_owned(),
            head_ref: pull.head.r#ref,
            head_repository: pull.head.repo.map(|repository| repository.full_name),
            base_ref: pull.base.r#ref,
            base_repository: pull.base.repo.full_name,
        })
    }

    /// A call to `path` under the repository, or under the API's root if it starts with a slash.
    fn call(&self, method: Method, path: &str, permission: &'static str) -> Call {
        let whole = if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("/repos/{}/{path}", self.repository)
        };
        self.transport.call(method, whole.trim_end_matches('/'), permission)
    }

    async fn send(&self, call: &Call) -> Attempt<Reply> {
        let token = self.token().await?;
        let mut reply = self.transport.send(call, &token, self.retry_policy.request).await;
        if let Err(FailedAttempt { error: Error::Refused { status: 401, .. }, retry }) = &mut reply
            && self.auth.forget_token()
        {
            *retry = Retry::Soon;
        }
        reply
    }

    /// Reads every page of a list, and returns the entries that `keep` accepts. `pointer` is the
    /// JSON pointer to the list in each answer.
    async fn list<T: DeserializeOwned>(
        &self,
        call: &Call,
        pointer: &str,
        keep: impl Fn(&T) -> bool,
    ) -> Attempt<Vec<T>> {
        let mut kept = Vec::new();
        // Count pages instead of following `Link`, so the token is never sent to another address.
        for page in 1..=MAX_PAGES {
            let paged = call.clone().query("per_page", "100").query("page", &page.to_string());
            let reply = self.send(&paged).await?;
            let answer: Value = reply.json()?;
            let entries = answer.pointer(pointer).and_then(|at| Vec::<T>::deserialize(at).ok());
            kept.extend(entries.ok_or_else(|| reply.unreadable())?.into_iter().filter(&keep));
            if !reply.has_next_page {
                return Ok(kept);
            }
        }
        let message = format!("the list has more than {MAX_PAGES} pages");
        Err(Error::Refused { request: call.to_string(), status: 200, message }.into())
    }
}

fn commit_id(sha: &str) -> Result<&str, Error> {
    match matches!(sha.len(), 40 | 64) && sha.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(sha),
        false => Err(Error::Setup("the head is not a full commit id".to_owned())),
    }
}
