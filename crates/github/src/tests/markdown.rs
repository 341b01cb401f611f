//! These tests check that untrusted text stays plain text in Markdown, and fits its limit.

use proptest::prelude::*;

use super::{hostile, seeded};
use crate::markdown::{block, fit, inline};

const UNSEEN: [char; 6] = ['\r', '\0', '\x1b', '\u{85}', '\u{200b}', '\u{202e}'];

#[test]
fn ordinary_words_stay_as_they_are() {
    let text = "Expected: a seat_id (1.5, \"held\") from POST /holds/{id}; it's well-formed, café.";
    assert_eq!(inline(text), text);
}

#[test]
fn a_word_that_github_would_act_on_becomes_code() {
    for (word, code) in [
        ("@owner", "&#64;<wbr>owner"),
        ("owner/app#1", "owner/app&#35;1"),
        ("GH-1", "GH-1"),
        ("deadbee", "deadbee"),
        (":tada:", "&#58;tada&#58;"),
        ("www.example.com", "www&#46;example.com"),
        ("http://a", "http&#58;//a"),
        ("![a](b)", "&#33;&#91;a&#93;(b)"),
        ("</code><img>", "&#60;/code&#62;&#60;img&#62;"),
        ("a|b", "a&#124;b"),
        ("_a_", "&#95;a&#95;"),
        ("a\u{202e}", "a&#92;u{202e}"),
    ] {
        assert_eq!(inline(&format!("see\n{word}")), format!("see <code>{code}</code>"));
    }
    assert_eq!(inline("1. a - b"), "<code>1.</code> a - b");
    assert_eq!(inline("---"), "<code>---</code>");
}

#[test]
fn a_fence_is_longer_than_any_inside_it_and_shorter_than_the_parser_counts() {
    assert_eq!(block("a\r\n```\n\tb\n"), "\n\n````text\na\n```\n\tb\n````\n");
    assert!(!block(&"`".repeat(300)).contains(&"`".repeat(18)));
}

#[test]
fn parts_go_from_the_end_and_are_counted() {
    let parts = ["aaaa", "bbbb", "cccc"].map(String::from);
    let within = |limit| fit("<", &parts, ">", limit, |count| format!("+{count}"));
    assert_eq!([14, 13, 11, 7].map(within), ["<aaaabbbbcccc>", "<aaaabbbb+1>", "<aaaa+2>", "<+3>"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn inline_text_has_no_markup_but_our_own(text in hostile()) {
        let shown = inline(&text);
        prop_assert!(!shown.contains(UNSEEN) && !shown.contains(['\n', '\t']));
        for word in shown.split(' ') {
            let code = word.strip_prefix("<code>").and_then(|rest| rest.strip_suffix("</code>"));
            let bare = code.map_or(word.to_owned(), |code| code.replace("<wbr>", "").replace("&#", ""));
            prop_assert!(!bare.contains(|c| "<>[]!*`~|\\$&#@".contains(c)), "{word}");
            prop_assert!(!bare.to_lowercase().contains("www.") && !bare.contains("://"), "{word}");
            let linked = word.contains("GH-1") || word.contains("deadbee");
            prop_assert!(code.is_some() || (!linked && word.matches(':').count() < 2), "{word}");
        }
    }

    #[test]
    fn only_its_last_line_closes_a_block(text in hostile()) {
        let shown = block(&text);
        let (fence, rest) = shown.trim().split_once("text\n").unwrap();
        prop_assert!(fence.len() >= 3 && fence.bytes().all(|byte| byte == b'`'));
        prop_assert_eq!(rest.find(fence), Some(rest.len() - fence.len()));
        prop_assert!(!shown.contains(UNSEEN) && !shown.contains("<!--"));
    }

    #[test]
    fn what_is_fitted_keeps_the_limit_and_as_many_whole_parts_as_it_can(
        head in hostile(),
        parts in prop::collection::vec(hostile(), 0..6),
        limit in 0..300_usize,
    ) {
        let note = |count| if count == 0 { String::new() } else { format!("{count} more") };
        let with = |kept: usize| format!("{head}{}{}.", parts[..kept].concat(), note(parts.len() - kept));
        let fitted = fit(&head, &parts, ".", limit, note);
        prop_assert!(fitted.len() <= limit);
        if let Some(best) = (0..=parts.len()).rev().map(with).find(|text| text.len() <= limit) {
            prop_assert_eq!(fitted, best);
        }
    }
}
