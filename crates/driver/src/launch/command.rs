//! This module runs a command to its end, in bounded time and memory.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use blindgate_base::process::Ending;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::LaunchError;
use super::janitor::{Chore, Janitor, Ticket};
use super::tail::Tail;
use super::tree::Tree;

/// A suite's reports come this way, and hold all that its tests printed.
const MAX_STDOUT: usize = 128 << 20;
/// How long to read on after the exit, if something left in the background keeps a pipe open.
const DRAIN: Duration = Duration::from_millis(500);

/// How a command ended, and what it printed.
pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    /// The end of standard error, without control characters.
    pub stderr: String,
    /// The end of both streams together, without control characters.
    pub output: String,
}

/// Runs `command`. It is ended with all that it started at the time limit, or when the future is
/// dropped. If it exits by itself, its background processes live on.
pub async fn run(
    command: Command,
    limit: Duration,
    janitor: &Janitor,
) -> Result<Finished, LaunchError> {
    let (finished, leftovers) = finish(command, limit, janitor).await?;
    leftovers.into_iter().for_each(Ticket::dismiss);
    Ok(finished)
}

/// Like [`run`], but also ends the processes that the command left in the background.
pub async fn run_and_sweep(
    command: Command,
    limit: Duration,
    janitor: &Janitor,
) -> Result<Finished, LaunchError> {
    Ok(finish(command, limit, janitor).await?.0)
}

/// Runs `command`. If it ended by itself, also returns the ticket for its remaining processes.
async fn finish(
    mut command: Command,
    limit: Duration,
    janitor: &Janitor,
) -> Result<(Finished, Option<Ticket>), LaunchError> {
    let action = format!("run {}", command.get_program().display());
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        tokio::process::Command::from(command).spawn().map_err(LaunchError::cannot(&action))?;
    let ticket = child.id().map(|pid| janitor.ticket(Chore::Processes(Tree::new(pid))));
    let (stdout, stderr, output) = (Tail::new(MAX_STDOUT), Tail::default(), Tail::default());
    let (out, err) = (child.stdout.take(), child.stderr.take());
    let mut result = std::pin::pin!(async {
        let (of_out, of_err) = ([&stdout, &output], [&stderr, &output]);
        tokio::join!(drain(out, &of_out), drain(err, &of_err))
    });
    let exit = async {
        tokio::select! {
            _ = &mut result => child.wait().await,
            status = child.wait() => {
                let _ = tokio::time::timeout(DRAIN, &mut result).await;
                status
            }
        }
    };
    let (ending, leftovers) = match tokio::time::timeout(limit, exit).await {
        Ok(status) => (status.map_err(LaunchError::cannot(&action))?.into(), ticket),
        Err(_) => (Ending::TimedOut(limit), None),
    };
    let (stdout, stderr, output) = (stdout.verbatim(), stderr.text(), output.text());
    Ok((Finished { ending, stdout, stderr, output }, leftovers))
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, tails: &[&Tail]) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        tails.iter().for_each(|tail| tail.push(&buffer[..count]));
    }
}
