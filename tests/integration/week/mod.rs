//! A team's week through the Action: a monorepo with a bug on main, a contract that changes, a
//! payment provider, and pull requests from agents, people and Dependabot.

mod team;

use serde_json::json;

use team::{API, LOGIN, Team, free_port, registry};

use crate::billing::short;
use crate::common::*;
use crate::compose::require_images;

const BOT: &str = "dependabot[bot]";
const VOIDS_PAID: &str =
    "claim: INVOICES, operation: void_invoice, branch: '409', shows: [the status 200]";
const CHARGES_TWICE: &str = "claim: CHARGED-ONCE, operation: payment_authorized, branch: CHARGED-ONCE, \
    shows: ['afterwards the view payments.charges: 200, wrong at the body']";

/// Makes one of the reference's defects the app's own, or mends it again.
fn plant(sandbox: &Sandbox, defect: &str) {
    sandbox.replace(API, &format!("BROKEN == \"{defect}\""), &format!("BROKEN != \"{defect}\""));
}

fn mend(sandbox: &Sandbox, defect: &str) {
    sandbox.replace(API, &format!("BROKEN != \"{defect}\""), &format!("BROKEN == \"{defect}\""));
}

#[test]
fn nobody_is_blocked_for_what_they_did_not_cause_and_no_pass_is_unearned() {
    let (sandbox, port) = (short(&[]), free_port());
    require_images(&sandbox, &["python:3.11-slim-bookworm", "redis:7-bookworm"]);
    sandbox.write(DEFECTS, "format: 1\nqualification: mutants\n");
    sandbox.replace(DEPLOYMENT, "payment_authorized: 1.5", "payment_authorized: 1");
    sandbox.replace(DEPLOYMENT, "recover: 2", "recover: 0.5");
    sandbox.append(
        "verifier/public/build.yaml",
        &format!("images: ['127.0.0.1:{port}/acme/base:1']\n"),
    );
    // The app would not start if it could see an ignored path.
    sandbox.replace("app/Procfile", "api: exec", "api: ! test -e docs && ! test -e web && exec");
    plant(&sandbox, "voids_paid");
    let mut team = Team { hub: Hub::new(sandbox, "process"), pulls: 0.into() };

    it_starts_by_watching(&mut team);
    a_bug_on_main_is_listed_and_others_still_block(&team);
    the_contract_changes(&team);
    a_hotfix_at_night_breaks_main(&team);
    dependabot_updates(&team);
    a_private_base_image(&mut team, port);

    let rounds = team.rounds();
    let series = |wanted: &dyn Fn(&serde_json::Value) -> bool| {
        rounds
            .iter()
            .filter(|it| wanted(it))
            .map(|it| it["series"]["name"].as_str().unwrap())
            .collect::<Vec<_>>()
    };
    // The three that broke something themselves, and the hotfix.
    assert_eq!(series(&|it| it["spent"] == true).len(), 4, "{}", team.log(""));
    let finals =
        rounds.iter().filter(|it| it["stage"] == "final" && it["result"]["verdict"] == "PASS");
    let passed: Vec<_> = finals.map(|it| it["observed"]["commit_out"].clone()).collect();
    for run in team.hub.list("check_runs").iter().filter(|it| it["conclusion"] == "success") {
        let says = |words| run["summary"].as_str().unwrap().contains(words);
        let is_earned = passed.contains(&run["head_sha"]) || says("this commit has the files of");
        assert!(is_earned != says("nothing to judge"), "{run}");
    }
    team.log("--check").says("The ledger is whole");
}

fn it_starts_by_watching(team: &mut Team) {
    let gate = team.hub.variables.clone();
    let own = team.hub.token(json!({APP: {"contents": "read", "pull_requests": "write"}}));
    let variables = &mut team.hub.variables;
    variables.retain(|name, _| !name.starts_with("INPUT_APP") && !name.starts_with("ACTIONS_ID"));
    let inputs = [("MODE", "observe".to_owned()), ("TOKEN", own)];
    variables.extend(inputs.map(|(name, value)| (format!("INPUT_{name}"), value)));

    let code = team.open("agent", "services/billing", |_| {});
    let run = team.gate(code).exits(0).never_shows("no-app");
    assert_eq!((team.output().as_str(), &run.evidence()["trial"]), ("FAIL", &json!(true)));
    assert!(!run.files.contains_key("attestation.sigstore.json"));
    let comment = team.comment(code);
    assert!(comment.contains("only observes") && comment.contains("Card 1: INVOICES"), "{comment}");
    team.merge(code, true);
    let docs = team.open("maintainer", "docs", |_| {});
    team.gate(docs).exits(0);
    team.merge(docs, true);
    assert!(team.comment(docs).is_empty() && team.hub.list("check_runs").is_empty());
    team.log("").says("no execution yet");
    team.hub.variables = gate;
}

fn a_bug_on_main_is_listed_and_others_still_block(team: &Team) {
    team.sandbox().list_known(&[VOIDS_PAID], "2999-01-01");
    team.amend("");
    team.writes_docs("maintainer", "docs");

    let wrong = ["\"amount_cents\": amount, \"status\"", "\"amount_cents\": 1, \"status\""];
    let number =
        team.open("agent", "services/billing", |sandbox| sandbox.replace(API, wrong[0], wrong[1]));
    assert_eq!(team.gate(number).ends_in("FAIL").claims("FAIL"), ["INVOICES"]);
    team.sandbox().replace(API, wrong[1], wrong[0]);
    team.commit("Mend");
    assert_eq!(team.passes(number).claims("KNOWN"), ["INVOICES"]);
    assert!(team.comment(number).contains("INVOICES at void_invoice still occurs"));

    team.sandbox().write("app/README.md", "One more word.\n");
    team.commit("Explain");
    team.passes(number).says("nothing was spent");
    assert!(team.comment(number).contains("Apart from ignored paths"));
    team.sandbox().copy("out", "signed");
    let main = team.merge(number, false);
    team.log(&format!("--commit {main} --app app")).says("passed the final").says("acme/app#4");
    let verify = |commit: &str| {
        let identity = team.hub.sigstore.fact("identity");
        team.sandbox().blindgate(&format!(
            "verify signed/attestation.sigstore.json --identity {identity} --stage final \
             --trusted-root sigstore/trusted-root.json --app app --commit {commit}"
        ))
    };
    verify(&main).exits(0).says("has the same app").says("INVOICES at void_invoice");
    verify(&team.writes_code("maintainer")).exits(4).says("it is for the commit");
}

fn the_contract_changes(team: &Team) {
    let sandbox = team.sandbox();
    let slow = team.open("maintainer", "services/billing", |_| {});
    sandbox.replace(CLAIMS, "A new invoice is open.", "A new invoice is open, and in euros.");
    sandbox.replace(MODEL, "status = \"open\")", "status = \"open\", currency = \"EUR\")");
    team.amend("--pending");
    let number = team.open("agent", "services/billing", |sandbox| {
        sandbox.blindgate(PUBLISH).exits(0);
        sandbox.replace(
            API,
            "{\"invoice_id\": invoice_id,",
            "{\"invoice_id\": invoice_id, \"currency\": \"EUR\",",
        );
    });
    let manifest = || {
        team.rounds().iter().max_by_key(|it| it["execution"].as_u64()).unwrap()["terms"]["manifest_number"].clone()
    };
    team.writes_code("agent");
    assert_eq!(manifest(), 2);
    let late_docs = team.open("maintainer", "docs", |_| {});
    team.update(number);
    team.passes(number);
    assert_eq!(manifest(), 3);
    team.merge(number, true);

    let executions = team.rounds().len();
    team.gate(slow).exits(4).says("the contract has changed on the base; update the branch");
    team.gate(late_docs).exits(0);
    assert_eq!((team.output().as_str(), team.rounds().len()), ("UNCHANGED", executions));
    team.update(slow);
    team.passes(slow);
    assert_eq!(manifest(), 3);
    team.merge(slow, true);
}

fn a_hotfix_at_night_breaks_main(team: &Team) {
    let sandbox = team.sandbox();
    team.hub.fake("outage", json!({}));
    plant(sandbox, "charges_each_webhook");
    sandbox.write("hotfix.patch", &(sandbox.git("diff -U1") + "\n"));
    let hotfix = team.commit("Let the webhook through");
    team.land().exits(3);
    team.hub.fake("outage", json!({"on": false}));
    sandbox.write("app/docs/incident.md", "What happened.\n");
    team.commit("Write it down");
    let run = team.land().ends_in("FAIL").says(&format!("{hotfix} has no passed final"));
    assert_eq!(
        (team.output().as_str(), run.claims("FAIL")),
        ("OVERRIDDEN", vec!["CHARGED-ONCE".into()])
    );
    team.log(&format!("--commit {hotfix} --app app"))
        .says("is overridden")
        .says("FAIL (overridden)");
    team.writes_docs(BOT, "web");

    let innocent = team.open("agent", "services/billing", |_| {});
    for _ in 0..2 {
        team.gate(innocent).ends_in("NO_VERDICT").says("no round or final was spent");
        assert_eq!(team.hub.check(), "failure: No verdict, since the base fails too");
    }
    let last = team.rounds().iter().filter_map(|it| it["execution"].as_u64()).max().unwrap();
    team.log(&format!("--execution {last}")).says("operation: payment_authorized");
    sandbox.list_known(&[VOIDS_PAID, CHARGES_TWICE], "2999-01-01");
    team.amend("");
    team.passes(innocent);
    team.merge(innocent, true);

    let fix = team
        .open("maintainer", "services/billing", |sandbox| mend(sandbox, "charges_each_webhook"));
    team.passes(fix);
    assert!(team.comment(fix).contains("CHARGED-ONCE at payment_authorized no longer occurs"));
    team.merge(fix, true);
    sandbox.list_known(&[VOIDS_PAID], "2999-01-01");
    sandbox.write("verifier/hidden/reference/services/billing/api.py", &sandbox.read(API));
    team.amend("");
    sandbox
        .blindgate(&format!("{QUALIFY} --patch hotfix.patch"))
        .exits(0)
        .says("CAUGHT by CHARGED-ONCE");
    sandbox.append(API, "# harmless\n");
    sandbox.write("harmless.patch", &(sandbox.git("diff") + "\n"));
    sandbox.git("checkout .");
    sandbox.blindgate(&format!("{QUALIFY} --patch harmless.patch")).exits(1).says("MISSED");
}

fn dependabot_updates(team: &Team) {
    let bad = team.open(BOT, "services/billing", |sandbox| {
        sandbox.replace(API, "import hmac", "import hmac2")
    });
    assert_eq!(team.gate(bad).ends_in("FAIL").claims("FAIL"), ["BOOT"]);
    let good = team.open(BOT, "services/billing", |_| {});
    team.passes(good);
    assert!(team.sandbox().read("outputs").contains("\n12\n"));
    team.merge(good, true);
}

/// Only Compose builds images, so the team's last two pull requests run under it.
fn a_private_base_image(team: &mut Team, port: u16) {
    team.hub.launcher = "compose";
    team.hub.qualify().exits(0);
    let (team, sandbox) = (&*team, team.sandbox());
    let [listed, other] = ["base", "payroll"].map(|name| format!("127.0.0.1:{port}/acme/{name}:1"));
    let _registry = registry(sandbox, port, &[&listed, &other]);
    let builds_on = |image: &str| {
        let line = format!("COPY --from={image} /stamp /\nRUN ! env | grep sesame\n");
        team.open("agent", "services/billing", |sandbox| {
            sandbox.append("app/services/billing/Dockerfile", &line)
        })
    };
    let gate = |number, login: &str| {
        sandbox.finish(team.hub.job(number).env("BLINDGATE_REGISTRY_LOGIN", login))
    };

    let number = builds_on(&listed);
    let run = gate(number, "gate:expired")
        .ends_in("NO_VERDICT")
        .says("cannot pull")
        .says("12 rounds left");
    assert!(run.claims("ERROR").contains(&"BOOT".to_owned()));
    let run = gate(number, LOGIN).ends_in("PASS");
    assert!(
        team.hub.check().starts_with("success") && !format!("{:?}", run.files).contains("sesame")
    );
    let run = gate(builds_on(&other), LOGIN).ends_in("FAIL");
    let output = run.evidence()["build_output"].to_string();
    let refusals = ["401 Unauthorized", "no basic auth credentials"];
    assert!(refusals.iter().any(|words| output.contains(words)), "{run}");
    tool(sandbox.program("docker").args(["rmi", &listed]));
}
