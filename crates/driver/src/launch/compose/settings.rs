//! Takes a service's [`ServiceSettings`] from the accepted parts of the app's Compose files.

use std::collections::BTreeMap;
use std::io::Read;

use itertools::Itertools;
use serde_json::Value;

use super::dockerfile::Dockerfile;
use super::files::unescape;
use super::guard::{Deployment, Service};
use crate::launch::ServiceSettings;

const MAX_SECRET_BYTES: u64 = 4096;

pub fn of_all(deployment: &Deployment) -> BTreeMap<String, ServiceSettings> {
    deployment.services.iter().map(|(name, it)| (name.clone(), of(it, deployment))).collect()
}

fn of(service: &Service, deployment: &Deployment) -> ServiceSettings {
    let key = |name: &str| service.keys.get(name).unwrap_or(&Value::Null);
    let words = |lists: &[&Value]| {
        let all = lists
            .iter()
            .flat_map(|it| it.as_array().map_or(std::slice::from_ref(*it), Vec::as_slice));
        all.filter_map(Value::as_str).map(unescape).join(" ")
    };
    let mut environment = BTreeMap::new();
    for (name, value) in key("environment").as_object().into_iter().flatten() {
        let value = words(&[value]);
        // The official images read `NAME_FILE` as the path of a secret that holds `NAME`.
        let secret = name
            .strip_suffix("_FILE")
            .and_then(|it| Some((it.to_owned(), secret(key("secrets"), &value, deployment)?)));
        environment.extend(secret.into_iter().chain([(name.clone(), value)]));
    }
    let dockerfile = service.build.as_ref().map(Dockerfile::of);
    ServiceSettings {
        is_built: dockerfile.is_some(),
        command: words(&[key("entrypoint"), key("command")]),
        health_check: words(&[&key("healthcheck")["test"]]),
        environment,
        ports: service
            .ports
            .iter()
            .chain(dockerfile.iter().flat_map(|it| &it.exposed))
            .copied()
            .unique()
            .collect(),
        images: dockerfile.map_or_else(|| vec![words(&[key("image")])], |it| it.images),
        is_offline: service.text("network_mode") == Some("none"),
    }
}

/// The text of the one of a service's `secrets` that is mounted at `path`.
fn secret(secrets: &Value, path: &str, deployment: &Deployment) -> Option<String> {
    let is_there = |it: &&Value| {
        let target = it["target"].as_str().or(it["source"].as_str());
        target.is_some_and(|it| std::path::Path::new("/run/secrets").join(it).as_os_str() == path)
    };
    let name = secrets.as_array()?.iter().find(is_there)?["source"].as_str()?;
    let file =
        std::fs::File::open(unescape(deployment.mounts.secrets.get(name)?["file"].as_str()?))
            .ok()?;
    let mut text = String::new();
    file.take(MAX_SECRET_BYTES).read_to_string(&mut text).ok()?;
    Some(text.trim_end_matches('\n').to_owned())
}
