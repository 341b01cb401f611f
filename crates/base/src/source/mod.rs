//! Reads the files that people write, and reports their faults with a line and a remedy.
//!
//! A [`Source`] holds a file's text. [`yaml`] reads it into trees, `json` turns a tree into a JSON
//! value, and `schema` checks that value. Each of them fails with a [`BadInput`].

mod json;
mod schema;
pub mod yaml;

use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::{Diagnostic, LabeledSpan, NamedSource, SourceCode};

pub use schema::Schema;

const MAX_BYTES: u64 = 32 << 20;

/// A file's text, without a byte order mark and with `\n` for line ends.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: Arc<str>,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self { path: path.into(), text: text.replace("\r\n", "\n").replace('\r', "\n").into() }
    }

    /// Reads a file of at most 32 MiB: UTF-8, or UTF-16 with its byte order mark.
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                let remedy = "check the path; docs/verifier.md lists the files of a verifier";
                BadInput::file(path, format!("cannot be read: {error}"), remedy)
            })?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(BadInput::file(path, "is larger than 32 MiB", "make it smaller"));
        }
        let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        match text.find(|it| it == '\0' || (is_damaged && it == char::REPLACEMENT_CHARACTER)) {
            None => Ok(Self::new(path, &text)),
            Some(at) => {
                let line = text[..at].split('\n').count();
                let problem = format!("line {line} is not {} text", encoding.name());
                Err(BadInput::file(path, problem, "save it as UTF-8"))
            }
        }
    }

    /// Like [`Source::read`], for a file that may be left out.
    pub fn read_optional(path: &Path) -> Result<Option<Self>, BadInput> {
        path.symlink_metadata().is_ok().then(|| Self::read(path)).transpose()
    }

    /// The number, from 1, of the line that holds the byte at `offset`.
    pub fn line_of(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }

    /// The text of line `number` without the space around it, as a range of bytes.
    fn line_span(&self, number: usize) -> Range<usize> {
        let mut lines = self.text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(number.saturating_sub(1)).map(str::len).sum();
        let line = lines.next().unwrap_or_default().trim_end();
        start + line.len() - line.trim_start().len()..start + line.len()
    }

    /// The text of line `number`, without the space around it.
    pub fn line(&self, number: usize) -> &str {
        &self.text[self.line_span(number)]
    }

    /// An error that points at `line` of this file.
    pub fn error(&self, line: usize, problem: impl Display, remedy: impl Display) -> BadInput {
        let mut error = BadInput::file(&self.path, problem, remedy);
        let code = NamedSource::new(self.path.display().to_string(), self.text.to_string());
        let span = self.line_span(line);
        // A whole file may stand on one line, so very long lines are not shown.
        let near = self.text.lines().skip(line.saturating_sub(2)).take(3);
        let code = near.map(str::len).all(|length| length < 1000).then_some(code);
        error.place = Some(Box::new(Place { line, span, code }));
        error
    }
}

/// A fault in a file that a user wrote: where it is, and what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{}: {problem}", path.display(), place.as_ref().map(|at| format!(":{}", at.line)).unwrap_or_default())]
pub struct BadInput {
    pub path: PathBuf,
    pub problem: String,
    pub remedy: String,
    place: Option<Box<Place>>,
}

/// The line that an error points at, and the text from which a snippet is shown.
#[derive(Clone, Debug)]
struct Place {
    line: usize,
    span: Range<usize>,
    code: Option<NamedSource<String>>,
}

impl BadInput {
    /// A fault of a whole file or folder.
    pub fn file(path: &Path, problem: impl Display, remedy: impl Display) -> Self {
        let (problem, remedy) = (problem.to_string(), remedy.to_string());
        Self { path: path.to_owned(), problem, remedy, place: None }
    }

    pub fn line(&self) -> Option<usize> {
        self.place.as_ref().map(|place| place.line)
    }
}

impl Diagnostic for BadInput {
    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(&self.remedy))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.place.as_ref()?.code.as_ref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let label = LabeledSpan::underline(self.place.as_ref()?.span.clone());
        Some(Box::new(std::iter::once(label)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_line_ends_make_no_difference() {
        let source = Source::new("a", "\u{feff}one\r\n  two  \r\n");
        assert_eq!(&*source.text, "one\n  two  \n");
        assert_eq!((source.line(2), source.line(9)), ("two", ""));
    }

    #[test]
    fn utf_16_with_its_mark_is_read_and_damaged_text_names_its_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: Vec<u8>| {
            std::fs::write(file.path(), bytes).unwrap();
            Source::read(file.path())
        };
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes = "\u{feff}a: é\r\n".encode_utf16().flat_map(order).collect();
            assert_eq!(&*read(bytes).unwrap().text, "a: é\n");
        }
        assert_eq!(read(b"a\nb\xe9\n".to_vec()).unwrap_err().problem, "line 2 is not UTF-8 text");
    }
}
