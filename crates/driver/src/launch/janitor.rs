//! This module sees to it that nothing outlives a run.
//!
//! Whatever must be undone is a [`Chore`], held by a [`Ticket`] that does it when dropped. A copy
//! goes to a second process, which waits for the end of a pipe from us: if we are killed or abort,
//! the pipe ends, and it does the chores that are still open.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::compose::Leftover;
use super::tree::{self, Tree};
use super::{LaunchError, lock, random_hex};

/// The janitor's argument after `__helper`.
pub const JOB: &str = "clean-up";
/// Time for PostgreSQL to give back its shared memory, which would survive a SIGKILL.
pub const GRACE: Duration = Duration::from_secs(1);

/// Something to undo. Doing one twice is harmless.
#[derive(Serialize, Deserialize)]
pub enum Chore {
    Processes(Tree),
    Folder(PathBuf),
    Docker(Box<Leftover>),
}

impl Chore {
    fn run(&self) {
        match self {
            Self::Processes(tree) => _ = tree::end(std::slice::from_ref(tree), GRACE),
            Self::Folder(path) => _ = remove_folder(path),
            Self::Docker(leftover) => leftover.remove(),
        }
    }
}

/// A handle to the janitor's process, which ends with the last clone and the last ticket.
#[derive(Clone)]
pub struct Janitor(Arc<Mutex<Pipe>>);

struct Pipe {
    process: Child,
    issued: u64,
}

impl Janitor {
    /// Starts the janitor's process.
    pub fn spawn() -> Result<Self, LaunchError> {
        let process = Command::new(own_executable()?)
            .arg0("blindgate")
            .args(["__helper", JOB])
            .current_dir("/")
            // In our group, it would share our Ctrl-C.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(LaunchError::cannot("start the process that cleans up"))?;
        Ok(Self(Arc::new(Mutex::new(Pipe { process, issued: 0 }))))
    }

    /// Registers `chore`. If the thing's name is known in advance, take the ticket before making
    /// it.
    pub fn ticket(&self, chore: Chore) -> Ticket {
        let mut pipe = lock(&self.0);
        pipe.issued += 1;
        let id = pipe.issued;
        pipe.send(id, Some(&chore));
        Ticket { id, chore: Some(chore), janitor: self.clone() }
    }

    /// A new temporary folder with exactly this mode, by its real path.
    pub fn folder(&self, mode: u32) -> Result<(PathBuf, Ticket), LaunchError> {
        let temp = std::env::temp_dir();
        let failed = || LaunchError::cannot(format!("make a folder in {}", temp.display()));
        let parent = temp.canonicalize().map_err(failed())?;
        let path = parent.join(format!("blindgate-{}", random_hex(6)?));
        let ticket = self.ticket(Chore::Folder(path.clone()));
        make_folder(&path, mode).map_err(failed())?;
        Ok((path, ticket))
    }
}

impl Pipe {
    /// Opens chore `id`, or closes it for `None`. Errors are ignored, since tickets still work
    /// without the janitor's process.
    fn send(&mut self, id: u64, chore: Option<&Chore>) {
        if let (Some(stdin), Ok(line)) =
            (&mut self.process.stdin, serde_json::to_string(&(id, chore)))
        {
            let _ = stdin.write_all(format!("{line}\n").as_bytes());
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A guard that does its chore when dropped.
#[must_use]
pub struct Ticket {
    id: u64,
    chore: Option<Chore>,
    janitor: Janitor,
}

impl Ticket {
    /// Closes the chore without doing it.
    pub fn dismiss(mut self) {
        self.chore = None;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(chore) = &self.chore {
            chore.run();
        }
        lock(&self.janitor.0).send(self.id, None);
    }
}

/// The entry point of the janitor's process.
pub fn main() -> io::Result<()> {
    sweep_after(io::stdin().lock());
    Ok(())
}

fn sweep_after(pipe: impl io::BufRead) {
    let mut chores = BTreeMap::new();
    for line in pipe.lines().map_while(Result::ok) {
        if let Ok((id, chore)) = serde_json::from_str::<(u64, Option<Chore>)>(&line) {
            match chore {
                Some(chore) => chores.insert(id, chore),
                None => chores.remove(&id),
            };
        }
    }
    // Later things rest on earlier ones: a container on its image, a process on its folder.
    chores.values().rev().for_each(Chore::run);
}

/// The running program, even if its file has since been replaced.
pub fn own_executable() -> Result<PathBuf, LaunchError> {
    if cfg!(target_os = "linux") {
        return Ok("/proc/self/exe".into());
    }
    std::env::current_exe().map_err(LaunchError::cannot("find our own executable"))
}

/// Makes a folder whose mode the umask has no say in.
pub fn make_folder(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)?;
    fs::set_permissions(path, PermissionsExt::from_mode(mode))
}

/// Removes a folder, also where an app has taken away write permission. True if it is gone.
pub fn remove_folder(path: &Path) -> bool {
    if fs::remove_dir_all(path).is_err() {
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            let _ = fs::set_permissions(&folder, PermissionsExt::from_mode(0o700));
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(inner.map(|entry| entry.path()));
        }
        let _ = fs::remove_dir_all(path);
    }
    !path.exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_open_chores_are_done_when_the_pipe_ends() {
        let (open, closed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let line = |id: u64, path: Option<&Path>| {
            serde_json::to_string(&(id, path.map(|path| Chore::Folder(path.into())))).unwrap()
        };
        let lines = [line(1, Some(open.path())), line(2, Some(closed.path())), line(2, None)];
        sweep_after(format!("{}\n[3, {{\"Fol", lines.join("\n")).as_bytes());
        assert!(!open.path().exists());
        assert!(closed.path().exists());
    }
}
