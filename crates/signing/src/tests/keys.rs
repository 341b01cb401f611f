//! These tests read keys, sign and verify with them, and compare the results with cosign's.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sigstore_verify::types::{DerPublicKey, SignatureContent, pae};

use super::*;

fn cosign_verifies(state: &ToolFolder, bundle: &str, public_pem: &str) -> Result<(), String> {
    state.write("bundle.json", bundle);
    state.write("key.pub", public_pem);
    state.write("empty-root.json", EMPTY_ROOT);
    state.run(&format!(
        "cosign verify-blob-attestation --bundle bundle.json --key key.pub \
         --trusted-root empty-root.json --insecure-ignore-tlog --type {PREDICATE_TYPE} artifact"
    ))
}

/// Signs with `cosign.key`, using only the services that `config` names.
fn cosign_signs(state: &ToolFolder, config: &str, root: &str) -> String {
    state.write("statement.json", statement("PASS"));
    state.write("config.json", config);
    state.write("root.json", root);
    state
        .run(&format!(
            "cosign attest-blob --yes --key cosign.key --statement statement.json \
         --type {PREDICATE_TYPE} --signing-config config.json --trusted-root root.json \
         --bundle theirs.json artifact"
        ))
        .unwrap();
    state.read("theirs.json")
}

#[tokio::test]
async fn a_key_bundle_is_one_line_and_opens_to_the_same_bytes() {
    let key = Key::generate().unwrap();
    let signatory = holder(&key);
    let spki = DerPublicKey::from_pem(&key.public_pem()).unwrap();
    let bundle = Signer::Key(key).sign(&statement("PASS")).await.unwrap();

    assert_eq!(bundle.find(char::is_whitespace), Some(bundle.len() - 1));
    assert!(bundle.ends_with('\n'));
    let opened = open(&bundle, &signatory, &Roots::embedded().unwrap()).unwrap();
    assert_eq!(opened.statement, statement("PASS"));
    assert_eq!(opened.signer, format!("key sha256:{:x}", Sha256::digest(spki.as_bytes())));
}

#[test]
fn cosign_agrees_on_a_good_bundle_a_changed_statement_and_another_key() {
    let (state, key, other) =
        (ToolFolder::new(), Key::generate().unwrap(), Key::generate().unwrap());
    let bundle = signed_by(&key, "FAIL");
    cosign_verifies(&state, &bundle, &key.public_pem()).unwrap();

    let improved = with_payload(&bundle, &statement("PASS"));
    assert!(cosign_verifies(&state, &improved, &key.public_pem()).is_err());
    assert_refused(open(&improved, &holder(&key), &no_roots()), "does not match the statement");

    assert!(cosign_verifies(&state, &bundle, &other.public_pem()).is_err());
    assert_refused(open(&bundle, &holder(&other), &no_roots()), "not signed by key sha256:");
}

#[test]
fn no_byte_of_a_key_bundle_can_change() {
    let key = Key::generate().unwrap();
    let (signatory, roots) = (holder(&key), no_roots());
    let bundle = json_line(&key.sign(b"{}").unwrap()).unwrap();
    let bytes = bundle.trim_end().as_bytes();
    let accepts = |bytes: &[u8]| opens(bytes, &signatory, &roots);

    assert_eq!(unnoticed(bytes, |_| (0..0x80).collect(), accepts), [0; 0]);
    for at in 0..bytes.len() {
        let (before, after) = bytes.split_at(at);
        assert!(!accepts(&[before, &after[1..]].concat()), "byte {at} was dropped");
        assert!(!accepts(&[before, b"=", after].concat()), "a byte was put in at {at}");
    }
}

#[test]
fn nothing_can_be_added_to_a_bundle_or_spelled_another_way() {
    let key = Key::generate().unwrap();
    let bundle = signed_by(&key, "PASS");
    let rewritten = |from: &str, to: &str| {
        assert!(bundle.contains(from));
        open(&bundle.replacen(from, to, 1), &holder(&key), &no_roots())
    };
    let media_type = r#""mediaType":"application/vnd.dev.sigstore.bundle.v0.3+json","#;

    assert_refused(rewritten("{", r#"{"note":"","#), "`.note`");
    assert_refused(rewritten(r#"{"sig""#, r#"{"x":1,"sig""#), "`.dsseEnvelope.signatures[0].x`");
    assert_refused(rewritten(r#"{"sig""#, r#"{"keyid":"boss","sig""#), "`keyid`");
    assert_refused(rewritten(r#"{"sig""#, r#"{"sig":"AAAA"},{"sig""#), "exactly one signature");
    assert_refused(rewritten("=", r"\u003d"), "needless escape");
    assert_refused(rewritten(".v0.3+json", "+json;version=0.3"), "`.mediaType`");
    assert_refused(rewritten(media_type, ""), "version 0.3");
    assert_refused(rewritten(media_type, &media_type.repeat(2)), "duplicate field");
    assert_refused(rewritten("}\n", r#","dsseEnvelope":{}}"#), "repeats a field");
    rewritten(r#"{"sig""#, "\r\n{ \"keyid\": \"\",\t\"sig\"").unwrap();
}

#[test]
fn a_true_signature_on_another_payload_type_is_refused() {
    let key = Key::generate().unwrap();
    let state = ToolFolder::new();
    state.write("key.pem", key.private_pem().unwrap());
    state.write("message", pae("text/plain", &statement("PASS")));
    state.run("openssl dgst -sha256 -sign key.pem -out signature message").unwrap();
    let signature = STANDARD.encode(fs::read(state.0.path().join("signature")).unwrap());
    let bundle = edited(&signed_by(&key, "PASS"), |bundle| {
        bundle["dsseEnvelope"]["payloadType"] = json!("text/plain");
        bundle["dsseEnvelope"]["signatures"][0]["sig"] = json!(signature);
    });
    assert_refused(open(&bundle, &holder(&key), &no_roots()), "no in-toto statement");
}

#[test]
fn cosigns_encrypted_keys_sign_bundles_that_cosign_accepts() {
    for password in ["pässword 1", ""] {
        let state = ToolFolder::new();
        state.run_with_password("cosign generate-key-pair", password).unwrap();
        let pem = state.read("cosign.key");
        let key = Key::parse(&pem, Some(password).filter(|text| !text.is_empty())).unwrap();

        assert_eq!(key.public_pem(), state.read("cosign.pub"));
        cosign_verifies(&state, &signed_by(&key, "PASS"), &state.read("cosign.pub")).unwrap();
        if password.is_empty() {
            assert_refused(Key::parse(&pem, Some("guess")), "the password does not open");
        } else {
            assert_refused(Key::parse(&pem, None), "give its password");
        }
    }
}

#[test]
fn cosigns_own_bundles_open_with_and_without_a_timestamp() {
    let instance = Instance::start(&[]);
    let state = &instance.state;
    state.run("cosign generate-key-pair").unwrap();
    let signatory = Signatory::Key { pem: state.read("cosign.pub") };

    let no_services = r#"{"mediaType":"application/vnd.dev.sigstore.signingconfig.v0.2+json"}"#;
    let bare = cosign_signs(state, no_services, EMPTY_ROOT);
    assert_eq!(open(&bare, &signatory, &no_roots()).unwrap().statement, statement("PASS"));

    let only_time =
        edited(&state.read("signing-config.json"), |config| config["caUrls"] = json!([]));
    let stamped = cosign_signs(state, &only_time, &state.read("trusted-root.json"));
    assert_eq!(open(&stamped, &signatory, &instance.roots()).unwrap().statement, statement("PASS"));
    assert_refused(open(&stamped, &signatory, &no_roots()), "timestamp");
}

#[tokio::test]
async fn a_timestamp_in_a_key_bundle_must_be_for_its_signature() {
    let (instance, key) = (Instance::start(&[]), Key::generate().unwrap());
    let bundle = key.sign(&statement("PASS")).unwrap();
    let SignatureContent::DsseEnvelope(envelope) = &bundle.content else { panic!("no envelope") };
    let open_with = |response: &[u8]| {
        let stamped = edited(&json_line(&bundle).unwrap(), |bundle| {
            bundle["verificationMaterial"]["timestampVerificationData"] = timestamps_of(response);
        });
        open(&stamped, &holder(&key), &instance.roots())
    };
    open_with(&instance.stamp(envelope.signature.sig.as_bytes()).await).unwrap();
    assert_refused(open_with(&instance.stamp(b"another signature").await), "hash mismatch");
}

#[test]
fn plain_keys_are_read_however_an_editor_left_them() {
    let state = ToolFolder::new();
    state.run("openssl ecparam -name prime256v1 -genkey -out sec1.pem").unwrap();
    state.run("openssl pkey -in sec1.pem -out pkcs8.pem").unwrap();
    state.run("openssl pkey -in sec1.pem -pubout -out public.pem").unwrap();
    let mangled = |name| format!("\u{feff}\r\n\r\n{}\r\n", state.read(name).replace('\n', "\r\n"));

    for name in ["sec1.pem", "pkcs8.pem"] {
        let key = Key::parse(&mangled(name), Some("not needed")).unwrap();
        assert_eq!(key.public_pem(), state.read("public.pem"));
        let again = Key::parse(&key.private_pem().unwrap(), None).unwrap();
        let signatory = Signatory::Key { pem: mangled("public.pem") };
        open(&signed_by(&again, "PASS"), &signatory, &no_roots()).unwrap();
    }
}

#[test]
fn what_is_not_a_usable_key_is_named_and_never_shown() {
    let (state, key) = (ToolFolder::new(), Key::generate().unwrap());
    let private = key.private_pem().unwrap();
    state.write("key.pem", &private);
    let made_by = |command: &str| {
        state.run(&format!("openssl {command} -out made.pem")).unwrap();
        state.read("made.pem")
    };
    let sealed = |nonce: &[u8]| {
        let file = json!({
            "kdf": {"name": "scrypt", "params": {"N": 32768, "r": 8, "p": 1}, "salt": ""},
            "cipher": {"name": "nacl/secretbox", "nonce": STANDARD.encode(nonce)},
            "ciphertext": "",
        });
        let label = "ENCRYPTED SIGSTORE PRIVATE KEY-----";
        format!("-----BEGIN {label}\n{}\n-----END {label}", STANDARD.encode(file.to_string()))
    };
    for (pem, words) in [
        (key.public_pem(), "is a public key"),
        (String::new(), "not a whole PEM private key"),
        (private[..100].to_owned(), "not a whole PEM private key"),
        (private.replacen('M', "?", 1), "damaged"),
        (sealed(b"short"), "damaged"),
        (made_by("ecparam -name secp384r1 -genkey"), "not a P-256 key"),
        (made_by("ecparam -name secp256k1 -genkey"), "not a P-256 key"),
        (made_by("genpkey -algorithm ed25519"), "not a P-256 key"),
        (made_by("pkey -in key.pem -aes256 -passout pass:word"), "OpenSSL's format"),
        (made_by("ec -in key.pem -aes256 -passout pass:word"), "OpenSSL's format"),
    ] {
        let outcome = Key::parse(&pem, None);
        assert!(pem.lines().all(|line| line.is_empty() || !format!("{outcome:?}").contains(line)));
        assert_refused(outcome, words);
    }

    let bundle = signed_by(&key, "PASS");
    let verify_with = |pem: &str| open(&bundle, &Signatory::Key { pem: pem.into() }, &no_roots());
    assert_refused(verify_with(&private), "is a private key");
    assert_refused(verify_with("ssh-ed25519 AAAA"), "not a PEM public key");
    assert_eq!(format!("{key:?}"), verify_with(&key.public_pem()).unwrap().signer);
}
