//! This module makes sure that a `CODEOWNERS` file gives the workflows, and itself, an owner who is no builder.

/// The places in which GitHub looks for that file, in its order.
pub const FILES: [&str; 3] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

/// Whether `text` surely gives `path` such an owner. The last rule that matches decides, so any later one
/// that might match counts against it.
fn owns(text: &str, path: &str, builders: &[String]) -> bool {
    let rules = text
        .lines()
        .rev()
        .map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    for mut words in rules {
        let Some(pattern) = words.next() else { continue };
        let is_a_builder = |owner: &str| {
            builders.iter().any(|it| owner.trim_start_matches('@').eq_ignore_ascii_case(it))
        };
        let fixed = pattern.split(['*', '?']).next().unwrap_or_default();
        if pattern == path {
            return words.clone().next().is_some() && !words.any(is_a_builder);
        } else if !pattern.starts_with('/') || path.starts_with(fixed) || fixed.starts_with(path) {
            return false;
        }
    }
    false
}

/// `text`, which is that of `file`, with the rules that it lacks for `owner`. `None` if it lacks none.
pub fn completed(file: &str, text: &str, owner: &str, builders: &[String]) -> Option<String> {
    let mut paths = vec!["/.github/".to_owned()];
    paths.extend((file != FILES[0]).then(|| format!("/{file}")));
    paths.retain(|path| !owns(text, path, builders));
    let rules: String = paths.iter().map(|path| format!("{path} @{owner}\n")).collect();
    let why = "# Whoever can change a workflow can read blindgate's verifier. Keep this last.";
    (!paths.is_empty())
        .then(|| format!("{}\n\n{why}\n{rules}", text.trim_end()).trim_start().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rule_that_nothing_overrides_counts() {
        let builders = ["agent".to_owned()];
        for (file, text, is_enough) in [
            (FILES[0], "* @all\r\n/.github/ @lead # why\r\n\r\n/docs/*.md @writer", true),
            (FILES[0], "* @acme/everyone", false),
            (FILES[0], "/.github/ @lead @Agent", false),
            (FILES[0], "/.github/ @lead\n*.yml @agent", false),
            (FILES[0], "/.github/ @lead\n/.github/workflows/", false),
            (FILES[1], "/.github/ @lead", false),
        ] {
            let more = completed(file, text, "owner", &builders);
            assert_eq!(more.is_none(), is_enough, "{text}");
            assert_eq!(completed(file, &more.unwrap_or(text.into()), "owner", &builders), None);
        }
    }
}
