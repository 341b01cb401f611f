//! This module runs git in a scratch repository, which it fills by fetching from another.
//!
//! Git obeys a repository's configuration, which can name programs to run. So the gate only fetches
//! from the builder's repository, and does all other work in the scratch one.

mod change;
mod contents;
mod files;
mod line;
mod origin;
mod requests;
mod workspace;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use blindgate_base::failure::Failure;
use blindgate_base::text::clip;
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

pub use change::{Change, Checkout};
pub use contents::Elsewhere;
pub use origin::Origin;
pub use workspace::Workspace;

const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
const NETWORK_TRIES: u32 = 3;
const MAX_OUTPUT: usize = 256 << 20;

/// The `.gitconfig` of git's private home. The `uploadpack` section lets a repository on this
/// machine serve partial fetches, and fetches by commit id.
const CONFIGURATION: &str = "[safe]\n directory = *\n\
                             [uploadpack]\n allowFilter = true\n allowAnySHA1InWant = true\n";
/// These outrank whatever the user's own configuration says.
const SETTINGS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.excludesFile=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "user.name=blindgate",
    "user.email=blindgate@invalid",
];
/// Overrides the app's `.gitattributes`, so that the committed bytes are judged unconverted.
const ATTRIBUTES: &str = "* -text -ident -filter !working-tree-encoding !diff\n";
/// Lets those attributes have their way, for a comparison with the builder's own files.
const ATTRIBUTES_OF_A_WORK_TREE: &str = "* -filter !diff\n";

/// A scratch git repository in a temporary folder, which is removed on drop.
pub struct Repository {
    origin: Origin,
    home: TempDir,
    folder: PathBuf,
}

/// Reads at most `limit` bytes, then closes the pipe, which ends a writer that has more.
async fn read(pipe: Option<impl AsyncRead + Unpin>, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit as u64).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

impl Repository {
    pub async fn new(origin: &Origin) -> Result<Self, Failure> {
        let repository = Self::without_origin(origin.clone()).await?;
        repository.git(&["remote", "add", "--", "origin", &origin.url]).await?;
        Ok(repository)
    }

    pub async fn empty() -> Result<Self, Failure> {
        Self::without_origin(Origin::local("a scratch repository")).await
    }

    async fn without_origin(origin: Origin) -> Result<Self, Failure> {
        let prepare = || {
            let home = tempfile::Builder::new()
                .prefix("blindgate-git-")
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
                .tempdir()?;
            let folder = home.path().join("repository");
            std::fs::create_dir_all(folder.join(".git/info"))?;
            std::fs::write(folder.join(".git/info/attributes"), ATTRIBUTES)?;
            std::fs::write(home.path().join(".gitconfig"), CONFIGURATION)?;
            Ok::<_, std::io::Error>((home, folder))
        };
        let (home, folder) = prepare().map_err(Failure::cannot("make a scratch repository"))?;
        let repository = Self { origin, home, folder };
        repository.git(&["init", "--quiet", "--template="]).await?;
        Ok(repository)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn set_attributes(&self, attributes: &str) -> Result<(), Failure> {
        std::fs::write(self.folder.join(".git/info/attributes"), attributes)
            .map_err(Failure::cannot("set up git"))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        self.origin.equip(&mut command, self.home.path());
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        command.current_dir(&self.folder).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.kill_on_drop(true);
        command
    }

    /// Runs `command` and returns the first `limit` bytes of its output.
    async fn run(&self, mut command: Command, limit: usize) -> Result<Vec<u8>, Failure> {
        let mut child = command.spawn().map_err(Failure::cannot("run git"))?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let all =
            async { tokio::try_join!(read(stdout, limit), read(stderr, MAX_OUTPUT), child.wait()) };
        let (output, complaint, status) = tokio::time::timeout(TIME_LIMIT, all)
            .await
            .map_err(Failure::cannot("wait for git"))?
            .map_err(Failure::cannot("run git"))?;
        if status.success() || output.len() == limit {
            return Ok(output);
        }
        let complaint = text(&complaint).lines().collect::<Vec<_>>().join(" ");
        Err(Failure::Broke(format!("git failed on {}: {}", self.origin, clip(&complaint, 400))))
    }

    pub async fn git(&self, arguments: &[&str]) -> Result<String, Failure> {
        Ok(text(&self.run(self.command(arguments), MAX_OUTPUT).await?))
    }

    async fn with_retries(
        &self,
        command: impl Fn() -> Command,
        limit: usize,
    ) -> Result<Vec<u8>, Failure> {
        for attempt in (1..NETWORK_TRIES).filter(|_| !self.origin.is_local()) {
            if let Ok(output) = self.run(command(), limit).await {
                return Ok(output);
            }
            tokio::time::sleep(Duration::from_millis(500) * attempt).await;
        }
        self.run(command(), limit).await
    }

    /// Runs git, with retries if the origin is remote. The command must be safe to repeat.
    pub async fn over_the_network(&self, arguments: &[&str]) -> Result<String, Failure> {
        Ok(text(&self.with_retries(|| self.command(arguments), MAX_OUTPUT).await?))
    }

    /// Fetches a reference or a commit, and returns the commit's id. The contents of files are
    /// fetched later, when they are read.
    pub async fn fetch(&self, what: &str, depth: Option<u32>) -> Result<String, Failure> {
        self.fetch_all(&[what], depth).await
    }

    /// The same for several, in one request. Returns the id of the first.
    async fn fetch_all(&self, all: &[&str], depth: Option<u32>) -> Result<String, Failure> {
        let depth = depth.map_or("--update-shallow".to_owned(), |depth| format!("--depth={depth}"));
        let fetch = ["fetch", "--quiet", "--no-tags", "--filter=blob:none", &depth, "--", "origin"];
        let command = || {
            let mut command = self.command(&[&fetch, all].concat());
            // From a shallow origin, git would otherwise fetch each missing parent on its own,
            // without end.
            command.env("GIT_NO_LAZY_FETCH", "1");
            command
        };
        self.with_retries(command, MAX_OUTPUT).await?;
        self.git(&["rev-parse", "--verify", "FETCH_HEAD^{commit}"]).await
    }

    /// Reads the first `limit` bytes of the file that `name` gives as `COMMIT:PATH`.
    pub async fn blob(&self, name: &str, limit: usize) -> Result<Vec<u8>, Failure> {
        self.with_retries(|| self.command(&["cat-file", "blob", name]), limit).await
    }

    /// The id of a commit's folder, if it has that folder. An empty path is its root.
    pub async fn tree(&self, commit: &str, path: &str) -> Option<String> {
        let id = self.git(&["rev-parse", "--verify", &format!("{commit}:{path}")]).await.ok()?;
        self.git(&["rev-parse", "--verify", &format!("{id}^{{tree}}")]).await.ok()
    }

    /// Writes the files of a tree into a new folder.
    pub async fn export(&self, tree: &str, to: &Path) -> Result<(), Failure> {
        std::fs::create_dir_all(to).map_err(Failure::cannot("make a folder for a checkout"))?;
        let command = || {
            let mut command = self.command(&["read-tree", "--reset", "-u", tree]);
            command.env("GIT_WORK_TREE", to);
            command
        };
        _ = std::fs::remove_file(self.folder.join(".git/index"));
        self.with_retries(command, MAX_OUTPUT).await.map(drop)
    }

    /// Whether `ancestor` is `head` or one of its ancestors. An error of git counts as no.
    pub async fn contains(&self, head: &str, ancestor: &str) -> bool {
        let mut command = self.command(&["merge-base", "--is-ancestor", ancestor, head]);
        command.env("GIT_NO_LAZY_FETCH", "1");
        self.run(command, MAX_OUTPUT).await.is_ok()
    }
}
