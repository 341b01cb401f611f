//! Outside a trial, nothing of `hidden/` reaches the builder.

use crate::attestation::statement;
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
    marked().switchable().ready()
}

/// What is signed is encoded, so it is read here too.
#[track_caller]
fn keeps_secrets(lab: &Lab, run: Outcome) {
    let bundle = "out/attestation.sigstore.json";
    let signed = lab.path(bundle).exists().then(|| statement(lab, bundle).to_string());
    lab.seeds("final").iter().filter_map(|line| line.get(..32)).chain([MARKER]).fold(
        run,
        |run, it| {
            assert!(!signed.as_ref().is_some_and(|signed| signed.contains(it)), "{it} is signed");
            run.never_shows(it)
        },
    );
}

#[test]
fn a_verdict_shows_nothing_hidden() {
    let lab = qualified();
    keeps_secrets(&lab, lab.blindgate(RUN).ends_in("PASS"));
    keeps_secrets(&lab, lab.blindgate(FINAL).ends_in("PASS"));
    lab.replace("app/app.py", "\"no_limit\"", "\"\"");
    lab.commit("Break it");
    keeps_secrets(&lab, lab.blindgate(RUN).ends_in("FAIL").never_shows("model.star"));
    keeps_secrets(&lab, lab.blindgate(&format!("{LOG} --json")).exits(0));
}

#[test]
fn the_logs_of_an_app_that_saw_hidden_requests_stay_with_the_verifier() {
    let lab = qualified();
    // In two halves, for the log shows the builder's own change too.
    let tell = "os.write(2, b'xy' + b'zzy'); os._exit(7)";
    lab.replace("app/app.py", "os._exit(7)", tell);
    lab.commit("Tell");
    lab.quirk("exits");
    keeps_secrets(&lab, lab.blindgate(RUN).ends_in("FAIL"));
    lab.blindgate(&format!("{LOG} --execution 1")).says(MARKER);
}

#[test]
fn a_model_that_throws_in_a_run_is_shown_to_its_owner_only() {
    let lab = qualified();
    lab.quirk("tells_order");
    keeps_secrets(&lab, lab.blindgate(RUN).ends_in("NO_VERDICT").says("log --execution 1"));
    lab.blindgate(&format!("{LOG} --execution 1")).says(MARKER);
    lab.trial("").ends_in("NO_VERDICT").says(MARKER);
}

#[test]
fn a_panic_is_shown_to_the_owner_only() {
    let lab = qualified();
    keeps_secrets(
        &lab,
        lab.blindgate(&format!("{RUN} --crash")).ends_in("NO_VERDICT").says("crashed"),
    );
    lab.blindgate(&format!("{LOG} --execution 1")).says(&lab.seeds("final")[0][..32]);
    lab.blindgate(RUN).ends_in("PASS");
    keeps_secrets(
        &lab,
        lab.blindgate(&format!("{FINAL} --crash")).ends_in("NO_VERDICT").never_shows("crash"),
    );
    lab.blindgate(FINAL).exits(4).says("has had its final");
}

#[test]
fn a_final_shows_nothing_however_it_ends() {
    let lab = qualified();
    let endings =
        [("tells_order", "NO_VERDICT"), ("dies_at_start", "FAIL"), ("hostile_text", "FAIL")];
    for (number, (quirk, verdict)) in (1..).zip(endings) {
        let who = format!("--series {number} --author {number}");
        lab.quirk("");
        lab.commit("Another");
        lab.blindgate(&format!("{RUN} {who}")).ends_in("PASS");
        lab.quirk(quirk);
        let last = lab.blindgate(&format!("{FINAL} {who}")).ends_in(verdict);
        keeps_secrets(&lab, last.never_shows("forged").never_shows("BOOT").never_shows("ADDS"));
    }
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
        keeps_secrets(&lab, lab.blindgate(RUN).exits(2).says("blindgate check"));
        keeps_secrets(&lab, lab.blindgate("run --verifier ./verifier/../verifier/").exits(2));
        lab.trial("").exits(2).says(MARKER);
    }
}

#[test]
fn a_verifier_inside_the_apps_folder_is_refused() {
    let run = Lab::counter().blindgate("run --verifier verifier --launcher process --out out");
    run.exits(2).says("inside the app's folder");
}
