//! Other programs, and commands that run while a test goes on.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{Outcome, Sandbox};

/// Only ends a test that would hang. No test depends on how fast anything is.
const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The trimmed output of a command that must succeed.
#[track_caller]
pub fn tool(command: &mut Command) -> String {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().unwrap_or_else(|error| panic!("this test needs {name}: {error}"));
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// Killed when dropped.
pub struct Background<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    logs: tempfile::TempDir,
}

impl<'a> Background<'a> {
    pub fn start(sandbox: &'a Sandbox, command: &mut Command) -> Self {
        let logs = tempfile::tempdir().unwrap();
        let log = |name| File::create(logs.path().join(name)).unwrap();
        let child = command.stdout(log("stdout")).stderr(log("stderr")).spawn();
        let child = child.unwrap_or_else(|error| panic!("this test needs {command:?}: {error}"));
        Self { sandbox, child, logs }
    }

    fn log(&self, name: &str) -> String {
        fs::read_to_string(self.logs.path().join(name)).unwrap()
    }

    /// Waits until it has printed `text`, and returns all that it has printed.
    #[track_caller]
    pub fn await_text(&mut self, text: &str) -> String {
        let mut printed = String::new();
        eventually(&format!("it prints {text:?}"), || {
            let ended = self.child.try_wait().unwrap().is_some();
            printed = self.log("stdout") + &self.log("stderr");
            ended || printed.contains(text)
        });
        assert!(printed.contains(text), "it ended without printing {text:?}\n{printed}");
        printed
    }

    pub fn stop(self, signal: Signal) -> Outcome {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.finish()
    }

    pub fn finish(mut self) -> Outcome {
        let status = self.child.wait().unwrap();
        Outcome::new(status, self.log("stdout"), self.log("stderr"), &self.sandbox.path("out"))
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
