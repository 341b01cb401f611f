//! This module signs keyless, with the identity of a GitHub Actions workflow.
//!
//! It also chooses the Sigstore instance, so that a private repository's name never reaches a
//! public log.

use reqwest::Url;
use sigstore_sign::oidc::IdentityToken;
use sigstore_sign::trust_root::SigningConfig;
use sigstore_sign::types::Bundle;
use sigstore_sign::{SigningContext, SigningServices, SigstoreInstance};

use crate::excerpt;
use crate::network::{self, Failure};

const URL_VARIABLE: &str = "ACTIONS_ID_TOKEN_REQUEST_URL";
const TOKEN_VARIABLE: &str = "ACTIONS_ID_TOKEN_REQUEST_TOKEN";
/// The public good instance and its staging twin, whose logs anyone can read for ever.
const PUBLIC_DOMAINS: [&str; 2] = ["sigstore.dev", "sigstage.dev"];

/// The addresses of one Sigstore instance: its Fulcio, its timestamp authority and any Rekor log.
#[derive(Clone, Debug)]
pub struct Services(pub(super) SigningServices);

/// The endpoint at which an Actions job gets its OIDC token, and the credential for it.
pub(super) struct TokenSource {
    pub url: String,
    pub bearer: String,
}

/// Whether this process runs in an Actions job that may request an OIDC token.
pub fn can_sign_keyless() -> bool {
    TokenSource::from_environment().is_ok()
}

impl Services {
    /// The public good instance for a public repository on github.com, and else GitHub's own.
    pub fn github(repository_is_public: bool, server_url: &str) -> Result<Self, String> {
        let instance = match host(server_url).as_deref() {
            Some("github.com") if repository_is_public => SigstoreInstance::PublicGood,
            Some("github.com") => SigstoreInstance::GitHub,
            Some(host) if host.ends_with(".ghe.com") => {
                return Ok(Self(SigningServices::without_transparency_log(
                    format!("https://fulcio.{host}"),
                    format!("https://timestamp.{host}/api/v1/timestamp"),
                )));
            }
            _ => {
                return Err(format!(
                    "GitHub runs no Sigstore instance for `{}`; sign with a key, or give the \
                     signing config of your own instance",
                    excerpt(server_url)
                ));
            }
        };
        Self::from_config(instance.embedded_signing_config_json(), repository_is_public)
    }

    /// Reads a Sigstore signing config (v0.2).
    pub fn from_config(json: &str, repository_is_public: bool) -> Result<Self, String> {
        let unusable = |cause: String| {
            format!(
                "the signing config cannot be used ({}); give one that names a Fulcio and a \
                 timestamp authority, as `cosign signing-config create` writes",
                excerpt(cause)
            )
        };
        let mut config = SigningConfig::from_json(json.trim_start_matches('\u{feff}'))
            .map_err(|cause| unusable(cause.to_string()))?;
        // cosign writes an empty selector for an instance that has no log.
        if config.rekor_tlog_urls.is_empty() {
            config.rekor_tlog_config = None;
        }
        let services = SigningServices::from_signing_config(&config)
            .map_err(|cause| unusable(cause.to_string()))?;
        blindgate_web::confidential_url("the signing config's Fulcio", services.fulcio_url())?;

        // Fulcio counts too: it publishes every certificate. A timestamp authority sees one hash.
        let logs = [services.rekor_url(), Some(services.fulcio_url())];
        let public = logs.into_iter().flatten().filter_map(host).find(|host| is_public(host));
        if !repository_is_public && let Some(public) = public {
            return Err(format!(
                "the signing config names {public}, which would publish the name of this private \
                 repository for good; name a private instance, or sign with a key"
            ));
        }
        Ok(Self(services))
    }

    pub(super) async fn sign(
        &self,
        statement: &[u8],
        source: &TokenSource,
    ) -> Result<Bundle, String> {
        let client = blindgate_web::client(&blindgate_web::confidential_url(
            "Fulcio",
            self.0.fulcio_url(),
        )?)?;
        let token = source.fetch().await?;
        let signer = SigningContext::new(self.0.clone()).with_http_client(client);
        let signer = signer.signer(token.clone());
        // Each attempt draws a new key, so a log never sees the same entry twice.
        let attempt = || async { Ok(signer.sign_raw_statement(statement).await?) };
        network::retried(attempt).await.map_err(|failure| {
            format!(
                "keyless signing failed ({}); {}",
                // A server may quote the request that it refuses.
                excerpt(failure.cause.replace(token.expose_secret(), "[token]")),
                failure.remedy("check that the instance accepts this workflow, or sign with a key")
            )
        })
    }
}

impl TokenSource {
    pub fn from_environment() -> Result<Self, String> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let required = |name| {
            variable(name).filter(|value| !value.is_empty()).ok_or_else(|| {
                format!(
                    "keyless signing needs {name}; run in a GitHub Actions job that has the \
                     permission `id-token: write`, or sign with a key"
                )
            })
        };
        Ok(Self { url: required(URL_VARIABLE)?, bearer: required(TOKEN_VARIABLE)? })
    }

    async fn fetch(&self) -> Result<IdentityToken, String> {
        let mut url = blindgate_web::confidential_url(URL_VARIABLE, &self.url)?;
        url.query_pairs_mut().append_pair("audience", "sigstore");
        let client = blindgate_web::client(&url)?;
        let attempt = || async {
            let response = client.get(url.clone()).bearer_auth(&self.bearer).send().await?;
            let body = response.error_for_status()?.bytes().await?;
            // A parser's message could quote the token.
            serde_json::from_slice::<serde_json::Value>(&body)
                .ok()
                .and_then(|reply| IdentityToken::from_jwt(reply["value"].as_str()?).ok())
                .ok_or_else(|| Failure::lasting("the answer holds no token"))
        };
        network::retried(attempt).await.map_err(|failure| {
            let remedy = failure.remedy("give the job the permission `id-token: write`");
            format!("GitHub Actions gave no ID token ({}); {remedy}", excerpt(&failure.cause))
        })
    }
}

fn host(url: &str) -> Option<String> {
    Some(Url::parse(url).ok()?.host_str()?.trim_end_matches('.').to_owned())
}

fn is_public(host: &str) -> bool {
    (PUBLIC_DOMAINS.iter().filter_map(|domain| host.strip_suffix(domain)))
        .any(|rest| rest.is_empty() || rest.ends_with('.'))
}
