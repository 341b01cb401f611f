//! This module handles preregistration: a manifest fixes a verifier's digests before the build.
//!
//! It reads the chain of manifests in a verifier's `preregistration/` folder, and refuses a
//! verifier that has drifted from the latest one. The builder may read a refusal, so none names a
//! hidden file.

mod freeze;
mod listing;
mod spec;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::clip;
use blindgate_contract::evidence::ENGINE;
use blindgate_contract::schemas;
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::policy::{Digests, Rules, Terms};

pub use freeze::{Amendment, freeze};
pub use listing::{Listing, STOPPING_RULES, verifier_digest};
pub use spec::{Published, publish, spec_of};

const FORMAT: u32 = 1;
const CURRENT: &str = "preregistration/manifest.json";
/// The folder of all manifests, the current one included, and of their timestamps.
const ARCHIVE: &str = "preregistration/manifests";
const MAX_NAMED: usize = 20;

/// The record of a verifier's digests and stopping rules at the time it was frozen. See
/// `preregistration/manifest.schema.yaml`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub number: usize,
    previous: Option<Digest>,
    reason: Option<String>,
    /// Whether the manifest comes into force only once its contract has merged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
    frozen_at: Timestamp,
    timestamp: Stamp,
    pub digests: Digests,
    public: BTreeMap<String, Digest>,
    pub stopping_rules: Rules,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stamp {
    Rfc3161,
    None,
}

/// A manifest that was read from a verifier's folder, with the digests of its files.
pub struct Frozen {
    pub manifest: Manifest,
    pub digest: Digest,
    /// The digest of the RFC 3161 response, if the manifest was timestamped.
    pub timestamp: Option<Digest>,
}

fn archived(root: &Path, number: usize, extension: &str) -> PathBuf {
    root.join(format!("{ARCHIVE}/{number}.{extension}"))
}

fn altered(path: &Path) -> Failure {
    Failure::Refused(format!(
        "{} is missing or has been altered. Its owner can restore it from git",
        path.display()
    ))
}

/// One line for each file in which `found` differs from `frozen`.
fn differences(frozen: &BTreeMap<String, Digest>, found: &BTreeMap<String, Digest>) -> Vec<String> {
    let names = frozen.keys().merge(found.keys()).dedup();
    let difference = |name: &String| {
        let how = match (frozen.get(name), found.get(name)) {
            (Some(_), None) => "is missing",
            (None, _) => "is not in the manifest",
            (old, new) if old != new => "has changed",
            _ => return None,
        };
        Some(format!("{} {how}", clip(name, 200)))
    };
    let mut lines = names.filter_map(difference).collect_vec();
    if lines.len() > MAX_NAMED {
        let more = lines.drain(MAX_NAMED..).count();
        lines.push(format!("... and {more} more"));
    }
    lines
}

impl Frozen {
    /// Reads the last archived manifest, and checks that each manifest names the one before.
    pub fn latest(root: &Path) -> Result<Option<Self>, Failure> {
        let mut latest: Option<Self> = None;
        for number in 1.. {
            let path = archived(root, number, "json");
            let Ok(bytes) = std::fs::read(&path) else { break };
            let manifest: Manifest = Source::read(&path)?.load(schemas::MANIFEST)?;
            if manifest.number != number || manifest.previous != latest.map(|it| it.digest) {
                return Err(altered(&archived(root, number.max(2) - 1, "json")));
            }
            let (digest, answer) = (Digest::of(bytes), archived(root, number, "tsr"));
            let mut timestamp = None;
            if manifest.timestamp == Stamp::Rfc3161 {
                // `freeze` has checked the authority's signature. Here we only check that the
                // response holds this manifest's digest.
                let imprint = digest.bytes();
                let names_it =
                    |answer: &Vec<u8>| answer.windows(imprint.len()).any(|it| it == imprint);
                let bytes = std::fs::read(&answer).ok().filter(names_it);
                timestamp = Some(Digest::of(bytes.ok_or_else(|| altered(&answer))?));
            }
            latest = Some(Self { manifest, digest, timestamp });
        }
        Ok(latest)
    }

    /// Reads the latest manifest, and checks that `manifest.json` is a copy of it. `None` if the
    /// verifier has never been frozen.
    pub fn current(root: &Path) -> Result<Option<Self>, Failure> {
        let (latest, path) = (Self::latest(root)?, root.join(CURRENT));
        match std::fs::read(&path).ok().map(Digest::of).as_ref()
            == latest.as_ref().map(|it| &it.digest)
        {
            true => Ok(latest),
            false => Err(altered(&path)),
        }
    }

    /// The refusal for a verifier that has not been frozen.
    pub fn missing(root: &Path) -> Failure {
        Failure::Refused(format!(
            "the verifier has not been frozen. Its owner can run:\n  blindgate freeze --verifier {}",
            root.display()
        ))
    }

    /// Refuses a verifier that differs from the manifest, and names no hidden file.
    pub fn check(&self, root: &Path) -> Result<(), Failure> {
        let listing = Listing::read(root).map_err(redact(root))?;
        if listing.digest(|_| true) == self.manifest.digests.bundle {
            return Ok(());
        }
        let public = differences(&self.manifest.public, &listing.public());
        let mut lines = public.iter().map(|line| format!("public/{line}")).collect_vec();
        let digests = &self.manifest.digests;
        if lines.is_empty() && listing.digest(|file| file.starts_with("public")) != digests.contract
        {
            lines.push("a file in public/ has gained or lost its executable bit".to_owned());
        }
        if listing.digest(|file| file == STOPPING_RULES) != digests.stopping_rules {
            lines.push("the stopping rules have changed".to_owned());
        }
        if lines.is_empty() || listing.digest(is_logic) != digests.logic {
            lines.push("a hidden file has changed".to_owned());
        }
        Err(Failure::Refused(format!(
            "the verifier has changed since it was frozen:\n  {}\nIts owner can undo that, or amend \
             the manifest with `blindgate freeze --reason ...`.",
            lines.join("\n  ")
        )))
    }

    pub fn terms(&self, qualification: Digest, launcher: &str) -> Terms {
        Terms {
            manifest: self.digest.clone(),
            manifest_number: self.manifest.number,
            timestamp: self.timestamp.clone(),
            digests: self.manifest.digests.clone(),
            qualification,
            engine: ENGINE.to_owned(),
            launcher: launcher.to_string(),
            request: None,
            guards: None,
            base: None,
        }
    }
}

fn is_logic(file: &Path) -> bool {
    file.starts_with("hidden") && !file.starts_with("hidden/seeds")
}

/// Returns a function for `map_err` that hides the details of an error in a hidden file. Use it
/// wherever the builder may read the error.
pub fn redact(root: &Path) -> impl Fn(BadInput) -> Failure + Copy {
    move |error| match error.path.starts_with(root.join("hidden")) {
        true => Failure::Usage(
            "a hidden file of the verifier is broken; `blindgate check` tells its owner where"
                .into(),
        ),
        false => Failure::File(error),
    }
}
