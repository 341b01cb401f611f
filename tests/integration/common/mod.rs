//! A private copy of a verifier and its app, and the commands that act on them.

mod fake;
mod hub;
mod outcome;
mod process;
mod series;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

pub use blindgate_testkit::*;
pub use fake::Fake;
pub use hub::*;
pub use outcome::Outcome;
pub use process::{Background, eventually, tool};
pub use series::*;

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

/// A private copy of a verifier and its app, in which the executable is run.
pub struct Sandbox(Scratch);

impl std::ops::Deref for Sandbox {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Sandbox {
    /// With all that a release stored in `folder`.
    pub fn released(folder: &Path) -> Self {
        let sandbox = Self(Scratch::of(folder.join("verifier").to_str().unwrap()));
        sandbox.copy(folder.to_str().unwrap(), ".");
        sandbox
    }

    /// With no verifier and no app.
    pub fn empty() -> Self {
        Self(Scratch::fixture("none"))
    }

    pub fn counter() -> Self {
        Self(Scratch::fixture("counter"))
    }

    pub fn notes() -> Self {
        Self(Scratch::fixture("notes"))
    }

    /// An app, and of its verifier only the model.
    pub fn club() -> Self {
        Self(Scratch::fixture("club"))
    }

    /// The same for an app under Compose.
    pub fn stack() -> Self {
        Self(Scratch::fixture("stack"))
    }

    pub fn example(name: &str) -> Self {
        Self(Scratch::of(&format!("examples/{name}")))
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

    /// Applies one of the verifier's patches to a folder.
    pub fn patch(&self, folder: &str, patch: &str) {
        let patch = self.path(&format!("verifier/hidden/patches/{patch}.patch"));
        tool(self.program("git").current_dir(self.path(folder)).arg("apply").arg(patch));
    }

    /// Makes the app's own Procfile set a variable, as `--set` needs a trial.
    pub fn build_in(&self, variable: &str) {
        self.replace("app/Procfile", ": exec ", &format!(": {variable} exec "));
    }

    pub fn program(&self, program: &str) -> Command {
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.env_clear().envs(inherited).env("TMPDIR", self.path("tmp"));
        command.current_dir(self.root()).stdin(Stdio::null());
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
