//! This module checks whether an agent may stop.
//!
//! In order: its own tests pass, it has been asked once for evidence of each claim, its work is
//! committed, and the gate has judged that commit. The first check that fails gives the ruling.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use blindgate_base::failure::Failure;
use blindgate_base::process::Ending;
use blindgate_base::source;
use blindgate_base::text::{clip, quoted};
use blindgate_contract::{Claims, SPEC, Suites};
use blindgate_driver::launch;
use blindgate_ledger::git::Workspace;
use itertools::Itertools;
use tokio::time::Instant;

use super::{Ruling, Session};
use crate::source::{Found, Source};
use crate::summary::Next;

/// How long GitHub may take to start a job after a push.
const START_UP: Duration = Duration::from_secs(90);
const LINES_SHOWN: usize = 60;

/// The settings for one run of the Stop hook's checks.
pub struct Checks<'a> {
    pub workspace: &'a Workspace,
    pub app: PathBuf,
    pub source: Source,
    /// A shell command for the builder's own tests, which replaces the one in the contract.
    pub suite: Option<&'a str>,
    /// A shell command that asks the gate to judge the commit.
    pub gate: Option<&'a str>,
    pub deadline: Instant,
}

impl Checks<'_> {
    pub(super) async fn run(&self, session: &mut Session) -> Result<Ruling, Failure> {
        let spec = self.app.join(SPEC);
        let claims = Claims::parse(&source::Source::read(&spec.join("claims.yaml"))?)?;
        let own = Suites::load(&spec, &claims)?.and_then(|suites| suites.own);
        let head = self.workspace.head().unwrap_or_default();
        // A builder that disputes the contract may have no way to make its tests pass.
        if let Some(suite) = self
            .suite
            .or(own.as_ref().map(|own| own.run.as_str()))
            .filter(|_| head.dispute.is_none())
        {
            let (ending, output) = self.shell(suite).await?;
            if !ending.succeeded() {
                return Ok(Ruling::Block(format!(
                    "Your own tests are red: `{suite}` {ending}.\n{output}"
                )));
            }
        }
        if head.dispute.is_none() && !std::mem::replace(&mut session.asked_for_evidence, true) {
            let lines =
                claims.iter().map(|it| format!("- {}: {}", it.id, clip(it.promise.trim(), 600)));
            return Ok(Ruling::Block(format!(
                "Before you stop, give one line of evidence for each requirement: what you ran, \
                 and what it showed. Where you have none, test it now.\n{}",
                lines.format("\n")
            )));
        }
        let mut files = self.workspace.uncommitted(&self.app)?;
        if let Source::Folder(folder) = &self.source {
            files.retain(|file| !self.workspace.root.join(file).starts_with(folder));
        }
        if !files.is_empty() || head.commit.is_empty() {
            let names = files.iter().take(20).map(|file| clip(&file.to_string_lossy(), 200));
            return Ok(Ruling::Block(format!(
                "The gate judges commits. Commit your work, or have git ignore it: {}",
                names.format(", ")
            )));
        }

        let (mut found, mut said) =
            (self.source.wait(&head.commit, Instant::now(), self.deadline).await?, String::new());
        if matches!(found, Found::Nothing) && !head.done && head.dispute.is_none() {
            return Ok(Ruling::Block(
                "The gate has not judged this commit. If you are done, say so in a commit, as \
                 BLINDGATE.md describes:\n  git commit --allow-empty -m Done --trailer \
                 'Blindgate-Done: yes' --trailer 'Blindgate-Agent: NAME' --trailer 'Blindgate-Model: NAME'"
                    .to_owned(),
            ));
        }
        if let (Found::Nothing, Some(gate)) = (&found, self.gate) {
            let (ending, output) = self.shell(gate).await?;
            said = format!("\n`{gate}` {ending}.\n{output}");
            let is_coming = ending.succeeded() && matches!(self.source, Source::GitHub(..));
            let start_by = Instant::now() + if is_coming { START_UP } else { Duration::ZERO };
            found = self.source.wait(&head.commit, start_by, self.deadline).await?;
        }
        let Found::Judged(feedback) = found else {
            return Ok(Ruling::Block(format!(
                "The gate has not judged this commit yet. Hand it in, on GitHub by a push to a \
                 pull request, and wait with `blindgate cards --wait`.{said}"
            )));
        };
        Ok(match (feedback.next, &head.dispute) {
            (Next::Done, _) => Ruling::Passed(clip(&feedback.reason, 1000)),
            (Next::Stop, _) => {
                Ruling::LetStop(format!("It needs the verifier's owner. {}", feedback.headline()))
            }
            (Next::Mend, Some(dispute)) => Ruling::LetStop(format!(
                "The agent disputes the gate, and waits for its owner: {dispute}"
            )),
            (Next::Mend, None) => Ruling::Block(console::strip_ansi_codes(&feedback.text()).into()),
        })
    }

    /// Runs a shell command, and returns how it ended and the last lines of its output.
    async fn shell(&self, script: &str) -> Result<(Ending, String), Failure> {
        let reports = tempfile::tempdir().map_err(Failure::cannot("make a folder for reports"))?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).current_dir(&self.app);
        shell.env("APP", &self.app).env("REPORTS", reports.path());
        let limit = self.deadline.saturating_duration_since(Instant::now());
        let finished = launch::run(shell, limit).await.map_err(Failure::cannot("run a command"))?;
        let lines = finished.output.lines().collect_vec();
        let end = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
        Ok((finished.ending, quoted(&end)))
    }
}
