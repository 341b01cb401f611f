//! This module is the `process` launcher, which runs each line of the app's `Procfile` as a
//! service. It needs no Docker and isolates nothing.

mod port;
mod procfile;
mod service;
#[cfg(test)]
mod tests;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::janitor::{Janitor, Ticket};
use super::tail::Tail;
use super::{
    Ended, LaunchError, ServiceSettings, Spec, Variables, command, copy_except, janitor, lock, tree,
};
use crate::relay::Relay;
use crate::stand_in::StandInServers;
use crate::store::sqlite;
use port::Port;
use procfile::Entry;
use service::{Life, Service};

/// By Heroku's convention, the line with this name runs to its end before the app's own services start.
const RELEASE: &str = "release";

/// An app whose Procfile has been checked, and which can be started any number of times.
pub struct Built {
    spec: Spec,
    entries: Vec<Entry>,
    janitor: Janitor,
}

/// Reads and checks the Procfile. There is nothing to build, but a Procfile that cannot work is
/// reported where a failed build would be.
pub fn build(spec: &Spec) -> Result<Built, LaunchError> {
    let entries = procfile::read(&spec.app)?;
    let listed = |name: &str| entries.iter().any(|entry| entry.name == name);
    if let Some(name) = spec.names().chain(&spec.setup).find(|name| !listed(name)) {
        return Err(LaunchError::app(format!(
            "Procfile: the contract names a service `{name}`; add a line `{name}: COMMAND`"
        )));
    }
    if let Some(file) = spec.files.iter().find(|it| it.starts_with('/') || it.contains("../")) {
        return Err(LaunchError::Machine(format!(
            "under a Procfile, the SQLite file {file} would be shared by every start of the app; write \
             its path from the app's folder, or from $DATA_DIR"
        )));
    }
    let app = spec.app.canonicalize().map_err(LaunchError::cannot("find the app's folder"))?;
    tree::adopt_orphans();
    Ok(Built { spec: Spec { app, ..spec.clone() }, entries, janitor: Janitor::spawn()? })
}

pub fn read_settings(app: &Path) -> Result<Vec<(String, ServiceSettings)>, LaunchError> {
    Ok(procfile::read(app)?.iter().map(|it| (it.name.clone(), settings_of(it))).collect())
}

fn settings_of(entry: &Entry) -> ServiceSettings {
    ServiceSettings { is_built: true, command: entry.command.clone(), ..ServiceSettings::default() }
}

impl Built {
    pub fn start(&self, variables: &Variables) -> Result<Running, LaunchError> {
        // Other users may enter the folder, because a database that starts as root changes its
        // user.
        let (root, folder) = self.janitor.folder(0o711)?;
        let mut app = self.spec.app.clone();
        // Each start needs data of its own, and this app keeps some beside its code.
        if self.spec.files.iter().any(|file| !file.starts_with('$')) {
            app = root.join(".app");
            copy_except(&self.spec.app, &app, &|_| false, &|link, target| match target
                .starts_with("..")
            {
                true if !link.canonicalize().is_ok_and(|it| it.starts_with(&self.spec.app)) => {
                    link.with_file_name(target)
                }
                _ => target,
            })
            .map_err(LaunchError::cannot("copy the app"))?;
        }
        let mut services = Vec::new();
        for entry in &self.entries {
            let data = root.join(&entry.name);
            janitor::make_folder(&data, 0o755).map_err(LaunchError::cannot("make a DATA_DIR"))?;
            services.push(Service {
                life: Mutex::new(None),
                entry: entry.clone(),
                folder: app.clone(),
                data,
                port: Port::reserve()?,
                settings: ServiceSettings { environment: variables.clone(), ..settings_of(entry) },
                log: Tail::default(),
            });
        }

        let (mut relayed, mut relay_ports) = (Vec::new(), Vec::new());
        let mut reached_at = Variables::new();
        for service in &services {
            let mut address = service.port.address;
            if let Some(database) = self.spec.relayed(&service.entry.name) {
                address = relay_ports.push_mut(Port::reserve()?).address;
                relayed.push((database, address, service.port.address));
            }
            reached_at.insert(service.entry.port_variable(), address.port().to_string());
        }
        let relay = (!relayed.is_empty()).then(|| Relay::spawn(relayed)).transpose();
        let relay =
            relay.map_err(LaunchError::cannot("start the relay"))?.map(|it| (it, relay_ports));
        let mut stand_in_servers = None;
        if !self.spec.stand_ins.is_empty() {
            let ports = self
                .spec
                .stand_ins
                .keys()
                .map(|_| Port::reserve())
                .collect::<Result<Vec<_>, _>>()?;
            for (name, port) in self.spec.stand_ins.keys().zip(&ports) {
                reached_at.insert(procfile::port_variable(name), port.address.port().to_string());
            }
            let listeners =
                ports.iter().map(|port| TcpListener::bind(port.address)).collect::<Result<_, _>>();
            let handle = listeners.and_then(|all| StandInServers::spawn(&self.spec.stand_ins, all));
            stand_in_servers =
                Some((handle.map_err(LaunchError::cannot("start the stand-ins"))?, ports));
        }
        for service in &mut services {
            let (own, environment) =
                (service.port.address.port().to_string(), &mut service.settings.environment);
            environment.extend(reached_at.clone());
            environment
                .extend([(service.entry.port_variable(), own.clone()), ("PORT".into(), own)]);
            environment.insert("DATA_DIR".into(), service.data.to_string_lossy().into_owned());
        }

        let running = Running {
            services,
            relay,
            stand_in_servers,
            spec: self.spec.clone(),
            janitor: self.janitor.clone(),
            awaits_release: self.spec.setup.iter().any(|it| it == RELEASE).into(),
            _folder: folder,
        };
        let is_held_back = |it: &Service| {
            let mut own = self.spec.services.iter().map(|it| &it.name).chain(&self.spec.workers);
            running.awaits_release.load(Ordering::Relaxed) && own.any(|name| *name == it.entry.name)
        };
        running
            .services
            .iter()
            .filter(|it| !is_held_back(it))
            .try_for_each(|it| running.start(it))?;
        Ok(running)
    }
}

/// A started app's processes, relay and stand-ins. Dropping it ends them and removes their data.
pub struct Running {
    services: Vec<Service>,
    relay: Option<(Relay, Vec<Port>)>,
    stand_in_servers: Option<(StandInServers, Vec<Port>)>,
    spec: Spec,
    janitor: Janitor,
    /// Whether the app's own services are still to be started, once [`RELEASE`] has succeeded.
    awaits_release: AtomicBool,
    _folder: Ticket,
}

impl Running {
    pub fn address(&self, name: &str) -> Option<SocketAddr> {
        self.service(name).ok().map(|service| service.port.address)
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    pub fn settings(&self, name: &str) -> Option<&ServiceSettings> {
        self.service(name).ok().map(|service| &service.settings)
    }

    pub fn sqlite_helper(&self, name: &str) -> Option<sqlite::Helper> {
        let (program, folder) =
            (janitor::own_executable().ok()?, self.service(name).ok()?.folder.clone());
        Some(sqlite::Helper::new(move || {
            let mut command = Command::new(&program);
            command.args(["__helper", sqlite::helper::JOB]).current_dir(&folder);
            command
        }))
    }

    /// Those of these services that have ended by themselves. Once [`RELEASE`] is seen among them, it
    /// starts the services that wait for that.
    pub fn ended(&self, names: &[String]) -> Result<Vec<Ended>, LaunchError> {
        let ended = |name: &String| {
            let ending = lock(&self.service(name).ok()?.life).as_ref()?.ending()?;
            Some(Ended {
                service: name.clone(),
                failure: (!ending.succeeded()).then(|| ending.to_string()),
            })
        };
        let all: Vec<_> = names.iter().filter_map(ended).collect();
        let is_released = all.iter().any(|it| it.service == RELEASE && it.failure.is_none());
        if is_released && self.awaits_release.swap(false, Ordering::Relaxed) {
            self.services.iter().try_for_each(|service| self.start(service))?;
        }
        Ok(all)
    }

    pub fn relay(&self) -> Option<&Relay> {
        self.relay.as_ref().map(|(relay, _)| relay)
    }

    pub fn stand_in_servers(&self) -> Option<&StandInServers> {
        self.stand_in_servers.as_ref().map(|(stand_in_servers, _)| stand_in_servers)
    }

    pub async fn kill(&self, names: &[String]) -> Result<(), LaunchError> {
        let mut services = Vec::new();
        for name in names {
            let service = self.service(name)?;
            if lock(&service.life).as_ref().is_none_or(|life| life.ending().is_some()) {
                return Err(LaunchError::not_running(name));
            }
            services.push(service);
        }
        let lives = services.iter().filter_map(|service| lock(&service.life).take()).collect();
        match tokio::task::spawn_blocking(|| end(lives, Duration::ZERO)).await {
            Ok(true) => Ok(()),
            _ => Err(LaunchError::Machine(format!("{} survived SIGKILL", names.join(", ")))),
        }
    }

    pub fn revive(&self, names: &[String]) -> Result<(), LaunchError> {
        names.iter().try_for_each(|name| self.start(self.service(name)?))
    }

    pub fn exits(&self) -> Vec<String> {
        let exit = |name: &str| {
            let ending = lock(&self.service(name).ok()?.life).as_ref()?.ending()?;
            Some(format!("service `{name}` {ending}"))
        };
        self.spec.names().filter_map(|name| exit(name)).collect()
    }

    pub async fn exec(
        &self,
        name: &str,
        script: &str,
        limit: Duration,
    ) -> Result<command::Finished, LaunchError> {
        let service = self.service(name)?;
        let finished = command::run(service.shell(script), limit, &self.janitor).await?;
        service.log.push(finished.output.as_bytes());
        Ok(finished)
    }

    pub fn logs(&self) -> String {
        let section = |it: &Service| format!("==> {} <==\n{}\n", it.entry.name, it.log.text());
        self.services.iter().map(section).collect()
    }

    fn service(&self, name: &str) -> Result<&Service, LaunchError> {
        let found = self.services.iter().find(|service| service.entry.name == name);
        found.ok_or_else(|| LaunchError::no_such_service(name))
    }

    fn start(&self, service: &Service) -> Result<(), LaunchError> {
        let action = format!("start service `{}`", service.entry.name);
        service.start(&self.janitor).map_err(LaunchError::cannot(action))
    }
}

impl Drop for Running {
    /// Ends all services within one grace period. Their tickets would wait for each in turn.
    fn drop(&mut self) {
        let lives = self.services.iter().filter_map(|service| lock(&service.life).take());
        end(lives.collect(), janitor::GRACE);
    }
}

fn end(lives: Vec<Life>, grace: Duration) -> bool {
    let trees: Vec<_> = lives.iter().map(|life| life.tree.clone()).collect();
    let dead = tree::end(&trees, grace);
    if dead {
        lives.into_iter().for_each(|life| life.ticket.dismiss());
    }
    dead
}
