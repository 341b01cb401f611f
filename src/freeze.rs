//! This module freezes a verifier. It loads and checks the verifier, and has a timestamp
//! authority vouch for its manifest.

use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_ledger::manifest::{self, Amendment, Frozen, Listing};
use blindgate_oracle::verifier::{FINAL_BANK, Verifier, leaks};
use blindgate_signing::Roots;

/// An RFC 3161 timestamp authority, with the trusted roots that its answer is checked against.
pub struct Authority {
    pub url: String,
    pub roots: Roots,
}

/// Freezes or amends the verifier at `root`. Returns its latest manifest, and whether that is new.
pub async fn freeze(
    root: &Path,
    (reason, pending): (Option<String>, bool),
    authority: Option<&Authority>,
) -> Result<(Frozen, bool), Failure> {
    let (listing, verifier) = (Listing::read(root)?, Verifier::load(root)?);
    leaks(&verifier)?.into_iter().try_for_each(Err)?;
    files::close_to_others(&root.join("hidden")).map_err(Failure::Broke)?;
    let (feedback_bank, final_bank) = (verifier.feedback.digest(), verifier.final_bank.digest());
    write_manifest(
        root,
        Amendment { listing, feedback_bank, final_bank, reason, pending },
        authority,
    )
    .await
}

/// Writes the next manifest of the verifier or the request at `root`, if that has changed.
pub async fn write_manifest(
    root: &Path,
    amendment: Amendment,
    authority: Option<&Authority>,
) -> Result<(Frozen, bool), Failure> {
    let stamp = authority.map(|Authority { url, roots }| {
        async move |manifest: &[u8]| blindgate_signing::timestamp(manifest, url, roots).await
    });
    manifest::freeze(root, amendment, stamp).await
}

/// Replaces every seed of the final bank that the manifest `spent` froze, and keeps the old seeds
/// in `spent-N.txt`. Returns false if they had been replaced already.
pub fn renew_final_bank(root: &Path, spent: &Frozen) -> Result<bool, Failure> {
    let (bank, path) = (Verifier::load(root)?.final_bank, root.join(FINAL_BANK));
    let old = std::fs::read(&path).map_err(Failure::cannot("read the final bank"))?;
    let kept = path.with_file_name(format!("spent-{}.txt", spent.manifest.number));
    // An earlier freeze drew new seeds, but stopped before it wrote a manifest.
    if kept.exists() && bank.digest() != spent.manifest.digests.final_bank {
        return Ok(false);
    }
    let mut text = String::new();
    for _ in bank.seeds() {
        text += &(blindgate_base::random::hex(16).map_err(Failure::Broke)? + "\n");
    }
    files::save_private(&kept, old)
        .and_then(|()| files::save_private(&path, text))
        .map_err(Failure::Broke)?;
    Ok(true)
}
