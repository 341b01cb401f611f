//! This module registers the GitHub App that sets the check, and waits until it is installed.
//!
//! GitHub demands a person for both. The browser gets a page from loopback, which sends the App's manifest
//! to GitHub, and comes back with a code that is exchanged for the App's key.

use std::convert::Infallible;
use std::path::PathBuf;

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_feedback::output::say;
use blindgate_github::api::{Credential, GitHub, Registered};
use http::header::{CONTENT_TYPE, LOCATION};
use http::{Method, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::secrets::{has_secret, in_environment};
use super::{NAME, Site, State};

const ID: &str = "BLINDGATE_APP_ID";
const KEY: &str = "BLINDGATE_APP_PRIVATE_KEY";
/// The most characters in an App's name.
const LONGEST_NAME: usize = 34;

/// A code from GitHub, and the way to tell the browser where to go next.
type Return = (String, oneshot::Sender<String>);

/// GitHub hands the key out once, so it is kept: for a set-up that is resumed, and to see whether the App is installed.
fn key_file(site: &Site) -> PathBuf {
    site.root
        .join("state/key")
        .join(format!("github-app-{}.json", site.app.name.replace('/', "-").to_lowercase()))
}

fn kept(site: &Site) -> Option<Registered> {
    serde_json::from_slice(&std::fs::read(key_file(site)).ok()?).ok()
}

/// The App's id, as the workflow gets it.
pub(super) async fn id(site: &Site) -> Result<Option<u64>, Failure> {
    for path in [in_environment(&format!("variables/{ID}")), format!("actions/variables/{ID}")] {
        if let Some(value) = site.app.read(&path).await?["value"].as_str() {
            return Ok(value.trim().parse().ok());
        }
    }
    Ok(None)
}

/// A client that acts as the App, if this machine has its key.
pub(super) async fn client(site: &Site) -> Result<Option<(GitHub, String)>, Failure> {
    let in_use = id(site).await?;
    let Some(Registered { id, html_url, pem }) = kept(site).filter(|it| Some(it.id) == in_use)
    else {
        return Ok(None);
    };
    let credential = Credential::App { id: id.to_string(), private_key: pem };
    Ok(Some((
        GitHub::new(&site.server.api, &site.app.name, credential)?,
        format!("{html_url}/installations/new"),
    )))
}

pub async fn examine(site: &Site) -> Result<State, Failure> {
    let is_fine = id(site).await?.is_some() && has_secret(site, KEY).await?;
    Ok(State::unless(
        is_fine,
        format!("the environment needs its {ID} and {KEY}; you confirm a new App in the browser"),
    ))
}

pub async fn make(site: &Site) -> Result<(), Failure> {
    let app = match kept(site) {
        Some(app) => app,
        None => register(site).await?,
    };
    site.app.api.set_secret(NAME, KEY, &app.pem).await?;
    let (path, body) = (
        in_environment(&format!("variables/{ID}")),
        json!({"name": ID, "value": app.id.to_string()}),
    );
    let (method, path) = match site.app.read(&path).await?.is_null() {
        true => (Method::POST, in_environment("variables")),
        false => (Method::PATCH, path),
    };
    Ok(site.app.api.write(method, &path, body).await?)
}

/// A page that sends the App's manifest to GitHub, which will return the browser to `here`.
fn form(site: &Site, here: &str) -> String {
    let (server, app) = (&site.server.url, &site.app);
    let manifest = json!({
        "name": format!("{NAME}-{}", app.name.replace('/', "-")).chars().take(LONGEST_NAME).collect::<String>(),
        "url": format!("{server}/{}", app.name),
        "description": "Sets the check of blindgate, and writes its comment.",
        "redirect_url": here,
        "public": false,
        // A ruleset can name an App as a check's source only if that may write statuses.
        "default_permissions": {"checks": "write", "pull_requests": "write", "statuses": "write", "metadata": "read"},
    });
    let owner = if app.is_personal(site) {
        String::new()
    } else {
        format!("/organizations/{}", app.owner())
    };
    let escaped = |text: String| text.replace('&', "&amp;").replace('"', "&quot;");
    format!(
        "<!doctype html><title>blindgate</title><form method=\"post\" action=\"{}\"><input type=\"hidden\" name=\"manifest\" value=\"{}\">\
         <button>Register the App on GitHub</button></form><script>document.forms[0].submit()</script>",
        escaped(format!("{server}{owner}/settings/apps/new")),
        escaped(manifest.to_string())
    )
}

/// Answers the browser. Only one that knows the random `path` is served, so no other page or user can slip a code in.
async fn answer<B>(
    request: Request<B>,
    (path, form): (String, String),
    returns: mpsc::Sender<Return>,
) -> Result<Response<String>, Infallible> {
    let mut pairs = request.uri().query().unwrap_or_default().split('&');
    let response = match pairs.find_map(|it| it.strip_prefix("code=")) {
        _ if request.uri().path() != path => {
            Response::builder().status(StatusCode::NOT_FOUND).body(String::new())
        }
        None => Response::builder().header(CONTENT_TYPE, "text/html; charset=utf-8").body(form),
        Some(code) => {
            let (onward, next) = oneshot::channel();
            _ = returns.send((code.to_owned(), onward)).await;
            match next.await {
                Ok(url) => Response::builder()
                    .status(StatusCode::SEE_OTHER)
                    .header(LOCATION, url)
                    .body(String::new()),
                Err(_) => {
                    Response::builder().body("That did not work. The terminal says why.".to_owned())
                }
            }
        }
    };
    Ok(response.unwrap_or_default())
}

async fn register(site: &Site) -> Result<Registered, Failure> {
    let listener = TcpListener::bind("127.0.0.1:0")
        .await
        .map_err(Failure::cannot("listen for the browser"))?;
    let path = format!("/{}", blindgate_base::random::hex(16).map_err(Failure::Broke)?);
    let here = format!(
        "http://{}{path}",
        listener.local_addr().map_err(Failure::cannot("listen for the browser"))?
    );
    say(&format!(
        "    Open {here} in a browser on this machine.\n    Create the App there, and install it on {} alone.",
        site.app.name
    ));
    let (page, (returns, mut returned)) = ((path, form(site, &here)), mpsc::channel::<Return>(1));
    let server = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (page, returns) = (page.clone(), returns.clone());
            let service = service_fn(move |request| answer(request, page.clone(), returns.clone()));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    let came = tokio::time::timeout(site.patience, returned.recv()).await;
    server.abort();
    let (code, onward) = came.ok().flatten().ok_or_else(|| {
        Failure::Broke("no App was created in the browser. Run this again".to_owned())
    })?;
    let app = site.app.api.register_app(&code).await?;
    files::save(&key_file(site).with_file_name(".gitignore"), "*\n")
        .and_then(|()| files::save_private(&key_file(site), files::json(&app)?))
        .map_err(Failure::Broke)?;
    _ = onward.send(format!("{}/installations/new", app.html_url));
    Ok(app)
}

pub async fn examine_installation(site: &Site) -> Result<State, Failure> {
    Ok(match client(site).await? {
        Some((app, page)) => State::unless(app.is_installed().await?, format!("you install it at {page}")),
        None if examine(site).await? != State::Fine => State::Missing("you install it in the browser".to_owned()),
        None => State::Doubtful("only the App's key can tell whether it is installed, and this machine has none. Check on GitHub: no check turns green until the App is installed".to_owned()),
    })
}

pub async fn await_installation(site: &Site) -> Result<(), Failure> {
    site.wait_for("the App's installation", async || {
        Ok(examine_installation(site).await? == State::Fine)
    })
    .await
}
