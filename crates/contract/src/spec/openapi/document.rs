//! Loads all the files of an OpenAPI description into one tree.
//!
//! It takes the first file, reads the files that its `$ref`s name, and rewrites each `$ref` as a
//! JSON pointer into that tree. A `$ref` that leads nowhere, in a circle or out of the contract is
//! an error.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::{clip, suggest};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::keywords::{self, Kind};
use super::shape::{Validators, Way};

const MAX_FILES: usize = 5000;
const MAX_BYTES: usize = 32 << 20;

/// The version of a description: Swagger 2.0, OpenAPI 3.0 or OpenAPI 3.1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    Swagger,
    V30,
    V31,
}

/// A whole description, addressed by JSON pointers: `/0/paths` is `paths` in the first file.
#[derive(Debug)]
pub struct Document {
    pub version: Version,
    pub sources: Vec<Source>,
    /// A list with one tree for each source, so every pointer starts with a file's number.
    trees: Value,
    /// Pointers to every schema that is not nested in another, or that a `$ref` leads to.
    pub schemas: Vec<String>,
    /// Shapes with the same pointers share their validators, so that each is compiled once.
    pub(super) validators: Mutex<HashMap<(Vec<String>, Way), Validators>>,
}

/// Escapes `key` for use as one segment of a JSON pointer.
pub fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

impl Document {
    /// Loads `source` and the files that it refers to, which must lie `within` that folder.
    pub fn load(source: &Source, within: &Path) -> Result<Self, BadInput> {
        let root = source.yaml()?;
        let number = |key: &str| root[key].to_string().trim_matches('"').to_owned();
        let version = match (number("openapi"), number("swagger")) {
            (it, _) if it.starts_with("3.0") => Version::V30,
            (it, _) if it.starts_with("3.1") => Version::V31,
            (_, it) if it.starts_with('2') => Version::Swagger,
            _ => {
                let remedy = "start it with `openapi: 3.1.0`, `openapi: 3.0.3` or `swagger: '2.0'`";
                let problem = "this is no description in OpenAPI 3.0, 3.1 or Swagger 2.0";
                return Err(source.error_at("/openapi", problem, remedy));
            }
        };
        let (sources, trees) = (vec![source.clone()], Value::Array(vec![root]));
        let document =
            Self { version, sources, trees, schemas: Vec::new(), validators: Mutex::default() };
        let files = vec![source.path.canonicalize().unwrap_or_default()];
        Linker { document, within, files, todo: vec![("/0".to_owned(), Kind::Root)] }.run()
    }

    /// The value at `pointer`, or null if there is none.
    pub fn at(&self, pointer: &str) -> &Value {
        if pointer.contains("~0") {
            return self.trees.pointer(pointer).unwrap_or(&Value::Null);
        }
        // Each keyword of each schema is looked up here, and `Value::pointer` allocates twice for every step.
        pointer.split('/').skip(1).fold(&self.trees, |value, step| {
            match (value, step.parse::<usize>()) {
                (Value::Array(_), Ok(index)) => &value[index],
                _ if step.contains('~') => &value[step.replace("~1", "/")],
                _ => &value[step],
            }
        })
    }

    /// An error that names the file and the line of `pointer`.
    pub fn error(&self, pointer: &str, problem: impl Display, remedy: impl Display) -> BadInput {
        let (file, rest) = split(pointer);
        self.sources[file].error_at(rest, problem, remedy)
    }

    /// Where the `$ref` at `pointer` leads in the end, or `pointer` itself when there is none.
    pub fn follow(&self, pointer: &str) -> Result<String, BadInput> {
        let targets = std::iter::successors(Some(pointer), |at| self.at(at)["$ref"].as_str());
        let end = targets.take(33).enumerate().last().filter(|(hops, _)| *hops < 32);
        end.map(|(_, end)| end.to_owned()).ok_or_else(|| {
            self.error(pointer, "this `$ref` leads in a circle", "make it end in a definition")
        })
    }
}

/// Splits `pointer` into the number of a file and the pointer within that file.
fn split(pointer: &str) -> (usize, &str) {
    let digits = pointer.bytes().skip(1).take_while(u8::is_ascii_digit).count();
    let (file, rest) = pointer.split_at((digits + 1).min(pointer.len()));
    (file.trim_start_matches('/').parse().unwrap_or(0), rest)
}

/// Walks all that the operations lead to, checks its keys, and reads the files that it names.
struct Linker<'a> {
    document: Document,
    within: &'a Path,
    /// The real path of each source.
    files: Vec<PathBuf>,
    todo: Vec<(String, Kind)>,
}

impl Linker<'_> {
    fn run(mut self) -> Result<Document, BadInput> {
        let (mut seen, mut links) = (std::collections::HashSet::new(), Vec::new());
        while let Some((pointer, kind)) = self.todo.pop() {
            if !seen.insert(pointer.clone()) {
                continue;
            }
            let mut found = keywords::Found::default();
            keywords::walk(&self.document, &pointer, kind, &mut found)?;
            self.document.schemas.extend(found.schemas);
            for (at, text, kind) in found.references {
                let target = self.resolve(&at, &text)?;
                self.todo.push((target.clone(), kind));
                links.push((at, target));
            }
        }
        for (at, target) in &links {
            self.document
                .trees
                .pointer_mut(at)
                .into_iter()
                .for_each(|it| *it = target.as_str().into());
        }
        links.iter().try_for_each(|(_, target)| self.document.follow(target).map(drop))?;
        Ok(self.document)
    }

    fn resolve(&mut self, at: &str, text: &str) -> Result<String, BadInput> {
        let (name, fragment) = text.split_once('#').unwrap_or((text, ""));
        let [name, fragment] =
            [name, fragment].map(|it| percent_decode_str(it).decode_utf8_lossy());
        let file = if name.is_empty() { split(at).0 } else { self.open(at, &name)? };
        let target = format!("/{file}{fragment}");
        let is_pointer = fragment.is_empty() || fragment.starts_with('/');
        if is_pointer && !self.document.at(&target).is_null() {
            return Ok(target);
        }
        let (parent, last) = target.rsplit_once('/').unwrap_or_default();
        let remedy = match self.document.at(parent).as_object().filter(|_| is_pointer) {
            Some(siblings) if !siblings.is_empty() => suggest(last, siblings.keys()),
            _ => "write a JSON pointer, as in `#/components/schemas/Name`".to_owned(),
        };
        Err(self.document.error(at, format!("`{}` is not here", clip(text, 200)), remedy))
    }

    fn open(&mut self, at: &str, name: &str) -> Result<usize, BadInput> {
        let refuse = |problem: &str, remedy: &str| {
            Err(self.document.error(at, format!("`{}` {problem}", clip(name, 200)), remedy))
        };
        if name.contains("://") {
            return refuse("is a URL, and the gate fetches nothing", "save it beside this file");
        }
        let from = &self.document.sources[split(at).0].path;
        let path = from.with_file_name("").join(name);
        let Some(real) = path.canonicalize().ok().filter(|it| it.is_file()) else {
            return refuse("is no file", "write its path from this file's folder");
        };
        if let Some(known) = self.files.iter().position(|it| *it == real) {
            return Ok(known);
        }
        if !self.within.canonicalize().is_ok_and(|within| real.starts_with(within)) {
            let remedy = format!("move it into {}", self.within.display());
            return refuse("lies outside the contract, where the builder cannot see it", &remedy);
        }
        let source = Source::read(&path)?;
        let sources = self.document.sources.iter().chain([&source]);
        if self.files.len() == MAX_FILES
            || sources.map(|it| it.text.len()).sum::<usize>() > MAX_BYTES
        {
            return refuse("takes the description beyond 5,000 files or 32 MiB", "split the API");
        }
        self.document
            .trees
            .as_array_mut()
            .into_iter()
            .try_for_each(|all| source.yaml().map(|it| all.push(it)))?;
        self.document.sources.push(source);
        self.files.push(real);
        Ok(self.files.len() - 1)
    }
}
