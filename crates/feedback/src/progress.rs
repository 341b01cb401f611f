//! This module shows a run's progress on standard error: as a bar on a terminal, and elsewhere as a
//! plain line for each piece of work.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use blindgate_contract::progress::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use crate::output::warn;

/// The progress display of one run. It clears its bar on drop.
pub struct Reporter {
    began: Instant,
    /// `None` if standard error is not a terminal.
    bar: Option<RefCell<ProgressBar>>,
}

impl Default for Reporter {
    fn default() -> Self {
        Self::new()
    }
}

impl Reporter {
    pub fn new() -> Self {
        let bar = console::Term::stderr().is_term().then(|| RefCell::new(ProgressBar::hidden()));
        Self { began: Instant::now(), bar }
    }

    pub fn show(&self, progress: Progress<'_>) {
        let seconds = self.began.elapsed().as_secs_f64();
        match (&self.bar, progress) {
            (None, Progress::Begin(what, None)) => warn(&format!("{seconds:6.1}s  {what}")),
            (None, Progress::Begin(what, Some(parts))) => {
                warn(&format!("{seconds:6.1}s  {what} ({parts})"))
            }
            (None, Progress::Failed(claim)) => warn(&format!("{seconds:6.1}s  {claim} failed")),
            (None, Progress::Advance) => {}
            (Some(bar), Progress::Begin(what, parts)) => {
                let template = match parts {
                    Some(_) => "{spinner} {msg:14} {bar:32} {pos}/{len}  {elapsed}",
                    None => "{spinner} {msg:14} {elapsed}",
                };
                bar.borrow().finish_and_clear();
                let new = ProgressBar::new(parts.unwrap_or(0) as u64)
                    .with_message(what.to_owned())
                    .with_elapsed(self.began.elapsed());
                new.set_style(
                    ProgressStyle::with_template(template)
                        .unwrap_or_else(|_| ProgressStyle::default_bar()),
                );
                new.enable_steady_tick(Duration::from_millis(100));
                bar.replace(new);
            }
            (Some(bar), Progress::Failed(claim)) => bar
                .borrow()
                .println(format!("{} {claim}", console::style("failed").for_stderr().red())),
            (Some(bar), Progress::Advance) => bar.borrow().inc(1),
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.bar.iter().for_each(|bar| bar.borrow().finish_and_clear());
    }
}
