//! `blindgate report` writes a run as one HTML file. The builder's report comes from the evidence.
//! The owner's comes from the ledger, and shows hidden material too.

use std::path::{Path, PathBuf};

use blindgate_base::files;
use blindgate_base::source::{BadInput, Source};
use blindgate_contract::evidence::{self, Evidence};
use blindgate_feedback::html::{self, ForOwner};
use blindgate_feedback::out_folder::{ATTESTATION, REPORT};
use blindgate_feedback::output::say;
use blindgate_ledger::policy::Round;
use blindgate_ledger::statement::{self, Demands};

use super::{Exit, Failure, place};
use crate::recorded_run::{self, OwnerRecord};

#[derive(clap::Args)]
#[command(mut_arg("verifier", |it| it.required(false).help("Write the owner's report from this verifier's recorded runs. It shows hidden material, so keep it from the builder")))]
pub struct Args {
    /// The evidence.json of the run to report on, for the builder. The attestation beside it adds
    /// the earlier runs [default: blindgate-out/evidence.json]
    #[arg(conflicts_with = "verifier")]
    evidence: Option<PathBuf>,
    #[command(flatten)]
    place: Option<place::Args>,
    /// With --verifier: the number of the recorded run, as `blindgate log` shows it [default: the
    /// latest that has ended]
    #[arg(long, value_name = "N", requires = "verifier")]
    execution: Option<usize>,
    /// The HTML file to write [default: report.html beside the evidence, or owner-report.html in
    /// the verifier's state folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let (page, usual) = match &args.place {
        Some(place) => {
            (for_owner(place, args.execution).await?, place.state().join("owner-report.html"))
        }
        None => {
            let path = args.evidence.unwrap_or_else(|| "blindgate-out/evidence.json".into());
            (for_builder(&path)?, path.with_file_name(REPORT))
        }
    };
    let out = args.out.unwrap_or(usual);
    let save = if args.place.is_some() { files::save_private } else { files::save };
    save(&out, page).map_err(Failure::Broke)?;
    let warning = if args.place.is_some() {
        " It shows hidden material, so keep it from the builder."
    } else {
        ""
    };
    say(&format!("Wrote {}.{warning}", out.display()));
    Ok(Exit::Pass)
}

fn for_builder(path: &Path) -> Result<String, Failure> {
    let remedy = "name the evidence.json that `blindgate run` wrote";
    let bytes = std::fs::read(path)
        .map_err(|error| BadInput::file(path, format!("cannot be read: {error}"), remedy))?;
    let evidence =
        serde_json::from_slice::<Evidence>(&bytes).ok().filter(|it| it.format == evidence::FORMAT);
    let evidence = evidence.ok_or_else(|| {
        BadInput::file(
            path,
            "is not an evidence file that this release of blindgate can read",
            remedy,
        )
    })?;
    let rounds = |source: Source| {
        let anything = Demands::default();
        let statement = blindgate_signing::unchecked_statement(&source.text)?;
        let rounds = statement::check(&statement, &bytes, &anything)?.rounds;
        serde_json::from_value::<Vec<Round>>(rounds.into()).map_err(|error| error.to_string())
    };
    let attestation = path.with_file_name(ATTESTATION);
    let rounds = Source::read_optional(&attestation)?.map(rounds).transpose();
    let rounds = rounds.map_err(|why| {
        BadInput::file(
            &attestation,
            why,
            "replace this file with this evidence's attestation, or remove it",
        )
    })?;
    html::page(&evidence, &rounds.unwrap_or_default(), None).map_err(Failure::Broke)
}

async fn for_owner(place: &place::Args, number: Option<usize>) -> Result<String, Failure> {
    let ledger = place.ledger().await?;
    let history = &ledger.history;
    let latest = || history.executions.iter().rfind(|it| it.end.is_some()).map(|it| it.number());
    let number = number.or_else(latest).ok_or_else(|| {
        Failure::Usage(
            "no execution has ended yet; for a trial, name its evidence.json instead".into(),
        )
    })?;
    let (told, _) = recorded_run::evidence(&ledger, number).await?;
    let execution = history.execution(number).map_err(Failure::Usage)?;
    let Some(end) = &execution.end else { return Err(Failure::Broke("it has not ended".into())) };
    let kept: OwnerRecord = ledger.json(&end.private).await?;
    let qualification = ledger.json(&execution.start.terms.qualification).await.ok();
    let evidence = match kept.findings {
        Some(findings) => Evidence {
            trial: false,
            launcher: told.launcher,
            qualification: told.qualification,
            execution: told.execution,
            ..findings
        },
        None => told,
    };
    let owner = ForOwner {
        matrix: qualification.iter().flat_map(crate::matrix::marks).collect(),
        breakdown: kept.breakdown,
        app_logs: kept.app_logs,
    };
    html::page(&evidence, &history.story_of(execution).rounds, Some(&owner)).map_err(Failure::Broke)
}
