//! This module decides from Docker's output whether the app or the machine failed.
//!
//! The app writes its own build output, and can print any of these phrases. That only turns its
//! `FAIL` into no verdict, which is not a pass either.

use crate::launch::LaunchError;
use crate::launch::command::Finished;

const DISK: &[&str] = &["no space left on device", "disk quota exceeded"];
const DAEMON: &[&str] = &[
    "cannot connect to the docker daemon",
    "error during connect",
    "error reading from server: eof",
    "non-overlapping ipv4 address pool",
    "address pools have been fully subnetted",
    "failed to setup ip tables",
    "iptables failed",
    "failed programming external connectivity",
    "cannot allocate memory",
    "is too old. minimum supported api version",
    "is too new. maximum supported api version",
    "requires buildx",
    // A race in Compose before 2.40.1.
    "file already closed",
];
const NETWORK: &[&str] = &[
    "temporary failure in name resolution",
    "temporary failure resolving",
    "could not resolve host",
    "couldn't resolve host",
    "name or service not known",
    "no such host",
    "server misbehaving",
    "network is unreachable",
    "no route to host",
    "i/o timeout",
    "connection timed out",
    "read timed out",
    "tls handshake timeout",
    "client.timeout exceeded",
    "connection reset by peer",
    "spurious network error",
    "dial tcp",
    "eai_again",
    "econnreset",
    "etimedout",
    "toomanyrequests",
    "pull rate limit",
    "429 too many requests",
    "500 internal server error",
    "unexpected http status: 5",
    "502 bad gateway",
    "503 service unavailable",
    "504 gateway time",
];

/// Assigns the blame for a failed build or pull, which `what` names.
pub fn download(what: &str, finished: &Finished) -> LaunchError {
    match sign(&finished.output, NETWORK) {
        Some(line) => LaunchError::Machine(format!(
            "{what} could not use the network ({line}); check the connection and run again"
        )),
        None => local(what, finished),
    }
}

/// Assigns the blame for a failed step that needs no network.
pub fn local(what: &str, finished: &Finished) -> LaunchError {
    let output = &finished.output;
    if let Some(line) = sign(output, DISK) {
        LaunchError::Machine(format!("{what} ran out of disk ({line}); free some and run again"))
    } else if let Some(line) = sign(output, DAEMON) {
        LaunchError::Machine(format!("Docker failed during {what} ({line}); check the daemon"))
    } else {
        LaunchError::App { what: format!("{what} {}", finished.ending), output: output.clone() }
    }
}

/// The last line with one of `phrases`.
fn sign(output: &str, phrases: &[&str]) -> Option<String> {
    let line = output.lines().rev().find(|line| {
        let line = line.to_lowercase();
        phrases.iter().any(|phrase| line.contains(phrase))
    })?;
    Some(line.trim().chars().take(300).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use blindgate_base::process::Ending;

    fn failed(output: &str) -> Finished {
        Finished {
            ending: Ending::Code(1),
            stdout: String::new(),
            stderr: String::new(),
            output: output.into(),
        }
    }

    #[test]
    fn the_machine_is_blamed_only_on_a_sign() {
        for (output, machine) in [
            ("error[E0308]: mismatched types", false),
            ("pull access denied for postgress, repository does not exist", false),
            ("Temporary failure resolving 'packages.example'", true),
            ("error from registry: You have reached your unauthenticated pull rate limit.", true),
            (
                "unexpected status from HEAD request to https://a/v2/b: 500 Internal Server Error",
                true,
            ),
            ("received unexpected HTTP status: 520 ", true),
            ("failed to execute bake: read |0: file already closed", true),
            ("write /layer: No space left on device", true),
            ("Cannot connect to the Docker daemon", true),
        ] {
            let error = download("the build", &failed(output));
            assert_eq!(matches!(error, LaunchError::Machine(_)), machine, "{output}");
        }
        let offline = local("the start", &failed("no such host"));
        assert!(matches!(offline, LaunchError::App { .. }), "a running app has no network to lose");
    }
}
