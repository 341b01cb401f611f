//! This module names, writes and clears the files that a run leaves in its output folder.

use std::path::Path;

use blindgate_base::files::save;
use blindgate_contract::evidence::{EVIDENCE, Evidence};
use blindgate_ledger::policy::Round;

use crate::{html, junit};

pub const ATTESTATION: &str = "attestation.sigstore.json";
pub const PUBLIC_KEY: &str = "key.pub";
/// The file in which a trial writes the entries that `known.yaml` would need for its violations.
pub const LISTING: &str = "to-list.yaml";
/// The file in which a trial writes what the app and the hidden tests printed.
pub const APP_LOG: &str = "app.log";
/// The file in which `qualify` writes its result, which names the defects.
pub const QUALIFICATION: &str = "qualification.json";
pub const REPORT: &str = "report.html";
const JUNIT: &str = "junit.xml";

/// Removes an earlier run's files, so that its PASS cannot stand in for a run that ends without
/// evidence.
pub fn clear(out: &Path) {
    [EVIDENCE, JUNIT, ATTESTATION, REPORT, LISTING, crate::summary::FILE]
        .iter()
        .for_each(|name| _ = std::fs::remove_file(out.join(name)));
}

/// Removes what the owner's commands have left in a folder that now goes to a builder. A file of the
/// user's may have such a name too, so each is known by its content.
pub fn clear_hidden(out: &Path) {
    for path in out.read_dir().into_iter().flatten().flatten().map(|it| it.path()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mark = match &*name {
            APP_LOG => "==> ",
            QUALIFICATION => "\"self_checks\"",
            _ if name.starts_with("shard-") => "\"self_checks\"",
            _ => continue,
        };
        if std::fs::read_to_string(&path).is_ok_and(|text| text.contains(mark)) {
            _ = std::fs::remove_file(&path);
        }
    }
}

/// Writes the evidence and its JUnit report. `bytes` is `evidence` as it was recorded and signed.
pub fn save_evidence(out: &Path, evidence: &Evidence, bytes: &[u8]) -> Result<(), String> {
    let junit = junit::xml(evidence).and_then(|xml| save(&out.join(JUNIT), xml));
    save(&out.join(EVIDENCE), bytes).and(junit)
}

/// Writes the builder's HTML report, with the `rounds` that led to `evidence`.
pub fn save_report(out: &Path, evidence: &Evidence, rounds: &[Round]) -> Result<(), String> {
    save(&out.join(REPORT), html::page(evidence, rounds, None)?)
}
