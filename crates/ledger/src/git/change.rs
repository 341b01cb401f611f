//! This module reads the commit that is to be judged.
//!
//! A local checkout or a remote repository comes in. Out come a private copy of the app's files,
//! the diff since the series' last judged commit, and what the builder declared in commit trailers.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::text::clip;
use blindgate_contract::{Build, SPEC};
use itertools::Itertools;
use tempfile::TempDir;

use super::{ATTRIBUTES, ATTRIBUTES_OF_A_WORK_TREE};
use super::{MAX_OUTPUT, Origin, Repository, text};
use crate::policy::{Declaration, Diff, Observed};

const MAX_PATCH: usize = 1 << 20;
const MAX_INSTRUCTIONS: usize = 256 << 10;
/// The most instruction files that are read for one round, over all its commits.
const MAX_READS: usize = 100;
const MAX_COMMITS: &str = "--max-count=250";

const DEFAULT_BRANCHES: [&str; 3] =
    ["refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master"];

/// A commit to be judged, fetched into a scratch repository, with its series, author and base.
pub struct Change {
    pub(super) repository: Repository,
    pub series: String,
    pub author: String,
    pub commit: String,
    /// The git tree id of the app's folder.
    pub tree: String,
    /// The id of that tree without the ignored paths. This is the tree that is judged.
    pub built: String,
    pub(super) build: Build,
    /// The tip of the branch that the change is meant for.
    pub base: Option<String>,
    /// Whether the builder had no say in `base`. It can move any branch of its own repository, but
    /// neither a protected one on the server nor a commit that the owner names by its id.
    pub is_base_fixed: bool,
    /// Whether `series` is only the name of the builder's branch.
    pub is_series_guessed: bool,
    /// The path of the app's folder in the repository, with a trailing slash. Empty for the root.
    pub(super) prefix: String,
}

/// A temporary folder with the app's committed files and nothing else. It is removed on drop.
pub struct Checkout {
    pub app: PathBuf,
    _root: TempDir,
}

impl Change {
    /// Fetches `commit`, which is a whole id, from a remote repository. `base` is the reference that it is to merge into.
    pub async fn remote(
        origin: &Origin,
        [series, author]: [String; 2],
        commit: &str,
        base: &str,
    ) -> Result<Self, Failure> {
        let repository = Repository::new(origin).await?;
        let (base, commit) =
            (Some(repository.fetch_all(&[base, commit], None).await?), commit.to_owned());
        let tree = repository.git(&["rev-parse", &format!("{commit}^{{tree}}")]).await?;
        let (built, build, prefix) = (tree.clone(), Build::default(), String::new());
        Ok(Self {
            repository,
            series,
            author,
            commit,
            tree,
            built,
            build,
            base,
            is_base_fixed: true,
            is_series_guessed: false,
            prefix,
        })
    }

    /// Reads the commit that is checked out in `app`. The series is the branch's name, or empty if
    /// `HEAD` is detached. The builder can put any name on a commit, so the author is always `local`.
    pub async fn local(app: &Path, base: Option<&str>) -> Result<Self, Failure> {
        Self::local_at(app, "HEAD", base).await
    }

    /// Like [`Self::local`], for any revision of `app`'s repository.
    pub async fn local_at(app: &Path, revision: &str, base: Option<&str>) -> Result<Self, Failure> {
        let mut repository = Repository::empty().await?;
        // `rev-parse` and `symbolic-ref` only read, whatever that repository's configuration says.
        let ask = async |arguments: &[&str]| {
            let mut command = repository.command(arguments);
            command.current_dir(app).env("GIT_NO_LAZY_FETCH", "1");
            repository.run(command, MAX_OUTPUT).await.ok().map(|output| text(&output))
        };
        let find =
            async |name: &str| ask(&["rev-parse", "--verify", "--end-of-options", name]).await;
        let (Some(root), Some(prefix), Some(commit)) = (
            ask(&["rev-parse", "--absolute-git-dir"]).await,
            ask(&["rev-parse", "--show-prefix"]).await,
            find(&format!("{revision}^{{commit}}")).await,
        ) else {
            if revision != "HEAD" {
                return Err(Failure::Usage(format!(
                    "git finds no commit `{}` in {}; name a checkout that has it with --app",
                    clip(revision, 100),
                    app.display()
                )));
            }
            return Err(Failure::Refused(format!(
                "{} is in no git repository with a commit. A recorded run judges a commit; \
                 --trial takes any folder",
                app.display()
            )));
        };
        if commit.len() != 40 {
            return Err(Failure::Refused(
                "the app's repository names its objects by SHA-256; only SHA-1 is supported".into(),
            ));
        }
        let branch = ask(&["symbolic-ref", "--short", "HEAD"]).await;
        let mut base_tip = None;
        for name in base.into_iter().chain(DEFAULT_BRANCHES.into_iter().filter(|_| base.is_none()))
        {
            base_tip = base_tip.or(find(name).await);
        }
        if let (Some(base), None) = (base, &base_tip) {
            return Err(Failure::Usage(format!(
                "the app's repository has no `{base}`; check --base"
            )));
        }

        let is_base_fixed =
            base.zip(base_tip.as_ref()).is_some_and(|(name, tip)| name.eq_ignore_ascii_case(tip));
        repository.origin = Origin::local(&root);
        repository.git(&["remote", "add", "--", "origin", &root]).await?;
        let commit = repository.fetch(&commit, None).await?;
        let base = match base_tip {
            Some(tip) => Some(repository.fetch(&tip, None).await?),
            None => None,
        };
        let tree = repository.tree(&commit, &prefix).await.ok_or_else(|| {
            Failure::Refused(format!("{} is not part of the commit; commit it", app.display()))
        })?;
        let (series, author) = (branch.unwrap_or_default(), "local".to_owned());
        let (built, build) = (tree.clone(), Build::default());
        Ok(Self {
            repository,
            series,
            author,
            commit,
            tree,
            built,
            build,
            base,
            is_base_fixed,
            is_series_guessed: true,
            prefix,
        })
    }

    /// Lists the committed files that have been modified in `app`. Line ends make no difference,
    /// nor does an encoding that `.gitattributes` asks for.
    ///
    /// Absent files are not named: a checkout may be sparse, and a `.git` that leads to another
    /// repository must not list that one's files.
    pub async fn uncommitted(&self, app: &Path) -> Result<Vec<String>, Failure> {
        self.repository.git(&["read-tree", &self.built]).await?;
        let words = "-c core.fileMode=false diff -z --numstat --diff-filter=d --ignore-cr-at-eol \
                     --ignore-submodules";
        let mut diff = self.repository.command(&words.split(' ').collect_vec());
        diff.env("GIT_WORK_TREE", app);
        self.repository.set_attributes(ATTRIBUTES_OF_A_WORK_TREE)?;
        let lines = self.repository.run(diff, MAX_OUTPUT).await;
        self.repository.set_attributes(ATTRIBUTES)?;
        let lines = text(&lines?);
        let changed = lines.split('\0').filter(|line| !line.starts_with("0\t0\t"));
        let mut changed = changed.filter_map(|line| line.splitn(3, '\t').nth(2)).collect_vec();
        if !changed.is_empty() {
            let elsewhere = self.kept_elsewhere(&self.checkout().await?).await?;
            changed.retain(|name| !elsewhere.contains_key(*name));
        }
        Ok(changed.into_iter().map(|name| clip(name, 200)).collect())
    }

    pub async fn checkout(&self) -> Result<Checkout, Failure> {
        self.checkout_of(&self.built).await
    }

    pub async fn checkout_of(&self, tree: &str) -> Result<Checkout, Failure> {
        // A database that the process launcher starts may run as another user.
        let root = tempfile::Builder::new()
            .prefix("blindgate-app-")
            .permissions(std::fs::Permissions::from_mode(0o755))
            .tempdir()
            .and_then(|root| Ok((root.path().canonicalize()?.join("app"), root)));
        let (app, root) = root.map_err(Failure::cannot("make a folder for the app"))?;
        self.repository.export(tree, &app).await?;
        Ok(Checkout { app, _root: root })
    }

    /// Whether the commit is up to date with its base: it descends from the base branch's tip.
    pub async fn contains_base(&self) -> bool {
        match &self.base {
            Some(base) => self.repository.contains(&self.commit, base).await,
            None => false,
        }
    }

    /// Whether the commit has the trailer with which an agent says that it waits for a verdict.
    pub async fn is_declared_done(&self) -> bool {
        let log = ["log", "--max-count=1", "--format=%(trailers:only,unfold)", &self.commit];
        self.repository.git(&log).await.is_ok_and(|it| Declaration::parse(&self.commit, &it).done)
    }

    /// Whether the commit descends from `other`.
    pub async fn contains(&self, other: &str) -> bool {
        self.repository.contains(&self.commit, other).await
    }

    /// Whether `commit` is on the base branch, and is not the commit being judged.
    pub async fn base_has(&self, commit: &str) -> bool {
        match &self.base {
            Some(base) => commit != self.commit && self.repository.contains(base, commit).await,
            None => false,
        }
    }

    /// The merge base of the change and its base branch. `None` if there is none, or if the
    /// change's commit is itself on the base branch.
    pub async fn merge_base(&self) -> Option<String> {
        let fork = self.repository.git(&["merge-base", self.base.as_ref()?, &self.commit]).await;
        fork.ok().filter(|fork| *fork != self.commit)
    }

    /// The commit that the change started from: the merge base, or else the commit's parent.
    pub async fn fork(&self) -> Option<String> {
        match self.merge_base().await {
            Some(fork) => Some(fork),
            None => self
                .repository
                .git(&["rev-parse", "--verify", &format!("{}^", self.commit)])
                .await
                .ok(),
        }
    }

    /// Describes the diff and the declarations since `previous`, the series' last judged commit.
    /// Adds the patch and the instruction files to `objects`.
    pub async fn since(
        &self,
        previous: Option<&str>,
        objects: &mut Vec<Vec<u8>>,
    ) -> Result<(Observed, Vec<Declaration>), Failure> {
        // After a forced push, `previous` may be on no branch, or gone.
        let fetched = match previous {
            Some(commit) if self.repository.contains(&self.commit, commit).await => {
                Some(commit.to_owned())
            }
            Some(commit) => self.repository.fetch(commit, None).await.ok(),
            None => None,
        };
        let from = fetched.or(self.fork().await);
        let diff = self.diff(from.clone(), objects).await?;
        let declared = self.declarations(from.as_deref(), objects).await?;
        let commit_in = previous.map(str::to_owned).or(from);
        let base = match self.merge_base().await {
            Some(fork) => Some(self.tree_of(Some(&fork)).await?),
            None => None,
        };
        let (commit_out, tree) = (self.commit.clone(), self.tree.clone());
        let built = Some(self.built.clone()).filter(|built| *built != tree);
        Ok((
            Observed {
                commit_in,
                commit_out,
                tree,
                built,
                base,
                base_tip: self.base.clone(),
                diff,
            },
            declared,
        ))
    }

    /// The first `limit` bytes of the diff from the commit `from`, without `public-spec/`. Without
    /// `from`, the diff adds the whole app.
    pub async fn whole(&self, from: Option<&str>, limit: usize) -> Result<Vec<u8>, Failure> {
        let (old, unseen) = (self.tree_of(from).await?, format!(":(exclude){SPEC}"));
        // `--text`, or one odd byte would make git call a file binary and hide its content.
        let diff = || {
            self.repository.command(&[
                "diff",
                "--text",
                "--unified=20",
                &old,
                &self.built,
                "--",
                ".",
                &unseen,
            ])
        };
        self.repository.with_retries(diff, limit).await
    }

    /// The tree id of the app's folder in `commit`, without the ignored paths.
    pub async fn tree_of(&self, commit: Option<&str>) -> Result<String, Failure> {
        self.repository.narrowed(&self.whole_tree_of(commit).await?, &self.build).await
    }

    /// The tree id of the app's folder in `commit`, or the empty tree if there is no such folder.
    pub(super) async fn whole_tree_of(&self, commit: Option<&str>) -> Result<String, Failure> {
        let tree = match commit {
            Some(commit) => self.repository.tree(commit, &self.prefix).await,
            None => None,
        };
        match tree {
            Some(tree) => Ok(tree),
            None => self.repository.git(&["mktree"]).await,
        }
    }

    async fn diff(
        &self,
        from: Option<String>,
        objects: &mut Vec<Vec<u8>>,
    ) -> Result<Diff, Failure> {
        let (repository, old) = (&self.repository, self.tree_of(from.as_deref()).await?);
        let counts =
            match repository.over_the_network(&["diff", "--numstat", &old, &self.built]).await {
                // A partial clone may lack the old files.
                Err(_) if repository.origin.is_local() => {
                    objects.push(Vec::new());
                    return Ok(Diff {
                        from,
                        patch: Digest::of(""),
                        files: 0,
                        added: 0,
                        removed: 0,
                        cut: true,
                    });
                }
                counts => counts?,
            };
        let column = |index| {
            counts
                .lines()
                .filter_map(|line| line.split('\t').nth(index)?.parse::<usize>().ok())
                .sum()
        };
        let patch =
            repository.run(repository.command(&["diff", &old, &self.built]), MAX_PATCH).await?;
        let diff = Diff {
            from,
            patch: Digest::of(&patch),
            files: counts.lines().count(),
            added: column(0),
            removed: column(1),
            cut: patch.len() == MAX_PATCH,
        };
        objects.push(patch);
        Ok(diff)
    }

    /// Reads the trailers of the commits since `from`. Leaves out the base's commits, and commits
    /// that were only rebased.
    async fn declarations(
        &self,
        from: Option<&str>,
        objects: &mut Vec<Vec<u8>>,
    ) -> Result<Vec<Declaration>, Failure> {
        let mut range =
            vec![from.map_or(self.commit.clone(), |from| format!("{from}...{}", self.commit))];
        if let Some(base) = &self.base
            && !self.repository.contains(base, &self.commit).await
        {
            range.push(format!("^{base}"));
        }
        let format = "--format=%H%n%(trailers:only,unfold)";
        let log = ["log", "-z", "--reverse", "--cherry-pick", "--right-only", MAX_COMMITS, format];
        let log = log.into_iter().chain(range.iter().map(String::as_str)).collect_vec();
        let commits = self.repository.over_the_network(&log).await?;
        let mut all = (commits.split('\0').filter_map(|commit| commit.split_once('\n')))
            .map(|(commit, trailers)| Declaration::parse(commit, trailers))
            .collect_vec();
        let files =
            all.iter_mut().rev().flat_map(|Declaration { commit, instructions, .. }| {
                instructions
                    .iter_mut()
                    .map(move |(path, digest)| (format!("{commit}:{path}"), digest))
            });
        for (name, digest) in files.take(MAX_READS) {
            if self.repository.git(&["rev-parse", "--verify", &name]).await.is_ok()
                && let Ok(content) = self.repository.blob(&name, MAX_INSTRUCTIONS).await
            {
                *digest = Some(Digest::of(&content));
                objects.push(content);
            }
        }
        Ok(all)
    }
}
