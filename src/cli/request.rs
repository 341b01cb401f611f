//! `blindgate request` starts a feature request, puts it in force, lists the requests, and tries the
//! tests of one on mutants.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use blindgate_base::files;
use blindgate_base::text::{clip, counted, quoted};
use blindgate_contract::Contract;
use blindgate_contract::evidence::KilledMutants;
use blindgate_driver::host::Host;
use blindgate_driver::launch::Launcher;
use blindgate_engine::Jobs;
use blindgate_engine::qualify::request::Refusal;
use blindgate_engine::qualify::{MutantReport, Qualification, Settings, play_mutants};
use blindgate_feedback::output::say;
use blindgate_feedback::progress::Reporter;
use blindgate_ledger::git::Change;
use blindgate_ledger::manifest::Frozen;
use blindgate_ledger::policy::{Event, Mutated};
use blindgate_oracle::verifier::{Test, Verifier};
use console::style;
use itertools::Itertools;

use super::{Exit, Failure, app, freeze, place};
use crate::author::{scaffold, test_runners};
use crate::recorded_run::changed_code;
use crate::request::{self, Due, Folder, Opening};

const PAGE: &str = include_str!("../../templates/request/request.md");

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create a feature request in the verifier: a page for its requirements, and a folder for its
    /// hidden tests
    New {
        /// The request's name, in lower-case letters, digits and hyphens, such as count-by
        #[arg(value_parser = request::name)]
        name: String,
        /// The verifier's folder, which holds public/ and hidden/
        #[arg(long, value_name = "DIR")]
        verifier: PathBuf,
    },
    /// Put a request in force, so that commits can be judged by its tests
    ///
    /// This runs the tests on the base branch, where those of new behaviour must fail and those of
    /// old behaviour must pass. It then freezes the request, and copies its page to
    /// public-requests/ in the app.
    Open {
        /// The request to open [default: every request that was opened before; only those that have
        /// changed are tested again]
        #[arg(value_parser = request::name)]
        name: Option<String>,
        #[command(flatten)]
        common: Common,
        /// Why the request has changed since it was last opened
        #[arg(long, value_name = "TEXT", value_parser = super::owner::words)]
        reason: Option<String>,
        #[command(flatten)]
        stamp: freeze::StampArgs,
    },
    /// List the requests, each as a draft, open or merged
    List(Common),
    /// Plant small bugs (mutants) in the lines that a passing commit changed, and list those that
    /// the request's tests miss
    Mutants {
        /// The request whose tests to measure
        name: String,
        #[command(flatten)]
        common: Common,
        /// The most mutants to try
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
        limit: u16,
    },
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    place: place::Args,
    /// The app's folder, in a checkout of its repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    app: PathBuf,
    /// The branch that work merges into [default: origin/HEAD, main or master]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// How to run the app and its tests. Use the same launcher as for `blindgate run` [default:
    /// compose, unless the verifier is qualified only under process]
    #[arg(long, value_enum)]
    launcher: Option<Launcher>,
}

impl Common {
    fn launcher(&self) -> Launcher {
        let is_qualified = |launcher| Qualification::path(&self.place.state(), launcher).exists();
        let is_process = is_qualified(Launcher::Process) && !is_qualified(Launcher::Compose);
        self.launcher.unwrap_or(if is_process { Launcher::Process } else { Launcher::Compose })
    }

    async fn change(&self, revision: &str) -> Result<Change, Failure> {
        let mut change =
            Change::local_at(&app::folder(&self.app)?, revision, self.base.as_deref()).await?;
        change.narrow(&Contract::load(&self.place.verifier.join("public"))?.build).await?;
        Ok(change)
    }
}

pub async fn run(Args { command }: Args, host: &Arc<dyn Host>) -> Result<Exit, Failure> {
    match command {
        Command::New { name, verifier } => new(&name, &verifier),
        Command::Open { name, common, reason, stamp } => {
            open(name, &common, (reason, &stamp), host).await
        }
        Command::List(common) => list(&common).await,
        Command::Mutants { name, common, limit } => {
            mutants(&name, &common, limit.into(), host).await
        }
    }
}

fn new(name: &str, root: &Path) -> Result<Exit, Failure> {
    let (contract, folder) = (Contract::load(&root.join("public"))?, Folder::of(root, name));
    if folder.root.exists() {
        return Err(Failure::Usage(format!(
            "{} is there already; choose another name",
            folder.root.display()
        )));
    }
    files::save(&folder.page(), PAGE.replacen("NAME", name, 1)).map_err(Failure::Broke)?;
    std::fs::create_dir_all(folder.tests())
        .map_err(Failure::cannot("make a folder for the tests"))?;
    files::close_to_others(&folder.root.join("hidden")).map_err(Failure::Broke)?;
    say(&format!(
        "Write the requirements in {}\nand put the tests in {}\nThen put the request in force:\n  \
         blindgate request open {name} --verifier {} --app DIR",
        folder.page().display(),
        folder.tests().display(),
        root.display()
    ));
    if contract.has_service() && !root.join("hidden/tests.yaml").exists() {
        scaffold::write(root, &test_runners::for_a_service())?;
        say(
            "\nThe verifier had no way to run tests. It now has pytest as a client of the app, in hidden/tests.yaml and \
             public/client.Dockerfile. So freeze, qualify and publish it again, this once.",
        );
    }
    Ok(Exit::Pass)
}

/// One line for each test, with its claim and what its qualification showed.
fn table(tests: &[Test]) -> String {
    let width = tests.iter().map(|it| it.claim.as_ref().len()).max().unwrap_or(0);
    let line = |it: &Test| {
        let marks = [(it.held_back, " (final)"), (it.is_unproven, " (unproven)")];
        let marks = marks.iter().filter(|it| it.0).map(|it| it.1).join("");
        format!("  {:width$}  {}{}", it.claim, clip(&it.name, 200), style(marks).dim())
    };
    tests.iter().sorted_by_key(|it| &it.claim).map(line).join("\n")
}

async fn open(
    name: Option<String>,
    common: &Common,
    (reason, stamp): (Option<String>, &freeze::StampArgs),
    host: &Arc<dyn Host>,
) -> Result<Exit, Failure> {
    let (root, launcher) = (&common.place.verifier, common.launcher());
    let (mut ledger, change) = (common.place.ledger().await?, common.change("HEAD").await?);
    // A verifier that was frozen with no timestamp is likely to have no way to an authority.
    let is_unstamped = Frozen::current(root)?.is_some_and(|it| it.timestamp.is_none());
    let authority =
        stamp.authority()?.filter(|it| !is_unstamped || it.url != blindgate_signing::TIMESTAMP_URL);
    let names =
        name.map_or_else(|| ledger.history.requests.keys().cloned().collect(), |it| vec![it]);
    if names.is_empty() {
        return Err(Failure::Usage(
            "no request has been in force; name the one to open".to_owned(),
        ));
    }
    let mut exit = Exit::Pass;
    for name in names {
        let reporter = Reporter::new();
        let settings =
            Settings { host, launcher, jobs: Jobs::ONE, progress: &|it| reporter.show(it) };
        let opening = request::open(
            settings,
            (&Folder::of(root, &name), root),
            (&mut ledger, &change),
            (reason.clone(), authority.as_ref()),
        )
        .await?;
        drop(reporter);
        match opening {
            Opening::Refused(Refusal { reasons, output }) => {
                let reasons = reasons.iter().map(|it| format!("\n  - {it}")).join("");
                let lines = output.lines().collect_vec();
                say(&quoted(&lines[lines.len().saturating_sub(40)..].join("\n")));
                say(&format!("\n{} {name}:{reasons}", style("NOT QUALIFIED").red().bold()));
                exit = Exit::Fail;
                continue;
            }
            Opening::Unchanged => say(&format!("{name} is in force as it stands.")),
            Opening::InForce { tests, qualification, refunded } => {
                let word = style("IN FORCE").green().bold();
                say(&format!(
                    "{}\n\n{word} under the {launcher} launcher: {name}, qualified {qualification}.",
                    table(&tests)
                ));
                if refunded > 0 {
                    say(&format!(
                        "Gave back {} that failed only tests which nobody had passed.",
                        counted(refunded, "execution")
                    ));
                }
            }
        }
        let in_force = request::in_force(&ledger.history, &name).map_err(Failure::Broke)?;
        let page = request::publish(&ledger, in_force, &common.app).await?;
        say(&format!(
            "The builder commits {}, and the trailer `Blindgate-Request: {name}`.",
            page.display()
        ));
    }
    Ok(exit)
}

async fn list(common: &Common) -> Result<Exit, Failure> {
    let (root, history) = (&common.place.verifier, common.place.ledger().await?.history);
    let (change, contract) = (common.change("HEAD").await?, Contract::load(&root.join("public"))?);
    let names = history.requests.keys().cloned().chain(Folder::names(root)).unique().collect_vec();
    let width = names.iter().map(String::len).max().unwrap_or(0);
    for name in &names {
        let Some(it) = history.requests.get(name) else {
            say(&format!("{name:width$}  draft"));
            continue;
        };
        let guard =
            change.guard(&history, name, change.base.as_ref().unwrap_or(&change.commit)).await?;
        let is_merged = guard.is_some_and(|guard| guard.record == it.record);
        let folder = Folder::of(root, name).root;
        let is_current = Frozen::latest(&folder)?.is_some_and(|frozen| {
            frozen.digest == it.terms.manifest && frozen.check(&folder).is_ok()
        });
        let remark = match is_current {
            false => "; its folder has changed since, and counts once it is opened again",
            true if it.environment != request::environment(&contract, common.launcher()) => {
                "; open it again for this launcher and Dockerfile"
            }
            true => "",
        };
        let state = if is_merged { "merged" } else { "open" };
        say(&format!("{name:width$}  {state}, manifest {}{remark}", it.terms.manifest_number));
    }
    if names.is_empty() {
        say("There is no request. `blindgate request new NAME` starts one.");
    }
    Ok(Exit::Pass)
}

async fn mutants(
    name: &str,
    common: &Common,
    limit: usize,
    host: &Arc<dyn Host>,
) -> Result<Exit, Failure> {
    let (mut ledger, mut verifier) =
        (common.place.ledger().await?, Verifier::load(&common.place.verifier)?);
    let request = request::in_force(&ledger.history, name).map_err(Failure::Usage)?.clone();
    let passed = ledger.history.passes_of(name).next();
    let passed = passed.ok_or_else(|| {
        Failure::Refused(format!("no candidate has passed the request {name} yet"))
    })?;
    let (observed, base) =
        (passed.start.observed.clone(), passed.start.terms.base.clone().unwrap_or_default());
    let change = common.change(&observed.commit_out).await?;

    let (checkout, changed) =
        (change.checkout().await?, changed_code(&change, &base, &verifier.contract).await?);
    let _tests = Due::only(&request).load(&ledger, &mut verifier).await?;
    let suite = verifier
        .acceptance
        .last()
        .ok_or_else(|| Failure::Broke("the request has no tests".to_owned()))?;
    let reporter = Reporter::new();
    let settings = Settings {
        host,
        launcher: common.launcher(),
        jobs: Jobs::ONE,
        progress: &|it| reporter.show(it),
    };
    let MutantReport { killed, survivors, unviable, unplayed } =
        play_mutants(settings, (&verifier, suite), (&checkout.app, &changed), limit).await?;
    drop(reporter);
    survivors
        .iter()
        .for_each(|it| say(&format!("  {} {}", style("survives").red(), clip(it, 300))));
    let total = killed + survivors.len();
    say(&format!(
        "The tests catch {killed} of {} of the lines that {} changed. {unviable} more did not run, and {unplayed} were over --limit.",
        counted(total, "mutant"),
        blindgate_feedback::log::short(&observed.commit_out)
    ));
    ledger
        .record(
            &[],
            Event::Mutated(Mutated {
                tests: request.terms.tests,
                mutants: KilledMutants { killed, total },
            }),
        )
        .await?;
    Ok(if survivors.is_empty() { Exit::Pass } else { Exit::Fail })
}
