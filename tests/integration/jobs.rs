//! A run on several deployments, and a qualification on several machines.

use crate::common::*;

const RECORD: &str = "verifier/state/qualification-process.json";

#[test]
fn more_jobs_give_the_same_verdict_and_statuses() {
    let lab = Lab::directory();
    lab.replace("app/Procfile", ": exec ", ": echo >>starts; exec ");
    for (defect, verdict) in
        [("", "PASS"), ("bulk_same_email", "FAIL"), ("lost_on_restart", "FAIL")]
    {
        let [one, three] = [1, 3].map(|jobs| {
            lab.write("app/starts", "");
            let run = lab.trial(&format!("--jobs {jobs} --set BROKEN={defect}")).ends_in(verdict);
            let statuses = ["PASS", "FAIL", "SKIPPED"].map(|status| run.claims(status));
            (statuses, lab.read("app/starts").len())
        });
        assert_eq!(one.0, three.0, "{defect}");
        assert!(three.1 >= one.1 + 2, "{one:?}, {three:?}");
    }
    assert_eq!(lab.list("tmp"), [""; 0]);
}

#[test]
fn a_deployment_that_does_not_start_leaves_its_share_to_the_others() {
    let lab = Lab::counter();
    lab.replace("app/Procfile", ": exec ", ": mkdir only && exec ");
    lab.trial("--jobs 3").ends_in("PASS");
    lab.trial("--jobs 0").exits(2).says("from 1 to 64");
}

#[test]
fn what_a_later_stage_finds_early_does_not_count_if_an_earlier_one_fails() {
    let lab = Lab::counter();
    lab.replace("app/app.py", "LIMIT = 5", "LIMIT = 50");
    lab.replace("app/app.py", "\"ok\"", "\"fine\"");
    let run = lab.trial("").ends_in("FAIL").never_shows("LIMIT failed");
    assert_eq!(
        (run.claims("FAIL"), run.claims("SKIPPED")),
        (vec!["BOOT".into()], vec!["LIMIT".into()])
    );
}

fn shard(lab: &Lab, shard: &str, folder: &str) -> Outcome {
    lab.blindgate(&format!(
        "{} --shard {shard}",
        QUALIFY.replace("out out", &format!("out {folder}"))
    ))
}

fn merge(lab: &Lab, places: &str) -> Outcome {
    lab.blindgate(&format!("{QUALIFY} --merge {places}"))
}

#[test]
fn shards_add_up_to_the_same_qualification() {
    let lab = Lab::counter();
    for index in 1..=4 {
        shard(&lab, &format!("{index}/4"), &format!("parts/{index}")).exits(0).says("Only a merge");
    }
    assert!(!lab.path(RECORD).exists());
    merge(&lab, "parts").exits(0).says("all 2 defects are caught");
    let merged = lab.json(RECORD);
    lab.blindgate(&format!("{QUALIFY} --jobs 4")).exits(0);
    assert_eq!(merged, lab.json(RECORD));
}

#[test]
fn a_shard_that_is_missing_doubled_or_from_elsewhere_qualifies_nothing() {
    let lab = Lab::counter();
    for (which, folder) in [("1/2", "one"), ("2/2", "two"), ("3/3", "third")] {
        shard(&lab, which, folder).exits(0);
    }
    let refused = |places, why| _ = merge(&lab, places).exits(4).says(why);
    refused("one", "missing shard 2/2");
    refused("tmp", "no file shard-I-of-N.json");
    refused("one two two", "are both shard 2/2");
    refused("one two third", "divide it differently");
    lab.blindgate("qualify --verifier verifier --merge one two").exits(4).says("process launcher");
    merge(&lab, "one app/app.py").exits(2).says("is no shard");
    shard(&lab, "3/2", "one").exits(2).says("write I/N");

    let (file, whole) = ("two/shard-2-of-2.json", lab.json("two/shard-2-of-2.json"));
    for (field, value, why) in [
        ("defects", serde_json::json!([]), "lacks some"),
        ("engine", "0.0.1".into(), "blindgate 0.0.1"),
    ] {
        let mut part = whole.clone();
        part["record"][field] = value;
        lab.write(file, &part.to_string());
        refused("one two", why);
    }
    lab.append(MODEL, "# changed\n");
    shard(&lab, "2/2", "two").exits(0);
    refused("one two", "from another verifier");
    assert!(!lab.path(RECORD).exists());
}

#[test]
fn a_defect_that_one_shard_misses_fails_the_merge() {
    let lab = Lab::counter();
    lab.replace(DEFECTS, "QUIRK: adds_twice", "QUIRK: harmless");
    shard(&lab, "1/2", "parts").exits(0);
    shard(&lab, "2/2", "parts").exits(1).says("adds_twice is not caught");
    merge(&lab, "parts").exits(1).says("adds_twice is not caught");
    assert_eq!(lab.json(RECORD)["qualified"], false);
}
