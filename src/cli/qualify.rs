//! `blindgate qualify` shows that a verifier passes the reference app and catches known defects,
//! and stores the result. It can also play one shard, merge shards, or try a single patch.

use std::path::PathBuf;
use std::sync::Arc;

use blindgate_base::files;
use blindgate_driver::host;
use blindgate_driver::launch::Launcher;
use blindgate_engine::Jobs;
use blindgate_engine::qualify::{self, Part, Qualification, Settings, Shard};
use blindgate_feedback::out_folder;
use blindgate_feedback::output;
use blindgate_feedback::progress::Reporter;
use blindgate_ledger::manifest::verifier_digest;
use blindgate_oracle::verifier::Verifier;

use super::{Exit, Failure};
use crate::matrix;

#[derive(clap::Args)]
pub struct Args {
    /// The verifier's folder, which holds public/ and hidden/
    #[arg(long, value_name = "DIR")]
    verifier: PathBuf,
    /// How to start the reference app. The verifier qualifies only for runs with the same launcher
    #[arg(long, value_enum, default_value_t = Launcher::Compose)]
    launcher: Launcher,
    /// The folder for qualification.json. That file names the defects, so keep it from the builder
    /// [default: owner/ in the --state folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The folder that keeps the result for `blindgate run` [default: state/ in the verifier]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// How many runs of the reference app to make at once
    #[arg(long, value_name = "N", default_value = "2")]
    jobs: Jobs,
    /// Do only part I of N, such as 1/4, to share the work among machines. The result goes to
    /// --out, for a later --merge
    #[arg(long, value_name = "I/N", conflicts_with_all = ["merge", "state"])]
    shard: Option<Shard>,
    /// Qualify the verifier by combining the results of --shard in these files or folders. No app
    /// is run
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "jobs")]
    merge: Vec<PathBuf>,
    /// Apply this patch to the reference app, and report whether the verifier catches it as a
    /// defect. The qualification stays as it is
    #[arg(long, value_name = "FILE", conflicts_with_all = ["merge", "shard", "state"])]
    patch: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let state = args.state.clone().unwrap_or_else(|| args.verifier.join("state"));
    let name = args.shard.map_or(out_folder::QUALIFICATION.into(), Shard::file_name);
    let copy = super::place::for_the_owner(args.out.as_deref(), &state).join(name);
    if args.patch.is_none() {
        _ = std::fs::remove_file(&copy);
    }
    let digest = verifier_digest(&args.verifier)?;
    let verifier = Arc::new(Verifier::load(&args.verifier)?);
    let is_unchanged = || match verifier_digest(&args.verifier)? == digest {
        true => Ok(()),
        false => Err(Failure::Broke(
            "the verifier changed while it was being qualified; qualify it again".to_owned(),
        )),
    };
    let reporter = Reporter::new();
    let settings = Settings {
        host: &host::system(),
        launcher: args.launcher,
        jobs: args.jobs,
        progress: &|it| reporter.show(it),
    };
    if let Some(patch) = &args.patch {
        let row = qualify::try_patch(&verifier, digest.clone(), settings, patch).await?;
        drop(reporter);
        output::say(&matrix::patch(&row));
        let is_caught = row.failed.values().all(|claims| !claims.is_empty());
        return Ok(if is_caught { Exit::Pass } else { Exit::Fail });
    }
    if let Some(shard) = args.shard {
        let part = qualify::play(&verifier, digest.clone(), settings, shard).await?;
        drop(reporter);
        is_unchanged()?;
        output::say(&matrix::shard(&part));
        files::json(&part)
            .and_then(|json| files::save_private(&copy, json))
            .map_err(Failure::Broke)?;
        output::say(&format!("Wrote {}.", copy.display()));
        return Ok(if part.record.reasons.is_empty() { Exit::Pass } else { Exit::Fail });
    }
    let record = match args.merge.as_slice() {
        [] => qualify::run(&verifier, digest.clone(), settings).await?,
        places => qualify::merge(&verifier, &digest, args.launcher, Part::read_all(places)?)?,
    };
    drop(reporter);
    is_unchanged()?;
    output::say(&matrix::qualification(&record));
    for path in [Qualification::path(&state, args.launcher), copy] {
        files::json(&record)
            .and_then(|json| files::save_private(&path, json))
            .map_err(Failure::Broke)?;
    }
    Ok(if record.qualified { Exit::Pass } else { Exit::Fail })
}
