//! The workflows that users get, under `act`, with the real Action, its image and Compose.

use serde_json::json;

use crate::common::*;
use crate::container::gate_image;
use crate::set_up::{ACTION, BRANCH, Organisation};

const INIT: &str = "init --github --verifier verifier --app app --repository acme/verifier";

/// Runs a workflow in one of the lab's repositories, with the image under test.
fn act(organisation: &Organisation, folder: &str, event: &str, workflow: &str) -> Outcome {
    let hub = &organisation.hub;
    let (sandbox, variable) = (&hub.sandbox, |name: &str| hub.variables[name].as_str());
    let config = json!(variable("INPUT_SIGNING-CONFIG"));
    let inputs = format!(
        "with:\n          image: {}\n          signing-config: {config}\n",
        gate_image(sandbox)
    );
    sandbox.write("workflow.yml", &workflow.replace("with:\n", &inputs));
    let action = sandbox.read("action/action.yml");
    let fake = |name: &str| {
        let used = action.split_whitespace().find(|it| it.starts_with(&format!("actions/{name}@")));
        format!("{}={}", used.unwrap(), repository_path(&format!("tests/fakes/{name}")))
    };
    let (repository, token) = match folder {
        "app" => (APP, variable("INPUT_TOKEN").to_owned()),
        _ => (VERIFIER, hub.token(json!({VERIFIER: {"contents": "write"}}))),
    };
    let mut secrets = format!("GITHUB_TOKEN={token}\n");
    for (name, value) in
        organisation.environment("secrets").as_object().unwrap().iter().filter(|_| folder == "app")
    {
        secrets += &format!("{name}=\"{}\"\n", value.as_str().unwrap());
    }
    sandbox.write("secrets", &secrets);
    hub.event(1);
    _ = std::fs::remove_dir_all(sandbox.path("artifacts"));

    // act looks up its own address by a route to a public one, which an empty network lacks.
    let is_root = rustix::process::geteuid().is_root();
    let mut act = sandbox.program(if is_root { "unshare" } else { "act" });
    act.args(["--net", "act"].iter().filter(|_| is_root));
    act.env("HOME", sandbox.path("home")).env("ACT_DISABLE_VERSION_CHECK", "1");
    let path = |name| sandbox.path(name).display().to_string();
    let words = format!(
        "{event} -C {folder} -W {} -e {} -P ubuntu-latest=-self-hosted --no-cache-server \
         --action-offline-mode --secret-file {} --var BLINDGATE_APP_ID={} --env ARTIFACTS={} \
         --env GITHUB_REPOSITORY={repository} --env GITHUB_REF=refs/heads/{BRANCH} \
         --local-repository {ACTION}@{}={} --local-repository {} --local-repository {}",
        path("workflow.yml"),
        path("event.json"),
        path("secrets"),
        organisation.environment("variables")["BLINDGATE_APP_ID"].as_str().unwrap(),
        path("artifacts"),
        organisation.version(),
        path("action"),
        fake("upload-artifact"),
        fake("download-artifact"),
    );
    act.args(words.split(' '));
    for name in [
        "GITHUB_API_URL",
        "GITHUB_SERVER_URL",
        "ACTIONS_ID_TOKEN_REQUEST_URL",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    ] {
        act.args(["--env", &format!("{name}={}", variable(name))]);
    }
    sandbox.finish(&mut act)
}

fn repository_path(name: &str) -> String {
    repository().join(name).display().to_string()
}

#[test]
fn one_command_gives_an_empty_organisation_a_guarded_repository_under_compose() {
    let it = Organisation::new("compose");
    let (hub, sandbox, set_up) = (&it.hub, &it.hub.sandbox, it.begin());
    let qualify = it.file(VERIFIER, "HEAD:.github/workflows/blindgate-qualify.yml");
    let shards = |list: &str| act(&it, "verifier", "push", &qualify.replace("1/3, 2/3, 3/3", list));
    shards("2/2").exits(1).says("play the missing shard 1/2");
    shards("1/2, 2/2").exits(0).says("Shard 2/2 caught its 1 defect").says("QUALIFIED");
    set_up.finish().exits(0);
    it.doctor("--builder agent").exits(0);
    let workflow = it.file(APP, "HEAD:.github/workflows/blindgate.yml");
    let gate = || act(&it, "app", "pull_request_target", &workflow);
    sandbox.git(&format!("pull --quiet {} {BRANCH}", hub.bare(APP)));
    sandbox.git("switch --quiet --create feature");
    hub.pull(json!({"head_ref": "feature", "base_ref": BRANCH}));

    hub.fake("clear", json!({}));
    sandbox.replace("app/app.py", "LIMIT = 5", "LIMIT = 50");
    // The app names the time at which its build ended, in its card.
    sandbox.append("app/Dockerfile", "RUN date +%s%3N >/built\n");
    sandbox.replace("app/app.py", "\"count on us\"", "Path('/built').read_text().strip()");
    hub.commit("Build");
    gate().exits(1).says("[Download the report]");
    assert!(hub.check().starts_with("failure: Failed"), "{}", hub.check());
    assert!(hub.comment().contains("Card 1: LIMIT"), "{}", hub.comment());
    let built = hub.comment().split('"').find_map(|it| it.get(..13)?.parse::<u64>().ok());
    let fetches = crate::action::model_fetches(hub);
    assert!(built.is_some(), "{}", hub.comment());
    assert!(fetches.first().copied() > built, "{built:?}, {fetches:?}");

    sandbox.git(&format!("checkout {BRANCH} -- app.py"));
    hub.commit("Mend");
    gate().exits(0);
    assert_eq!(hub.check(), "success: Passed the blind final");
    assert!(hub.comment().contains("Passed the blind final"));
    hub.verify("artifacts/blindgate-evidence-1")
        .exits(0)
        .says("PASS at the stage final")
        .says("compose launcher");
}

#[test]
fn init_writes_both_workflows_and_overwrites_neither() {
    let sandbox = Sandbox::counter();
    sandbox.copy("verifier", "all/gates/one");
    sandbox.commit_in("all", "Add a verifier");
    let init = INIT.replace("--verifier verifier", "--verifier all/gates/one");
    sandbox
        .blindgate(&init)
        .exits(0)
        .says("BLINDGATE_VERIFIER_TOKEN")
        .says("acme/verifier private")
        .says("--action OWNER/NAME");
    let [gate, qualify] =
        ["app/.github/workflows/blindgate.yml", "all/.github/workflows/blindgate-qualify.yml"];
    assert!(sandbox.read(gate).contains("verifier: acme/verifier"));
    for workflow in [gate, qualify] {
        assert!(sandbox.read(workflow).contains("verifier-path: \"gates/one\""));
        tool(sandbox.program("actionlint").arg(workflow));
    }
    sandbox.write(gate, "mine");
    sandbox.blindgate(&init).exits(0).says("Kept");
    assert_eq!(sandbox.read(gate), "mine");
    sandbox
        .blindgate(&init.replace("--app app", "--app all/gates"))
        .exits(2)
        .says("share a repository");
}
