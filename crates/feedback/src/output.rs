//! This module writes to standard output and standard error. No other module prints.

use std::io::Write;

use blindgate_base::source::BadInput;
use blindgate_base::text::without_commands;
use miette::{GraphicalReportHandler, GraphicalTheme};

/// Prints a result to standard output. A closed pipe is ignored, so it changes no exit code. The text
/// may quote a builder, so no line of it is left to be a command to a CI runner.
pub fn say(text: &str) {
    command(&without_commands(text));
}

/// Prints a workflow command of our own, for the runner to obey.
pub fn command(line: &str) {
    _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints progress or an error to standard error.
pub fn warn(text: &str) {
    _ = writeln!(std::io::stderr(), "{}", without_commands(text));
}

/// Renders an error in a file with its path, its line, a snippet and the remedy.
pub fn diagnosis(error: &BadInput) -> String {
    let theme = if console::colors_enabled_stderr() {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    let mut text = String::new();
    _ = GraphicalReportHandler::new_themed(theme)
        .with_wrap_lines(false)
        .render_report(&mut text, error);
    text
}
