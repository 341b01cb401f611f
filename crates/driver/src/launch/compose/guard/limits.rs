//! This module caps what a service may use: memory, processes, replicas, restarts and logs. Where
//! the app asks for less than a cap, it gets what it asks for.

use serde_json::json;

use super::place::{Object, Place, Refusal};

const GIB: f64 = 1024.0 * 1024.0 * 1024.0;
const MAX_MEMORY: f64 = 4.0 * GIB;
const MAX_SHARED_MEMORY: f64 = GIB;
const MAX_PIDS: f64 = 4096.0;
const MAX_ULIMIT: f64 = 65536.0;
const MAX_REPLICAS: f64 = 8.0;
/// With Docker's doubling delays, these span more than a minute of waiting for a database.
const MAX_RESTARTS: f64 = 10.0;

pub fn apply(service: &Place, keys: &mut Object) -> Result<(), Refusal> {
    let deploy = service.at("deploy");
    let for_swarm = ["mode", "labels", "update_config", "rollback_config", "endpoint_mode"];
    deploy.select(&[], &[&for_swarm[..], &["replicas", "resources", "restart_policy"]].concat())?;
    let resources = deploy.at("resources");
    resources.select(&[], &["limits", "reservations"])?;
    resources.at("reservations").select(&[], &["cpus", "memory"])?;
    let limits = resources.at("limits");
    limits.select(&[], &["cpus", "memory", "pids"])?;

    let asked = |key, limit| positive(&service.at(key)).or_else(|| positive(&limits.at(limit)));
    let mut set = |key: &str, value| keys.insert(key.into(), value);
    set("mem_limit", json!(capped(asked("mem_limit", "memory"), MAX_MEMORY).to_string()));
    set("pids_limit", json!(capped(asked("pids_limit", "pids"), MAX_PIDS)));
    if let Some(size) = positive(&service.at("shm_size")) {
        set("shm_size", json!(capped(Some(size), MAX_SHARED_MEMORY).to_string()));
    }
    // Docker refuses more than the machine has, and that would not be the app's fault.
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
    if let Some(cpus) = asked("cpus", "cpus").filter(|&cpus| cpus < cores) {
        set("cpus", json!(cpus));
    }
    for replicas in [service.at("scale"), deploy.at("replicas")] {
        if let Some(count) = replicas.number() {
            replicas.require(count <= MAX_REPLICAS, &format!("use at most {MAX_REPLICAS}"))?;
            set("scale", json!(count as u64));
        }
    }
    set("ulimits", ulimits(&service.at("ulimits")).into());
    set("restart", restart(service).into());

    service.at("logging").at("driver").one_of(&["json-file", "local", "none"])?;
    set("logging", json!({"driver": "json-file", "options": {"max-size": "1m", "max-file": "2"}}));
    Ok(())
}

/// Keeps only the ulimits `nofile` and `nproc`. Those such as `memlock` or `rtprio` grant more than
/// they limit.
fn ulimits(place: &Place) -> Object {
    let counts = place.entries().filter(|(name, _)| matches!(*name, "nofile" | "nproc"));
    let limit = |place: &Place, side| {
        capped(positive(&place.at(side)).or_else(|| positive(place)), MAX_ULIMIT)
    };
    counts
        .map(|(name, it)| {
            (name.into(), json!({"soft": limit(&it, "soft"), "hard": limit(&it, "hard")}))
        })
        .collect()
}

/// The service's restart policy. It is bounded rather than removed, because some apps crash until
/// their database is up.
fn restart(service: &Place) -> String {
    let policy = service.at("deploy").at("restart_policy");
    let attempts = match service.at("restart").text() {
        _ if policy.at("condition").text() == "none" => return "no".into(),
        _ if policy.is_set() => positive(&policy.at("max_attempts")),
        "" | "no" => return "no".into(),
        other => other.strip_prefix("on-failure:").and_then(|count| count.parse().ok()),
    };
    format!("on-failure:{}", capped(attempts.filter(|&count| count >= 1.0), MAX_RESTARTS))
}

/// The number at `place`, if it is positive. To Compose, zero and -1 mean no limit.
fn positive(place: &Place) -> Option<f64> {
    place.number().filter(|&number| number > 0.0)
}

fn capped(asked: Option<f64>, ceiling: f64) -> u64 {
    asked.unwrap_or(ceiling).min(ceiling).ceil() as u64
}
