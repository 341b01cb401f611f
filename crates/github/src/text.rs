//! Cutting text to size, and showing the characters that would hide or steer.

/// Controls, the marks of direction, and what else has no width and can split a word unseen.
pub fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{fffe}' | '\u{ffff}'
            | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}'
        )
}

/// `text` with every hidden character but the tab written as an escape.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match is_hidden(character) && character != '\t' {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// The words of `text` with one space between them, in at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    shorten(&visible(&text.split_whitespace().collect::<Vec<_>>().join(" ")), limit)
}

/// At most `limit` characters, the last of which says if there were more.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        None => text.to_owned(),
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).take(limit).collect(),
    }
}

/// At most `limit` bytes of Markdown. Only whole lines go, so that no escape is cut in two.
pub fn whole_lines(markdown: &str, limit: usize) -> String {
    const NOTE: &str = "\n(The rest did not fit.)\n";
    if markdown.len() <= limit {
        return markdown.to_owned();
    }
    let Some(room) = limit.checked_sub(NOTE.len()) else { return String::new() };
    let end = markdown.as_bytes()[..room].iter().rposition(|byte| *byte == b'\n');
    format!("{}{NOTE}", &markdown[..end.map_or(0, |end| end + 1)])
}
