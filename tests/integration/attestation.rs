//! What is signed, and what `verify` and cosign make of it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::common::*;

const BUNDLE: &str = "out/attestation.sigstore.json";

pub fn statement(sandbox: &Sandbox, bundle: &str) -> Value {
    let payload =
        STANDARD.decode(sandbox.json(bundle)["dsseEnvelope"]["payload"].as_str().unwrap());
    let statement: Value = serde_json::from_slice(&payload.unwrap()).unwrap();
    assert_valid("predicate", &statement["predicate"]);
    statement
}

/// Whether cosign accepts the attestation in `out/` for a file.
pub fn cosign_accepts(sandbox: &Sandbox, file: &str) -> bool {
    let root = json!({"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"});
    sandbox.write("no-roots.json", &root.to_string());
    let kind = statement(sandbox, BUNDLE)["predicateType"].as_str().unwrap().to_owned();
    let words = format!(
        "verify-blob-attestation --bundle {BUNDLE} --key out/key.pub --trusted-root no-roots.json \
         --insecure-ignore-tlog --type {kind} {file}"
    );
    let output = sandbox.program("cosign").args(words.split(' ')).output();
    output.expect("this test needs cosign").status.success()
}

/// A failing round, a passing one and the final.
fn series() -> Sandbox {
    let sandbox = Sandbox::counter().switchable().ready();
    sandbox.quirk("no_limit");
    sandbox.blindgate(RUN).ends_in("FAIL");
    sandbox.blindgate(VERIFY).exits(1).says("well signed");
    sandbox.quirk("");
    sandbox.commit("Mend");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.blindgate(&format!("{VERIFY} --stage system")).exits(0);
    sandbox.blindgate(VERIFY).exits(4).says("only for the stage system");
    sandbox.blindgate(FINAL).ends_in("PASS");
    sandbox
}

/// Signs another statement with the gate's own key, by openssl.
fn sign_anew(sandbox: &Sandbox, statement: &Value) {
    let (payload, kind) = (statement.to_string(), "application/vnd.in-toto+json");
    sandbox.write("message", &format!("DSSEv1 {} {kind} {} {payload}", kind.len(), payload.len()));
    let sign = "dgst -sha256 -sign verifier/state/key/signing-key.pem -out signature message";
    tool(sandbox.program("openssl").args(sign.split(' ')));
    let mut bundle = sandbox.json(BUNDLE);
    bundle["dsseEnvelope"]["payload"] = STANDARD.encode(payload).into();
    let signature = STANDARD.encode(std::fs::read(sandbox.path("signature")).unwrap());
    bundle["dsseEnvelope"]["signatures"][0]["sig"] = signature.into();
    sandbox.write(BUNDLE, &bundle.to_string());
}

#[test]
fn it_holds_for_one_signer_commit_and_evidence() {
    let sandbox = series();
    let [commit, parent, tree] =
        ["HEAD", "HEAD^", "HEAD^{tree}"].map(|it| sandbox.git(&format!("rev-parse {it}")));
    sandbox.blindgate(&format!("{VERIFY} --commit {commit} --tree {tree} --stage system")).exits(0);
    sandbox.blindgate(&format!("{VERIFY} --commit {parent}")).exits(4).says(&commit);
    sandbox.blindgate(&format!("{VERIFY} --commit {}", &commit[..10])).exits(2);
    sandbox.blindgate(&format!("verify {BUNDLE}")).exits(2).says("--key");
    sandbox.blindgate(&format!("{VERIFY} --app app")).exits(0);
    sandbox.git("switch --quiet main");
    sandbox.blindgate(&format!("{VERIFY} --app app")).exits(4).says(&commit);
    sandbox.git("switch --quiet feature");
    assert_eq!(statement(&sandbox, BUNDLE)["predicate"]["blind"], false);
    assert!(
        cosign_accepts(&sandbox, "out/evidence.json") && !cosign_accepts(&sandbox, "out/junit.xml")
    );

    let good = sandbox.read(BUNDLE);
    for index in (0..good.len() - 1).step_by(good.len() / 25) {
        let mut changed = good.clone().into_bytes();
        changed[index] ^= 1;
        std::fs::write(sandbox.path(BUNDLE), changed).unwrap();
        sandbox.blindgate(VERIFY).exits(4);
    }
    sandbox.write(BUNDLE, &format!("{}{good}", good.replace("\"sig\":\"", "\"sig\":\"AAAA")));
    sandbox.blindgate(VERIFY).exits(0).says("bundle 1: ");
    sandbox.append("out/evidence.json", "\n");
    sandbox.blindgate(VERIFY).exits(4).says("bundle 2: it is for other evidence");

    tool(sandbox.program("cosign").env("COSIGN_PASSWORD", "sesame").arg("generate-key-pair"));
    let mut again = sandbox.command(&format!("{RUN} --key cosign.key"));
    sandbox.finish(again.env("COSIGN_PASSWORD", "wrong")).exits(2).says("cosign.key");
    sandbox.finish(again.env("COSIGN_PASSWORD", "sesame")).ends_in("PASS");
    sandbox.blindgate(&format!("verify {BUNDLE} --key cosign.pub --stage final")).exits(0);
    sandbox.write(BUNDLE, &good);
    sandbox.blindgate(&format!("verify {BUNDLE} --key cosign.pub")).exits(4);
}

#[test]
fn a_well_signed_statement_must_still_hold_together() {
    let sandbox = series();
    let good = statement(&sandbox, BUNDLE);
    sign_anew(&sandbox, &good);
    sandbox.blindgate(VERIFY).exits(0);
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
        sign_anew(&sandbox, &statement);
        sandbox.blindgate(VERIFY).exits(4).says(why);
    }
}

/// Of the README's other commands, `scripts/test` is what runs this, and `scripts/check-install` tries the install.
#[test]
fn the_readmes_demo_plays_a_series_from_a_failure_to_a_signed_final() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let blocks = readme.split("```sh\n").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    let commands: Vec<_> = blocks.collect();
    assert_eq!(commands[1..], ["cargo install --locked --path .", "scripts/test"]);
    let (sandbox, demo) = (Sandbox::counter(), commands[0].strip_prefix("cargo run --locked -- "));
    let demo = sandbox.blindgate(&format!("{} --example directory --out out", demo.unwrap()));
    assert_eq!(demo.exits(0).evidence()["stage"], "final");
    sandbox.blindgate(VERIFY).exits(0).says("3 executions, of which 1 failed");
    assert!(cosign_accepts(&sandbox, "out/evidence.json"));
}

#[test]
fn the_owner_can_hand_out_the_public_key_before_any_run() {
    let sandbox = Sandbox::counter().ready();
    sandbox.blindgate("key --verifier typo").exits(2);
    sandbox.write("owner.pub", &sandbox.blindgate("key --verifier verifier").exits(0).stdout);
    sandbox.commit("Build");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.blindgate(&format!("verify {BUNDLE} --key owner.pub --stage system")).exits(0);
}
