//! This module is the allow-list of volumes, binds, secrets and configs.

use serde_json::{Value, json};

use super::allow::is_name;
use super::place::{Object, Place, Refusal};
use crate::launch::compose::files::escape_path;

/// Many files mount these to give a container the machine's time zone. They are left out, so it has UTC.
const TIME_ZONE: [&str; 2] = ["/etc/localtime", "/etc/timezone"];

/// The accepted top-level `volumes`, `secrets` and `configs`. Their `name` keys are removed, so
/// Compose names them after the run.
pub struct Mounts {
    pub volumes: Object,
    pub secrets: Object,
    pub configs: Object,
}

pub fn declared(top: &Place) -> Result<Mounts, Refusal> {
    let volume = |volume: &Place| {
        volume.at("driver").one_of(&["local"])?;
        volume.select(&[], &["name", "driver", "labels"])
    };
    Ok(Mounts {
        volumes: section(&top.at("volumes"), volume)?,
        secrets: section(&top.at("secrets"), file)?,
        configs: section(&top.at("configs"), file)?,
    })
}

fn section(
    place: &Place,
    accept: impl Fn(&Place) -> Result<Object, Refusal>,
) -> Result<Object, Refusal> {
    let entry = |(name, place): (&str, Place)| {
        place.require(is_name(name), "needs a name of letters, digits, `_`, `.` and `-`")?;
        Ok((name.to_owned(), accept(&place)?.into()))
    };
    place.entries().map(entry).collect()
}

/// Checks a secret or a config. One that comes from a file is a bind mount, and is confined like
/// one.
fn file(place: &Place) -> Result<Object, Refusal> {
    let mut keys = place.select(&["content"], &["name", "file", "labels"])?;
    let file = place.at("file");
    if file.is_set() {
        let path = file.path()?;
        file.require(path.exists(), "names a file that the app does not have; add it")?;
        keys.insert("file".into(), escape_path(&path).into());
    }
    Ok(keys)
}

/// A service's `volumes`, with the real path as each bind's source.
pub fn of_service(list: &Place) -> Result<Value, Refusal> {
    let wanted = list.items().filter(|it| !TIME_ZONE.contains(&it.at("source").text()));
    wanted.map(|place| mount(&place).map(Value::from)).collect()
}

fn mount(place: &Place) -> Result<Object, Refusal> {
    let kind = place.at("type");
    kind.one_of(&["bind", "volume", "tmpfs"])?;
    let kept = ["type", "source", "target", "read_only"];
    let mut keys = place.select(&kept, &["consistency", "bind", "volume", "tmpfs"])?;
    let options = place.at(kind.text());
    let options = match kind.text() {
        "bind" => {
            keys.insert("source".into(), json!(escape_path(&place.at("source").path()?)));
            // Relabelling touches only the copy that is mounted.
            options.at("propagation").one_of(&["rprivate", "private", "rslave", "slave"])?;
            // Nothing is ever mounted below that copy, so there is nothing to propagate or to recurse into.
            options.select(&["selinux"], &["create_host_path", "propagation", "recursive"])?
        }
        // The daemon keeps a `subpath` inside its volume.
        "volume" => options.select(&["nocopy", "subpath"], &["labels"])?,
        _ => options.select(&["size", "mode"], &[])?,
    };
    if !options.is_empty() {
        keys.insert(kind.text().into(), options.into());
    }
    Ok(keys)
}
