//! The services in `tests/fakes`, which end when they are dropped.

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::Value;

use super::*;

pub struct Fake {
    child: Child,
    facts: Value,
}

impl Fake {
    /// Its files go to the lab's folder of the same name.
    pub fn start(sandbox: &Sandbox, name: &str) -> Self {
        Self::start_with("python3", sandbox, name)
    }

    pub fn start_with(python: &str, sandbox: &Sandbox, name: &str) -> Self {
        fs::create_dir_all(sandbox.path(name)).unwrap();
        let mut python = sandbox.program(python);
        python
            .arg("-B")
            .arg(repository().join(format!("tests/fakes/{name}.py")))
            .arg(sandbox.path(name));
        let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Self { child, facts: serde_json::from_str(&line).expect("the fake did not start") }
    }

    /// A field of the line that it printed when it was ready.
    pub fn fact(&self, name: &str) -> &str {
        self.facts[name].as_str().unwrap()
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        // This closes its standard input first.
        _ = self.child.wait();
    }
}
