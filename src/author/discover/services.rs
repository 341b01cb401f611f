//! Tells an app's services apart: which speak HTTP, which are databases or workers, and which run once.

use std::time::Duration;

use blindgate_base::failure::{Failure, Halt};
use blindgate_base::text::clip;
use blindgate_contract::DatabaseKind;
use blindgate_driver::launch::{Launcher, Service, ServiceSettings};
use blindgate_driver::survey::Survey;
use itertools::Itertools;
use serde_json::json;
use tokio::time::Instant;

use crate::author::draft::Draft;

/// How long an app may take to give its first answer.
pub const START_LIMIT: Duration = Duration::from_secs(120);
/// How long the other services get after that, or a job that goes by such a name.
const GRACE: Duration = Duration::from_secs(3);
const JOB_LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(250);

const USUAL_PORTS: [u16; 7] = [8000, 8080, 3000, 5000, 80, 4000, 8888];
const JOB_WORDS: [&str; 6] = ["migrat", "seed", "init", "setup", "release", "prestart"];
const WORKER_WORDS: [&str; 8] =
    ["worker", "celery", "sidekiq", "queue", "consumer", "scheduler", "beat", "clock"];
/// The kind and the usual port of each database, by the names of its images and of its program.
const DATABASES: [(&str, u16, &[&str]); 10] = [
    (
        "postgresql",
        5432,
        &["postgres", "postgresql", "postgis", "pgvector", "timescaledb", "timescaledb-ha"],
    ),
    ("mysql", 3306, &["mysql", "mariadb", "mysql-server", "percona-server", "percona"]),
    ("redis", 6379, &["redis", "valkey", "redis-stack", "redis-stack-server", "keydb"]),
    ("mongodb", 27017, &["mongo", "mongodb", "mongod"]),
    ("elasticsearch", 9200, &["elasticsearch", "opensearch"]),
    ("cassandra", 9042, &["cassandra", "scylla"]),
    ("cockroachdb", 26257, &["cockroach"]),
    ("clickhouse", 8123, &["clickhouse-server"]),
    ("neo4j", 7687, &["neo4j"]),
    ("couchdb", 5984, &["couchdb"]),
];

type Settings = [(String, ServiceSettings)];

fn has_word(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.to_lowercase().contains(word))
}

/// The database that a service is by its image, or under a Procfile by its program, with its port.
fn database(settings: &ServiceSettings) -> Option<(DatabaseKind, u16)> {
    let program = settings
        .command
        .split_whitespace()
        .find(|it| *it != "exec")
        .filter(|_| settings.images.is_empty());
    let name = settings
        .images
        .last()
        .map(String::as_str)
        .or(program)?
        .rsplit('/')
        .next()?
        .split([':', '@'])
        .next()?;
    let (kind, usual, _) = DATABASES.iter().find(|(.., names)| names.contains(&name))?;
    let port = settings.ports.iter().exactly_one().copied().unwrap_or(*usual);
    Some((kind.to_string().into(), port))
}

/// The services that are known to be databases.
pub fn servers(settings: &Settings) -> impl Iterator<Item = Service> {
    let online = settings.iter().filter(|(_, it)| !it.is_offline);
    online.filter_map(|(name, it)| Some(Service { name: name.clone(), port: database(it)?.1 }))
}

/// Each service and port at which the app may answer. Those of its own code come first.
pub fn candidates(launcher: Launcher, settings: &Settings) -> Result<Vec<Service>, Failure> {
    let ports = |it: &ServiceSettings| match launcher {
        // Under a Procfile the gate chooses the port, and this one is for a later Compose file.
        Launcher::Process => vec![8080],
        Launcher::Compose if it.ports.is_empty() && it.is_built => it
            .environment
            .get("PORT")
            .and_then(|it| it.parse().ok())
            .into_iter()
            .chain(USUAL_PORTS)
            .unique()
            .collect(),
        Launcher::Compose => it.ports.iter().copied().take(USUAL_PORTS.len()).collect(),
    };
    let others = settings
        .iter()
        .filter(|(_, it)| !it.is_offline && database(it).is_none())
        .sorted_by_key(|(_, it)| !it.is_built);
    let all = others
        .flat_map(|(name, it)| {
            ports(it).into_iter().map(|port| Service { name: name.clone(), port })
        })
        .collect_vec();
    let why = "no service is built or has a port; if they are under `profiles`, add --set COMPOSE_PROFILES=NAME";
    if all.is_empty() { Err(Failure::Usage(why.to_owned())) } else { Ok(all) }
}

/// Waits for the app to start, and returns the `candidates` that answer. The inner error says why none does.
pub async fn await_answers(
    survey: &Survey,
    candidates: &[Service],
    settings: &Settings,
) -> Result<Result<Vec<Service>, String>, Halt> {
    let names = settings.iter().map(|(name, _)| name.clone()).collect_vec();
    let is_built = |name: &String| settings.iter().any(|(own, it)| own == name && it.is_built);
    // A mail catcher or a console answers long before the app's own code does.
    let is_the_apps =
        |it: &Service| is_built(&it.name) || !candidates.iter().any(|it| is_built(&it.name));
    let (began, mut first, mut answering) = (Instant::now(), None::<Instant>, Vec::new());
    loop {
        for candidate in candidates {
            if !answering.contains(candidate)
                && survey
                    .get(candidate, "/")
                    .await
                    .is_some_and(|it| !matches!(it.status, 502..=504))
            {
                answering.push(candidate.clone());
                first = first.or(is_the_apps(candidate).then(Instant::now));
            }
        }
        let ended = survey.ended(&names).await?;
        let is_open = |name: &String| {
            ended.iter().all(|it| it.service != *name)
                && answering.iter().all(|it| it.name != *name)
        };
        let limit = match names.iter().any(|it| is_open(it) && has_word(it, &JOB_WORDS)) {
            true => JOB_LIMIT,
            false if candidates.iter().any(|it| is_open(&it.name)) => GRACE,
            false => Duration::ZERO,
        };
        let is_hopeless = !candidates.iter().any(|it| is_the_apps(it) && is_open(&it.name));
        match first {
            Some(first) if first.elapsed() >= limit => break,
            None if is_hopeless || began.elapsed() > START_LIMIT => {
                let failed = ended
                    .iter()
                    .filter_map(|it| Some(format!("; `{}` {}", it.service, it.failure.as_ref()?)));
                return Ok(Err(format!("no service of the app answers HTTP{}", failed.format(""))));
            }
            _ => tokio::time::sleep(POLL).await,
        }
    }
    Ok(Ok(candidates.iter().filter(|it| answering.contains(it)).cloned().collect()))
}

/// Adds the databases, the workers and the jobs to a draft that has its HTTP services.
pub async fn sort_the_rest(
    survey: &Survey,
    launcher: Launcher,
    settings: &Settings,
    draft: &mut Draft,
    notes: &mut Vec<String>,
) -> Result<(), Halt> {
    let others = settings
        .iter()
        .filter(|(name, _)| draft.services.iter().all(|it| it.name != *name))
        .collect_vec();
    let ended = survey.ended(&others.iter().map(|(name, _)| name.clone()).collect_vec()).await?;
    for (name, it) in others {
        let mut found = database(it);
        if found.is_none() && launcher == Launcher::Process {
            let kind = survey.database_at(&Service { name: name.clone(), port: 8080 }).await;
            found = DATABASES.iter().find_map(|(own, port, _)| {
                Some((kind.clone().filter(|it| it.to_string() == *own)?, *port))
            });
        }
        match (ended.iter().find(|it| it.service == *name), found) {
            (Some(ended), _) if ended.failure.is_none() => draft.setup.push(name.clone()),
            (Some(ended), _) => notes.push(format!(
                "Left out: {name}, which {}",
                ended.failure.as_deref().unwrap_or_default()
            )),
            (None, Some((kind, port))) => {
                let mut entry = Draft::server(&Service { name: name.clone(), port }, &kind);
                // The relay has one address, and so takes each port once.
                if draft.databases.iter().any(|it| it["port"] == port) && kind.can_be_relayed() {
                    entry["relay"] = false.into();
                }
                notes.push(format!("Database: {kind} in {name}"));
                draft.databases.push(entry);
            }
            (None, None)
                if it.is_built && has_word(&format!("{name} {}", it.command), &WORKER_WORDS) =>
            {
                draft.workers.push(name.clone())
            }
            (None, None) => notes
                .push(format!("Left alone: {name}, which is started and neither reset nor judged")),
        }
    }
    let service = &draft.services[0].name;
    for file in survey.sqlite_files(service).await {
        notes.push(format!("Database: sqlite in {service}, at {}", clip(&file, 200)));
        draft.databases.push(json!({"kind": "sqlite", "service": service, "file": file}));
    }
    notes.extend(
        (!draft.workers.is_empty())
            .then(|| format!("Workers, by their names: {}", draft.workers.join(", "))),
    );
    notes
        .extend((!draft.setup.is_empty()).then(|| format!("Run once: {}", draft.setup.join(", "))));
    let is_supported = |it: &&serde_json::Value| it["relay"].is_boolean() || it["file"].is_string();
    let (reset, why) = match draft.databases.iter().find(|it| !is_supported(it)) {
        None if !draft.databases.is_empty() => ("snapshot", "a snapshot of the data".to_owned()),
        None => ("relaunch", "a new start, since no database was found".to_owned()),
        Some(it) => (
            "relaunch",
            format!(
                "a new start, since the gate cannot copy {}; {}",
                it["kind"],
                DatabaseKind::STILL_WORKS
            ),
        ),
    };
    draft.reset = Some(json!({reset: true}));
    notes.push(format!("Reset: {why}"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_is_known_by_its_image_and_a_tool_for_one_is_not() {
        let of = |image: &str| {
            database(&ServiceSettings { images: vec![image.into()], ..Default::default() })
                .map(|(kind, port)| format!("{kind}:{port}"))
        };
        assert_eq!(of("docker.io/library/postgres:16-alpine").unwrap(), "postgresql:5432");
        assert_eq!(of("bitnami/mariadb@sha256:0").unwrap(), "mysql:3306");
        assert_eq!(of("mongo").unwrap(), "mongodb:27017");
        assert_eq!(
            ["postgrest/postgrest", "rediscommander/redis-commander", "mongo-express"].map(of),
            [None, None, None]
        );
    }
}
