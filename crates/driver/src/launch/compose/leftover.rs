//! This module removes what a run has made in Docker. Its calls block, because they run in `Drop`
//! and in the janitor.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::docker::{ANSWER_TIME_LIMIT, Client, Docker};
use super::sidecar;
use crate::launch::janitor::{Chore, Ticket, remove_folder};

/// The arguments that list the build cache, for [`cache_records`].
pub const LIST_CACHE: &[&str] = &["system", "df", "-v", "--format", "{{json .BuildCache}}"];
/// The arguments that prune the build cache. Always add a filter, or the user's cache goes too.
pub const PRUNE_CACHE: &[&str] = &["builder", "prune", "--all", "--force"];
const TRIES: usize = 8;
const PAUSE: Duration = Duration::from_millis(300);

/// Something in Docker that must be cleaned up.
#[derive(Serialize, Deserialize)]
pub enum Resource {
    /// The containers, networks and volumes of a Compose project.
    Project(String),
    /// Our own image tags. An image that also has another tag stays.
    Tags(Vec<String>),
    /// The build cache, except these records.
    CacheBeyond(BTreeSet<String>),
    /// A folder in which containers may have left files that only root can remove.
    Binds { folder: PathBuf, image: sidecar::Image },
    /// A request to the daemon whose sender was interrupted. The daemon may still be carrying it
    /// out, so the clean-up pauses for it.
    Request,
}

/// A [`Resource`] with the Docker client that can remove it, in a form that the janitor can be sent.
#[derive(Serialize, Deserialize)]
pub struct Leftover {
    client: Client,
    thing: Resource,
}

impl Docker {
    pub fn ticket(&self, thing: Resource) -> Ticket {
        let leftover = Leftover { client: self.client.clone(), thing };
        self.janitor.ticket(Chore::Docker(Box::new(leftover)))
    }
}

/// The ids in a listing of the build cache, without the layers of base images.
pub fn cache_records(listing: &str) -> Option<BTreeSet<String>> {
    let records: Option<Vec<Value>> = serde_json::from_str(listing).ok()?;
    let pulled = |record: &Value| {
        record["Description"].as_str().is_some_and(|text| text.starts_with("pulled from "))
    };
    let built = records.iter().flatten().filter(|record| !pulled(record));
    Some(built.filter_map(|it| Some(it["ID"].as_str()?.trim_end_matches('*').into())).collect())
}

impl Leftover {
    pub fn remove(&self) {
        match &self.thing {
            Resource::Project(name) => retry(|| self.remove_project(name)),
            Resource::Tags(tags) => _ = self.call(&["rmi", "--force", "--no-prune"], tags),
            Resource::CacheBeyond(before) => retry(|| self.prune_cache(before)),
            Resource::Binds { folder, image } => {
                if !remove_folder(folder) {
                    self.call(&["run"], &image.emptying(folder));
                    remove_folder(folder);
                }
            }
            Resource::Request => std::thread::sleep(Duration::from_secs(1)),
        }
    }

    fn remove_project(&self, name: &str) -> Option<()> {
        let filter = [format!("--filter=label=com.docker.compose.project={name}")];
        let sweep = |list: &[&str], remove: &[&str]| {
            // Docker Engine 20.10 can deadlock when two containers leave a network at once.
            let ids = self.call(list, &filter)?;
            let failures = ids.lines().filter(|id| self.call(remove, &[id.to_string()]).is_none());
            (failures.count() == 0).then_some(())
        };
        sweep(&["ps", "-aq"], &["rm", "--force", "--volumes"])?;
        std::thread::scope(|scope| {
            let volumes = scope.spawn(|| sweep(&["volume", "ls", "-q"], &["volume", "rm"]));
            let networks = sweep(&["network", "ls", "-q"], &["network", "rm"]);
            volumes.join().ok().flatten().and(networks)
        })
    }

    /// Prunes the cache records that are not in `before`. Succeeds only once they are seen to be
    /// gone, since a record stays in use for a moment after its build.
    fn prune_cache(&self, before: &BTreeSet<String>) -> Option<()> {
        let list = || cache_records(&self.call(LIST_CACHE, &[])?);
        let new: Vec<_> = list()?.difference(before).cloned().collect();
        if new.is_empty() {
            return Some(());
        }
        // The filter takes one value, which is a regular expression.
        let filter = format!("--filter=id={}", new.join("|"));
        self.call(PRUNE_CACHE, &[filter])?;
        let left = list()?;
        new.iter().all(|id| !left.contains(id)).then_some(())
    }

    /// The output of a `docker` call, if it succeeded in time.
    fn call(&self, args: &[&str], more: &[String]) -> Option<String> {
        let mut command = self.client.command(args);
        command.args(more).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        // A group of its own keeps a second Ctrl-C from reaching the command.
        let mut child =
            std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().ok()?;
        let mut stdout = child.stdout.take()?;
        let (send, receive) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let mut text = String::new();
            let _ = stdout.read_to_string(&mut text);
            let _ = send.send(text);
        });
        let text = receive.recv_timeout(ANSWER_TIME_LIMIT).inspect_err(|_| _ = child.kill());
        child.wait().ok()?.success().then_some(text.ok()?)
    }
}

fn retry(attempt: impl Fn() -> Option<()>) {
    let began = std::time::Instant::now();
    for _ in 0..TRIES {
        if attempt().is_some() || began.elapsed() > ANSWER_TIME_LIMIT {
            return;
        }
        std::thread::sleep(PAUSE);
    }
}
