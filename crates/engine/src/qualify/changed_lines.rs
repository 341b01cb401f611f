//! Plays mutants of a passing candidate's changed lines against the tests of its request.
//!
//! The language's own tool lists them: cosmic-ray for Python and cargo-mutants for Rust. A mutant that
//! survives is a bug that the tests could not have seen.

use std::path::{Path, PathBuf};
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_base::files;
use blindgate_base::process::REPORT_END;
use blindgate_base::text::{quoted, shell_word};
use blindgate_contract::Check;
use blindgate_contract::progress::Progress;
use blindgate_driver::launch::Cache;
use blindgate_oracle::suite;
use blindgate_oracle::suite::coverage::Lines;
use blindgate_oracle::verifier::{Acceptance, Verifier};
use itertools::Itertools;
use serde::Deserialize;
use tokio::time::Instant;

use super::Settings;
use super::suites::SuiteBench;
use crate::reference::ReferenceCopy;

const LIST_PYTHON: &str = include_str!("list_mutants.py");

/// One change to one file, as `cargo mutants --list --json` gives it.
#[derive(Deserialize)]
struct Mutant {
    name: String,
    file: PathBuf,
    span: Span,
    replacement: String,
}

#[derive(Deserialize)]
struct Span {
    start: Position,
    end: Position,
}

/// Both count from 1, and a column is a character.
#[derive(Deserialize)]
struct Position {
    line: u32,
    column: usize,
}

/// How the mutants fared.
#[derive(Default)]
pub struct MutantReport {
    pub killed: usize,
    /// The names of those that passed every test.
    pub survivors: Vec<String>,
    /// Those that gave the tests nothing to run, as when they do not compile.
    pub unviable: usize,
    /// Those that were over the limit.
    pub unplayed: usize,
}

impl Mutant {
    fn applied_to(&self, text: &str) -> Option<String> {
        let offset = |at: &Position| {
            let start: usize = text
                .split_inclusive('\n')
                .take((at.line as usize).checked_sub(1)?)
                .map(str::len)
                .sum();
            Some(
                start
                    + text[start..]
                        .chars()
                        .take(at.column.checked_sub(1)?)
                        .map(char::len_utf8)
                        .sum::<usize>(),
            )
        };
        Some(
            [
                &text[..offset(&self.span.start)?],
                &self.replacement,
                &text[offset(&self.span.end)?..],
            ]
            .concat(),
        )
    }
}

/// The shell command that lists the mutants of these files into `$REPORTS`.
fn listing(changed: &Lines) -> Option<String> {
    let named = |extension: &str| {
        let files =
            changed.iter().filter(|(file, _)| file.extension().is_some_and(|it| it == extension));
        let mut words = files.map(|(file, lines)| {
            format!("{} {}", shell_word(&file.to_string_lossy()), lines.iter().join(","))
        });
        Some(words.join(" ")).filter(|it| !it.is_empty())
    };
    // `-I` keeps the candidate's files from standing in for the tool.
    let python = named("py").map(|files| {
        format!(r#"python3 -I -c {} {files} >"$REPORTS/py.json""#, shell_word(LIST_PYTHON))
    });
    let rust = named("rs").map(|_| {
        r#"cargo mutants --list --json --no-config --workspace >"$REPORTS/rs.json""#.to_owned()
    });
    Some(python.into_iter().chain(rust).join(" && ")).filter(|it| !it.is_empty())
}

/// Plays at most `limit` mutants of the `changed` lines of the app in `folder`, spread evenly.
pub async fn play_mutants(
    settings: Settings<'_>,
    (verifier, suite): (&Verifier, &Acceptance),
    (folder, changed): (&Path, &Lines),
    limit: usize,
) -> Result<MutantReport, Halt> {
    let mut bench = SuiteBench::new(settings, verifier);
    let command = listing(changed).ok_or_else(|| {
        Halt::Machine("the change has no Python and no Rust to mutate".to_owned())
    })?;
    let listed = bench.command((folder, Cache::Shared), &command, "*.json").await?;
    let lists =
        listed.reports.split_terminator(REPORT_END).map(serde_json::from_str::<Vec<Mutant>>);
    let Some(mut all) = lists
        .flatten_ok()
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|_| listed.ending.succeeded())
    else {
        return Err(Halt::Machine(format!(
            "the mutants could not be listed. Install cosmic-ray or cargo-mutants where the suites run\n{}",
            quoted(&listed.output)
        )));
    };
    let is_changed = |it: &Mutant| {
        changed.get(&it.file).is_some_and(|lines| {
            lines.iter().any(|line| (it.span.start.line..=it.span.end.line).contains(line))
        })
    };
    all.retain(is_changed);

    let boot = verifier.contract.claims.blamed_for(Check::Boot);
    // Whether the tests fail the app. `None` if they could not tell.
    let fails = async |bench: SuiteBench<'_>, app: &Path| match bench
        .hidden((app, Cache::Private), suite, ([true], true))
        .await
    {
        Err(Halt::App { .. }) => Ok(None),
        ran => ran.map(|[ran]| {
            let notes = suite::hidden((0, &suite.tests), true, boot, &ran).notes;
            let has_failed = !notes.findings.is_empty();
            (has_failed || notes.goals.len() == suite.due(true).count()).then_some(has_failed)
        }),
    };
    let began = Instant::now();
    if fails(bench, folder).await? != Some(false) {
        return Err(Halt::Machine(
            "the candidate itself does not pass all tests, those of the final included".to_owned(),
        ));
    }
    // A mutant may loop for ever.
    bench.time_limit = bench.time_limit.min(5 * began.elapsed() + Duration::from_secs(10));
    let count = limit.min(all.len());
    let mut report = MutantReport { unplayed: all.len() - count, ..MutantReport::default() };
    (settings.progress)(Progress::Begin("mutants", Some(count)));
    for mutant in (0..count).map(|index| &all[index * all.len() / count]) {
        let copy = ReferenceCopy::of_folder(folder)?;
        let path = copy.folder().join(&mutant.file);
        let mutated = std::fs::read_to_string(&path).ok().and_then(|text| mutant.applied_to(&text));
        let mut has_failed = None;
        if let Some(text) = mutated {
            files::save(&path, text).map_err(Halt::Machine)?;
            has_failed = fails(bench, &copy.folder()).await?;
        }
        match has_failed {
            Some(true) => report.killed += 1,
            Some(false) => report.survivors.push(mutant.name.clone()),
            None => report.unviable += 1,
        }
        (settings.progress)(Progress::Advance);
    }
    Ok(report)
}
