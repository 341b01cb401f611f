//! This module keeps a ledger on a branch of a git repository.
//!
//! Each entry is one commit. A push that is not a fast-forward means that another writer took the
//! entry's number first.

use std::path::Path;
use std::time::Duration;

use blindgate_base::failure::Failure;

use super::files::OBJECTS;
use crate::git::{Origin, Repository};

pub const DEFAULT_BRANCH: &str = "blindgate-ledger";
const PUSHES: u32 = 5;

/// A private checkout of the ledger's branch. It has only the entries; objects, which may be
/// hidden, are fetched when they are read.
pub struct GitBranch {
    repository: Repository,
    name: String,
}

impl GitBranch {
    pub async fn new(origin: &Origin, name: &str) -> Result<Self, Failure> {
        let repository = Repository::new(origin).await?;
        let all_but_objects =
            ["sparse-checkout", "set", "--no-cone", "/*", &format!("!/{OBJECTS}/")];
        repository.git(&all_but_objects).await?;
        Ok(Self { repository, name: format!("refs/heads/{name}") })
    }

    pub(super) fn folder(&self) -> &Path {
        self.repository.folder()
    }

    /// Makes the folder equal to the branch. False if there is no such branch yet.
    pub(super) async fn pull(&self) -> Result<bool, Failure> {
        if self.repository.over_the_network(&["ls-remote", "origin", &self.name]).await?.is_empty()
        {
            return Ok(false);
        }
        let tip = self.repository.fetch(&self.name, Some(1)).await?;
        self.repository.over_the_network(&["reset", "--quiet", "--hard", &tip]).await?;
        Ok(true)
    }

    /// Commits and pushes the entry `number`. Afterwards the folder holds the entry that the branch
    /// has under this number, which may be another writer's.
    pub(super) async fn push(&self, number: usize, entry: &Path) -> Result<(), Failure> {
        let repository = &self.repository;
        repository.git(&["add", "--sparse", "--all", "ledger"]).await?;
        repository.git(&["commit", "--quiet", "--message", &format!("Entry {number}")]).await?;
        let commit = repository.git(&["rev-parse", "HEAD"]).await?;
        let push = ["push", "--quiet", "origin", &format!("{commit}:{}", self.name)];
        for attempt in 1.. {
            let Err(failure) = repository.git(&push).await else { break };
            // Another writer may have won, or the push succeeded and only its answer was lost.
            if self.pull().await.unwrap_or(false) && entry.exists() {
                break;
            }
            if attempt == PUSHES {
                // The remote may have refused one of its objects, which the next commit must not carry.
                _ = repository.git(&["clean", "--quiet", "--force", "-d"]).await;
                _ = std::fs::remove_file(entry);
                return Err(failure);
            }
            tokio::time::sleep(Duration::from_millis(250 << attempt)).await;
            repository.git(&["reset", "--quiet", "--hard", &commit]).await?;
        }
        Ok(())
    }

    pub(super) async fn read(&self, path: &Path) -> Result<Vec<u8>, Failure> {
        let path = path.strip_prefix(self.folder()).unwrap_or(path).display();
        self.repository.blob(&format!("HEAD:{path}"), usize::MAX).await
    }

    /// Fetches all objects in one request, instead of one request for each.
    pub(super) async fn fetch_objects(&self) -> Result<(), Failure> {
        self.repository.over_the_network(&["sparse-checkout", "disable"]).await.map(drop)
    }
}
