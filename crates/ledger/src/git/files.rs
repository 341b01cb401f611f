//! This module compares and combines the files of two trees of the app.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use blindgate_base::failure::Failure;

use super::{Change, MAX_OUTPUT, Repository};

/// A tree's id, and a function that selects some of its files.
type Part<'a> = (&'a str, &'a dyn Fn(&Path) -> bool);

impl Repository {
    /// The id of a tree with the files of these `parts`. No file's content is fetched for this.
    pub(super) async fn combined(&self, parts: &[Part<'_>]) -> Result<String, Failure> {
        let mut entries = Vec::new();
        for (tree, is_wanted) in parts {
            let all = self.run(self.command(&["ls-tree", "-rz", tree]), MAX_OUTPUT).await?;
            for entry in all.split_inclusive(|byte| *byte == 0) {
                let name = entry[..entry.len() - 1].splitn(2, |byte| *byte == b'\t').last();
                if is_wanted(OsStr::from_bytes(name.unwrap_or_default()).as_ref()) {
                    entries.extend(entry);
                }
            }
        }
        let list = tempfile::tempfile()
            .and_then(|mut file| file.write_all(&entries).and(file.rewind()).map(|()| file));
        self.git(&["read-tree", "--empty"]).await?;
        let mut add = self.command(&["update-index", "-z", "--index-info"]);
        add.stdin(list.map_err(Failure::cannot("list the files of a tree"))?);
        self.run(add, MAX_OUTPUT).await?;
        self.git(&["write-tree", "--missing-ok"]).await
    }

    /// Writes these `folders` of a tree into `to`. Their contents are fetched in one request, and no others are.
    pub async fn export_folders(
        &self,
        tree: &str,
        folders: &[&str],
        to: &Path,
    ) -> Result<(), Failure> {
        let is_wanted = |file: &Path| folders.iter().any(|it| file.starts_with(it));
        self.export(&self.combined(&[(tree, &is_wanted)]).await?, to).await
    }
}

impl Change {
    /// The id of `tree` without the files that `is_left_out` selects.
    pub async fn tree_without(
        &self,
        tree: &str,
        is_left_out: impl Fn(&Path) -> bool,
    ) -> Result<String, Failure> {
        self.repository.combined(&[(tree, &|file| !is_left_out(file))]).await
    }

    /// The id of the judged tree, with the files that `is_theirs` selects as the tree `other` has them. Such a
    /// file that `other` lacks is left out, unless it `may_stay`.
    pub async fn tree_with(
        &self,
        other: &str,
        is_theirs: impl Fn(&Path) -> bool,
        may_stay: impl Fn(&Path) -> bool,
    ) -> Result<String, Failure> {
        self.repository
            .combined(&[
                (&self.built, &|file| !is_theirs(file) || may_stay(file)),
                (other, &is_theirs),
            ])
            .await
    }

    /// The numbers of the lines that the judged tree has added or changed since the tree `old`, by file.
    pub async fn changed_lines(
        &self,
        old: &str,
    ) -> Result<BTreeMap<PathBuf, BTreeSet<u32>>, Failure> {
        // With this indicator, no added line can pass for the header `+++ FILE`.
        let words =
            "-c core.quotePath=false diff --text --unified=0 --no-prefix --output-indicator-new=>";
        let diff = words.split(' ').chain([old, &self.built]).collect::<Vec<_>>();
        let (mut changed, mut file) = (BTreeMap::<_, BTreeSet<_>>::new(), PathBuf::new());
        for line in self.repository.over_the_network(&diff).await?.lines() {
            if let Some(name) = line.strip_prefix("+++ ") {
                file = name.trim_end_matches('\t').trim_matches('"').into();
            } else if let Some(range) = line.strip_prefix("@@ ").and_then(|it| it.split(' ').nth(1))
            {
                let (first, count) = range.split_once(',').unwrap_or((range, "1"));
                if let (Ok(first), Ok(count @ 1..)) = (first.parse::<u32>(), count.parse::<u32>()) {
                    changed.entry(file.clone()).or_default().extend(first..first + count);
                }
            }
        }
        Ok(changed)
    }
}
