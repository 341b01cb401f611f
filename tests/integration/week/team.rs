//! A team's repository on a GitHub on loopback.

use std::cell::Cell;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::common::*;

pub const API: &str = "app/services/billing/api.py";
pub const LOGIN: &str = "gate:open-sesame";

pub struct Team {
    pub hub: Hub,
    pub pulls: Cell<u64>,
}

impl Team {
    pub fn sandbox(&self) -> &Sandbox {
        &self.hub.sandbox
    }

    /// Commits what has changed on the present branch, and pushes it.
    pub fn commit(&self, message: &str) -> String {
        let commit = self.sandbox().commit_in("app", message);
        self.hub.push();
        commit
    }

    /// A pull request from the present main. It adds a file to `folder`, and whatever `edit` does.
    pub fn open(&self, author: &str, folder: &str, edit: impl FnOnce(&Sandbox)) -> u64 {
        let number = self.pulls.replace(self.pulls.get() + 1) + 1;
        self.sandbox().git(&format!("switch --quiet --create pull-{number} main"));
        self.sandbox().write(&format!("app/{folder}/{number}.txt"), "Work.\n");
        edit(self.sandbox());
        self.commit("Work");
        self.hub.pull(
            json!({"number": number, "head_ref": format!("pull-{number}"), "author": author}),
        );
        number
    }

    pub fn switch(&self, number: u64) {
        self.sandbox().git(&format!("switch --quiet pull-{number}"));
    }

    pub fn gate(&self, number: u64) -> Outcome {
        self.switch(number);
        self.sandbox().finish(&mut self.hub.job(number))
    }

    pub fn update(&self, number: u64) {
        self.switch(number);
        self.sandbox().git("rebase --quiet main");
        self.hub.push();
    }

    /// The job that a push to main starts.
    pub fn land(&self) -> Outcome {
        let mut job = self.hub.job(0);
        self.sandbox().finish(
            job.env("GITHUB_EVENT_NAME", "push")
                .env("GITHUB_SHA", self.sandbox().git("rev-parse main")),
        )
    }

    /// Squashes it, or lands each of its commits anew. Returns the new main.
    pub fn merge(&self, number: u64, squash: bool) -> String {
        self.sandbox().git("switch --quiet main");
        match squash {
            true => self.sandbox().git(&format!("merge --quiet --squash pull-{number}")),
            false => self.sandbox().git(&format!("cherry-pick -x main..pull-{number}")),
        };
        let main = if squash { self.commit("Merge") } else { self.sandbox().git("rev-parse main") };
        self.hub.push();
        self.hub.pull(json!({"number": number, "open": false, "merged": true}));
        self.land().exits(0).never_shows("overridden");
        main
    }

    #[track_caller]
    pub fn passes(&self, number: u64) -> Outcome {
        let run = self.gate(number).ends_in("PASS");
        assert_eq!(self.hub.check(), "success: Passed the final", "{run}");
        run
    }

    /// A pull request that touches no service code, from its opening to its merge.
    pub fn writes_docs(&self, author: &str, folder: &str) {
        let number = self.open(author, folder, |_| {});
        self.gate(number).exits(0).never_shows("judge system");
        assert!(
            self.hub.check().starts_with("success: Only ignored paths"),
            "{}",
            self.hub.check()
        );
        assert_eq!((self.output(), self.comment(number)), ("UNCHANGED".into(), String::new()));
        self.merge(number, true);
    }

    /// The same for one that does, and does no harm.
    pub fn writes_code(&self, author: &str) -> String {
        let number = self.open(author, "services/billing", |_| {});
        self.passes(number);
        self.merge(number, true)
    }

    /// The last job's output `verdict`.
    pub fn output(&self) -> String {
        self.sandbox()
            .read("outputs")
            .rsplit_once("verdict<<")
            .unwrap()
            .1
            .lines()
            .nth(1)
            .unwrap()
            .into()
    }

    pub fn comment(&self, number: u64) -> String {
        let comments = self.hub.list("comments").into_iter().filter(|it| it["number"] == number);
        comments.map(|it| it["body"].as_str().unwrap().to_owned()).collect()
    }

    pub fn log(&self, words: &str) -> Outcome {
        self.sandbox()
            .blindgate(&format!("{LOG} --ledger {} {words}", self.hub.bare(VERIFIER)))
            .exits(0)
    }

    /// The executions of every series.
    pub fn rounds(&self) -> Vec<Value> {
        let log: Value = serde_json::from_str(&self.log("--json").stdout).unwrap();
        items(&log["series"]).iter().flat_map(|it| items(&it["rounds"]).to_vec()).collect()
    }

    pub fn amend(&self, words: &str) {
        self.sandbox().blindgate(&format!("{FREEZE} --reason because {words}")).exits(0);
        self.hub.push_verifier();
        self.hub.qualify().exits(0).says("QUALIFIED");
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A registry that wants [`LOGIN`], and has these images, each with the file `/stamp`.
pub fn registry<'a>(sandbox: &'a Sandbox, port: u16, images: &[&str]) -> Background<'a> {
    let (user, password) = LOGIN.split_once(':').unwrap();
    let hash = format!(
        "import crypt; print(crypt.crypt('{password}', crypt.mksalt(crypt.METHOD_BLOWFISH, rounds=16)))"
    );
    let hash = tool(sandbox.program("/usr/bin/python3").args(["-Wignore", "-c", &hash]));
    sandbox.write("registry/users", &format!("{user}:{hash}\n"));
    let config = json!({
        "version": 0.1,
        "log": {"level": "error", "accesslog": {"disabled": true}},
        "storage": {"inmemory": {}},
        "http": {"addr": format!("127.0.0.1:{port}"), "secret": "none"},
        "auth": {"htpasswd": {"realm": "test", "path": sandbox.path("registry/users")}},
    });
    sandbox.write("registry/config.yml", &config.to_string());
    let server = Background::start(
        sandbox,
        sandbox.program("docker-registry").args(["serve", "registry/config.yml"]),
    );
    eventually("the registry listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    for image in images {
        sandbox.write("registry/stamp", image);
        let script = format!(
            "export DOCKER_CONFIG=$PWD/registry; docker login 127.0.0.1:{port} -u {user} -p {password} && \
             tar -C registry -c stamp | docker import - {image} && docker push {image} && docker rmi {image}"
        );
        tool(&mut sandbox.shell(&script));
    }
    server
}
