//! Rounds, the ledger, the owner's decisions and the blind final.

use rustix::process::Signal;
use serde_json::json;

use crate::common::*;

fn ready() -> Lab {
    Lab::counter().switchable().ready()
}

#[test]
fn the_log_tells_a_series_after_its_branch_is_gone() {
    let lab = Lab::counter().ready();
    lab.write("app/AGENTS.md", "Keep the total small.\n");
    lab.replace("app/app.py", "LIMIT = 5", "LIMIT = 50");
    let trailers = "Blindgate-Agent: a script\nBlindgate-Model: none\nBlindgate-Cost: 2.5\n\
                    Blindgate-Instructions: AGENTS.md, gone.md\nBlindgate-Explanation: It is done.";
    let failing = lab.commit(&format!("Raise the limit\n\n{trailers}"));
    lab.blindgate(RUN).ends_in("FAIL").says("execution 1, in the series feature. 11 rounds left");
    lab.replace("app/app.py", "LIMIT = 50", "LIMIT = 5");
    lab.git_in("app", &["commit", "--all", "--amend", "-m", "Mend\n\nBlindgate-Cost: -3"]);
    lab.blindgate(RUN).ends_in("PASS").says("11 rounds left");
    lab.blindgate(FINAL).ends_in("PASS");
    std::fs::remove_dir_all(lab.path("app")).unwrap();

    let rounds = lab.rounds("");
    assert_eq!(rounds[1]["observed"]["commit_in"], failing);
    assert_eq!((&rounds[0]["next"], &rounds[1]["declared"][0]["cost"]), (&json!(2), &json!(null)));
    assert!(rounds[1]["result"]["times"].to_string().contains("earlier cards"), "{}", rounds[1]);
    let filters = vec![(r"\b[0-9a-f]{10}\b", "[commit]"), (r"\d{4}-\d\d-\d\d \d\d:\d\d", "[time]")];
    insta::with_settings!({filters => filters}, {
        insta::assert_snapshot!(lab.blindgate(LOG).exits(0).stdout);
    });
    let claim = lab.blindgate(&format!("{LOG} --claim limit")).exits(0).says("LIMIT failed in 1");
    claim.says("after it LIMIT was PASS").says("-LIMIT = 50").says("+LIMIT = 5");
    lab.blindgate(&format!("{LOG} --claim ADDS")).exits(0).says("failed in 0");
    lab.blindgate(&format!("{LOG} --claim LIMITS")).exits(2).says("did you mean `LIMIT`");
    lab.blindgate(&format!("{LOG} --execution 1")).exits(0).says("Keep the total small.");
    lab.blindgate(&format!("{LOG} --check")).exits(0).says("6 entries, 3 executions");
}

#[test]
fn running_again_cannot_turn_a_tree_green_but_the_owner_can_void_it() {
    let lab = ready();
    lab.quirk("no_limit");
    let first = lab.blindgate(RUN).ends_in("FAIL");
    assert_eq!(first.stderr.lines().count(), 2, "it shows progress before the record\n{first}");
    lab.quirk("");
    lab.git("switch --quiet --create other");
    lab.git("commit --quiet --allow-empty --message again");
    let again = lab.blindgate(RUN).ends_in("FAIL").says("recorded result of execution 1");
    assert_eq!(first.files["evidence.json"], again.files["evidence.json"]);
    lab.owner("void 2").exits(4).says("no execution 2");
    lab.owner("void 1").exits(0);
    lab.blindgate(RUN).ends_in("PASS").says("12 rounds left");
    lab.blindgate(VERIFY).exits(0).says("1 decision of the owner");
}

#[test]
fn a_later_tree_meets_the_earlier_cards_first() {
    let lab = ready();
    lab.quirk("no_limit");
    lab.blindgate(RUN).ends_in("FAIL");
    lab.commit("Change nothing that matters");
    let run = lab.blindgate(RUN).ends_in("FAIL");
    run.card("LIMIT");
    let times = lab.rounds("")[1]["result"]["times"].to_string();
    assert!(times.contains("earlier cards") && !times.contains("branches"), "{times}");
    lab.commit("Again");
    lab.blindgate(RUN).ends_in("FAIL").says("0 rounds left");
    lab.git("switch --quiet --create other");
    lab.commit("And again");
    lab.blindgate(RUN).exits(4).says("in the same way 3 times");
    lab.blindgate(&format!("{RUN} --author someone")).ends_in("FAIL");
}

#[test]
fn a_killed_execution_costs_a_round_and_an_error_of_ours_does_not() {
    let lab = Lab::counter().rules("series: {rounds: 1}").switchable().ready();
    lab.quirk("hangs");
    lab.blindgate(&format!("{RUN} --time-limit 1")).ends_in("NO_VERDICT").says("1 round left");
    let mut run = Background::start(&lab, &mut lab.command(RUN));
    run.await_text("judge");
    run.stop(Signal::KILL);
    lab.quirk("");
    lab.blindgate(RUN).exits(4).says("has used all 1 rounds");
    lab.blindgate(LOG).exits(0).says("not ended");
    lab.owner("extend --series feature --rounds 1").exits(0);
    lab.blindgate(RUN).ends_in("PASS");
}

#[test]
fn a_cost_counts_once_over_a_rebase_and_stops_a_series() {
    let lab = ready();
    lab.commit("One\n\nBlindgate-Cost: 20");
    lab.commit("Two\n\nBlindgate-Cost: 30");
    lab.blindgate(RUN).ends_in("PASS");
    lab.git("switch --quiet main");
    lab.write("app/other.txt", "");
    lab.commit_in("app", "Another's work\n\nBlindgate-Cost: 55");
    lab.git("rebase --quiet main feature");
    lab.blindgate(RUN).ends_in("PASS");
    lab.commit("Three\n\nBlindgate-Cost: 10.5");
    lab.blindgate(RUN).exits(4).says("cost of 60.50");
}

#[test]
fn a_merge_after_a_passed_final_frees_the_author() {
    let lab = ready();
    lab.quirk("no_limit");
    lab.blindgate(RUN).ends_in("FAIL");
    lab.quirk("");
    lab.commit("Mend");
    lab.blindgate(FINAL).exits(4).says("needs a passing `system` round");
    lab.blindgate(RUN).ends_in("PASS");
    lab.blindgate(FINAL).ends_in("PASS");
    lab.blindgate(FINAL).exits(4).says("has had its final");
    lab.commit("Go on");
    lab.blindgate(RUN).ends_in("PASS").says("feature (part 2). 11 rounds left");
    lab.blindgate(FINAL).ends_in("PASS");
    lab.git("branch --force main");
    lab.git("switch --quiet --create next");
    lab.commit("Begin another");
    lab.blindgate(RUN).ends_in("PASS").says("12 rounds left");
}

#[test]
fn a_failed_final_tells_the_verdict_alone_and_stands() {
    let lab = ready();
    lab.blindgate(RUN).ends_in("PASS");
    lab.quirk("no_limit");
    let last = lab.blindgate(FINAL).ends_in("FAIL").never_shows("LIMIT");
    let evidence = last.evidence();
    assert_eq!(
        (&evidence["claims"], &evidence["cards"], &evidence["totals"]),
        (&json!([]), &json!([]), &json!(null))
    );
    assert_eq!(last.stderr.lines().count(), 2, "{last}");
    lab.blindgate(VERIFY).exits(1).says("FAIL at the stage final");
    lab.quirk("");
    lab.blindgate(RUN).ends_in("FAIL").never_shows("LIMIT");
    lab.owner("void 2").exits(4).says("stands for good");
    lab.commit("Mend");
    lab.blindgate(RUN).ends_in("PASS");
    lab.blindgate(FINAL).exits(4).says("owner allow-final 2");

    let old = lab.seeds("final");
    lab.owner("release 2 --out out").exits(0).card("LIMIT");
    lab.blindgate(FINAL).exits(4).says("the final bank is spent");
    lab.blindgate(FREEZE).exits(0).says("It has new seeds");
    assert!(lab.seeds("final").iter().all(|seed| !old.contains(seed)));
    assert!(lab.read("verifier/hidden/seeds/spent-1.txt").contains(&old[0]));
    lab.blindgate(RUN).exits(4).says("blindgate qualify");
    lab.blindgate(QUALIFY).exits(0);
    lab.blindgate(RUN).ends_in("PASS");
    assert_eq!(lab.blindgate(FINAL).ends_in("PASS").claims("PASS").len(), 5);
    lab.blindgate(VERIFY).exits(0).says("5 executions, of which 1 failed; 1 decision");
}

#[test]
fn a_full_disk_records_nothing_by_halves() {
    let lab = ready();
    lab.blindgate(RUN).ends_in("PASS");
    // Files can be made, and every write to one fails.
    let void = "owner void 1 --verifier verifier --reason because";
    let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {void}");
    let full = lab.finish(lab.program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_blindgate")]));
    full.exits(3).says("cannot write the ledger");
    lab.blindgate(&format!("{LOG} --check")).exits(0).says("2 entries");
    lab.owner("void 1").exits(0);
}

#[test]
fn a_result_that_cannot_be_recorded_is_not_shown() {
    let lab = Lab::counter();
    let objects = lab.path("verifier/state/ledger/objects").display().to_string();
    lab.replace(
        "app/Procfile",
        ": exec ",
        &format!(": mv {objects} {objects}2; touch {objects}; QUIRK=no_limit exec "),
    );
    let lab = lab.ready();
    let run = lab.blindgate(RUN).exits(3).says("cannot write the ledger");
    assert_eq!(run.never_shows("LIMIT").files.keys().collect::<Vec<_>>(), ["feedback.json"]);
    assert_eq!(lab.feedback()["verdict"], "NO_VERDICT");
}

#[test]
fn writers_that_are_killed_at_any_point_leave_the_ledger_whole() {
    let lab = ready();
    lab.blindgate(RUN).ends_in("PASS");
    let extend = "owner extend --series feature --verifier verifier --reason because";
    let began = std::time::Instant::now();
    lab.blindgate(extend).exits(0);
    let (whole_life, mut acknowledged) = (began.elapsed(), 1);
    for step in 0..30 {
        let writers = [0, 1].map(|_| Background::start(&lab, &mut lab.command(extend)));
        std::thread::sleep(whole_life * step / 20);
        let ended = writers.map(|writer| writer.stop(Signal::KILL));
        acknowledged += ended.iter().filter(|it| it.stdout.contains("Recorded")).count();
    }
    lab.blindgate(&format!("{LOG} --check")).exits(0);
    assert!(lab.blindgate(LOG).stdout.matches("because").count() >= acknowledged);
}

#[test]
fn the_builders_repository_runs_nothing_and_hides_nothing() {
    let lab = Lab::counter();
    let touch = format!("touch {}", lab.path("ran").display());
    lab.write("app/.gitattributes", "app.py export-ignore -diff filter=own\n");
    let lab = lab.ready();
    lab.append("app/app.py", "# a remark\n");
    lab.commit("Remark");
    for setting in [
        "core.fsmonitor",
        "filter.own.smudge",
        "filter.own.clean",
        "uploadpack.packObjectsHook",
        "diff.external",
    ] {
        lab.git_in("app", &["config", setting, &touch]);
    }
    lab.blindgate(RUN).ends_in("PASS");
    assert!(!lab.path("ran").exists());
    lab.blindgate(&format!("{LOG} --execution 1")).exits(0).says("+# a remark");
}

#[test]
fn an_app_may_be_one_folder_of_a_repository() {
    let lab = Lab::counter().ready();
    std::fs::remove_dir_all(lab.path("app/.git")).unwrap();
    lab.copy("app", "all/service");
    lab.commit_in("all", "Build");
    let run = lab.blindgate(&RUN.replace("--app app", "--app all/service")).ends_in("PASS");
    assert_eq!(
        run.evidence()["execution"]["tree"],
        lab.git_in("all", &["rev-parse", "HEAD:service"])
    );
}

#[test]
fn shallow_partial_sparse_and_detached_checkouts_are_judged() {
    let lab = Lab::counter().ready();
    lab.commit("One");
    lab.commit("Two");
    lab.git("config uploadpack.allowFilter true");
    let run = |folder: &str| RUN.replace("--app app", &format!("--app {folder}"));
    for (folder, how) in [("shallow", "--depth=1"), ("partial", "--filter=blob:none")] {
        lab.commit(folder);
        let url = format!("file://{}", lab.path("app").display());
        lab.git_in(".", &["clone", "--quiet", how, &url, folder]);
        lab.blindgate(&run(folder)).ends_in("PASS");
    }
    lab.blindgate(LOG).exits(0).says("a change that could not be read");
    std::fs::remove_file(lab.path("app/notes.txt")).unwrap();
    lab.git("switch --quiet --detach");
    lab.blindgate(RUN).exits(2).says("--series");
    lab.blindgate(&format!("{RUN} --series feature")).ends_in("PASS");
}

#[test]
fn a_link_to_the_verifiers_repository_names_none_of_its_files() {
    let lab = Lab::counter().ready();
    lab.commit_in("verifier", "Freeze");
    std::fs::remove_dir_all(lab.path("app/.git")).unwrap();
    lab.write("app/.git", "gitdir: ../verifier/.git\n");
    lab.blindgate(RUN).exits(4).never_shows("model.star");
}

#[test]
fn builds_that_fail_are_not_identical_and_may_lack_what_git_keeps_elsewhere() {
    let lab = Lab::counter().rules("identical_failures: 2").ready();
    lab.write("app/Procfile", "");
    for left in ["11 rounds left", "10 rounds left"] {
        lab.commit("Try");
        lab.blindgate(RUN).ends_in("FAIL").says(left);
    }
    lab.write("app/big.bin", "version https://git-lfs.github.com/spec/v1\nsize 1\n");
    lab.commit("Add a large file");
    lab.write("app/big.bin", "its content");
    lab.blindgate(RUN).exits(4).says("may need big.bin");
    lab.git(&format!("update-index --add --cacheinfo 160000,{},a-library", "1".repeat(40)));
    lab.git("commit --quiet --message submodule");
    lab.blindgate(RUN).exits(4).says("may need a-library");
    assert_eq!(lab.rounds("").len(), 2);
}
