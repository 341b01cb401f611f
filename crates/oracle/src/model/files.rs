//! The files of a model: `model.star`, and those that it reaches through `load`.
//!
//! Their lines are numbered through, starting with those of `model.star`, so that one number names a
//! place in any of them.

use std::fmt::Display;
use std::path::{Component, Path};

use blindgate_base::source::{BadInput, Source};
use blindgate_base::watchdog;
use starlark::codemap::FileSpan;

use super::syntax;

/// The name of the model's first file.
pub const MAIN: &str = "model.star";
/// The name under which the built-in library is loaded.
const LIBRARY: &str = "blindgate";

const MAX_FILES: usize = 100;

/// Reads a file that the model loads, given its path from `hidden/`.
pub type Reader<'a> = &'a dyn Fn(&str) -> Result<Source, BadInput>;

/// One file of a model.
#[derive(Clone)]
pub struct File {
    pub name: String,
    pub source: Source,
    /// How many lines the files before it have.
    pub offset: usize,
}

/// Every file of a model, each after those that it loads. The last is `model.star`.
#[derive(Clone)]
pub struct Files(Vec<File>);

impl File {
    pub fn is_library(&self) -> bool {
        self.name == LIBRARY
    }
}

impl Files {
    pub(super) fn gather(main: &Source, read: Reader<'_>) -> Result<Self, BadInput> {
        let mut files = Self(Vec::new());
        files.add(MAIN, main.clone(), &mut Vec::new(), read)?;
        let mut lines = 0;
        for file in files.0.iter_mut().rev() {
            file.offset = lines;
            lines += file.source.text.lines().count() + 1;
        }
        Ok(files)
    }

    /// Adds a file after those that it loads. `loading` names the files that wait for it.
    fn add(
        &mut self,
        name: &str,
        source: Source,
        loading: &mut Vec<String>,
        read: Reader<'_>,
    ) -> Result<(), BadInput> {
        loading.push(name.to_owned());
        let ast = syntax::parse(&source)?;
        for load in ast.loads() {
            let (wanted, line) = (load.module_id, load.span.resolve_span().begin.line + 1);
            let is_inside =
                Path::new(wanted).components().all(|it| matches!(it, Component::Normal(_)));
            let loaded = match wanted {
                _ if self.0.iter().any(|it| it.name == wanted) => continue,
                LIBRARY => Source::new(LIBRARY, include_str!("library.star")),
                _ if loading.iter().any(|it| it == wanted) => {
                    let remedy = "move what the files share into one that loads none of them";
                    return Err(source.error(
                        line,
                        format!("`{wanted}` loads this file in turn, which makes a cycle"),
                        remedy,
                    ));
                }
                _ if self.0.len() + loading.len() > MAX_FILES => {
                    return Err(source.error(
                        line,
                        format!("the model has more than {MAX_FILES} files"),
                        "join some",
                    ));
                }
                _ if is_inside && wanted.ends_with(".star") => read(wanted).map_err(|it| {
                    source.error(line, format!("`{wanted}` {}", it.problem), it.remedy)
                })?,
                _ => {
                    let remedy =
                        format!("name \"{LIBRARY}\", or a .star file by its path from hidden/");
                    return Err(source.error(line, format!("`{wanted}` cannot be loaded"), remedy));
                }
            };
            self.add(wanted, loaded, loading, read)?;
        }
        loading.pop();
        self.0.push(File { name: name.to_owned(), source, offset: 0 });
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &File> {
        self.0.iter()
    }

    /// `model.star` itself.
    pub fn main(&self) -> &Source {
        &self.0[self.0.len() - 1].source
    }

    /// The line that defines the function `name`. `model.star` is searched first.
    pub(super) fn definition(&self, name: &str) -> Option<usize> {
        let start = format!("def {name}(");
        self.0.iter().rev().find_map(|file| {
            Some(file.offset + 1 + file.source.text.lines().position(|it| it.starts_with(&start))?)
        })
    }

    /// The file that has the model's line `line`, and the line's number in that file.
    pub fn locate(&self, line: usize) -> (&File, usize) {
        let file = self.iter().find(|it| it.offset < line).unwrap_or(&self.0[self.0.len() - 1]);
        (file, line - file.offset)
    }

    /// A line as an editor names it, such as `model.star:12`.
    pub fn place(&self, line: usize) -> String {
        let (file, line) = self.locate(line);
        format!("{}:{line}", file.name)
    }

    /// Runs `work`, a call of the function at `line`, under the watchdog.
    pub(super) fn watched<T>(&self, line: usize, work: impl FnOnce() -> T) -> T {
        let (file, line) = self.locate(line);
        watchdog::watched(&file.name, line, work)
    }

    /// The text of a line, without the space around it.
    pub fn line(&self, line: usize) -> &str {
        let (file, line) = self.locate(line);
        file.source.line(line)
    }

    pub fn error(&self, line: usize, problem: impl Display, remedy: impl Display) -> BadInput {
        let (file, line) = self.locate(line);
        file.source.error(line, problem, remedy)
    }

    /// The line at which `span` begins, if that is in one of the author's own files.
    pub(super) fn line_of(&self, span: &FileSpan) -> Option<usize> {
        let file = self.iter().find(|it| it.name == span.filename() && !it.is_library())?;
        Some(file.offset + span.resolve_span().begin.line + 1)
    }

    /// Turns an interpreter's error into one at the author's line, or at `fallback` if it has none.
    pub(super) fn blame(&self, error: &starlark::Error, fallback: usize) -> BadInput {
        let callers = error.call_stack().frames.iter().rev().filter_map(|it| it.location.as_ref());
        let line = error.span().into_iter().chain(callers).find_map(|it| self.line_of(it));
        self.error(line.unwrap_or(fallback), error.without_diagnostic(), syntax::REMEDY)
    }
}
