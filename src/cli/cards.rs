//! `blindgate cards` shows the builder the verdict and the failure cards for the current commit. It
//! reads them from a local output folder or from a check on GitHub.

use std::path::{Path, PathBuf};
use std::time::Duration;

use blindgate_base::files;
use blindgate_contract::evidence::Verdict;
use blindgate_feedback::output::say;
use blindgate_feedback::source::{Found, Source};
use blindgate_feedback::summary::Next;
use blindgate_ledger::git::Workspace;
use tokio::time::Instant;

use super::{Exit, Failure};

/// The flags that say where the gate's feedback is.
#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct FeedbackSource {
    /// Read the verdict from this folder, which `blindgate run --out` wrote. The path starts at the
    /// repository's root [default: blindgate-out, unless `origin` is on github.com]
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
    /// Read the verdict from blindgate's check or comment in this GitHub repository. Set
    /// GITHUB_API_URL for a server other than github.com
    #[arg(long, value_name = "OWNER/NAME", conflicts_with = "from")]
    pub github: Option<String>,
    /// The name of blindgate's check on GitHub [default: blindgate]
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    pub check_name: Option<String>,
    /// The longest time to wait for a verdict. For the hook, this includes the commands that it
    /// runs
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub time_limit: u64,
}

impl FeedbackSource {
    pub fn source(&self, workspace: &Workspace) -> Result<Source, Failure> {
        let folder = |path: &Path| Ok(Source::Folder(workspace.root.join(path)));
        match &self.from {
            Some(path) => folder(path),
            None => match self.github.clone().or_else(|| workspace.name_on("github.com")) {
                Some(name) => {
                    Source::github(&name, self.check_name.as_deref().unwrap_or("blindgate"))
                }
                None => folder("blindgate-out".as_ref()),
            },
        }
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + Duration::from_secs(self.time_limit)
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: FeedbackSource,
    /// Wait until the commit has a verdict, up to --time-limit
    #[arg(long)]
    wait: bool,
    /// Print the verdict and the cards as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let workspace = Workspace::around(".".as_ref())?;
    let head = workspace.head().ok_or_else(|| Failure::Usage("there is no commit yet".into()))?;
    let deadline = if args.wait { args.source.deadline() } else { Instant::now() };
    let feedback =
        match args.source.source(&workspace)?.wait(&head.commit, deadline, deadline).await? {
            Found::Judged(feedback) => feedback,
            Found::Running => {
                return Err(Failure::Broke("the gate has not ended yet; add --wait".into()));
            }
            Found::Nothing => {
                return Err(Failure::Broke(format!("the gate has not judged {}", head.commit)));
            }
        };
    say(match args.json {
        true => files::json(&feedback).map_err(Failure::Broke)?,
        false => feedback.text(),
    }
    .trim_end());
    Ok(match (feedback.verdict, feedback.next) {
        (None, Next::Done) => Exit::Pass,
        (None, _) => Exit::Refused,
        (Some(Verdict::Pass), Next::Mend | Next::Stop) => Exit::NoVerdict,
        (Some(verdict), _) => verdict.into(),
    })
}
