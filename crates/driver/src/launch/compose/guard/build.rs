//! This module is the allow-list of a service's `build` section.

use serde_json::Value;

use super::allow;
use super::place::{Object, Place, Refusal};
use crate::launch::compose::files::{escape_path, unescape};

const KEPT: &[&str] = &["dockerfile_inline", "target", "args", "labels", "no_cache", "pull"];
const REWRITTEN: &[&str] = &["context", "dockerfile", "additional_contexts", "network", "secrets"];
const DROPPED: &[&str] = &["tags", "cache_from", "shm_size"];

/// `secrets` is the top-level key of that name.
pub fn section(place: &Place, secrets: &Place) -> Result<Object, Refusal> {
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

    let used = place
        .at("secrets")
        .items()
        .map(|it| secret(&it, secrets))
        .collect::<Result<Vec<_>, _>>()?;
    if !used.is_empty() {
        build.insert("secrets".into(), used.into());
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

/// A secret that a build mounts. Buildx gets its name and path in one text with commas, which it also
/// evaluates as a template, so neither may hold a sign that means something there.
fn secret(used: &Place, secrets: &Place) -> Result<Value, Refusal> {
    let keys = used.select(&["source", "target"], &["uid", "gid", "mode"])?;
    let (source, file) = (used.at("source"), secrets.at(used.at("source").text()).at("file"));
    source.require(file.is_set(), "must name a secret that comes from a file; give it one")?;
    let is_plain = |text: &str| !text.contains(|it: char| it.is_control() || ",\"$%=".contains(it));
    let why = "may not contain a comma, a quote, `$`, `%` or `=`; rename it";
    used.at("target").require(is_plain(used.at("target").text()), why)?;
    let path = file.path()?;
    file.require(path.is_file(), "must be a file; correct it")?;
    file.require(is_plain(&path.to_string_lossy()), why)?;
    Ok(keys.into())
}

/// The folder of a build context. Docker's client reads its `.dockerignore`, so that file must not
/// lead out of the app either.
fn folder(place: &Place) -> Result<std::path::PathBuf, Refusal> {
    let folder = place.path()?;
    place.confine(&folder.join(".dockerignore"))?;
    place.require(folder.is_dir(), "names a folder that the app does not have; add it")?;
    Ok(folder)
}
