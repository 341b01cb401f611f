//! This crate makes HTTP clients for outside services, such as Sigstore. The client for the app
//! under test is in the driver crate.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Client, Url, redirect};

/// The time limit for a request. Rekor v2 answers only once the entry is in a published checkpoint,
/// which takes seconds.
const DEADLINE: Duration = Duration::from_secs(20);

/// A client for `url` and the services beside it. It follows no redirect, which could carry a
/// token or a private repository's name to a service that nobody chose.
pub fn client(url: &Url) -> Result<Client, String> {
    let builder = Client::builder()
        .timeout(DEADLINE)
        .redirect(redirect::Policy::none())
        .user_agent(concat!("blindgate/", env!("CARGO_PKG_VERSION")));
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    builder.build().map_err(|cause| {
        format!("cannot set up HTTPS ({cause}); install the system's CA certificates")
    })
}

/// Parses the URL of a service that will be sent a token. It must be https, or http on loopback.
/// `what` names the URL in the error.
pub fn confidential_url(what: &str, url: &str) -> Result<Url, String> {
    Url::parse(url)
        .ok()
        .filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)))
        .ok_or_else(|| format!("{what} is not an https URL; a token is sent there, so use https"))
}

fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(|host| {
        host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
