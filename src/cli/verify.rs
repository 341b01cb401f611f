//! `blindgate verify` checks a signed verdict offline: who signed it, and that it is for the given
//! evidence, commit, tree and stage.

use std::path::{Path, PathBuf};

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::clip;
use blindgate_contract::evidence::EVIDENCE;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use blindgate_feedback::{log, output};
use blindgate_ledger::git::Change;
use blindgate_ledger::statement::{self, Attested, Demands};
use blindgate_signing::{Roots, Signatory};
use itertools::Itertools;

use super::{Exit, Failure};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("signer").required(true).args(["key", "identity"])))]
pub struct Args {
    /// The signed verdict, such as blindgate-out/attestation.sigstore.json. If the file holds
    /// several attestations, one must be valid for the evidence
    bundle: PathBuf,
    /// Require a signature by this public key. Get it from the verifier's owner, who prints it with
    /// `blindgate key`
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Require a keyless signature by this GitHub workflow, written as
    /// `https://github.com/OWNER/NAME/.github/workflows/FILE@REF`
    #[arg(long, value_name = "URI")]
    identity: Option<String>,
    /// With --identity: the OIDC issuer that must have vouched for the workflow
    #[arg(
        long,
        value_name = "URL",
        default_value = "https://token.actions.githubusercontent.com",
        conflicts_with = "key"
    )]
    issuer: String,
    /// With --identity: the repository that the workflow must have run for
    #[arg(long, value_name = "OWNER/NAME", conflicts_with = "key")]
    repository: Option<String>,
    /// The Sigstore trusted root file to check certificates against [default: the built-in roots of
    /// Sigstore's public instance and of GitHub's]
    #[arg(long, value_name = "FILE")]
    trusted_root: Option<PathBuf>,
    /// Download the current trusted roots of Sigstore and GitHub. Without this flag, `verify` uses
    /// no network
    #[arg(long, conflicts_with = "trusted_root")]
    refresh_roots: bool,
    /// The evidence file that the attestation must cover [default: evidence.json beside the
    /// attestation]
    #[arg(long, value_name = "FILE")]
    evidence: Option<PathBuf>,
    /// The full id of the commit that the verdict must be for. A squashed or rebased commit is
    /// matched by its git tree [default: the commit checked out at --app, if there is one]
    #[arg(long, value_name = "ID", value_parser = whole_id)]
    commit: Option<String>,
    /// The app's folder, in a checkout that has the commit
    #[arg(long, value_name = "DIR", default_value = ".")]
    app: PathBuf,
    /// The full id of the git tree that the verdict must be for
    #[arg(long, value_name = "ID", value_parser = whole_id)]
    tree: Option<String>,
    /// The stage that the run must have reached [default: final, if the verdict is PASS]
    #[arg(long, value_enum)]
    stage: Option<Stage>,
    /// The feature request that the commit must have been judged against
    #[arg(long, value_name = "NAME")]
    request: Option<String>,
}

/// Accepts only a full git object id, since a short one can be forged.
fn whole_id(text: &str) -> Result<String, &'static str> {
    let fits = [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if fits { Ok(text.to_owned()) } else { Err("give the full id, as `git rev-parse` prints it") }
}

pub fn roots(file: Option<&Path>) -> Result<Roots, Failure> {
    match file {
        None => Roots::embedded().map_err(Failure::Broke),
        Some(path) => Roots::parse(&Source::read(path)?.text)
            .map_err(|why| Failure::Usage(format!("{}: {why}", path.display()))),
    }
}

fn read(path: &Path, remedy: &str) -> Result<Vec<u8>, BadInput> {
    std::fs::read(path)
        .map_err(|error| BadInput::file(path, format!("cannot be read: {error}"), remedy))
}

/// The id of the files that a build of `commit` would get, if the checkout has that commit.
async fn built(app: &Path, commit: Option<&String>) -> Option<String> {
    let change = Change::local_at(app, commit?, None).await.ok()?;
    // A branch can be named like a commit id, so check that git resolved the id to itself.
    let is_itself = commit?.eq_ignore_ascii_case(&change.commit);
    change.describe(&change.commit).await.ok().filter(|_| is_itself).map(|it| it.built)
}

/// What a pass must be for, where the flags do not say: a final, and inside a checkout its commit.
async fn of_a_pass(args: &Args) -> Result<Demands, String> {
    let app =
        args.app.canonicalize().map_err(|error| format!("{}: {error}", args.app.display()))?;
    let checkout = app.ancestors().find(|it| it.join(".git").exists());
    let mut commit = args.commit.clone();
    if let Some(root) = checkout.filter(|_| commit.is_none() && args.tree.is_none()) {
        let unknown = |_| {
            format!(
                "the commit of the checkout {} is unknown; name one with --commit",
                root.display()
            )
        };
        commit = Some(Change::local(root, None).await.map_err(unknown)?.commit);
    }
    let (built, stage) = (built(&app, commit.as_ref()).await, args.stage.or(Some(Stage::Final)));
    Ok(Demands { commit, built, tree: args.tree.clone(), stage, request: None })
}

pub async fn run(args: &Args) -> Result<Exit, Failure> {
    let signatory = match &args.key {
        Some(path) => Signatory::Key { pem: Source::read(path)?.text.to_string() },
        None => Signatory::Identity {
            identity: args.identity.clone().unwrap_or_default(),
            issuer: args.issuer.clone(),
            repository: args.repository.clone(),
        },
    };
    let roots = match args.refresh_roots {
        true => Roots::current().await.map_err(Failure::Broke)?,
        false => roots(args.trusted_root.as_deref())?,
    };
    let file = read(&args.bundle, "check the path")?;
    let evidence = args.evidence.clone().unwrap_or_else(|| args.bundle.with_file_name(EVIDENCE));
    let evidence = read(&evidence, "name the attested evidence with --evidence")?;
    let demands = Demands {
        commit: args.commit.clone(),
        built: built(&args.app, args.commit.as_ref()).await,
        tree: args.tree.clone(),
        stage: args.stage,
        request: args.request.clone(),
    };
    let of_a_pass = of_a_pass(args).await;
    let refuse =
        |why| Failure::Refused(format!("{} is not accepted: {why}", args.bundle.display()));
    let bundles = blindgate_signing::split(&String::from_utf8_lossy(&file)).map_err(refuse)?;
    let accept = |bundle: &String| -> Result<(String, Attested), String> {
        let opened = blindgate_signing::open(bundle, &signatory, &roots)?;
        let attested = statement::check(&opened.statement, &evidence, &demands)?;
        if attested.verdict == Verdict::Pass {
            statement::check(&opened.statement, &evidence, of_a_pass.as_ref()?).map_err(|why| {
                format!(
                    "{why}; to accept another stage or commit, name it with --stage or --commit"
                )
            })?;
        }
        Ok((opened.signer, attested))
    };
    let name = |number, why: String| match bundles.len() {
        1 => clip(&why, 1000),
        _ => format!("\n  bundle {number}: {}", clip(&why, 1000)),
    };
    let (good, bad): (Vec<_>, Vec<_>) = (1..)
        .zip(&bundles)
        .map(|(number, bundle)| accept(bundle).map_err(|why| name(number, why)))
        .partition_result();
    let (signer, attested) = good.first().ok_or_else(|| refuse(bad.concat()))?;
    if !bad.is_empty() {
        output::warn(&format!("Passed over:{}", bad.concat()));
    }
    if let Some(commit) =
        args.commit.as_ref().filter(|it| !it.eq_ignore_ascii_case(&attested.commit))
    {
        output::say(&format!("{commit} has the same app as the commit that was judged."));
    }
    output::say(&log::attested(attested, signer));
    Ok(attested.verdict.into())
}
