//! This module makes the sidecar's image from the running executable and its libraries, so that
//! there is nothing to pull or trust.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{BINDS, EMPTY_JOB};
use crate::launch::LaunchError;
use crate::launch::compose::docker::Docker;
use crate::launch::compose::leftover::Resource;
use crate::launch::janitor::own_executable;

const OVERRIDE: &str = "BLINDGATE_SIDECAR_IMAGE";

/// The Docker image that the sidecar runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Image {
    pub(super) name: String,
    /// The command that starts blindgate in the image.
    pub(super) entrypoint: Vec<String>,
}

impl Image {
    /// An image of the user's, with `blindgate` on its `PATH`.
    pub fn given(name: String) -> Self {
        Self { name, entrypoint: vec!["blindgate".into()] }
    }

    /// The image that `BLINDGATE_SIDECAR_IMAGE` names, if any. A host that is not Linux must set
    /// it.
    pub fn chosen() -> Result<Option<String>, LaunchError> {
        match std::env::var(OVERRIDE) {
            Ok(name) if !name.is_empty() => Ok(Some(name)),
            _ if cfg!(target_os = "linux") => Ok(None),
            _ => Err(LaunchError::Machine(format!(
                "this executable cannot run in a Linux container; set {OVERRIDE} to an image \
                 with the same version of blindgate on its PATH"
            ))),
        }
    }

    /// Uses the user's image, or else packs ours in `folder` and imports it as `tag`. The caller
    /// must already hold the ticket for `tag`.
    pub async fn prepare(docker: &Docker, tag: &str, folder: &Path) -> Result<Self, LaunchError> {
        if let Some(name) = Self::chosen()? {
            if docker.call(&["image", "inspect", &name]).await.is_err() {
                docker.call(&["pull", "--quiet", &name]).await?;
            }
            return Ok(Self::given(name));
        }
        let archive = folder.join("sidecar.tar");
        let entrypoint = pack(&own_executable()?, &archive)
            .map_err(LaunchError::cannot("pack the sidecar's image"))?;
        let request = docker.ticket(Resource::Request);
        let imported = docker.call(&["import", &archive.to_string_lossy(), tag]).await;
        request.dismiss();
        let _ = fs::remove_file(archive);
        imported.map(|_| Self { name: tag.into(), entrypoint })
    }

    /// The arguments of a `docker run` that empties `folder` as root.
    pub fn emptying(&self, folder: &Path) -> Vec<String> {
        let volume = format!("--volume={}:{BINDS}", folder.display());
        self.helper(&[&volume], EMPTY_JOB)
    }

    /// The arguments of a `docker run` that does one of `__helper`'s jobs as root, with no network.
    pub fn helper(&self, options: &[&str], job: &str) -> Vec<String> {
        let usual = ["--rm", "--pull=never", "--network=none", "--user=0", "--entrypoint"];
        let mut command: Vec<&str> = self.entrypoint.iter().map(String::as_str).collect();
        command.insert(1, &self.name);
        [options, &usual, &command, &["__helper", job]]
            .concat()
            .into_iter()
            .map(Into::into)
            .collect()
    }
}

/// Writes the program and its libraries to a tar file, and returns the command that starts it.
fn pack(executable: &Path, archive: &Path) -> io::Result<Vec<String>> {
    let mut tar = tar::Builder::new(io::BufWriter::new(File::create(archive)?));
    let mut add = |name: &str, path: &Path| {
        let file = File::open(path)?;
        let mut header = tar::Header::new_gnu();
        header.set_size(file.metadata()?.len());
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, name, file)
    };
    add("blindgate", executable)?;
    let mut entrypoint = vec!["/blindgate".to_owned()];
    for library in libraries(&fs::read_to_string("/proc/self/maps")?) {
        for name in names(&library) {
            add(&name, &library)?;
        }
        // Call the dynamic loader directly, so the image need not have this system's library paths.
        let name = file_name(&library);
        if name.starts_with("ld-") || name.starts_with("ld64") {
            entrypoint =
                [&format!("/{name}"), "--library-path", "/", "/blindgate"].map(Into::into).into();
        }
    }
    io::Write::flush(&mut tar.into_inner()?)?;
    Ok(entrypoint)
}

fn libraries(maps: &str) -> BTreeSet<PathBuf> {
    let path =
        |line: &str| Some(PathBuf::from(line[line.find('/')?..].trim_end_matches(" (deleted)")));
    let shared = |path: &PathBuf| file_name(path).split('.').skip(1).any(|part| part == "so");
    maps.lines().filter_map(path).filter(shared).collect()
}

/// The file names of `library`: its own, and those of links beside it. A library is mapped under
/// its real name, but programs ask for it by a link's.
fn names(library: &Path) -> BTreeSet<String> {
    let beside = library.parent().and_then(|folder| folder.read_dir().ok());
    let links = beside.into_iter().flatten().flatten().map(|entry| entry.path());
    let links =
        links.filter(|link| link.read_link().is_ok_and(|to| to.file_name() == library.file_name()));
    links.map(|link| file_name(&link)).chain([file_name(library)]).collect()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_told_from_other_mappings() {
        let maps = "1-2 r-xp 0 08:01 7  /home/a.sort/blindgate\n2-3 rw-p 0 00:00 0  [heap]\n\
            3-4 r--p 0 08:01 8  /my libs/libc.so.6\n4-5 r-xp 0 08:01 8  /my libs/libc.so.6";
        assert_eq!(libraries(maps), [PathBuf::from("/my libs/libc.so.6")].into());
    }
}
