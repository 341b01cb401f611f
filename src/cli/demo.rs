//! `blindgate demo` plays a whole series on an example, with the same commands that users have.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use blindgate_base::failure::Halt;
use blindgate_base::files;
use blindgate_base::text::clip;
use blindgate_contract::evidence::{EVIDENCE, Evidence};
use blindgate_driver::host;
use blindgate_driver::launch::{self, Cache, Launcher};
use blindgate_engine::reference::ReferenceCopy;
use blindgate_feedback::out_folder::{self, ATTESTATION, PUBLIC_KEY};
use blindgate_feedback::output::{say, warn};
use blindgate_ledger::git::Repository;
use blindgate_oracle::verifier::{Defect, Verifier};
use clap::Parser;
use console::style;

use super::{Cli, Exit, Failure, dispatch, sample};

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the signed evidence of the demo's last run. The evidence of the two earlier
    /// runs goes into failing/ and correct/ inside it
    #[arg(long, value_name = "DIR", default_value = "blindgate-out")]
    out: PathBuf,
    /// The example app to use. seatrace needs Docker or PostgreSQL; directory is built in [default:
    /// the first that can run here]
    #[arg(long, value_parser = ["seatrace", "directory"])]
    example: Option<String>,
    /// Copy the `directory` example, a verifier with its app, to this folder, and do not run the
    /// demo
    #[arg(long, value_name = "DIR", conflicts_with_all = ["example", "out"])]
    export: Option<PathBuf>,
}

struct Example {
    example: &'static str,
    launcher: Launcher,
    title: &'static str,
    defect: &'static str,
    story: &'static str,
}

const SEATRACE: Example = Example {
    example: "seatrace",
    launcher: Launcher::Compose,
    title: "SeatRace under Compose",
    defect: "neg_balance_ok",
    story: "without its funds check",
};

/// The examples in order of preference. The demo plays the first that can run here.
const EXAMPLES: [Example; 3] = [
    SEATRACE,
    Example { launcher: Launcher::Process, title: "SeatRace on the local PostgreSQL", ..SEATRACE },
    Example {
        example: "directory",
        launcher: Launcher::Process,
        title: "the directory example",
        defect: "bulk_same_email",
        story: "with an update that gives several users one address",
    },
];

/// Whether `initdb` is on the `PATH`, in Debian's folder, or where `pg_config` says.
fn has_postgresql() -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path().join("bin"));
    let configured = std::process::Command::new("pg_config").arg("--bindir").output();
    let configured =
        configured.map(|output| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()));
    std::env::split_paths(&path)
        .chain(debian)
        .chain(configured)
        .any(|folder| folder.join("initdb").is_file())
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    if let Some(folder) = &args.export {
        sample::write(folder)?;
        say(&format!(
            "Wrote the directory example to {}. Its app is in hidden/reference/.",
            folder.display()
        ));
        return Ok(Exit::Pass);
    }
    let built_in = tempfile::tempdir().map_err(Failure::cannot("copy the example"))?;
    sample::write(built_in.path())?;
    let is_wanted =
        |chosen: &Example| args.example.as_ref().is_none_or(|name| name == chosen.example);
    for chosen in EXAMPLES.into_iter().filter(is_wanted) {
        let root = match chosen.example {
            "directory" => built_in.path().to_owned(),
            name => Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name),
        };
        if !root.join("hidden/reference/Procfile").exists() {
            say(&format!("Not {}: it is only in blindgate's repository", chosen.title));
            continue;
        }
        let verifier = Verifier::load(&root)?;
        let copy = ReferenceCopy::of_reference(&verifier).await?;
        let ready = match chosen.launcher {
            Launcher::Compose => launch::compose_available().await.map(drop),
            _ if !verifier.contract.deployment.databases.is_empty() && !has_postgresql() => {
                Err("PostgreSQL's server is not installed".to_owned())
            }
            _ => Ok(()),
        };
        let built = match ready {
            Ok(()) => {
                warn(&format!("Building {} ...", chosen.title));
                copy.build(&*host::system(), &verifier, chosen.launcher, Cache::Shared).await
            }
            Err(why) => Err(Halt::Machine(why)),
        };
        match built {
            Ok(_) => {
                say(&format!("This demo uses {}.", chosen.title));
                return play(&chosen, &verifier, &args.out).await;
            }
            Err(Halt::Machine(why) | Halt::App { what: why, .. }) => {
                say(&format!("Not {}: {}", chosen.title, clip(&why, 300)))
            }
            Err(halt) => return Err(halt.into()),
        }
    }
    Err(Failure::Broke("no example can run here".to_owned()))
}

/// Switches the defect on, by writing its variables into the app's Compose file or Procfile.
fn plant(defect: &Defect, app: &Path, launcher: Launcher) -> std::io::Result<()> {
    let file = app.join(if launcher == Launcher::Compose { "compose.yaml" } else { "Procfile" });
    let mut text = std::fs::read_to_string(&file)?;
    for (name, value) in &defect.variables {
        text = text.replace(&format!("${{{name}:-}}"), value);
        text = text.replace(": exec ", &format!(": {name}={value} exec "));
    }
    std::fs::write(file, text)
}

/// A scratch copy of an example, with its app in a repository.
struct Demo {
    verifier: tempfile::TempDir,
    app: Repository,
    launcher: String,
}

impl Demo {
    /// Shows a command and runs it. A word in capitals stands for a path.
    async fn command(&self, words: &str, out: &Path, expected: Exit) -> Result<(), Failure> {
        let words = format!("blindgate {words}").replace("LAUNCHER", &self.launcher);
        say(&format!("{}", style(format!("$ {words}")).dim()));
        let word = |word: &str| match word {
            "VERIFIER" => self.verifier.path().into(),
            "APP" => self.app.folder().into(),
            "OUT" => out.into(),
            _ => word.strip_prefix("OUT/").map_or(OsString::from(word), |it| out.join(it).into()),
        };
        let cli = Cli::try_parse_from(words.split(' ').map(word));
        let exit = Box::pin(dispatch(
            cli.map_err(Failure::cannot("play the demo"))?.command,
            &host::system(),
        ))
        .await?;
        if exit != expected {
            return Err(Failure::Broke(format!(
                "the demo expected the exit code {}",
                expected as u8
            )));
        }
        Ok(())
    }

    async fn commit(&self, subject: &str, explanation: &str) -> Result<(), Failure> {
        let message =
            format!("{subject}\n\nBlindgate-Agent: demo\nBlindgate-Explanation: {explanation}");
        let author = "--author=builder <builder@example.com>";
        self.app.git(&["add", "--all"]).await?;
        self.app.git(&["commit", "--quiet", author, "--message", &message]).await.map(drop)
    }
}

async fn play(chosen: &Example, example: &Verifier, out: &Path) -> Result<Exit, Failure> {
    let defect = example.defects.defects.iter().find(|defect| defect.id == chosen.defect);
    let defect = defect
        .ok_or_else(|| Failure::Broke(format!("the example has no defect {}", chosen.defect)))?;
    let cannot_copy = || Failure::cannot("copy the example");
    let demo = Demo {
        verifier: tempfile::tempdir().map_err(cannot_copy())?,
        app: Repository::empty().await?,
        launcher: chosen.launcher.to_string(),
    };
    let (verifier, app) = (demo.verifier.path(), demo.app.folder());
    let restore = || files::copy(&example.root.join("hidden/reference"), app, true);
    for part in ["public", "hidden"] {
        files::copy(&example.root.join(part), &verifier.join(part), true).map_err(cannot_copy())?;
    }
    let act = |title: &str| say(&format!("\n{}\n", style(title).bold().underlined()));
    out_folder::clear(out);

    act("1. Before the build, the owner freezes the verifier and publishes its contract");
    say("To save minutes, the demo qualifies on mutants only, and asks nobody for the time.");
    files::save(&verifier.join("hidden/defects.yaml"), "format: 1\nqualification: mutants\n")
        .map_err(Failure::Broke)?;
    let qualify = "qualify --verifier VERIFIER --launcher LAUNCHER --out OUT";
    demo.command("freeze --verifier VERIFIER --no-timestamp", out, Exit::Pass).await?;
    demo.command(qualify, &verifier.join("state"), Exit::Pass).await?;
    demo.command("publish --verifier VERIFIER --app APP", out, Exit::Pass).await?;
    demo.app.git(&["symbolic-ref", "HEAD", "refs/heads/main"]).await?;
    demo.app.git(&["commit", "--quiet", "--allow-empty", "--message", "Begin"]).await?;
    demo.app.git(&["checkout", "--quiet", "-b", "feature"]).await?;

    act(&format!("2. The builder commits the app {}", chosen.story));
    restore().and_then(|()| plant(defect, app, chosen.launcher)).map_err(cannot_copy())?;
    demo.commit("Build the app", "It is done.").await?;
    let (run, failing) =
        ("run --verifier VERIFIER --app APP --launcher LAUNCHER --out OUT", out.join("failing"));
    demo.command(run, &failing, Exit::Fail).await?;
    let evidence = std::fs::read(failing.join(EVIDENCE)).unwrap_or_default();
    let evidence: Evidence =
        serde_json::from_slice(&evidence).map_err(Failure::cannot("read the card"))?;
    if !evidence.cards.iter().any(|card| defect.claims.iter().any(|it| card.breaks(it))) {
        return Err(Failure::Broke("the demo expected a card for its defect".to_owned()));
    }
    say("\nNobody wrote these steps: the planner found them in the model.");

    act("3. The builder commits the fix");
    restore().map_err(cannot_copy())?;
    demo.commit("Mend the app", "The card showed a missing check.").await?;
    demo.command(run, &out.join("correct"), Exit::Pass).await?;

    act("4. The final: a fresh build, seeds that the builder has never met, and one attempt");
    demo.command(&format!("{run} --stage final --base main"), out, Exit::Pass).await?;

    act("5. The history, and the signature on it");
    demo.command("log --verifier VERIFIER", out, Exit::Pass).await?;
    say("");
    let verify = format!("verify OUT/{ATTESTATION} --key OUT/{PUBLIC_KEY} --app APP");
    demo.command(&verify, out, Exit::Pass).await?;
    say(&format!("\nThe signed evidence is in {}.", out.display()));
    Ok(Exit::Pass)
}
