//! A run on several deployments, and a qualification on several machines.

use crate::common::*;

const RECORD: &str = "verifier/state/qualification-process.json";

#[test]
fn more_jobs_start_more_deployments_and_leave_nothing_behind() {
    let sandbox = Sandbox::directory();
    sandbox.replace(
        "app/Procfile",
        ": exec ",
        &format!(": echo >>{}; exec ", sandbox.path("starts").display()),
    );
    sandbox.trial("--jobs 3 --stage behavioral").ends_in("PASS");
    assert_eq!(sandbox.read("starts").lines().count(), 3);
    assert_eq!(sandbox.list("tmp"), [""; 0]);
    sandbox.trial("--jobs 0").exits(2).says("from 1 to 64, or `auto`");
}

#[test]
fn a_deployment_that_does_not_start_leaves_its_share_to_the_others() {
    let sandbox = Sandbox::directory();
    sandbox.replace(
        "app/Procfile",
        ": exec ",
        &format!(": echo >>{}; mkdir only && exec ", sandbox.path("tries").display()),
    );
    sandbox.trial("--jobs 3 --stage behavioral").ends_in("PASS");
    assert_eq!(sandbox.read("tries").lines().count(), 3);
}

#[test]
fn processes_that_may_share_their_data_are_started_once_unless_the_user_asks() {
    let sandbox = Sandbox::directory();
    sandbox.replace(
        "app/Procfile",
        ": exec ",
        &format!(": echo >>{}; exec ", sandbox.path("starts").display()),
    );
    sandbox.trial("--stage behavioral").ends_in("PASS");
    assert_eq!(sandbox.read("starts").lines().count(), 1);
}

fn shard(sandbox: &Sandbox, shard: &str, folder: &str) -> Outcome {
    sandbox.blindgate(&format!(
        "{} --shard {shard}",
        QUALIFY.replace("out out", &format!("out {folder}"))
    ))
}

fn merge(sandbox: &Sandbox, places: &str) -> Outcome {
    sandbox.blindgate(&format!("{QUALIFY} --merge {places}"))
}

#[test]
fn shards_add_up_to_the_same_qualification() {
    let sandbox = Sandbox::counter();
    for index in 1..=4 {
        shard(&sandbox, &format!("{index}/4"), &format!("parts/{index}"))
            .exits(0)
            .says("Only a merge");
    }
    assert!(!sandbox.path(RECORD).exists());
    merge(&sandbox, "parts").exits(0).says("all 2 defects are caught");
    let merged = sandbox.json(RECORD);
    sandbox.blindgate(&format!("{QUALIFY} --jobs 4")).exits(0);
    assert_eq!(merged, sandbox.json(RECORD));
}

#[test]
fn a_shard_that_is_missing_doubled_or_from_elsewhere_qualifies_nothing() {
    let sandbox = Sandbox::counter();
    for (which, folder) in [("1/2", "one"), ("2/2", "two"), ("3/3", "third")] {
        shard(&sandbox, which, folder).exits(0);
    }
    let refused = |places, why| _ = merge(&sandbox, places).exits(4).says(why);
    refused("one", "missing shard 2/2");
    refused("tmp", "no file shard-I-of-N.json");
    refused("one two two", "are both shard 2/2");
    refused("one two third", "divide it differently");
    sandbox
        .blindgate("qualify --verifier verifier --merge one two")
        .exits(4)
        .says("process launcher");
    merge(&sandbox, "one app/app.py").exits(2).says("is no shard");
    shard(&sandbox, "3/2", "one").exits(2).says("write I/N");

    let (file, whole) = ("two/shard-2-of-2.json", sandbox.json("two/shard-2-of-2.json"));
    for (field, value, why) in [
        ("defects", serde_json::json!([]), "lacks some"),
        ("engine", "0.0.1".into(), "blindgate 0.0.1"),
    ] {
        let mut part = whole.clone();
        part["record"][field] = value;
        sandbox.write(file, &part.to_string());
        refused("one two", why);
    }
    sandbox.append(MODEL, "# changed\n");
    shard(&sandbox, "2/2", "two").exits(0);
    refused("one two", "from another verifier");
    assert!(!sandbox.path(RECORD).exists());
}

#[test]
fn a_defect_that_one_shard_misses_fails_the_merge() {
    let sandbox = Sandbox::counter();
    sandbox.replace(DEFECTS, "QUIRK: adds_twice", "QUIRK: harmless");
    shard(&sandbox, "1/2", "parts").exits(0);
    shard(&sandbox, "2/2", "parts").exits(1).says("adds_twice is not caught");
    merge(&sandbox, "parts").exits(1).says("adds_twice is not caught");
    assert_eq!(sandbox.json(RECORD)["qualified"], false);
}
