//! Reads YAML within bounds, and writes it again in a form with only one reading.
//!
//! Compose gets what we wrote, never the original, so no key can hide in a difference between its
//! parser and ours.

use std::collections::HashMap;
use std::fmt::Write;

use saphyr_parser::{Event, Parser, ScalarStyle, Tag};

const MAX_DEPTH: usize = 32;
/// Bytes of text, and a few for each node, with every alias expanded.
const MAX_WEIGHT: usize = 2 * 1024 * 1024;
const NODE_WEIGHT: usize = 32;

/// A line, and what is wrong there.
pub type Problem = (usize, String);

#[derive(Clone)]
pub struct Node {
    pub line: usize,
    /// `!reset`, `!override` or nothing.
    tag: &'static str,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    /// `plain` is true if it had no quotes, and so may be a number, a boolean or null.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    /// With merges applied. A key's line is its value's.
    Map(Vec<(String, Node)>),
}

/// Every document of a file: Compose reads them all.
pub fn parse(text: &str) -> Result<Vec<Node>, Problem> {
    let parser = Parser::new_from_str(text.trim_start_matches('\u{feff}'));
    let mut reader = Reader { events: parser, anchors: HashMap::new(), weight: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::DocumentStart(_), _) => documents.extend(reader.node(0)?),
            _ => {}
        }
    }
}

struct Reader<'a> {
    events: Parser<'a, saphyr_parser::StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    weight: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Problem> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => {
                Err((error.marker().line(), format!("{}; correct the YAML", error.info())))
            }
            None => Ok((Event::StreamEnd, 0)),
        }
    }

    /// The next node, or `None` at the end of a collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Problem> {
        let (event, line) = self.next()?;
        self.spend(NODE_WEIGHT, depth, line)?;
        let (value, anchor, tag) = match event {
            Event::Alias(anchor) => {
                let cycle = || (line, "this alias is inside its own anchor; remove it".into());
                let node = self.anchors.get(&anchor).ok_or_else(cycle)?.clone();
                let (weight, height) = node.measure();
                self.spend(weight, depth + height, line)?;
                return Ok(Some(node));
            }
            Event::Scalar(text, style, anchor, tag) => {
                self.spend(text.len(), depth, line)?;
                let is_str = |tag: &Tag| tag.is_yaml_core_schema() && tag.suffix == "str";
                let plain = style == ScalarStyle::Plain && !tag.as_deref().is_some_and(is_str);
                (Value::Scalar { text: text.into(), plain }, anchor, tag.filter(|it| !is_str(it)))
            }
            Event::SequenceStart(anchor, tag) => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Value::List(items.collect::<Result<_, _>>()?), anchor, tag)
            }
            Event::MappingStart(anchor, tag) => (Value::Map(self.entries(depth + 1)?), anchor, tag),
            _ => return Ok(None),
        };
        let node = Node { line, tag: known_tag(tag.as_deref(), line)?, value };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<(String, Node)>, Problem> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        let mut keys = std::collections::HashSet::new();
        while let Some(key) = self.node(depth)? {
            let (Value::Scalar { text, .. }, Some(value)) = (key.value, self.node(depth)?) else {
                return Err((key.line, "this key is not a plain name; make it one".into()));
            };
            if text == "<<" {
                match value.value {
                    Value::List(sources) => merged.extend(sources),
                    _ => merged.push(value),
                }
            } else if keys.insert(text.clone()) {
                entries.push((text, Node { line: key.line, ..value }));
            } else {
                return Err((key.line, format!("the key {text:?} comes twice; keep one")));
            }
        }
        for source in merged {
            let Value::Map(more) = source.value else {
                return Err((source.line, "`<<` can merge only mappings; give it one".into()));
            };
            entries.extend(more.into_iter().filter(|(key, _)| keys.insert(key.clone())));
        }
        Ok(entries)
    }

    fn spend(&mut self, weight: usize, depth: usize, line: usize) -> Result<(), Problem> {
        self.weight += weight;
        if self.weight > MAX_WEIGHT || depth > MAX_DEPTH {
            return Err((
                line,
                "too large or too deep with its aliases expanded; simplify it".into(),
            ));
        }
        Ok(())
    }
}

fn known_tag(tag: Option<&Tag>, line: usize) -> Result<&'static str, Problem> {
    let Some(tag) = tag else { return Ok("") };
    let handle = if tag.is_yaml_core_schema() { "!!" } else { &tag.handle };
    let name = format!("{handle}{}", tag.suffix);
    ["!reset", "!override"].into_iter().find(|known| *known == name).ok_or_else(|| {
        (line, format!("the tag {} is refused; write the value plainly", name.escape_debug()))
    })
}

impl Node {
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.entries_mut().iter_mut().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn entries_mut(&mut self) -> &mut [(String, Node)] {
        if let Value::Map(entries) = &mut self.value { entries } else { &mut [] }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar { text, plain: true }
            if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()))
    }

    /// Its weight and its height.
    fn measure(&self) -> (usize, usize) {
        let add = |(weight, height): (usize, usize), (key, node): (usize, &Node)| {
            let (more, below) = node.measure();
            (weight + key + more, height.max(below + 1))
        };
        match &self.value {
            Value::Scalar { text, .. } => (NODE_WEIGHT + text.len(), 0),
            Value::List(items) => items.iter().map(|it| (0, it)).fold((NODE_WEIGHT, 0), add),
            Value::Map(entries) => {
                entries.iter().map(|(key, it)| (key.len(), it)).fold((NODE_WEIGHT, 0), add)
            }
        }
    }

    /// Writes JSON, but for tags and for bare words, whose type Compose is left to decide.
    pub fn write(&self, out: &mut String) {
        if !self.tag.is_empty() {
            out.extend([self.tag, " "]);
        }
        let bare = |text: &str| {
            text != "-" && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c))
        };
        match &self.value {
            _ if self.is_null() => out.push_str("null"),
            Value::Scalar { text, plain: true } if bare(text) => out.push_str(text),
            Value::Scalar { text, .. } => quote(text, out),
            Value::List(items) => {
                out.push('[');
                for item in items {
                    item.write(out);
                    out.push_str(", ");
                }
                out.push(']');
            }
            Value::Map(entries) => {
                out.push('{');
                for (key, node) in entries {
                    quote(key, out);
                    out.push_str(": ");
                    node.write(out);
                    out.push_str(", ");
                }
                out.push('}');
            }
        }
    }
}

/// In printable ASCII, since YAML's versions disagree on which other characters end a line.
fn quote(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            ' '..='~' if c != '"' && c != '\\' => out.push(c),
            _ => _ = write!(out, "\\U{:08x}", u32::from(c)),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> Result<String, Problem> {
        let mut out = String::new();
        parse(text)?.iter().for_each(|document| document.write(&mut out));
        Ok(out)
    }

    #[test]
    fn merges_are_applied_and_types_and_tags_kept() {
        let text = "x: &x {a: 1, b: '2'}\ny: {<<: *x, a: !reset , c: 80:80} # \u{2028}d: hidden";
        assert_eq!(
            rewritten(text).unwrap(),
            r#"{"x": {"a": 1, "b": "2", }, "y": {"a": !reset null, "c": "80:80", "b": "2", }, }"#
        );
    }

    #[test]
    fn what_would_not_end_is_refused() {
        let mut bomb = "a0: &a0 x\n".to_owned();
        for n in 1..30 {
            bomb += &format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1);
        }
        for text in [&bomb, &"- ".repeat(1000), "a: &a [*a]"] {
            assert!(rewritten(text).is_err());
        }
        assert_eq!(rewritten("a: 1\nb: 2\na: 3").unwrap_err().0, 3);
    }

    #[test]
    fn fuzz_causes_no_panic() {
        let good = "a: &a {b: [1, '2']}\nc:\n  <<: *a\n  d: !reset null\n---\ne: |\n  f\n";
        blindgate_testkit::fuzz::survives(good, |text| parse(text).is_ok());
    }
}
