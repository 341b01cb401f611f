//! What each parser is given, and what must hold of its result.

use std::path::Path;

use blindgate_base::digest::Digest;
use blindgate_base::json;
use blindgate_base::process::{Ending, REPORT_END, SuiteRun};
use blindgate_base::source::Source;
use blindgate_contract::pattern::{self, Answer, Ids};
use blindgate_contract::{Api, OwnSuite, Response};
use blindgate_driver::fuzzing;
use blindgate_ledger::policy::{Declaration, Entry, History, Rules};
use blindgate_ledger::statement::{self, Demands};
use blindgate_oracle::suite;
use serde_json::json;

/// Gives `Some` if the parser accepted the bytes, and panics if it went wrong.
pub type Target = fn(&[u8]) -> Option<()>;

pub const TARGETS: [(&str, Target); 6] = [
    ("compose", compose),
    ("junit", junit),
    ("ledger", ledger),
    ("openapi", openapi),
    ("patterns", patterns),
    ("relay", relay),
];

/// The same messages are found however the network splits the bytes.
fn relay(bytes: &[u8]) -> Option<()> {
    let (size, stream) = bytes.split_first()?;
    let whole = fuzzing::follow(stream, stream.len().max(1));
    assert_eq!(whole, fuzzing::follow(stream, usize::from(*size % 16) + 1));
    whole.iter().flatten().next().map(drop)
}

/// A report with a failure fails the app, whatever another report holds.
fn junit(bytes: &[u8]) -> Option<()> {
    let own: OwnSuite = serde_json::from_value(json!({"claim": "OWN", "run": ""})).ok()?;
    let judge = |reports: String| {
        suite::own(&own, &SuiteRun { ending: Ending::Code(0), reports, output: String::new() })
    };
    let text = String::from_utf8_lossy(bytes);
    let beside = judge(format!("{text}{REPORT_END}<testcase name='a'><failure/></testcase>"));
    assert!(!beside.notes.findings.is_empty());
    judge(text.into_owned()).is_clean().then_some(())
}

/// The rules can be asked about any history that the entries add up to. There is one on each line.
fn ledger(bytes: &[u8]) -> Option<()> {
    static RULES: std::sync::LazyLock<Option<Rules>> =
        std::sync::LazyLock::new(|| Rules::parse(None).ok());
    let (mut history, rules) = (History::default(), RULES.as_ref()?);
    Declaration::parse("a commit", &String::from_utf8_lossy(bytes));
    _ = statement::check(bytes, bytes, &Demands::default());
    for line in bytes.split(|byte| *byte == b'\n') {
        _ = serde_json::from_slice::<Entry>(line)
            .map(|entry| history.add(entry, &Digest::of(line)));
    }
    history.stats(|_| true);
    for it in &history.executions {
        let (series, author) = (&it.start.series.name, &it.start.author);
        history.story_of(it);
        history.rounds_left(series, author, rules, it.began);
        _ = history.admit(&history.place(it.start.clone()), rules, jiff::Timestamp::UNIX_EPOCH);
    }
    history.executions.first().map(drop)
}

/// A pattern and a value, in a list. A value fits the pattern that is loosened for it.
fn patterns(bytes: &[u8]) -> Option<()> {
    let both = json::parse(bytes).ok()?;
    assert_eq!(json::parse(both.to_string().as_bytes()).ok().as_ref(), Some(&both));
    let ([pattern, value], ids) = (both.as_array()?.as_array::<2>()?, Ids::default());
    let (answer, response) =
        (Answer::new([200], Some(pattern.clone())), Response::of_json(200, value.clone()));
    let fits = !answer.fits(&response, &ids).ok()?.is_empty();
    let (places, loose) = answer.loosened(&response, &ids);
    assert!(places.is_empty() == fits && !loose.fits(&response, &ids).ok()?.is_empty());
    assert!(answer.covers(&answer));
    pattern::difference(pattern, value, &ids);
    pattern::outline(pattern, value, &ids);
    pattern::sample(pattern);
    fits.then_some(())
}

/// A Compose file, which also stands in for what Compose resolves it to.
fn compose(bytes: &[u8]) -> Option<()> {
    let folder = tempfile::tempdir().ok()?;
    fuzzing::guard_compose_file(&folder.path().canonicalize().ok()?, bytes)
}

/// Every sample that a description leads to fits its own schema.
fn openapi(bytes: &[u8]) -> Option<()> {
    let source = Source::new("openapi.yaml", std::str::from_utf8(bytes).ok()?);
    // No folder has this name, so no other file is read.
    for operation in Api::parse(&source, Path::new("\0"), None).ok()?.operations.values() {
        assert!(
            operation
                .inputs
                .iter()
                .all(|it| it.sample().is_none_or(|sample| it.shape.allows(&sample)))
        );
        operation.departures(&Response::of_json(
            200,
            serde_json::Map::from(operation.rough_sample()).into(),
        ));
    }
    Some(())
}
