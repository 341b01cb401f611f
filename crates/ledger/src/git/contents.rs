//! Looks at what a commit lacks, and at what it must not hold.
//!
//! A verdict is signed for a tree. Where that tree only points to files that lie elsewhere, the gate
//! would judge another app than the one that runs after the merge.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use blindgate_base::failure::Failure;
use blindgate_base::files;

use super::{Change, Checkout};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1";
/// Git LFS takes no larger file for a pointer.
const MAX_POINTER: u64 = 1024;
/// How far back the history is searched for a file.
const RECENT: &str = "--max-count=1000";

/// What an entry of a tree is, if its content is not in the tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Elsewhere {
    Submodule,
    LfsFile,
    /// A relative link that leads out of the app's folder.
    LinkOut,
    /// In an image it leads to a file of that image. Outside one, it leads anywhere.
    AbsoluteLink,
}

impl Elsewhere {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Submodule => "a submodule",
            Self::LfsFile => "a Git LFS file",
            Self::LinkOut | Self::AbsoluteLink => "a link out of the app's folder",
        }
    }

    fn of(app: &Path, file: &Path) -> Option<Self> {
        let path = app.join(file);
        let Ok(target) = path.read_link() else {
            let is_small = path.metadata().ok()?.len() <= MAX_POINTER;
            return (is_small && std::fs::read(path).ok()?.starts_with(LFS_POINTER))
                .then_some(Self::LfsFile);
        };
        let step = |depth: usize, part: Component<'_>| match part {
            Component::ParentDir => depth.checked_sub(1),
            Component::CurDir => Some(depth),
            _ => Some(depth + 1),
        };
        let climbs_out =
            target.components().try_fold(file.components().count() - 1, step).is_none();
        // Links that each stay inside can lead out together.
        let leads_out = || path.canonicalize().is_ok_and(|real| !real.starts_with(app));
        match target.is_absolute() {
            true => Some(Self::AbsoluteLink),
            false if climbs_out => Some(Self::LinkOut),
            false => leads_out().then_some(Self::AbsoluteLink),
        }
    }
}

impl Change {
    /// The entries of the judged tree whose content its `checkout` lacks, by path.
    pub async fn kept_elsewhere(
        &self,
        checkout: &Checkout,
    ) -> Result<BTreeMap<String, Elsewhere>, Failure> {
        let entries = self.repository.git(&["ls-tree", "-rz", &self.built]).await?;
        let submodules = entries.split('\0').filter(|entry| entry.starts_with("160000 "));
        let submodules = submodules
            .filter_map(|it| Some((it.split_once('\t')?.1.to_owned(), Elsewhere::Submodule)));
        let others = files::files(&checkout.app, false)?.into_iter().filter_map(|file| {
            Some((file.to_string_lossy().into_owned(), Elsewhere::of(&checkout.app, &file)?))
        });
        Ok(submodules.chain(others).collect())
    }

    /// Whether the commit has a copy of one of the files `now`, in any folder of the repository, or it
    /// or a recent ancestor has a copy of one of the files `ever`.
    pub async fn holds_a_copy(&self, now: &[PathBuf], ever: &[PathBuf]) -> Result<bool, Failure> {
        let tree = ["ls-tree", "-rz", &self.commit];
        let history =
            ["rev-list", "--objects", "--no-object-names", "--missing=print", RECENT, &self.commit];
        for (files, listing) in [(now, &tree[..]), (ever, &history)] {
            let objects = self.repository.git(listing).await?;
            for file in files.iter().filter_map(|it| it.canonicalize().ok()) {
                let id = self
                    .repository
                    .git(&["hash-object", "--no-filters", "--", &file.to_string_lossy()])
                    .await?;
                if objects.contains(&id) && file.metadata().is_ok_and(|it| it.len() > 0) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
