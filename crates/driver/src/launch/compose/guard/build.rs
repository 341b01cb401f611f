//! This module is the allow-list of a service's `build` section.

use serde_json::Value;

use super::allow;
use super::place::{Object, Place, Refusal};
use crate::launch::compose::files::{escape_path, unescape};

const KEPT: &[&str] = &["dockerfile_inline", "target", "args", "labels", "no_cache", "pull"];
const REWRITTEN: &[&str] = &["context", "dockerfile", "additional_contexts", "network"];
const DROPPED: &[&str] = &["tags", "cache_from", "shm_size"];

pub fn section(place: &Place) -> Result<Object, Refusal> {
    let mut build = place.select(KEPT, &[REWRITTEN, DROPPED].concat())?;
    allow::labels(&place.at("labels"))?;
    place.at("network").one_of(&["default", "none"])?;
    if place.at("network").text() == "none" {
        build.insert("network".into(), "none".into());
    }
    // `BUILDKIT_*` arguments configure the builder, and we set one of them to keep builds out of
    // each other's caches.
    if let Some(Value::Object(args)) = build.get_mut("args") {
        args.retain(|name, _| !name.starts_with("BUILDKIT_"));
    }

    let context = folder(&place.at("context"))?;
    build.insert("context".into(), escape_path(&context).into());
    if !build.contains_key("dockerfile_inline") {
        let key = place.at("dockerfile");
        let name = if key.is_set() { unescape(key.text()) } else { "Dockerfile".into() };
        let mut file = key.confine(&context.join(&name))?;
        if name == "Dockerfile" && !file.exists() {
            file = key.confine(&context.join("dockerfile"))?;
        }
        key.require(file.is_file(), "names a file that the app does not have; add it")?;
        key.confine(&file.with_added_extension("dockerignore"))?;
        build.insert("dockerfile".into(), escape_path(&file).into());
    }

    let mut contexts = Object::new();
    for (name, context) in place.at("additional_contexts").entries() {
        context.require(!name.contains('$'), "has a `$` in its name; rename it")?;
        let source = match context.text() {
            service if service.starts_with("service:") => service.into(),
            _ => escape_path(&folder(&context)?),
        };
        contexts.insert(name.into(), source.into());
    }
    if !contexts.is_empty() {
        build.insert("additional_contexts".into(), contexts.into());
    }

    // Buildx evaluates these as templates, on the host, with functions that can read its files.
    for (key, value) in build.iter().filter(|(key, _)| *key != "dockerfile_inline") {
        let text = value.to_string();
        let template = text.contains("${") || text.contains("%{");
        place
            .at(key)
            .require(!template, "may not contain `${` or `%{` once resolved; remove it")?;
    }
    Ok(build)
}

/// The folder of a build context. Docker's client reads its `.dockerignore`, so that file must not
/// lead out of the app either.
fn folder(place: &Place) -> Result<std::path::PathBuf, Refusal> {
    let folder = place.path()?;
    place.confine(&folder.join(".dockerignore"))?;
    place.require(folder.is_dir(), "names a folder that the app does not have; add it")?;
    Ok(folder)
}
