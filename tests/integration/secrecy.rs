//! Outside a trial, nothing of `hidden/` reaches the builder.

use crate::common::*;

const MARKER: &str = "xyzzy";

/// A counter with the marker on every line of its hidden files, and a rule that throws on a note
/// that the reference never gives.
fn marked() -> Lab {
    let lab = Lab::counter();
    let rule = "lambda seen: {'plain': None}[seen['get_total'][0]['note']]";
    lab.append(MODEL, &format!("{MARKER} = {rule}\ninvariant('READS', 'a note', {MARKER})\n"));
    lab.replace(DEFECTS, "id: no_limit", &format!("id: {MARKER}"));
    let banks = ["verifier/hidden/seeds/feedback.txt", "verifier/hidden/seeds/final.txt"];
    for file in [MODEL, DEFECTS].into_iter().chain(banks) {
        lab.replace(file, "\n", &format!(" # {MARKER}\n"));
    }
    lab
}

fn qualified() -> Lab {
    let lab = marked();
    lab.blindgate(QUALIFY).exits(0);
    std::fs::remove_dir_all(lab.path("out")).unwrap();
    lab
}

#[track_caller]
fn keeps_secrets(run: Outcome) {
    let seeds = Lab::counter().seeds("final");
    seeds.iter().fold(run.never_shows(MARKER), |run, seed| run.never_shows(seed));
}

#[test]
fn a_verdict_shows_nothing_hidden() {
    let lab = qualified();
    keeps_secrets(lab.blindgate(RUN).ends_in("PASS"));
    lab.build_in("QUIRK=no_limit");
    keeps_secrets(lab.blindgate(RUN).ends_in("FAIL").never_shows("model.star"));
}

#[test]
fn the_logs_of_an_app_that_saw_hidden_requests_stay_with_the_verifier() {
    let lab = qualified();
    let tell = format!("os.write(2, b'{MARKER}'); os._exit(7)");
    lab.replace("app/app.py", "os._exit(7)", &tell);
    lab.build_in("QUIRK=exits");
    keeps_secrets(lab.blindgate(RUN).ends_in("FAIL"));
    assert!(lab.read("verifier/state/app.log").contains(MARKER));
}

#[test]
fn a_model_that_throws_in_a_run_is_shown_to_its_owner_only() {
    let lab = qualified();
    lab.build_in("QUIRK=tells_order");
    keeps_secrets(lab.blindgate(RUN).ends_in("NO_VERDICT").says("last-breakdown.txt"));
    assert!(lab.read("verifier/state/last-breakdown.txt").contains(MARKER));
    lab.trial("").ends_in("NO_VERDICT").says(MARKER);
}

#[test]
fn a_broken_hidden_file_is_shown_to_its_owner_only() {
    let breaks = [
        (MODEL, "s.total += amount", "s.total += += amount"),
        (MODEL, "record(total = 0)", "fail('xyzzy')"),
        (DEFECTS, "claims: [LIMIT]", "claims: 7"),
    ];
    for (file, old, new) in breaks {
        let lab = marked();
        lab.replace(file, old, new);
        keeps_secrets(lab.blindgate(RUN).exits(2).says("blindgate check"));
        keeps_secrets(lab.blindgate("run --verifier ./verifier/../verifier/").exits(2));
        lab.trial("").exits(2).says(MARKER);
    }
}

#[test]
fn a_verifier_inside_the_apps_folder_is_refused() {
    let run = Lab::counter().blindgate("run --verifier verifier --launcher process --out out");
    run.exits(2).says("inside the app's folder");
}
