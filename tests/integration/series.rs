//! Rounds, the ledger, the owner's decisions and the blind final.

use rustix::process::Signal;
use serde_json::json;

use crate::common::*;

fn ready() -> Sandbox {
    Sandbox::counter().switchable().ready()
}

#[test]
fn the_log_tells_a_series_after_its_branch_is_gone() {
    let sandbox = Sandbox::counter().ready();
    sandbox.write("app/AGENTS.md", "Keep the total small.\n");
    sandbox.replace("app/app.py", "LIMIT = 5", "LIMIT = 50");
    let trailers = "Blindgate-Agent: a script\nBlindgate-Model: none\nBlindgate-Cost: 2.5\n\
                    Blindgate-Instructions: AGENTS.md, gone.md\nBlindgate-Explanation: It is done.";
    let failing = sandbox.commit(&format!("Raise the limit\n\n{trailers}"));
    sandbox
        .blindgate(RUN)
        .ends_in("FAIL")
        .says("execution 1, in the series feature. 11 rounds left");
    sandbox.replace("app/app.py", "LIMIT = 50", "LIMIT = 5");
    sandbox.git_in("app", &["commit", "--all", "--amend", "-m", "Mend\n\nBlindgate-Cost: -3"]);
    sandbox.blindgate(RUN).ends_in("PASS").says("11 rounds left");
    sandbox.blindgate(FINAL).ends_in("PASS");
    std::fs::remove_dir_all(sandbox.path("app")).unwrap();

    let rounds = sandbox.rounds("");
    assert_eq!(rounds[1]["observed"]["commit_in"], failing);
    assert_eq!((&rounds[0]["next"], &rounds[1]["declared"][0]["cost"]), (&json!(2), &json!(null)));
    assert!(rounds[1]["result"]["times"].to_string().contains("earlier cards"), "{}", rounds[1]);
    let filters = vec![(r"\b[0-9a-f]{10}\b", "[commit]"), (r"\d{4}-\d\d-\d\d \d\d:\d\d", "[time]")];
    insta::with_settings!({filters => filters}, {
        insta::assert_snapshot!(sandbox.blindgate(LOG).exits(0).stdout);
    });
    let claim =
        sandbox.blindgate(&format!("{LOG} --claim limit")).exits(0).says("LIMIT failed in 1");
    claim.says("after it LIMIT was PASS").says("-LIMIT = 50").says("+LIMIT = 5");
    sandbox.blindgate(&format!("{LOG} --claim ADDS")).exits(0).says("failed in 0");
    sandbox.blindgate(&format!("{LOG} --claim LIMITS")).exits(2).says("did you mean `LIMIT`");
    sandbox.blindgate(&format!("{LOG} --execution 1")).exits(0).says("Keep the total small.");
    sandbox.blindgate(&format!("{LOG} --check")).exits(0).says("6 entries, 3 executions");
}

#[test]
fn running_again_cannot_turn_a_tree_green_but_the_owner_can_void_it() {
    let sandbox = ready();
    sandbox.quirk("no_limit");
    let first = sandbox.blindgate(RUN).ends_in("FAIL");
    assert_eq!(first.stderr.lines().count(), 2, "it shows progress before the record\n{first}");
    sandbox.quirk("");
    sandbox.git("switch --quiet --create other");
    sandbox.git("commit --quiet --allow-empty --message again");
    let again = sandbox.blindgate(RUN).ends_in("FAIL").says("recorded result of execution 1");
    assert_eq!(first.files["evidence.json"], again.files["evidence.json"]);
    sandbox.owner("void 2").exits(4).says("no execution 2");
    sandbox.owner("void 1").exits(0);
    sandbox.blindgate(RUN).ends_in("PASS").says("12 rounds left");
    sandbox.blindgate(&format!("{VERIFY} --stage system")).exits(0).says("1 decision of the owner");
}

#[test]
fn a_later_tree_meets_the_earlier_cards_first() {
    let sandbox = ready();
    sandbox.quirk("no_limit");
    sandbox.blindgate(RUN).ends_in("FAIL");
    sandbox.commit("Change nothing that matters");
    let run = sandbox.blindgate(RUN).ends_in("FAIL");
    run.card("LIMIT");
    let times = sandbox.rounds("")[1]["result"]["times"].to_string();
    assert!(times.contains("earlier cards") && !times.contains("branches"), "{times}");
    sandbox.commit("Again");
    sandbox.blindgate(RUN).ends_in("FAIL").says("0 rounds left");
    sandbox.git("switch --quiet --create other");
    sandbox.commit("And again");
    sandbox.blindgate(RUN).exits(4).says("in the same way 3 times");
    sandbox.blindgate(&format!("{RUN} --author someone")).ends_in("FAIL");
}

#[test]
fn a_killed_execution_costs_a_round_and_an_error_of_ours_does_not() {
    let sandbox = Sandbox::counter().rules("series: {rounds: 1}").switchable().ready();
    sandbox.quirk("hangs");
    sandbox.blindgate(&format!("{RUN} --time-limit 1")).ends_in("NO_VERDICT").says("1 round left");
    let mut run = Background::start(&sandbox, &mut sandbox.command(RUN));
    run.await_text("judge");
    run.stop(Signal::KILL);
    sandbox.quirk("");
    sandbox.blindgate(RUN).exits(4).says("has used all 1 rounds");
    sandbox.blindgate(LOG).exits(0).says("not ended");
    sandbox.owner("extend --series feature --rounds 1").exits(0);
    sandbox.blindgate(RUN).ends_in("PASS");
}

#[test]
fn a_cost_counts_once_over_a_rebase_and_stops_a_series() {
    let sandbox = ready();
    sandbox.commit("One\n\nBlindgate-Cost: 20");
    sandbox.commit("Two\n\nBlindgate-Cost: 30");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.git("switch --quiet main");
    sandbox.write("app/other.txt", "");
    sandbox.commit_in("app", "Another's work\n\nBlindgate-Cost: 55");
    sandbox.git("rebase --quiet main feature");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.commit("Three\n\nBlindgate-Cost: 10.5");
    sandbox.blindgate(RUN).exits(4).says("cost of 60.50");
}

#[test]
fn a_merge_frees_the_author_only_if_the_owner_names_the_bases_commit() {
    let sandbox = ready();
    sandbox.quirk("no_limit");
    sandbox.blindgate(RUN).ends_in("FAIL");
    sandbox.quirk("");
    sandbox.commit("Mend");
    sandbox.blindgate(FINAL).exits(4).says("needs a passing `system` round");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.blindgate(FINAL).ends_in("PASS");
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    sandbox.blindgate(FINAL).ends_in("PASS").says("recorded result of execution 3");
    sandbox.blindgate(VERIFY).exits(0);
    sandbox.commit("Go on");
    sandbox.blindgate(RUN).ends_in("PASS").says("feature (part 2). 11 rounds left");
    sandbox.blindgate(FINAL).ends_in("PASS");
    sandbox.git("branch --force main");
    sandbox.git("switch --quiet --create next");
    sandbox.commit("Begin another");
    sandbox.blindgate(&format!("{RUN} --base main")).ends_in("PASS").says("11 rounds left");
    sandbox
        .blindgate(&format!("{RUN} --base {}", sandbox.git("rev-parse main")))
        .ends_in("PASS")
        .says("12 rounds left");
}

#[test]
fn a_failed_final_tells_the_verdict_alone_and_stands() {
    let sandbox = ready();
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.quirk("no_limit");
    let last = sandbox.blindgate(FINAL).ends_in("FAIL").never_shows("LIMIT");
    let evidence = last.evidence();
    assert_eq!(
        (&evidence["claims"], &evidence["cards"], &evidence["totals"]),
        (&json!([]), &json!([]), &json!(null))
    );
    assert_eq!(last.stderr.lines().count(), 2, "{last}");
    sandbox.blindgate(VERIFY).exits(1).says("FAIL at the stage final");
    sandbox.quirk("");
    sandbox.blindgate(RUN).ends_in("FAIL").never_shows("LIMIT");
    sandbox.owner("void 2").exits(4).says("stands for good");
    sandbox.commit("Mend");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.blindgate(FINAL).exits(4).says("owner allow-final 2");

    let old = sandbox.seeds("final");
    sandbox.owner("release 2 --out out").exits(0).card("LIMIT");
    sandbox.blindgate(FINAL).exits(4).says("the final bank is spent");
    sandbox.blindgate(FREEZE).exits(0).says("It has new seeds");
    assert!(sandbox.seeds("final").iter().all(|seed| !old.contains(seed)));
    assert!(sandbox.read("verifier/hidden/seeds/spent-1.txt").contains(&old[0]));
    sandbox.blindgate(RUN).exits(4).says("blindgate qualify");
    sandbox.blindgate(QUALIFY).exits(0);
    sandbox.blindgate(RUN).ends_in("PASS");
    assert_eq!(sandbox.blindgate(FINAL).ends_in("PASS").claims("PASS").len(), 5);
    sandbox.blindgate(VERIFY).exits(0).says("5 executions, of which 1 failed; 1 decision");
}

#[test]
fn a_full_disk_records_nothing_by_halves() {
    let sandbox = ready();
    sandbox.blindgate(RUN).ends_in("PASS");
    // Files can be made, and every write to one fails.
    let void = "owner void 1 --verifier verifier --reason because";
    let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {void}");
    let full = sandbox.finish(sandbox.program("sh").args([
        "-c",
        &script,
        env!("CARGO_BIN_EXE_blindgate"),
    ]));
    full.exits(3).says("cannot write the ledger");
    sandbox.blindgate(&format!("{LOG} --check")).exits(0).says("2 entries");
    sandbox.owner("void 1").exits(0);
}

#[test]
fn a_result_that_cannot_be_recorded_is_not_shown() {
    let sandbox = Sandbox::counter();
    let objects = sandbox.path("verifier/state/ledger/objects").display().to_string();
    sandbox.replace(
        "app/Procfile",
        ": exec ",
        &format!(": mv {objects} {objects}2; touch {objects}; QUIRK=no_limit exec "),
    );
    let sandbox = sandbox.ready();
    let run = sandbox.blindgate(RUN).exits(3).says("cannot write the ledger");
    assert_eq!(run.never_shows("LIMIT").files.keys().collect::<Vec<_>>(), ["feedback.json"]);
    assert_eq!(sandbox.feedback()["verdict"], "NO_VERDICT");
}

#[test]
fn writers_that_are_killed_at_any_point_leave_the_ledger_whole() {
    let sandbox = ready();
    sandbox.blindgate(RUN).ends_in("PASS");
    let extend = "owner extend --series feature --verifier verifier --reason because";
    let began = std::time::Instant::now();
    sandbox.blindgate(extend).exits(0);
    let (whole_life, mut acknowledged) = (began.elapsed(), 1);
    for step in 0..30 {
        let writers = [0, 1].map(|_| Background::start(&sandbox, &mut sandbox.command(extend)));
        std::thread::sleep(whole_life * step / 20);
        let ended = writers.map(|writer| writer.stop(Signal::KILL));
        acknowledged += ended.iter().filter(|it| it.stdout.contains("Recorded")).count();
    }
    sandbox.blindgate(&format!("{LOG} --check")).exits(0);
    assert!(sandbox.blindgate(LOG).stdout.matches("because").count() >= acknowledged);
}

#[test]
fn the_builders_repository_runs_nothing_and_hides_nothing() {
    let sandbox = Sandbox::counter();
    let touch = format!("touch {}", sandbox.path("ran").display());
    sandbox.write("app/.gitattributes", "app.py export-ignore -diff filter=own\n");
    let sandbox = sandbox.ready();
    sandbox.append("app/app.py", "# a remark\n");
    sandbox.commit("Remark");
    for setting in [
        "core.fsmonitor",
        "filter.own.smudge",
        "filter.own.clean",
        "uploadpack.packObjectsHook",
        "diff.external",
    ] {
        sandbox.git_in("app", &["config", setting, &touch]);
    }
    sandbox.blindgate(RUN).ends_in("PASS");
    assert!(!sandbox.path("ran").exists());
    sandbox.blindgate(&format!("{LOG} --execution 1")).exits(0).says("+# a remark");
}

#[test]
fn an_app_may_be_one_folder_of_a_repository() {
    let sandbox = Sandbox::counter().ready();
    std::fs::remove_dir_all(sandbox.path("app/.git")).unwrap();
    sandbox.copy("app", "all/service");
    sandbox.commit_in("all", "Build");
    let run = sandbox.blindgate(&RUN.replace("--app app", "--app all/service")).ends_in("PASS");
    assert_eq!(
        run.evidence()["execution"]["tree"],
        sandbox.git_in("all", &["rev-parse", "HEAD:service"])
    );
}

#[test]
fn shallow_partial_sparse_and_detached_checkouts_are_judged() {
    let sandbox = Sandbox::counter().ready();
    sandbox.commit("One");
    sandbox.commit("Two");
    sandbox.git("config uploadpack.allowFilter true");
    let run = |folder: &str| RUN.replace("--app app", &format!("--app {folder}"));
    for (folder, how) in [("shallow", "--depth=1"), ("partial", "--filter=blob:none")] {
        sandbox.commit(folder);
        let url = format!("file://{}", sandbox.path("app").display());
        sandbox.git_in(".", &["clone", "--quiet", how, &url, folder]);
        sandbox.blindgate(&run(folder)).ends_in("PASS");
    }
    sandbox.blindgate(LOG).exits(0).says("a change that could not be read");
    std::fs::remove_file(sandbox.path("app/notes.txt")).unwrap();
    sandbox.git("switch --quiet --detach");
    sandbox.blindgate(&format!("{RUN} --author another")).exits(2).says("--series");
    sandbox.blindgate(&format!("{RUN} --series feature")).ends_in("PASS");
}

#[test]
fn a_link_to_the_verifiers_repository_names_none_of_its_files() {
    let sandbox = Sandbox::counter().ready();
    sandbox.commit_in("verifier", "Freeze");
    std::fs::remove_dir_all(sandbox.path("app/.git")).unwrap();
    sandbox.write("app/.git", "gitdir: ../verifier/.git\n");
    sandbox.blindgate(RUN).exits(4).never_shows("model.star");
}

#[test]
fn builds_that_fail_are_not_identical_and_a_tree_with_holes_is_refused() {
    let sandbox = Sandbox::counter().rules("identical_failures: 2").ready();
    sandbox.write("app/Procfile", "");
    for left in ["11 rounds left", "10 rounds left"] {
        sandbox.commit("Try");
        sandbox.blindgate(RUN).ends_in("FAIL").says(left);
    }
    sandbox.write("app/big.bin", "version https://git-lfs.github.com/spec/v1\nsize 1\n");
    sandbox.commit("Add a large file");
    sandbox.write("app/big.bin", "its content");
    sandbox.blindgate(RUN).exits(4).says("`big.bin` is a Git LFS file");
    std::os::unix::fs::symlink("../shared", sandbox.path("app/b")).unwrap();
    sandbox.git("add b");
    sandbox.git("commit --quiet --message link");
    sandbox.blindgate(RUN).exits(4).says("`b` is a link out");
    sandbox.git(&format!("update-index --add --cacheinfo 160000,{},a-library", "1".repeat(40)));
    sandbox.git("commit --quiet --message submodule");
    sandbox.blindgate(RUN).exits(4).says("`a-library` is a submodule");
    assert_eq!(sandbox.rounds("").len(), 2);
}

#[test]
fn no_new_name_and_no_moved_branch_buys_a_round_or_excuses_a_failure() {
    let sandbox = Sandbox::counter().rules("series: {rounds: 1}").switchable().ready();
    let passed = sandbox.commit("Build");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.git("branch --force main");
    sandbox.quirk("no_limit");
    sandbox.commit("Go on");
    sandbox.blindgate(&format!("{RUN} --base main")).ends_in("FAIL");

    sandbox.git("switch --quiet --create renamed");
    sandbox.commit("Again");
    sandbox
        .git_in("app", &["commit", "--amend", "--no-edit", "--author=other <other@example.com>"]);
    sandbox.blindgate(RUN).exits(4).says("the series feature has used all 1 rounds");
    sandbox
        .blindgate(&format!("{RUN} --series other --base {passed}"))
        .ends_in("NO_VERDICT")
        .says("the base fails");
}

#[test]
fn a_branch_that_is_behind_its_base_gets_no_final_wherever_the_builder_moves_that() {
    let sandbox = ready();
    sandbox.commit("Build");
    sandbox.git("switch --quiet main");
    sandbox.write("app/news.txt", "");
    let news = sandbox.commit_in("app", "Another's work");
    sandbox.git("switch --quiet feature");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.blindgate(&format!("{RUN} --stage final")).exits(4).says("--base");
    sandbox.blindgate(FINAL).exits(4).says("behind its base");
    sandbox.git("branch --force main main^");
    sandbox.blindgate(FINAL).exits(4).says("behind its base");

    sandbox.git(&format!("merge --quiet --no-edit {news}"));
    sandbox.blindgate(RUN).ends_in("PASS");
    let evidence = sandbox.blindgate(FINAL).ends_in("PASS").evidence();
    assert_eq!(
        (&evidence["blind"], &evidence["gate"]["reason"]),
        (&json!(false), &json!("the final passed"))
    );
}

#[test]
fn a_failure_that_a_wrong_model_caused_ends_with_it_and_a_true_one_does_not() {
    let sandbox = Sandbox::counter();
    sandbox.write(DEFECTS, "format: 1\nqualification: mutants\n");
    sandbox.replace(MODEL, "\"full\"", "\"ful\"");
    let sandbox = sandbox.ready();
    let amend = |old, new| {
        sandbox.replace(MODEL, old, new);
        sandbox.blindgate(&format!("{FREEZE} --reason typo")).exits(0);
        sandbox.blindgate(QUALIFY).exits(0);
    };
    sandbox.blindgate(RUN).ends_in("FAIL");
    amend("A counter", "The counter");
    sandbox.blindgate(RUN).ends_in("FAIL");
    assert!(sandbox.rounds("")[1]["result"]["times"].to_string().contains("earlier cards"));
    amend("\"ful\"", "\"full\"");
    sandbox.blindgate(RUN).ends_in("PASS");
}

#[test]
fn a_remote_that_refuses_what_the_app_printed_still_gets_the_verdict() {
    let sandbox = Sandbox::counter().switchable().ready();
    // In two halves, for the builder's change is pushed too.
    sandbox.replace("app/Procfile", "app: ", "app: echo xy''zzy; ");
    sandbox.commit("Print what looks like a secret");
    sandbox.git_in(".", &["init", "--quiet", "--bare", "ledger.git"]);
    let hook = "#!/bin/sh\nread old new name\n! git grep --quiet xyzzy $new\n";
    sandbox.write("ledger.git/hooks/pre-receive", hook);
    tool(sandbox.program("chmod").args(["+x", "ledger.git/hooks/pre-receive"]));
    sandbox.git_in("ledger.git", &["config", "uploadpack.allowFilter", "true"]);

    sandbox.quirk("no_limit");
    sandbox.blindgate(&format!("{RUN} --ledger ledger.git")).ends_in("FAIL").card("LIMIT");
    sandbox
        .blindgate(&format!("{LOG} --ledger ledger.git --execution 1"))
        .exits(0)
        .says("left out");
}

#[test]
fn what_windows_does_to_files_changes_nothing() {
    let sandbox = Sandbox::counter().ready();
    for file in [CLAIMS, MODEL, "app/public-spec/openapi.yaml"] {
        sandbox.replace(file, "\n", "\r\n");
    }
    sandbox.write("verifier/public/.DS_Store", "");
    sandbox.write("app/.gitattributes", "*.ps1 text working-tree-encoding=UTF-16\n");
    std::fs::write(sandbox.path("app/hello.ps1"), b"\xff\xfeh\0i\0\n\0").unwrap();
    sandbox.commit("Work on Windows");
    sandbox.blindgate(&format!("{RUN} --stage fast")).ends_in("PASS");
}
