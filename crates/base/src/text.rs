//! Makes text from an app, a pull request or a file safe to show, and words a few common phrases.

use itertools::Itertools;

/// Whether a character could steer a terminal or hide text from a reader. These are the controls,
/// the marks of direction, and the characters that have no width and can split a word unseen.
fn is_hidden(character: char) -> bool {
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

/// Writes each hidden character of `text` as an escape, such as `\n` or `\u{202e}`. Tabs stay.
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

/// Makes `text` [`visible`] on one line, with tabs escaped too. After `limit` characters it is cut,
/// never inside an escape, and ends in `…`.
pub fn clip(text: &str, limit: usize) -> String {
    let mut clipped = String::new();
    let mut length = 0;
    for character in text.chars() {
        let shown = visible(character.encode_utf8(&mut [0; 4])).replace('\t', "\\t");
        length += shown.chars().count();
        if length > limit {
            clipped.push('…');
            break;
        }
        clipped.push_str(&shown);
    }
    // A CI runner takes this for the start of a command, wherever it stands in a line.
    clipped.replace("##[", "##\\[")
}

/// Like [`clip`], but if the cut would hide where `text` departs from `other`, it shows the text from
/// just before that place: `…dolor sit amet, X…`.
pub fn clip_at_difference(text: &str, other: &str, limit: usize) -> String {
    let common = text.chars().zip(other.chars()).take_while(|(own, theirs)| own == theirs).count();
    if text == other || common < limit * 3 / 4 {
        return clip(text, limit);
    }
    format!("…{}", clip(&text.chars().skip(common - limit / 4).collect::<String>(), limit))
}

/// Sets off another program's output, so that no line of it can pass for ours or for a command.
pub fn quoted(output: &str) -> String {
    output.lines().map(|line| format!("  │ {}", clip(line, 240))).join("\n")
}

/// Words the remedy for a name that is not among `known`: the nearest one, or else a short list.
pub fn suggest<T: AsRef<str>>(name: &str, known: impl IntoIterator<Item = T>) -> String {
    let known = known.into_iter().map(|name| name.as_ref().to_owned()).unique().collect_vec();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "remove it".to_owned(),
        Some(best) if likeness(best) > 0.85 => format!("did you mean `{best}`?"),
        Some(_) => format!("use one of: {}", clip(&known.join(", "), 400)),
    }
}

/// `text` as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Puts a count before its noun, as in "1 card" and "2 cards".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Escapes the `::` with which a line of `text` begins. A CI runner would obey such a line.
pub fn without_commands(text: &str) -> String {
    let line = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen("::", "\\::", 1),
        false => line.to_owned(),
    };
    text.split_inclusive(['\n', '\r']).map(line).collect()
}

/// Replaces each of `secrets` in `text` with `***`. One of under six bytes is left, since it would
/// also match ordinary words.
pub fn redacted<T: AsRef<str>>(text: &str, secrets: impl IntoIterator<Item = T>) -> String {
    let secrets = secrets.into_iter().filter(|it| it.as_ref().len() >= 6);
    let longest_first = secrets.sorted_by_key(|it| std::cmp::Reverse(it.as_ref().len()));
    longest_first.fold(text.to_owned(), |text, secret| text.replace(secret.as_ref(), "***"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipped_text_is_short_and_inert() {
        assert_eq!(clip("a\x1b[2J\n::error::b", 40), "a\\u{1b}[2J\\n::error::b");
        assert_eq!(clip("ééééé", 3), "ééé…");
        assert_eq!(clip("a\u{200b}\tb", 40), "a\\u{200b}\\tb");
    }

    #[test]
    fn a_near_name_is_suggested_and_a_far_one_gets_the_list() {
        assert_eq!(suggest("Severty", ["id", "severity"]), "did you mean `severity`?");
        assert_eq!(suggest("zzz", ["id", "severity", "id"]), "use one of: id, severity");
    }

    #[test]
    fn no_line_begins_with_a_workflow_command() {
        assert_eq!(without_commands("::a::b\n  ::c\r::d e::f"), "\\::a::b\n  \\::c\r\\::d e::f");
    }

    #[test]
    fn a_secret_inside_a_longer_one_leaves_nothing_of_either() {
        assert_eq!(redacted("a secret-and-more", ["secret", "secret-and-more", "a"]), "a ***");
    }
}
