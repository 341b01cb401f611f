//! This module starts one service of a Procfile, and tells when it has exited.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use blindgate_base::process::Ending;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::port::Port;
use super::procfile::Entry;
use crate::launch::janitor::{Chore, Janitor, Ticket};
use crate::launch::tail::Tail;
use crate::launch::tree::Tree;
use crate::launch::{ServiceSettings, lock};

/// One service, with the port, data folder and log that it keeps over restarts.
pub struct Service {
    /// The current start, or `None` after a kill. This field comes first, so that the processes end
    /// before the port is given up.
    pub life: Mutex<Option<Life>>,
    pub entry: Entry,
    pub folder: PathBuf,
    pub data: PathBuf,
    pub port: Port,
    pub settings: ServiceSettings,
    pub log: Tail,
}

/// The processes of one start of a service.
pub struct Life {
    leader: Pid,
    pub tree: Tree,
    pub ticket: Ticket,
}

impl Service {
    /// `sh -c script`, with the service's folder and environment.
    pub fn shell(&self, script: &str) -> Command {
        let inherited = |name| Some((name, std::env::var_os(name)?));
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(script).current_dir(&self.folder).env_clear();
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", &self.data);
        command.envs(["PATH", "HOME"].into_iter().filter_map(inherited));
        command.envs(&self.settings.environment);
        command
    }

    /// Starts the service, unless it has been started and not killed.
    pub fn start(&self, janitor: &Janitor) -> io::Result<()> {
        let mut life = lock(&self.life);
        if life.is_some() {
            return Ok(());
        }
        let (mut reader, writer) = io::pipe()?;
        let pipe = rustix::fs::fstat(&reader)?.st_ino;
        let mut log = self.log.clone();
        std::thread::Builder::new().spawn(move || io::copy(&mut reader, &mut log))?;
        let mut command = self.shell(&self.entry.command);
        command.process_group(0).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        // Ending the tree collects this child too.
        let child = command.spawn()?;
        let tree = Tree::new(child.id()).marked(pipe, format!("DATA_DIR={}", self.data.display()));
        let ticket = janitor.ticket(Chore::Processes(tree.clone()));
        *life = Some(Life { leader: Pid::from_child(&child), tree, ticket });
        Ok(())
    }
}

impl Life {
    /// How the first process ended, if it has. It is not reaped, so that its id, which is also the
    /// id of the group that we will signal, cannot pass to an unrelated process.
    pub fn ending(&self) -> Option<Ending> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(self.leader), options).ok()??;
        status.exit_status().map(Ending::Code).or(status.terminating_signal().map(Ending::Signal))
    }
}
