//! The gate's container, started by the Action's own script, and the Compose launcher inside it.
//!
//! Whatever uses the gate's image has `compose` in its name, so that nextest runs it alone.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Signal, geteuid};

use crate::common::*;
use crate::compose::require_images;

const PYTHON: &str = "python:3.11-slim-bookworm";
/// The runner's user, if the tests run as root. No image has a name for it.
const RUNNER: &str = "1001";
/// Takes the place of `blindgate action --out DIR`, in a /tmp that holds what the test packed.
const SHIM: &str = "#!/bin/bash
export OUT=$3 PATH=/usr/local/bin:/usr/bin
mkdir /tmp/work && cd /tmp/work && tar -xf \"$GITHUB_EVENT_PATH\" && eval \"$INPUT_SCRIPT\"
";
const TRIAL: &str = "blindgate run --verifier verifier --app app --trial --out \"$OUT\"";

/// The image of the executable under test.
pub fn gate_image(sandbox: &Sandbox) -> &'static str {
    let tag = "blindgate:test";
    let script = repository().join("scripts/gate-image");
    tool(sandbox.program(script.to_str().unwrap()).args([env!("CARGO_BIN_EXE_blindgate"), tag]));
    tag
}

fn docker(sandbox: &Sandbox, words: &str) -> String {
    tool(sandbox.program("docker").args(words.split(' ')))
}

/// A job on a runner whose user is not root, after the Action's first step.
struct Job<'a> {
    sandbox: &'a Sandbox,
    image: String,
    folder: PathBuf,
}

impl<'a> Job<'a> {
    /// The lab's app and verifier go in as the event file, so the daemon cannot see their copies.
    fn prepare(sandbox: &'a Sandbox) -> Self {
        require_images(sandbox, &[PYTHON]);
        let image = format!("blindgate-test:{}", sandbox.nonce());
        sandbox.write("sbin/blindgate", SHIM);
        tool(sandbox.program("chmod").args(["-R", "755", "sbin"]));
        let container = docker(sandbox, &format!("create {}", gate_image(sandbox)));
        docker(sandbox, &format!("cp sbin {container}:/usr/local/"));
        docker(sandbox, &format!("commit {container} {image}"));
        docker(sandbox, &format!("rm {container}"));
        let mut job = Self { sandbox, image, folder: PathBuf::new() };

        // A comma and a space are what `--mount` and a shell would split at.
        for file in ["output", "summary", "temp, too/other"] {
            sandbox.write(&format!("runner/{file}"), "");
        }
        fs::copy(repository().join("scripts/run-action"), sandbox.path("runner/run-action"))
            .unwrap();
        tool(sandbox.program("tar").args(["-cf", "runner/event", "app", "verifier"]));
        if geteuid().is_root() {
            tool(sandbox.program("chown").args(["-R", RUNNER, "runner"]));
        }
        tool(job.step("prepare").env("INPUT_IMAGE", &job.image));
        let outputs = sandbox.read("runner/output");
        job.folder = outputs.lines().find_map(|line| line.strip_prefix("folder=")).unwrap().into();
        sandbox.write("runner/output", "");
        std::os::unix::fs::symlink(job.folder.join("evidence"), sandbox.path("out")).unwrap();
        job
    }

    fn step(&self, name: &str) -> Command {
        let runner = self.sandbox.path("runner");
        let mut command = self.sandbox.program(if geteuid().is_root() { "setpriv" } else { "env" });
        if geteuid().is_root() {
            let host = std::env::var("DOCKER_HOST").unwrap_or("/var/run/docker.sock".into());
            let group = fs::metadata(host.trim_start_matches("unix://")).unwrap().gid().to_string();
            command.args(["--reuid", RUNNER, "--regid", RUNNER, "--groups", &group]);
            command.env("HOME", &runner).env_remove("DOCKER_CONFIG");
        }
        command.arg(runner.join("run-action")).arg(name);
        command.env("GATE_IMAGE", &self.image).env("GATE_FOLDER", &self.folder);
        command.env("RUNNER_TEMP", runner.join("temp, too"));
        command.env("GITHUB_EVENT_PATH", runner.join("event"));
        command.env("GITHUB_OUTPUT", runner.join("output"));
        command.env("GITHUB_STEP_SUMMARY", runner.join("summary"));
        command
    }

    /// The step that runs the gate, with `script` in its place.
    fn gate(&self, script: &str) -> Command {
        let mut command = self.step("run");
        command.env("INPUT_SCRIPT", script);
        command
    }

    fn run(&self, script: &str) -> Outcome {
        self.sandbox.finish(&mut self.gate(script))
    }

    fn container(&self) -> &str {
        self.folder.file_name().unwrap().to_str().unwrap()
    }

    /// Runs the last step, which must leave only evidence, and all of it the runner's.
    #[track_caller]
    fn clean_up(&self) {
        tool(&mut self.step("clean-up"));
        let containers = format!("ps --all --quiet --filter=name={}", self.container());
        assert_eq!(docker(self.sandbox, &containers), "");
        assert_eq!(self.sandbox.list(self.folder.to_str().unwrap()), ["evidence"]);
        let user = fs::metadata(self.sandbox.path("runner")).unwrap().uid().to_string();
        assert_eq!(tool(self.sandbox.program("find").args(["runner", "!", "-uid", &user])), "");
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if !self.folder.as_os_str().is_empty() {
            _ = self.step("clean-up").output();
        }
        _ = self.sandbox.program("docker").args(["rmi", &self.image]).output();
    }
}

/// Makes the counter start only after this shell command has succeeded.
fn start_after(sandbox: &Sandbox, command: &str) {
    sandbox.write("app/start", &format!("set -ex\n{command}\nexec python3 /app.py\n"));
    sandbox.append("app/Dockerfile", "COPY start /\nCMD [\"sh\", \"/start\"]\n");
}

#[test]
fn the_gate_gets_compose_and_the_runners_files_and_only_its_own_variables() {
    let sandbox = Sandbox::counter();
    let job = Job::prepare(&sandbox);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut gate = job.gate(&format!(
        "set -e; env; git --version; ssh -G example >/dev/null; docker compose ls; docker buildx version
        echo >/dev/tcp/127.0.0.1/{port}
        test ! -e \"$OUT/../../other\"; cat \"$BLINDGATE_DOCKER_CONFIG/config.json\"
        echo verdict=FAIL >>\"$GITHUB_OUTPUT\"; echo Failed >>\"$GITHUB_STEP_SUMMARY\"
        echo kept >\"$OUT/file\"; exit 7"
    ));
    let passed = [
        ("INPUT_APP_PRIVATE_KEY", "two\n'lines' $HOME"),
        ("GITHUB_API_URL", "http://127.0.0.1"),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "request"),
        ("ACTION_REF", "v0"),
        ("RUNNER_ENVIRONMENT", "github-hosted"),
        ("no_proxy", "localhost"),
    ];
    sandbox.write("login/config.json", r#"{"auths": {"runners.example": {}}}"#);
    gate.env("DOCKER_CONFIG", sandbox.path("login")).env("DEPLOY_TOKEN", "the job's own");
    let run = sandbox.finish(gate.envs(passed)).exits(7).says("runners.example");
    let run = passed.iter().fold(run, |run, (name, value)| run.says(&format!("{name}={value}\n")));
    assert_eq!(run.never_shows("DEPLOY_TOKEN").files["file"], "kept\n");
    assert_eq!(sandbox.read("runner/output"), "verdict=FAIL\n");
    assert_eq!(sandbox.read("runner/summary"), "Failed\n");
    job.clean_up();
}

fn with_mounts() -> Sandbox {
    let sandbox = Sandbox::counter();
    for (file, text) in [("conf/file", "bound"), ("one", "single"), ("key", "secret")] {
        sandbox.write(&format!("app/{file}"), text);
    }
    sandbox.write("app/settings", "config");
    sandbox.write("app/app.env", "FROM_FILE=variable\n");
    sandbox.append(
        "app/compose.yaml",
        "    env_file: app.env
    volumes: ['./conf:/conf:ro', './one:/one', './data:/data']
    secrets: [key]
    configs: [settings]
secrets: {key: {file: ./key}}
configs: {settings: {file: ./settings}}
",
    );
    // What it writes is root's, in a folder that the runner's user cannot empty.
    start_after(
        &sandbox,
        "test $(cat /conf/file /one /run/secrets/key /settings)$FROM_FILE = boundsinglesecretconfigvariable
        mkdir -m 700 /data/roots; touch /data/roots/file",
    );
    sandbox
}

/// Empty mounts: https://github.com/addnab/docker-run-action/issues/11
/// Files that the next job cannot remove: https://github.com/actions/runner/issues/434
#[test]
fn compose_mounts_have_their_content_and_leave_no_file_of_roots() {
    let sandbox = with_mounts();
    let job = Job::prepare(&sandbox);
    job.run(TRIAL).ends_in("PASS");
    assert_eq!(fs::read_dir(job.folder.join("shared")).unwrap().count(), 0);
    job.clean_up();
}

#[test]
fn compose_mounts_that_the_daemon_cannot_see_are_not_blamed_on_the_app() {
    let sandbox = with_mounts();
    let job = Job::prepare(&sandbox);
    let run = job.run(&format!("unset BLINDGATE_SHARED_DIR; {TRIAL}"));
    run.ends_in("NO_VERDICT").says("BLINDGATE_SHARED_DIR");
}

/// A job that ends well: https://github.com/docker/compose/issues/10596
/// `ports` on an internal network: https://github.com/moby/moby/issues/36174
/// A service on two networks: https://github.com/docker/compose/issues/13628
/// Two builds under one tag: https://github.com/openradx/adit/pull/279
#[test]
fn a_project_that_trips_compose_up_passes() {
    let sandbox = Sandbox::counter();
    sandbox.write(
        "app/compose.yaml",
        "services:
  app:
    build: .
    image: counter
    ports: ['8080:8080']
    networks: [front, back]
    depends_on: [peer]
  peer:
    build: {context: ., args: {ROLE: peer}}
    image: counter
    command: [python3, /app.py]
    networks: [back]
  seed: {build: ., image: counter, command: ['true'], networks: [front]}
networks: {front: {}, back: {}}
",
    );
    start_after(&sandbox, "getent hosts peer");
    Job::prepare(&sandbox).run(TRIAL).ends_in("PASS");
}

/// Prints, on one line, every marker in a file or in a process's variables.
const SEARCH: &str = r#"
places=$(ls -d /* | grep -vxE '/(dev|proc|sys)')
echo "$1:" $(grep -rahosE 'marker-[a-z]+' $places /proc/*/environ | sort -u) end
"#;

#[test]
fn a_candidate_under_compose_finds_neither_the_verifier_nor_the_gates_variables() {
    let sandbox = Sandbox::counter();
    sandbox.append(MODEL, "# marker-verifier\n");
    // The controls: the search does find what is the app's own.
    sandbox.write("app/own", "marker-file");
    sandbox.write("app/.env", "OWN=marker-variable");
    sandbox.write("app/search", SEARCH);
    sandbox.write(
        "app/Dockerfile",
        &format!(
            "FROM {PYTHON}\nARG INPUT_TOKEN\nARG ASKED\nARG HTTPS_PROXY\nCOPY own search /\n\
             RUN sh /search built | tr a-z A-Z >/built\n\
             CMD cat /built; sh /search started; exit 1\n"
        ),
    );
    let asks = "[INPUT_TOKEN, HTTPS_PROXY, 'ASKED=${OWN} ${INPUT_TOKEN} ${GITHUB_TOKEN}']";
    sandbox.write(
        "app/compose.yaml",
        &format!(
            "services:\n  app:\n    build: {{context: ., args: {asks}}}\n    environment: {asks}\n    \
             volumes: ['.:/project']\n"
        ),
    );
    let job = Job::prepare(&sandbox);
    let mut gate = job.gate(&format!("test $INPUT_TOKEN = marker-input && {TRIAL}"));
    gate.env("INPUT_TOKEN", "marker-input").env("GITHUB_TOKEN", "marker-github");
    gate.env("HTTPS_PROXY", "http://marker-proxy@127.0.0.1:1");
    let run = sandbox.finish(&mut gate).ends_in("FAIL");
    run.says("BUILT: MARKER-FILE MARKER-VARIABLE END")
        .says("started: marker-file marker-variable end");
}

/// Tries a port at the given address of the host, and at the one that the host would have on the
/// container's own network.
const DIAL: &str = r#"
import socket, sys

def dial(host):
    with socket.socket() as peer:
        peer.settimeout(2)
        return "closed" if peer.connect_ex((host, int(sys.argv[2]))) else "open"

own = socket.gethostbyname(socket.gethostname())
print("host:", dial(sys.argv[1]), dial(own.rpartition(".")[0] + ".1"))
"#;

/// The host has no address on the app's network, so the gate cannot have used a container's either.
#[test]
fn a_running_candidate_under_compose_cannot_reach_the_host() {
    let sandbox = Sandbox::counter();
    require_images(&sandbox, &[PYTHON]);
    // On every address, since the app's network does not exist yet. It never reads or answers.
    let listener = TcpListener::bind("0.0.0.0:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let ordinary = |words: &[&str]| {
        tool(sandbox.program("docker").args(["run", "--rm", PYTHON, "python3", "-c"]).args(words))
    };
    let own = ordinary(&["import socket; print(socket.gethostbyname(socket.gethostname()))"]);
    let host = format!("{}.1", own.rsplit_once('.').unwrap().0);
    assert_eq!(ordinary(&[DIAL, &host, &port]), "host: open open");
    assert_eq!(listener.incoming().map_while(Result::ok).count(), 2);

    sandbox.write("app/dial.py", DIAL);
    sandbox.append("app/Dockerfile", "COPY dial.py /\n");
    start_after(
        &sandbox,
        &format!("test \"$(python3 /dial.py {host} {port})\" = 'host: closed closed'"),
    );
    Job::prepare(&sandbox).run(TRIAL).ends_in("PASS");
    assert_eq!(listener.incoming().map_while(Result::ok).count(), 0);
}

/// The image has buildx, so both the build and the pruning of its cache take another way than on a
/// host without it.
#[test]
fn a_qualification_under_compose_leaves_no_build_cache() {
    let sandbox = Sandbox::counter();
    sandbox.only_defects("[{id: no_limit, claims: [LIMIT], variables: {QUIRK: no_limit}}]");
    let nonce = sandbox.nonce();
    let steps = format!("RUN touch /{nonce}\nRUN --mount=type=cache,target=/c touch /c/{nonce}\n");
    sandbox.append("verifier/hidden/reference/Dockerfile", &steps);
    sandbox.append("app/Dockerfile", &format!("RUN touch /candidate-{nonce}\n"));
    let job = Job::prepare(&sandbox);
    let qualify = "blindgate qualify --verifier verifier --out /tmp/qualified";
    job.run(&format!("{qualify} && {TRIAL}")).ends_in("PASS");

    let cache = docker(&sandbox, "system df --verbose --format=json");
    assert!(cache.contains(&format!("/candidate-{nonce}")), "a candidate's cache should stay");
    assert!(!cache.contains(&format!("/{nonce}")), "the reference's cache is still there");
}

/// Ends a job in the middle of its run, in the given way. Nothing may be left after the last step.
fn leaves_nothing(end: impl FnOnce(&Job, Background)) {
    let sandbox = with_mounts();
    let label = format!("test={}", sandbox.nonce());
    sandbox.replace(
        "app/compose.yaml",
        "    env_file",
        &format!("    labels: [{label}]\n    env_file"),
    );
    sandbox.replace(DEPLOYMENT, "answer: 10", "answer: 600");
    let job = Job::prepare(&sandbox);
    let script = format!("echo $$ >/tmp/pid; exec {TRIAL} --set QUIRK=hangs");
    let mut run = Background::start(&sandbox, &mut job.gate(&script));
    run.await_text("sequences");

    let format = r#"--format={{.Label "com.docker.compose.project"}}"#;
    let filter = format!("--filter=label={label}");
    let project = tool(sandbox.program("docker").args(["ps", &filter, format]));
    let filter = format!("--quiet --filter=label=com.docker.compose.project={project}");
    let lists = [format!("ps --all {filter}"), format!("network ls {filter}")];
    lists.iter().for_each(|list| assert_ne!(docker(&sandbox, list), "", "{list}"));
    end(&job, run);
    job.clean_up();
    lists.iter().for_each(|list| assert_eq!(docker(&sandbox, list), "", "{list}"));
}

#[test]
fn a_cancelled_job_leaves_no_compose_project() {
    leaves_nothing(|_, run| _ = run.stop(Signal::INT).exits(3).says("interrupted"));
}

#[test]
fn a_killed_docker_client_leaves_no_compose_project() {
    leaves_nothing(|_, run| _ = run.stop(Signal::KILL));
}

#[test]
fn a_crashed_gate_leaves_no_compose_project() {
    leaves_nothing(|job, run| {
        let kill = ["exec", job.container(), "bash", "-c", "kill -KILL $(</tmp/pid)"];
        tool(job.sandbox.program("docker").args(kill));
        run.finish().exits(137);
    });
}

/// The files that `include_str!` and `include_bytes!` name in a folder's sources.
fn embedded(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(embedded(&path));
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let calls = ["include_str!(", "include_bytes!("].map(|it| text.split(it).skip(1));
            let literal = |call: &str| Some(folder.join(call.split('"').nth(1)?));
            found.extend(calls.into_iter().flatten().filter_map(literal));
        }
    }
    found
}

/// Compiling in a container takes too long for a test, so this is as near as one gets.
#[test]
fn the_dockerfile_gets_all_that_the_crate_embeds_and_no_other_example() {
    let sandbox = Sandbox::counter();
    let buildx = repository().join(".tools/bin/docker-buildx");
    let words = ["build", "--quiet", "--target", "source", "--output", "context"];
    tool(sandbox.program(buildx.to_str().unwrap()).args(words).arg(repository()));

    let embedded = ["context/src", "context/crates"].map(|it| embedded(&sandbox.path(it))).concat();
    assert!(embedded.iter().any(|file| file.ends_with("public/claims.schema.yaml")));
    let missing: Vec<_> = embedded.iter().filter(|file| !file.exists()).collect();
    assert!(missing.is_empty(), "add these to .dockerignore: {missing:?}");
    let metadata = ["metadata", "--no-deps", "--locked", "--offline", "--format-version", "1"];
    tool(sandbox.program("cargo").args(metadata).current_dir(sandbox.path("context")));
    assert!(!sandbox.path("context/examples/seatrace").exists());
}
