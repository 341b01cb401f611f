//! This module fetches from the verifier's repository, into folders that only this user can read.

use std::os::unix::fs::PermissionsExt;

use blindgate_base::failure::Failure;
use blindgate_github::runner::Runner;
use blindgate_ledger::git::{Origin, Repository};
use blindgate_ledger::store::{GitBranch, Ledger};
use tempfile::TempDir;

use super::Job;

/// The folders that are needed before the app's build. None of them is hidden.
pub const PUBLIC_FOLDERS: &[&str] = &["public", "preregistration"];
pub const ALL_FOLDERS: &[&str] = &["public", "preregistration", "hidden"];

/// Access to the git repository that holds the verifier and its ledger.
pub struct VerifierRepository<'a> {
    job: &'a Job<'a>,
    origin: Origin,
}

/// What comes before `owner/name` in an address for git over SSH. The user is not `git` on every GitHub.
fn ssh_server(runner: &Runner) -> String {
    let own = runner
        .ssh_url
        .as_ref()
        .and_then(|it| it.strip_suffix(&format!("{}.git", runner.repository)));
    own.map(str::to_owned).unwrap_or_else(|| {
        let url = runner.server_url.parse::<http::Uri>().ok();
        format!("ssh://git@{}/", url.as_ref().and_then(http::Uri::host).unwrap_or_default())
    })
}

impl<'a> VerifierRepository<'a> {
    pub async fn of(job: &'a Job<'a>) -> Result<Self, Failure> {
        let Job { runner, inputs, .. } = job;
        if !inputs.mode.qualifies() && inputs.verifier.eq_ignore_ascii_case(&runner.repository) {
            return Err(Failure::Refused(
                "same-repository: the builder can read all of its own repository; keep the \
                 verifier in another"
                    .to_owned(),
            ));
        }
        let own = Some(&inputs.token).filter(|_| inputs.mode.qualifies());
        let origin = match (&inputs.verifier_key, inputs.verifier_token.as_ref().or(own)) {
            (Some(key), _) => {
                let keys = job.as_the_workflow()?.ssh_keys().await?;
                let known: String = keys.iter().map(|key| format!("* {key}\n")).collect();
                Origin::with_key(
                    format!("{}{}.git", ssh_server(runner), inputs.verifier),
                    key,
                    &known,
                )?
            }
            (None, Some(token)) => {
                Origin::with_token(format!("{}/{}.git", runner.server_url, inputs.verifier), token)
            }
            (None, None) => {
                return Err(Failure::Usage(
                    "the inputs `verifier-token` and `verifier-key` are both empty; keep one as a \
                     secret of the job's environment"
                        .to_owned(),
                ));
            }
        };
        Ok(Self { job, origin })
    }

    pub async fn ledger(&self) -> Result<Ledger, Failure> {
        Ledger::on(GitBranch::new(&self.origin, &self.job.inputs.ledger_branch).await?).await
    }

    /// The commit at the tip of the repository's default branch.
    pub async fn head(&self) -> Result<String, Failure> {
        Repository::new(&self.origin).await?.fetch("HEAD", Some(1)).await
    }

    /// Exports `folders` of the verifier at `commit` to a temporary folder, and nothing else.
    pub async fn fetch(&self, commit: &str, folders: &[&str]) -> Result<TempDir, Failure> {
        let root = tempfile::Builder::new()
            .prefix("blindgate-verifier-")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()
            .map_err(Failure::cannot("make a folder for the verifier"))?;
        let repository = Repository::new(&self.origin).await?;
        let commit = repository.fetch(commit, Some(1)).await?;
        let path = &self.job.inputs.verifier_path;
        if let Some(tree) = repository.tree(&commit, path).await {
            repository.export_folders(&tree, folders, root.path()).await?;
        }
        if !root.path().join("public").is_dir() {
            return Err(Failure::Usage(format!(
                "the verifier's repository has no {path}public/; check the input `verifier-path`"
            )));
        }
        Ok(root)
    }
}
