//! `blindgate demo`: an example's reference app passes, and the same app with one defect fails.

use std::path::{Path, PathBuf};

use console::style;

use super::run::{judge, label, publish};
use super::{Exit, Failure};
use crate::bundle::Bundle;
use crate::contract::Variables;
use crate::evidence::Verdict;
use crate::gate::{Candidate, Options};
use crate::launch::{self, Launcher};
use crate::plan::Plan;
use crate::probe::Halt;
use crate::qualify::Copy;
use crate::report::{say, warn};
use crate::source::clip;

#[derive(clap::Args)]
pub struct Args {
    /// Where the evidence of both runs goes
    #[arg(long, value_name = "DIR", default_value = "blindgate-out")]
    out: PathBuf,
}

struct Show {
    example: &'static str,
    launcher: Launcher,
    title: &'static str,
    defect: &'static str,
    story: &'static str,
}

const SEATRACE: Show = Show {
    example: "seatrace",
    launcher: Launcher::Compose,
    title: "SeatRace under Compose",
    defect: "neg_balance_ok",
    story: "without its funds check",
};

/// The best first.
const SHOWS: [Show; 3] = [
    SEATRACE,
    Show { launcher: Launcher::Process, title: "SeatRace on the local PostgreSQL", ..SEATRACE },
    Show {
        example: "directory",
        launcher: Launcher::Process,
        title: "the directory example",
        defect: "bulk_same_email",
        story: "with an update that gives several users one address",
    },
];

/// On the path, or where Debian and `pg_config` keep it.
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
    for show in SHOWS {
        let bundle = Bundle::load(
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(show.example),
        )?;
        let copy = Copy::of_reference(&bundle).await?;
        let ready = match show.launcher {
            Launcher::Compose => launch::compose_available().await,
            _ if bundle.contract.deployment.database.is_some() && !has_postgresql() => {
                Err("PostgreSQL's server is not installed".to_owned())
            }
            _ => Ok(()),
        };
        let built = match ready {
            Ok(()) => {
                warn(&format!("Building {} ...", show.title));
                copy.build(&bundle, show.launcher, false).await
            }
            Err(why) => Err(Halt::Machine(why)),
        };
        match built {
            Ok(candidate) => {
                say(&format!("This demo uses {}.", show.title));
                return play(&show, &bundle, &candidate, &args.out).await;
            }
            Err(Halt::Machine(why) | Halt::App { what: why, .. }) => {
                say(&format!("Not {}: {}", show.title, clip(&why, 300)))
            }
            Err(halt) => return Err(halt.into()),
        }
    }
    Err(Failure::Broke("no example can run here".to_owned()))
}

async fn play(
    show: &Show,
    bundle: &Bundle,
    candidate: &Candidate,
    out: &Path,
) -> Result<Exit, Failure> {
    let plan = Plan::new(bundle, &bundle.feedback)?;
    let defect = bundle.defects.defects.iter().find(|defect| defect.id == show.defect);
    let defect = defect
        .ok_or_else(|| Failure::Broke(format!("the example has no defect {}", show.defect)))?;
    let acts = [
        ("1. The correct app".to_owned(), &Variables::new(), out.join("correct"), Verdict::Pass),
        (
            format!("2. The same app {}", show.story),
            &defect.variables,
            out.to_owned(),
            Verdict::Fail,
        ),
    ];
    for (title, variables, out, expected) in acts {
        say(&format!("\n{}\n", style(title).bold().underlined()));
        let mut evidence = judge(bundle, &plan, candidate, Options::new(variables)).await.evidence;
        label(&mut evidence, show.launcher.to_string(), None);
        let exit = publish(&evidence, &out)?;
        let has_card = evidence.cards.iter().any(|card| defect.claims.contains(&card.claim_id));
        if evidence.gate.verdict != expected || has_card != (expected == Verdict::Fail) {
            say(&format!("\nThe demo expected {expected} here."));
            return Ok(if exit == Exit::NoVerdict { exit } else { Exit::Fail });
        }
    }
    say(&format!(
        "\nNobody wrote these steps: the planner found them in the model. The evidence is in {}.",
        out.display()
    ));
    Ok(Exit::Pass)
}
