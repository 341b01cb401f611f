//! A verifier that is ready to judge, and an app in git.

use super::*;

pub const FREEZE: &str = "freeze --verifier verifier --no-timestamp";
pub const PUBLISH: &str = "publish --verifier verifier --app app";
pub const LOG: &str = "log --verifier verifier";
pub const FINAL: &str =
    "run --verifier verifier --app app --launcher process --out out --stage final --base main";
pub const VERIFY: &str = "verify out/attestation.sigstore.json --key out/key.pub";

impl Sandbox {
    pub fn git_in(&self, folder: &str, words: &[&str]) -> String {
        let mut git = self.program("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.path(folder));
        tool(
            git.args(["-c", "user.name=builder", "-c", "user.email=builder@example.com"])
                .args(words),
        )
    }

    pub fn git(&self, words: &str) -> String {
        self.git_in("app", &words.split_whitespace().collect::<Vec<_>>())
    }

    /// Commits all of a folder, which it makes a repository if need be. Returns the commit.
    pub fn commit_in(&self, folder: &str, message: &str) -> String {
        if !self.path(folder).join(".git").exists() {
            self.git_in(folder, &["init", "--quiet", "--initial-branch=main"]);
        }
        self.git_in(folder, &["add", "--all"]);
        self.git_in(folder, &["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git_in(folder, &["rev-parse", "HEAD"])
    }

    /// Commits the app with a tree that is new.
    pub fn commit(&self, message: &str) -> String {
        let before = fs::read_to_string(self.path("app/notes.txt")).unwrap_or_default();
        self.write("app/notes.txt", &format!("{before}another line\n"));
        self.commit_in("app", message)
    }

    /// Freezes and publishes the verifier, and commits the app.
    pub fn seal(&self) {
        self.blindgate(FREEZE).exits(0);
        self.blindgate(PUBLISH).exits(0);
        self.commit("Add the contract");
    }

    /// Qualified and sealed, with the app on the branch `feature`.
    pub fn ready(self) -> Self {
        self.blindgate(QUALIFY).exits(0);
        fs::remove_dir_all(self.path("out")).unwrap();
        self.seal();
        self.git("switch --quiet --create feature");
        self
    }

    /// Lets [`Self::quirk`] change how the app behaves without a change to its tree.
    pub fn switchable(self) -> Self {
        self.quirk("");
        self.build_in(&format!("QUIRK=$(cat {})", self.path("quirk").display()));
        self
    }

    pub fn quirk(&self, name: &str) {
        self.write("quirk", name);
    }

    pub fn rules(self, rules: &str) -> Self {
        self.write(
            "verifier/preregistration/stopping-rules.yaml",
            &format!("format: 1\n{rules}\n"),
        );
        self
    }

    /// `feedback.json`, checked against its schema.
    pub fn feedback(&self) -> serde_json::Value {
        let feedback = self.json("out/feedback.json");
        assert_valid("feedback", &feedback);
        feedback
    }

    pub fn owner(&self, words: &str) -> Outcome {
        self.blindgate(&format!("owner {words} --verifier verifier --by owner --reason because"))
    }

    /// The executions of a series, from `log --json` with these words.
    pub fn rounds(&self, words: &str) -> Vec<serde_json::Value> {
        let log = self.blindgate(&format!("{LOG} --json {words}")).exits(0);
        let log: serde_json::Value = serde_json::from_str(&log.stdout).unwrap();
        log["series"][0]["rounds"].as_array().cloned().unwrap_or_default()
    }
}
