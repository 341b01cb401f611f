//! This module checks the app's Compose files before Compose reads them.
//!
//! The keys `include`, `label_file`, `env_file` and `extends` make Compose open other files as it
//! parses. `label_file` is refused, and the others must stay inside the app's folder. Compose
//! then gets checked copies in place of the originals.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use blindgate_base::source::yaml::{Node, Value};

use super::yaml;
use crate::launch::LaunchError;
use crate::launch::compose::files::{escape_path, inside};

/// The names under which Compose looks for its file.
pub const FILE_NAMES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];
const MAX_BYTES: u64 = 1024 * 1024;
const MAX_FILES: usize = 32;

/// The checked copies that Compose is given in place of the app's own files.
#[derive(Default)]
pub struct Checked {
    /// The first file's folder, which relative paths start from.
    pub directory: PathBuf,
    pub files: Vec<PathBuf>,
    pub env_file: PathBuf,
    /// Each rewritten file, and the name of its original.
    copies: Vec<(PathBuf, String)>,
    /// Where each key was written, as `file:line`, by dotted path such as `services.app.image`.
    lines: HashMap<String, String>,
}

impl Checked {
    /// Where a key was written, or failing that the nearest key above it.
    pub fn locate(&self, key: &str) -> &str {
        let mut keys = std::iter::successors(Some(key), |key| Some(key.rsplit_once('.')?.0));
        keys.find_map(|key| self.lines.get(key)).map_or("the Compose files", String::as_str)
    }

    /// Rewrites Compose's output to name the app's own files, not the copies or the `root` path.
    pub fn as_written(&self, output: &str, root: &Path) -> String {
        let named = self.copies.iter().fold(output.to_owned(), |text, (copy, name)| {
            text.replace(&*copy.to_string_lossy(), name)
        });
        named.replace(&format!("{}/", root.display()), "")
    }
}

/// Checks `files` under `root`, and all that they extend or include. The checked `.env` goes to `env_file`.
pub fn check(root: &Path, files: &[PathBuf], env_file: &Path) -> Result<Checked, LaunchError> {
    let files = if files.is_empty() { default_files(root)? } else { files.to_vec() };
    let mut checker =
        Checker { root, env_file, env_files: 0, checked: Checked::default(), seen: HashMap::new() };
    let directory = checker.folder_of(&root.join(&files[0]))?;
    for file in files {
        let copy = checker.file(&root.join(file), &directory)?;
        checker.checked.files.push(copy);
    }
    let env_file = checker.environment(&dotenv_in(&directory))?;
    Ok(Checked { directory, env_file, ..checker.checked })
}

/// The `.env` of a project's folder, if it has one.
fn dotenv_in(folder: &Path) -> Vec<PathBuf> {
    let is_present = |it: &PathBuf| it.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir());
    Some(folder.join(".env")).filter(is_present).into_iter().collect()
}

/// The items of a key that takes one value or a list.
fn one_or_more(node: &mut Node) -> &mut [Node] {
    match node {
        Node { value: Value::List(items), .. } => items.as_mut_slice(),
        one => std::slice::from_mut(one),
    }
}

fn default_files(root: &Path) -> Result<Vec<PathBuf>, LaunchError> {
    let find = |names: [&str; 4]| {
        names.into_iter().find(|name| root.join(name).symlink_metadata().is_ok()).map(PathBuf::from)
    };
    let main =
        find(FILE_NAMES).ok_or_else(|| LaunchError::app("the app has no compose.yaml; add one"))?;
    Ok([main].into_iter().chain(find(OVERRIDES)).collect())
}

/// Renames `COMPOSE_*` variables to `APP_COMPOSE_*`, since Compose would take them as its own
/// settings. Every such word is renamed, so this need not parse `.env` exactly as Compose does.
/// `COMPOSE_PROFILES` stays, for it only chooses among services that the guard then checks.
fn without_settings(dotenv: &str) -> String {
    let is_of_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut text = String::new();
    for (index, part) in dotenv.split("COMPOSE_").enumerate() {
        if index > 0 {
            let in_word = text.ends_with(is_of_word);
            let after = part.strip_prefix("PROFILES");
            let is_profiles = after.is_some_and(|it| !it.starts_with(is_of_word));
            text.push_str(if in_word || is_profiles { "COMPOSE_" } else { "APP_COMPOSE_" });
        }
        text.push_str(part);
    }
    text
}

struct Checker<'a> {
    root: &'a Path,
    /// The copies of `.env` files get this path, with a number after it.
    env_file: &'a Path,
    env_files: usize,
    checked: Checked,
    /// The copy of each file, by its path and the folder that its own paths start from.
    seen: HashMap<(PathBuf, PathBuf), PathBuf>,
}

impl Checker<'_> {
    /// Checks a file whose paths start from `base`, and writes the copy for Compose there.
    fn file(&mut self, path: &Path, base: &Path) -> Result<PathBuf, LaunchError> {
        let name = self.name(path);
        let key = (path.to_owned(), base.to_owned());
        if let Some(copy) = self.seen.get(&key) {
            return Ok(copy.clone());
        }
        let copy = base.join(format!(".blindgate-{}.yaml", self.seen.len()));
        if self.seen.len() == MAX_FILES {
            return Err(LaunchError::app(format!("{name}: use at most {MAX_FILES} Compose files")));
        }
        self.seen.insert(key, copy.clone());
        self.checked.copies.push((copy.clone(), name.clone()));

        let documents = yaml::parse(&name, &self.read(path)?)
            .map_err(|error| LaunchError::app(format!("{error}; {}", error.remedy)))?;
        let mut text = String::new();
        for mut document in documents.into_iter().filter(|document| !document.is_null()) {
            self.document(&mut document, &name, base)?;
            self.note_lines(&mut document, &name, "", 4);
            text.push_str("--- ");
            yaml::write(&document, &mut text);
            text.push('\n');
        }
        // The copy must be a new file: the app could have put a symbolic link at its path.
        let written = std::fs::File::create_new(&copy)
            .and_then(|mut file| std::io::Write::write_all(&mut file, text.as_bytes()));
        match written {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Err(
                LaunchError::app(format!("{}: this name is reserved; rename it", self.name(&copy))),
            ),
            _ => written.map(|()| copy).map_err(LaunchError::cannot(format!("copy {name}"))),
        }
    }

    fn document(&mut self, top: &mut Node, name: &str, base: &Path) -> Result<(), LaunchError> {
        let refuse = |line: usize, key: &str, why: &str| {
            LaunchError::app(format!("{name}:{line}: {}: {why}", key.escape_debug()))
        };
        let why = "must be a path to a file in the app's folder, with no variable in it";
        if let Some(included) = top.get_mut("include").filter(|it| !it.is_null()) {
            for entry in one_or_more(included) {
                let line = entry.line;
                entry.value =
                    self.include(entry, base)?.ok_or_else(|| refuse(line, "include", why))?;
            }
        }
        let Some(services) = top.get_mut("services") else { return Ok(()) };
        for (service, node) in services.entries_mut() {
            let refuse = |line, key: &str, why: &str| {
                refuse(line, &format!("services.{service}.{key}"), why)
            };
            if let Some(labels) = node.get_mut("label_file") {
                return Err(refuse(labels.line, "label_file", "is refused; use `labels`"));
            }
            if let Some(files) = node.get_mut("env_file").filter(|files| !files.is_null()) {
                for file in one_or_more(files) {
                    let line = file.line;
                    let file = match file.value {
                        Value::Map(_) => file.get_mut("path"),
                        _ => Some(file),
                    };
                    let found = file.and_then(|file| {
                        let real = inside(self.root, &self.literal(file, base)?)?;
                        Some((file, real))
                    });
                    let (file, real) = found.ok_or_else(|| refuse(line, "env_file", why))?;
                    file.value = Value::Scalar { text: escape_path(&real), plain: false };
                }
            }
            if let Some(file) = node.get_mut("extends").and_then(|it| it.get_mut("file")) {
                let path = self.literal(file, base);
                let path = path.ok_or_else(|| refuse(file.line, "extends.file", why))?;
                let folder = self.folder_of(&path)?;
                let copy =
                    self.file(&folder.join(path.file_name().unwrap_or_default()), &folder)?;
                file.value = Value::Scalar { text: escape_path(&copy), plain: false };
            }
        }
        Ok(())
    }

    /// Checks one entry of `include`, and writes it anew in its long form, with only our copies in it.
    /// None if one of its paths is not allowed.
    fn include(&mut self, entry: &mut Node, base: &Path) -> Result<Option<Value>, LaunchError> {
        let line = entry.line;
        let mut paths = |key: &str| {
            let node = match entry.value {
                Value::Map(_) => entry.get_mut(key).filter(|it| !it.is_null()),
                _ => Some(&mut *entry).filter(|_| key == "path"),
            };
            node.into_iter()
                .flat_map(one_or_more)
                .map(|it| self.literal(it, base))
                .collect::<Option<Vec<_>>>()
        };
        let [Some(files), Some(folder), Some(env_files)] =
            ["path", "project_directory", "env_file"].map(&mut paths)
        else {
            return Ok(None);
        };
        let folder = folder.first().map(PathBuf::as_path).or_else(|| files.first()?.parent());
        let Some(folder) = folder.and_then(|it| inside(self.root, it)).filter(|it| it.is_dir())
        else {
            return Ok(None);
        };
        let copies =
            files.iter().map(|it| self.file(it, &folder)).collect::<Result<Vec<_>, _>>()?;
        // Without a file of variables, Compose would read the folder's own `.env` unchecked.
        let env_file =
            self.environment(&if env_files.is_empty() { dotenv_in(&folder) } else { env_files })?;
        let node = |value| Node { value, tag: None, line };
        let path = |it: &PathBuf| node(Value::Scalar { text: escape_path(it), plain: false });
        let keys = [
            ("path", node(Value::List(copies.iter().map(path).collect()))),
            ("project_directory", path(&folder)),
            ("env_file", path(&env_file)),
        ];
        Ok(Some(Value::Map(keys.into_iter().map(|(key, it)| (key.to_owned(), it)).collect())))
    }

    /// Writes one checked copy of these files of variables, and returns its path.
    fn environment(&mut self, files: &[PathBuf]) -> Result<PathBuf, LaunchError> {
        self.env_files += files.len().max(1);
        if self.env_files > 2 * MAX_FILES {
            return Err(LaunchError::app(format!(
                "include: use at most {MAX_FILES} Compose files"
            )));
        }
        let texts = files.iter().map(|it| self.read(it)).collect::<Result<Vec<_>, _>>()?;
        let copy = self.env_file.with_added_extension(self.env_files.to_string());
        std::fs::write(&copy, without_settings(&texts.join("\n")))
            .map_err(LaunchError::cannot("write a copy of .env"))?;
        Ok(copy)
    }

    /// The path that a node names, if nothing in it is expanded and it stays in the app.
    fn literal(&self, node: &Node, base: &Path) -> Option<PathBuf> {
        let Value::Scalar { text, .. } = &node.value else { return None };
        let path = base.join(text);
        let literal = !text.contains(['$', '\0']) && !text.starts_with(['~', '/']);
        (literal && inside(self.root, &path).is_some()).then_some(path)
    }

    fn note_lines(&mut self, node: &mut Node, name: &str, prefix: &str, depth: usize) {
        for (key, child) in node.entries_mut() {
            if depth > 0 && key.len() < 100 {
                self.checked
                    .lines
                    .insert(format!("{prefix}{key}"), format!("{name}:{}", child.line));
                self.note_lines(child, name, &format!("{prefix}{key}."), depth - 1);
            }
        }
    }

    fn folder_of(&self, path: &Path) -> Result<PathBuf, LaunchError> {
        path.parent().and_then(|folder| inside(self.root, folder)).ok_or_else(|| self.outside(path))
    }

    fn read(&self, path: &Path) -> Result<String, LaunchError> {
        let real = inside(self.root, path).ok_or_else(|| self.outside(path))?;
        let refuse = |why: &str| LaunchError::app(format!("{}: {why}", self.name(path)));
        if !real.is_file() {
            return Err(refuse("the app has no such file; add it"));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(real)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(LaunchError::cannot(format!("read {}", self.name(path))))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refuse("is larger than 1 MiB; shorten it"));
        }
        String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8; save it as that"))
    }

    fn outside(&self, path: &Path) -> LaunchError {
        let name = self.name(path);
        LaunchError::app(format!("{name}: leads out of the app's folder; make it a file inside"))
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(self.root).unwrap_or(path).to_string_lossy().escape_debug().to_string()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn dotenv_cannot_configure_compose() {
        assert_eq!(
            super::without_settings("COMPOSE_FILE=x\nexport COMPOSE_A=${MY_COMPOSE_B}"),
            "APP_COMPOSE_FILE=x\nexport APP_COMPOSE_A=${MY_COMPOSE_B}"
        );
        assert_eq!(
            super::without_settings("COMPOSE_PROFILES=a\nCOMPOSE_PROFILES_B=c"),
            "COMPOSE_PROFILES=a\nAPP_COMPOSE_PROFILES_B=c"
        );
    }
}
