//! The Compose launcher, against the machine's Docker Engine.

use std::time::{SystemTime, UNIX_EPOCH};

use rustix::process::Signal;
use serde_json::Value;

use crate::common::*;

const BASE: &str = "FROM python:3.11-slim-bookworm\n";
const QUALIFY_COMPOSE: &str = "qualify --verifier verifier --launcher compose --out out";

fn docker(sandbox: &Sandbox, words: &str) -> String {
    tool(sandbox.program("docker").args(words.split(' ')))
}

/// Fails at once, and with the remedy, where the launcher would try to pull.
pub fn require_images(sandbox: &Sandbox, images: &[&str]) {
    for image in images {
        let found = docker(sandbox, &format!("images --quiet {image}"));
        assert!(!found.is_empty(), "this test needs the image {image}; scripts/setup provides it");
    }
}

fn with_docker(sandbox: Sandbox) -> Sandbox {
    require_images(&sandbox, &["python:3.11-slim-bookworm"]);
    sandbox
}

#[test]
fn a_build_that_fails_is_tried_twice_and_then_blamed_on_the_app() {
    let sandbox = with_docker(Sandbox::counter());
    let mount = format!("--mount=type=cache,id={},target=/kept", sandbox.nonce());
    let count = "echo >>/kept/tries; echo attempt $(wc -l </kept/tries); false";
    sandbox.write("app/Dockerfile", &format!("{BASE}RUN {mount} {count}\n"));
    let run =
        sandbox.blindgate(&format!("{RUN_COMPOSE} --trial")).ends_in("FAIL").says("attempt 2");
    assert_eq!(run.claims("FAIL"), ["BOOT"]);
    run.never_shows("attempt 3");
}

#[test]
fn an_interrupted_run_leaves_nothing() {
    let sandbox = with_docker(Sandbox::counter());
    let label = format!("test={}", sandbox.nonce());
    sandbox.append(
        "app/compose.yaml",
        &format!("    labels: [{label}]\n    volumes: ['data:/tmp']\n"),
    );
    sandbox.append("app/compose.yaml", "volumes:\n  data:\n");
    sandbox.replace(DEPLOYMENT, "answer: 10", "answer: 600");
    let mut command = sandbox.command(&format!("{RUN_COMPOSE} --trial --set QUIRK=hangs"));
    let mut run = Background::start(&sandbox, &mut command);
    run.await_text("sequences");

    let id = docker(&sandbox, &format!("ps --quiet --filter=label={label}"));
    let inspected: Value =
        serde_json::from_str(&docker(&sandbox, &format!("inspect {id}"))).unwrap();
    let config = &inspected[0]["Config"];
    let project = config["Labels"]["com.docker.compose.project"].as_str().unwrap();
    let image = config["Image"].as_str().unwrap();
    let (build, _) = image.rsplit_once('-').unwrap();
    let filter = format!("--quiet --filter=label=com.docker.compose.project={project}");
    let lists = [
        format!("ps --all {filter}"),
        format!("network ls {filter}"),
        format!("volume ls {filter}"),
        format!("images --quiet {build}*"),
    ];
    lists.iter().for_each(|list| assert_ne!(docker(&sandbox, list), "", "{list}"));
    run.stop(Signal::INT).exits(3);
    lists.iter().for_each(|list| assert_eq!(docker(&sandbox, list), "", "{list}"));
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}

#[test]
fn two_runs_at_once_both_pass() {
    let sandbox = with_docker(Sandbox::directory());
    let words = |out| format!("{RUN_COMPOSE}/{out} --trial");
    let runs =
        ["one", "other"].map(|out| Background::start(&sandbox, &mut sandbox.command(&words(out))));
    for run in runs {
        run.finish().exits(0);
    }
}

#[test]
fn the_world_is_reset_by_a_command_in_a_container() {
    let sandbox = with_docker(Sandbox::counter());
    let command = "{command: {service: app, run: 'rm -f /tmp/amounts'}}";
    sandbox.replace(DEPLOYMENT, "{operation: {id: reset}}", command);
    sandbox.blindgate(&format!("{RUN_COMPOSE} --trial --set QUIRK=never_resets")).ends_in("PASS");
}

#[test]
fn a_qualification_leaves_nothing_of_the_reference_for_a_candidate() {
    let sandbox = with_docker(Sandbox::counter());
    sandbox.only_defects("[{id: no_limit, claims: [LIMIT], variables: {QUIRK: no_limit}}]");
    let nonce = sandbox.nonce();
    // Both Dockerfiles start alike, so a layer that was kept would be used again, with its date.
    let start = format!("{BASE}RUN date +%s%N >/{nonce}\n");
    let mount = format!("RUN --mount=type=cache,id={nonce},target=/kept");
    let plant = format!("{start}{mount} echo secret-{nonce} >/kept/marker\nLABEL test={nonce}\n");
    sandbox.replace("verifier/hidden/reference/Dockerfile", BASE, &plant);
    sandbox.blindgate(QUALIFY_COMPOSE).exits(0).says("QUALIFIED under the compose launcher");
    let qualified = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos();

    assert_eq!(docker(&sandbox, &format!("images --all --quiet --filter=label=test={nonce}")), "");
    assert!(!docker(&sandbox, "system df --verbose --format=json").contains(&nonce));
    sandbox.seal();
    sandbox.blindgate(RUN_COMPOSE).ends_in("PASS");

    let look = format!("echo found $(cat /{nonce}) $(cat /kept/* 2>/dev/null) end; false");
    sandbox.write("app/Dockerfile", &format!("{start}{mount} {look}\n"));
    sandbox.commit("Look around");
    let run = sandbox.blindgate(RUN_COMPOSE).ends_in("FAIL").never_shows("secret-");
    let date = |rest: &str| rest.split_once(" end")?.0.parse::<u128>().ok();
    let built = run.stdout.split("found ").find_map(date);
    assert!(built > Some(qualified), "the layer is the reference's\n{run}");
}

#[test]
fn a_final_is_built_afresh_and_is_spent_only_once_it_has_built() {
    let sandbox = with_docker(Sandbox::counter());
    sandbox.write(DEFECTS, "format: 1\nqualification: mutants\n");
    sandbox.blindgate(QUALIFY_COMPOSE).exits(0);
    let mount = format!("{BASE}RUN --mount=type=cache,id={},target=/kept", sandbox.nonce());
    let dockerfile = sandbox.read("app/Dockerfile");
    // The second tree builds only with what the first one's build has left.
    sandbox
        .write("app/Dockerfile", &dockerfile.replace(BASE, &format!("{mount} touch /kept/mark\n")));
    sandbox.seal();
    sandbox.blindgate(RUN_COMPOSE).ends_in("PASS");
    sandbox.replace("app/Dockerfile", "touch /kept/mark", "ls /kept/mark");
    sandbox.commit("Lean on the cache");
    sandbox.blindgate(RUN_COMPOSE).ends_in("PASS");
    sandbox
        .blindgate(&format!("{RUN_COMPOSE} --stage final --base HEAD"))
        .exits(3)
        .says("the final is not spent");
    assert_eq!(sandbox.rounds("").len(), 2);
}

#[test]
fn the_runners_login_pulls_a_public_image_and_no_private_one_under_compose() {
    let sandbox = Sandbox::counter();
    require_images(&sandbox, &["python:3.11-slim-bookworm"]);
    let registry = Fake::start(&sandbox, "registry");
    let (host, dockerfile) = (registry.fact("host"), sandbox.read("app/Dockerfile"));
    let login = serde_json::json!({"auths": {host: {"auth": "cnVubmVyOnNlc2FtZQ=="}}});
    sandbox.write("login/config.json", &login.to_string());
    let build_on = |name: &str, config: &str| {
        sandbox.write(
            "app/Dockerfile",
            &format!("{dockerfile}COPY --from={host}/{name}:1 /stamp /\n"),
        );
        let mut trial =
            sandbox.command("run --verifier verifier --app app --trial --stage fast --out out");
        sandbox.finish(trial.env("BLINDGATE_DOCKER_CONFIG", sandbox.path(config)))
    };
    build_on("open/base", "none").ends_in("NO_VERDICT").says("could not use the network");
    build_on("open/base", "login").ends_in("PASS");
    tool(sandbox.program("docker").args(["rmi", &format!("{host}/open/base:1")]));
    build_on("private/payroll", "login").ends_in("FAIL");
    assert!(!sandbox.read("registry/pulled").contains("private"));
}
