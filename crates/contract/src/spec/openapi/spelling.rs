//! Makes texts that may match a schema's `pattern`. The schema then decides which of them do.
//!
//! A lookahead, as in `^(?=.*\d).{8,}$`, adds no character. It only says which ones should occur, so
//! the rest of the pattern is spelt with those.

use fancy_regex::{Expr, LookAround};
use regex_syntax::hir::{Class, HirKind};

/// Longer texts are not made.
const MAX_LENGTH: usize = 4096;

/// Some texts for `pattern`, of which one should have `length` characters or more. Each `variety`
/// gives other texts.
pub(super) fn candidates(pattern: &str, length: usize, variety: usize) -> Vec<String> {
    let Ok(tree) = Expr::parse_tree(pattern) else { return Vec::new() };
    let mut wanted = Vec::new();
    lookaheads(&tree.expr, &mut wanted);
    let spelt = |turns| {
        let mut speller = Speller { turns, variety, wanted: wanted.clone(), text: String::new() };
        speller.spell(&tree.expr);
        speller.text
    };
    [0, 1, length, length.max(wanted.len()), length.max(2 * wanted.len() + 8)].map(spelt).into()
}

/// Collects the characters that the lookaheads ask for.
fn lookaheads(expression: &Expr, wanted: &mut Vec<char>) {
    if let Expr::LookAround(inner, LookAround::LookAhead) = expression {
        let mut speller = Speller { turns: 0, variety: 0, wanted: Vec::new(), text: String::new() };
        speller.spell(inner);
        wanted.extend(speller.text.chars());
    }
    expression.children_iter().for_each(|it| lookaheads(it, wanted));
}

struct Speller {
    /// How often each repetition comes, if it may.
    turns: usize,
    variety: usize,
    /// The characters that are still to be used.
    wanted: Vec<char>,
    text: String,
}

impl Speller {
    fn spell(&mut self, expression: &Expr) {
        match expression {
            _ if self.text.len() > MAX_LENGTH => {}
            Expr::Literal { val, .. } => self.text += val,
            Expr::Any { .. } => self.add_one_of("."),
            Expr::Delegate { inner, .. } => self.add_one_of(inner),
            Expr::Alt(all) => {
                all.iter().cycle().skip(self.variety).take(1).for_each(|it| self.spell(it))
            }
            Expr::Repeat { child, lo, hi, .. } => {
                for _ in 0..self.turns.max(*lo).min(*hi).min(MAX_LENGTH) {
                    let before = self.text.len();
                    self.spell(child);
                    if self.text.len() == before {
                        break;
                    }
                }
            }
            Expr::LookAround(..) => {}
            other => other.children_iter().for_each(|it| self.spell(it)),
        }
    }

    /// Adds a character of `class`, such as `[a-f]`.
    fn add_one_of(&mut self, class: &str) {
        let class = match regex_syntax::parse(class).map(|it| it.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => class,
            Ok(HirKind::Literal(only)) => return self.text += &String::from_utf8_lossy(&only.0),
            _ => return,
        };
        let has = |sign: &char| class.iter().any(|it| (it.start()..=it.end()).contains(sign));
        if let Some(at) = self.wanted.iter().position(has) {
            return self.text.push(self.wanted.remove(at));
        }
        let mut groups = [('a'..='z'), ('1'..='9'), ('A'..='Z'), ('!'..='~')].into_iter();
        let plain = groups.find_map(|group| group.filter(has).cycle().nth(self.variety));
        self.text.extend(plain.or(class.iter().next().map(|range| range.start())));
    }
}
