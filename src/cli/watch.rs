//! Runs a command on a thread of its own, and ends it for a signal or for a model that runs away.
//!
//! A signal drops the command's future, which takes down all that it has started. But a thread that is
//! busy in the model notices nothing. The process then ends without it, and the janitor cleans up.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use blindgate_base::failure::{Failure, crash_site};
use blindgate_base::source::BadInput;
use blindgate_base::watchdog::{self, Runaway, Watchdog};
use blindgate_driver::host;
use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::signal::unix::{SignalKind, signal};

use super::exit::Exit;

const TICK: Duration = Duration::from_millis(10);
/// How long the command gets to notice a signal.
const GRACE: Duration = Duration::from_millis(500);

fn interrupted() -> Failure {
    Failure::Broke("interrupted".to_owned())
}

pub fn over(
    command: impl AsyncFnOnce() -> Result<Exit, Failure> + Send + 'static,
) -> Result<Exit, Failure> {
    let is_signalled = Arc::new(AtomicBool::new(false));
    for number in [SIGINT, SIGTERM] {
        signal_hook::flag::register(number, is_signalled.clone())
            .map_err(Failure::cannot("listen for signals"))?;
    }
    let (sender, result) = mpsc::channel();
    let work = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Failure::cannot("start"));
        _ = sender.send(runtime.and_then(|it| it.block_on(until_interrupted(command))));
    };
    std::thread::Builder::new()
        .stack_size(host::STACK)
        .spawn(work)
        .map_err(Failure::cannot("start"))?;

    let (mut watchdog, mut signalled_at) = (Watchdog::default(), None);
    loop {
        match result.recv_timeout(TICK) {
            Ok(done) => return done,
            Err(RecvTimeoutError::Disconnected) => return Err(Failure::Broke(crash_site())),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if is_signalled.load(Ordering::Relaxed)
            && signalled_at.get_or_insert_with(Instant::now).elapsed() > GRACE
            && !watchdog::is_cancelled()
        {
            return Err(interrupted());
        }
        if let Some(Runaway { place, problem }) = watchdog.look() {
            let remedy = "look for a string, a list or a number that grows without bound";
            return Err(
                BadInput::file(Path::new(&format!("hidden/{place}")), problem, remedy).into()
            );
        }
    }
}

async fn until_interrupted(
    command: impl AsyncFnOnce() -> Result<Exit, Failure>,
) -> Result<Exit, Failure> {
    let listen = |kind| signal(kind).map_err(Failure::cannot("listen for signals"));
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let signalled = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        // To drop the command waits for its other threads, which may be busy in the model.
        watchdog::cancel();
    };
    tokio::select! {
        biased;
        () = signalled => Err(interrupted()),
        done = command() => done,
    }
}
