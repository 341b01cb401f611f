//! Nothing outlives a run under the process launcher, and runs do not collide.

use rustix::process::Signal;

use crate::common::*;

/// A zombie has ended, and only waits for its parent.
fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Signals a run whose app has a child in its group, one outside it, and one that ignores SIGTERM.
/// Returns the ids of all four processes.
fn stopped_by(sandbox: &Sandbox, signal: Signal) -> (Outcome, Vec<String>) {
    let children = ["sleep 600", "setsid sleep 600", "(trap '' TERM; exec sleep 600)"];
    let script = children.map(|child| format!("{child} & echo $! >>$PIDS; ")).concat();
    sandbox.replace(
        "app/Procfile",
        "exec ",
        &format!("PIDS={}; {script}echo $$ >>$PIDS; exec ", sandbox.path("pids").display()),
    );
    sandbox.replace(DEPLOYMENT, "answer: 10", "answer: 600");
    let mut command = sandbox.command(&format!("{RUN} --trial --set QUIRK=hangs"));
    let mut run = Background::start(sandbox, &mut command);
    run.await_text("sequences");
    let pids: Vec<_> = sandbox.read("pids").lines().map(String::from).collect();
    assert_eq!(pids.iter().filter(|pid| is_alive(pid)).count(), 4);
    (run.stop(signal), pids)
}

#[test]
fn an_interrupted_run_leaves_nothing() {
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = Sandbox::counter();
        let (run, pids) = stopped_by(&sandbox, signal);
        run.exits(3).says("interrupted");
        assert!(!pids.iter().any(|pid| is_alive(pid)), "one of {pids:?} is alive");
        assert_eq!(sandbox.list("tmp"), [""; 0]);
    }
}

#[test]
fn a_killed_run_is_cleaned_up_after() {
    let sandbox = Sandbox::counter();
    let (_, pids) = stopped_by(&sandbox, Signal::KILL);
    eventually("the app's processes are gone", || !pids.iter().any(|pid| is_alive(pid)));
    eventually("the temporary folders are gone", || sandbox.list("tmp").is_empty());
}

#[test]
fn two_runs_at_once_both_pass_and_leave_nothing() {
    let sandbox = Sandbox::directory();
    let start =
        |out| Background::start(&sandbox, &mut sandbox.command(&format!("{RUN}/{out} --trial")));
    for run in ["one", "other"].map(start) {
        run.finish().exits(0);
    }
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}

#[test]
fn a_killed_recorded_run_leaves_no_copy_of_the_app() {
    let sandbox = Sandbox::counter().switchable().ready();
    sandbox.quirk("hangs");
    let mut run = Background::start(&sandbox, &mut sandbox.command(RUN));
    run.await_text("judge");
    run.stop(Signal::KILL);
    eventually("the temporary folders are gone", || sandbox.list("tmp").is_empty());
}

#[test]
fn a_trial_runs_a_copy_without_the_verifier_and_leaves_the_users_files_whole() {
    let sandbox = Sandbox::counter();
    sandbox.write("app/dev.db", "my data");
    std::os::unix::fs::symlink(sandbox.path("app/dev.db"), sandbox.path("app/link.db")).unwrap();
    sandbox.copy("verifier", "app/gate");
    sandbox.replace(
        "app/Procfile",
        "exec ",
        "echo >dev.db; echo >link.db; ! test -e gate && exec ",
    );
    sandbox
        .blindgate("run --verifier app/gate --app app --launcher process --out out --trial")
        .ends_in("PASS");
    assert_eq!(sandbox.read("app/dev.db"), "my data");
}

#[test]
fn publish_removes_only_what_it_wrote() {
    let sandbox = Sandbox::counter();
    for name in ["old.md", "edited.md"] {
        sandbox.write(&format!("verifier/public/{name}"), "A ruling.");
    }
    sandbox.blindgate(PUBLISH).exits(0);
    for name in ["old.md", "edited.md"] {
        std::fs::remove_file(sandbox.path(&format!("verifier/public/{name}"))).unwrap();
    }
    sandbox.append("app/public-spec/edited.md", "My note.");
    sandbox.write("app/public-spec/draft.md", "My draft.");
    sandbox
        .blindgate(PUBLISH)
        .exits(0)
        .says("Kept public-spec/draft.md")
        .says("Kept public-spec/edited.md");
    let exists = |name| sandbox.path(&format!("app/public-spec/{name}.md")).exists();
    assert_eq!(["old", "edited", "draft"].map(exists), [false, true, true]);
}
