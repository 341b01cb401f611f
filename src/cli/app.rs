//! This module holds the flags that say which app to judge and how to start or reach it.

use std::net::SocketAddr;
use std::net::ToSocketAddrs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_contract::{Deployment, Variables};
use blindgate_driver::Remote;
use blindgate_driver::launch::{self, Launcher};
use blindgate_engine::Candidate;
use tempfile::TempDir;

use super::Failure;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The app's folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub app: PathBuf,
    /// How to start the app
    #[arg(long, value_enum, default_value_t = Launcher::Compose)]
    pub launcher: Launcher,
    /// Test an app that is already running at http://HOST:PORT, and do not start one. Give it once,
    /// or once for each service. The app is reset and written to, so its data must be disposable
    #[arg(long, value_name = "URL", value_parser = url, conflicts_with = "launcher")]
    pub url: Vec<SocketAddr>,
    /// With --url: the address of the app's database. Give it once for each database server, in the
    /// order of deployment.yaml
    #[arg(long, value_name = "HOST:PORT", value_parser = address, requires = "url")]
    database: Vec<SocketAddr>,
    /// Set an environment variable for the app's Compose files or Procfile. With --url: give the
    /// value of a secret that deployment.yaml lists. May be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = variable)]
    pub variables: Vec<(String, String)>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let mut all: Vec<_> =
        text.to_socket_addrs().map_err(|error| format!("{error}; write HOST:PORT"))?.collect();
    // `localhost` resolves to both IPv4 and IPv6, and most apps listen on IPv4.
    all.sort_by_key(SocketAddr::is_ipv6);
    all.first().copied().ok_or_else(|| "the host name does not resolve to an address".to_owned())
}

fn url(text: &str) -> Result<SocketAddr, String> {
    let url = text
        .parse::<http::Uri>()
        .ok()
        .filter(|url| url.scheme_str() == Some("http") && url.path() == "/");
    let url = url.ok_or("write http://HOST:PORT, without TLS and without a path")?;
    address(&format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(80)))
}

pub fn variable(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or_else(|| "write NAME=VALUE".to_owned())
}

pub fn folder(app: &Path) -> Result<PathBuf, BadInput> {
    let folder = app.canonicalize().ok().filter(|folder| folder.is_dir());
    folder.ok_or_else(|| BadInput::file(app, "is not a folder", "name the app's folder with --app"))
}

/// Copies the app into `scratch`, without the `private` folders.
pub fn copy(
    app: &Path,
    launcher: Launcher,
    scratch: &Path,
    private: &[PathBuf],
) -> Result<PathBuf, Failure> {
    let (app, copy) = (folder(app)?, scratch.join("app"));
    let private: Vec<_> = private
        .iter()
        .map(PathBuf::as_path)
        .chain([scratch])
        .filter_map(|it| it.canonicalize().ok())
        .collect();
    // An image makes its own build output, and that of this machine can be huge.
    let is_cache =
        |path: &Path| launcher == Launcher::Compose && path.join("CACHEDIR.TAG").is_file();
    let left_out = |path: &Path| private.iter().any(|it| it == path) || is_cache(path);
    // A link into the app must lead into the copy, and one out of it must still lead there.
    let relink = |link: &Path, target: PathBuf| match link.canonicalize() {
        Ok(real) if launcher == Launcher::Process => match real.strip_prefix(&app) {
            Ok(inner) if target.is_absolute() => copy.join(inner),
            Err(_) if target.starts_with("..") => link.with_file_name(target),
            _ => target,
        },
        _ => target,
    };
    launch::copy_except(&app, &copy, &left_out, &relink)
        .map_err(Failure::cannot("copy the app"))?;
    Ok(copy)
}

impl Args {
    /// The launcher's name in the evidence, or `url` for an app that is already running.
    pub fn launcher_name(&self) -> String {
        if self.url.is_empty() { self.launcher.to_string() } else { "url".to_owned() }
    }

    pub fn folder(&self) -> Result<PathBuf, BadInput> {
        folder(&self.app)
    }

    /// The app as it stands. What is started is a copy in `scratch`, so that no reset empties the user's
    /// own data, and the copy is without the `private` folders.
    pub fn candidate(
        &self,
        deployment: &Deployment,
        scratch: &Path,
        private: &[PathBuf],
    ) -> Result<(Candidate, Variables), Failure> {
        let mut variables: Variables = self.variables.iter().cloned().collect();
        if self.url.is_empty() {
            return Ok((
                Candidate::Folder(self.launcher, copy(&self.app, self.launcher, scratch, private)?),
                variables,
            ));
        }
        let services = deployment.services.len();
        if services == 0 {
            return Err(Failure::Usage("the contract has no service; leave out --url".into()));
        }
        if ![1, services].contains(&self.url.len()) {
            return Err(Failure::Usage(format!(
                "the contract has {services} services; give --url once, or once for each"
            )));
        }
        let reached = deployment.servers().take(self.database.len());
        let password = reached.flat_map(|it| it.passwords().map(|(_, name)| name));
        for name in deployment
            .callers
            .values()
            .chain(password)
            .chain(deployment.login.also.iter().filter_map(|it| it.variable.as_ref()))
            .filter(|name| deployment.secrets.contains(name))
        {
            let value = variables.get(name).cloned().or_else(|| std::env::var(name).ok());
            let missing = || {
                Failure::Usage(format!(
                    "the running app has its own {name}; export it, or give --set {name}=VALUE"
                ))
            };
            variables.insert(name.clone(), value.ok_or_else(missing)?);
        }
        Ok((
            Candidate::Built(Ok(Arc::new(Remote {
                services: self.url.clone(),
                databases: self.database.clone(),
            }))),
            variables,
        ))
    }
}

/// A folder for [`Args::candidate`]. Others may enter it, since a database may run as another user.
pub fn scratch() -> Result<TempDir, Failure> {
    let mut folder = tempfile::Builder::new();
    folder.prefix("blindgate-app-").permissions(PermissionsExt::from_mode(0o755));
    folder.tempdir().map_err(Failure::cannot("make a folder for the app"))
}
