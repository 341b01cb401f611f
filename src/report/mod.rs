//! What people and CI systems read. Every report is made from the same evidence.

pub mod comment;
pub mod html;
pub mod junit;
pub mod log;
pub mod matrix;
mod progress;
pub mod stats;
pub mod terminal;

use std::io::Write;
use std::path::Path;

use miette::{GraphicalReportHandler, GraphicalTheme};

pub use progress::Reporter;

use crate::evidence::Evidence;
use crate::source::BadInput;

/// Results go to standard output. A reader that has gone away changes no exit code.
pub fn say(text: &str) {
    _ = writeln!(std::io::stdout(), "{text}");
}

/// Progress and errors go to standard error.
pub fn warn(text: &str) {
    _ = writeln!(std::io::stderr(), "{text}");
}

/// The file, the line, a snippet and the remedy.
pub fn diagnosis(error: &BadInput) -> String {
    let theme = if console::colors_enabled_stderr() {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    let mut text = String::new();
    _ = GraphicalReportHandler::new_themed(theme)
        .with_wrap_lines(false)
        .render_report(&mut text, error);
    text
}

/// Writes a whole file or none, so that a full disk or a kill leaves nothing half true.
pub fn save(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), String> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
        file.write_all(bytes.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error: std::io::Error| {
        format!("cannot write {}: {}", path.display(), error.kind())
    })
}

pub fn json(value: &impl serde::Serialize) -> Result<String, String> {
    Ok(serde_json::to_string_pretty(value).map_err(|error| error.to_string())? + "\n")
}

pub fn save_json(path: &Path, value: &impl serde::Serialize) -> Result<(), String> {
    save(path, json(value)?)
}

/// What a run leaves in its output folder.
pub const EVIDENCE: &str = "evidence.json";
pub const ATTESTATION: &str = "attestation.sigstore.json";
pub const PUBLIC_KEY: &str = "key.pub";
/// Of a trial: what `known.yaml` would need to list its violations.
pub const LISTING: &str = "to-list.yaml";
const JUNIT: &str = "junit.xml";

/// An earlier run's PASS must not stand in for a run that ends without evidence.
pub fn clear(out: &Path) {
    [EVIDENCE, JUNIT, ATTESTATION, "report.html", LISTING, crate::feedback::FILE]
        .iter()
        .for_each(|name| _ = std::fs::remove_file(out.join(name)));
}

/// `bytes` is `evidence` as it was recorded, and as it is signed.
pub fn save_evidence(out: &Path, evidence: &Evidence, bytes: &[u8]) -> Result<(), String> {
    let junit = junit::xml(evidence).and_then(|xml| save(&out.join(JUNIT), xml));
    save(&out.join(EVIDENCE), bytes).and(junit)
}
