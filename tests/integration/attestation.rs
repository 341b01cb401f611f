//! What is signed, and what `verify` and cosign make of it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::common::*;

const BUNDLE: &str = "out/attestation.sigstore.json";

pub fn statement(lab: &Lab, bundle: &str) -> Value {
    let payload = STANDARD.decode(lab.json(bundle)["dsseEnvelope"]["payload"].as_str().unwrap());
    let statement: Value = serde_json::from_slice(&payload.unwrap()).unwrap();
    assert_valid("predicate", &statement["predicate"]);
    statement
}

/// Whether cosign accepts the attestation in `out/` for a file.
pub fn cosign_accepts(lab: &Lab, file: &str) -> bool {
    let root = json!({"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"});
    lab.write("no-roots.json", &root.to_string());
    let kind = statement(lab, BUNDLE)["predicateType"].as_str().unwrap().to_owned();
    let words = format!(
        "verify-blob-attestation --bundle {BUNDLE} --key out/key.pub --trusted-root no-roots.json \
         --insecure-ignore-tlog --type {kind} {file}"
    );
    let output = lab.program("cosign").args(words.split(' ')).output();
    output.expect("this test needs cosign").status.success()
}

/// A failing round, a passing one and the final.
fn series() -> Lab {
    let lab = Lab::counter().switchable().ready();
    lab.quirk("no_limit");
    lab.blindgate(RUN).ends_in("FAIL");
    lab.blindgate(VERIFY).exits(1).says("well signed");
    lab.quirk("");
    lab.commit("Mend");
    lab.blindgate(RUN).ends_in("PASS");
    lab.blindgate(&format!("{VERIFY} --stage final")).exits(4).says("only for the stage system");
    lab.blindgate(FINAL).ends_in("PASS");
    lab
}

/// Signs another statement with the gate's own key, by openssl.
fn sign_anew(lab: &Lab, statement: &Value) {
    let (payload, kind) = (statement.to_string(), "application/vnd.in-toto+json");
    lab.write("message", &format!("DSSEv1 {} {kind} {} {payload}", kind.len(), payload.len()));
    let sign = "dgst -sha256 -sign verifier/state/key/signing-key.pem -out signature message";
    tool(lab.program("openssl").args(sign.split(' ')));
    let mut bundle = lab.json(BUNDLE);
    bundle["dsseEnvelope"]["payload"] = STANDARD.encode(payload).into();
    let signature = STANDARD.encode(std::fs::read(lab.path("signature")).unwrap());
    bundle["dsseEnvelope"]["signatures"][0]["sig"] = signature.into();
    lab.write(BUNDLE, &bundle.to_string());
}

#[test]
fn it_holds_for_one_signer_commit_and_evidence() {
    let lab = series();
    let [commit, parent, tree] =
        ["HEAD", "HEAD^", "HEAD^{tree}"].map(|it| lab.git(&format!("rev-parse {it}")));
    lab.blindgate(&format!("{VERIFY} --commit {commit} --tree {tree} --stage system")).exits(0);
    lab.blindgate(&format!("{VERIFY} --commit {parent}")).exits(4).says(&commit);
    lab.blindgate(&format!("{VERIFY} --commit {}", &commit[..10])).exits(2);
    lab.blindgate(&format!("verify {BUNDLE}")).exits(2).says("--key");
    assert!(cosign_accepts(&lab, "out/evidence.json") && !cosign_accepts(&lab, "out/junit.xml"));

    let good = lab.read(BUNDLE);
    for index in (0..good.len() - 1).step_by(good.len() / 25) {
        let mut changed = good.clone().into_bytes();
        changed[index] ^= 1;
        std::fs::write(lab.path(BUNDLE), changed).unwrap();
        lab.blindgate(VERIFY).exits(4);
    }
    lab.write(BUNDLE, &format!("{}{good}", good.replace("\"sig\":\"", "\"sig\":\"AAAA")));
    lab.blindgate(VERIFY).exits(0).says("bundle 1: ");
    lab.append("out/evidence.json", "\n");
    lab.blindgate(VERIFY).exits(4).says("bundle 2: it is for other evidence");

    tool(lab.program("cosign").env("COSIGN_PASSWORD", "sesame").arg("generate-key-pair"));
    let mut again = lab.command(&format!("{RUN} --key cosign.key"));
    lab.finish(again.env("COSIGN_PASSWORD", "wrong")).exits(2).says("cosign.key");
    lab.finish(again.env("COSIGN_PASSWORD", "sesame")).ends_in("PASS");
    lab.blindgate(&format!("verify {BUNDLE} --key cosign.pub --stage final")).exits(0);
    lab.write(BUNDLE, &good);
    lab.blindgate(&format!("verify {BUNDLE} --key cosign.pub")).exits(4);
}

#[test]
fn a_well_signed_statement_must_still_hold_together() {
    let lab = series();
    let good = statement(&lab, BUNDLE);
    sign_anew(&lab, &good);
    lab.blindgate(VERIFY).exits(0);
    fn rounds(statement: &mut Value) -> &mut Vec<Value> {
        statement["predicate"]["rounds"].as_array_mut().unwrap()
    }
    type Edit = fn(&mut Value);
    let edits: [(Edit, &str); 10] = [
        (|it| _ = rounds(it).remove(0), "broken at position 1"),
        (|it| _ = rounds(it).remove(1), "broken at position 2"),
        (|it| _ = rounds(it).pop(), "does not end where it should"),
        (|it| rounds(it).swap(0, 1), "broken at position 1"),
        (|it| rounds(it)[0]["result"]["verdict"] = json!("PASS"), "broken at position 2"),
        (|it| it["predicate"]["verdict"] = json!("FAIL"), "disagrees with the evidence"),
        (|it| it["predicate"]["commit"] = json!("0".repeat(40)), "disagrees with the evidence"),
        (|it| it["predicate"]["format"] = json!(2), "later release"),
        (|it| it["predicateType"] = json!("https://slsa.dev/provenance/v1"), "slsa.dev"),
        (|it| it["subject"][0]["digest"]["sha256"] = json!("0".repeat(64)), "other evidence"),
    ];
    for (edit, why) in edits {
        let mut statement = good.clone();
        edit(&mut statement);
        sign_anew(&lab, &statement);
        lab.blindgate(VERIFY).exits(4).says(why);
    }
}
