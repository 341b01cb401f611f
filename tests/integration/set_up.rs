//! `blindgate setup` and `blindgate doctor`, on an empty organisation. `workflow.rs` runs the workflows that they make.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::*;

pub const ACTION: &str = "acme/blindgate";
/// Not `main`, which nothing may take for granted.
pub const BRANCH: &str = "trunk";

/// An organisation whose only repository holds the Action, and its owner's laptop with an app and a verifier.
pub struct Organisation {
    pub hub: Hub,
    token: String,
}

impl Organisation {
    pub fn new(launcher: &'static str) -> Self {
        let sandbox = Sandbox::counter();
        sandbox.only_defects("[{id: no_limit, claims: [LIMIT], variables: {QUIRK: no_limit}}]");
        for folder in ["app", "verifier"] {
            sandbox.git_in(folder, &["init", "--quiet", "--initial-branch", BRANCH]);
        }
        sandbox.commit_in("app", "Start");
        let python = repository().join(".tools/python/bin/python");
        let mut hub = Hub::empty(sandbox, launcher, python.to_str().unwrap());
        hub.variables.insert("GITHUB_REF".into(), format!("refs/heads/{BRANCH}"));
        hub.variables.insert(
            "INPUT_TOKEN".into(),
            hub.token(json!({APP: {"contents": "read", "pull_requests": "write"}})),
        );
        hub.ssh_server = hub.fake("ssh", json!({}))["server"].as_str().map(str::to_owned);
        for name in ["acme", "owner", "agent"] {
            hub.fake("accounts", json!({"name": name}));
        }
        let token = hub.fake("tokens", json!({"repositories": {}, "login": "owner", "admin_of": "acme"}))["token"].as_str().unwrap().to_owned();
        hub.fake("repos", json!({"repository": ACTION, "public": true}));
        std::fs::create_dir_all(hub.sandbox.path("action/scripts")).unwrap();
        for file in ["action.yml", "scripts/run-action"] {
            std::fs::copy(repository().join(file), hub.sandbox.path("action").join(file)).unwrap();
        }
        let organisation = Self { hub, token };
        organisation.release();
        organisation
    }

    /// Publishes another commit of the Action.
    fn release(&self) {
        self.hub.sandbox.commit_in("action", "Release");
        self.hub
            .sandbox
            .git_in("action", &["push", "--quiet", &self.hub.bare(ACTION), "HEAD:main"]);
    }

    pub fn version(&self) -> String {
        self.hub.sandbox.git_in("action", &["rev-parse", "HEAD"])
    }

    fn command(&self, words: &str) -> Command {
        let mut command =
            self.hub.sandbox.command(&format!("{words} --verifier verifier --app app"));
        command.envs(
            ["GITHUB_API_URL", "GITHUB_SERVER_URL"].map(|name| (name, &self.hub.variables[name])),
        );
        command.env("GH_TOKEN", &self.token);
        command
    }

    fn set_up_command(&self, words: &str) -> Command {
        self.command(&format!(
            "setup --github {APP} --repository {VERIFIER} --no-timestamp --action {ACTION}{words}"
        ))
    }

    fn set_up(&self, words: &str) -> Outcome {
        self.hub
            .sandbox
            .finish(&mut self.set_up_command(words))
            .never_shows("PRIVATE KEY")
            .never_shows(&self.token)
    }

    pub fn doctor(&self, words: &str) -> Outcome {
        self.hub.sandbox.finish(&mut self.command(&format!("doctor {words}")))
    }

    /// Starts the set-up, and does in a browser what GitHub demands. It then waits for the qualification.
    pub fn begin(&self) -> Background<'_> {
        let sandbox = &self.hub.sandbox;
        let mut set_up =
            Background::start(sandbox, &mut self.set_up_command(" --yes --builder agent"));
        let printed = set_up.await_text(" in a browser");
        let url = printed.split_once("Open ").unwrap().1.split(' ').next().unwrap();
        let mut chromium = sandbox.program("chromium-headless-shell");
        chromium.args([
            "--no-sandbox",
            "--disable-gpu",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--virtual-time-budget=5000",
            "--dump-dom",
            url,
        ]);
        let page = tool(chromium.env("HOME", sandbox.path("tmp")));
        assert!(page.contains("Install blindgate-acme-app"), "{page}");
        self.hub.fake("install", json!({"repository": APP}));
        set_up.await_text("Waiting for");
        set_up
    }

    fn settings(&self, repository: &str) -> Value {
        self.hub.fake("state", json!({}))["settings"][repository].take()
    }

    /// The `secrets` or the `variables` of the gate's environment.
    pub fn environment(&self, kind: &str) -> Value {
        self.settings(APP)["environments"]["blindgate"][kind].take()
    }

    pub fn file(&self, repository: &str, name: &str) -> String {
        self.hub.sandbox.git_in(".", &["--git-dir", &self.hub.bare(repository), "show", name])
    }

    /// Does what the verifier's workflow would.
    fn qualify(&self) {
        let mut job = self.hub.job(1);
        job.envs([
            ("INPUT_MODE", "qualify"),
            ("GITHUB_EVENT_NAME", "push"),
            ("GITHUB_REPOSITORY", VERIFIER),
        ]);
        job.env("GITHUB_SHA", self.hub.sandbox.git_in("verifier", &["rev-parse", "HEAD"]))
            .env("ACTION_REF", self.version());
        job.env("INPUT_TOKEN", self.hub.token(json!({VERIFIER: {"contents": "write"}})));
        self.hub.sandbox.finish(&mut job).exits(0).says("QUALIFIED");
    }

    /// The requests since the last call that may have changed something.
    fn changes(&self) -> usize {
        let is_a_change =
            |it: &&Value| it["git"] == "push" || it["git"].is_null() && it["method"] != "GET";
        let count = self.hub.list("requests").iter().filter(is_a_change).count();
        self.hub.fake("clear", json!({}));
        count
    }
}

#[test]
fn the_set_up_shows_its_plan_resumes_changes_nothing_twice_and_upgrades_by_a_pull_request() {
    let it = Organisation::new("process");
    let (hub, workflow) = (&it.hub, "HEAD:.github/workflows/blindgate.yml");
    hub.fake("accounts", json!({"name": "acme", "plan": "free"}));
    it.set_up(" --yes").exits(1).says("GitHub Free").says("forge the check");
    hub.fake("accounts", json!({"name": "acme"}));
    it.set_up("").exits(3).says("to do").says("--yes");
    assert_eq!(it.changes(), 0);

    // The key is stored, and its answer is lost.
    hub.fake("faults", json!({"method": "POST", "path": "keys", "stored": true}));
    it.set_up(" --yes").exits(3);
    let set_up = it.begin();
    assert!(
        it.settings(APP)["rulesets"] == json!([]),
        "no check is required before the verifier may judge"
    );
    it.qualify();
    set_up.finish().exits(0).says("guards the default branch").never_shows("PRIVATE KEY");
    assert_eq!(items(&it.settings(VERIFIER)["keys"]).len(), 1);
    assert!(it.file(APP, workflow).contains(&format!("uses: {ACTION}@{}\n", it.version())));
    assert!(it.file(APP, "HEAD:.github/CODEOWNERS").ends_with("/.github/ @owner"));
    assert!(!it.file(VERIFIER, "HEAD^{tree}").contains("state"));
    it.changes();
    it.set_up("").exits(0).never_shows("to do");
    it.doctor("--only-github --builder agent").exits(0).never_shows("warn");
    assert_eq!(it.changes(), 0);

    let mut unpinned = it.settings(APP)["rulesets"].take();
    unpinned[0]["rules"][0]["parameters"]["required_status_checks"][0]["integration_id"].take();
    let mut porous = it.settings(APP)["rulesets"].take();
    porous[0]["bypass_actors"][0]["actor_id"] = 4.into();
    for (repository, field, wrong, words) in [
        (APP, "rulesets", porous, "every writer may bypass"),
        (VERIFIER, "invited", json!(["agent"]), "agent can read the verifier"),
        (VERIFIER, "roles", json!({"agent": "pull"}), "agent can read the verifier"),
        (APP, "roles", json!({"agent": "admin"}), "Give it the role Write"),
        (APP, "secrets", json!(["BLINDGATE_VERIFIER_TOKEN"]), "outside the environment"),
        (VERIFIER, "keys", json!([]), "needs a deploy key"),
        (APP, "rulesets", unpinned.clone(), "do not tie the check"),
    ] {
        let right = it.settings(repository)[field].take();
        hub.fake("settings", json!({"repository": repository, field: wrong}));
        it.doctor("--only-github --builder agent").exits(1).says(words);
        hub.fake("settings", json!({"repository": repository, field: right}));
    }
    hub.fake("apps", json!({"id": 99, "slug": "coder", "repositories": {}, "selection": "all", "permissions": {"contents": "write"}}));
    it.doctor("--only-github --builder coder[bot]")
        .exits(1)
        .says("coder[bot] can read the verifier");
    hub.fake("settings", json!({"repository": APP, "rulesets": unpinned}));
    it.set_up(" --yes").exits(0);

    let old = it.version();
    it.release();
    it.set_up("").exits(0).says(&old);
    it.set_up(" --observe").exits(2).says("guards the merge already");
    it.set_up("@main --yes --time-limit 0").exits(3).says("the qualification has not happened");
    let head = hub.sandbox.git_in("verifier", &["rev-parse", "HEAD"]);
    let failed = json!({"head_sha": head, "path": ".github/workflows/blindgate-qualify.yml", "status": "completed", "html_url": "its-page"});
    hub.fake("settings", json!({"repository": VERIFIER, "runs": [failed]}));
    it.set_up("@main --yes").exits(4).says("its-page says why");
    it.qualify();
    for _ in 0..2 {
        it.set_up("@main --yes").exits(4).says("Merge the pull request");
    }
    assert!(it.file(APP, workflow).contains(&old));
    assert_eq!(
        it.file(APP, &workflow.replace("HEAD", "blindgate-set-up")),
        it.file(APP, workflow).replace(&old, &it.version())
    );
    it.doctor("--only-github").exits(0).says("No agent may work under your account");
}

#[test]
fn the_set_up_pushes_nothing_that_the_user_has_not_meant_it_to() {
    let it = Organisation::new("process");
    let (hub, sandbox) = (&it.hub, &it.hub.sandbox);
    sandbox.commit_in("verifier/hidden/reference", "Copied whole");
    it.set_up(" --yes").exits(1).says("a repository of its own");
    std::fs::remove_dir_all(sandbox.path("verifier/hidden/reference/.git")).unwrap();
    sandbox.write("app/seeds", &sandbox.read("verifier/hidden/seeds/final.txt"));
    sandbox.commit_in("app", "Keep the verifier here");
    sandbox.git("revert --no-edit HEAD");
    it.set_up(" --yes").exits(1).says("hidden files of the verifier are committed");
    assert_eq!(it.changes(), 0);
    sandbox.git("reset --quiet --hard HEAD~2");

    // The app is public and protected, and the token is not shown the plan.
    hub.fake("accounts", json!({"name": "acme", "plan": "free", "shows_plans": false}));
    hub.fake("repos", json!({"repository": APP, "public": true}));
    hub.fake(
        "protection",
        json!({"repository": APP, "checks": [{"context": "lint", "app_id": null}]}),
    );
    std::os::unix::fs::symlink("elsewhere", sandbox.path("app/.claude")).unwrap();
    let head = sandbox.commit_in("app", "Link the agent's settings");
    it.set_up(" --yes --observe").exits(4).says("Merge the pull request");
    assert!(it.file(APP, "HEAD").starts_with(&format!("commit {head}")));
    sandbox.git_in("verifier", &["switch", "--quiet", "--create", "draft"]);
    it.set_up(" --yes --observe")
        .exits(1)
        .says("GitHub Free has no rulesets")
        .says("checkout of its branch `trunk`");
}

#[test]
fn the_doctor_names_what_this_machine_lacks() {
    let sandbox = Sandbox::empty();
    let run = sandbox.finish(sandbox.command("doctor").env("PATH", sandbox.path("tmp")));
    run.exits(1).says("install git").says("`docker` is not on PATH");
}

/// The Action's first step, for a version that is no release, with a Dockerfile that only stamps its "executable".
#[test]
fn only_the_first_job_compiles_the_compose_gate() {
    let it = Organisation::new("compose");
    let (hub, sandbox) = (&it.hub, &it.hub.sandbox);
    it.set_up(" --yes --observe").exits(0).says("comments on each pull request");
    it.doctor("").exits(0).says("only observes");
    let base = "python:3.11-slim-bookworm";
    crate::compose::require_images(sandbox, &[base]);
    sandbox.write("action/Dockerfile", &format!(
        "ARG COMPILED=compiled\nFROM {base} AS compiled\nRUN echo {} >/blindgate\nFROM ${{COMPILED}} AS executable\n\
         FROM {base}\nCOPY --from=executable /blindgate /usr/local/bin/blindgate\n",
        sandbox.nonce()
    ));
    hub.event(1);
    tool(&mut sandbox.shell(
        "mkdir -p docker/cli-plugins && ln -s \"$(command -v docker-buildx)\" docker/cli-plugins/",
    ));
    let prepare = |variable: &str, secret: &str| {
        sandbox.write("outputs", "");
        let mut step = sandbox.program("action/scripts/run-action");
        step.arg("prepare")
            .envs(&hub.variables)
            .env("RUNNER_TEMP", sandbox.path("tmp"))
            .env(variable, secret);
        let run = sandbox
            .finish(step.env("DOCKER_CONFIG", sandbox.path("docker")))
            .exits(0)
            .never_shows("::warning");
        let image = sandbox.read("outputs").lines().next().unwrap().replace("image=", "");
        let stamp = tool(sandbox.program("docker").args([
            "run",
            "--rm",
            &image,
            "cat",
            "/usr/local/bin/blindgate",
        ]));
        assert_eq!(stamp, sandbox.nonce());
        tool(sandbox.program("docker").args(["rmi", &image]));
        run
    };
    prepare("INPUT_VERIFIER_TOKEN", &hub.token(json!({VERIFIER: {"contents": "write"}})))
        .says("is compiled now");
    prepare(
        "INPUT_VERIFIER_KEY",
        it.environment("secrets")["BLINDGATE_VERIFIER_KEY"].as_str().unwrap(),
    )
    .never_shows("is compiled now");
}
