//! `freeze`, `publish`, and drift from what they fixed.

use crate::common::*;

const MANIFEST: &str = "verifier/preregistration/manifest.json";

#[test]
fn a_run_needs_a_freeze_a_commit_and_the_contract() {
    let lab = Lab::counter();
    lab.blindgate(QUALIFY).exits(0);
    lab.blindgate(RUN).exits(4).says("blindgate freeze --verifier verifier");
    lab.blindgate(FREEZE).exits(0).says("without a timestamp");
    assert_eq!(lab.json(MANIFEST)["timestamp"], "none");
    lab.blindgate(RUN).exits(4).says("no git repository");
    lab.commit("Build");
    lab.blindgate(RUN).exits(4).says("public-spec/claims.yaml is missing");
    lab.blindgate(PUBLISH).exits(0);
    lab.commit("Add the contract");
    lab.append("app/app.py", "# not committed\n");
    lab.blindgate(RUN).exits(4).says("app.py");
    lab.git("restore app.py");
    lab.write("app/app.py", &lab.read("app/app.py").replace('\n', "\r\n"));
    lab.blindgate(RUN).ends_in("PASS");
    assert_eq!(lab.rounds("").len(), 1);
}

#[test]
fn drift_is_refused_and_only_public_files_are_named() {
    let lab = Lab::counter().rules("").ready();
    let cases = [
        (CLAIMS, "public/claims.yaml has changed"),
        (MODEL, "a hidden file has changed"),
        ("verifier/hidden/seeds/final.txt", "a hidden file has changed"),
        ("verifier/preregistration/stopping-rules.yaml", "the stopping rules have changed"),
    ];
    for (file, words) in cases {
        let before = lab.read(file);
        lab.append(file, "# changed\n");
        lab.blindgate(RUN).exits(4).says(words).never_shows("model.star").never_shows("final.txt");
        lab.blindgate(PUBLISH).exits(4);
        lab.write(file, &before);
    }
    lab.append("app/public-spec/claims.yaml", "\n");
    lab.write("app/public-spec/more\n::error::.md", "");
    std::fs::remove_file(lab.path("app/public-spec/openapi.yaml")).unwrap();
    let original = lab.path("verifier/public/openapi.yaml");
    std::os::unix::fs::symlink(&original, lab.path("app/public-spec/openapi.yaml")).unwrap();
    lab.commit("Edit the contract");
    let run = lab.blindgate(RUN).exits(4).says("public-spec/claims.yaml has changed");
    run.says("openapi.yaml has changed").says("more\\n::error::.md is not in the manifest");

    lab.blindgate(PUBLISH).exits(0);
    assert!(original.is_file());
    lab.commit("Restore the contract");
    lab.blindgate(RUN).ends_in("PASS");
    lab.replace(MANIFEST, "\"rounds\": 12", "\"rounds\": 99");
    lab.blindgate(RUN).exits(4).says("manifest.json is missing or has been altered");
}

#[test]
fn a_change_is_an_amendment_with_a_reason_and_the_old_manifest_stays() {
    let lab = Lab::counter();
    lab.blindgate(FREEZE).exits(0);
    let first = lab.read(MANIFEST);
    lab.blindgate(FREEZE).exits(0).says("Nothing has changed");
    lab.append(MODEL, "# changed\n");
    lab.blindgate(FREEZE).exits(2).says("--reason");
    std::fs::remove_file(lab.path(MANIFEST)).unwrap();
    lab.blindgate(FREEZE).exits(2).says("--reason");
    lab.blindgate(&format!("{FREEZE} --reason typo")).exits(0).says("manifest 2");
    assert_eq!(lab.read("verifier/preregistration/manifests/1.json"), first);
    assert_eq!(lab.json(MANIFEST)["reason"], "typo");
    assert!(lab.seeds("final").iter().all(|seed| !lab.read(MANIFEST).contains(seed)));
    lab.append("verifier/preregistration/manifests/1.json", "\n");
    lab.blindgate(PUBLISH).exits(4).says("1.json is missing or has been altered");
}

#[test]
fn the_manifest_gets_a_timestamp_that_openssl_accepts() {
    let lab = Lab::counter();
    let authority = Fake::start(&lab, "sigstore");
    let freeze =
        format!("freeze --verifier verifier --timestamp-url {}", authority.fact("timestamp_url"));
    lab.blindgate(&freeze).exits(3).says("Nothing was frozen");
    assert!(!lab.path(MANIFEST).exists());
    lab.blindgate(&format!("{freeze} --trusted-root sigstore/trusted-root.json")).exits(0);

    let root = lab.json("sigstore/trusted-root.json");
    let chain =
        items(&root["timestampAuthorities"][0]["certChain"]["certificates"]).iter().map(|it| {
            format!(
                "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
                it["rawBytes"].as_str().unwrap()
            )
        });
    lab.write("chain.pem", &chain.collect::<String>());
    let answer = "verifier/preregistration/manifests/1.tsr";
    let verify = ["ts", "-verify", "-data", MANIFEST, "-in", answer, "-CAfile", "chain.pem"];
    assert!(
        tool(lab.program("openssl").args(verify).args(["-untrusted", "chain.pem"])).contains("OK")
    );
    lab.blindgate(PUBLISH).exits(0);
    lab.write(answer, "another");
    lab.blindgate(PUBLISH).exits(4).says("1.tsr");
}

#[test]
fn a_link_to_a_hidden_file_is_not_published() {
    let lab = Lab::counter();
    std::os::unix::fs::symlink("../hidden/model.star", lab.path("verifier/public/notes.md"))
        .unwrap();
    lab.blindgate(PUBLISH).exits(2).says("link to a hidden file");
    assert!(!lab.path("app/public-spec").exists());
}
