//! These modules handle feature requests. docs/requests.md describes them to their users.
//!
//! The owner writes a request in a [`Folder`] of the verifier. To [`open`] it is to qualify it, freeze it
//! and store it whole in the ledger. From there, [`Due`] takes the requests that judge a change.

mod due;
mod folder;
mod open;
mod stored;

use std::path::{Path, PathBuf};

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::text::suggest;
use blindgate_contract::{Contract, REQUESTS};
use blindgate_driver::launch::Launcher;
use blindgate_ledger::policy::{History, OpenedRequest};
use blindgate_ledger::store::Ledger;

pub use due::Due;
pub use folder::{Folder, name};
pub use open::{Opening, open};
pub use stored::Stored;

/// A digest of the place in which a request's tests run. A qualification holds only for that place.
pub fn environment(contract: &Contract, launcher: Launcher) -> Digest {
    let suites = contract.suites.as_ref().filter(|_| launcher == Launcher::Compose);
    let dockerfiles = suites.map(|it| [&it.dockerfile, &it.client_dockerfile]);
    Digest::of(serde_json::json!([launcher, dockerfiles]).to_string())
}

/// The version in force of the request `name`. The error says what else there is.
pub fn in_force<'a>(history: &'a History, name: &str) -> Result<&'a OpenedRequest, String> {
    history.requests.get(name).ok_or_else(|| {
        let name = blindgate_base::text::clip(name, 100);
        let others = Some(suggest(&name, history.requests.keys())).filter(|_| !history.requests.is_empty());
        let remedy = others.map(|it| format!(", or {it}")).unwrap_or_default();
        format!("no request `{name}` is in force; its owner puts it in force with `blindgate request open`{remedy}")
    })
}

/// The path of the builder's copy of a request's page, or `None` if a link is in its way.
fn page_in(app: &Path, name: &str) -> Option<PathBuf> {
    files::inside(app, &Path::new(REQUESTS).join(format!("{name}.md")))
}

/// Writes the page of a request in force into the app's folder, and returns its path.
pub async fn publish(
    ledger: &Ledger,
    request: &OpenedRequest,
    app: &Path,
) -> Result<PathBuf, Failure> {
    let is_linked = || {
        Failure::Usage(format!("{REQUESTS} in {} is or holds a link; remove that", app.display()))
    };
    let path = page_in(app, &request.terms.name).ok_or_else(is_linked)?;
    files::save(&path, Stored::of(ledger, request).await?.page).map_err(Failure::Broke)?;
    Ok(path)
}
