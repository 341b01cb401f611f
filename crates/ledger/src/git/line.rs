//! This module removes the ignored paths from a commit's tree, and reads the commits before it.
//!
//! The contract's `build.yaml` lists paths that cannot affect the app. To *narrow* a tree is to
//! remove them, and a verdict holds for the narrowed tree.

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::source::Source;
use blindgate_contract::{Build, SPEC};

use super::{Change, Repository};
use crate::manifest::spec_of;
use crate::policy::Commit;

const MAX_BUILD_FILE: usize = 1 << 20;

impl Repository {
    /// The id of `tree` without what `build` ignores. No file's content is fetched for this.
    pub(super) async fn narrowed(&self, tree: &str, build: &Build) -> Result<String, Failure> {
        if !build.ignores_anything() {
            return Ok(tree.to_owned());
        }
        self.combined(&[(tree, &|file| !build.ignores(file))]).await
    }
}

impl Change {
    /// Removes the paths that `build` ignores from the tree that will be checked out and judged.
    pub async fn narrow(&mut self, build: &Build) -> Result<(), Failure> {
        self.built = self.repository.narrowed(&self.tree, build).await?;
        self.build = build.clone();
        Ok(())
    }

    /// Whether the change touches only ignored paths, compared with its merge base.
    pub async fn is_outside_the_app(&self) -> Result<bool, Failure> {
        match self.merge_base().await.filter(|_| self.build.ignores_anything()) {
            Some(fork) => Ok(self.tree_of(Some(&fork)).await? == self.built),
            None => Ok(false),
        }
    }

    /// The digest of `public-spec/` in `commit`, which identifies the commit's contract.
    pub async fn spec_at(&self, commit: &str) -> Result<Digest, Failure> {
        let folder = tempfile::tempdir().map_err(Failure::cannot("make a folder"))?;
        if let Some(tree) = self.repository.tree(commit, &format!("{}{SPEC}", self.prefix)).await {
            self.repository.export(&tree, &folder.path().join(SPEC)).await?;
        }
        spec_of(folder.path())
    }

    /// Finds the app's tree in `commit`, with and without the ignored paths.
    ///
    /// The list of ignored paths comes from that commit's own `build.yaml`. That file stays in the
    /// narrowed tree, so a commit cannot pass for another by ignoring more.
    pub async fn describe(&self, commit: &str) -> Result<Commit, Failure> {
        let repository = &self.repository;
        let tree = self.whole_tree_of(Some(commit)).await?;
        let (file, mut build) = (format!("{tree}:{SPEC}/{}", Build::FILE), Build::default());
        if repository.git(&["rev-parse", "--verify", &file]).await.is_ok() {
            let text = repository.blob(&file, MAX_BUILD_FILE).await?;
            let source = Source::new(Build::FILE, &String::from_utf8_lossy(&text));
            build = Build::parse(&source).unwrap_or_default();
        }
        Ok(Commit { id: commit.to_owned(), built: repository.narrowed(&tree, &build).await?, tree })
    }

    /// Lists this commit and its first-parent ancestors, newest first.
    pub async fn line(&self, at_most: usize) -> Result<Vec<String>, Failure> {
        let count = format!("--max-count={at_most}");
        let list =
            self.repository.git(&["rev-list", "--first-parent", &count, &self.commit]).await?;
        Ok(list.lines().map(str::to_owned).collect())
    }
}
