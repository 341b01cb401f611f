//! Outside a trial, nothing of `hidden/` reaches the builder.

use std::sync::Arc;

use async_trait::async_trait;
use blindgate_driver::host::Host;
use blindgate_simulator::{Answer, Disconnected, Process, Program, Simulation};

use crate::attestation::statement;
use crate::common::*;

const MARKER: &str = "xyzzy";

/// A counter with the marker on every line of its hidden files, and a rule that throws on a note
/// that the reference never gives.
fn marked() -> Sandbox {
    let sandbox = Sandbox::counter();
    let rule = "lambda seen: {'plain': None}[seen['get_total'][0]['note']]";
    sandbox.append(MODEL, &format!("{MARKER} = {rule}\ninvariant('READS', 'a note', {MARKER})\n"));
    sandbox.replace(DEFECTS, "id: no_limit", &format!("id: {MARKER}"));
    let banks = ["verifier/hidden/seeds/feedback.txt", "verifier/hidden/seeds/final.txt"];
    for file in [MODEL, DEFECTS].into_iter().chain(banks) {
        sandbox.replace(file, "\n", &format!(" # {MARKER}\n"));
    }
    sandbox
}

fn qualified() -> Sandbox {
    marked().switchable().ready()
}

/// What is signed is encoded, so it is read here too.
#[track_caller]
fn keeps_secrets(sandbox: &Sandbox, run: Outcome) {
    let bundle = "out/attestation.sigstore.json";
    let signed = sandbox.path(bundle).exists().then(|| statement(sandbox, bundle).to_string());
    sandbox.seeds("final").iter().filter_map(|line| line.get(..32)).chain([MARKER]).fold(
        run,
        |run, it| {
            assert!(!signed.as_ref().is_some_and(|signed| signed.contains(it)), "{it} is signed");
            run.never_shows(it)
        },
    );
}

#[test]
fn a_verdict_shows_nothing_hidden() {
    let sandbox = qualified();
    keeps_secrets(&sandbox, sandbox.blindgate(RUN).ends_in("PASS"));
    keeps_secrets(&sandbox, sandbox.blindgate(FINAL).ends_in("PASS"));
    sandbox.replace("app/app.py", "\"no_limit\"", "\"\"");
    sandbox.commit("Break it");
    keeps_secrets(&sandbox, sandbox.blindgate(RUN).ends_in("FAIL").never_shows("model.star"));
    keeps_secrets(&sandbox, sandbox.blindgate(&format!("{LOG} --json")).exits(0));
}

#[test]
fn the_logs_of_an_app_that_saw_hidden_requests_stay_with_the_verifier() {
    let sandbox = qualified();
    // In two halves, for the log shows the builder's own change too.
    let tell = "os.write(2, b'xy' + b'zzy'); os._exit(7)";
    sandbox.replace("app/app.py", "os._exit(7)", tell);
    sandbox.commit("Tell");
    sandbox.quirk("exits");
    keeps_secrets(&sandbox, sandbox.blindgate(RUN).ends_in("FAIL"));
    sandbox.blindgate(&format!("{LOG} --execution 1")).says(MARKER);
}

#[test]
fn a_model_that_throws_in_a_run_is_shown_to_its_owner_only() {
    let sandbox = qualified();
    sandbox.quirk("tells_order");
    keeps_secrets(&sandbox, sandbox.blindgate(RUN).ends_in("NO_VERDICT").says("log --execution 1"));
    sandbox.blindgate(&format!("{LOG} --execution 1")).says(MARKER);
    sandbox.trial("").ends_in("NO_VERDICT").says(MARKER);
}

/// An app whose every request panics inside the gate's process, and quotes the worst that it could.
struct Panics(String);

#[async_trait]
impl Program for Panics {
    async fn serve(
        &self,
        _: &Process,
        _: &http::Request<bytes::Bytes>,
    ) -> Result<Answer, Disconnected> {
        panic!("a crash on purpose: {}", self.0)
    }
}

/// The executable has no way to crash on demand. So this test runs itself again with this variable, and
/// then is the gate, on a host whose app panics.
const CRASHING_GATE: &str = "BLINDGATE_TEST_CRASHING_GATE";

#[test]
fn a_panic_is_shown_to_the_owner_only() {
    if let Ok(words) = std::env::var(CRASHING_GATE) {
        let bank = std::fs::read_to_string("verifier/hidden/seeds/final.txt").unwrap();
        let host: Arc<dyn Host> = Arc::new(Simulation::new(Panics(bank), 0));
        std::process::exit(blindgate::main_on(&host, &words.split(' ').collect::<Vec<_>>()).into());
    }
    let sandbox = qualified();
    let crashing = |words: &str| {
        let mut gate = sandbox.program(std::env::current_exe().unwrap().to_str().unwrap());
        gate.args(["--exact", "secrecy::a_panic_is_shown_to_the_owner_only", "--nocapture"]);
        sandbox.finish(gate.env(CRASHING_GATE, format!("blindgate {words}")))
    };
    keeps_secrets(&sandbox, crashing(RUN).ends_in("NO_VERDICT").says("crashed"));
    sandbox.blindgate(&format!("{LOG} --execution 1")).says(&sandbox.seeds("final")[0][..32]);
    sandbox.blindgate(RUN).ends_in("PASS");
    keeps_secrets(&sandbox, crashing(FINAL).ends_in("NO_VERDICT").never_shows("crash"));
    sandbox.blindgate(FINAL).exits(4).says("has had its final");
}

#[test]
fn a_final_shows_nothing_however_it_ends() {
    let sandbox = qualified();
    let endings =
        [("tells_order", "NO_VERDICT"), ("dies_at_start", "FAIL"), ("hostile_text", "FAIL")];
    for (number, (quirk, verdict)) in (1..).zip(endings) {
        let who = format!("--series {number} --author {number}");
        sandbox.quirk("");
        sandbox.commit("Another");
        sandbox.blindgate(&format!("{RUN} {who}")).ends_in("PASS");
        sandbox.quirk(quirk);
        let last = sandbox.blindgate(&format!("{FINAL} {who}")).ends_in(verdict);
        keeps_secrets(&sandbox, last.never_shows("forged").never_shows("BOOT").never_shows("ADDS"));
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
        let sandbox = marked();
        sandbox.replace(file, old, new);
        keeps_secrets(&sandbox, sandbox.blindgate(RUN).exits(2).says("blindgate check"));
        keeps_secrets(
            &sandbox,
            sandbox.blindgate("run --verifier ./verifier/../verifier/").exits(2),
        );
        sandbox.trial("").exits(2).says(MARKER);
    }
}

#[test]
fn a_verifier_inside_the_apps_folder_is_refused() {
    let run = Sandbox::counter().blindgate("run --verifier verifier --launcher process --out out");
    run.exits(2).says("inside the app's folder");
}

#[test]
fn a_verifier_anywhere_in_the_apps_repository_is_refused() {
    let sandbox = Sandbox::counter().ready();
    std::fs::remove_dir_all(sandbox.path("app/.git")).unwrap();
    sandbox.copy("app", "all/service");
    sandbox.copy("verifier", "all/gate");
    sandbox.commit_in("all", "Build");
    let run = RUN.replace("--app app", "--app all/service");
    sandbox
        .blindgate(&run.replace("--verifier verifier", "--verifier all/gate"))
        .exits(2)
        .says("its repository");
    sandbox.blindgate(&run).exits(4).says("committed in the app's repository");
    std::fs::remove_dir_all(sandbox.path("all/gate")).unwrap();
    sandbox.commit_in("all", "Take it out");
    sandbox.blindgate(&run).exits(4).says("draw new ones");
}

#[test]
fn the_owners_output_is_private_and_apart_from_the_builders() {
    let sandbox = marked().switchable();
    sandbox.append(DEPLOYMENT, "secrets: [PASSWORD]\n");
    sandbox.replace("app/Procfile", "app: ", "app: echo it is $PASSWORD; ");
    let by_default = |words: &str| sandbox.blindgate(&words.replace(" --out out", ""));
    by_default(QUALIFY).exits(0);
    sandbox.quirk("no_limit");
    by_default(&format!("{RUN} --trial")).exits(1).says("verifier/state/owner/app.log");
    assert!(sandbox.read("verifier/state/owner/app.log").contains("it is ***"));
    let mut builders = sandbox.list("blindgate-out");
    builders.sort();
    assert_eq!(builders, ["evidence.json", "junit.xml"]);

    // The user may name one folder for both.
    sandbox.blindgate(QUALIFY).exits(0);
    sandbox.seal();
    keeps_secrets(&sandbox, sandbox.blindgate(RUN).ends_in("FAIL"));
    sandbox.blindgate("init --verifier new").exits(0);
    let hidden =
        "verifier/state/owner verifier/state/ledger/objects verifier/state/*.json new/hidden";
    let open = tool(&mut sandbox.shell(&format!(
        "find {hidden} -type f -perm /077; find verifier/hidden -prune -perm /077"
    )));
    assert_eq!(open, "");
}
