//! This module makes the calls with which an administrator sets a repository up.
//!
//! A path is under the client's repository, or under the API's root if it starts with a slash.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crypto_box::PublicKey;
use crypto_box::aead::OsRng;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::GitHub;
use super::retry::{FailedAttempt, Retry};
use super::transport::encoded;
use crate::Error;

const ADMIN: &str = "repo` for a classic token, or else `administration, environments, contents, workflows, pull requests, actions";

/// A GitHub App that has been registered from a manifest. It holds a key, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct Registered {
    pub id: u64,
    pub html_url: String,
    pub pem: String,
}

impl GitHub {
    /// The object at `path`. `None` if there is none, or none that this token may know of.
    pub async fn read(&self, path: &str) -> Result<Option<Value>, Error> {
        let call = self.call(Method::GET, path, ADMIN);
        match self.retry_policy.run(|| async { self.send(&call).await?.json() }).await {
            Err(Error::Refused { status: 404, .. }) => Ok(None),
            read => read.map(Some),
        }
    }

    /// The entries of the list at `path`, which each page has at the JSON `pointer`. None if it is not there.
    pub async fn read_all(&self, path: &str, pointer: &str) -> Result<Vec<Value>, Error> {
        let call = self.call(Method::GET, path, ADMIN);
        match self.retry_policy.run(|| self.list(&call, pointer, |_| true)).await {
            Err(Error::Refused { status: 404, .. }) => Ok(Vec::new()),
            read => read,
        }
    }

    /// Sends a change. A `POST` is repeated only after a rate limit, since any other may have been stored.
    pub async fn write(&self, method: Method, path: &str, body: Value) -> Result<(), Error> {
        let (is_post, mut call) = (method == Method::POST, self.call(method, path, ADMIN));
        if !body.is_null() {
            call = call.body(body);
        }
        let once = |failed: FailedAttempt| match failed.error {
            Error::Unavailable(_) if is_post => FailedAttempt { retry: Retry::Never, ..failed },
            _ => failed,
        };
        self.retry_policy.run(|| async { self.send(&call).await.map(drop).map_err(once) }).await
    }

    /// Stores a secret in `environment`, sealed for that environment's key.
    pub async fn set_secret(
        &self,
        environment: &str,
        name: &str,
        secret: &str,
    ) -> Result<(), Error> {
        let secrets = format!("environments/{}/secrets", encoded(environment));
        let key = self.read(&format!("{secrets}/public-key")).await?.unwrap_or_default();
        let bytes = key["key"].as_str().and_then(|it| BASE64_STANDARD.decode(it).ok());
        let sealed = bytes.and_then(|it| {
            PublicKey::from_slice(&it).ok()?.seal(&mut OsRng, secret.as_bytes()).ok()
        });
        let sealed = sealed.ok_or_else(|| {
            Error::Unavailable("the environment has no key for its secrets".to_owned())
        })?;
        let body =
            json!({"encrypted_value": BASE64_STANDARD.encode(sealed), "key_id": key["key_id"]});
        self.write(Method::PUT, &format!("{secrets}/{name}"), body).await
    }

    /// Ends the registration of an App, with the `code` that GitHub has sent the browser back with.
    pub async fn register_app(&self, code: &str) -> Result<Registered, Error> {
        let call = self.call(
            Method::POST,
            &format!("/app-manifests/{}/conversions", encoded(code)),
            ADMIN,
        );
        let send = || async {
            self.transport.send_without_a_token(&call, self.retry_policy.request).await?.json()
        };
        // Until it is used, the code is as good as the App's key.
        self.retry_policy
            .run(send)
            .await
            .map_err(|it| Error::Unavailable(it.to_string().replace(code, "***")))
    }
}
