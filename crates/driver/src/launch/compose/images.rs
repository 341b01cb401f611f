//! This module builds the app's images under tags of our own, and pulls the other images it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use blindgate_base::process::Ending;
use serde_json::{Map, Value, json};

use super::blame;
use super::docker::Docker;
use super::dockerfile::{Dockerfile, plain_name};
use super::files::{escape_path, unescape};
use super::guard::Deployment;
use super::leftover::{self, Resource};
use super::registry;
use crate::launch::janitor::Ticket;
use crate::launch::{Cache, LaunchError, random_hex};

pub const BUILD_LIMIT: Duration = Duration::from_secs(30 * 60);

/// The builds and pulls that produce every image of a deployment.
pub struct Plan {
    /// A Compose file with only the builds.
    pub file: Value,
    /// Our tag for each service that has a `build`.
    pub tags: BTreeMap<String, String>,
    /// The other images, each with the platform that was asked for.
    pulls: BTreeSet<(String, Option<String>)>,
    /// The images that the Dockerfiles name.
    bases: BTreeSet<String>,
    /// The builds that start from, or copy from, the image of another.
    derived: BTreeMap<String, Derived>,
}

/// A build whose Dockerfile names the image of another service's build.
struct Derived {
    /// The Dockerfile with our tags in place of those names.
    dockerfile: String,
    /// Those tags.
    needs: Vec<String>,
}

impl Plan {
    /// Plans the images of `deployment`. Only builds with the same `cache` name share cache mounts.
    pub fn new(deployment: &Deployment, project: &str, cache: &str) -> Self {
        let services = &deployment.services;
        let builds: BTreeMap<_, _> =
            services.keys().filter_map(|it| Some((it, services[it].build.as_ref()?))).collect();
        let linked = builds.values().any(|build| build.contains_key("additional_contexts"));
        let (mut file, mut tags) = (Map::new(), BTreeMap::new());
        for (name, service) in services {
            let Some(build) = builds.get(name) else { continue };
            let mut entry = json!({"build": build});
            entry["build"]["args"]["BUILDKIT_CACHE_MOUNT_NS"] = cache.into();
            if let Some(platform) = service.text("platform") {
                entry["platform"] = platform.into();
            }
            // Services with identical builds share one image, unless `additional_contexts` could
            // refer to the second service by name.
            let same = |other: &&Value| ["build", "platform"].iter().all(|k| other[k] == entry[k]);
            let twin = file.values().find(same).filter(|_| !linked);
            if let Some(tag) = twin.and_then(|twin| twin["image"].as_str()) {
                tags.insert(name.clone(), tag.into());
            } else {
                let tag = format!("{project}-{}", file.len());
                entry["image"] = tag.as_str().into();
                tags.insert(name.clone(), tag);
                file.insert(name.clone(), entry);
            }
        }
        let pulls = (services.iter())
            .filter(|(name, _)| builder_of(deployment, name).is_none())
            .filter_map(|(_, it)| {
                Some((it.text("image")?.into(), it.text("platform").map(Into::into)))
            })
            .collect();
        let used = builds.values().filter_map(|it| it.get("secrets")?.as_array()).flatten();
        let secrets =
            used.filter_map(|it| deployment.mounts.secrets.get_key_value(it["source"].as_str()?));
        let secrets: Map<_, _> = secrets.map(|(name, it)| (name.clone(), it.clone())).collect();
        let derived =
            file.keys().filter_map(|it| Some((it.clone(), derived(deployment, it, &tags)?)));
        let derived = derived.collect();
        let bases = builds.values().flat_map(|it| Dockerfile::of(it).images).collect();
        Self { file: json!({"services": file, "secrets": secrets}), tags, pulls, bases, derived }
    }

    /// Plans a single build, from a Dockerfile that we trust.
    pub fn of_one(context: &Path, dockerfile: &Path, tag: &str, cache: &str) -> Self {
        let build = json!({"context": escape_path(context), "dockerfile": escape_path(dockerfile), "args": {"BUILDKIT_CACHE_MOUNT_NS": cache}});
        let bases =
            build.as_object().into_iter().flat_map(|it| Dockerfile::of(it).images).collect();
        let file = json!({"services": {"one": {"build": build, "image": tag}}});
        let tags = [("one".into(), tag.into())].into();
        Self { file, tags, pulls: BTreeSet::new(), bases, derived: BTreeMap::new() }
    }

    /// Pulls and builds the images. The caller must already hold the ticket for [`Self::tags`].
    pub async fn carry_out(
        &self,
        docker: &Docker,
        project: &str,
        file: &Path,
        cache: Cache,
    ) -> Result<(), LaunchError> {
        let usual = self.pulls.iter().filter(|it| it.1.is_none()).map(|it| &it.0);
        registry::pull_the_public(docker, usual.chain(&self.bases)).await?;
        for (image, platform) in &self.pulls {
            if !registry::is_present(docker, image).await? {
                let pull = || {
                    let mut command = docker.client.command(&["pull", "--quiet", image]);
                    command.args(platform.iter().map(|platform| format!("--platform={platform}")));
                    command
                };
                twice(docker, &format!("the pull of {}", image.escape_debug()), pull).await?;
            }
        }
        if self.tags.is_empty() {
            return Ok(());
        }
        self.write(file)
            .map_err(LaunchError::cannot("write the Compose file that builds the app"))?;
        let _cache = if cache == Cache::Private { Some(new_cache(docker).await?) } else { None };
        for wave in self.waves() {
            let build = || {
                let mut command = docker.compose(project, file);
                command.arg("build").args((cache == Cache::Unused).then_some("--no-cache"));
                command.arg("--").args(&wave);
                command
            };
            twice(docker, "the build", build).await?;
        }
        Ok(())
    }

    /// Writes the Compose file, and beside it each changed Dockerfile with its own list of ignored files.
    fn write(&self, path: &Path) -> std::io::Result<()> {
        let mut file = self.file.clone();
        for (number, (name, derived)) in self.derived.iter().enumerate() {
            let copy = path.with_extension(format!("{number}.Dockerfile"));
            std::fs::write(&copy, &derived.dockerfile)?;
            let Value::Object(build) = &mut file["services"][name]["build"] else { continue };
            build.remove("dockerfile_inline");
            let original = build.insert("dockerfile".into(), escape_path(&copy).into());
            let ignored = original.and_then(|it| Some(unescape(it.as_str()?) + ".dockerignore"));
            if let Some(ignored) = ignored.filter(|it| Path::new(it).is_file()) {
                std::fs::copy(ignored, copy.with_added_extension("dockerignore"))?;
            }
        }
        std::fs::write(path, file.to_string())
    }

    /// The services to build, in groups of which each needs only the images of those before it.
    fn waves(&self) -> Vec<Vec<&String>> {
        let mut left: Vec<_> =
            self.file["services"].as_object().into_iter().flat_map(Map::keys).collect();
        let mut waves = Vec::new();
        while !left.is_empty() {
            let is_due = |tag: &String| left.iter().any(|it| self.tags[*it] == *tag);
            let must_wait = |name: &&String| {
                self.derived.get(*name).is_some_and(|it| it.needs.iter().any(is_due))
            };
            let (later, now): (Vec<_>, Vec<_>) = left.iter().copied().partition(must_wait);
            // Builds that need each other fail, with Docker's own message.
            let (now, later) = if now.is_empty() { (later, now) } else { (now, later) };
            waves.push(now);
            left = later;
        }
        waves
    }
}

fn derived(
    deployment: &Deployment,
    name: &str,
    tags: &BTreeMap<String, String>,
) -> Option<Derived> {
    let services = &deployment.services;
    let tag_of = |image: &str| {
        let makes_it = |(other, _): &(&String, _)| {
            services[*other].text("image").map(plain_name) == Some(image)
        };
        tags.iter().find(makes_it).map(|(_, tag)| tag).filter(|it| **it != tags[name])
    };
    let dockerfile = Dockerfile::of(services[name].build.as_ref()?);
    let needs = dockerfile.images.iter().filter_map(|it| tag_of(it)).cloned().collect();
    Some(Derived { dockerfile: dockerfile.renamed(tag_of)?, needs })
}

pub fn cache_name(cache: Cache) -> Result<String, LaunchError> {
    if cache == Cache::Shared { Ok("blindgate".into()) } else { random_hex(16) }
}

/// The service whose build makes the image of `name`: itself, or one with the same `image`.
pub fn builder_of<'a>(deployment: &'a Deployment, name: &'a str) -> Option<&'a str> {
    let image = |name: &str| deployment.services.get(name)?.text("image").map(plain_name);
    let mut builders = deployment.services.iter().filter(|(_, it)| it.build.is_some());
    let same_image = |other: &str| image(name).is_some() && image(name) == image(other);
    let found = builders.clone().find(|(other, _)| *other == name);
    found.or_else(|| builders.find(|(other, _)| same_image(other))).map(|(name, _)| name.as_str())
}

/// Returns a ticket that prunes whatever enters the build cache from now on.
async fn new_cache(docker: &Docker) -> Result<Ticket, LaunchError> {
    if !docker.has_buildkit {
        return Err(LaunchError::Machine(
            "this Compose would use the classic builder, whose intermediate images would give the \
             reference app away; install Docker's buildx plugin"
                .into(),
        ));
    }
    // A ticket cannot report failure, so first check that pruning works, with a filter that matches
    // nothing.
    docker.call(&[leftover::PRUNE_CACHE, &["--filter=id=blindgate-none"]].concat()).await?;
    let mut listing = docker.call(leftover::LIST_CACHE).await;
    for _ in 0..30 {
        if listing.as_ref().is_err_and(is_passing) {
            tokio::time::sleep(Duration::from_secs(1)).await;
            listing = docker.call(leftover::LIST_CACHE).await;
        }
    }
    let before = leftover::cache_records(&listing?).ok_or_else(|| {
        LaunchError::Machine("cannot read Docker's list of its build cache; update Docker".into())
    })?;
    Ok(docker.ticket(Resource::CacheBeyond(before)))
}

/// Older engines refuse a listing while another is in progress, and Engine 29 while a container is removed.
fn is_passing(error: &LaunchError) -> bool {
    ["already running", "snapshot not found"].iter().any(|it| error.to_string().contains(it))
}

/// Runs a build or a pull, and again if it fails. Downloads fail by chance, so the app is blamed
/// only the second time.
async fn twice(
    docker: &Docker,
    what: &str,
    command: impl Fn() -> Command,
) -> Result<(), LaunchError> {
    let request = docker.ticket(Resource::Request);
    let mut finished = docker.run(command(), BUILD_LIMIT).await?;
    if !matches!(finished.ending, Ending::Code(0) | Ending::TimedOut(_)) {
        finished = docker.run(command(), BUILD_LIMIT).await?;
    }
    request.dismiss();
    if finished.ending.succeeded() {
        return Ok(());
    }
    // A dead daemon may have left no sign in the output, so check that it still answers.
    docker.call(&["version"]).await?;
    Err(blame::download(what, &finished))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_busy_engine_is_asked_for_its_build_cache_again() {
        let errors = [
            "a disk usage operation is already running",
            "rw layer snapshot not found for container 1f",
            "permission denied",
        ];
        assert_eq!(
            errors.map(|it| is_passing(&LaunchError::Machine(it.into()))),
            [true, true, false]
        );
    }
}
