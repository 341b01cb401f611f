//! `blindgate run` judges an app. A recorded run judges a commit with a frozen, qualified verifier,
//! writes to the ledger and signs the verdict. A trial (`--trial`) takes the app and the verifier
//! as they stand, and records and signs nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use blindgate_base::digest::Digest;
use blindgate_base::files;
use blindgate_contract::Build;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use blindgate_driver::host::Host;
use blindgate_engine::Jobs;
use blindgate_engine::qualify::Qualification;
use blindgate_feedback::progress::Reporter;
use blindgate_feedback::summary::{self, Feedback};
use blindgate_feedback::{out_folder, output};
use blindgate_ledger::git::Change;
use blindgate_ledger::manifest::{Frozen, redact, verifier_digest};
use blindgate_ledger::policy::{Execution, History};
use blindgate_oracle::verifier::Verifier;
use blindgate_signing::Signer;
use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;
use jiff::Timestamp;

use super::{Exit, Failure, app, place};
use crate::merge_policy::{NextStep, Proposal};
use crate::recorded_run::{RecordedRun, WholeVerifier};
use crate::{attest, merge_policy, recorded_run};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(super) place: place::Args,
    #[command(flatten)]
    pub(super) app: app::Args,
    /// The last stage to run. Each stage includes those before it
    #[arg(long, value_enum, default_value_t = Stage::System)]
    pub(super) stage: Stage,
    /// Try the verifier on the app's folder as it stands, with no commit, freeze or qualification.
    /// Nothing is recorded or signed. Errors may quote hidden files, so this is for the verifier's
    /// author
    #[arg(long, conflicts_with_all = ["series", "author", "base", "key"])]
    trial: bool,
    /// The folder for the results: evidence.json, junit.xml and the signed attestation [default:
    /// blindgate-out]
    #[arg(long, value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
    /// The series to record this run in. A series is all the runs of one change, and has a limit on
    /// failed attempts [default: the author's open series, or else a new one named after the app's
    /// branch]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    series: Option<String>,
    /// The author of the change, whose limits on attempts and cost this run counts against
    /// [default: local]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    author: Option<String>,
    /// The branch that the change will merge into, or better its commit id, which the builder
    /// cannot move. `--stage final` requires this flag [default: origin/HEAD, main or master]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The P-256 private key that signs the verdict. For an encrypted key, set COSIGN_PASSWORD
    /// [default: a key that blindgate makes in the --state folder]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Stop the run this many seconds after the app is healthy. Unless a claim has failed by then,
    /// there is no verdict
    #[arg(long, value_name = "SECONDS", default_value_t = blindgate_engine::TIME_LIMIT.as_secs(), value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub(super) time_limit: u64,
    /// Play on this many copies of the app at once; the verdict is the same. `auto` is one for each
    /// core with 3 GB of free memory, and at most 4 [default: auto, or 1 for plain processes, which may
    /// share their data]
    #[arg(long, value_name = "N")]
    pub(super) jobs: Option<Jobs>,
    /// With --trial: test only this claim or API operation. Such a run can fail, but never gives
    /// PASS. May be repeated
    #[arg(long, value_name = "CLAIM|OPERATION", requires = "trial")]
    pub(super) only: Vec<String>,
    /// With --trial: run this feature request's tests too. Other runs take the request from the
    /// commit trailer `Blindgate-Request`
    #[arg(long, value_name = "NAME", requires = "trial")]
    pub(super) request: Option<String>,
    /// With --trial: finish the stage in which a claim fails. Otherwise a run ends soon after its
    /// first failure
    #[arg(long, requires = "trial")]
    pub(super) exhaustive: bool,
    /// With --trial: go on to the later stages after one has failed
    #[arg(long, requires = "trial")]
    pub(super) keep_going: bool,
    /// With --trial: run again whenever the verifier changes, without rebuilding the app
    #[arg(long, requires = "trial")]
    pub(super) watch: bool,
    /// For the benchmarks: stop at the first failure
    #[arg(long, hide = true, requires = "trial")]
    pub(super) until_first_failure: bool,
    /// For the benchmarks: play these claims' probes first, and stop when one fails
    #[arg(long, hide = true, requires = "trial", conflicts_with = "until_first_failure")]
    pub(super) hunt: Vec<String>,
}

impl Args {
    pub(super) fn out(&self) -> &Path {
        self.out.as_deref().unwrap_or("blindgate-out".as_ref())
    }
}

pub async fn run(args: Args, host: &Arc<dyn Host>) -> Result<Exit, Failure> {
    out_folder::clear(args.out());
    out_folder::clear_hidden(args.out());
    if args.trial { super::trial::run(&args, host).await } else { recorded(&args, host).await }
}

async fn recorded(args: &Args, host: &Arc<dyn Host>) -> Result<Exit, Failure> {
    if !args.app.url.is_empty() || !args.app.variables.is_empty() {
        return Err(Failure::Usage(
            "--url and --set need --trial, since no qualification covers them".to_owned(),
        ));
    }
    let (root, state) = (&args.place.verifier, args.place.state());
    let app = args.app.folder()?;
    keep_apart(&app, [root, &state])?;
    let frozen = Frozen::current(root)?;
    frozen.iter().try_for_each(|frozen| frozen.check(root))?;
    let contract = Verifier::load(root).map_err(redact(root))?.contract;
    let qualification = qualification(args, &state)?;
    let frozen = frozen.ok_or_else(|| Frozen::missing(root))?;
    let mut change = change(args, &app, &contract.build).await?;
    let key = match &args.key {
        Some(path) => attest::key_in(path, std::env::var("COSIGN_PASSWORD").ok().as_deref())?,
        None => attest::own_key(&state)?,
    };

    let (mut ledger, rules) = (args.place.ledger().await?, &frozen.manifest.stopping_rules);
    let is_merged = async |it: &Execution| {
        change.is_base_fixed
            && it.is_final()
            && it.verdict() == Some(Verdict::Pass)
            && change.base_has(&it.start.observed.commit_out).await
    };
    let recent = (change.author.as_str(), rules.window(Timestamp::now()));
    recorded_run::note_merges(&mut ledger, recent, "git", is_merged).await?;
    if change.is_series_guessed {
        change.series = ledger.history.series_of(&change.author, &change.series).to_owned();
    }
    if change.series.is_empty() {
        return Err(Failure::Usage(
            "the app is on no branch; name its series with --series".into(),
        ));
    }
    let reporter = Reporter::new();
    let recorded_run = RecordedRun {
        host,
        frozen: &frozen,
        contract: &contract,
        launcher: args.app.launcher,
        qualification: Digest::of(&qualification),
        review_key: std::env::var("BLINDGATE_REVIEW_KEY").ok().filter(|key| !key.is_empty()),
        jobs: args.jobs.unwrap_or_else(Jobs::for_this_machine),
        time_limit: Duration::from_secs(args.time_limit),
        progress: &|progress| reporter.show(progress),
    };
    let whole = WholeVerifier { root: root.clone(), qualification, _scratch: None };
    let judged = async {
        if args.stage == Stage::Final {
            require_up_to_date(args, &change, &ledger.history).await?;
        }
        recorded_run.judge(&mut ledger, &change, args.stage, async |_| Ok(whole)).await
    }
    .await;
    drop(reporter);
    let standing = async {
        let judged = judged?;
        let evidence =
            attest::publish(&ledger, judged.execution, &[Signer::Key(key)], args.out()).await?;
        recorded_run::standing(&ledger.history, rules, &change, judged, evidence)
    }
    .await;
    let feedback = Feedback::new(&change.commit, standing.as_ref());
    let saved = files::save_json(&args.out().join(summary::FILE), &feedback);
    let standing = standing?;
    output::say(&standing.text());
    saved.map(|()| standing.evidence.gate.verdict.into()).map_err(Failure::Broke)
}

async fn change(args: &Args, app: &Path, build: &Build) -> Result<Change, Failure> {
    let mut change = Change::local(app, args.base.as_deref()).await?;
    change.narrow(build).await?;
    change.series = args.series.clone().unwrap_or(change.series);
    change.is_series_guessed = args.series.is_none();
    change.author = args.author.clone().unwrap_or(change.author);
    match change.uncommitted(app).await?.as_slice() {
        [] => Ok(change),
        files => Err(Failure::Refused(format!(
            "a recorded run judges a commit, and these files differ from it:\n  {}\nCommit them.",
            files[..files.len().min(20)].join("\n  ")
        ))),
    }
}

/// Refuses the final of a branch that is behind its base, since another tree would merge.
async fn require_up_to_date(
    args: &Args,
    change: &Change,
    history: &History,
) -> Result<(), Failure> {
    if args.base.is_none() {
        let why = "a final judges the tree that will merge, so it must know the base; name that with --base";
        return Err(Failure::Refused(why.to_owned()));
    }
    let mut contains_base = change.contains_base().await;
    // A builder can move the branch back, but not out of the ledger.
    let earlier = history
        .in_series(&change.series)
        .filter(|it| !change.is_base_fixed && !history.is_merged(&it.start.series));
    for tip in earlier.filter_map(|it| it.start.observed.base_tip.as_ref()).unique() {
        contains_base &= change.contains(tip).await;
    }
    match merge_policy::next_step(Some(Verdict::Pass), Stage::System, Proposal { contains_base, is_draft: false }) {
        NextStep::PlayFinal => Ok(()),
        NextStep::Wait(_) | NextStep::Report => Err(Failure::Refused(
            "the branch is behind its base, or behind what an earlier round saw of it; update the branch. \
             If the base has been rewritten, give --base its commit id. Nothing was spent"
                .to_owned(),
        )),
    }
}

/// Refuses a verifier or state folder anywhere in the app's repository. The builder can read it there,
/// and inside the app's folder so can a build.
pub(super) fn keep_apart(app: &Path, private: [&Path; 2]) -> Result<(), Failure> {
    let repository = app.ancestors().find(|it| it.join(".git").exists()).unwrap_or(app);
    // A state folder need not exist yet.
    let real = |folder: &Path| {
        std::path::absolute(folder).ok()?.ancestors().find_map(|it| it.canonicalize().ok())
    };
    let inside = |folder: &&Path| real(folder).is_some_and(|folder| folder.starts_with(repository));
    private.into_iter().find(inside).map_or(Ok(()), |folder| {
        Err(Failure::Usage(format!(
            "{} lies inside the app's folder or its repository, where the builder could read it; move it out",
            folder.display()
        )))
    })
}

/// The bytes of the stored qualification, if it holds for this verifier, engine and launcher.
fn qualification(args: &Args, state: &Path) -> Result<Vec<u8>, Failure> {
    let (root, launcher) = (&args.place.verifier, args.app.launcher);
    let digest = verifier_digest(root).map_err(redact(root))?;
    let stored = std::fs::read(Qualification::path(state, launcher))
        .map_err(|_| format!("the verifier has not been qualified under the {launcher} launcher"));
    let in_force =
        |bytes: Vec<u8>| Qualification::in_force(&bytes, &digest, launcher).map(|_| bytes);
    stored.and_then(in_force).map_err(|why| {
        let state = args.place.state.as_ref().map(|state| format!(" --state {}", state.display()));
        Failure::Refused(format!(
            "{why}. Its owner can run:\n  blindgate qualify --verifier {} --launcher {launcher}{}",
            root.display(),
            state.unwrap_or_default()
        ))
    })
}
