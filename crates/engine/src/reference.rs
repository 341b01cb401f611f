//! This module makes and builds private copies of the reference app, with or without a defect's
//! patch.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_base::files;
use blindgate_base::source::BadInput;
use blindgate_base::source::Source;
use blindgate_base::text::clip;
use blindgate_contract::evidence::Method;
use blindgate_contract::{Build, Contract, Variables, is_code};
use blindgate_driver::host::Host;
use blindgate_driver::launch::{Cache, Launcher};
use blindgate_oracle::verifier::Verifier;
use tempfile::TempDir;
use tokio::process::Command;

use crate::candidate::{self, Candidate};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// A copy of the reference app in a temporary folder, which is removed when this is dropped.
pub struct ReferenceCopy {
    root: TempDir,
    beside: TempDir,
    /// The app's folder under the root. Patches apply to the root.
    folder: PathBuf,
}

fn machine(error: impl std::fmt::Display) -> Halt {
    Halt::Machine(format!("cannot copy the reference app: {error}"))
}

/// Runs a command to its end. If it fails, the inner error is the tail of its standard error.
async fn run<A: AsRef<OsStr>>(
    folder: &Path,
    program: &str,
    arguments: &[A],
) -> Result<Result<(), String>, Halt> {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    // Keep git from using a repository above the copy, or one named in the caller's environment.
    command
        .env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder))
        .env("GIT_TERMINAL_PROMPT", "0");
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let output = tokio::time::timeout(TIME_LIMIT, command.output()).await;
    let output = output
        .map_err(|_| Halt::Machine(format!("{program} did not end within {TIME_LIMIT:?}")))?;
    let output = output.map_err(|error| Halt::Machine(format!("cannot run {program}: {error}")))?;
    let complaint = &output.stderr[output.stderr.len().saturating_sub(4000)..];
    Ok(output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(complaint).trim().to_owned()))
}

impl ReferenceCopy {
    pub(crate) fn empty(folder: &Path) -> Result<Self, Halt> {
        let new = || tempfile::Builder::new().prefix("blindgate-reference-").tempdir();
        Ok(Self {
            root: new().map_err(machine)?,
            beside: new().map_err(machine)?,
            folder: folder.to_owned(),
        })
    }

    fn fill(self, from: &Path, ignoring: bool) -> Result<Self, Halt> {
        files::copy(from, self.root.path(), ignoring).map_err(machine)?;
        Ok(self)
    }

    pub fn folder(&self) -> PathBuf {
        self.root.path().join(&self.folder)
    }

    pub(crate) fn of_folder(folder: &Path) -> Result<Self, Halt> {
        Self::empty("".as_ref())?.fill(folder, false)
    }

    /// A copy with each source file emptied, but for those of its tests. `None` if it has no such file.
    ///
    /// They are not removed, since an installed copy behind them on the path would then take their place.
    pub(crate) fn without_code(&self, contract: &Contract) -> Result<Option<Self>, Halt> {
        let copy = Self::of_folder(&self.folder())?;
        let mut code = files::files(&copy.folder(), false)?;
        code.retain(|file| is_code(file) && !contract.is_test_file(file));
        code.iter()
            .try_for_each(|file| files::save(&copy.folder().join(file), ""))
            .map_err(machine)?;
        Ok((!code.is_empty()).then_some(copy))
    }

    pub async fn of_reference(verifier: &Verifier) -> Result<Self, Halt> {
        let reference = &verifier.defects.reference;
        let copy = Self::empty(&reference.folder)?;
        let Some(repository) = &reference.repository else {
            let folder = verifier.root.join("hidden/reference");
            let remedy = match verifier.defects.qualification == Method::Defects
                && verifier.contract.deployment.compare.is_none()
            {
                true => {
                    "put the reference app there, name a `repository` in defects.yaml, or choose `qualification: mutants`"
                }
                false => {
                    "put the app as it should behave there, or name its `repository` and `commit` under `reference` in defects.yaml"
                }
            };
            return if folder.is_dir() {
                copy.fill(&folder, true)
            } else {
                Err(BadInput::file(&folder, "is missing", remedy).into())
            };
        };
        // A relative path starts from the verifier's folder.
        let local = verifier.root.join(repository).canonicalize();
        let repository =
            local.map_or_else(|_| repository.clone(), |path| path.display().to_string());
        let fetch = ["fetch", "--quiet", "--depth=1", "--", &repository, &reference.commit];
        for arguments in [
            &["init", "--quiet"][..],
            &fetch,
            &["checkout", "--quiet", "--detach", &reference.commit],
        ] {
            run(copy.root.path(), "git", arguments).await?.map_err(|complaint| {
                let problem = format!("the reference cannot be fetched: {}", clip(&complaint, 300));
                BadInput::file(
                    &verifier.root.join("hidden/defects.yaml"),
                    problem,
                    "check `repository` and `commit`, and that git can reach them",
                )
            })?;
        }
        std::fs::remove_dir_all(copy.root.path().join(".git")).map_err(machine)?;
        Ok(copy)
    }

    pub async fn patched(&self, patch: &Path) -> Result<Self, Halt> {
        let copy = Self::empty(&self.folder)?.fill(self.root.path(), false)?;
        let absolute = patch.canonicalize().map_err(|error| {
            BadInput::file(patch, format!("cannot be read: {error}"), "check the path")
        })?;
        let mut applied =
            run(copy.root.path(), "git", &["apply".as_ref(), absolute.as_os_str()]).await?;
        // Windows may have saved the patch with other line ends, or as UTF-16.
        if let (Err(_), Ok(source)) = (&applied, Source::read(patch)) {
            let plain = copy.beside.path().join("patch");
            blindgate_base::files::save_private(&plain, &*source.text).map_err(machine)?;
            applied = run(
                copy.root.path(),
                "git",
                &["apply".as_ref(), "--ignore-whitespace".as_ref(), plain.as_os_str()],
            )
            .await?;
        }
        applied.map_err(|complaint| {
            let remedy = "make it anew with `git diff`, with paths from the root of the reference";
            BadInput::file(patch, format!("does not apply: {}", clip(&complaint, 300)), remedy)
        })?;
        Ok(copy)
    }

    /// The app's folder without the paths that the contract ignores, as a candidate's build gets
    /// it. A patch may touch those paths, so they are removed from a second copy.
    fn narrowed(&self, build: &Build) -> Result<PathBuf, Halt> {
        if !build.ignores_anything() {
            return Ok(self.folder());
        }
        let app = self.beside.path().join("app");
        files::copy(&self.folder(), &app, false).map_err(machine)?;
        for file in files::files(&app, false)?.into_iter().filter(|file| build.ignores(file)) {
            std::fs::remove_file(app.join(file)).map_err(machine)?;
        }
        Ok(app)
    }

    /// Prepares the copy as `defects.yaml` says, and builds it.
    pub async fn build(
        &self,
        host: &dyn Host,
        verifier: &Verifier,
        launcher: Launcher,
        cache: Cache,
    ) -> Result<Candidate, Halt> {
        let app = self.narrowed(&verifier.contract.build)?;
        if let Some(prepare) =
            verifier.defects.reference.prepare.as_ref().filter(|_| launcher == Launcher::Process)
        {
            run(&app, "sh", &["-c", prepare])
                .await?
                .map_err(|output| Halt::App { what: format!("`{prepare}` failed"), output })?;
        }
        let built =
            candidate::build(host, launcher, &verifier.contract, &app, cache, &Variables::new())
                .await?;
        Ok(Candidate::Built(Ok(built)))
    }
}

/// `halt` as the verifier's trouble, if it is the reference's. The builder must get neither the blame nor the text.
pub(crate) fn blame_verifier(verifier: &Verifier, halt: Halt) -> Halt {
    let Halt::App { what, output } = halt else { return halt };
    let problem = format!("the reference app fails: {what} {}", clip(&output, 2000));
    let remedy = "run a trial on the reference alone, without `compare`";
    BadInput::file(&verifier.root.join("hidden"), problem.trim_end(), remedy).into()
}
