//! This module is the `compose` launcher. It checks the app's own Compose files, isolates their
//! services, and starts them beside a sidecar.
//!
//! Compose reads the app's files only to resolve them ([`guard`]). What is built ([`images`]) and
//! started ([`wiring`]) is a file that we write from the accepted parts.

mod blame;
mod container;
mod docker;
mod dockerfile;
mod files;
mod guard;
mod images;
mod leftover;
pub mod registry;
mod running;
mod settings;
mod sidecar;
mod suite;
mod up;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use docker::Docker;
use guard::Project;
use leftover::Resource;
use sidecar::Image;

use super::janitor::{Janitor, Ticket};
use super::{LaunchError, ServiceSettings, Spec, Variables, random_hex};

pub use files::copy_except;
pub use guard::{FILE_NAMES, guard_compose_file};
pub use leftover::Leftover;
pub use running::{Running, start};
pub use sidecar::helper_main;
pub use suite::SuiteRunner;

/// An app whose images are built, and which can be started any number of times.
pub struct Built {
    spec: Spec,
    docker: Docker,
    project: Project,
    /// Our image for each service that the app builds.
    tags: BTreeMap<String, String>,
    /// The sidecar's image.
    image: Image,
    folder: PathBuf,
    /// In the order of cleaning up: the images, then the folder with Docker's configuration.
    _tickets: [Ticket; 2],
}

/// Checks that this machine has Docker and Compose, and can provide a sidecar image. Returns the version of Compose.
pub async fn available() -> Result<String, LaunchError> {
    let janitor = Janitor::spawn()?;
    let (folder, _ticket) = janitor.folder(0o700)?;
    let docker = Docker::find(&folder, &janitor).await?;
    Image::chosen().map(|_| docker.compose_version)
}

pub async fn build(spec: &Spec, variables: &Variables) -> Result<Built, LaunchError> {
    let janitor = Janitor::spawn()?;
    let (folder, folder_ticket) = janitor.folder(0o700)?;
    let docker = Docker::find(&folder, &janitor).await?;
    let project = Project::open(&spec.app, &spec.compose_files, &folder)?;
    let name = project_name()?;
    let deployment = project.resolve(&docker, &name, variables).await?;
    for service in spec.named() {
        wiring::network_owner(&deployment.services, &service.name)?;
    }

    let plan = images::Plan::new(&deployment, &name, &images::cache_name(spec.cache)?);
    let sidecar_tag = format!("{name}-sidecar");
    let ours: BTreeSet<_> = plan.tags.values().chain([&sidecar_tag]).cloned().collect();
    let images_ticket = docker.ticket(Resource::Tags(ours.into_iter().collect()));
    let file = folder.join("build.json");
    // Let both finish even if one fails: the daemon would complete an abandoned import after our
    // clean-up.
    let (image, built) = tokio::join!(
        Image::prepare(&docker, &sidecar_tag, &folder),
        plan.carry_out(&docker, &name, &file, spec.cache)
    );
    let image = image?;
    built?;
    let tickets = [images_ticket, folder_ticket];
    Ok(Built {
        spec: spec.clone(),
        docker,
        project,
        tags: plan.tags,
        image,
        folder,
        _tickets: tickets,
    })
}

pub async fn read_settings(
    app: &Path,
    variables: &Variables,
) -> Result<(Vec<(String, ServiceSettings)>, Vec<String>), LaunchError> {
    let janitor = Janitor::spawn()?;
    let (folder, _ticket) = janitor.folder(0o700)?;
    let docker = Docker::find(&folder, &janitor).await?;
    let deployment =
        Project::open(app, &[], &folder)?.resolve(&docker, &project_name()?, variables).await?;
    Ok((settings::of_all(&deployment).into_iter().collect(), deployment.unset))
}

fn project_name() -> Result<String, LaunchError> {
    Ok(format!("blindgate-{}", random_hex(6)?))
}
