//! This module starts a built app under Compose, and controls the running deployment.
//!
//! It kills and revives services, runs commands in them, collects their logs, and reports those
//! that exited without being killed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use blindgate_base::process::Ending;
use futures_util::future::{join_all, try_join_all};

use super::container::Container;
use super::docker::{ANSWER_TIME_LIMIT, Docker};
use super::leftover::Resource;
use super::sidecar::{CONTROL_PORT, STAND_IN_CONTROL_PORT};
use super::up;
use super::wiring::{WITNESS, Wiring};
use super::{Built, blame, project_name, settings};
use crate::app::Entrance;
use crate::launch::command::Finished;
use crate::launch::janitor::Ticket;
use crate::launch::tail::Tail;
use crate::launch::{
    Ended, LaunchError, Service, ServiceSettings, Spec, Variables, lock, random_hex,
};
use crate::relay::Relay;
use crate::stand_in::StandInServers;
use crate::store::sqlite;

const POLL: Duration = Duration::from_millis(20);
const SHARED: &str = "BLINDGATE_SHARED_DIR";
/// The options of the container that reaches an app's SQLite files. It needs the first two capabilities to
/// enter the app's file system, and gives them up before it opens a file there.
const SQLITE_HELPER: [&str; 11] = [
    "--cap-add=SYS_PTRACE",
    "--cap-add=SYS_CHROOT",
    "--cap-add=DAC_OVERRIDE",
    "--cap-add=CHOWN",
    "--cap-add=FOWNER",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    "--read-only",
    "--memory=1g",
    "--log-driver=none",
    "--interactive",
];

/// A started Compose deployment. Dropping it removes its containers, networks and volumes.
pub struct Running {
    /// Container ids, by the name that the app gave the service.
    services: BTreeMap<String, Vec<String>>,
    sidecar: String,
    project: String,
    addresses: BTreeMap<Service, SocketAddr>,
    settings: BTreeMap<String, ServiceSettings>,
    pub entrance: Option<Entrance>,
    relay: Option<Relay>,
    stand_in_servers: Option<StandInServers>,
    watch: Mutex<Watch>,
    /// What the commands of `exec` printed.
    commands: Tail,
    /// In the order of cleaning up: containers, then what they mount, then their images.
    _tickets: [Ticket; 2],
    built: Arc<Built>,
}

/// The records, by container id, that tell a container's own exits from our kills.
#[derive(Default)]
struct Watch {
    /// Each container's restart count at the last [`Running::mark`]. Empty before the first mark.
    excused: BTreeMap<String, u64>,
    /// Containers that restarted after the mark and that we then killed, which makes Docker forget
    /// their restart count.
    restarted: BTreeSet<String>,
    killed: BTreeSet<String>,
}

impl Watch {
    fn has_restarted(&self, container: &Container) -> bool {
        self.restarted.contains(&container.id)
            || self.excused.get(&container.id).is_some_and(|&count| container.restarts > count)
    }
}

pub async fn start(built: &Arc<Built>, variables: &Variables) -> Result<Running, LaunchError> {
    let Built { docker, spec, image, tags, .. } = &**built;
    let (project, token) = (&project_name()?, &random_hex(16)?);
    let deployment = built.project.resolve(docker, project, variables).await?;
    let settings = settings::of_all(&deployment);

    let binds = shared_folder(&built.folder)?.join(project);
    let mounted = docker.ticket(Resource::Binds { folder: binds.clone(), image: image.clone() });
    let wired = Wiring { spec, project, tags, image, token }.apply(deployment, &binds)?;
    let file = built.folder.join(format!("{project}.json"));
    std::fs::write(&file, wired.file.to_string())
        .map_err(LaunchError::cannot("write the Compose file that starts the app"))?;

    let containers = docker.ticket(Resource::Project(project.clone()));
    let request = docker.ticket(Resource::Request);
    let mut finished = up::all(docker, project, (&file, &wired), spec.start_timeout).await?;
    if matches!(finished.ending, Ending::TimedOut(_)) {
        drop(request)
    } else {
        request.dismiss()
    }

    let mut all = up::containers(docker, project).await?;
    let sidecar = all.iter().position(|it| it.service == wired.sidecar).map(|at| all.remove(at));
    if !finished.ending.succeeded() {
        for (new, own) in &wired.renamed {
            finished.output = finished.output.replace(&format!("{project}-{new}"), own);
        }
        return Err(match sidecar {
            Some(sidecar) if sidecar.has_failed() => broken_sidecar(docker, &sidecar.id).await,
            _ if misses_a_copy(&finished.output, &binds) => unseen(&binds),
            _ => blame::local("`docker compose up`", &finished),
        });
    }
    let sidecar = sidecar.ok_or_else(|| {
        LaunchError::Machine(
            "the sidecar is gone: blindgate reaches the app through that container".into(),
        )
    })?;
    let addresses =
        wired.ports.into_iter().map(|(name, port)| Some((name, sidecar.published(port)?)));
    let Some(addresses) = addresses.collect() else {
        return Err(broken_sidecar(docker, &sidecar.id).await);
    };

    let mut services: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for Container { id, service, .. } in all {
        let name = wired.renamed.get(&service).cloned().unwrap_or(service);
        services.entry(name).or_default().push(id);
    }
    let running = Running {
        services,
        addresses,
        settings,
        entrance: wired.entrance,
        project: project.clone(),
        relay: sidecar.published(CONTROL_PORT).map(|address| Relay::remote(address, token.clone())),
        stand_in_servers: sidecar
            .published(STAND_IN_CONTROL_PORT)
            .map(|address| StandInServers::remote(address, token.clone())),
        sidecar: sidecar.id,
        watch: Mutex::default(),
        commands: Tail::default(),
        _tickets: [containers, mounted],
        built: Arc::clone(built),
    };
    spec.names().chain(&spec.setup).try_for_each(|name| running.ids(name).map(drop))?;
    Ok(running)
}

/// The folder for the copies that containers mount. The daemon looks for them on its own host.
fn shared_folder(private: &Path) -> Result<PathBuf, LaunchError> {
    match std::env::var_os(SHARED).filter(|folder| !folder.is_empty()) {
        Some(folder) => std::fs::canonicalize(folder)
            .map_err(LaunchError::cannot(format!("use the folder that {SHARED} names"))),
        None => Ok(private.into()),
    }
}

/// Whether the daemon missed a mount's source that exists here. It names only the first that it
/// misses, which may be the [`WITNESS`] or a copy of the app's files.
fn misses_a_copy(output: &str, binds: &Path) -> bool {
    let missing = |line| Some(Path::new(str::split_once(line, "does not exist: ")?.1.trim()));
    output.contains(&*binds.join(WITNESS).to_string_lossy())
        || output.lines().filter_map(missing).any(|path| path.starts_with(binds) && path.exists())
}

fn unseen(binds: &Path) -> LaunchError {
    LaunchError::Machine(format!(
        "Docker's daemon cannot see {}, so the app's mounts would be empty; set {SHARED} to a \
         folder that has the same path here and on the daemon's host",
        binds.display()
    ))
}

async fn broken_sidecar(docker: &Docker, id: &str) -> LaunchError {
    let logs = logs(docker, id).await;
    LaunchError::Machine(format!("blindgate's own sidecar container does not run: {}", logs.trim()))
}

async fn logs(docker: &Docker, id: &str) -> String {
    let command = docker.client.command(&["logs", "--tail", "400", id]);
    docker
        .run(command, ANSWER_TIME_LIMIT)
        .await
        .map_or_else(|error| error.to_string(), |it| it.output)
}

impl Running {
    pub fn address(&self, service: &Service) -> Option<SocketAddr> {
        self.addresses.get(service).copied()
    }

    pub fn spec(&self) -> &Spec {
        &self.built.spec
    }

    pub fn settings(&self, name: &str) -> Option<&ServiceSettings> {
        self.settings.get(name)
    }

    /// The helper runs in a container of our own that shares the processes of the service's. So it
    /// reaches a file wherever that lies, and the app's deployment needs no change.
    pub fn sqlite_helper(&self, name: &str) -> Option<sqlite::Helper> {
        let shared = format!("--pid=container:{}", self.ids(name).ok()?.first()?);
        let label = format!("--label=com.docker.compose.project={}", self.project);
        let options = [&SQLITE_HELPER[..], &[&shared, &label]].concat();
        let arguments = self.built.image.helper(&options, sqlite::helper::JOB_IN_A_CONTAINER);
        let client = self.built.docker.client.clone();
        Some(sqlite::Helper::new(move || {
            let mut command = client.command(&["run"]);
            command.args(&arguments);
            command
        }))
    }

    /// Those of these services whose containers have all stopped.
    pub async fn ended(&self, names: &[String]) -> Result<Vec<Ended>, LaunchError> {
        let ids = names.iter().filter_map(|name| self.services.get(name)).flatten();
        let all =
            Container::inspect(&self.built.docker, &ids.map(String::as_str).collect::<Vec<_>>())
                .await?;
        let ended = |name: &String| {
            let mut own = all.iter().filter(|it| self.name_of(&it.id) == name);
            let failure = own.clone().find(|it| !it.has_succeeded()).map(Container::ending);
            own.all(Container::is_dead).then(|| Ended { service: name.clone(), failure })
        };
        Ok(names.iter().filter_map(ended).collect())
    }

    pub fn relay(&self) -> Option<&Relay> {
        self.relay.as_ref()
    }

    pub fn stand_in_servers(&self) -> Option<&StandInServers> {
        self.stand_in_servers.as_ref()
    }

    pub async fn kill(&self, names: &[String]) -> Result<(), LaunchError> {
        let (docker, ids) = (&self.built.docker, self.all_ids(names)?);
        let before = Container::inspect(docker, &ids).await?;
        if let Some(stopped) = before.iter().find(|container| !container.is_running()) {
            return Err(LaunchError::not_running(self.name_of(&stopped.id)));
        }
        for container in before {
            let mut watch = lock(&self.watch);
            if watch.has_restarted(&container) {
                watch.restarted.insert(container.id.clone());
            }
            watch.killed.insert(container.id);
        }
        if ids.is_empty() {
            return Ok(());
        }
        // Docker Engine 20.10 can deadlock when two containers leave a network at once. So all freeze at
        // one moment, and then die in turn. One that was killed this way is exempt from its restart policy.
        let kills = async {
            if ids.len() > 1 {
                docker.call(&[&["pause"], &ids[..]].concat()).await?;
            }
            for id in &ids {
                docker.call(&["kill", id]).await?;
            }
            Ok::<_, LaunchError>(())
        };
        if let Err(error) = kills.await {
            let lost_race = error.to_string().contains("is not running");
            return Err(if lost_race {
                LaunchError::not_running(&names.join("` or `"))
            } else {
                error
            });
        }
        let death = async {
            while !Container::inspect(docker, &ids).await?.iter().all(Container::is_dead) {
                tokio::time::sleep(POLL).await;
            }
            Ok(())
        };
        let survived = |_| LaunchError::Machine(format!("{} survived SIGKILL", names.join(", ")));
        tokio::time::timeout(ANSWER_TIME_LIMIT, death).await.map_err(survived)?
    }

    pub async fn revive(&self, names: &[String]) -> Result<(), LaunchError> {
        let docker = &self.built.docker;
        // One call would start them one after another.
        let starts = self.all_ids(names)?.into_iter().map(async |id| {
            let finished =
                docker.run(docker.client.command(&["start", id]), ANSWER_TIME_LIMIT).await?;
            if !finished.ending.succeeded() {
                let what = format!("the new start of service `{}`", self.name_of(id));
                // Docker's words may quote what the app has written since it saw hidden requests.
                return Err(match blame::local(&what, &finished) {
                    LaunchError::App { what, .. } => LaunchError::app(what),
                    machine => machine,
                });
            }
            let mut watch = lock(&self.watch);
            if watch.killed.remove(id) {
                watch.excused.entry(id.into()).and_modify(|count| *count = 0);
            }
            Ok(())
        });
        try_join_all(starts).await.map(drop)
    }

    /// Notes each container's restart count, so that [`Self::exits`] reports only later restarts.
    pub async fn mark(&self) -> Result<(), LaunchError> {
        let containers = self.watched().await?;
        let mut watch = lock(&self.watch);
        watch.restarted.clear();
        watch.excused = containers.into_iter().map(|it| (it.id, it.restarts)).collect();
        Ok(())
    }

    /// Describes each service of the contract that has exited without our kill, or has restarted
    /// since the mark.
    pub async fn exits(&self) -> Result<Vec<String>, LaunchError> {
        let containers = self.watched().await?;
        let watch = lock(&self.watch);
        let mut exits = BTreeMap::new();
        for container in &containers {
            let name = self.name_of(&container.id);
            if container.is_dead() && !watch.killed.contains(&container.id) {
                exits.insert(name, format!("service `{name}` {}", container.ending()));
            } else if watch.has_restarted(container) {
                exits.insert(name, format!("service `{name}` exited and was started again"));
            }
        }
        Ok(exits.into_values().collect())
    }

    pub async fn exec(
        &self,
        name: &str,
        script: &str,
        limit: Duration,
    ) -> Result<Finished, LaunchError> {
        let docker = &self.built.docker;
        let command = docker.client.command(&["exec", &self.ids(name)?[0], "sh", "-c", script]);
        let finished = docker.run(command, limit).await?;
        self.commands.push(finished.output.as_bytes());
        if !finished.ending.succeeded() {
            docker.call(&["version"]).await?;
        }
        Ok(finished)
    }

    pub async fn logs(&self) -> String {
        let ids = self.services.values().flatten().chain([&self.sidecar]);
        let sections = ids.map(async |id| (self.name_of(id), logs(&self.built.docker, id).await));
        let mut sections = join_all(sections).await;
        sections.push(("(commands)", self.commands.text()));
        sections.retain(|(_, text)| !text.is_empty());
        sections.into_iter().map(|(name, text)| format!("==> {name} <==\n{text}\n")).collect()
    }

    /// Inspects the containers of the contract's services. Fails with the machine's error if the
    /// sidecar is down, since a sound app would then look dead.
    async fn watched(&self) -> Result<Vec<Container>, LaunchError> {
        let names: Vec<_> = self.built.spec.names().cloned().collect();
        let mut ids = self.all_ids(&names)?;
        ids.push(&self.sidecar);
        let mut containers = Container::inspect(&self.built.docker, &ids).await?;
        if containers.pop().is_some_and(|sidecar| sidecar.is_running()) {
            return Ok(containers);
        }
        Err(broken_sidecar(&self.built.docker, &self.sidecar).await)
    }

    fn ids(&self, name: &str) -> Result<&Vec<String>, LaunchError> {
        self.services.get(name).ok_or_else(|| LaunchError::no_such_service(name))
    }

    fn all_ids(&self, names: &[String]) -> Result<Vec<&str>, LaunchError> {
        let lists = names.iter().map(|name| self.ids(name)).collect::<Result<Vec<_>, _>>()?;
        Ok(lists.into_iter().flatten().map(String::as_str).collect())
    }

    fn name_of(&self, id: &str) -> &str {
        let found = self.services.iter().find(|(_, ids)| ids.iter().any(|other| other == id));
        found.map_or("(sidecar)", |(name, _)| name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_copy_that_the_daemon_misses_is_the_machines_fault() {
        let binds = tempfile::tempdir().unwrap();
        std::fs::write(binds.path().join("3"), "").unwrap();
        let is_ours = |copy: &str| {
            let path = binds.path().join(copy);
            let output = format!("Error: bind source path does not exist: {}\n", path.display());
            misses_a_copy(&output, binds.path())
        };
        assert!(is_ours("3") && is_ours(WITNESS) && !is_ours("4"));
    }
}
