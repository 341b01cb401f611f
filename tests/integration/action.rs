//! `blindgate action`, against a GitHub on loopback. `workflow.rs` runs it as a workflow does.

use rustix::process::Signal;
use serde_json::json;

use crate::common::*;

const MARKER: &str = "xyzzy";

fn qualified_with(sandbox: Sandbox) -> Hub {
    sandbox.append(MODEL, &format!("# {MARKER}\n"));
    let hub = Hub::new(sandbox.switchable(), "process");
    hub.qualify().exits(0).says("QUALIFIED");
    hub
}

fn qualified() -> Hub {
    qualified_with(Sandbox::counter())
}

/// When git asked for the verifier's model, in Unix milliseconds.
pub fn model_fetches(hub: &Hub) -> Vec<u64> {
    let model = hub.sandbox.git_in("verifier", &["rev-parse", "HEAD:hidden/model.star"]);
    let requests = hub.list("requests");
    let wants = requests.iter().filter(|it| it["lines"].to_string().contains(&model));
    wants.map(|it| it["at"].as_u64().unwrap()).collect()
}

#[track_caller]
fn assert_check(hub: &Hub, start: &str) {
    assert!(hub.check().starts_with(start), "{}", hub.check());
}

fn was_ever_green(hub: &Hub) -> bool {
    hub.list("check_runs").iter().any(|run| run["history"].to_string().contains("success"))
}

#[test]
fn a_pull_request_goes_from_its_cards_to_a_signed_final() {
    let hub = qualified();
    let sandbox = &hub.sandbox;
    sandbox.quirk("no_limit");
    hub.commit("Build\n\nBlindgate-Cost: 3");
    hub.gate().ends_in("FAIL").never_shows(MARKER);
    assert_eq!(hub.check(), "failure: Failed, with 1 card");
    let filters = vec![
        (r"feedback \S+", "feedback [base64]"),
        (r"[0-9a-f]{32,}", "[id]"),
        (r"127\.0\.0\.1:\d+", "[server]"),
    ];
    insta::with_settings!({filters => filters}, { insta::assert_snapshot!(hub.comment()) });
    assert!(hub.comment().contains(sandbox.read("summary").trim()));
    hub.verify("out").exits(1);
    assert!(sandbox.read("out/report.html").contains("The total never exceeds 5."));
    let built_in = format!(
        "verify out/attestation.sigstore.json --identity {}",
        hub.sigstore.fact("identity")
    );
    sandbox.blindgate(&built_in).exits(4).says("may be too old").says("--refresh-roots");

    sandbox.quirk("");
    assert!(!model_fetches(&hub).is_empty());
    hub.fake("clear", json!({}));
    hub.gate().ends_in("FAIL").says("nothing was spent");
    assert_eq!((hub.rounds().len(), model_fetches(&hub).len()), (1, 0));

    hub.pull(json!({"draft": true}));
    hub.commit("Mend");
    hub.gate().ends_in("PASS");
    assert_check(&hub, "pending: Passed; mark the pull request ready");
    assert!(!was_ever_green(&hub));

    hub.pull(json!({"draft": false}));
    for _ in 0..2 {
        hub.gate().ends_in("PASS").never_shows(MARKER);
        assert_eq!((hub.check().as_str(), hub.rounds().len()), ("success: Passed the final", 3));
    }
    let outputs = sandbox.read("outputs");
    for (name, value) in [("verdict", "PASS"), ("stage", "final"), ("rounds-left", "11")] {
        let last = outputs.rsplit_once(&format!("{name}<<")).unwrap().1;
        assert_eq!(last.lines().nth(1), Some(value), "{outputs}");
    }
    assert_eq!(hub.rounds()[0]["declared"][0]["cost"], 3.0);
    hub.verify("out").exits(0).says("3 executions, of which 1 failed");

    let kind =
        crate::attestation::statement(sandbox, "out/attestation.sigstore.json")["predicateType"]
            .clone();
    let (kind, identity, issuer) =
        (kind.as_str().unwrap(), hub.sigstore.fact("identity"), hub.sigstore.fact("issuer"));
    let (bundle, root) = ("--bundle out/attestation.sigstore.json", "sigstore/trusted-root.json");
    let cosign = format!(
        "verify-blob-attestation {bundle} --trusted-root {root} --certificate-identity {identity} \
         --certificate-oidc-issuer {issuer} --type {kind} --use-signed-timestamps \
         --insecure-ignore-tlog --insecure-ignore-sct out/evidence.json"
    );
    tool(sandbox.program("cosign").args(cosign.split(' ')));
    let gh = format!(
        "attestation verify out/evidence.json {bundle} --custom-trusted-root {root} --repo {APP} \
         --cert-identity {identity} --predicate-type {kind}"
    );
    let offline =
        [("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_TELEMETRY", "false"), ("DO_NOT_TRACK", "1")];
    tool(sandbox.program("gh").envs(offline).env("HOME", sandbox.path("tmp")).args(gh.split(' ')));
}

#[test]
fn green_needs_the_base_and_the_last_qualified_manifest() {
    let hub = qualified();
    let sandbox = &hub.sandbox;
    hub.commit("Build");
    hub.gate().ends_in("PASS");
    assert_check(&hub, "success");

    sandbox.append(MODEL, "# stricter\n");
    hub.push_verifier();
    hub.qualify().exits(4).says("a hidden file has changed");
    sandbox.blindgate(&format!("{FREEZE} --reason stricter")).exits(0);
    hub.push_verifier();
    hub.gate().ends_in("PASS").says("nothing was spent");
    hub.qualify().exits(0);
    hub.qualify().exits(0).says("already");
    sandbox.git_in("verifier", &["revert", "--no-edit", "HEAD", "HEAD~"]);
    hub.push_verifier();
    hub.qualify().exits(4).says("manifest 2 has qualified");
    hub.pull(json!({"draft": true}));
    hub.gate().ends_in("PASS");
    assert_check(&hub, "pending");
    assert_eq!(hub.rounds()[2]["terms"]["manifest_number"], 2);

    hub.pull(json!({"draft": false}));
    sandbox.git("switch --quiet main");
    sandbox.write("app/other.txt", "");
    sandbox.commit_in("app", "Another's work");
    hub.push();
    sandbox.git("switch --quiet feature");
    hub.gate().ends_in("PASS");
    assert_check(&hub, "failure: Passed, but behind its base");
    sandbox.git("merge --quiet --no-edit main");
    hub.push();
    hub.gate().ends_in("PASS");
    assert_check(&hub, "success");
}

#[test]
fn an_engine_that_has_never_qualified_judges_nothing() {
    let hub = Hub::new(Sandbox::counter(), "process");
    hub.qualify().exits(0);
    let (sandbox, entry) = (&hub.sandbox, "old/ledger/entries/0000/0000001.jsonl");
    sandbox.git_in(
        ".",
        &["clone", "--quiet", "--branch=blindgate-ledger", &hub.bare(VERIFIER), "old"],
    );
    let line =
        sandbox.read(entry).lines().next().unwrap().replace(env!("CARGO_PKG_VERSION"), "0.0.1");
    sandbox.write(
        entry,
        &format!(
            "{}\n",
            line.replace("\"launcher\"", "\"image\":\"gate@sha256:old\",\"launcher\"")
        ),
    );
    sandbox.append(
        entry,
        &format!("\"sha256:{}\"\n", &tool(sandbox.program("sha256sum").arg(entry))[..64]),
    );
    sandbox.commit_in("old", "Qualify with an earlier release");
    sandbox.git_in("old", &["push", "--quiet"]);
    hub.gate().exits(4).says("has not been qualified");
    hub.qualify().exits(0).says("QUALIFIED");
}

#[test]
fn a_gate_that_observes_throws_its_seeds_away_and_gives_no_card_that_it_cannot_count() {
    let mut hub =
        Hub::new(Sandbox::counter().switchable().rules("identical_failures: 2"), "process");
    hub.variables.insert("INPUT_MODE".into(), "observe".into());
    hub.sandbox.quirk("no_limit");
    hub.commit("Build");
    let reader = hub.token(json!({VERIFIER: {"contents": "read"}}));
    hub.sandbox
        .finish(hub.job(1).env("INPUT_VERIFIER-TOKEN", reader))
        .exits(0)
        .says("cannot count")
        .never_shows("add(amount");
    let seeds = [(); 2].map(|()| hub.gate().exits(0).card("LIMIT")["seed"].clone());
    assert_ne!(seeds[0], seeds[1]);
    assert!(hub.comment().contains("0 rounds left") && hub.comment().contains("Card 1: LIMIT"));
    hub.gate().exits(0).says("a stopping rule applies").never_shows("add(amount");
    assert!(!hub.comment().contains("Card 1"), "{}", hub.comment());
    hub.sandbox.quirk("");
    assert_eq!(hub.gate().exits(0).evidence()["gate"]["verdict"], "PASS");
}

#[test]
fn what_is_unsafe_or_unready_is_refused_by_name_and_spends_nothing() {
    let hub = Hub::new(Sandbox::counter(), "process");
    hub.commit("Build");
    let with = |name: &str, value: &str| hub.sandbox.finish(hub.job(1).env(name, value));
    with("GITHUB_EVENT_NAME", "pull_request").exits(4).says("editable-workflow");
    with("GITHUB_REF", "refs/heads/feature").exits(4).says("not-default-branch");
    with("INPUT_MODE", "qualify").exits(4).says("never for a pull request");
    with("INPUT_MODE", "gaet").exits(2).says("`mode`");
    hub.sandbox
        .finish(hub.job(1).envs([("INPUT_APP-ID", ""), ("INPUT_APP-PRIVATE-KEY", "")]))
        .exits(4)
        .says("no-app");
    assert_eq!(hub.check(), "none");
    hub.gate().exits(4).says("has not been qualified").says("check-not-required");
    assert_check(&hub, "failure: REFUSED");
    assert!(hub.comment().contains("blindgate qualify"));

    hub.qualify().exits(0);
    let protect = |app| {
        hub.fake(
            "protection",
            json!({"repository": APP, "checks": [{"context": "blindgate", "app_id": app}]}),
        )
    };
    protect(15368);
    hub.gate().exits(4).says("check-not-pinned");
    protect(7);
    with("INPUT_VERIFIER", APP).exits(4).says("same-repository");
    with("INPUT_VERIFIER-TOKEN", "").exits(2).says("`verifier-token`");
    with("INPUT_VERIFIER-TOKEN", "wrong").exits(3).says("git failed");
    with("INPUT_VERIFIER-PATH", "elsewhere").exits(2).says("`verifier-path`");
    with("ACTIONS_ID_TOKEN_REQUEST_URL", "").exits(2).says("id-token: write");
    hub.sandbox.append("app/public-spec/claims.yaml", "# easier\n");
    hub.commit("Edit the contract");
    hub.gate().exits(4).says("public-spec/claims.yaml has changed");
    hub.sandbox.git(&format!("push --quiet {} main:refs/heads/release", hub.bare(APP)));
    hub.pull(json!({"base_ref": "release"}));
    hub.commit("Aim elsewhere");
    hub.gate().exits(4).says("other-base");
    hub.pull(json!({"fork_deleted": true}));
    hub.gate().exits(4).says("fork");
    assert!(hub.check() == "none" && hub.comment().contains("fork"));
    assert!(hub.rounds().is_empty() && !was_ever_green(&hub));
}

#[test]
fn a_cancelled_job_or_a_result_that_is_not_pushed_leaves_no_green() {
    let hub = qualified();
    hub.commit("Build");
    hub.sandbox.quirk("hangs");
    let mut job = Background::start(&hub.sandbox, &mut hub.job(1));
    job.await_text("judge");
    job.stop(Signal::TERM).exits(3);
    assert_check(&hub, "pending");

    hub.sandbox.quirk("no_limit");
    hub.fake("faults", json!({"git": "push", "skip": 1, "times": -1}));
    assert!(hub.gate().exits(3).never_shows("LIMIT").files.is_empty());
    assert_check(&hub, "failure: NO VERDICT");
    assert!(!hub.comment().contains("LIMIT") && !was_ever_green(&hub));
    assert!(hub.rounds().iter().all(|round| round["spent"] == true && round["result"].is_null()));

    hub.sandbox.quirk("");
    hub.fake("clear", json!({}));
    for fault in [
        json!({"git": "push", "times": 2}),
        json!({"method": "POST", "path": "comments|check-runs"}),
    ] {
        let mut stored = fault;
        stored["stored"] = true.into();
        hub.fake("faults", stored);
    }
    hub.gate().ends_in("PASS");
    assert_eq!((hub.rounds().len(), hub.comment().contains("Passed the final")), (4, true));
    assert!(hub.list("faults").iter().all(|fault| fault["bites"] != 0));

    hub.fake("faults", json!({"git": "fetch", "times": -1}));
    hub.gate().exits(3);
    assert_check(&hub, "failure: NO VERDICT");
}

#[test]
fn a_verdict_that_cannot_be_signed_is_not_green_until_a_key_signs_it() {
    let mut hub = qualified();
    hub.commit("Build");
    hub.variables.insert("ACTIONS_ID_TOKEN_REQUEST_TOKEN".into(), "expired".into());
    hub.gate().exits(3).says("could not be signed");
    assert!(!was_ever_green(&hub));
    tool(hub.sandbox.program("cosign").env("COSIGN_PASSWORD", "sesame").arg("generate-key-pair"));
    hub.variables.insert("INPUT_SIGNING-KEY".into(), hub.sandbox.read("cosign.key"));
    hub.variables.insert("INPUT_SIGNING-KEY-PASSWORD".into(), "sesame".into());
    hub.fake("faults", json!({"path": "comments", "status": 403, "times": -1}));
    hub.gate().ends_in("PASS").says("the comment may be out of date");
    assert_eq!((hub.check().as_str(), hub.rounds().len()), ("success: Passed the final", 2));
    hub.sandbox.blindgate("verify out/attestation.sigstore.json --key cosign.pub").exits(0);
}

#[test]
fn a_failed_final_holds_its_author_and_a_merge_frees_a_budget() {
    let sandbox = Sandbox::counter().rules("author: {rounds: 2}");
    let hub = qualified_with(sandbox);
    let sandbox = &hub.sandbox;
    hub.pull(json!({"draft": true}));
    sandbox.quirk("no_limit");
    hub.commit("Build");
    hub.gate().ends_in("FAIL").says("1 round left");
    sandbox.quirk("");
    hub.commit("Mend");
    hub.gate().ends_in("PASS");
    hub.pull(json!({"draft": false}));
    sandbox.quirk("no_limit");
    // The report has the series' history, in which the first round failed that claim.
    let run = hub.gate().ends_in("FAIL").never_shows("Card 1").never_shows("add(amount");
    assert!(!format!("{run}{}", run.evidence()).contains("LIMIT"));
    assert_eq!(hub.check(), "failure: Failed the final");
    assert!(!hub.comment().contains("LIMIT"));

    sandbox.quirk("");
    hub.pull(json!({"open": false, "merged": true}));
    hub.gate().exits(4).says("closed");
    sandbox.git("switch --quiet --create next");
    hub.commit("Go on");
    hub.pull(json!({"number": 2, "head_ref": "next"}));
    sandbox.finish(&mut hub.job(2)).exits(4).says("2 rounds left").says("owner allow-final 3");
    assert_check(&hub, "failure: Passed, but has no blind final");
    sandbox.owner(&format!("allow-final 3 --ledger {}", hub.bare(VERIFIER))).exits(0);
    sandbox.finish(&mut hub.job(2)).ends_in("PASS");
    assert_check(&hub, "success");
}

#[test]
fn text_from_the_app_stays_text_and_secrets_stay_secret() {
    let hub = qualified();
    let hostile = "@owner ![x](http://127.0.0.1/x) <img src=x> <!-- blindgate --> ``` #1";
    hub.sandbox.replace("app/app.py", "HOSTILE = \"", &format!("HOSTILE = \"{hostile}\\n```\\n"));
    for quirk in ["hostile_text", "dies_at_start"] {
        hub.sandbox.quirk(quirk);
        hub.commit("::error::subject\n\nBlindgate-Agent: ##[error]agent");
        let run = hub.gate().ends_in("FAIL");
        let comment = hub.comment();
        let mut fence = None;
        for line in comment.lines().skip(1) {
            let ticks = line.len() - line.trim_start_matches('`').len();
            match fence {
                None if ticks >= 3 => fence = Some(ticks),
                None => assert!(!line.contains('@') && !line.contains("<img"), "{comment}"),
                Some(open) => fence = fence.filter(|_| ticks < open),
            }
        }
        assert!(comment.contains("@owner") && comment.matches("<!--").count() == 2, "{comment}");
        let log = run.to_string();
        let is_ours =
            |line: &&str| line.starts_with("::add-mask::") || line.starts_with("::warning::check-");
        let rest: Vec<_> = log.split(['\n', '\r']).filter(|line| !is_ours(line)).collect();
        assert!(
            rest.iter().all(|line| !line.trim_start().starts_with("::") && !line.contains("##[")),
            "{log}"
        );
        let shown = format!("{rest:?}{comment}{:?}", run.files);
        for secret in ["INPUT_VERIFIER-TOKEN", "INPUT_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"] {
            assert!(!shown.contains(&hub.variables[secret]), "{secret}");
        }
    }
}
