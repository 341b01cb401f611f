//! Reads which lines have run from LCOV and Cobertura reports, and holds that against a change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use blindgate_base::process::REPORT_END;
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

/// The numbers of some lines in each of some files.
pub type Lines = BTreeMap<PathBuf, BTreeSet<u32>>;

/// For each file as a report names it, the lines that can run, and whether each has.
#[derive(Clone, Debug, Default)]
pub struct Coverage(BTreeMap<PathBuf, BTreeMap<u32, bool>>);

pub(super) fn is_lcov(report: &str) -> bool {
    let text = report.trim_start_matches('\u{feff}').trim_start();
    text.starts_with("TN:") || text.starts_with("SF:")
}

impl Coverage {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds those of `reports` that are about coverage. Of a broken one, the part before the break counts.
    pub fn read(&mut self, reports: &str) {
        for report in reports.split(REPORT_END) {
            if is_lcov(report) { self.lcov(report) } else { _ = self.cobertura(report) }
        }
    }

    pub fn join(&mut self, other: &Self) {
        for (file, lines) in &other.0 {
            lines.iter().for_each(|(line, has_run)| self.mark(file, *line, *has_run));
        }
    }

    fn mark(&mut self, file: &Path, line: u32, has_run: bool) {
        *self.0.entry(file.to_owned()).or_default().entry(line).or_default() |= has_run;
    }

    fn note(&mut self, file: &Path, line: &str, hits: &str) {
        if let (Ok(line), Ok(hits)) = (line.trim().parse(), hits.trim().parse::<f64>()) {
            self.mark(file, line, hits > 0.0);
        }
    }

    fn lcov(&mut self, report: &str) {
        let mut file = "";
        for record in report.lines().map(|it| it.trim_start_matches('\u{feff}').trim()) {
            match record.split_once(':') {
                Some(("SF", name)) => file = name,
                Some(("DA", fields)) => {
                    let mut fields = fields.split(',');
                    let (line, hits) = (fields.next(), fields.next());
                    self.note(file.as_ref(), line.unwrap_or_default(), hits.unwrap_or_default());
                }
                _ => {}
            }
        }
    }

    fn cobertura(&mut self, report: &str) -> Option<()> {
        let mut reader = Reader::from_str(report);
        let (mut sources, mut file) = (Vec::<PathBuf>::new(), None);
        loop {
            let tag = match reader.read_event().ok()? {
                Event::Start(tag) | Event::Empty(tag) => tag,
                Event::Eof => return Some(()),
                _ => continue,
            };
            let value = |key: &str| {
                let attribute = tag.try_get_attribute(key).ok()??;
                attribute.normalized_value(XmlVersion::Implicit1_0).ok().map(String::from)
            };
            match (tag.local_name().as_ref(), &file) {
                (b"testsuites" | b"testsuite", _) => return None,
                (b"source", _) => {
                    if let Event::Text(text) = reader.read_event().ok()? {
                        sources.push(text.decode().ok()?.trim().into());
                    }
                }
                // With several sources, a report does not say which one a file is in.
                (b"class", _) => {
                    file = value("filename").map(|name| match &sources[..] {
                        [only] => only.join(name),
                        _ => PathBuf::from(name),
                    })
                }
                (b"line", Some(file)) => self.note(file, &value("number")?, &value("hits")?),
                _ => {}
            }
        }
    }

    /// The same by the paths of the app's `files`. A report may name a file by a longer path, as in a
    /// container, or by a shorter one, as by its Java package.
    pub fn within(&self, files: &[PathBuf]) -> Self {
        let mut own = Self::default();
        for (name, lines) in &self.0 {
            let longer =
                files.iter().filter(|it| name.ends_with(it)).max_by_key(|it| it.as_os_str().len());
            let mut shorter = files.iter().filter(|it| it.ends_with(name));
            if let Some(file) =
                longer.or_else(|| shorter.next().filter(|_| shorter.next().is_none()))
            {
                lines.iter().for_each(|(line, has_run)| own.mark(file, *line, *has_run));
            }
        }
        own
    }

    /// The `changed` lines that can run. In a file that no report names, all count as such.
    pub fn runnable(&self, changed: &Lines) -> Lines {
        keep(changed, |file, line| self.0.get(file).is_none_or(|it| it.contains_key(&line)))
    }

    /// Those of `lines` that have not run.
    pub fn unrun(&self, lines: &Lines) -> Lines {
        keep(lines, |file, line| self.0.get(file).and_then(|it| it.get(&line)) != Some(&true))
    }
}

fn keep(lines: &Lines, wanted: impl Fn(&Path, u32) -> bool) -> Lines {
    let kept = lines.iter().map(|(file, lines)| {
        (
            file.clone(),
            lines.iter().copied().filter(|line| wanted(file, *line)).collect::<BTreeSet<_>>(),
        )
    });
    kept.filter(|(_, lines)| !lines.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LCOV: &str = "TN:\r\nSF:/app/db/table.py\r\nFN:1,f<T>\r\nDA:1,1\r\nDA:2,0,abc\r\nDA:4,0\r\nend_of_record\r\n";
    const COBERTURA: &str = r#"<?xml version="1.0"?><coverage><sources><source>/app/db</source></sources>
        <class filename="table.py"><lines><line number="2" hits="3"/><line number="4" hits="0"/></lines></class></coverage>"#;

    #[test]
    fn reports_of_both_formats_add_up_and_a_file_that_none_names_has_not_run() {
        let lines = |all: &[(&str, &[u32])]| -> Lines {
            all.iter().map(|(file, lines)| (file.into(), lines.iter().copied().collect())).collect()
        };
        let changed = lines(&[("db/table.py", &[1, 2, 3, 4]), ("table.py", &[1])]);
        let mut coverage = Coverage::default();
        coverage.read(&format!("{LCOV}{REPORT_END}<testsuite/>{REPORT_END}{COBERTURA}"));
        let coverage = coverage.within(&Vec::from_iter(changed.keys().cloned()));
        let runnable = coverage.runnable(&changed);
        assert_eq!(runnable, lines(&[("db/table.py", &[1, 2, 4]), ("table.py", &[1])]));
        assert_eq!(coverage.unrun(&runnable), lines(&[("db/table.py", &[4]), ("table.py", &[1])]));
    }

    #[test]
    fn fuzz_causes_no_panic() {
        for report in [LCOV, COBERTURA] {
            blindgate_testkit::fuzz::survives(report, |text| {
                let mut coverage = Coverage::default();
                coverage.read(text);
                !coverage.is_empty()
            });
        }
    }
}
