//! This module is the allow-list of a Compose file's services and networks.
//!
//! Compose's resolved JSON comes in, and a [`Deployment`] or a refusal comes out. A key is passed
//! on only if this module or a sibling names it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::mounts::{self, Mounts};
use super::place::{Object, Place, Refusal};
use super::{build, limits};

const MAX_SERVICES: usize = 32;
/// Each network takes one of the few address ranges that the daemon has.
const MAX_NETWORKS: usize = 8;

#[rustfmt::skip]
const KEPT: &[&str] = &[
    "command", "entrypoint", "environment", "depends_on", "healthcheck", "links", "user",
    "group_add", "working_dir", "hostname", "domainname", "init", "tty", "stdin_open", "read_only",
    "stop_signal", "tmpfs", "platform", "labels", "image", "secrets", "configs",
];
#[rustfmt::skip]
const REWRITTEN: &[&str] = &[
    "build", "volumes", "networks", "network_mode", "container_name", "cap_add", "cap_drop",
    "security_opt", "logging", "restart", "deploy", "scale", "cpus", "mem_limit", "pids_limit",
    "shm_size", "ulimits",
];
#[rustfmt::skip]
const DROPPED: &[&str] = &[
    "ports", "expose", "develop", "profiles", "attach", "pull_policy", "dns", "dns_opt",
    "dns_search", "extra_hosts", "stop_grace_period", "mem_reservation", "mem_swappiness",
    "memswap_limit", "cpu_shares",
];
/// Docker's default set, without `NET_RAW` and `MKNOD`.
#[rustfmt::skip]
const CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE",
    "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
];

/// The accepted parts of the app's Compose files. Strings are escaped for Compose, with `$`
/// doubled.
pub struct Deployment {
    pub services: BTreeMap<String, Service>,
    pub mounts: Mounts,
    /// The variables that the files use, and that nothing sets.
    pub unset: Vec<String>,
}

/// The accepted parts of one Compose service.
#[derive(Default)]
pub struct Service {
    /// The service's keys, except for `build` and `networks`.
    pub keys: Object,
    pub build: Option<Object>,
    /// The service's aliases on each of its networks. Empty if `keys` has a `network_mode`.
    pub networks: BTreeMap<String, Vec<String>>,
    /// Its `container_name`, which is also among those aliases.
    pub container_name: Option<String>,
    /// The ports inside the container that its `ports` and `expose` name. None is published.
    pub ports: Vec<u16>,
}

impl Service {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.keys.get(key)?.as_str()
    }
}

pub fn deployment(top: &Place) -> Result<Deployment, Refusal> {
    top.select(&[], &["name", "version", "services", "networks", "volumes", "secrets", "configs"])?;
    for (_, network) in top.at("networks").entries() {
        network.select(&[], &["name", "driver", "internal", "attachable", "labels"])?;
        network.at("driver").one_of(&["bridge"])?;
    }
    let mounts = mounts::declared(top)?;
    let listed = top.at("services");
    let mut services = BTreeMap::new();
    for (name, place) in listed.entries() {
        place.require(is_name(name), "needs a name of letters, digits, `_`, `.` and `-`")?;
        services.insert(name.to_owned(), service(&place, &top.at("secrets"))?);
    }
    listed.require(services.len() <= MAX_SERVICES, &format!("use at most {MAX_SERVICES}"))?;
    let networks: BTreeSet<_> = services.values().flat_map(|it| it.networks.keys()).collect();
    let why = format!("use at most {MAX_NETWORKS}");
    top.at("networks").require(networks.len() <= MAX_NETWORKS, &why)?;
    Ok(Deployment { services, mounts, unset: Vec::new() })
}

fn service(place: &Place, secrets: &Place) -> Result<Service, Refusal> {
    let mut keys = place.select(KEPT, &[REWRITTEN, DROPPED].concat())?;
    let (platform, image) = (place.at("platform"), place.at("image"));
    let linux = !platform.is_set() || platform.text().starts_with("linux");
    platform.require(linux, "must be linux; change or remove it")?;
    image.require(!image.text().starts_with('-'), "is not the name of an image; correct it")?;
    labels(&place.at("labels"))?;
    privileges(place, &mut keys)?;
    limits::apply(place, &mut keys)?;
    keys.insert("volumes".into(), mounts::of_service(&place.at("volumes"))?);
    let networks = networks(place, &mut keys)?;
    let build = place.at("build");
    let build = build.is_set().then(|| build::section(&build, secrets)).transpose()?;
    let (published, exposed) = (place.at("ports"), place.at("expose"));
    let ports = published.items().map(|it| it.at("target")).chain(exposed.items());
    Ok(Service {
        keys,
        build,
        networks,
        container_name: place.at("container_name").value.as_str().map(str::to_owned),
        ports: ports.filter_map(|it| Some(it.number()? as u16)).collect(),
    })
}

/// Refuses Docker's own labels. Compose finds its containers by label, and so does our clean-up.
pub fn labels(labels: &Place) -> Result<(), Refusal> {
    labels.entries().try_for_each(|(name, label)| {
        label.require(!name.starts_with("com.docker."), "is Docker's own label; remove it")
    })
}

fn privileges(place: &Place, keys: &mut Object) -> Result<(), Refusal> {
    for capability in place.at("cap_add").items() {
        let name = capability.text().to_uppercase();
        let allowed = CAPABILITIES.contains(&name.strip_prefix("CAP_").unwrap_or(&name));
        capability.require(
            allowed,
            "is a capability that blindgate does not grant to the app's containers; remove it",
        )?;
        keys.insert("cap_add".into(), place.at("cap_add").copy()?);
    }
    for option in place.at("security_opt").items() {
        option.one_of(&[
            "no-new-privileges",
            "no-new-privileges:true",
            "no-new-privileges=true",
        ])?;
    }
    let mut dropped = BTreeSet::from(["MKNOD", "NET_RAW"]);
    dropped.extend(place.at("cap_drop").items().map(|capability| capability.text()));
    keys.insert("cap_drop".into(), json!(dropped));
    keys.insert("security_opt".into(), json!(["no-new-privileges:true"]));
    Ok(())
}

fn networks(place: &Place, keys: &mut Object) -> Result<BTreeMap<String, Vec<String>>, Refusal> {
    let mut networks = BTreeMap::new();
    let mode = place.at("network_mode");
    if mode.text() == "none" || mode.text().starts_with("service:") {
        keys.insert("network_mode".into(), mode.copy()?);
        return Ok(networks);
    }
    let bridge = matches!(mode.text(), "" | "bridge" | "default");
    mode.require(bridge, "may only be bridge, none or service:NAME; change or remove it")?;
    for (name, network) in place.at("networks").entries() {
        network.require(is_name(name), "needs a name of letters, digits, `_`, `.` and `-`")?;
        network.select(&[], &["aliases", "priority", "gw_priority"])?;
        let aliases = network.at("aliases").items().map(|alias| alias.text().into()).collect();
        networks.insert(name.to_owned(), aliases);
    }
    if networks.is_empty() {
        networks.insert("default".into(), Vec::new());
    }
    // The name would clash between runs, but apps also use it as a host name.
    if let Some(name) = place.at("container_name").value.as_str() {
        networks.values_mut().for_each(|aliases| aliases.push(name.into()));
    }
    // Older engines pass a look-up from an internal network on to the host's resolver, which is a
    // way out. Nothing answers at this address, so unknown names fail, after the shortest wait.
    keys.insert("dns".into(), json!(["127.0.0.1"]));
    keys.insert("dns_search".into(), json!(["."]));
    keys.insert("dns_opt".into(), json!(["timeout:1"]));
    Ok(networks)
}

pub fn is_name(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}
