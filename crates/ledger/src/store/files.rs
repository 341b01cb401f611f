//! This module reads and writes the ledger's files. Each file appears whole or not at all, and none
//! is ever changed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;

use crate::policy::Entry;

/// Small folders keep git's trees small.
const ENTRIES_IN_A_FOLDER: usize = 1000;
pub const OBJECTS: &str = "ledger/objects";
/// Files that keep git from changing line ends, and from adding a killed writer's temporary files.
const FOR_GIT: [(&str, &str); 2] = [(".gitattributes", "* -text\n"), (".gitignore", ".tmp*\n")];

/// The folder that holds a ledger's entries and objects, under `ledger/`.
pub struct Files {
    state: PathBuf,
}

/// Encodes an entry's file: a line of JSON, then a line with that line's digest. The next entry
/// names the digest too, but the last entry has no next one to protect it.
pub fn seal(entry: &Entry) -> Result<Vec<u8>, Failure> {
    let line = serde_json::to_string(entry).map_err(Failure::cannot("write an entry"))? + "\n";
    Ok(format!("{line}\"{}\"\n", Digest::of(&line)).into_bytes())
}

/// Returns the line of JSON in an entry's file and its digest, or `None` if they do not match.
pub fn unseal(sealed: &[u8]) -> Option<(&[u8], Digest)> {
    let (line, seal) = sealed.split_at(sealed.iter().position(|byte| *byte == b'\n')? + 1);
    let digest = Digest::of(line);
    (seal == format!("\"{digest}\"\n").as_bytes()).then_some((line, digest))
}

fn failed(verb: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::Broke(format!("cannot {verb} the ledger's {}: {}", path.display(), error.kind()))
}

impl Files {
    pub fn new(state: &Path) -> Self {
        Self { state: state.to_owned() }
    }

    pub fn entry_path(&self, number: usize) -> PathBuf {
        let folder = number / ENTRIES_IN_A_FOLDER;
        self.state.join(format!("ledger/entries/{folder:04}/{number:07}.jsonl"))
    }

    pub fn object_path(&self, digest: &Digest) -> PathBuf {
        let (folder, name) = digest.hex().split_at(2);
        self.state.join(OBJECTS).join(folder).join(name)
    }

    pub fn entry(&self, number: usize) -> Result<Option<Vec<u8>>, Failure> {
        let path = self.entry_path(number);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| failed("read", &path, &error)),
        }
    }

    /// The highest number of any entry on disk, even if earlier entries are missing.
    pub fn highest(&self) -> Result<usize, Failure> {
        let list = |folder: &Path| match fs::read_dir(folder) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(Vec::new())
            }
            listing => listing
                .and_then(|all| all.map(|entry| Ok(entry?.path())).collect())
                .map_err(|error| failed("read", folder, &error)),
        };
        let number = |path: &PathBuf| {
            path.file_name()?.to_str()?.strip_suffix(".jsonl")?.parse::<usize>().ok()
        };
        list(&self.state.join("ledger/entries"))?.iter().try_fold(0, |highest, folder| {
            Ok(list(folder)?.iter().filter_map(number).fold(highest, usize::max))
        })
    }

    /// Writes the entry `number`. Returns false if another writer has taken that number.
    pub fn claim(&self, number: usize, sealed: &[u8]) -> Result<bool, Failure> {
        if number == 1 {
            for (name, text) in FOR_GIT {
                self.create(&self.state.join("ledger").join(name), text.as_bytes(), 0o666)?;
            }
        }
        self.create(&self.entry_path(number), sealed, 0o666)
    }

    /// Stores an object under its digest, unless it is there already. It may be hidden, so only its
    /// owner can read it.
    pub fn keep(&self, object: &[u8]) -> Result<(), Failure> {
        let path = self.object_path(&Digest::of(object));
        if path.exists() { Ok(()) } else { self.create(&path, object, 0o600).map(drop) }
    }

    /// Creates a file atomically and durably. Returns false if it exists already.
    fn create(&self, path: &Path, bytes: &[u8], mode: u32) -> Result<bool, Failure> {
        let folder = path.parent().unwrap_or(path);
        let write = || {
            let new_folders: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).collect();
            fs::create_dir_all(folder)?;
            let mut file = tempfile::Builder::new()
                .permissions(fs::Permissions::from_mode(mode))
                .tempfile_in(folder)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist_noclobber(path).map_err(|error| error.error)?;
            // A new name survives a power cut only once its folder has been synced.
            let parents = new_folders.iter().filter_map(|it| it.parent()).filter(|it| it.exists());
            parents.chain([folder]).try_for_each(|it| File::open(it)?.sync_all())
        };
        match write() {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => Ok(false),
            Err(error) => Err(failed("write", path, &error)),
        }
    }
}
