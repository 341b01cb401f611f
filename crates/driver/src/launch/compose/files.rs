//! This module makes the private copy of the app, and resolves paths that must stay within it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

const MAX_LINKS: usize = 40;

/// Copies a file or a folder. Links stay links, and special files are left out. So is `.git`,
/// where a checkout may keep a token. All else is copied, since a verdict is signed for all of it.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    copy_except(from, to, &|_| false, &|_, target| target)
}

/// Like [`copy`], without the paths that are `left_out`. `relink` takes a link and its target, and
/// gives the target of the link's copy.
pub fn copy_except(
    from: &Path,
    to: &Path,
    left_out: &dyn Fn(&Path) -> bool,
    relink: &dyn Fn(&Path, PathBuf) -> PathBuf,
) -> io::Result<()> {
    let mut work = vec![(from.to_owned(), to.to_owned())];
    while let Some((source, target)) = work.pop() {
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", source.display()))
        };
        let metadata = source.symlink_metadata()?;
        let mode = metadata.permissions().mode() & 0o777;
        if metadata.is_symlink() {
            std::os::unix::fs::symlink(relink(&source, source.read_link()?), &target)?;
        } else if metadata.is_file() {
            fs::copy(&source, &target).map_err(named)?;
            // Build tools with a cache mount decide by this time what to rebuild.
            fs::File::open(&target)?.set_modified(metadata.modified()?)?;
            fs::set_permissions(&target, PermissionsExt::from_mode(mode))?;
        } else if metadata.is_dir() {
            crate::launch::janitor::make_folder(&target, mode | 0o700)?;
            for entry in source.read_dir().map_err(named)? {
                let entry = entry?;
                let (name, path) = (entry.file_name(), entry.path());

                // The temporary folder may itself lie within the app.
                if name != ".git" && !left_out(&path) && Some(path.as_path()) != to.parent() {
                    work.push((path, target.join(name)));
                }
            }
        }
    }
    Ok(())
}

/// The real path of `path`, unless it leaves `root` at any step. It need not exist.
///
/// `canonicalize` would not do: it fails on a missing file, and looks outside on the way.
pub fn inside(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut real = root.to_owned();
    let mut rest = path.strip_prefix(root).ok()?.to_owned();
    let mut links = 0;
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else { return Some(real) };
        let mut after = components.as_path().to_owned();
        match component {
            Component::CurDir => {}
            Component::ParentDir if real != root => _ = real.pop(),
            Component::Normal(name) => match real.join(name).read_link() {
                Ok(_) if links == MAX_LINKS => return None,
                Ok(target) => (links, after) = (links + 1, target.join(after)),
                Err(error) if error.kind() == io::ErrorKind::InvalidFilename => return None,
                Err(_) => real.push(name),
            },
            _ => return None,
        }
        rest = after;
    }
}

/// Doubles each `$`, so that Compose reads `text` literally and interpolates nothing.
pub fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

pub fn unescape(text: &str) -> String {
    text.replace("$$", "$")
}

pub fn escape_path(path: &Path) -> String {
    escape(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_dots_are_followed_but_never_out() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir_all(root.join("a/b")).unwrap();
        for (link, target) in [("deep", "a/b"), ("up", ".."), ("abs", "/none"), ("loop", "loop")] {
            symlink(target, root.join(link)).unwrap();
        }
        assert_eq!(inside(root, &root.join("deep/../new")), Some(root.join("a/new")));
        for path in ["..", "up/x", "abs", "loop", "missing/../up", "a/../../x", "/elsewhere"] {
            assert_eq!(inside(root, &root.join(path)), None, "{path}");
        }
    }

    #[test]
    fn a_copy_has_all_but_git() {
        let (app, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        for file in [".git/config", "target/CACHEDIR.TAG", "src/main.py"] {
            fs::create_dir_all(app.path().join(file).parent().unwrap()).unwrap();
            fs::write(app.path().join(file), "").unwrap();
        }
        let to = to.path().join("copy");
        copy(app.path(), &to).unwrap();
        assert!(to.join("src/main.py").is_file());
        assert!(to.join("target/CACHEDIR.TAG").is_file() && !to.join(".git").exists());
    }
}
