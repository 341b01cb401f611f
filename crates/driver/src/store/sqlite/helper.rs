//! The process that reads and writes an app's SQLite files for the gate.
//!
//! An order is a line of JSON, and so is its answer. Either may say how many bytes follow it.

use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags};
use serde::{Deserialize, Serialize};

use crate::app::DatabaseError;
use crate::store::{LOCK_WAIT, Room, says};

/// The helper's argument after `__helper`, on the machine itself.
pub const JOB: &str = "sqlite";
/// The same in a container that shares the processes of the app's. The helper moves into that one's files.
pub const JOB_IN_A_CONTAINER: &str = "sqlite-in-container";

const MAGIC: &[u8; 16] = b"SQLite format 3\0";
/// The bytes of the header that say whether the file has a write-ahead log.
const LOG_MODE: std::ops::Range<usize> = 18..20;
/// The folders of the system and of installed packages, whose SQLite files are not the app's data.
const NOT_THE_APPS: [&str; 9] = [
    "/proc",
    "/sys",
    "/dev",
    "/usr/lib",
    "/usr/share",
    "site-packages",
    "node_modules",
    ".cache",
    ".mypy_cache",
];
const MAX_FOUND: usize = 16;

/// What the gate asks of the helper.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// The answer is the database's pages.
    Read(PathBuf),
    /// This many bytes of pages follow, which replace the database's.
    Write(PathBuf, usize),
    /// The answer is a JSON list of the SQLite files below these folders.
    Find(Vec<PathBuf>),
}

/// How many bytes follow, or why none do.
pub(super) type Answer = Result<usize, DatabaseError>;

impl From<rusqlite::Error> for DatabaseError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            _ => Self::Unfit(says(&error.to_string())),
        }
    }
}

/// Carries out orders until standard input ends.
pub fn main(job: &str) -> io::Result<()> {
    if job == JOB_IN_A_CONTAINER {
        enter_the_apps_container()?;
    }
    let (mut input, mut output, mut line) =
        (io::stdin().lock(), io::stdout().lock(), String::new());
    while input.read_line(&mut line)? > 0 {
        let done = match serde_json::from_str(&std::mem::take(&mut line))? {
            Order::Read(path) => read(&path),
            Order::Write(path, length) => {
                let mut pages = vec![0; length];
                input.read_exact(&mut pages)?;
                write(&path, &pages).map(|()| Vec::new())
            }
            Order::Find(folders) => Ok(serde_json::to_vec(&find(folders))?),
        };
        let (answer, bytes): (Answer, _) = match done {
            Ok(bytes) => (Ok(bytes.len()), bytes),
            Err(error) => (Err(error), Vec::new()),
        };
        writeln!(output, "{}", serde_json::to_string(&answer)?)?;
        output.write_all(&bytes)?;
        output.flush()?;
    }
    Ok(())
}

/// Takes the root and the working folder of the container's first process. Before any file of the app is
/// read, it gives up the capabilities that this took.
#[cfg(target_os = "linux")]
fn enter_the_apps_container() -> io::Result<()> {
    use rustix::process::{DumpableBehavior, set_dumpable_behavior};
    use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

    std::env::set_current_dir("/proc/1/cwd")?;
    std::os::unix::fs::chroot("/proc/1/root")?;
    // The app's processes can see this one, and must not be able to steer it.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // SQLite gives a journal the owner and the mode of its database.
    let kept = CapabilitySet::DAC_OVERRIDE | CapabilitySet::CHOWN | CapabilitySet::FOWNER;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(set_capabilities(None, sets)?)
}

#[cfg(not(target_os = "linux"))]
fn enter_the_apps_container() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn open(path: &Path) -> Result<Connection, DatabaseError> {
    if !path.is_file() {
        let why = format!(
            "the app has made no file at {}; correct `file` under `database`",
            path.display()
        );
        return Err(DatabaseError::Unfit(why));
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(LOCK_WAIT)?;
    Ok(connection)
}

pub(in crate::store) fn read(path: &Path) -> Result<Vec<u8>, DatabaseError> {
    let mut connection = open(path)?;
    let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    Room::new().spend(connection.query_row(size, [], |row| row.get::<_, i64>(0))? as usize)?;
    let mut pages = connection.serialize(MAIN_DB)?.to_vec();
    // A database in memory can have no log. The file keeps its own mode when it is restored.
    pages.get_mut(LOG_MODE).into_iter().for_each(|mode| mode.fill(1));
    Ok(pages)
}

pub(in crate::store) fn write(path: &Path, pages: &[u8]) -> Result<(), DatabaseError> {
    let (mut copy, mut file) = (Connection::open_in_memory()?, open(path)?);
    if !pages.is_empty() {
        copy.deserialize_read_exact(MAIN_DB, pages, pages.len(), true)?;
    }
    // The gate kills processes and never the machine, so the system's cache is as good as the disk.
    file.pragma_update(None, "synchronous", "OFF")?;
    match Backup::new(&copy, &mut file)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(DatabaseError::Locked),
    }
}

fn find(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let is_database = |path: &Path| {
        let mut start = [0; MAGIC.len()];
        std::fs::File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok()
            && start == *MAGIC
    };
    let mut found = Vec::new();
    while let Some(folder) = folders.pop().filter(|_| found.len() < MAX_FOUND) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else { continue };
            if metadata.is_dir() && !NOT_THE_APPS.iter().any(|it| path.ends_with(it)) {
                folders.push(path);
            } else if metadata.is_file() && metadata.len().is_multiple_of(512) && is_database(&path)
            {
                found.push(path);
            }
        }
    }
    found.sort();
    found
}
