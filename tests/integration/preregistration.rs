//! `freeze`, `publish`, and drift from what they fixed.

use crate::common::*;

const MANIFEST: &str = "verifier/preregistration/manifest.json";

#[test]
fn a_run_needs_a_freeze_a_commit_and_the_contract() {
    let sandbox = Sandbox::counter();
    sandbox.blindgate(QUALIFY).exits(0);
    sandbox.blindgate(RUN).exits(4).says("blindgate freeze --verifier verifier");
    sandbox.blindgate(FREEZE).exits(0).says("without a timestamp");
    assert_eq!(sandbox.json(MANIFEST)["timestamp"], "none");
    sandbox.blindgate(RUN).exits(4).says("no git repository");
    sandbox.commit("Build");
    sandbox.blindgate(RUN).exits(4).says("public-spec/claims.yaml is missing");
    sandbox.blindgate(PUBLISH).exits(0);
    sandbox.commit("Add the contract");
    sandbox.append("app/app.py", "# not committed\n");
    sandbox.blindgate(RUN).exits(4).says("app.py");
    sandbox.git("restore app.py");
    sandbox.write("app/app.py", &sandbox.read("app/app.py").replace('\n', "\r\n"));
    sandbox.blindgate(RUN).ends_in("PASS");
    assert_eq!(sandbox.rounds("").len(), 1);
}

#[test]
fn drift_is_refused_and_only_public_files_are_named() {
    let sandbox = Sandbox::counter().rules("").ready();
    let cases = [
        (CLAIMS, "public/claims.yaml has changed"),
        (MODEL, "a hidden file has changed"),
        ("verifier/hidden/seeds/final.txt", "a hidden file has changed"),
        ("verifier/preregistration/stopping-rules.yaml", "the stopping rules have changed"),
    ];
    for (file, words) in cases {
        let before = sandbox.read(file);
        sandbox.append(file, "# changed\n");
        sandbox
            .blindgate(RUN)
            .exits(4)
            .says(words)
            .never_shows("model.star")
            .never_shows("final.txt");
        sandbox.blindgate(PUBLISH).exits(4);
        sandbox.write(file, &before);
    }
    sandbox.append("app/public-spec/claims.yaml", "\n");
    sandbox.write("app/public-spec/more\n::error::.md", "");
    std::fs::remove_file(sandbox.path("app/public-spec/openapi.yaml")).unwrap();
    let original = sandbox.path("verifier/public/openapi.yaml");
    std::os::unix::fs::symlink(&original, sandbox.path("app/public-spec/openapi.yaml")).unwrap();
    sandbox.commit("Edit the contract");
    let run = sandbox.blindgate(RUN).exits(4).says("public-spec/claims.yaml has changed");
    run.says("openapi.yaml has changed").says("more\\n::error::.md is not in the manifest");

    sandbox.blindgate(PUBLISH).exits(0);
    assert!(original.is_file());
    std::fs::remove_file(sandbox.path("app/public-spec/more\n::error::.md")).unwrap();
    sandbox.commit("Restore the contract");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.replace(MANIFEST, "\"rounds\": 12", "\"rounds\": 99");
    sandbox.blindgate(RUN).exits(4).says("manifest.json is missing or has been altered");
}

#[test]
fn a_change_is_an_amendment_with_a_reason_and_the_old_manifest_stays() {
    let sandbox = Sandbox::counter();
    sandbox.blindgate(FREEZE).exits(0);
    let first = sandbox.read(MANIFEST);
    sandbox.blindgate(FREEZE).exits(0).says("Nothing has changed");
    sandbox.append(MODEL, "# changed\n");
    sandbox.blindgate(FREEZE).exits(2).says("--reason");
    std::fs::remove_file(sandbox.path(MANIFEST)).unwrap();
    sandbox.blindgate(FREEZE).exits(2).says("--reason");
    sandbox.blindgate(&format!("{FREEZE} --reason typo")).exits(0).says("manifest 2");
    assert_eq!(sandbox.read("verifier/preregistration/manifests/1.json"), first);
    assert_eq!(sandbox.json(MANIFEST)["reason"], "typo");
    assert!(sandbox.seeds("final").iter().all(|seed| !sandbox.read(MANIFEST).contains(seed)));
    sandbox.append("verifier/preregistration/manifests/1.json", "\n");
    sandbox.blindgate(PUBLISH).exits(4).says("1.json is missing or has been altered");
}

#[test]
fn the_manifest_gets_a_timestamp_that_openssl_accepts() {
    let sandbox = Sandbox::counter();
    let authority = Fake::start(&sandbox, "sigstore");
    let freeze =
        format!("freeze --verifier verifier --timestamp-url {}", authority.fact("timestamp_url"));
    sandbox.blindgate(&freeze).exits(3).says("Nothing was frozen");
    assert!(!sandbox.path(MANIFEST).exists());
    sandbox.blindgate(&format!("{freeze} --trusted-root sigstore/trusted-root.json")).exits(0);

    let root = sandbox.json("sigstore/trusted-root.json");
    let chain =
        items(&root["timestampAuthorities"][0]["certChain"]["certificates"]).iter().map(|it| {
            format!(
                "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
                it["rawBytes"].as_str().unwrap()
            )
        });
    sandbox.write("chain.pem", &chain.collect::<String>());
    let answer = "verifier/preregistration/manifests/1.tsr";
    let verify = ["ts", "-verify", "-data", MANIFEST, "-in", answer, "-CAfile", "chain.pem"];
    assert!(
        tool(sandbox.program("openssl").args(verify).args(["-untrusted", "chain.pem"]))
            .contains("OK")
    );
    sandbox.blindgate(PUBLISH).exits(0);
    sandbox.write(answer, "another");
    sandbox.blindgate(PUBLISH).exits(4).says("1.tsr");
}

#[test]
fn a_link_to_a_hidden_file_is_not_published() {
    let sandbox = Sandbox::counter();
    std::os::unix::fs::symlink("../hidden/model.star", sandbox.path("verifier/public/notes.md"))
        .unwrap();
    sandbox.blindgate(PUBLISH).exits(2).says("link to a hidden file");
    assert!(!sandbox.path("app/public-spec").exists());
}
