//! `blindgate replay` plays the steps of a failure card against an app, and says whether they still
//! fail. It needs only the evidence and the public contract.

use std::path::PathBuf;

use blindgate_base::failure::Halt;
use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::quoted;
use blindgate_contract::Contract;
use blindgate_contract::evidence::{Evidence, FORMAT};
use blindgate_contract::progress::Progress;
use blindgate_contract::transcript::{Ending, Transcript};
use blindgate_driver::host;
use blindgate_engine::replay;
use blindgate_feedback::progress::Reporter;
use blindgate_feedback::{output, terminal};

use super::{Exit, Failure, app};

#[derive(clap::Args)]
pub struct Args {
    /// The evidence.json that holds the card, as `blindgate run` wrote it
    #[arg(value_name = "EVIDENCE", default_value = "blindgate-out/evidence.json")]
    evidence: PathBuf,
    /// The number of the card to replay
    #[arg(long, value_name = "N", default_value_t = 1)]
    card: usize,
    /// The folder with the contract [default: public-spec/ in the app]
    #[arg(long, value_name = "DIR")]
    spec: Option<PathBuf>,
    #[command(flatten)]
    app: app::Args,
}

fn load(source: &Source) -> Result<Evidence, BadInput> {
    let remedy = "name an evidence.json that `blindgate run` wrote, unchanged";
    let value: serde_json::Value = serde_json::from_str(&source.text)
        .map_err(|error| source.error(error.line(), &error, remedy))?;
    if value["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
        return Err(source.error_at(
            "/format",
            "this evidence is of a later format",
            "use a later release of blindgate",
        ));
    }
    serde_json::from_str(&source.text).map_err(|error| source.error(error.line(), &error, remedy))
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let evidence = load(&Source::read(&args.evidence)?)?;
    let script = args.card.checked_sub(1).and_then(|index| evidence.replays.get(index));
    let script = script.ok_or_else(|| {
        Failure::Usage(format!(
            "there is no card {}; the evidence has {}",
            args.card,
            evidence.replays.len()
        ))
    })?;
    if script.oracle == blindgate_contract::evidence::Oracle::Test {
        return Err(Failure::Usage("this card comes from a test suite, so its steps are for you to follow; there is nothing to replay".into()));
    }
    let spec = args.spec.unwrap_or_else(|| args.app.app.join("public-spec"));
    if !spec.is_dir() {
        return Err(BadInput::file(
            &spec,
            "is not a folder",
            "name the public contract with --spec",
        )
        .into());
    }
    let contract = Contract::load(&spec)?;
    let scratch = app::scratch()?;
    let (candidate, variables) = args.app.candidate(&contract.deployment, scratch.path(), &[])?;
    let reporter = Reporter::new();
    let show = |progress: Progress<'_>| reporter.show(progress);
    let played =
        replay::run(&host::system(), &contract, (&candidate, &variables), script, &show).await;
    let transcript = match played {
        Err(Halt::App { what, output }) => {
            output::warn(&quoted(&output));
            Transcript {
                lines: Vec::new(),
                rounds: 1,
                ending: Ending::StillFails {
                    expected: "the app builds and starts".to_owned(),
                    observed: what,
                },
            }
        }
        played => played?,
    };
    drop(reporter);
    output::say(&terminal::replay(&transcript));
    Ok(match transcript.ending {
        Ending::Fixed => Exit::Pass,
        Ending::StillFails { .. } => Exit::Fail,
        Ending::Undecided(_) => Exit::NoVerdict,
    })
}
