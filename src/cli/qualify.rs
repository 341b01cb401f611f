//! `blindgate qualify`

use std::path::PathBuf;

use super::{Exit, Failure};
use crate::bundle::{Bundle, Digest};
use crate::launch::Launcher;
use crate::qualify::{self, Qualification};
use crate::report::{self, Reporter, matrix};

#[derive(clap::Args)]
pub struct Args {
    /// The folder with public/ and hidden/
    #[arg(long, value_name = "DIR")]
    verifier: PathBuf,
    /// The launcher that the gate will use; a qualification holds for that one alone
    #[arg(long, value_enum, default_value_t = Launcher::Compose)]
    launcher: Launcher,
    /// Where qualification.json goes; it names the defects, so keep it from the builder
    #[arg(long, value_name = "DIR", default_value = "blindgate-out")]
    out: PathBuf,
    /// Where qualifications are kept [default: state/ in the verifier]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let copy = args.out.join("qualification.json");
    _ = std::fs::remove_file(&copy);
    let digest = Digest::of_bundle(&args.verifier)?;
    let bundle = Bundle::load(&args.verifier)?;
    let reporter = Reporter::new();

    let record =
        qualify::run(&bundle, digest.clone(), args.launcher, &|progress| reporter.show(progress))
            .await?;
    drop(reporter);
    if Digest::of_bundle(&args.verifier)? != digest {
        return Err(Failure::Broke(
            "the verifier changed while it was being qualified; qualify it again".to_owned(),
        ));
    }
    report::say(&matrix::qualification(&record));
    let state = args.state.unwrap_or_else(|| args.verifier.join("state"));
    for path in [Qualification::path(&state, args.launcher), copy] {
        report::save_json(&path, &record).map_err(Failure::Broke)?;
    }
    Ok(if record.qualified { Exit::Pass } else { Exit::Fail })
}
