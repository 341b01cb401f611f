//! This module escapes text from an app or a pull request, so that GitHub's Markdown shows it as
//! plain text.

use blindgate_base::text::visible;

use crate::text::whole_lines;

/// Longer runs of backticks are broken up. GitHub's parser counts a fence only up to 255 backticks,
/// so a longer fence cannot always be used.
const LONGEST_RUN: usize = 16;

/// `text` on one line, for a sentence, a heading, a table cell or the inside of an HTML element.
/// Do not put backticks around it.
///
/// GitHub finds mentions, references and emoji after it has undone all escapes, everywhere but in
/// code. So a word that could be one is set as code, and the other words are left as they are.
pub fn inline(text: &str) -> String {
    let words =
        text.split_whitespace().map(visible).enumerate().map(|(index, word)| {
            match is_plain(&word) && !(index == 0 && could_start_a_block(&word)) {
                true => word,
                false => code(&word),
            }
        });
    words.collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str) -> bool {
    // An emoji code needs two colons, and an address needs something after its one.
    let word = word.strip_suffix(':').unwrap_or(word);
    let bytes = word.as_bytes();
    // `GH-1` names an issue, and a repository may give any other prefix such a meaning.
    let ticket = bytes.windows(2).any(|pair| pair[0] == b'-' && pair[1].is_ascii_digit());
    let commit = bytes.windows(7).any(|run| run.iter().all(u8::is_ascii_hexdigit));
    !ticket && !commit && (0..bytes.len()).all(|at| is_harmless(bytes, at))
}

/// Whether `word` could be a list's bullet or number, a rule, or the line under a heading.
fn could_start_a_block(word: &str) -> bool {
    let after_digits = word.trim_start_matches(|character: char| character.is_ascii_digit());
    word.starts_with(['-', '+', '=']) || matches!(after_digits, "." | ")")
}

fn is_harmless(word: &[u8], at: usize) -> bool {
    let is_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    match word[at] {
        b'_' => is_letter(word[..at].last()) && is_letter(word.get(at + 1)),
        b'.' => !word[at.saturating_sub(3)..at].eq_ignore_ascii_case(b"www"),
        byte => !byte.is_ascii_punctuation() || b",;?'\"(){}/=+-%".contains(&byte),
    }
}

/// Wraps `word` in a `<code>` element. Backticks protect nothing inside HTML, and cannot hold a `|`
/// inside a table.
fn code(word: &str) -> String {
    let mut code = "<code>".to_owned();
    for (at, character) in word.char_indices() {
        match character {
            // A mail address is linked even here, unless a tag divides it.
            '@' => code.push_str("&#64;<wbr>"),
            _ if is_harmless(word.as_bytes(), at) => code.push(character),
            _ => code.push_str(&format!("&#{};", u32::from(character))),
        }
    }
    code + "</code>"
}

/// `text` in a fence that it cannot close. It begins with a blank line, which ends any HTML,
/// table or list before it, and it ends with a line end.
pub fn block(text: &str) -> String {
    let lines = text.lines().map(visible).collect::<Vec<_>>().join("\n");
    let (mut body, mut run, mut longest) = (String::new(), 0, 2);
    // Bots look for their markers in the raw text, where a fence hides nothing.
    for character in lines.replace("<!--", "<\\!--").chars() {
        run = if character == '`' { run + 1 } else { 0 };
        if run > LONGEST_RUN {
            body.push(' ');
            run = 1;
        }
        longest = longest.max(run);
        body.push(character);
    }
    let fence = "`".repeat(longest + 1);
    format!("\n\n{fence}text\n{body}\n{fence}\n")
}

/// Joins `head`, as many of the first `parts` as fit, and `tail`, in at most `limit` bytes. If `n`
/// parts are left out, `dropped(n)` comes before `tail`. If the text is too long even without any
/// part, lines are cut from its end.
pub fn fit(
    head: &str,
    parts: &[String],
    tail: &str,
    limit: usize,
    dropped: impl Fn(usize) -> String,
) -> String {
    let mut kept = parts.len();
    let mut size = head.len() + parts.iter().map(String::len).sum::<usize>() + tail.len();
    let mut note = String::new();
    while kept > 0 && size + note.len() > limit {
        kept -= 1;
        size -= parts[kept].len();
        note = dropped(parts.len() - kept);
    }
    whole_lines(&format!("{head}{}{note}{tail}", parts[..kept].concat()), limit)
}
