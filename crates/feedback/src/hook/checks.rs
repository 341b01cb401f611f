//! This module checks whether an agent may stop.
//!
//! One that has changed nothing may. For any other, in order: its own tests pass, it has been asked once for evidence of each claim, its work is
//! committed, and the gate has judged that commit. The first check that fails gives the ruling.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::process::Ending;
use blindgate_base::source;
use blindgate_base::text::{clip, quoted};
use blindgate_contract::{Claims, REQUESTS, SPEC, Suites};
use blindgate_driver::launch;
use blindgate_ledger::git::Workspace;
use blindgate_ledger::policy::Declaration;
use itertools::Itertools;
use tokio::time::Instant;

use super::{Ruling, Session};
use crate::source::{Found, Source};
use crate::summary::Next;

/// How long GitHub may take to start a job after a push.
const START_UP: Duration = Duration::from_secs(90);
const LINES_SHOWN: usize = 60;
const OF_A_REQUEST: &str = "\nIf you answer a request in public-requests/, do the same for its requirements, and name it \
    in a commit with the trailer `Blindgate-Request: NAME`. Without that the request stays open.";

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
        if self.is_idle(session)? {
            return Ok(Ruling::Idle);
        }
        session.has_worked = true;
        let spec = self.app.join(SPEC);
        let claims = Claims::parse(&source::Source::read(&spec.join("claims.yaml"))?)?;
        let own = Suites::load(&spec, &claims)?.and_then(|suites| suites.own);
        let mut head = self.workspace.head().unwrap_or_default();
        let has_requests = self.app.join(REQUESTS).is_dir();
        // A builder that disputes the contract may have no way to make its tests pass.
        if let Some(suite) = self
            .suite
            .or(own.as_ref().map(|own| own.run.as_str()))
            .filter(|_| head.dispute.is_none())
        {
            let (ending, output) = self.shell(suite).await?;
            if !ending.succeeded() {
                session.sent_back.push("its own red tests".to_owned());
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
                 and what it showed. Where you have none, test it now.\n{}{}",
                lines.format("\n"),
                if has_requests { OF_A_REQUEST } else { "" }
            )));
        }
        let files = self.uncommitted()?;
        if !files.is_empty() || head.commit.is_empty() {
            session.sent_back.push("uncommitted work".to_owned());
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
                 the skill `blindgate` describes:\n  git commit --allow-empty -m Done --trailer \
                 'Blindgate-Done: yes' --trailer 'Blindgate-Agent: NAME' --trailer 'Blindgate-Model: NAME'"
                    .to_owned(),
            ));
        }
        if matches!(found, Found::Nothing) && self.declare_attempts(session, &head) {
            head.commit = self.workspace.head().unwrap_or_default().commit;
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

    /// The files that differ from `HEAD`, but for the gate's own output.
    fn uncommitted(&self) -> Result<Vec<PathBuf>, Failure> {
        let mut files = self.workspace.uncommitted(&self.app)?;
        if let Source::Folder(folder) = &self.source {
            files.retain(|file| !self.workspace.root.join(file).starts_with(folder));
        }
        Ok(files)
    }

    /// A digest that changes with each commit, and with each edit of an uncommitted file.
    pub(super) fn fingerprint(&self) -> Result<Digest, Failure> {
        let edit = |file: PathBuf| {
            let time =
                self.workspace.root.join(&file).symlink_metadata().and_then(|it| it.modified());
            (file, time.ok())
        };
        let edits = self.uncommitted()?.into_iter().map(edit).collect_vec();
        Ok(Digest::of(format!("{} {edits:?}", self.workspace.head().unwrap_or_default().commit)))
    }

    /// Whether the agent has changed nothing. If the session's start was not seen, that takes a clean tree on
    /// the base, and no sign of an agent's commit.
    fn is_idle(&self, session: &Session) -> Result<bool, Failure> {
        Ok(match &session.began_with {
            _ if session.has_worked => false,
            Some(fingerprint) => *fingerprint == self.fingerprint()?,
            None => {
                self.uncommitted()?.is_empty()
                    && self.workspace.is_on_the_base()
                    && self.workspace.head().is_some_and(|it| !it.done && it.dispute.is_none())
            }
        })
    }

    /// Adds an empty commit that declares the attempts that the gate never saw, so that they get into the
    /// signed history. Returns whether it did.
    fn declare_attempts(&self, session: &mut Session, head: &Declaration) -> bool {
        let trailers =
            session.sent_back.iter().map(|why| format!("Blindgate-Sent-Back: {why}\n")).join("");
        let message = format!(
            "Declare the attempts that the hook sent back\n\n{trailers}Blindgate-Done: yes"
        );
        let is_declared = !trailers.is_empty()
            && head.dispute.is_none()
            && self.workspace.commit_message(&message);
        session.sent_back.retain(|_| !is_declared);
        is_declared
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
