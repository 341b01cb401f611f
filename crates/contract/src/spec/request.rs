//! Reads the page of a feature request, which is Markdown with a list of requirements.
//!
//! Each item under the headings `New behaviour` and `Old behaviour` becomes a claim. The items
//! under `Retired` name what a candidate no longer has to pass. docs/requests.md has an example.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use blindgate_base::digest::Digest;
use blindgate_base::source::{BadInput, Source};
use itertools::Itertools;
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};
use regex::Regex;

use super::{Claim, ClaimId, Severity};

/// The builder's copies of the pages, in the app's folder.
pub const REQUESTS: &str = "public-requests";
const FORMAT_MARK: &str = "<!-- format:";

/// The public part of a feature request.
#[derive(Clone, Debug)]
pub struct Request {
    pub source: Source,
    pub requirements: Vec<Requirement>,
    /// Requirements of merged requests, and the base's own tests by name or by file.
    pub retired: Vec<String>,
    /// The page's text in code spans and code blocks, which names what a test may rely on.
    pub code: String,
}

/// One requirement of a request, with its line on the page.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub claim: Claim,
    /// Whether the app lacks this behaviour today. Otherwise it has it, and must keep it.
    pub is_new: bool,
    pub line: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    New,
    Old,
    Retired,
}

impl Section {
    fn under(heading: &str) -> Option<Self> {
        let words = heading.split(|it: char| !it.is_alphabetic()).filter(|it| !it.is_empty());
        match words.map(str::to_lowercase).join(" ").replace("behavior", "behaviour").as_str() {
            "new behaviour" => Some(Self::New),
            "old behaviour" => Some(Self::Old),
            "retired" | "retired tests" => Some(Self::Retired),
            _ => None,
        }
    }
}

/// The claim of a list item such as `- **COUNT** (minor): It counts.`
fn claim(item: &str) -> Option<Claim> {
    static ITEM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let (mark, id) = (r"^\S+ (?:\[.\] )?[*_`]*", "([A-Z][A-Z0-9-]{0,63})[*_`]*");
        Regex::new(&format!(r"{mark}{id} ?(?:\((?i:(critical|major|minor))\))?[*_]* ?:[*_]* (.+)"))
            .ok()
    });
    let item = item.split_whitespace().join(" ");
    let parts = ITEM.as_ref()?.captures(&item)?;
    let severity = match parts.get(2).map(|it| it.as_str().to_lowercase()).as_deref() {
        Some("critical") => Severity::Critical,
        Some("minor") => Severity::Minor,
        _ => Severity::Major,
    };
    Some(Claim {
        id: ClaimId(parts[1].into()),
        severity,
        promise: parts[3].to_owned(),
        checks: Vec::new(),
    })
}

impl Request {
    pub fn parse(source: &Source) -> Result<Self, BadInput> {
        // Text that is pasted from a ticket has no-break spaces, after which Markdown sees no list item. Two spaces keep the offsets.
        let text = &*source.text.replace('\u{a0}', "  ");
        if let Some((before, rest)) = text.split_once(FORMAT_MARK)
            && rest.split("-->").next().map(str::trim) != Some("1")
        {
            let line = source.line_of(before.len());
            return Err(source.error(
                line,
                "this page is of another format",
                "use a later release",
            ));
        }
        let mut request = Self {
            source: source.clone(),
            requirements: Vec::new(),
            retired: Vec::new(),
            code: String::new(),
        };
        let (mut section, mut depth) = (None::<(Section, HeadingLevel)>, 0);
        for (event, range) in Parser::new(text).into_offset_iter() {
            let (part, start) = (&text[range.clone()], range.start);
            match event {
                // A lower heading, such as `### Reading`, only divides its section.
                Event::Start(Tag::Heading { level, .. }) if depth == 0 => {
                    let around = section.filter(|(_, own)| *own < level);
                    section = Section::under(part).map(|it| (it, level)).or(around);
                }
                Event::Start(Tag::Item) => {
                    depth += 1;
                    if let (1, Some((section, _))) = (depth, section) {
                        request.add(section, part, source.line_of(start))?;
                    }
                }
                Event::End(TagEnd::Item) => depth -= 1,
                Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => {
                    request.code.extend([part, "\n"])
                }
                _ => {}
            }
        }
        if !request.requirements.iter().any(|it| it.claim.severity.blocks()) {
            let remedy =
                "under the heading `## New behaviour`, list each as `- ITS-ID: what must hold`";
            return Err(BadInput::file(
                &source.path,
                "has no requirement that could fail a build",
                remedy,
            ));
        }
        Ok(request)
    }

    fn add(&mut self, section: Section, item: &str, line: usize) -> Result<(), BadInput> {
        let error = |problem: &str, remedy: &str| self.source.error(line, problem, remedy);
        if section == Section::Retired {
            let name = item.split('`').nth(1).map(str::trim).filter(|it| !it.is_empty());
            let remedy = "put a requirement's id, a test's name or a file in backticks, as in - `test_sum`: why";
            self.retired
                .push(name.ok_or_else(|| error("this retires nothing", remedy))?.to_owned());
            return Ok(());
        }
        let remedy = "begin it with capital letters, digits and hyphens, as in `- COUNT-BY: ...` or `- HINT (minor): ...`";
        let claim = claim(item).ok_or_else(|| error("this requirement has no id", remedy))?;
        if self.requirement(&claim.id).is_some() {
            return Err(error(&format!("the requirement {} comes twice", claim.id), "rename one"));
        }
        self.requirements.push(Requirement { claim, is_new: section == Section::New, line });
        Ok(())
    }

    pub fn requirement(&self, id: &ClaimId) -> Option<&Requirement> {
        self.requirements.iter().find(|it| it.claim.id == *id)
    }

    pub fn ids(&self) -> BTreeSet<ClaimId> {
        self.requirements.iter().map(|it| it.claim.id.clone()).collect()
    }

    /// The digest of the page, whatever its line ends and its encoding.
    pub fn digest(&self) -> Digest {
        Digest::of(&*self.source.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "<!-- format: 1 -->\n# Count\n\n- NOTE: no requirement\n\n## New Behavior:\n\n\
        1. **COUNT-BY:** `count_by(field)` counts,\n   by value.\n   - also nested\n### Hints\n\
        * [ ] `HINT` (Minor): It hints.\n\n## Old behaviour\n- ALL (critical) : It stays.\n\n\
        ## Retired\n- `tests/test_a.py`: gone\n\n## Notes\n- OTHER: prose\n";

    fn parse(text: &str) -> Result<Request, BadInput> {
        Request::parse(&Source::new("request.md", text))
    }

    #[test]
    fn only_the_items_under_the_three_headings_count_however_they_are_marked_up() {
        let request = parse(PAGE).unwrap();
        let all = request
            .requirements
            .iter()
            .map(|it| (it.claim.id.as_ref(), it.claim.severity, it.is_new, it.line));
        assert_eq!(
            all.collect_vec(),
            [
                ("COUNT-BY", Severity::Major, true, 8),
                ("HINT", Severity::Minor, true, 12),
                ("ALL", Severity::Critical, false, 15)
            ]
        );
        assert_eq!(
            request.requirements[0].claim.promise,
            "`count_by(field)` counts, by value. - also nested"
        );
        assert_eq!(request.retired, ["tests/test_a.py"]);
        let pasted =
            parse(&PAGE.replace("- ALL (critical)", "-\u{a0}ALL\u{a0}(critical)")).unwrap();
        assert_eq!((pasted.ids(), pasted.requirements[2].line), (request.ids(), 15));
        assert!(request.code.contains("count_by") && !request.code.contains("counts"));
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (old, new, error) in [
            ("- ALL (critical) :", "- all:", "request.md:15: this requirement has no id"),
            ("- ALL", "- HINT", "request.md:15: the requirement HINT comes twice"),
            ("`tests/test_a.py`", "a", "request.md:18: this retires nothing"),
            ("format: 1", "format: 2", "request.md:1: this page is of another format"),
            ("ehavio", "", "request.md: has no requirement that could fail a build"),
        ] {
            assert_eq!(parse(&PAGE.replace(old, new)).unwrap_err().to_string(), error);
        }
    }

    #[test]
    fn fuzz_causes_no_panic() {
        blindgate_testkit::fuzz::survives(PAGE, |text| parse(text).is_ok());
    }
}
