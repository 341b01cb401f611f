//! This module writes the Compose file that is started.
//!
//! The accepted deployment comes in. The file that goes out has our image tags, internal networks,
//! fresh copies of all binds, and the sidecar.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::files::{self, escape_path, unescape};
use super::guard::{Deployment, Service};
use super::images::builder_of;
use super::sidecar::{self, Image, Settings, Target};
use crate::app::Entrance;
use crate::launch::janitor::make_folder;
use crate::launch::{self, LaunchError, Spec};

/// The name of an empty folder beside the mounted copies. The sidecar mounts it, so that the start
/// fails if the daemon cannot see the copies.
pub const WITNESS: &str = "witness";

/// The settings of one start, from which [`Self::apply`] writes its Compose file.
pub struct Wiring<'a> {
    pub spec: &'a Spec,
    /// The Compose project's name. It is random, so names made from it cannot clash with the app's.
    pub project: &'a str,
    pub tags: &'a BTreeMap<String, String>,
    pub image: &'a Image,
    pub token: &'a str,
}

/// The Compose file for one start, with the names and ports that were chosen in it.
pub struct Wired {
    pub file: Value,
    /// The name of the sidecar's service.
    pub sidecar: String,
    /// For the new name of each database's service, its own, which the relay has taken.
    pub renamed: BTreeMap<String, String>,
    /// The sidecar's port for each service of the contract.
    pub ports: BTreeMap<launch::Service, u16>,
    /// The databases that a service `depends_on` with no health check: each one's name in the file, and
    /// the sidecar's port for it.
    pub awaited: Vec<(String, u16)>,
    /// How a further container reaches the first HTTP service.
    pub entrance: Option<Entrance>,
}

impl Wiring<'_> {
    /// Writes the Compose file. Also makes the folder `binds`, with a fresh copy of all that is
    /// mounted from the app.
    pub fn apply(&self, mut deployment: Deployment, binds: &Path) -> Result<Wired, LaunchError> {
        let [sidecar, outside] =
            ["sidecar", "outside"].map(|role| format!("{}-{role}", self.project));
        self.use_our_images(&mut deployment)?;
        let witness = copy_binds(&mut deployment, binds)
            .map_err(LaunchError::cannot("copy the files that the app's containers mount"))?;
        let Deployment { mut services, mounts, .. } = deployment;

        let entrance = self.spec.services.first().and_then(|first| {
            let host = network_owner(&services, &first.name).ok()?;
            let network = services[&host].networks.keys().next()?;
            Some(Entrance {
                url: format!("http://{host}:{}", first.port),
                network: Some(format!("{}_{network}", self.project)),
            })
        });
        let mut ours = Service::default();
        let mut settings = Settings::new(self.token, &outside);
        let mut ports = BTreeMap::new();
        let mut relayed = Vec::new();
        for (index, named) in self.spec.named().enumerate() {
            let owner = network_owner(&services, &named.name)?;
            let target = Target { host: format!("{}-{index}", self.project), port: named.port };
            let networks = &mut services.entry(owner).or_default().networks;
            networks.values_mut().for_each(|aliases| aliases.push(target.host.clone()));
            // One network is enough to get in.
            networks.keys().take(1).for_each(|it| _ = ours.networks.entry(it.clone()).or_default());
            if let Some(database) = self.spec.relayed(&named.name) {
                relayed.push((named.name.clone(), networks.keys().cloned().collect::<Vec<_>>()));
                settings.relayed.push((database, target.clone()));
            }
            ports.insert(named.clone(), settings.forward(target));
        }
        let mut renamed = BTreeMap::new();
        for (index, (name, networks)) in relayed.into_iter().enumerate() {
            // The relay must be wherever the database is, under each name that an app usually has for it.
            let (service, new) = (&services[&name], format!("{}-database-{index}", self.project));
            let others =
                service.container_name.as_deref().into_iter().chain(service.text("hostname"));
            let others = others.filter(|it| !services.contains_key(*it)).map(str::to_owned);
            for host in [name.clone()].into_iter().chain(others).collect::<Vec<_>>() {
                take_name(&mut services, &host, &new, &sidecar);
                networks
                    .iter()
                    .for_each(|it| ours.networks.entry(it.clone()).or_default().push(host.clone()));
            }
            renamed.insert(new, name);
        }

        settings.stand_ins = self.spec.stand_ins.clone();
        for (index, name) in self.spec.stand_ins.keys().enumerate() {
            // The app may have a mock of its own under this name, for its developers.
            take_name(&mut services, name, &format!("{}-mock-{index}", self.project), &sidecar);
            for network in services.values().flat_map(|it| it.networks.keys()) {
                ours.networks.entry(network.clone()).or_default().push(name.clone());
            }
        }

        let used: BTreeSet<_> = services.values().flat_map(|it| it.networks.keys()).collect();
        // Without an address on the bridge, the host is out of the containers' reach as well.
        let closed = json!({"driver": "bridge", "internal": true,
            "driver_opts": {"com.docker.network.bridge.inhibit_ipv4": "true"}});
        let mut networks: Map<_, _> =
            used.into_iter().map(|it| (it.clone(), closed.clone())).collect();
        networks.insert(outside.clone(), json!({"driver": "bridge"}));
        ours.networks.insert(outside.clone(), vec![outside]);
        ours.keys = sidecar::service(self.image, &settings);
        // A daemon that cannot see a source mounts an empty folder. This mount makes it fail
        // instead.
        if let Some(witness) = witness {
            let mount = json!({"type": "bind", "source": escape_path(&witness), "target": "/witness",
                "read_only": true, "bind": {"create_host_path": false}});
            ours.keys.insert("volumes".into(), json!([mount]));
        }
        services.insert(sidecar.clone(), ours);

        let awaited = self.spec.databases.iter().filter_map(|(database, _)| {
            let new = renamed.iter().find(|(_, own)| **own == database.name);
            let name = new.map_or(&database.name, |(new, _)| new);
            let mut needs = services.values().filter_map(|it| it.keys.get("depends_on"));
            let is_awaited = needs.any(|it| it[name]["condition"] == "service_started");
            is_awaited.then(|| (name.clone(), ports[database]))
        });
        let awaited = awaited.collect();
        let services: Map<_, _> =
            services.into_iter().map(|(name, it)| (name, entry(it))).collect();
        let file = json!({"services": services, "networks": networks, "volumes": mounts.volumes,
            "secrets": mounts.secrets, "configs": mounts.configs});
        Ok(Wired { file, sidecar, renamed, ports, awaited, entrance })
    }

    fn use_our_images(&self, deployment: &mut Deployment) -> Result<(), LaunchError> {
        let mut tags = Vec::new();
        for name in deployment.services.keys() {
            let unbuilt = || {
                LaunchError::app(format!(
                    "service `{name}` has a `build` only under some variables; give it one always"
                ))
            };
            let tag = |builder| self.tags.get(builder).ok_or_else(unbuilt);
            tags.push(builder_of(deployment, name).map(tag).transpose()?);
        }
        for (service, tag) in deployment.services.values_mut().zip(tags) {
            // A pull at this point could carry a variable out in an image's name.
            service.keys.insert("pull_policy".into(), "never".into());
            if let Some(tag) = tag {
                service.keys.insert("image".into(), tag.as_str().into());
            }
        }
        Ok(())
    }
}

/// The service on whose networks `name` can be reached: itself, unless it borrows another's.
pub fn network_owner(
    services: &BTreeMap<String, Service>,
    name: &str,
) -> Result<String, LaunchError> {
    let mut owner = name;
    for _ in 0..=services.len() {
        let service = services.get(owner).ok_or_else(|| LaunchError::no_such_service(owner))?;
        match service.text("network_mode").map(|mode| mode.strip_prefix("service:")) {
            None => return Ok(owner.into()),
            Some(Some(next)) => owner = next,
            Some(None) => break,
        }
    }
    Err(LaunchError::app(format!("service `{name}` has no network; remove its `network_mode`")))
}

/// Frees the host name `name` for the sidecar, so that no service answers to it. Compose always
/// makes a service's name a host name, so a service of that name is renamed.
fn take_name(services: &mut BTreeMap<String, Service>, name: &str, renamed: &str, sidecar: &str) {
    if let Some(database) = services.remove(name) {
        services.insert(renamed.into(), database);
    }
    for (own_name, service) in services {
        for aliases in service.networks.values_mut() {
            aliases.retain(|alias| !alias.eq_ignore_ascii_case(name));
        }
        if service.text("hostname").is_some_and(|host| host.eq_ignore_ascii_case(name)) {
            service.keys.remove("hostname");
        }
        if service.text("network_mode") == Some(&format!("service:{name}")) {
            service.keys.insert("network_mode".into(), format!("service:{renamed}").into());
        }
        if let Some(Value::Array(links)) = service.keys.get_mut("links") {
            let relink = |link: &str| {
                let (to, alias) = link.split_once(':').unwrap_or((link, link));
                let to = if to == name { renamed } else { to };
                (!alias.eq_ignore_ascii_case(name)).then(|| format!("{to}:{alias}").into())
            };
            *links = links.iter().filter_map(Value::as_str).filter_map(relink).collect();
        }
        if let Value::Object(needs) = service.keys.entry("depends_on").or_insert(json!({})) {
            if let Some(condition) = needs.remove(name) {
                needs.insert(renamed.into(), condition);
            }
            // Whoever waited for the database must find its name, which is now the sidecar's.
            if own_name != renamed {
                needs.insert(sidecar.into(), json!({"condition": "service_started"}));
            }
        }
    }
}

/// Points each mount at its own copy of its source. So every start is fresh, and no container can
/// swap a source that lies below its own mount for a link before Docker resolves it.
///
/// Returns the [`WITNESS`], if anything is mounted.
fn copy_binds(deployment: &mut Deployment, binds: &Path) -> io::Result<Option<PathBuf>> {
    make_folder(binds, 0o700)?;
    let Deployment { services, mounts, .. } = deployment;
    let lists = services.values_mut().filter_map(|it| it.keys.get_mut("volumes")?.as_array_mut());
    let bound = lists.flatten().filter(|mount| mount["type"] == "bind");
    let files = mounts.secrets.values_mut().chain(mounts.configs.values_mut());
    let sources = bound
        .filter_map(|it| it.get_mut("source"))
        .chain(files.filter_map(|it| it.get_mut("file")));
    let mut copies = BTreeMap::new();
    for source in sources {
        let original = PathBuf::from(unescape(source.as_str().unwrap_or_default()));
        let next = copies.len();
        let index = *copies.entry(original.clone()).or_insert(next);
        let copy = binds.join(index.to_string());
        if index == next && original.exists() {
            files::copy(&original, &copy)?;
        } else if index == next {
            make_folder(&copy, 0o777)?;
        }
        *source = escape_path(&copy).into();
    }
    let witness = binds.join(WITNESS);
    make_folder(&witness, 0o755)?;
    Ok((!copies.is_empty()).then_some(witness))
}

fn entry(service: Service) -> Value {
    let mut entry = Value::from(service.keys);
    for (network, aliases) in service.networks {
        let mut seen = BTreeSet::new();
        let aliases: Vec<_> = aliases.iter().filter(|alias| seen.insert(*alias)).collect();
        entry["networks"][network] = json!({"aliases": aliases});
    }
    entry
}
