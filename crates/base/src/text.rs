//! Makes text from an app, a pull request or a file safe to show, and words a few common phrases.

use itertools::Itertools;

/// At most `limit` characters of `text` on one line, with nothing that a terminal would obey.
pub fn clip(text: &str, limit: usize) -> String {
    let mut clipped = String::new();
    let mut length = 0;
    for character in text.chars() {
        let steers = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        let shown = match character.is_control() || steers {
            true => character.escape_default().to_string(),
            false => character.to_string(),
        };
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

/// Another program's output, set off so that no line of it can pass for ours or for a command.
pub fn quoted(output: &str) -> String {
    output.lines().map(|line| format!("  │ {}", clip(line, 240))).join("\n")
}

/// A remedy for a name that is not among `known`: the nearest one, or else a short list.
pub fn suggest<T: AsRef<str>>(name: &str, known: impl IntoIterator<Item = T>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "remove it".to_owned(),
        Some(best) if likeness(best) > 0.85 => format!("did you mean `{best}`?"),
        Some(_) => format!("use one of: {}", clip(&known.join(", "), 400)),
    }
}

/// A count with its noun, as in "1 card" and "2 cards".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipped_text_is_short_and_inert() {
        assert_eq!(clip("a\x1b[2J\n::error::b", 40), "a\\u{1b}[2J\\n::error::b");
        assert_eq!(clip("ééééé", 3), "ééé…");
    }

    #[test]
    fn a_near_name_is_suggested_and_a_far_one_gets_the_list() {
        assert_eq!(suggest("Severty", ["id", "severity"]), "did you mean `severity`?");
        assert_eq!(suggest("zzz", ["id", "severity"]), "use one of: id, severity");
    }
}
