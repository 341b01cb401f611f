//! This module writes workflow commands, and escapes other text so that it holds none. The runner
//! reads every line of the log for commands.

use blindgate_base::text::{visible, without_commands};

use crate::text::shorten;

/// The length at which the runner cuts an annotation.
const ANNOTATION_LIMIT: usize = 4096;

/// The severity of an annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Warning,
    Error,
}

/// The line that shows `text` on the run's page. A step may show ten of each level.
pub fn annotation(level: Level, text: &str) -> String {
    let name = match level {
        Level::Warning => "warning",
        Level::Error => "error",
    };
    command(name, &shorten(&inert(text), ANNOTATION_LIMIT))
}

pub(super) fn command(name: &str, data: &str) -> String {
    format!("::{name}::{}", data.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}

/// Escapes all in `text` that the runner or a terminal would obey, and keeps its line breaks.
pub fn inert(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    // The old form of a command counts anywhere in a line, and the new one after any space.
    let lines = text.split('\n').map(|line| visible(line).replace("##[", "##\\["));
    without_commands(&lines.collect::<Vec<_>>().join("\n"))
}
