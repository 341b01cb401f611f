//! Reads how each test ended from JUnit XML. Messages and output are never kept.

use blindgate_base::process::REPORT_END;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

/// How a test ended. The variants are ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Passed,
    Skipped,
    /// It failed, and passed when the runner tried it again.
    Flaky,
    Failed,
}

/// One test case of a report. A failure or skip of a whole suite is a case with empty names.
#[derive(Debug, PartialEq)]
pub struct Case {
    pub class: String,
    pub name: String,
    pub fate: Fate,
}

impl Case {
    fn of(tag: &BytesStart<'_>) -> Option<Self> {
        let value = |key: &str| match tag.try_get_attribute(key).ok()? {
            Some(it) => it.normalized_value(XmlVersion::Implicit1_0).ok().map(String::from),
            None => Some(String::new()),
        };
        // Some runners give the outcome in an attribute, and write no child element for it.
        let fate = |word: String| match word.to_lowercase().as_str() {
            "notrun" | "disabled" | "skipped" | "suppressed" => Fate::Skipped,
            "fail" | "failed" | "error" => Fate::Failed,
            _ => Fate::Passed,
        };
        let fate = fate(value("status")?).max(fate(value("result")?));
        Some(Self { class: value("classname")?, name: value("name")?, fate })
    }

    /// Whether `pattern` names this case. It is `NAME` or `CLASS::NAME`, and stands for every
    /// `NAME[PARAMETERS]` too.
    pub fn is(&self, pattern: &str) -> bool {
        let bare = self.name.split('[').next().unwrap_or_default();
        let within = pattern.strip_prefix(&self.class).and_then(|rest| rest.strip_prefix("::"));
        [Some(pattern), within].into_iter().flatten().any(|name| name == self.name || name == bare)
    }
}

/// The cases of all `reports`, and whether each report is whole. Of one that is broken or cut short,
/// only the failures before that place count.
pub fn cases(reports: &str) -> (Vec<Case>, bool) {
    let (mut all, mut are_whole) = (Vec::new(), true);
    for report in reports.split(REPORT_END) {
        let (mut cases, mut open) = (Vec::new(), None);
        if read(report, &mut cases, &mut open).is_none() {
            cases.extend(open);
            cases.retain(|case| case.fate >= Fate::Flaky);
            are_whole = false;
        }
        all.append(&mut cases);
    }
    (all, are_whole)
}

/// Adds the cases of one report. `open` is the case whose end has not been read.
fn read(report: &str, cases: &mut Vec<Case>, open: &mut Option<Case>) -> Option<()> {
    let mut reader = Reader::from_str(report);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0_usize;
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => {
                depth += 1;
                let fate = match tag.local_name().as_ref() {
                    b"testcase" => {
                        cases.extend(open.replace(Case::of(&tag)?));
                        continue;
                    }
                    b"failure" | b"error" => Fate::Failed,
                    b"flakyFailure" | b"flakyError" => Fate::Flaky,
                    b"skipped" => Fate::Skipped,
                    _ => continue,
                };
                match open {
                    Some(case) => case.fate = case.fate.max(fate),
                    // The element is outside every test case, so it is about a whole suite.
                    None => cases.push(Case { class: String::new(), name: String::new(), fate }),
                }
            }
            Event::End(tag) => {
                depth = depth.checked_sub(1)?;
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
        let (cases, are_whole) = super::cases(reports);
        are_whole.then_some(cases)
    }

    const REPORT: &str = r#"<?xml version="1.0"?><testsuites><testsuite>
        <testcase classname="a.B" name="one[x &amp; y]"/>
        <testcase name="two"><skipped/><error message="in teardown"/></testcase>
        <testcase name="three"><system-out><![CDATA[<failure/>]]></system-out></testcase>
        <testcase name="four" status="notrun"/>
        <testcase name="five"><flakyFailure/></testcase>
        <error/></testsuite></testsuites>"#;

    #[test]
    fn each_way_to_end_is_read_from_reports_in_a_row() {
        let all = cases(&format!("{REPORT}\u{feff}{REPORT}")).unwrap();
        let fates: Vec<_> = all.iter().map(|case| case.fate).collect();
        assert_eq!(fates, [Passed, Failed, Passed, Skipped, Flaky, Failed].repeat(2));
        let is = |pattern| all[0].is(pattern);
        assert!(is("one") && is("a.B::one") && is("one[x & y]"));
        assert!(!is("on") && !is("B::one") && !is("a.B"));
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
        for reports in
            [format!("<a><!--{REPORT_END}{failed}"), format!("<a><testcase name='b'/>{failed}</b>")]
        {
            let (cases, are_whole) = super::cases(&reports);
            assert!(
                !are_whole && matches!(cases[..], [Case { fate: Fate::Failed, .. }]),
                "{reports}"
            );
        }
    }
}
