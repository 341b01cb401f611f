//! `blindgate owner` records a decision of the verifier's owner in the ledger, such as voiding an
//! execution or granting more rounds.

use std::path::PathBuf;

use blindgate_base::files;
use blindgate_feedback::output::say;
use blindgate_feedback::{log, out_folder, terminal};
use blindgate_ledger::manifest::Frozen;
use blindgate_ledger::policy::{Act, Decision, Event, Merged, Whose};

use super::{Exit, Failure, place};
use crate::recorded_run::OwnerRecord;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Cancel the result of a recorded run, so that the same code can be judged again and the run
    /// costs no round
    Void(Numbered),
    /// Raise the limits on rounds or cost for a series or an author, and reset their count of
    /// identical failures
    #[command(group(clap::ArgGroup::new("whose").required(true).args(["series", "author"])))]
    Extend {
        #[command(flatten)]
        common: Common,
        /// The series whose limits to raise, as `blindgate log` names it
        #[arg(long, value_name = "NAME")]
        series: Option<String>,
        /// The author whose limits to raise
        #[arg(long, value_name = "NAME")]
        author: Option<String>,
        /// How many rounds (attempts) to add
        #[arg(long, value_name = "N", default_value_t = 0)]
        rounds: u16,
        /// How much cost to add, in the unit of the commit trailer `Blindgate-Cost`
        #[arg(long, value_name = "AMOUNT", default_value_t = 0.0, value_parser = amount)]
        cost: f64,
    },
    /// Allow the author of a failed final to run another final
    AllowFinal(Numbered),
    /// Allow another final after a failed one, and show the failed final's cards to the builder
    ///
    /// The cards give away the seeds that are kept for finals. Run `blindgate freeze` afterwards to
    /// draw new ones, and then `blindgate qualify`.
    Release {
        #[command(flatten)]
        numbered: Numbered,
        /// The folder for the evidence.json with the cards, to give to the builder
        #[arg(long, value_name = "DIR", default_value = "blindgate-out")]
        out: PathBuf,
    },
    /// Confirm that a feature request's tests are right, so that a final which failed them counts
    /// as failed
    ///
    /// A final that fails only tests which no code has ever passed gets no verdict, since the tests
    /// may be wrong. Either correct the tests, or confirm them with this command.
    Uphold(Numbered),
    /// Close a builder's dispute. First write your ruling in public/disagreements.md, and run
    /// `blindgate freeze`
    Answer {
        /// The dispute's number, as `blindgate log --disputes` shows it
        dispute: usize,
        #[command(flatten)]
        common: Common,
    },
    /// Record that a series has merged, so that its rounds no longer count against its author's
    /// limits
    Merged {
        /// The series that has merged, as `blindgate log` names it
        series: String,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
struct Numbered {
    /// The number of the recorded run (execution), as `blindgate log` shows it
    execution: usize,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    place: place::Args,
    /// The reason for the decision. It is recorded and signed with later verdicts, so the builder
    /// can read it
    #[arg(long, value_name = "TEXT", value_parser = words)]
    reason: String,
    /// The name of the person who decides [default: $USER]
    #[arg(long, value_name = "NAME", value_parser = words)]
    by: Option<String>,
}

pub fn words(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("write a few words"),
        text if text.len() > 2000 => Err("write at most 2000 bytes"),
        text => Ok(text.to_owned()),
    }
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount| (0.0..1e9).contains(amount));
    amount.ok_or("write a number from 0 to a billion")
}

pub async fn run(Args { command }: Args) -> Result<Exit, Failure> {
    let common = match &command {
        Command::Void(it)
        | Command::AllowFinal(it)
        | Command::Uphold(it)
        | Command::Release { numbered: it, .. } => &it.common,
        Command::Extend { common, .. }
        | Command::Answer { common, .. }
        | Command::Merged { common, .. } => common,
    };
    let mut ledger = common.place.ledger().await?;
    if ledger.entries() == 0 {
        return Err(Failure::Usage(
            "this ledger is empty; if the Action keeps yours, add --ledger with the URL of the \
             verifier's repository"
                .to_owned(),
        ));
    }
    let by = common.by.clone().or(std::env::var("USER").ok()).unwrap_or("the owner".to_owned());
    let act = match &command {
        Command::Void(it) => Act::Void { execution: it.execution },
        Command::AllowFinal(it) => Act::AllowFinal { execution: it.execution },
        Command::Uphold(it) => Act::Uphold { execution: it.execution },
        Command::Release { numbered, .. } => Act::Release { execution: numbered.execution },
        Command::Extend { series, author, rounds, cost, .. } => Act::Extend {
            whose: match series {
                Some(name) => Whose::Series(ledger.history.latest_series(name)),
                None => Whose::Author(author.clone().unwrap_or_default()),
            },
            rounds: usize::from(*rounds),
            cost: *cost,
        },
        Command::Answer { dispute, .. } => {
            let root = &common.place.verifier;
            let manifest = Frozen::current(root)?.ok_or_else(|| Frozen::missing(root))?.manifest;
            let raised = ledger.history.raised(*dispute).map_err(Failure::Usage)?;
            if raised.dispute.contract == manifest.digests.contract
                && !ledger.history.has_another_request_since(raised)
            {
                return Err(Failure::Refused("a ruling is public, and the contract has not changed since the dispute. Write \
                     your ruling in public/disagreements.md, and amend with `blindgate freeze --reason ...`. For a request, change its page \
                     or its tests, and open it again".to_owned()));
            }
            Act::Answer { dispute: *dispute, manifest_number: manifest.number }
        }
        Command::Merged { series, .. } => {
            let witness = format!("{by}: {}", common.reason);
            ledger.record(&[], Event::Merged(Merged { series: series.clone(), witness })).await?;
            say("Recorded.");
            return Ok(Exit::Pass);
        }
    };
    let decision = Decision { by, reason: common.reason.clone(), act };
    ledger.record(&[], Event::Decision(decision.clone())).await?;
    say(&format!("Recorded: {}", log::decision(&decision)));
    if let Command::Release { numbered, out } = &command
        && let Some(end) =
            &ledger.history.execution(numbered.execution).map_err(Failure::Usage)?.end
        && let Some(mut findings) = ledger.json::<OwnerRecord>(&end.private).await?.findings
    {
        let (blind, _) = crate::recorded_run::evidence(&ledger, numbered.execution).await?;
        findings.label(blind.launcher, blind.qualification);
        findings.execution = blind.execution;
        out_folder::clear(out);
        let json = files::json(&findings).map_err(Failure::Broke)?;
        out_folder::save_evidence(out, &findings, json.as_bytes()).map_err(Failure::Broke)?;
        say(&format!("\n{}\n", terminal::evidence(&findings)));
        say("The final bank is spent. Run `blindgate freeze` for a new one, and qualify it.");
    }
    Ok(Exit::Pass)
}
