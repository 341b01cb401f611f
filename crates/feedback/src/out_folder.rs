//! The files that a run leaves in its output folder.

use std::path::Path;

use blindgate_base::files::save;
use blindgate_contract::evidence::{EVIDENCE, Evidence};

use crate::junit;

pub const ATTESTATION: &str = "attestation.sigstore.json";
pub const PUBLIC_KEY: &str = "key.pub";
/// Of a trial: what `known.yaml` would need to list its violations.
pub const LISTING: &str = "to-list.yaml";
const JUNIT: &str = "junit.xml";

/// An earlier run's PASS must not stand in for a run that ends without evidence.
pub fn clear(out: &Path) {
    [EVIDENCE, JUNIT, ATTESTATION, "report.html", LISTING, crate::summary::FILE]
        .iter()
        .for_each(|name| _ = std::fs::remove_file(out.join(name)));
}

/// `bytes` is `evidence` as it was recorded, and as it is signed.
pub fn save_evidence(out: &Path, evidence: &Evidence, bytes: &[u8]) -> Result<(), String> {
    let junit = junit::xml(evidence).and_then(|xml| save(&out.join(JUNIT), xml));
    save(&out.join(EVIDENCE), bytes).and(junit)
}
