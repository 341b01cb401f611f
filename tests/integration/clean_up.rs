//! Nothing outlives a run under the process launcher, and runs do not collide.

use rustix::process::Signal;

use crate::common::*;

/// A zombie has ended, and only waits for its parent.
fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Signals a run whose app has a child in its group, one outside it, and one that ignores SIGTERM.
/// Returns the ids of all four processes.
fn stopped_by(lab: &Lab, signal: Signal) -> (Outcome, Vec<String>) {
    let children = ["sleep 600", "setsid sleep 600", "(trap '' TERM; exec sleep 600)"];
    let script = children.map(|child| format!("{child} & echo $! >>pids; ")).concat();
    lab.replace("app/Procfile", "exec ", &format!("{script}echo $$ >>pids; exec "));
    lab.replace(DEPLOYMENT, "answer: 10", "answer: 600");
    let mut command = lab.command(&format!("{RUN} --trial --set QUIRK=hangs"));
    let mut run = Background::start(lab, &mut command);
    run.await_text("sequences");
    let pids: Vec<_> = lab.read("app/pids").lines().map(String::from).collect();
    assert_eq!(pids.iter().filter(|pid| is_alive(pid)).count(), 4);
    (run.stop(signal), pids)
}

#[test]
fn an_interrupted_run_leaves_nothing() {
    for signal in [Signal::INT, Signal::TERM] {
        let lab = Lab::counter();
        let (run, pids) = stopped_by(&lab, signal);
        run.exits(3).says("interrupted");
        assert!(!pids.iter().any(|pid| is_alive(pid)), "one of {pids:?} is alive");
        assert_eq!(lab.list("tmp"), [""; 0]);
    }
}

#[test]
fn a_killed_run_is_cleaned_up_after() {
    let lab = Lab::counter();
    let (_, pids) = stopped_by(&lab, Signal::KILL);
    eventually("the app's processes are gone", || !pids.iter().any(|pid| is_alive(pid)));
    eventually("the temporary folders are gone", || lab.list("tmp").is_empty());
}

#[test]
fn two_runs_at_once_both_pass_and_leave_nothing() {
    let lab = Lab::directory();
    let start = |out| Background::start(&lab, &mut lab.command(&format!("{RUN}/{out} --trial")));
    for run in ["one", "other"].map(start) {
        run.finish().exits(0);
    }
    assert_eq!(lab.list("tmp"), [""; 0]);
}
