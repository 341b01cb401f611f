//! The one YAML reader. It takes a file's text and gives a tree for each document, with aliases
//! expanded, merge keys applied, and a line number on every node.
//!
//! The text may be hostile, so the caller's [`Dialect`] limits the tree's depth, size and tags.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, Tag};

use super::{BadInput, Source};
use crate::text::clip;

/// How many comments of one file get the space that they lack. Each costs another reading.
const MAX_SPACES: usize = 100;

/// What one kind of file may hold. A verifier's files and an app's Compose files differ in this.
pub struct Dialect {
    /// How many lists and mappings may be nested in each other.
    pub max_depth: usize,
    /// The most that a file may weigh with its aliases expanded. A byte of text weighs one.
    pub max_weight: usize,
    /// What each node weighs beside its text.
    pub node_weight: usize,
    /// Whether a tag such as `!reset` or `!!binary` may appear. `!!str` on a scalar always may.
    pub allows_tag: fn(&str) -> bool,
    /// The name that a mapping's key stands for, or `None` if the key is refused.
    pub key_name: fn(Node) -> Option<String>,
}

/// A value in a YAML document, with the place where it was written.
pub struct Node {
    /// The line on which the value starts. For a value in a mapping, this is the line of its key.
    pub line: usize,
    /// The tag, such as `!reset` or `!!int`.
    pub tag: Option<Box<str>>,
    pub value: Value,
}

/// The content of a [`Node`].
pub enum Value {
    /// A scalar is kept as text. It is `plain` if it had neither quotes nor `!!str`, and so may
    /// stand for a number, a boolean or null.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    /// No two entries have the same key. Those that `<<` merged in come last.
    Map(Vec<(String, Node)>),
}

impl Node {
    /// The value under `key`, if this is a mapping that has one.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.entries_mut().iter_mut().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// The entries of a mapping. Any other node has none.
    pub fn entries_mut(&mut self) -> &mut [(String, Node)] {
        if let Value::Map(entries) = &mut self.value { entries } else { &mut [] }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar { text, plain: true } if spells_null(text))
    }
}

pub(super) fn spells_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

impl Source {
    /// Reads every document of the file.
    ///
    /// Compose and most OpenAPI tools descend from libyaml, which takes `"a"#b` for a text and a
    /// comment. The parser insists on a space there, so it gets one, and reads the file again.
    pub fn documents(&self, dialect: &Dialect) -> Result<Vec<Node>, BadInput> {
        let (mut text, mut spaces) = (Cow::from(&*self.text), 0);
        loop {
            match self.parse(&text, dialect) {
                (Err(_), Some(at)) if spaces < MAX_SPACES => text.to_mut().insert(at, ' '),
                (documents, _) => return documents,
            }
            spaces += 1;
        }
    }

    /// Also returns the offset of a comment that lacks its space, if that was the error.
    fn parse(&self, text: &str, dialect: &Dialect) -> (Result<Vec<Node>, BadInput>, Option<usize>) {
        let options = granit_parser::options! {
            // libyaml reads a last line this way.
            block_scalar_eof_without_line_feed: true,
            // YAML limits a key to 1,024 characters, and JSON does not.
            simple_key_max_lookahead: 1 << 16,
        };
        let mut reader = Reader {
            source: self,
            dialect,
            parser: Parser::new_from_str_with_options(text, options),
            recording: Vec::new(),
            position: 0,
            anchors: HashMap::new(),
            weight: 0,
            unspaced_comment: None,
        };
        (reader.documents(), reader.unspaced_comment)
    }
}

/// Builds nodes from the parser's events. It expands an alias by reading the events of the anchored
/// node again, so the limits count each copy as if it had been written out.
struct Reader<'a> {
    source: &'a Source,
    dialect: &'a Dialect,
    parser: Parser<'a, StrInput<'a>>,
    /// Every event since the first anchor, with its line.
    recording: Vec<(Event<'a>, usize)>,
    /// The index of the next event in `recording`. At the end of it, the parser gives the next.
    position: usize,
    /// Where each anchored node starts in `recording`, once all of it has been read.
    anchors: HashMap<usize, usize>,
    weight: usize,
    unspaced_comment: Option<usize>,
}

impl<'a> Reader<'a> {
    fn documents(&mut self) -> Result<Vec<Node>, BadInput> {
        let mut documents = Vec::new();
        while let Some((event, _)) = self.next()? {
            if matches!(event, Event::DocumentStart { .. }) {
                documents.extend(self.node(0)?);
            }
        }
        Ok(documents)
    }

    /// The next event and its line, or `None` at the end of the file.
    fn next(&mut self) -> Result<Option<(Event<'a>, usize)>, BadInput> {
        if self.position == self.recording.len() {
            let (event, line) = match self.parser.next() {
                None => return Ok(None),
                Some(Ok((event, span))) => (event, span.start.line()),
                Some(Err(error)) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) => {
                    return Err(self.too_deep(error.marker().line()));
                }
                Some(Err(error)) => {
                    if matches!(error.kind(), ErrorKind::CommentNotSeparated) {
                        self.unspaced_comment = error.marker().byte_offset();
                    }
                    let (line, problem) = (error.marker().line(), clip(&error.info(), 300));
                    let remedy =
                        "indent with spaces, and put quotes around text that holds `: ` or `#`";
                    return Err(self.source.error(line, problem, remedy));
                }
            };
            if self.recording.is_empty() && event.anchor_id().is_none() {
                return Ok(Some((event, line)));
            }
            self.recording.push((event, line));
        }
        self.position += 1;
        Ok(Some(self.recording[self.position - 1].clone()))
    }

    /// The next node inside `depth` lists and mappings, or `None` at the end of the innermost.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, BadInput> {
        let start = self.position;
        let Some((event, line)) = self.next()? else { return Ok(None) };
        if depth > self.dialect.max_depth {
            return Err(self.too_deep(line));
        }
        let anchor = event.anchor_id();
        let (value, tag) = match event {
            Event::Alias { anchor_id, .. } => return self.expand(anchor_id, depth, line),
            Event::Scalar { value, style, tag, .. } => {
                // The parser spells an omitted value as `~`.
                let is_omitted = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let text = if is_omitted { String::new() } else { value.into_owned() };
                let is_str = tag.as_deref().is_some_and(|tag| tag_name(tag) == "!!str");
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_str;
                self.weight += text.len();
                (Value::Scalar { text, plain }, tag.filter(|_| !is_str))
            }
            Event::SequenceStart { tag, .. } => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Value::List(items.collect::<Result<_, _>>()?), tag)
            }
            Event::MappingStart { tag, .. } => (Value::Map(self.entries(depth + 1)?), tag),
            _ => return Ok(None),
        };
        self.weight += self.dialect.node_weight;
        if self.weight > self.dialect.max_weight {
            let problem = format!(
                "the file has too many values: the limit is {}, with its aliases spelt out",
                self.dialect.max_weight / self.dialect.node_weight
            );
            return Err(self.source.error(line, problem, "make the file simpler"));
        }
        let tag = tag.as_deref().map(tag_name);
        if let Some(name) = tag.as_deref().filter(|name| !(self.dialect.allows_tag)(name)) {
            let problem = format!("the tag {} is refused", clip(name, 100));
            return Err(self.source.error(line, problem, "write the value plainly"));
        }
        self.anchors.extend(anchor.map(|anchor| (anchor, start)));
        Ok(Some(Node { line, tag: tag.map(Box::from), value }))
    }

    /// A copy of the node with `anchor`, for an alias on `line`.
    fn expand(
        &mut self,
        anchor: usize,
        depth: usize,
        line: usize,
    ) -> Result<Option<Node>, BadInput> {
        let Some(&start) = self.anchors.get(&anchor) else {
            return Err(self.source.error(
                line,
                "this alias is inside its own anchor",
                "remove it",
            ));
        };
        let after_alias = std::mem::replace(&mut self.position, start);
        let node = self.node(depth);
        self.position = after_alias;
        node
    }

    /// The entries of the mapping that has just begun. Its own keys win over merged ones, and an
    /// earlier merge wins over a later one.
    fn entries(&mut self, depth: usize) -> Result<Vec<(String, Node)>, BadInput> {
        let (mut entries, mut merged, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        while let Some(key) = self.node(depth)? {
            let line = key.line;
            let (Some(name), Some(node)) = ((self.dialect.key_name)(key), self.node(depth)?) else {
                return Err(self.source.error(line, "this key is not a plain name", "make it one"));
            };
            if name == "<<" {
                match node.value {
                    Value::List(parts) => merged.extend(parts),
                    _ => merged.push(node),
                }
            } else if names.insert(name.clone()) {
                entries.push((name, Node { line, ..node }));
            } else {
                let problem = format!("the key `{}` comes twice", clip(&name, 100));
                return Err(self.source.error(line, problem, "keep one of the two"));
            }
        }
        for part in merged {
            let Value::Map(more) = part.value else {
                let remedy = "give it a mapping, or a list of them";
                return Err(self.source.error(part.line, "`<<` can merge only mappings", remedy));
            };
            entries.extend(more.into_iter().filter(|(name, _)| names.insert(name.clone())));
        }
        Ok(entries)
    }

    fn too_deep(&self, line: usize) -> BadInput {
        let problem = format!("this is nested more than {} levels deep", self.dialect.max_depth);
        self.source.error(line, problem, "make the file simpler")
    }
}

/// A tag in its short form, such as `!!int` for `tag:yaml.org,2002:int`.
fn tag_name(tag: &Tag) -> String {
    let name = tag.to_string();
    name.strip_prefix("tag:yaml.org,2002:").map(|core| format!("!!{core}")).unwrap_or(name)
}
