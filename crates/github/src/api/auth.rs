//! This module authenticates to GitHub, with a given token or as an App that mints its own.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use http::{HeaderValue, Method};
use jiff::{SignedDuration, Timestamp};
use octocrab::Octocrab;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::GitHub;
use super::retry::{Attempt, FailedAttempt};
use super::transport::{Transport, exchange};
use crate::Error;

/// What a minted token may write. Every token may read the metadata, and so the rules.
const PERMISSIONS: [&str; 2] = ["checks", "pull_requests"];
/// A minted token that expires sooner than this is replaced before the next request.
const MARGIN: SignedDuration = SignedDuration::from_secs(60);

/// The secret with which the gate authenticates to GitHub. `Debug` does not show it.
#[derive(Clone)]
pub enum Credential {
    Token(String),
    /// A GitHub App's ID, and its private key in PEM.
    App {
        id: String,
        private_key: String,
    },
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Token(_) => "Token(..)",
            Self::App { .. } => "App { .. }",
        })
    }
}

/// An access token, kept as the value of an `Authorization` header.
#[derive(Clone)]
pub(super) struct Token(HeaderValue);

impl Token {
    /// Checks neither length nor prefix, since GitHub changes both.
    fn new(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let valid = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        let header = HeaderValue::from_str(&format!("Bearer {text}")).ok().filter(|_| valid);
        let problem = "the token is empty, or holds a space or a character that no token has";
        let mut header = header.ok_or(Error::Setup(problem.to_owned()))?;
        header.set_sensitive(true);
        Ok(Self(header))
    }

    pub fn header(&self) -> HeaderValue {
        self.0.clone()
    }

    pub fn redact(&self, text: &str) -> String {
        let header = String::from_utf8_lossy(self.0.as_bytes());
        text.replace(header.trim_start_matches("Bearer "), "***")
    }
}

/// The source of a client's tokens, and the login that they act as, once it is known.
pub(super) struct Auth {
    source: Source,
    login: OnceLock<String>,
}

enum Source {
    Given(Token),
    App(Box<App>),
}

struct App {
    id: u64,
    signer: Octocrab,
    minted: Mutex<Option<(Token, Timestamp)>>,
}

impl App {
    fn minted(&self) -> MutexGuard<'_, Option<(Token, Timestamp)>> {
        self.minted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Auth {
    pub fn new(credential: Credential, transport: &Transport) -> Result<Self, Error> {
        let source = match credential {
            Credential::Token(token) => Source::Given(Token::new(&token)?),
            Credential::App { id, private_key } => {
                let problem = "the App's id is not a number; give its App ID, not its client ID";
                let id = id.trim().parse().map_err(|_| Error::Setup(problem.to_owned()))?;
                // A key that was stored on one line has its line ends written out.
                let signer = transport.signer(id, private_key.replace("\\n", "\n").trim())?;
                Source::App(Box::new(App { id, signer, minted: Mutex::default() }))
            }
        };
        Ok(Self { source, login: OnceLock::new() })
    }

    /// Drops an App's minted token. Returns whether a new one can be minted.
    pub fn forget_token(&self) -> bool {
        let Source::App(app) = &self.source else { return false };
        *app.minted() = None;
        true
    }
}

impl GitHub {
    pub(super) async fn token(&self) -> Attempt<Token> {
        let app = match &self.auth.source {
            Source::Given(token) => return Ok(token.clone()),
            Source::App(app) => app,
        };
        let kept = app.minted().clone();
        match kept.filter(|(_, expiry)| Timestamp::now().duration_until(*expiry) > MARGIN) {
            Some((token, _)) => Ok(token),
            None => {
                let minted = self.mint(app).await?;
                Ok(app.minted().insert(minted).0.clone())
            }
        }
    }

    /// Whether this client's App is installed on the repository.
    pub async fn is_installed(&self) -> Result<bool, Error> {
        let Source::App(app) = &self.auth.source else { return Ok(false) };
        let find = self.call(Method::GET, "installation", "metadata: read");
        match self
            .retry_policy
            .run(|| exchange(&app.signer, &find, None, self.retry_policy.request))
            .await
        {
            Err(Error::Refused { status: 404, .. }) => Ok(false),
            found => found.map(|_| true),
        }
    }

    async fn mint(&self, app: &App) -> Attempt<(Token, Timestamp)> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
            app_slug: String,
            permissions: HashMap<String, String>,
        }
        #[derive(Deserialize)]
        struct Minted {
            token: String,
            expires_at: Timestamp,
        }

        let (id, repository, limit) = (app.id, &self.repository, self.retry_policy.request);
        let explain = |failure: FailedAttempt| -> FailedAttempt {
            let problem = match &failure.error {
                Error::Refused { status: 404, .. } => format!("is not installed on {repository}"),
                Error::Refused { status: 401, message, .. } => {
                    format!("is unknown, or the key is not one of its own ({message})")
                }
                Error::Forbidden { message, .. } => format!("may not act here ({message})"),
                _ => return failure,
            };
            Error::Setup(format!("the GitHub App {id} {problem}")).into()
        };
        let find = self.call(Method::GET, "installation", "metadata: read");
        let installation: Installation =
            exchange(&app.signer, &find, None, limit).await.map_err(explain)?.json()?;
        // GitHub would refuse too, but without saying which permission is missing.
        let lacks = |name: &str| installation.permissions.get(name).is_none_or(|has| has == "read");
        if let Some(name) = PERMISSIONS.into_iter().find(|name| lacks(name)) {
            let problem =
                format!("the GitHub App {id} lacks the permission `{name}: write` on {repository}");
            return Err(Error::Setup(problem).into());
        }
        self.auth.login.get_or_init(|| format!("{}[bot]", installation.app_slug));

        let permissions = Map::from_iter(PERMISSIONS.map(|name| (name.into(), json!("write"))));
        let name = repository.rsplit('/').next();
        let path = format!("/app/installations/{}/access_tokens", installation.id);
        let mint = self.transport.call(Method::POST, &path, "metadata: read");
        let mint = mint.body(json!({ "repositories": [name], "permissions": permissions }));
        let minted: Minted =
            exchange(&app.signer, &mint, None, limit).await.map_err(explain)?.json()?;
        Ok((Token::new(&minted.token)?, minted.expires_at))
    }

    /// Whether `login` is the account that this client writes as.
    pub(super) async fn is_us(&self, login: &str) -> Attempt<bool> {
        // An App learns its own login when it mints a token.
        self.token().await?;
        if let Some(ours) = self.auth.login.get() {
            return Ok(ours.eq_ignore_ascii_case(login));
        }
        // `GET /user` refuses a job's token and an installation's, but GraphQL accepts any kind.
        let call = self.transport.call(Method::POST, "/graphql", "metadata: read");
        let reply = self.send(&call.body(json!({ "query": "{ viewer { login } }" }))).await?;
        let answer: Value = reply.json()?;
        let ours = answer["data"]["viewer"]["login"].as_str().ok_or_else(|| reply.unreadable())?;
        Ok(self.auth.login.get_or_init(|| ours.to_owned()).eq_ignore_ascii_case(login))
    }
}
