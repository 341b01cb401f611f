//! This module stores the ledger: an append-only hash chain of entries, in a folder or on a git
//! branch.
//!
//! There is no lock to go stale. A writer decides on the entries that it has seen, and then claims
//! the next number. If another has claimed it first, the writer reads on and decides again.

mod branch;
mod files;

use std::path::Path;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use jiff::Timestamp;

use files::Files;

use crate::policy::{Entry, Event, FORMAT, History};

pub use branch::{DEFAULT_BRANCH, GitBranch};

/// How often an append is tried. Each lost try is another writer's success, so only a very large
/// number of writers reaches this limit.
const TURNS: usize = 200;

/// An open ledger, with the history of the entries that have been read so far.
pub struct Ledger {
    files: Files,
    branch: Option<GitBranch>,
    pub history: History,
    /// The number of entries, and the digest of the last.
    head: (usize, Option<Digest>),
}

impl Ledger {
    /// Reads the ledger in a verifier's `state/`, and checks its whole chain. It need not exist
    /// yet.
    pub fn open(state: &Path) -> Result<Self, Failure> {
        Self::read(Files::new(state), None)
    }

    /// Fetches the ledger from a git branch, and checks its whole chain.
    pub async fn on(branch: GitBranch) -> Result<Self, Failure> {
        branch.pull().await?;
        Self::read(Files::new(branch.folder()), Some(branch))
    }

    fn read(files: Files, branch: Option<GitBranch>) -> Result<Self, Failure> {
        let highest = files.highest()?;
        let mut ledger = Self { files, branch, history: History::default(), head: (0, None) };
        ledger.catch_up()?;
        if ledger.entries() < highest {
            return Err(ledger.damaged("is missing, and later ones are there"));
        }
        Ok(ledger)
    }

    pub fn entries(&self) -> usize {
        self.head.0
    }

    pub fn head(&self) -> Option<&Digest> {
        self.head.1.as_ref()
    }

    /// The refusal for a `problem` with the next entry to be read.
    fn damaged(&self, problem: &str) -> Failure {
        Failure::Refused(format!(
            "the ledger is damaged: {} {problem}. Its owner can restore it from git or a backup",
            self.files.entry_path(self.entries() + 1).display()
        ))
    }

    fn catch_up(&mut self) -> Result<(), Failure> {
        while let Some(bytes) = self.files.entry(self.entries() + 1)? {
            self.take_in(&bytes)?;
        }
        Ok(())
    }

    fn take_in(&mut self, sealed: &[u8]) -> Result<(), Failure> {
        let (bytes, digest) =
            files::unseal(sealed).ok_or_else(|| self.damaged("does not match its own digest"))?;
        let entry = serde_json::from_slice::<Entry>(bytes).ok().filter(|it| it.format == FORMAT);
        let entry = entry.ok_or_else(|| {
            Failure::Refused(
                "the ledger has an entry of a later format; use a later release".into(),
            )
        })?;
        if entry.number != self.entries() + 1 || entry.previous.as_ref() != self.head() {
            return Err(self.damaged("does not follow from the entry before it"));
        }
        self.history
            .add(entry, &digest)
            .map_err(|why| self.damaged(&format!("is wrong: {why}")))?;
        self.head = (self.entries() + 1, Some(digest));
        Ok(())
    }

    /// Records the event that `decide` derives from the history, with `objects`, as a
    /// compare-and-swap. `decide` runs again if another writer came first. If it returns no event,
    /// nothing is written.
    pub async fn append<T>(
        &mut self,
        objects: &[Vec<u8>],
        decide: impl Fn(&History, Timestamp) -> Result<(Option<Event>, T), Failure>,
    ) -> Result<T, Failure> {
        for _ in 0..TURNS {
            self.catch_up()?;
            let time = Timestamp::now();
            let (event, answer) = decide(&self.history, time)?;
            let Some(event) = event else { return Ok(answer) };
            self.history.check(&event).map_err(Failure::Refused)?;
            let (number, previous) = (self.entries() + 1, self.head().cloned());
            let entry = Entry { format: FORMAT, number, previous, time, event };
            let sealed = files::seal(&entry)?;
            // Objects first, so that no entry ever names one that is not there.
            objects.iter().try_for_each(|object| self.files.keep(object))?;
            if !self.files.claim(number, &sealed)? {
                continue;
            }
            if let Some(branch) = &self.branch {
                branch.push(number, &self.files.entry_path(number)).await?;
            }
            if self.files.entry(number)?.as_ref() == Some(&sealed) {
                self.catch_up()?;
                return Ok(answer);
            }
        }
        Err(Failure::Broke("too many others are writing to the ledger; try again".to_owned()))
    }

    /// Records an event that does not depend on what came before.
    pub async fn record(&mut self, objects: &[Vec<u8>], event: Event) -> Result<(), Failure> {
        self.append(objects, |_, _| Ok((Some(event.clone()), ()))).await
    }

    /// Reads the object that an entry names by `digest`, and checks its content against the digest.
    pub async fn object(&self, digest: &Digest) -> Result<Vec<u8>, Failure> {
        let path = self.files.object_path(digest);
        let bytes = match (std::fs::read(&path), &self.branch) {
            (Ok(bytes), _) => Some(bytes),
            (Err(_), Some(branch)) => Some(branch.read(&path).await?),
            (Err(_), None) => None,
        };
        bytes.filter(|bytes| Digest::of(bytes) == *digest).ok_or_else(|| {
            Failure::Refused(format!(
                "the ledger is damaged: {} is missing or changed. Its owner can restore it from \
                 git or a backup",
                path.display()
            ))
        })
    }

    /// Reads an object as JSON. An error says nothing of the content, which may be hidden.
    pub async fn json<T: serde::de::DeserializeOwned>(
        &self,
        digest: &Digest,
    ) -> Result<T, Failure> {
        serde_json::from_slice(&self.object(digest).await?).map_err(|_| {
            Failure::Refused(format!("{digest} in the ledger needs a later release of blindgate"))
        })
    }

    /// Reads every object that an entry names, and returns how many there are.
    pub async fn check_objects(&self) -> Result<usize, Failure> {
        let mut named = std::collections::HashSet::new();
        for execution in &self.history.executions {
            let start = &execution.start;
            named.insert(&start.observed.diff.patch);
            named.extend(start.declared.iter().flat_map(|it| it.instructions.values().flatten()));
            named.extend(execution.end.iter().flat_map(|end| [&end.evidence, &end.private]));
        }
        named.extend(self.history.pairs.iter().map(|pair| &pair.qualification));
        named.extend(self.history.request_versions.iter().map(|it| &it.record));
        if let Some(branch) = &self.branch {
            branch.fetch_objects().await?;
        }
        for digest in &named {
            self.object(digest).await?;
        }
        Ok(named.len())
    }
}

#[cfg(test)]
mod tests;
