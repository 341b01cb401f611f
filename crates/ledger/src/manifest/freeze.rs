//! This module writes a verifier's next manifest, for `blindgate freeze`.
//!
//! The digests of the verifier's files and seed banks come in. Out go a numbered manifest and its
//! timestamp in `preregistration/manifests/`, and a copy as `preregistration/manifest.json`.

use std::path::Path;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::Source;
use jiff::Timestamp;

use super::{
    CURRENT, FORMAT, Frozen, Listing, Manifest, STOPPING_RULES, Stamp, altered, archived, is_logic,
};
use crate::policy::{Digests, Rules};

/// The input for a new manifest. Only the first manifest needs no `reason`.
pub struct Amendment {
    pub listing: Listing,
    pub feedback_bank: Digest,
    pub final_bank: Digest,
    pub reason: Option<String>,
    /// Whether the amendment waits until its contract has merged into the default branch.
    pub pending: bool,
}

/// Writes a new manifest if the verifier has changed. Returns the latest manifest, and whether it
/// is new. `authority` gives the RFC 3161 timestamp of a manifest's bytes.
pub async fn freeze(
    root: &Path,
    Amendment { listing, feedback_bank, final_bank, reason, pending }: Amendment,
    authority: Option<impl AsyncFnOnce(&[u8]) -> Result<Vec<u8>, String>>,
) -> Result<(Frozen, bool), Failure> {
    let digests = Digests {
        bundle: listing.digest(|_| true),
        contract: listing.digest(|file| file.starts_with("public")),
        logic: listing.digest(is_logic),
        model: listing.digest(|file| file == "hidden/model.star"),
        stopping_rules: listing.digest(|file| file == STOPPING_RULES),
        feedback_bank,
        final_bank,
    };
    let stopping_rules = Rules::parse(Source::read_optional(&root.join(STOPPING_RULES))?.as_ref())?;
    let latest = Frozen::latest(root)?;
    let current = root.join(CURRENT);
    if latest.is_none() && current.exists() {
        return Err(altered(&archived(root, 1, "json")));
    }
    let is_same = |it: &Frozen| {
        it.manifest.digests == digests
            && (it.manifest.pending || !pending)
            && (it.timestamp.is_some() || authority.is_none() || reason.is_none())
    };
    let is_new = !latest.as_ref().is_some_and(is_same);
    let number = latest.as_ref().map_or(0, |it| it.manifest.number) + usize::from(is_new);
    if is_new {
        if latest.is_some() && reason.is_none() {
            return Err(Failure::Usage(
                "the verifier has changed since it was frozen; say why with --reason".to_owned(),
            ));
        }
        if pending && latest.is_none() {
            return Err(Failure::Usage(
                "only an amendment can be pending, and this is the verifier's first freeze; leave out --pending".into(),
            ));
        }
        // An amendment that keeps the contract of a pending one is pending too. Otherwise a fix to
        // the model would force the unmerged contract on everyone.
        let still_waits =
            |it: &Frozen| it.manifest.pending && it.manifest.public == listing.public();
        let manifest = Manifest {
            pending: pending || latest.as_ref().is_some_and(still_waits),
            format: FORMAT,
            number,
            previous: latest.map(|it| it.digest),
            reason,
            frozen_at: Timestamp::now(),
            timestamp: if authority.is_some() { Stamp::Rfc3161 } else { Stamp::None },
            digests,
            public: listing.public(),
            stopping_rules,
        };
        archive(root, &manifest, authority).await?;
    }
    // Copy the manifest even if it is not new, to repair a freeze that was interrupted here.
    let bytes = std::fs::read(archived(root, number, "json"));
    files::save(&current, bytes.map_err(Failure::cannot("read the manifest"))?)
        .map_err(Failure::Broke)?;
    Ok((Frozen::current(root)?.ok_or_else(|| altered(&current))?, is_new))
}

async fn archive(
    root: &Path,
    manifest: &Manifest,
    authority: Option<impl AsyncFnOnce(&[u8]) -> Result<Vec<u8>, String>>,
) -> Result<(), Failure> {
    let text = files::json(manifest).map_err(Failure::Broke)?;
    if let Some(authority) = authority {
        let answer = authority(text.as_bytes()).await.map_err(|why| {
            Failure::Broke(format!(
                "{why}\nNothing was frozen. --no-timestamp freezes without a timestamp."
            ))
        })?;
        files::save(&archived(root, manifest.number, "tsr"), answer).map_err(Failure::Broke)?;
    }
    // A digest is of bytes, so git must leave line ends alone.
    let attributes = root.join(super::ARCHIVE).with_file_name(".gitattributes");
    if !attributes.exists() {
        files::save(&attributes, "* -text\n").map_err(Failure::Broke)?;
    }
    files::save(&archived(root, manifest.number, "json"), text).map_err(Failure::Broke)
}
