//! `blindgate run --trial` judges an app with the verifier as it stands, for the verifier's author.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use blindgate_base::failure::Halt;
use blindgate_base::files;
use blindgate_base::text::suggest;
use blindgate_contract::Variables;
use blindgate_contract::step::Stage;
use blindgate_driver::host::Host;
use blindgate_driver::launch::Cache;
use blindgate_engine::{Candidate, Options, Outcome, Selection, Stop};
use blindgate_feedback::progress::Reporter;
use blindgate_feedback::{out_folder, output, terminal};
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use super::run::Args;
use super::{Exit, Failure, app, place};
use crate::request::{self, Due};

/// How often `--watch` looks at the verifier's files.
const TICK: Duration = Duration::from_millis(200);

/// The app as it is played, and the folder of its copy.
struct App {
    candidate: Candidate,
    variables: Variables,
    _scratch: tempfile::TempDir,
}

pub async fn run(args: &Args, host: &Arc<dyn Host>) -> Result<Exit, Failure> {
    if args.stage == Stage::Final {
        return Err(Failure::Refused("a trial has no blind final; use --stage system".to_owned()));
    } else if !args.watch {
        return once(args, host, &mut None).await;
    }
    let [public, hidden] = ["public", "hidden"].map(|it| args.place.verifier.join(it));
    let mut app = None;
    loop {
        let (deployment, before) = (
            std::fs::read(public.join("deployment.yaml")).ok(),
            [&public, &hidden].map(|it| times(it)),
        );
        _ = once(args, host, &mut app).await.map_err(super::exit::report);
        output::warn("Waiting for the verifier to change. Ctrl-C ends it.");
        while [&public, &hidden].map(|it| times(it)) == before {
            tokio::time::sleep(TICK).await;
        }
        // A build depends on the deployment, and on nothing else of the verifier that changes often.
        app.take_if(|_| std::fs::read(public.join("deployment.yaml")).ok() != deployment);
    }
}

/// When each file of a folder was last changed. The reference app is left out, as a trial may run in it.
fn times(folder: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let all = files::files(folder, true)
        .unwrap_or_default()
        .into_iter()
        .filter(|it| !it.starts_with("reference"));
    all.map(|it| (it.clone(), folder.join(it).metadata().and_then(|it| it.modified()).ok()))
        .collect()
}

async fn prepare(args: &Args, host: &Arc<dyn Host>, verifier: &Verifier) -> Result<App, Failure> {
    let (root, scratch) = (&args.place.verifier, app::scratch()?);
    let private = [root.clone(), root.join("hidden"), args.place.state(), args.out().to_owned()];
    let (mut candidate, variables) =
        args.app.candidate(&verifier.contract.deployment, scratch.path(), &private)?;
    if let (Candidate::Folder(launcher, folder), true) = (&candidate, args.watch) {
        output::warn("Building the app");
        candidate = Candidate::Built(
            blindgate_engine::candidate::build(
                &**host,
                *launcher,
                &verifier.contract,
                folder,
                Cache::Shared,
                &variables,
            )
            .await,
        );
    }
    Ok(App { candidate, variables, _scratch: scratch })
}

/// Plays one trial on `app`, which is prepared if there is none yet.
async fn once(args: &Args, host: &Arc<dyn Host>, app: &mut Option<App>) -> Result<Exit, Failure> {
    let (mut verifier, mut request) = (Verifier::load(&args.place.verifier)?, None);
    if let Some(name) = &args.request {
        let ledger = args.place.ledger().await?;
        let due = Due::only(request::in_force(&ledger.history, name).map_err(Failure::Usage)?);
        request = Some((due.load(&ledger, &mut verifier).await?, due));
    }
    let verifier = Arc::new(verifier);
    let own = place::for_the_owner(args.out.as_deref(), &args.place.state());
    [out_folder::LISTING, out_folder::APP_LOG]
        .iter()
        .filter(|_| args.out.is_none() || args.watch)
        .for_each(|it| _ = std::fs::remove_file(own.join(it)));
    let (claims, operations) = (&verifier.contract.claims, &verifier.contract.api.operations);
    let (only_operations, only_claims): (Vec<_>, Vec<_>) =
        args.only.iter().cloned().partition(|it| operations.contains_key(it));
    let claim = |name: &String| {
        claims.named(name).map_err(|_| {
            let all =
                claims.iter().map(|it| it.id.as_ref()).chain(operations.keys().map(String::as_str));
            Failure::Usage(format!(
                "`{name}` is neither a claim nor an operation; {}",
                suggest(name, all)
            ))
        })
    };
    let only_claims: Vec<_> = only_claims.iter().map(claim).try_collect()?;
    let sought: Vec<_> = args.hunt.iter().map(claim).try_collect()?;
    let App { candidate, variables, .. } = match app {
        Some(app) => app,
        None => app.insert(prepare(args, host, &verifier).await?),
    };
    let plan = Arc::new(Plan::new(&verifier, &verifier.feedback)?);
    let blocking =
        claims.iter().filter(|it| it.severity.blocks()).map(|it| it.id.clone()).collect_vec();
    let reporter = Reporter::new();
    let all = Options {
        stage: args.stage,
        variables,
        time_limit: Duration::from_secs(args.time_limit),
        selection: if args.only.is_empty() {
            Selection::Plan
        } else {
            Selection::Only(&only_claims, &only_operations)
        },
        stop: if args.until_first_failure {
            Stop::AtFailureOf(&blocking)
        } else if args.exhaustive {
            Stop::AfterShrinking
        } else {
            Stop::SoonAfterFailure
        },
        keeps_logs: true,
        keeps_going: args.keep_going,
        jobs: args.jobs.unwrap_or_else(blindgate_engine::Jobs::for_this_machine),
        progress: &|progress| reporter.show(progress),
        ..Options::new(host)
    };
    let options = if sought.is_empty() { all } else { all.looking_for(&sought) };
    let mut outcome = blindgate_engine::run(&verifier, &plan, candidate, options).await;
    if let Some((loaded, due)) = request {
        due.conclude(loaded, &verifier, &mut outcome);
    }
    let Outcome { mut evidence, private } = outcome;
    drop(reporter);
    evidence.label(args.app.launcher_name(), None);
    evidence
        .not_checked
        .extend(verifier.reviewer.as_ref().map(|_| "the review, since a trial has no diff".into()));
    let saved = files::json(&evidence)
        .and_then(|json| out_folder::save_evidence(args.out(), &evidence, json.as_bytes()));
    // Show the verdict only if its evidence was saved.
    if saved.is_ok() {
        output::say(&terminal::evidence(&evidence));
    }
    if let Some(halt) = private.breakdown.filter(|halt| !matches!(halt, Halt::Machine(_))) {
        super::exit::report(halt.into());
    }
    for (name, text) in
        [(out_folder::LISTING, &private.listing), (out_folder::APP_LOG, &private.app_logs)]
    {
        if !text.is_empty() && files::save_private(&own.join(name), text).is_ok() {
            output::warn(&format!("For the verifier's owner: {}", own.join(name).display()));
        }
    }
    saved.map(|()| evidence.gate.verdict.into()).map_err(Failure::Broke)
}
