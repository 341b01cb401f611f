//! This module examines whether this machine can run the gate under Compose.

use blindgate_driver::launch;
use tokio::process::Command;

use super::State;

/// The first git with `sparse-checkout set --no-cone`, which the ledger on a branch needs.
const GIT: [u32; 2] = [2, 35];
/// Earlier ones have a race, which now and then costs a build its verdict.
const COMPOSE: [u32; 3] = [2, 40, 1];
/// An app's images, a final's fresh build and a database take about this much.
const FREE_GIB: u64 = 5;

/// The numbers of the first version in `text`, as `[2, 39, 5]` in `git version 2.39.5 (Apple Git-154)`.
fn version_in(text: &str) -> Vec<u32> {
    let from_it = text.trim_start_matches(|it: char| !it.is_ascii_digit());
    from_it.split(['.', ' ', '-', '+', '\n']).map_while(|it| it.parse().ok()).take(3).collect()
}

async fn git() -> State {
    let output = Command::new("git").arg("--version").output().await;
    match output.map(|it| version_in(&String::from_utf8_lossy(&it.stdout))) {
        Ok(version) if version[..] >= GIT[..] => State::Fine,
        _ => State::Blocked(format!("install git {}.{} or later", GIT[0], GIT[1])),
    }
}

fn disk() -> State {
    let folder = std::env::temp_dir();
    match rustix::fs::statvfs(&folder).map(|it| (it.f_bavail * it.f_frsize) >> 30) {
        Ok(FREE_GIB..) => State::Fine,
        Ok(free) => State::Doubtful(format!(
            "{} has {free} GiB free. Make room for {FREE_GIB} GiB, as with `docker system prune`",
            folder.display()
        )),
        Err(error) => {
            State::Blocked(format!("{} cannot be used: {error}; set TMPDIR", folder.display()))
        }
    }
}

/// What each need of the machine is called, and its state.
pub async fn examine() -> [(&'static str, State); 3] {
    let compose = match launch::compose_available().await.map(|it| version_in(&it)) {
        Ok(version) if version.is_empty() || version[..] >= COMPOSE[..] => State::Fine,
        Ok(_) => State::Doubtful(
            "this Docker Compose has a race condition that can break a build, and leave the run without a verdict. Install 2.40.1 or later"
                .to_owned(),
        ),
        Err(why) => State::Blocked(why),
    };
    [
        ("git is recent enough", git().await),
        ("Docker and Compose answer", compose),
        ("the disk has room", disk()),
    ]
}
