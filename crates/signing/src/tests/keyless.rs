//! These tests sign keyless against the fake Sigstore, and verify whole and altered bundles.

use sigstore_verify::trust_root::SigstoreInstance;
use sigstore_verify::types::SignatureBytes;

use super::*;

/// What cosign and gh say of `bundle`.
fn second_opinions(instance: &Instance, bundle: &str, identity: &str) -> [Result<(), String>; 2] {
    instance.state.write("bundle.json", bundle);
    let issuer = instance.get("issuer");
    [
        format!(
            "cosign verify-blob-attestation --bundle bundle.json --trusted-root trusted-root.json \
             --certificate-identity {identity} --certificate-oidc-issuer {issuer} \
             --type {PREDICATE_TYPE} --use-signed-timestamps --insecure-ignore-tlog \
             --insecure-ignore-sct artifact"
        ),
        format!(
            "gh attestation verify artifact --bundle bundle.json --repo acme/app \
             --custom-trusted-root trusted-root.json --cert-identity {identity} \
             --predicate-type {PREDICATE_TYPE} --deny-self-hosted-runners"
        ),
    ]
    .map(|line| instance.state.run(&line))
}

fn with_timestamps(bundle: &str, timestamps: Value) -> String {
    edited(bundle, |b| b["verificationMaterial"]["timestampVerificationData"] = timestamps)
}

#[tokio::test]
async fn cosign_and_gh_agree_on_a_good_bundle_and_on_bad_ones() {
    let instance = Instance::start(&[]);
    let (identity, roots) = (instance.get("identity"), instance.roots());
    let bundle = instance.sign("FAIL").await;
    assert_eq!(
        instance.requests(),
        ["GET /token 200", "POST /api/v2/signingCert 201", "POST /api/v1/timestamp 201"]
    );

    let opened = open(&bundle, &instance.workflow(Some("acme/app")), &roots).unwrap();
    assert_eq!((opened.statement, &opened.signer), (statement("FAIL"), &identity));
    assert_eq!(second_opinions(&instance, &bundle, &identity), [Ok(()), Ok(())]);

    let stranger = identity.replace("main", "builder");
    assert!(second_opinions(&instance, &bundle, &stranger).iter().all(Result::is_err));
    for (bad, words) in [
        (with_payload(&bundle, &statement("PASS")), "does not match the statement"),
        (with_timestamps(&bundle, json!({})), "timestamp"),
    ] {
        assert_refused(open(&bad, &instance.workflow(None), &roots), words);
        assert!(second_opinions(&instance, &bad, &identity).iter().all(Result::is_err));
    }
}

#[tokio::test]
async fn another_identity_issuer_or_kind_of_signer_is_refused() {
    let (instance, key) = (Instance::start(&[]), Key::generate().unwrap());
    let (identity, issuer) = (instance.get("identity"), instance.get("issuer"));
    let bundle = instance.sign("PASS").await;
    // The refusal must be that of the bundle's own instance, wherever it stands among the roots.
    let roots = Roots([Roots::embedded().unwrap().0, instance.roots().0].concat());
    let open_as = |identity: &str, issuer: &str| {
        let (identity, issuer) = (identity.into(), issuer.into());
        open(&bundle, &Signatory::Identity { identity, issuer, repository: None }, &roots)
    };

    open_as(&identity, &issuer).unwrap();
    assert_refused(open_as(&format!("{identity}2"), &issuer), "identity mismatch");
    assert_refused(open_as(&identity[..identity.len() - 1], &issuer), "identity mismatch");
    assert_refused(open_as("", &issuer), "identity mismatch");
    assert_refused(open_as(&identity, "https://example.com"), "issuer mismatch");
    assert_refused(open(&bundle, &holder(&key), &roots), "signed keyless");
    assert_refused(open(&signed_by(&key, "PASS"), &instance.workflow(None), &roots), "by a key");
}

#[tokio::test]
async fn a_reusable_workflow_vouches_only_for_the_repository_that_called_it() {
    let shared = "acme/app/.github/workflows/gate.yml@refs/heads/main";
    let instance = Instance::start(&["--repository", "other/fork", "--workflow", shared]);
    let bundle = instance.sign("PASS").await;
    let open_for = |name| open(&bundle, &instance.workflow(Some(name)), &instance.roots());

    for name in ["other/fork", "Other/Fork", "https://github.com/other/fork"] {
        open_for(name).unwrap();
    }
    for name in ["acme/app", "fork", "other/for", "", "https://example.com/other/fork"] {
        assert_refused(open_for(name), "signed for https://github.com/other/fork");
    }
}

#[tokio::test]
async fn the_certificate_and_the_timestamp_must_come_from_one_trusted_instance() {
    let (ours, theirs) = (Instance::start(&[]), Instance::start(&[]));
    let (bundle, workflow) = (ours.sign("PASS").await, ours.workflow(None));
    for roots in [theirs.roots(), Roots::embedded().unwrap(), no_roots()] {
        assert_refused(open(&bundle, &workflow, &roots), "does not vouch");
    }

    let parsed: Value = serde_json::from_str(&bundle).unwrap();
    let signature = parsed["dsseEnvelope"]["signatures"][0]["sig"].as_str().unwrap();
    let signature = SignatureBytes::from_base64(signature).unwrap();
    let stamped = |response: Vec<u8>| with_timestamps(&bundle, timestamps_of(&response));
    let both = Roots([ours.roots().0, theirs.roots().0].concat());

    open(&stamped(ours.stamp(signature.as_bytes()).await), &workflow, &both).unwrap();
    let foreign = stamped(theirs.stamp(signature.as_bytes()).await);
    assert_refused(open(&foreign, &workflow, &ours.roots()), "timestamp");
    assert_refused(open(&foreign, &workflow, &both), "does not vouch");
    assert_refused(open(&stamped(ours.stamp(b"other").await), &workflow, &both), "hash mismatch");
}

#[tokio::test]
async fn a_root_with_logs_demands_them_whatever_the_bundle_lacks() {
    let instance = Instance::start(&[]);
    let bundle = instance.sign("PASS").await;
    let public: Value =
        serde_json::from_str(SigstoreInstance::PublicGood.embedded_trusted_root_json()).unwrap();

    for (logs, words) in [("tlogs", "inclusion proof"), ("ctlogs", "signed certificate timestamp")]
    {
        let root = instance.state.read("trusted-root.json");
        let roots = Roots::parse(&edited(&root, |root| root[logs] = public[logs].clone())).unwrap();
        assert_refused(open(&bundle, &instance.workflow(None), &roots), words);
    }
}

#[tokio::test]
async fn a_made_up_log_entry_is_refused_even_where_none_is_demanded() {
    let (instance, key) = (Instance::start(&[]), Key::generate().unwrap());
    let entry = json!({
        "logIndex": "1",
        "logId": {"keyId": "AAAA"},
        "kindVersion": {"kind": "dsse", "version": "0.0.1"},
        "canonicalizedBody": "e30=",
    });
    for (bundle, signatory) in [
        (instance.sign("PASS").await, instance.workflow(None)),
        (signed_by(&key, "PASS"), holder(&key)),
    ] {
        let logged = edited(&bundle, |b| b["verificationMaterial"]["tlogEntries"] = json!([entry]));
        assert_refused(open(&logged, &signatory, &instance.roots()), "inclusion proof");
    }
}

#[tokio::test]
async fn no_byte_of_a_keyless_bundle_can_change() {
    let instance = Instance::start(&[]);
    let (workflow, roots) = (instance.workflow(None), instance.roots());
    let bundle = instance.sign("PASS").await;
    let accepts = |bytes: &[u8]| opens(bytes, &workflow, &roots);
    assert_eq!(unnoticed(bundle.trim_end().as_bytes(), |byte| vec![byte ^ 1], accepts), [0; 0]);
}

#[tokio::test]
async fn a_brief_outage_of_each_service_is_waited_out() {
    let instance = Instance::start(&["--outages", "1"]);
    let bundle = instance.sign("PASS").await;
    open(&bundle, &instance.workflow(None), &instance.roots()).unwrap();
    assert_eq!(instance.requests().iter().filter(|line| line.ends_with("503")).count(), 3);
}

#[tokio::test]
async fn a_refusal_is_not_retried_and_shows_no_token() {
    let (ours, theirs) = (Instance::start(&[]), Instance::start(&[]));
    let sign_with = async |source| ours.services().sign(&statement("PASS"), &source).await;

    let outcome = sign_with(TokenSource { bearer: "hunter2".into(), ..ours.token_source() }).await;
    assert!(!format!("{outcome:?}").contains("hunter2"));
    assert_refused(outcome, "(HTTP 401 Unauthorized); give the job the permission");

    assert_refused(sign_with(theirs.token_source()).await, ": [token] was not issued here");
    assert_eq!(ours.requests(), ["GET /token 401", "POST /api/v2/signingCert 401"]);
}

#[test]
fn both_variables_of_an_actions_job_are_needed() {
    let without = |missing: &str, value: Option<&str>| {
        let variable = |name: &str| if name == missing { value } else { Some("set") };
        TokenSource::from_variables(|name| variable(name).map(Into::into)).map(|source| source.url)
    };
    assert_eq!(without("ANOTHER", None).unwrap(), "set");
    for name in ["ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"] {
        assert_refused(without(name, None), name);
        assert_refused(without(name, Some("")), "id-token: write");
    }
}
