//! A private copy of a sample verifier, which a test can edit.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub const MODEL: &str = "verifier/hidden/model.star";
pub const DEFECTS: &str = "verifier/hidden/defects.yaml";
pub const CLAIMS: &str = "verifier/public/claims.yaml";
pub const DEPLOYMENT: &str = "verifier/public/deployment.yaml";
pub const KNOWN: &str = "verifier/hidden/known.yaml";

/// The top of blindgate's repository, where `examples/` and `tests/` lie.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A temporary folder with `verifier/`, a copy of its reference as `app/`, and `tmp/` for `TMPDIR`.
pub struct Scratch(TempDir);

impl Scratch {
    /// `verifier` is a folder of the repository.
    pub fn of(verifier: &str) -> Self {
        // As root, SeatRace runs PostgreSQL as another user, who must reach `tmp/`.
        let open = fs::Permissions::from_mode(0o755);
        let scratch =
            Self(tempfile::Builder::new().prefix("scratch").permissions(open).tempdir().unwrap());
        // A fixture for `init` has no public half yet.
        for part in ["public", "hidden"] {
            let source = repository().join(verifier).join(part);
            if source.exists() {
                copy(&source, &scratch.path("verifier").join(part));
            }
        }
        // An app that is only simulated has no files.
        if scratch.path("verifier/hidden/reference").exists() {
            scratch.copy("verifier/hidden/reference", "app");
        }
        fs::create_dir(scratch.path("tmp")).unwrap();
        scratch
    }

    /// One of the small verifiers that were written for the tests.
    pub fn fixture(name: &str) -> Self {
        Self::of(&format!("tests/integration/fixtures/{name}"))
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A word that no other test, and no earlier run of this one, has.
    pub fn nonce(&self) -> String {
        self.0.path().file_name().unwrap().to_string_lossy().to_lowercase()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        self.write(name, &(self.read(name) + text));
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} no longer has {old:?}");
        self.write(name, &text.replace(old, new));
    }

    pub fn edit_yaml(&self, name: &str, edit: impl FnOnce(&mut serde_yaml::Value)) {
        let mut value = serde_yaml::from_str(&self.read(name)).unwrap();
        edit(&mut value);
        self.write(name, &serde_yaml::to_string(&value).unwrap());
    }

    pub fn copy(&self, from: &str, to: &str) {
        copy(&self.path(from), &self.path(to));
    }

    /// The names in a folder, which need not exist.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub fn seeds(&self, bank: &str) -> Vec<String> {
        let text = self.read(&format!("verifier/hidden/seeds/{bank}.txt"));
        text.lines().filter(|line| !line.starts_with('#')).map(String::from).collect()
    }

    /// Leaves only these defects, given as YAML, and waives every claim that they do not name.
    pub fn only_defects(&self, defects: &str) {
        let claims: serde_yaml::Value = serde_yaml::from_str(&self.read(CLAIMS)).unwrap();
        let ids = claims["claims"].as_sequence().unwrap().iter().map(|it| it["id"].as_str());
        let waivers: serde_yaml::Mapping = ids
            .flatten()
            .filter(|id| !defects.contains(id))
            .map(|id| (id.into(), "Left out to save time.".into()))
            .collect();
        self.edit_yaml(DEFECTS, |file| {
            file["defects"] = serde_yaml::from_str(defects).unwrap();
            file["waivers"] = waivers.into();
        });
    }

    /// Of the checks that only the stage `system` plays, drops the claims of all but these.
    pub fn only_system_checks(&self, kept: &[&str]) {
        let all = ["races", "faults", "restarts", "recovery", "production"];
        let dropped = |check: &str| all.contains(&check) && !kept.contains(&check);
        self.edit_yaml(CLAIMS, |file| {
            let claims = file["claims"].as_sequence_mut().unwrap();
            claims.retain(|claim| !claim["checks"][0].as_str().is_some_and(dropped));
        });
        self.only_defects("[]");
    }

    /// Writes `known.yaml` with these entries, each given as the inside of a YAML map.
    pub fn list_known(&self, entries: &[&str], until: &str) {
        let entry = |it| format!("  - {{{it}, reason: It is on main., until: {until}}}\n");
        self.write(
            KNOWN,
            &format!("format: 1\nknown:\n{}", entries.iter().map(entry).collect::<String>()),
        );
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_file() {
            fs::copy(from, to).unwrap();
        } else if !from.join("CACHEDIR.TAG").exists() {
            copy(&from, &to);
        }
    }
}
