//! These tests cover files that hold several bundles, or several trusted roots.

use super::*;

#[test]
fn each_bundle_of_a_file_is_judged_on_its_own() {
    let (key, other) = (Key::generate().unwrap(), Key::generate().unwrap());
    let file: String = (0..16)
        .map(|index| signed_by(if index == 11 { &other } else { &key }, &index.to_string()))
        .collect();

    let bundles = split(&file.replace('\n', "\r\n\r\n")).unwrap();
    let statements: Vec<_> = (bundles.iter())
        .map(|bundle| open(bundle, &holder(&key), &no_roots()).ok().map(|opened| opened.statement))
        .collect();
    let expected: Vec<_> =
        (0..16).map(|index| (index != 11).then(|| statement(&index.to_string()))).collect();
    assert_eq!(statements, expected);
    assert_refused(open(&file, &holder(&key), &no_roots()), "not a Sigstore bundle");
}

#[test]
fn a_pretty_printed_bundle_is_one_bundle() {
    let key = Key::generate().unwrap();
    let value: Value = serde_json::from_str(&signed_by(&key, "PASS")).unwrap();
    let pretty = format!("{value:#}");
    assert_eq!(split(&format!("\n{pretty}\n")).unwrap(), [pretty.as_str()]);
    open(&pretty, &holder(&key), &no_roots()).unwrap();
}

#[test]
fn a_broken_file_says_which_bundle_is_broken() {
    assert_refused(split(" \n"), "holds no bundle");
    assert_refused(split("[{}]"), "bundle 1 of the file is not a JSON object");
    assert_refused(split("{}\n{}\n{\"a\":"), "bundle 3 of the file is not JSON");
    assert_refused(split("{}x"), "bundle 2 of the file is not JSON");
}

#[test]
fn a_file_may_hold_several_roots_but_nothing_else() {
    assert_eq!(
        Roots::parse(&format!("\u{feff}{EMPTY_ROOT}\r\n{EMPTY_ROOT}\n")).unwrap().0.len(),
        2
    );
    let config = r#"{"mediaType":"application/vnd.dev.sigstore.signingconfig.v0.2+json"}"#;
    for json in ["", "{}", "root", config] {
        assert_refused(Roots::parse(json), "trusted root cannot be used");
    }
}

#[test]
fn the_embedded_roots_are_one_with_logs_and_one_without() {
    let Roots(roots) = Roots::embedded().unwrap();
    let logs = roots.iter().map(|root| (!root.tlogs.is_empty(), !root.ctlogs.is_empty()));
    assert_eq!(Vec::from_iter(logs), [(true, true), (false, false)]);
    assert!(roots[0].timestamp_authorities.iter().any(|a| a.uri.as_deref() == Some(TIMESTAMP_URL)));
}

#[test]
fn a_logged_bundle_may_have_the_escapes_of_other_clients() {
    let hash = format!("{}=", "A".repeat(43));
    let logged = edited(&signed_by(&Key::generate().unwrap(), "PASS"), |bundle| {
        bundle["verificationMaterial"]["tlogEntries"] = json!([{
            "logId": {"keyId": hash},
            "kindVersion": {"kind": "dsse", "version": "0.0.1"},
            "inclusionProof": {
                "rootHash": hash,
                "treeSize": "1",
                "checkpoint": {"envelope": format!("log\n1\n{hash}\n\n\u{2014} log {hash}\n")},
            },
            "canonicalizedBody": "e30=",
        }]);
    });
    let escaped = logged.replace('\u{2014}', r"\u2014").replace('=', r"\u003d");
    assert_eq!(spelling::parse(&escaped).unwrap(), spelling::parse(&logged).unwrap());
}
