//! Writes a manifest.

use std::path::Path;

use jiff::Timestamp;

use super::{CURRENT, FORMAT, Frozen, Manifest, Stamp, altered, archived, is_logic};
use crate::bundle::{Bundle, FINAL_BANK, Listing, STOPPING_RULES};
use crate::failure::Failure;
use crate::protocol::{Digests, Rules};
use crate::report;
use crate::signing::{self, Roots};
use crate::source::Source;

/// Who vouches for the time.
pub struct Authority {
    pub url: String,
    pub roots: Roots,
}

fn digests(bundle: &Bundle, listing: &Listing) -> Digests {
    Digests {
        bundle: listing.digest(|_| true),
        contract: listing.digest(|file| file.starts_with("public")),
        logic: listing.digest(is_logic),
        model: listing.digest(|file| file == "hidden/model.star"),
        stopping_rules: listing.digest(|file| file == STOPPING_RULES),
        feedback_bank: bundle.feedback.digest(),
        final_bank: bundle.final_bank.digest(),
    }
}

/// Returns the manifest now in force, and whether it is new.
pub async fn freeze(
    root: &Path,
    (reason, pending): (Option<String>, bool),
    authority: Option<&Authority>,
) -> Result<(Frozen, bool), Failure> {
    let (listing, bundle) = (Listing::read(root)?, Bundle::load(root)?);
    crate::bundle::leaks(&bundle)?.into_iter().try_for_each(Err)?;
    let stopping_rules = Rules::parse(Source::read_optional(&root.join(STOPPING_RULES))?.as_ref())?;
    let (digests, latest) = (digests(&bundle, &listing), Frozen::latest(root)?);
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
                "only an amendment can be pending; leave out --pending".into(),
            ));
        }
        // Mending the model of a pending contract must not force that contract on everyone.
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
    // Also when nothing is new: that mends a freeze that was cut short here.
    let bytes = std::fs::read(archived(root, number, "json"));
    report::save(&current, bytes.map_err(Failure::cannot("read the manifest"))?)
        .map_err(Failure::Broke)?;
    Ok((Frozen::current(root)?.ok_or_else(|| altered(&current))?, is_new))
}

async fn archive(
    root: &Path,
    manifest: &Manifest,
    authority: Option<&Authority>,
) -> Result<(), Failure> {
    let text = report::json(manifest).map_err(Failure::Broke)?;
    if let Some(Authority { url, roots }) = authority {
        let answer = signing::timestamp(text.as_bytes(), url, roots).await.map_err(|why| {
            Failure::Broke(format!(
                "{why}\nNothing was frozen. --no-timestamp freezes without one."
            ))
        })?;
        report::save(&archived(root, manifest.number, "tsr"), answer).map_err(Failure::Broke)?;
    }
    // A digest is of bytes, so git must leave line ends alone.
    let attributes = root.join(super::ARCHIVE).with_file_name(".gitattributes");
    if !attributes.exists() {
        report::save(&attributes, "* -text\n").map_err(Failure::Broke)?;
    }
    report::save(&archived(root, manifest.number, "json"), text).map_err(Failure::Broke)
}

/// Replaces every seed of the final bank, which is `spent`, and says whether it had to.
/// The old file stays beside it.
pub fn renew_final_bank(root: &Path, spent: &Frozen) -> Result<bool, Failure> {
    let (bank, path) = (Bundle::load(root)?.final_bank, root.join(FINAL_BANK));
    let old = std::fs::read(&path).map_err(Failure::cannot("read the final bank"))?;
    let kept = path.with_file_name(format!("spent-{}.txt", spent.manifest.number));
    // An earlier freeze drew them, and got no further.
    if kept.exists() && bank.digest() != spent.manifest.digests.final_bank {
        return Ok(false);
    }
    let mut text = String::new();
    for _ in bank.seeds() {
        text += &(crate::random::hex(16).map_err(Failure::Broke)? + "\n");
    }
    report::save(&kept, old).and_then(|()| report::save(&path, text)).map_err(Failure::Broke)?;
    Ok(true)
}
