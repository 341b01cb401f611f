//! Reads how each test ended from JUnit XML. What a test printed is never kept.

use std::collections::HashMap;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

/// The most characters that are kept of why a test failed.
const MAX_REASON: usize = 500;

/// How a test ended. The variants are ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    #[default]
    Passed,
    Skipped,
    /// It passed, and its suite lists it twice. pytest-rerunfailures reports a failed try like that,
    /// and so does any runner for two tests of one name.
    Repeated,
    /// It failed, and passed when the runner tried it again.
    Flaky,
    Failed,
}

/// One test case of a report. A failure or skip of a whole suite is a case with empty names.
#[derive(Debug, Default, PartialEq)]
pub struct Case {
    pub class: String,
    pub name: String,
    pub fate: Fate,
    /// The first line of why it failed, such as `KeyError: 'age'`. It is for the verifier's owner alone.
    pub reason: String,
    /// Whether the runner calls the failure an error, which means that no assertion was reached.
    pub is_error: bool,
    /// Its JUnit properties, as names and values.
    pub properties: Vec<(String, String)>,
    /// How many `testsuite` elements began before it in its report.
    suite: usize,
}

fn attribute(tag: &BytesStart<'_>, key: &str) -> Option<String> {
    match tag.try_get_attribute(key).ok()? {
        Some(it) => {
            it.normalized_value(XmlVersion::Implicit1_0).ok().map(|it| it.trim().to_owned())
        }
        None => Some(String::new()),
    }
}

impl Case {
    fn of(tag: &BytesStart<'_>, suite: usize) -> Option<Self> {
        // Some runners give the outcome in an attribute, and write no child element for it.
        let fate = |word: String| match word.to_lowercase().as_str() {
            "notrun" | "disabled" | "skipped" | "suppressed" => Fate::Skipped,
            "fail" | "failed" | "error" => Fate::Failed,
            _ => Fate::Passed,
        };
        let fate = fate(attribute(tag, "status")?).max(fate(attribute(tag, "result")?));
        let (class, name) = (attribute(tag, "classname")?, attribute(tag, "name")?);
        Some(Self { class, name, fate, suite, ..Self::default() })
    }

    /// The names that cover this case, the shortest first. `TestAdd/zero`, `add(int)` and `add[0]` are
    /// also covered by what stands before their subtest, signature or parameters.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let stems = self.name.match_indices(['[', '(', '{', '/']).map(|(at, _)| &self.name[..at]);
        stems.filter(|it| !it.is_empty() && !it.ends_with(' ')).chain([self.name.as_str()])
    }

    /// `name` with this case's class, as `CLASS::NAME`.
    pub fn qualified(&self, name: &str) -> String {
        format!("{}::{name}", self.class)
    }

    /// Whether `pattern`, which is `NAME` or `CLASS::NAME`, covers this case.
    pub fn is(&self, pattern: &str) -> bool {
        let within =
            pattern.trim().strip_prefix(&self.class).and_then(|rest| rest.strip_prefix("::"));
        [Some(pattern), within]
            .into_iter()
            .flatten()
            .any(|name| self.names().any(|it| it == name.trim()))
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|it| it.0 == name).map(|it| it.1.as_str())
    }

    fn explain(&mut self, text: &str) {
        let line = text.trim_start().lines().next().unwrap_or_default();
        let room = MAX_REASON.saturating_sub(self.reason.len());
        self.reason.extend(line.chars().take(room));
    }
}

/// The cases of all `reports`, and whether each report is whole. Of one that is broken or cut short,
/// only the failures before that place count.
pub fn cases<'a>(reports: impl Iterator<Item = &'a str>) -> (Vec<Case>, bool) {
    let (mut all, mut are_whole) = (Vec::new(), true);
    for report in reports {
        let (mut cases, mut open) = (Vec::new(), None);
        if read(report, &mut cases, &mut open).is_none() {
            cases.extend(open);
            cases.retain(|case| case.fate >= Fate::Flaky);
            are_whole = false;
        }
        mark_repeats(&mut cases);
        all.append(&mut cases);
    }
    (all, are_whole)
}

fn mark_repeats(cases: &mut [Case]) {
    let mut first = HashMap::new();
    for (index, case) in cases.iter_mut().enumerate() {
        let key = (case.suite, case.qualified(&case.name));
        if *first.entry(key).or_insert(index) != index && case.fate == Fate::Passed {
            case.fate = Fate::Repeated;
        }
    }
}

/// Adds the cases of one report. `open` is the case whose end has not been read.
fn read(report: &str, cases: &mut Vec<Case>, open: &mut Option<Case>) -> Option<()> {
    let mut reader = Reader::from_str(report);
    reader.config_mut().expand_empty_elements = true;
    let (mut depth, mut suites) = (0_usize, 0);
    // Whether the text that comes next is the reason of a failure that has no message.
    let mut lacks_reason = false;
    loop {
        let event = reader.read_event().ok()?;
        let text = match &event {
            Event::Text(text) if lacks_reason => text.decode().ok(),
            Event::CData(text) if lacks_reason => text.decode().ok(),
            _ => None,
        };
        if let (Some(text), Some(case)) = (text.filter(|it| !it.trim().is_empty()), &mut *open) {
            case.explain(&text);
            lacks_reason = false;
        }
        match event {
            Event::Start(tag) => {
                depth += 1;
                let fate = match tag.local_name().as_ref() {
                    b"testsuite" => {
                        suites += 1;
                        continue;
                    }
                    b"testcase" => {
                        cases.extend(open.replace(Case::of(&tag, suites)?));
                        continue;
                    }
                    b"property" => {
                        let property = attribute(&tag, "name").zip(attribute(&tag, "value"));
                        open.iter_mut().for_each(|case| case.properties.extend(property.clone()));
                        continue;
                    }
                    b"failure" | b"error" => Fate::Failed,
                    b"flakyFailure" | b"flakyError" => Fate::Flaky,
                    b"skipped" => Fate::Skipped,
                    _ => continue,
                };
                let Some(case) = open else {
                    // The element is outside every test case, so it is about a whole suite.
                    cases.push(Case { fate, ..Case::default() });
                    continue;
                };
                if fate > case.fate {
                    let [kind, message] =
                        ["type", "message"].map(|it| attribute(&tag, it).unwrap_or_default());
                    (case.fate, case.is_error) = (fate, tag.local_name().as_ref() == b"error");
                    case.reason = if kind.is_empty() { kind } else { kind + ": " };
                    case.explain(&message);
                    lacks_reason = message.is_empty();
                }
            }
            Event::End(tag) => {
                (depth, lacks_reason) = (depth.checked_sub(1)?, false);
                cases.extend(open.take_if(|_| tag.local_name().as_ref() == b"testcase"));
            }
            Event::Eof => return (depth == 0).then_some(()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Fate::*;
    use super::*;

    fn cases(reports: &str) -> Option<Vec<Case>> {
        let (cases, are_whole) = super::cases([reports].into_iter());
        are_whole.then_some(cases)
    }

    const REPORT: &str = r#"<?xml version="1.0"?><testsuites><testsuite>
        <testcase classname="a.B" name="one[x &amp; y]"/>
        <testcase name="two"><skipped/><error message="in teardown"/></testcase>
        <testcase name="three"><system-out><![CDATA[<failure/>]]></system-out></testcase>
        <testcase name="four" status="notrun"/>
        <testcase name="five"><flakyFailure/></testcase>
        <testcase name="three"/>
        <error/></testsuite></testsuites>"#;

    #[test]
    fn each_way_to_end_is_read_from_reports_in_a_row() {
        let all = cases(&format!("{REPORT}\u{feff}{REPORT}")).unwrap();
        let fates: Vec<_> = all.iter().map(|case| case.fate).collect();
        assert_eq!(fates, [Passed, Failed, Passed, Skipped, Flaky, Repeated, Failed].repeat(2));
        let is = |pattern| all[0].is(pattern);
        assert!(is("one") && is("a.B::one") && is("one[x & y]"));
        assert!(!is("on") && !is("B::one") && !is("a.B"));
    }

    #[test]
    fn a_name_covers_its_subtests_and_signatures_and_no_longer_sentence() {
        let is = |name: &str, pattern| {
            cases(&format!("<testcase name='{name}'/>")).unwrap()[0].is(pattern)
        };
        assert!(
            is("TestAdd/zero", "TestAdd")
                && is(" adds ", "adds")
                && is("adds(int, int)[1]", "adds")
        );
        assert!(!is("adds (twice)", "adds") && !is("GET /users", "GET") && !is("adds up", "adds"));
    }

    #[test]
    fn a_report_that_is_cut_anywhere_has_no_case() {
        for end in 0..REPORT.len() {
            assert!(cases(&REPORT[..end]).is_none_or(|all| all.is_empty()), "{}", &REPORT[..end]);
        }
    }

    #[test]
    fn fuzz_causes_no_panic() {
        blindgate_testkit::fuzz::survives(REPORT, |text| cases(text).is_some());
    }

    #[test]
    fn a_failure_stands_beside_a_broken_report_and_inside_one() {
        let failed = r#"<testcase name="a"><failure/></testcase>"#;
        for reports in [["<a><!--", failed], ["", &format!("<a><testcase name='b'/>{failed}</b>")]]
        {
            let (cases, are_whole) = super::cases(reports.into_iter());
            assert!(
                !are_whole && matches!(cases[..], [Case { fate: Fate::Failed, .. }]),
                "{reports:?}"
            );
        }
    }
}
