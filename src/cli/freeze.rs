//! `blindgate freeze` records a verifier's digests in a manifest, or amends that manifest.
//! `blindgate publish` copies the public contract and the builder's skill into the app's folder.

use std::path::{Path, PathBuf};

use blindgate_base::text::clip;
use blindgate_contract::SPEC;
use blindgate_feedback::output::say;
use blindgate_ledger::manifest::Published;
use blindgate_ledger::manifest::{self, Frozen};
use blindgate_oracle::verifier::{self, Verifier};
use blindgate_signing::TIMESTAMP_URL;

use super::{Exit, Failure, app, place};
use crate::freeze::Authority;
use crate::skills;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: place::Args,
    /// Why the verifier has changed since it was last frozen. Every amendment needs a reason
    #[arg(long, value_name = "TEXT", value_parser = super::owner::words)]
    reason: Option<String>,
    /// Keep the amendment pending until its contract merges into the default branch. Until then,
    /// the GitHub Action applies it only to pull requests that have the new contract
    #[arg(long, requires = "reason")]
    pending: bool,
    #[command(flatten)]
    stamp: StampArgs,
}

/// The flags that say who vouches for the time of a manifest.
#[derive(clap::Args)]
#[group(skip)]
pub struct StampArgs {
    /// Do not get a signed timestamp for the manifest, as when offline. The manifest records that
    /// it has none
    #[arg(long, conflicts_with_all = ["timestamp_url", "trusted_root"])]
    no_timestamp: bool,
    /// The RFC 3161 timestamp authority that signs the time of the freeze. It is sent only the
    /// manifest's hash
    #[arg(long, value_name = "URL", default_value = TIMESTAMP_URL)]
    timestamp_url: String,
    /// A Sigstore trusted root file that lists the timestamp authority [default: the built-in
    /// roots]
    #[arg(long, value_name = "FILE")]
    trusted_root: Option<PathBuf>,
}

impl StampArgs {
    pub fn authority(&self) -> Result<Option<Authority>, Failure> {
        let roots =
            (!self.no_timestamp).then(|| super::verify::roots(self.trusted_root.as_deref()));
        Ok(roots.transpose()?.map(|roots| Authority { url: self.timestamp_url.clone(), roots }))
    }
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let root = &args.place.verifier;
    let (history, mut reason) = (args.place.ledger().await?.history, args.reason);
    let authority = args.stamp.authority()?;
    if let Some(old) = Frozen::latest(root)?
        && let Some(why) =
            history.why_spent(&old.manifest.digests.final_bank, &old.manifest.stopping_rules)
    {
        if reason.is_none() && old.check(root).is_ok() {
            reason = Some(format!("the final bank was spent, as {why}"));
        }
        if reason.is_some() && crate::freeze::renew_final_bank(root, &old)? {
            say(&format!("The final bank was spent, as {why}. It has new seeds now."));
        }
    }
    let (frozen, is_new) =
        crate::freeze::freeze(root, (reason, args.pending), authority.as_ref()).await?;
    let (number, digest) = (frozen.manifest.number, &frozen.digest);
    let stamp = if frozen.timestamp.is_some() { "with a timestamp" } else { "without a timestamp" };
    say(&match (is_new, number) {
        (false, _) => format!("Nothing has changed since manifest {number}, {digest}, {stamp}."),
        (true, 1) => format!("Frozen as manifest 1, {digest}, {stamp}."),
        (true, _) if frozen.manifest.pending => format!(
            "Amended as manifest {number}, {digest}, {stamp}.\n\
             Qualify the verifier again. It is in force once the default branch has its contract."
        ),
        (true, _) => format!(
            "Amended as manifest {number}, {digest}, {stamp}.\n\
             Qualify the verifier again, and publish it if the contract has changed."
        ),
    });
    Ok(Exit::Pass)
}

#[derive(clap::Args)]
pub struct PublishArgs {
    /// The verifier's folder, which holds public/ and hidden/
    #[arg(long, value_name = "DIR")]
    verifier: PathBuf,
    /// The app's folder. The contract is copied to public-spec/ inside it
    #[arg(long, value_name = "DIR", default_value = ".")]
    app: PathBuf,
}

pub fn publish(args: &PublishArgs) -> Result<Exit, Failure> {
    let root: &Path = &args.verifier;
    let frozen = Frozen::current(root)?;
    frozen.iter().try_for_each(|frozen| frozen.check(root))?;
    verifier::leaks(&Verifier::load(root)?)?.into_iter().try_for_each(Err)?;
    let Published { copied, strangers } = manifest::publish(root, &app::folder(&args.app)?)?;
    say(&format!("Copied {copied} files to {}. Commit them.", args.app.join(SPEC).display()));
    for file in strangers {
        let file = clip(&file.to_string_lossy(), 200);
        say(&format!(
            "Kept {SPEC}/{file}, which is no part of the contract. A commit that has it there is refused."
        ));
    }
    for file in skills::BUILDER.install(&args.app)? {
        say(&format!("Kept {}, which is not blindgate's or lies behind a link.", file.display()));
    }
    say(
        "The skill `blindgate`, in .agents/ and .claude/, tells an agent the rules. Commit it too.",
    );
    if frozen.is_none() {
        say("The verifier is not frozen yet. Freeze it before the build begins.");
    }
    Ok(Exit::Pass)
}
