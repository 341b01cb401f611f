//! These tests get RFC 3161 timestamps from the fake authority, and verify whole and altered ones.

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::timestamp::timestamp_time;

const MANIFEST: &[u8] = b"the manifest\n";

fn openssl_verifies(instance: &Instance, bytes: &[u8], response: &[u8]) -> Result<(), String> {
    instance.state.write("data", bytes);
    instance.state.write("data.tsr", response);
    let line = "openssl ts -verify -data data -in data.tsr -CAfile tsa-root.pem -untrusted tsa.pem";
    instance.state.run(line)
}

#[tokio::test]
async fn openssl_agrees_on_a_good_timestamp_other_content_and_a_forged_signature() {
    let instance = Instance::start(&[]);
    let before = Timestamp::now() - SignedDuration::from_secs(1);
    let (response, roots) = (instance.stamp(MANIFEST).await, instance.roots());

    openssl_verifies(&instance, MANIFEST, &response).unwrap();
    let time = timestamp_time(MANIFEST, &response, &roots).unwrap();
    assert!((before..=Timestamp::now()).contains(&time), "{time}");

    assert!(openssl_verifies(&instance, b"amended", &response).is_err());
    assert_refused(timestamp_time(b"amended", &response, &roots), "for other content");

    let mut forged = response;
    *forged.last_mut().unwrap() ^= 1;
    assert!(openssl_verifies(&instance, MANIFEST, &forged).is_err());
    assert_refused(timestamp_time(MANIFEST, &forged, &roots), "no trusted authority signed");
}

#[tokio::test]
async fn no_bit_of_a_timestamp_can_change() {
    let instance = Instance::start(&[]);
    let (response, roots) = (instance.stamp(MANIFEST).await, instance.roots());
    let flips = |byte: u8| (0..8).map(|bit| byte ^ (1 << bit)).collect();
    let accepts = |bytes: &[u8]| timestamp_time(MANIFEST, bytes, &roots).is_ok();
    assert_eq!(unnoticed(&response, flips, accepts), [0; 0]);
}

#[tokio::test]
async fn only_a_whole_response_will_do() {
    let instance = Instance::start(&[]);
    let response = instance.stamp(MANIFEST).await;
    instance.state.write("whole", &response);
    instance.state.run("openssl ts -reply -in whole -token_out -out token").unwrap();
    let token = fs::read(instance.state.0.path().join("token")).unwrap();

    for bad in [&token[..], &[], &response[..response.len() - 1], &[&response[..], &[0]].concat()] {
        assert_refused(timestamp_time(MANIFEST, bad, &instance.roots()), "not a well-formed");
    }
}

#[tokio::test]
async fn an_authority_that_is_unknown_or_retired_is_refused_as_soon_as_it_answers() {
    let instance = Instance::start(&[]);
    let url = instance.get("timestamp_url");
    for roots in [Roots::embedded().unwrap(), no_roots()] {
        assert_refused(timestamp(MANIFEST, &url, &roots).await, "no trusted authority signed");
    }
    let retired = edited(&instance.state.read("trusted-root.json"), |root| {
        root["timestampAuthorities"][0]["validFor"] =
            json!({"start": "2020-01-01T00:00:00Z", "end": "2021-01-01T00:00:00Z"});
    });
    let outcome = timestamp(MANIFEST, &url, &Roots::parse(&retired).unwrap()).await;
    assert_refused(outcome, "outside the validity period");
}

#[tokio::test]
async fn a_lasting_outage_is_given_up_on() {
    let instance = Instance::start(&["--outages", "99"]);
    let (url, roots) = (instance.get("timestamp_url"), instance.roots());
    let (down, mute) =
        tokio::join!(timestamp(MANIFEST, &url, &roots), timestamp(MANIFEST, &DEAD_END, &roots));
    assert_refused(down, "HTTP 503");
    assert_eq!(instance.requests().len(), 4);
    assert_refused(mute, "no answer from the timestamp authority");
}

#[tokio::test]
async fn a_wrong_address_is_not_retried() {
    let instance = Instance::start(&[]);
    assert_refused(timestamp(MANIFEST, &instance.get("url"), &no_roots()).await, "HTTP 404");
    assert_eq!(instance.requests(), ["POST / 404"]);
    assert_refused(timestamp(MANIFEST, "not a URL", &no_roots()).await, "not an HTTP URL");
}
