//! Cuts text to the sizes that GitHub accepts.

use blindgate_base::text::visible;

/// Puts the words of `text` on one line, made [`visible`], in at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    shorten(&visible(&text.split_whitespace().collect::<Vec<_>>().join(" ")), limit)
}

/// Cuts `text` to at most `limit` characters, of which the last is `…` if there were more.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        None => text.to_owned(),
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).take(limit).collect(),
    }
}

/// Cuts Markdown to at most `limit` bytes. Only whole lines go, so that no escape is cut in two.
pub fn whole_lines(markdown: &str, limit: usize) -> String {
    const NOTE: &str = "\n(The rest did not fit.)\n";
    if markdown.len() <= limit {
        return markdown.to_owned();
    }
    let Some(room) = limit.checked_sub(NOTE.len()) else { return String::new() };
    let end = markdown.as_bytes()[..room].iter().rposition(|byte| *byte == b'\n');
    format!("{}{NOTE}", &markdown[..end.map_or(0, |end| end + 1)])
}
