//! What a release stored still opens, and the commands that it documented still work on it.

use crate::common::*;

/// Runs `check` on a copy of each release's folder in `tests/released/`.
fn for_each_release(check: impl Fn(&Lab)) {
    let entries = std::fs::read_dir(repository().join("tests/released")).unwrap();
    let folders: Vec<_> = entries.map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        check(&Lab::released(&folder));
    }
}

#[test]
fn the_verifier_and_its_ledger_open_whole() {
    for_each_release(|lab| {
        lab.blindgate("check --verifier verifier").exits(0);
        lab.blindgate(&format!("{LOG} --check")).exits(0);
        let rounds = lab.rounds("feature");
        let verdicts: Vec<_> = rounds.iter().map(|it| &it["result"]["verdict"]).collect();
        assert_eq!(verdicts, ["FAIL", "PASS", "PASS"]);
        assert_eq!(rounds[0]["declared"][0]["model"], "some-model");
        let first = lab.blindgate(&format!("{LOG} --execution 1")).exits(0);
        first.says("+LIMIT = 6").says("Card 1: LIMIT");
        lab.blindgate("report --verifier verifier --execution 1 --out owner.html").exits(0);
        assert!(lab.read("owner.html").contains("adds_twice"), "the qualification is lost");
    });
}

#[test]
fn the_attestations_verify_as_what_they_say() {
    for_each_release(|lab| {
        let verify = |folder: &str, stage: &str| {
            let bundle = format!("{folder}/attestation.sigstore.json");
            lab.blindgate(&format!("verify {bundle} --key {folder}/key.pub --stage {stage}"))
        };
        verify("final", "final").exits(0).says("3 executions, of which 1 failed");
        verify("failed", "system").exits(1).says("well signed");
    });
}

#[test]
fn the_evidence_makes_a_report_and_its_card_replays() {
    for_each_release(|lab| {
        let trials = lab.list("trials").into_iter().map(|name| format!("trials/{name}"));
        for evidence in trials.chain(["failed/evidence.json".to_owned()]) {
            lab.blindgate(&format!("report {evidence} --out report.html")).exits(0);
            let claim = lab.json(&evidence)["cards"][0]["claim_id"].clone();
            assert!(lab.read("report.html").contains(claim.as_str().unwrap()));
        }
        lab.blindgate(PUBLISH).exits(0);
        let replay = "replay failed/evidence.json --card 1 --app app --launcher process";
        lab.blindgate(replay).exits(0).says("FIXED");
        lab.replace("app/app.py", "LIMIT = 5", "LIMIT = 6");
        lab.blindgate(replay).exits(1).says("STILL FAILS");
    });
}

#[test]
fn the_manifest_and_the_ledger_go_on_once_the_qualification_is_renewed() {
    for_each_release(|lab| {
        let manifest = lab.read("verifier/preregistration/manifest.json");
        lab.seal();
        assert_eq!(lab.read("verifier/preregistration/manifest.json"), manifest);
        lab.git("switch --quiet --create next");
        lab.replace("app/app.py", "LIMIT = 5", "LIMIT = 7");
        lab.commit("Raise the limit again");
        lab.blindgate(RUN).exits(4).says("blindgate qualify");
        lab.blindgate(QUALIFY).exits(0);
        let evidence = lab.blindgate(RUN).ends_in("FAIL").evidence();
        assert_eq!(evidence["execution"]["number"], 4);
        lab.blindgate(&format!("{LOG} --check")).exits(0);
    });
}
