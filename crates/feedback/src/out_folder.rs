//! This module names, writes and clears the files that a run leaves in its output folder.

use std::path::Path;

use blindgate_base::files::save;
use blindgate_contract::evidence::{EVIDENCE, Evidence};

use crate::junit;

pub const ATTESTATION: &str = "attestation.sigstore.json";
pub const PUBLIC_KEY: &str = "key.pub";
/// The file in which a trial writes the entries that `known.yaml` would need for its violations.
pub const LISTING: &str = "to-list.yaml";
const JUNIT: &str = "junit.xml";

/// Removes an earlier run's files, so that its PASS cannot stand in for a run that ends without
/// evidence.
pub fn clear(out: &Path) {
    [EVIDENCE, JUNIT, ATTESTATION, "report.html", LISTING, crate::summary::FILE]
        .iter()
        .for_each(|name| _ = std::fs::remove_file(out.join(name)));
}

/// Writes the evidence and its JUnit report. `bytes` is `evidence` as it was recorded and signed.
pub fn save_evidence(out: &Path, evidence: &Evidence, bytes: &[u8]) -> Result<(), String> {
    let junit = junit::xml(evidence).and_then(|xml| save(&out.join(JUNIT), xml));
    save(&out.join(EVIDENCE), bytes).and(junit)
}
