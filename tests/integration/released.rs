//! What a release stored still opens, and the commands that it documented still work on it.

use blindgate_contract::evidence::Evidence;

use crate::common::*;

/// Runs `check` on a copy of each release's folder in `tests/released/`.
fn for_each_release(check: impl Fn(&Sandbox)) {
    let entries = std::fs::read_dir(repository().join("tests/released")).unwrap();
    let folders: Vec<_> = entries.map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        check(&Sandbox::released(&folder));
    }
}

#[test]
fn the_verifier_and_its_ledger_open_whole() {
    for_each_release(|sandbox| {
        sandbox.blindgate("check --verifier verifier").exits(0);
        sandbox.blindgate(&format!("{LOG} --check")).exits(0);
        let rounds = sandbox.rounds("feature");
        let verdicts: Vec<_> = rounds.iter().map(|it| &it["result"]["verdict"]).collect();
        assert_eq!(verdicts, ["FAIL", "PASS", "PASS"]);
        assert_eq!(rounds[0]["declared"][0]["model"], "some-model");
        let first = sandbox.blindgate(&format!("{LOG} --execution 1")).exits(0);
        first.says("+LIMIT = 6").says("Card 1: LIMIT");
        sandbox.blindgate("report --verifier verifier --execution 1 --out owner.html").exits(0);
        assert!(sandbox.read("owner.html").contains("adds_twice"), "the qualification is lost");
    });
}

#[test]
fn the_attestations_verify_as_what_they_say() {
    for_each_release(|sandbox| {
        let verify = |folder: &str, stage: &str| {
            let bundle = format!("{folder}/attestation.sigstore.json");
            sandbox.blindgate(&format!("verify {bundle} --key {folder}/key.pub --stage {stage}"))
        };
        verify("final", "final").exits(0).says("3 executions, of which 1 failed");
        verify("failed", "system").exits(1).says("well signed");
    });
}

#[test]
fn the_evidence_makes_a_report_and_its_card_replays() {
    for_each_release(|sandbox| {
        let trials = sandbox.list("trials").into_iter().map(|name| format!("trials/{name}"));
        for evidence in trials.chain(["failed/evidence.json".to_owned()]) {
            sandbox.blindgate(&format!("report {evidence} --out report.html")).exits(0);
            let claim = sandbox.json(&evidence)["cards"][0]["claim_id"].clone();
            assert!(sandbox.read("report.html").contains(claim.as_str().unwrap()));
        }
        sandbox.blindgate(PUBLISH).exits(0);
        let replay = "replay failed/evidence.json --card 1 --app app --launcher process";
        sandbox.blindgate(replay).exits(0).says("FIXED");
        sandbox.replace("app/app.py", "LIMIT = 5", "LIMIT = 6");
        sandbox.blindgate(replay).exits(1).says("STILL FAILS");
    });
}

#[test]
fn the_manifest_and_the_ledger_go_on_once_the_qualification_is_renewed() {
    for_each_release(|sandbox| {
        let manifest = sandbox.read("verifier/preregistration/manifest.json");
        sandbox.seal();
        assert_eq!(sandbox.read("verifier/preregistration/manifest.json"), manifest);
        sandbox.git("switch --quiet --create next");
        sandbox.replace("app/app.py", "LIMIT = 5", "LIMIT = 7");
        sandbox.commit("Raise the limit again");
        sandbox.blindgate(RUN).exits(4).says("blindgate qualify");
        sandbox.blindgate(QUALIFY).exits(0);
        let evidence = sandbox.blindgate(RUN).ends_in("FAIL").evidence();
        assert_eq!(evidence["execution"]["number"], 4);
        sandbox.blindgate(&format!("{LOG} --check")).exits(0);
    });
}

#[test]
fn no_field_of_the_evidence_is_lost_or_renamed() {
    for_each_release(|sandbox| {
        let trials = sandbox.list("trials").into_iter().map(|name| format!("trials/{name}"));
        for file in trials.chain(["failed", "final"].map(|it| format!("{it}/evidence.json"))) {
            let evidence: Evidence = serde_json::from_str(&sandbox.read(&file)).unwrap();
            assert_eq!(
                blindgate_base::files::json(&evidence).unwrap(),
                sandbox.read(&file),
                "{file}"
            );
        }
    });
}
