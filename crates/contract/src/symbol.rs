//! A symbol stands for an id, or another value, that the app chooses.
//!
//! A plan is made before the app has chosen anything, so its steps hold symbols. Stored files, cards
//! and the model all spell a symbol in the same way, as in `<hold:3>`.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

/// A placeholder for a value that the app chooses.
///
/// `<hold:3>` is the hold that the call labelled 3 made, `<hold:3.2>` is that call's second hold,
/// `<hold:0>` is one that is there from the start, `<user:@ann>` is the id of the contract's caller `ann`, and `<hold:unknown>` is a well-formed id that names
/// nothing. A mark before the kind gives its [`Nature`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(Arc<str>);

/// What the app promises of the values of a symbol's kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// No two are equal until the next reset.
    Unique,
    /// Two may be equal, as two times may: `<~time:3>`.
    Repeating,
    /// It may be given out again once its row is gone: `<^slug:3>`.
    Reused,
    /// The credentials of a caller that the app made: `<@user:3>` belongs to `<user:3>`. The app may
    /// hand out a new token at any time, and the latest one counts.
    Token,
}

/// The label of the symbols that `start()` makes, and of the calls that are no step of a sequence.
pub const START: u32 = 0;

const MARKS: [(Nature, &str); 4] =
    [(Nature::Repeating, "~"), (Nature::Reused, "^"), (Nature::Token, "@"), (Nature::Unique, "")];

const UNKNOWN: &str = "unknown";
/// Goes before a caller's name in the symbol for its id.
const CALLER: char = '@';

/// The nature, the kind and the origin in a symbol's spelling.
fn parts(text: &str) -> Option<(Nature, &str, &str)> {
    // The planner does this millions of times, and a search by bytes is the quickest on so short a text.
    let inner = text.strip_prefix('<')?.strip_suffix('>')?;
    let colon = inner.bytes().position(|it| it == b':')?;
    let (nature, mark) =
        MARKS.iter().find(|(_, mark)| mark.bytes().all(|it| it == inner.as_bytes()[0]))?;
    Some((*nature, &inner[mark.len()..colon], &inner[colon + 1..]))
}

impl Symbol {
    fn new(nature: Nature, kind: &str, origin: impl fmt::Display) -> Self {
        let mark = MARKS.iter().find(|(it, _)| *it == nature).map_or("", |(_, mark)| mark);
        Self(format!("<{mark}{kind}:{origin}>").into())
    }

    /// The symbol for the `nth` id of `kind`, counted from 1, that the call with `label` makes.
    pub fn made(kind: &str, nature: Nature, label: u32, nth: usize) -> Self {
        match nth {
            1 => Self::new(nature, kind, label),
            _ => Self::new(nature, kind, format_args!("{label}.{nth}")),
        }
    }

    /// The symbol for the id of one of the contract's callers. It is there from the start.
    pub fn of_caller(name: &str) -> Self {
        Self::new(Nature::Unique, "user", format_args!("{CALLER}{name}"))
    }

    /// The symbol for a well-formed id of `kind` that names nothing.
    pub fn unknown(kind: &str) -> Self {
        Self::new(Nature::Unique, kind, UNKNOWN)
    }

    /// Whether `kind` is a valid name for a kind of id.
    pub fn is_kind(kind: &str) -> bool {
        !kind.is_empty() && kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    /// Whether `text` is the spelling of a symbol.
    pub fn is_spelling(text: &str) -> bool {
        parts(text).is_some_and(|(_, kind, origin)| {
            Self::is_kind(kind)
                && (origin == UNKNOWN
                    || (kind == "user" && origin.starts_with(CALLER))
                    || origin.splitn(2, '.').all(|it| it.parse::<u32>().is_ok()))
        })
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::is_spelling(text).then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> (Nature, &str, &str) {
        parts(&self.0).unwrap_or((Nature::Unique, "", UNKNOWN))
    }

    pub fn nature(&self) -> Nature {
        self.parts().0
    }

    pub fn kind(&self) -> &str {
        self.parts().1
    }

    /// Whether this is an id of `kind`, and not the token of one.
    pub fn is_id_of(&self, kind: &str) -> bool {
        matches!(self.parts(), (nature, own, _) if own == kind && nature != Nature::Token)
    }

    /// The label of the call that makes the id. An unknown id has none.
    pub fn label(&self) -> Option<u32> {
        let origin = self.parts().2;
        if origin.starts_with(CALLER) {
            Some(START)
        } else {
            origin.split('.').next()?.parse().ok()
        }
    }

    /// The token of the caller with this id.
    pub fn token(&self) -> Self {
        let (_, kind, origin) = self.parts();
        Self::new(Nature::Token, kind, origin)
    }

    /// The id of the caller whose token this is, if it is a token.
    pub fn holder(&self) -> Option<Self> {
        let (nature, kind, origin) = self.parts();
        (nature == Nature::Token).then(|| Self::new(Nature::Unique, kind, origin))
    }

    /// The same symbol, with `new` applied to its label. What is there from the start stays as it is.
    pub fn relabelled(&self, new: &impl Fn(u32) -> u32) -> Self {
        let (nature, kind, origin) = self.parts();
        match (self.label(), origin.split_once('.')) {
            (None | Some(START), _) => self.clone(),
            (Some(label), None) => Self::new(nature, kind, new(label)),
            (Some(label), Some((_, nth))) => {
                Self::new(nature, kind, format_args!("{}.{nth}", new(label)))
            }
        }
    }
}

impl Borrow<str> for Symbol {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
