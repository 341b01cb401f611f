//! This module finds and ends every process that one command started.
//!
//! A process group is not enough: PostgreSQL's children call `setsid`, and a daemon also loses its
//! parent. On Linux these are still known by descent, by the log pipe that they inherited, or by a
//! variable that only they have. Elsewhere only the group is reached.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, Instant};

use rustix::process as sys;
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

const POLL: Duration = Duration::from_millis(2);
/// How long a process may take to die. SIGKILL waits for one that is inside a slow `fsync`.
const DEATH_LIMIT: Duration = Duration::from_secs(30);
/// How long the parent of a dead process gets to collect it.
const REAP_LIMIT: Duration = Duration::from_secs(2);

/// The marks by which the processes of one command are recognised.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    /// The first process, and so the id of the group.
    leader: i32,
    /// The leader's start time. No older process can be its descendant.
    born: u64,
    /// The inode of the pipe that the command writes its output to.
    pipe: Option<u64>,
    /// A `NAME=value` of its environment that no other command has.
    variable: Option<String>,
}

impl Tree {
    /// `leader` must have been started in a group of its own.
    pub fn new(leader: u32) -> Self {
        let leader = leader.cast_signed();
        let born = Stat::of(leader).map_or(0, |stat| stat.born);
        Self { leader, born, pipe: None, variable: None }
    }

    pub fn marked(self, pipe: u64, variable: String) -> Self {
        Self { pipe: Some(pipe), variable: Some(variable), ..self }
    }

    fn claims(&self, pid: i32, stat: &Stat) -> bool {
        let writes_to = |pipe: u64| {
            let link = |fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).unwrap_or_default();
            [1, 2].into_iter().any(|fd| link(fd).as_os_str() == format!("pipe:[{pipe}]").as_str())
        };
        let has = |variable: &String| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes())
        };
        stat.born >= self.born
            && (stat.group == self.leader
                || self.pipe.is_some_and(writes_to)
                || self.variable.as_ref().is_some_and(has))
    }
}

/// Makes orphans our children, so that we can collect them. PostgreSQL will not start while its
/// old pid exists, even as a zombie, and in a container there may be no init to collect it.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = sys::set_child_subreaper(Some(sys::getpid()));
}

/// Ends the trees, with SIGTERM first if there is a `grace`. True once all of them are dead.
pub fn end(trees: &[Tree], grace: Duration) -> bool {
    let mut members = Members { trees, known: BTreeMap::new() };
    let began = Instant::now();
    if !grace.is_zero() && members.refresh() {
        members.signal(Signal::TERM);
        while members.refresh() && !members.only_zombies() && began.elapsed() < grace {
            std::thread::sleep(POLL * 5);
        }
    }
    // Only the last shutdown has a grace period, and no later start could stumble on a zombie.
    let reap_limit = if grace.is_zero() { REAP_LIMIT } else { POLL * 25 };
    let began = Instant::now();
    while members.refresh() {
        let waited = began.elapsed();
        if waited > reap_limit && members.only_zombies() {
            break;
        }
        if waited > DEATH_LIMIT {
            return false;
        }
        members.signal(Signal::KILL);
        std::thread::sleep(POLL);
    }
    true
}

struct Members<'a> {
    trees: &'a [Tree],
    /// The members by pid. They are remembered from scan to scan, because a dying process loses its
    /// pipe and its environment.
    known: BTreeMap<i32, Stat>,
}

impl Members<'_> {
    /// Reaps the dead members and scans for the rest. Returns whether any remain.
    fn refresh(&mut self) -> bool {
        let leaders = || self.trees.iter().filter_map(|tree| Pid::from_raw(tree.leader));
        if !cfg!(target_os = "linux") {
            leaders().for_each(reap);
            return leaders().any(|group| sys::test_kill_process_group(group).is_ok());
        }
        self.known.keys().copied().filter_map(Pid::from_raw).for_each(reap);
        let all: BTreeMap<i32, Stat> = (fs::read_dir("/proc").into_iter().flatten().flatten())
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter_map(|pid| Some((pid, Stat::of(pid)?)))
            .collect();
        // A leader's pid that now names a younger process means that the tree is long gone.
        let reused = |tree: &Tree| all.get(&tree.leader).is_some_and(|now| now.born != tree.born);
        let mut found = BTreeSet::new();
        for (&pid, stat) in &all {
            if self.known.get(&pid).is_some_and(|known| known.born == stat.born)
                || self.trees.iter().any(|tree| !reused(tree) && tree.claims(pid, stat))
            {
                found.insert(pid);
            }
        }
        while let Some((&child, _)) =
            all.iter().find(|(pid, stat)| found.contains(&stat.parent) && !found.contains(pid))
        {
            found.insert(child);
        }
        self.known = all.into_iter().filter(|(pid, _)| found.contains(pid)).collect();
        !self.known.is_empty()
    }

    fn only_zombies(&self) -> bool {
        !self.known.is_empty() && self.known.values().all(|stat| stat.zombie)
    }

    /// Signals whole groups first, so that no parent lives to react to the death of a child.
    fn signal(&self, signal: Signal) {
        let mut signalled = BTreeSet::new();
        for tree in self.trees {
            let inhabited = self.known.values().any(|stat| stat.group == tree.leader);
            if (inhabited || !cfg!(target_os = "linux"))
                && let Some(group) = Pid::from_raw(tree.leader)
            {
                let _ = sys::kill_process_group(group, signal);
                signalled.insert(tree.leader);
            }
        }
        let rest = self.known.iter().filter(|(_, stat)| !signalled.contains(&stat.group));
        for pid in rest.filter_map(|(&pid, _)| Pid::from_raw(pid)) {
            let _ = sys::kill_process(pid, signal);
        }
    }
}

fn reap(pid: Pid) {
    let _ = sys::waitpid(Some(pid), WaitOptions::NOHANG);
}

/// What we need of `/proc/PID/stat`.
struct Stat {
    zombie: bool,
    parent: i32,
    group: i32,
    born: u64,
}

impl Stat {
    fn of(pid: i32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The program's name comes first, in parentheses, and may hold anything.
        let text = String::from_utf8_lossy(&bytes);
        let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
        Some(Self {
            zombie: *fields.first()? == "Z",
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            born: fields.get(19)?.parse().ok()?,
        })
    }
}
