//! These tests check which Sigstore services are chosen. None of them is contacted.

use sigstore_verify::trust_root::SigstoreInstance;

use super::*;

fn urls(Services(services): &Services) -> Vec<&str> {
    [Some(services.fulcio_url()), services.rekor_url(), services.tsa_url()]
        .into_iter()
        .flatten()
        .collect()
}

fn config(fulcio: &str, rekor: Option<&str>) -> String {
    let endpoint = |url| json!({"url": url, "majorApiVersion": 1, "validFor": {"start": "2020-01-01T00:00:00Z"}});
    json!({
        "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
        "caUrls": [endpoint(fulcio)],
        "rekorTlogUrls": Vec::from_iter(rekor.map(endpoint)),
        "rekorTlogConfig": {},
        "tsaUrls": [endpoint("https://time.example")],
    })
    .to_string()
}

#[test]
fn only_a_public_repository_on_github_com_gets_the_public_instance() {
    assert_eq!(
        urls(&Services::github(true, "https://github.com").unwrap()),
        ["https://fulcio.sigstore.dev", "https://rekor.sigstore.dev", TIMESTAMP_URL]
    );
    assert_eq!(
        urls(&Services::github(false, "https://GitHub.com/").unwrap()),
        ["https://fulcio.githubapp.com", "https://timestamp.githubapp.com/api/v1/timestamp"]
    );
    for public in [true, false] {
        assert_eq!(
            urls(&Services::github(public, "https://acme.ghe.com").unwrap()),
            ["https://fulcio.acme.ghe.com", "https://timestamp.acme.ghe.com/api/v1/timestamp"]
        );
        for server in ["https://git.example", "https://github.com.example", "https://xghe.com", ""]
        {
            assert_refused(Services::github(public, server), "runs no Sigstore instance");
        }
    }
}

#[test]
fn a_config_cannot_send_a_private_repository_to_a_public_log() {
    for json in [
        SigstoreInstance::PublicGood.embedded_signing_config_json().to_owned(),
        SigstoreInstance::Staging.embedded_signing_config_json().to_owned(),
        config("https://fulcio.sigstore.dev", None),
        config("https://ca.example", Some("https://log2025-1.rekor.sigstore.dev")),
        config("https://ca.example", Some("https://me@REKOR.sigstore.dev.:443/")),
    ] {
        assert_refused(Services::from_config(&json, false), "would publish the name");
        Services::from_config(&json, true).unwrap();
    }
}

#[test]
fn a_private_repository_may_use_its_own_instance_with_or_without_a_log() {
    let logged = config("https://ca.example", Some("https://sigstore.dev.example"));
    assert_eq!(
        urls(&Services::from_config(&logged, false).unwrap()),
        ["https://ca.example", "https://sigstore.dev.example", "https://time.example"]
    );
    assert_eq!(
        urls(&Services::from_config(&config("http://[::1]:5555", None), false).unwrap()),
        ["http://[::1]:5555", "https://time.example"]
    );
}

#[test]
fn a_config_that_is_unusable_or_would_send_a_token_in_the_clear_is_refused() {
    assert_refused(Services::from_config(&config("http://ca.example", None), true), "https");
    let timeless = edited(&config("https://ca.example", None), |c| c["tsaUrls"] = json!([]));
    for json in ["", EMPTY_ROOT, &timeless] {
        assert_refused(Services::from_config(json, true), "signing config cannot be used");
    }
}
