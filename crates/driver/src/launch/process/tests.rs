//! These tests run shell scripts under the process launcher, through its public interface.

use std::path::Path;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::DatabaseKind;
use tempfile::TempDir;

use crate::app::Control;
use crate::launch::{Built, LaunchError, Launcher, Service, Spec, Variables, build};

const LONG: Duration = Duration::from_secs(60);

async fn built(procfile: &str) -> Result<(TempDir, Built), LaunchError> {
    let app = tempfile::tempdir().unwrap();
    std::fs::write(app.path().join("Procfile"), procfile).unwrap();
    let database = (Service { name: "db".into(), port: 5432 }, Some(DatabaseKind::PostgreSql));
    let spec = Spec {
        databases: vec![database],
        setup: procfile.contains("release:").then(|| "release".to_owned()).into_iter().collect(),
        ..Spec::of_services(app.path(), vec![Service { name: "web".into(), port: 8080 }], LONG)
    };
    Ok((app, build(Launcher::Process, &spec, None, &Variables::new()).await?))
}

/// The first `count` lines of a file that a service is writing.
async fn lines(path: &Path, count: usize) -> Vec<String> {
    for _ in 0..6000 {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        if text.matches('\n').count() >= count {
            return text.lines().map(String::from).collect();
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("{} never got {count} lines", path.display());
}

#[tokio::test]
async fn a_missing_service_is_the_apps_fault() {
    let Err(LaunchError::App { what, .. }) = built("web: true").await else { panic!() };
    assert!(what.contains("`db: COMMAND`"), "{what}");
}

#[tokio::test]
async fn services_get_the_conventional_environment_and_no_more() {
    let report = "echo $PORT $DB_PORT $WEB_PORT $MODE ${CARGO_PKG_NAME:-unset}";
    let (app, built) = built(&format!("web: {report} >web\ndb: {report} >db")).await.unwrap();
    let running = built.launch(&[("MODE".into(), "lab".into())].into()).await.unwrap();
    let [web, db] = ["web", "db"].map(|name| running.address(name, 0).unwrap().port());
    assert_eq!(lines(&app.path().join("db"), 1).await, [format!("{db} {db} {web} lab unset")]);
    let seen = lines(&app.path().join("web"), 1).await.remove(0);
    let relay: u16 = seen.split(' ').nth(1).unwrap().parse().unwrap();
    assert_eq!(seen, format!("{web} {relay} {web} lab unset"));
    // The relay's port opens only once the database's has.
    let is_open = || std::net::TcpStream::connect(("127.0.0.1", relay)).is_ok();
    assert!(relay != db && !is_open());
    let _database = std::net::TcpListener::bind(("127.0.0.1", db)).unwrap();
    assert!((0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        is_open()
    }));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_kill_reaches_those_that_left_the_group_and_keeps_the_data() {
    let procfile = "db: exec sleep 600\nweb: echo $DATA_DIR >>$DATA_DIR/starts; \
        cp $DATA_DIR/starts .; stray='echo $$ >>pids; exec sleep 600'; \
        env -i setsid sh -c \"$stray\" >/dev/null 2>&1 & \
        (env -i setsid sh -c \"$stray\" &); \
        (setsid sh -c \"$stray\" >/dev/null 2>&1 &); wait";
    let (app, built) = built(procfile).await.unwrap();
    let running = built.launch(&Variables::new()).await.unwrap();
    let alive =
        |pids: &[String]| pids.iter().filter(|p| Path::new("/proc").join(p).exists()).count();
    let web = ["web".to_owned()];

    let pids = lines(&app.path().join("pids"), 3).await;
    assert_eq!(alive(&pids), 3);
    running.kill(&web).await.unwrap();
    assert_eq!(alive(&pids), 0);
    assert_eq!(running.exits().await.unwrap(), [""; 0]);
    assert!(matches!(running.kill(&web).await, Err(Halt::App { .. })));

    running.revive(&web).await.unwrap();
    let pids = lines(&app.path().join("pids"), 6).await;
    let starts = lines(&app.path().join("starts"), 2).await;
    running.kill(&["db".to_owned()]).await.unwrap();
    assert_eq!(alive(&pids), 3, "only the named service dies");
    drop(running);
    assert_eq!(alive(&pids), 0);
    assert!(!Path::new(&starts[0]).exists());
}

#[tokio::test]
async fn exits_and_failed_commands_are_reported_without_their_output() {
    let (_app, built) = built("web: exit 3\ndb: exec sleep 600\nseed: true").await.unwrap();
    let running = built.launch(&Variables::new()).await.unwrap();
    while running.exits().await.unwrap().is_empty() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert_eq!(running.exits().await.unwrap(), ["service `web` exited with code 3"]);

    running.exec("db", "test -d $DATA_DIR", LONG).await.unwrap();
    let failed = running.exec("db", "yes | head -c 9000000; echo $((6*7))th; false", LONG).await;
    assert!(!format!("{:?}", failed.unwrap_err()).contains("42th"));
    let logs = running.logs().await;
    assert!(logs.contains("42th") && logs.len() < 100_000);
    let hung = running.exec("db", "sleep 600", Duration::from_millis(50)).await.unwrap_err();
    assert!(
        matches!(&hung, Halt::App { what, .. } if what.ends_with("did not finish within 50ms")),
        "{hung:?}"
    );
}

#[tokio::test]
async fn the_release_line_runs_beside_the_database_and_before_the_app() {
    let procfile = "web: cat released >web; exec sleep 600\ndb: touch db; exec sleep 600\n\
        release: until test -f db -a -f go; do sleep 0.01; done; echo yes >released";
    let (app, built) = built(procfile).await.unwrap();
    let running = built.launch(&Variables::new()).await.unwrap();
    assert_eq!(running.unfinished_setup().await.unwrap().unwrap(), "release");
    std::fs::write(app.path().join("go"), "").unwrap();
    while running.unfinished_setup().await.unwrap().is_some() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert_eq!(lines(&app.path().join("web"), 1).await, ["yes"]);
    assert_eq!(running.exits().await.unwrap(), [""; 0]);
}
