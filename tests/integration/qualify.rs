//! A qualification, and what it is bound to.

use crate::common::*;

const RECORD: &str = "verifier/state/qualification-process.json";

#[test]
fn the_directory_qualifies_and_then_judges() {
    let sandbox = Sandbox::directory();
    let mut qualified = sandbox.blindgate(QUALIFY).exits(0);
    for seed in sandbox.seeds("final") {
        assert!(!sandbox.read(RECORD).contains(&seed));
        qualified = qualified.never_shows(&seed);
    }
    let record = sandbox.json("out/qualification.json");
    assert_eq!(items(&record["defects"]).len(), 11);
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();

    sandbox.seal();
    let mut run = sandbox.blindgate(RUN).ends_in("PASS").never_shows("(trial)");
    for defect in items(&record["defects"]) {
        run = run.never_shows(defect["id"].as_str().unwrap());
    }
    let evidence = run.evidence();
    assert_eq!(evidence["trial"], false);
    assert_eq!(evidence["qualification"]["method"], "defects");
    for claim in items(&evidence["qualification"]["claims"]) {
        assert!(claim["defects_caught"] != 0 && !items(&claim["kinds"]).is_empty(), "{claim}");
    }
}

#[test]
fn the_matrix_reads_well() {
    insta::assert_snapshot!(Sandbox::counter().blindgate(QUALIFY).exits(0).stdout);
}

#[test]
fn a_waiver_appears_in_the_evidence() {
    let sandbox = Sandbox::counter().ready();
    let evidence = sandbox.blindgate(RUN).ends_in("PASS").evidence();
    let reads = items(&evidence["qualification"]["claims"]).iter().find(|c| c["claim"] == "READS");
    assert_eq!(reads.unwrap()["waiver"], "The read is one line long.");
}

#[test]
fn a_qualification_holds_for_one_bundle_launcher_and_engine() {
    let sandbox = Sandbox::counter();
    let command = "blindgate qualify --verifier verifier --launcher process";
    let refused = |why| sandbox.blindgate(RUN).exits(4).says(why).says(command);
    refused("has not been qualified");
    sandbox.blindgate(QUALIFY).exits(0);
    sandbox.blindgate(RUN_COMPOSE).exits(4).says(&command.replace("process", "compose"));

    let others = ["verifier/hidden/seeds/final.txt", "verifier/hidden/reference/app.py"];
    for file in [MODEL, CLAIMS, DEFECTS].into_iter().chain(others) {
        let before = sandbox.read(file);
        sandbox.append(file, "# changed\n");
        refused("has changed");
        sandbox.write(file, &before);
    }
    sandbox.seal();
    sandbox.blindgate(RUN).ends_in("PASS");

    let mut record = sandbox.json(RECORD);
    record["engine"] = "0.0.1".into();
    sandbox.write(RECORD, &record.to_string());
    refused("blindgate 0.0.1");
    sandbox.write(RECORD, "{");
    refused("damaged");
}

#[test]
fn the_state_can_live_elsewhere() {
    let sandbox = Sandbox::counter();
    sandbox.blindgate(&format!("{RUN} --state kept")).exits(4).says("--state kept");
    sandbox.blindgate(&format!("{QUALIFY} --state kept")).exits(0);
    sandbox.seal();
    sandbox.blindgate(&format!("{RUN} --state kept")).ends_in("PASS");
    // `publish` knows of no other state, and notes there what it has written.
    assert_eq!(sandbox.list("verifier/state").len(), 1);
}

#[test]
fn mutants_alone_give_the_weaker_kind() {
    let sandbox = Sandbox::counter();
    sandbox.write(DEFECTS, "format: 1\nqualification: mutants\n");
    std::fs::remove_dir_all(sandbox.path("verifier/hidden/reference")).unwrap();
    sandbox.blindgate(QUALIFY).exits(0).says("weaker kind");
    sandbox.seal();
    let run = sandbox.blindgate(RUN).ends_in("PASS").says("weaker kind");
    assert_eq!(run.evidence()["qualification"]["method"], "mutants");
}

#[test]
fn a_survivor_needs_a_reason() {
    let sandbox = Sandbox::counter();
    // An amount of 0 is outside the domain, and nothing else tells 0 from -1 here.
    sandbox.replace(MODEL, "s.total += amount", "s.total += max(amount, 0)");
    sandbox.blindgate(QUALIFY).exits(1).says("survive unexplained").says("hidden/model.star:12");
    let record = sandbox.json("out/qualification.json");
    let marks = |reason: &str| -> String {
        let changes = items(&record["mutants"]["survivors"]).iter().map(|it| it["change"].as_str());
        changes.map(|change| format!("    # equivalent({}):{reason}\n", change.unwrap())).collect()
    };
    sandbox.replace(MODEL, "    s.total += ", &format!("{}    s.total += ", marks("")));
    sandbox.blindgate(QUALIFY).exits(1).says("survive unexplained");
    sandbox.replace(MODEL, &marks(""), &marks(" amounts are positive"));
    sandbox.blindgate(QUALIFY).exits(0).says("is equivalent: amounts are positive");
}

#[test]
fn the_reference_can_be_a_pinned_commit_with_a_patch_as_its_defect() {
    let sandbox = Sandbox::counter();
    std::fs::remove_dir_all(sandbox.path("verifier/hidden/reference")).unwrap();
    sandbox.copy("app", "team/service");
    let git = |words: &str| {
        let mut git = sandbox.program("git");
        git.current_dir(sandbox.path("team")).env("GIT_CONFIG_GLOBAL", "/dev/null");
        tool(git.args(["-c", "user.name=A", "-c", "user.email=a@b"]).args(words.split(' ')))
    };
    git("init");
    git("add .");
    git("commit --message=correct");
    let pinned = git("rev-parse HEAD");
    sandbox.replace("team/service/app.py", "LIMIT = 5", "LIMIT = 6");
    sandbox.write("verifier/hidden/limit.patch", &(git("diff") + "\n"));
    git("commit --all --message=broken");

    sandbox.only_defects("[{id: high_limit, claims: [LIMIT], patch: limit.patch}]");
    let reference = format!("{{repository: ../team, commit: '{pinned}', folder: service}}");
    sandbox.append(DEFECTS, &format!("reference: {reference}\n"));
    sandbox.blindgate(QUALIFY).exits(0).says("high_limit");
    sandbox.replace("verifier/hidden/limit.patch", "LIMIT = 5", "LIMIT = 4");
    sandbox.blindgate(QUALIFY).exits(2).says("limit.patch");
    sandbox.replace(DEFECTS, &pinned, &git("rev-parse HEAD"));
    sandbox.blindgate(QUALIFY).exits(1).says("the reference app fails LIMIT");
    sandbox.replace(DEFECTS, "../team", "../nowhere");
    sandbox.blindgate(QUALIFY).exits(2).says("cannot be fetched");
}
