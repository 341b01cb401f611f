//! `blindgate run`

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Exit, Failure, app};
use crate::bundle::{Bundle, Digest};
use crate::evidence::{Evidence, Qualified};
use crate::gate::{self, Candidate, Options, Outcome};
use crate::plan::{Plan, Stage};
use crate::probe::Halt;
use crate::qualify::Qualification;
use crate::report::{self, Reporter, junit, terminal};
use crate::source::BadInput;

#[derive(clap::Args)]
pub struct Args {
    /// The folder with public/ and hidden/
    #[arg(long, value_name = "DIR")]
    verifier: PathBuf,
    #[command(flatten)]
    app: app::Args,
    /// The last stage to play
    #[arg(long, value_enum, default_value_t = Stage::System)]
    stage: Stage,
    /// For a verifier's author: needs no qualification, shows hidden files in errors, and marks the evidence
    #[arg(long)]
    trial: bool,
    /// Where evidence.json and junit.xml go
    #[arg(long, value_name = "DIR", default_value = "blindgate-out")]
    out: PathBuf,
    /// Where qualifications are kept [default: state/ in the verifier]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// End without a verdict this long after the app is healthy
    #[arg(long, value_name = "SECONDS", default_value_t = gate::TIME_LIMIT.as_secs(), value_parser = clap::value_parser!(u64).range(1..=86_400))]
    time_limit: u64,
    /// For the benchmarks: play this claim's probes first, and stop when it fails
    #[arg(long, hide = true, requires = "trial")]
    hunt: Option<String>,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    // An earlier run's PASS must not stand in for a run that ends without evidence.
    for name in ["evidence.json", "junit.xml"] {
        _ = std::fs::remove_file(args.out.join(name));
    }
    if args.stage == Stage::Final {
        return Err(Failure::Refused(
            "this release has no blind final; use --stage system".to_owned(),
        ));
    }
    if !args.trial && (!args.app.url.is_empty() || !args.app.variables.is_empty()) {
        return Err(Failure::Usage(
            "--url and --set need --trial, since no qualification covers them".to_owned(),
        ));
    }
    let state = args.state.clone().unwrap_or_else(|| args.verifier.join("state"));
    if !args.trial {
        keep_apart(&args.app.app, [&args.verifier, &state])?;
    }
    let veil = |error: BadInput| match error.path.starts_with(args.verifier.join("hidden"))
        && !args.trial
    {
        true => Failure::Usage(
            "a hidden file of the verifier is broken; `blindgate check` tells its owner where"
                .to_owned(),
        ),
        false => Failure::File(error),
    };
    let bundle = Bundle::load(&args.verifier).map_err(veil)?;
    let qualification = if args.trial {
        None
    } else {
        Some(qualified(&args, &state, Digest::of_bundle(&args.verifier).map_err(veil)?)?)
    };
    let (candidate, variables) = args.app.candidate(&bundle.contract.deployment)?;
    let plan = Plan::new(&bundle, &bundle.feedback).map_err(veil)?;

    let hunt = args.hunt.as_ref().map(|name| bundle.contract.claims.named(name)).transpose();
    let hunt = hunt.map_err(|(problem, remedy)| Failure::Usage(format!("{problem}; {remedy}")))?;
    let (time_limit, hunt) =
        (Duration::from_secs(args.time_limit), hunt.as_ref().map(std::slice::from_ref));
    let options = Options { stage: args.stage, time_limit, hunt, ..Options::new(&variables) };
    let Outcome { mut evidence, private } = judge(&bundle, &plan, &candidate, options).await;
    label(&mut evidence, args.app.launcher_name(), qualification);
    let exit = publish(&evidence, &args.out);
    match private.breakdown {
        None | Some(Halt::Machine(_)) => {}
        Some(halt) if args.trial => _ = Failure::from(halt).report(),
        Some(halt) => {
            let path = state.join("last-breakdown.txt");
            let text = if let Halt::Verifier(error) = &halt {
                report::diagnosis(error)
            } else {
                format!("{}: {halt:?}", super::crash_site())
            };
            let place = report::save(&path, &text)
                .map(|()| format!("The verifier's owner finds the cause in {}.", path.display()));
            report::warn(&place.unwrap_or_else(|error| error));
        }
    }
    // The app has seen hidden requests, so its logs stay on the verifier's side.
    if !private.app_logs.is_empty() {
        _ = report::save(
            &if args.trial { &args.out } else { &state }.join("app.log"),
            &private.app_logs,
        );
    }
    exit
}

/// The app's whole folder goes into its build, which has the network.
fn keep_apart(app: &Path, private: [&Path; 2]) -> Result<(), Failure> {
    let inside = |folder: &&Path| {
        folder
            .canonicalize()
            .ok()
            .zip(app.canonicalize().ok())
            .is_some_and(|(folder, app)| folder.starts_with(app))
    };
    private.into_iter().find(inside).map_or(Ok(()), |folder| {
        Err(Failure::Usage(format!(
            "{} lies inside the app's folder, whose build could read it; move it out",
            folder.display()
        )))
    })
}

fn qualified(args: &Args, state: &Path, digest: Digest) -> Result<Qualified, Failure> {
    Qualification::in_force(state, &digest, args.app.launcher).map_err(|why| {
        let state = args
            .state
            .as_ref()
            .map(|state| format!(" --state {}", state.display()))
            .unwrap_or_default();
        let command = format!(
            "blindgate qualify --verifier {} --launcher {}{state}",
            args.verifier.display(),
            args.app.launcher
        );
        Failure::Refused(format!("{why}. Its owner can run:\n  {command}"))
    })
}

/// A run with its progress shown.
pub async fn judge(
    bundle: &Bundle,
    plan: &Plan,
    candidate: &Candidate,
    options: Options<'_>,
) -> Outcome {
    let reporter = Reporter::new();
    gate::run(
        bundle,
        plan,
        candidate,
        Options { progress: &|progress| reporter.show(progress), ..options },
    )
    .await
}

/// Says under what conditions the evidence was made. Without a qualification it is a trial.
pub fn label(evidence: &mut Evidence, launcher: String, qualification: Option<Qualified>) {
    if launcher != "compose" {
        evidence.not_checked.push(format!(
            "isolation: with `{launcher}` the app can read the verifier and reach the network"
        ));
    }
    (evidence.trial, evidence.launcher, evidence.qualification) =
        (qualification.is_none(), launcher, qualification);
}

/// Writes the evidence, then prints it. A verdict that could not be written is none.
pub fn publish(evidence: &Evidence, out: &Path) -> Result<Exit, Failure> {
    let junit = junit::xml(evidence).and_then(|xml| report::save(&out.join("junit.xml"), &xml));
    report::save_json(&out.join("evidence.json"), evidence).and(junit).map_err(Failure::Broke)?;
    report::say(&terminal::evidence(evidence));
    Ok(evidence.gate.verdict.into())
}
