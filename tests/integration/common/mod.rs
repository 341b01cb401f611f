//! A private copy of a verifier and its app, and the commands that act on them.

mod fake;
mod hub;
mod outcome;
mod process;
mod series;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub use fake::Fake;
pub use hub::*;
pub use outcome::{Outcome, assert_valid, items};
pub use process::{Background, eventually, tool};
pub use series::*;

pub const MODEL: &str = "verifier/hidden/model.star";
pub const DEFECTS: &str = "verifier/hidden/defects.yaml";
pub const CLAIMS: &str = "verifier/public/claims.yaml";
pub const DEPLOYMENT: &str = "verifier/public/deployment.yaml";

pub const RUN: &str = "run --verifier verifier --app app --launcher process --out out";
pub const RUN_COMPOSE: &str = "run --verifier verifier --app app --launcher compose --out out";
pub const QUALIFY: &str = "qualify --verifier verifier --launcher process --out out";

/// All else in the caller's environment is kept from the executable.
const INHERITED: [&str; 8] = [
    "PATH",
    "HOME",
    "BLINDGATE_COMPOSE",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "CARGO_HOME",
    "RUSTUP_HOME",
];

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A folder with `verifier/`, a copy of its reference as `app/`, and `tmp/` for `TMPDIR`.
pub struct Sandbox(TempDir);

impl Sandbox {
    fn of(verifier: &str) -> Self {
        // As root, SeatRace runs PostgreSQL as another user, who must reach `tmp/`.
        let open = fs::Permissions::from_mode(0o755);
        let sandbox =
            Self(tempfile::Builder::new().prefix("lab").permissions(open).tempdir().unwrap());
        for part in ["public", "hidden"] {
            copy(&repository().join(verifier).join(part), &sandbox.path("verifier").join(part));
        }
        sandbox.copy("verifier/hidden/reference", "app");
        fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    fn fixture(name: &str) -> Self {
        Self::of(&format!("tests/integration/fixtures/{name}"))
    }

    /// With all that a release stored in `folder`.
    pub fn released(folder: &Path) -> Self {
        let sandbox = Self::of(folder.join("verifier").to_str().unwrap());
        copy(folder, sandbox.0.path());
        sandbox
    }

    pub fn counter() -> Self {
        Self::fixture("counter")
    }

    pub fn notes() -> Self {
        Self::fixture("notes")
    }

    pub fn example(name: &str) -> Self {
        Self::of(&format!("examples/{name}"))
    }

    pub fn directory() -> Self {
        Self::example("directory")
    }

    pub fn seatrace() -> Self {
        Self::example("seatrace")
    }

    pub fn unique_fields() -> Self {
        Self::example("unique-fields")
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

    /// Applies one of the verifier's patches to a folder.
    pub fn patch(&self, folder: &str, patch: &str) {
        let patch = self.path(&format!("verifier/hidden/patches/{patch}.patch"));
        tool(self.program("git").current_dir(self.path(folder)).arg("apply").arg(patch));
    }

    /// Makes the app's own Procfile set a variable, as `--set` needs a trial.
    pub fn build_in(&self, variable: &str) {
        self.replace("app/Procfile", ": exec ", &format!(": {variable} exec "));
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

    pub fn program(&self, program: &str) -> Command {
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.env_clear().envs(inherited).env("TMPDIR", self.path("tmp"));
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// A shell that has `blindgate` on its path.
    pub fn shell(&self, script: &str) -> Command {
        let folder = Path::new(env!("CARGO_BIN_EXE_blindgate")).parent().unwrap();
        let mut shell = self.program("sh");
        shell.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        shell.args(["-c", script]);
        shell
    }

    /// `blindgate` with these words.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_blindgate"));
        command.args(words.split_whitespace());
        command
    }

    pub fn finish(&self, command: &mut Command) -> Outcome {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("the output is not UTF-8");
        Outcome::new(output.status, text(output.stdout), text(output.stderr), &self.path("out"))
    }

    pub fn blindgate(&self, words: &str) -> Outcome {
        self.finish(&mut self.command(words))
    }

    /// `run --trial` under the process launcher, with more words.
    pub fn trial(&self, words: &str) -> Outcome {
        self.blindgate(&format!("{RUN} --trial {words}"))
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
