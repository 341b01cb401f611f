//! These tests run the guard with real Compose, on the projects in `tests/compose-cases`.

use std::fs;

use super::*;
use crate::launch::compose::wiring::Wiring;
use crate::launch::compose::{images, sidecar};
use crate::launch::janitor::{Janitor, Ticket};
use crate::launch::{self, Spec};

struct Bench {
    docker: Docker,
    folder: PathBuf,
    _ticket: Ticket,
}

impl Bench {
    async fn new() -> Self {
        let janitor = Janitor::spawn().unwrap();
        let (folder, ticket) = janitor.folder(0o700).unwrap();
        let docker = Docker::find(&folder, &janitor).await.expect("these tests need Compose");
        Self { docker, folder, _ticket: ticket }
    }

    /// The file that would be started, as Compose reads it back.
    async fn launch_file(&self, app: &Path, spec: &Spec) -> Result<Value, LaunchError> {
        let folder = tempfile::tempdir_in(&self.folder).unwrap().keep();
        let project = Project::open(app, &spec.compose_files, &folder)?;
        let variables = [("MODE".to_owned(), "l$b".to_owned())].into();
        let deployment = project.resolve(&self.docker, "case", &variables).await?;
        let plan = images::Plan::new(&deployment, "case", "cache");
        let image = sidecar::Image::given("sidecar".into());
        let wiring = Wiring { spec, project: "case", tags: &plan.tags, image: &image, token: "t" };
        let wired = wiring.apply(deployment, &folder.join("binds"))?;
        let mut read_back = Value::Null;
        for file in [plan.file, wired.file] {
            let path = folder.join("file.json");
            fs::write(&path, file.to_string()).unwrap();
            let mut command = self.docker.compose("case", &path);
            command.args(["config", "--format", "json"]);
            let finished = self.docker.run(command, ANSWER_TIME_LIMIT).await?;
            assert!(finished.ending.succeeded(), "{}: {}", app.display(), finished.output);
            read_back = serde_json::from_str(&finished.stdout).unwrap();
        }
        Ok(read_back)
    }

    async fn inline(&self, files: &[(&str, &str)], spec: &Spec) -> Result<Value, LaunchError> {
        let app = tempfile::tempdir_in(&self.folder).unwrap();
        for (name, text) in files {
            fs::create_dir_all(app.path().join(name).parent().unwrap()).unwrap();
            fs::write(app.path().join(name), text).unwrap();
        }
        self.launch_file(app.path(), spec).await
    }
}

fn spec() -> Spec {
    Spec {
        app: PathBuf::new(),
        compose_files: vec![],
        workers: vec![],
        stand_ins: Default::default(),
        images: vec![],
        services: vec![launch::Service { name: "app".into(), port: 8080 }],
        database: None,
        relay: false,
        start_timeout: ANSWER_TIME_LIMIT,
        cache: crate::launch::Cache::Shared,
    }
}

fn rows(path: PathBuf) -> Vec<Vec<String>> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect()
}

#[tokio::test]
async fn every_case_gets_its_verdict() {
    let bench = Bench::new().await;
    let cases = bench.folder.join("cases");
    files::copy(&blindgate_testkit::repository().join("tests/compose-cases/."), &cases).unwrap();
    for link in rows(cases.join("links.tsv")) {
        std::os::unix::fs::symlink(&link[1], cases.join(&link[0])).unwrap();
    }
    // From the private copy too, `../../outside` must lead to the markers.
    files::copy(&cases.join("outside"), &bench.folder.join("outside")).unwrap();
    let rows = rows(cases.join("cases.tsv"));
    assert_eq!(rows.len(), 49);
    for row in rows {
        let (case, result) = (&row[0], bench.launch_file(&cases.join(&row[0]), &spec()).await);
        assert!(!format!("{result:?}").contains("outside-marker"), "{case}: {result:?}");
        match (row[1].as_str(), result) {
            ("refuse", Err(LaunchError::App { what, .. })) => {
                assert!(what.contains(&row[2]), "{case}: {what}");
                assert!(what.starts_with(".env: ") || what.contains(".yaml:"), "{case}: {what}");
            }
            ("accept", Ok(file)) => assert_boxed_in(case, &file),
            (verdict, result) => panic!("{case}: wanted {verdict}, got {result:?}"),
        }
    }
}

fn assert_boxed_in(case: &str, file: &Value) {
    for (name, network) in file["networks"].as_object().unwrap() {
        assert_eq!(network["internal"] == true, name != "case-outside", "{case}: {name}");
        assert_eq!(network["name"], format!("case_{name}"), "{case}");
    }
    for (name, service) in file["services"].as_object().unwrap() {
        assert_eq!(service["security_opt"][0], "no-new-privileges:true", "{case}");
        assert_eq!(service["ports"].is_array(), name == "case-sidecar", "{case}: {name}");
        assert!(service["build"].is_null() && service["container_name"].is_null(), "{case}");
        assert!(service["restart"] != "always" && service["image"] != "notes-app", "{case}");
        let mounts = service["volumes"].as_array().into_iter().flatten();
        for bind in mounts.filter(|mount| mount["type"] == "bind") {
            let source = Path::new(bind["source"].as_str().unwrap());
            assert!(source.exists() && source.parent().unwrap().ends_with("binds"), "{case}");
        }
    }
}

#[tokio::test]
async fn only_the_contracts_variables_are_exported_and_none_is_forced() {
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok(), "run this test through Cargo");
    let compose = "services:\n  app:\n    image: a\n    env_file: ../shared.env\n    \
        environment: [MODE, CARGO_MANIFEST_DIR, 'B=${CARGO_MANIFEST_DIR:-none}', 'C=${DOT}']\n  \
        other: {image: a}";
    let files = [("deploy/c.yml", compose), ("deploy/.env", "DOT=1"), ("shared.env", "D=2")];
    let spec = Spec { compose_files: vec!["deploy/c.yml".into()], ..spec() };
    let file = Bench::new().await.inline(&files, &spec).await.unwrap();
    let expected = serde_json::json!({"B": "none", "C": "1", "D": "2", "MODE": "l$$b"});
    assert_eq!(file["services"]["app"]["environment"], expected);
    assert!(file["services"]["other"]["environment"].is_null());
}

#[tokio::test]
async fn the_relay_alone_has_the_databases_name() {
    let compose = "services:\n  app: {image: a, links: [db, 'db:direct'], depends_on: [db]}\n  \
        db: {image: a, hostname: db, container_name: db, networks: {default: {aliases: [DB, pg]}}}";
    let database = Some(launch::Service { name: "db".into(), port: 5432 });
    let spec = Spec { database, relay: true, ..spec() };
    let file = Bench::new().await.inline(&[("compose.yaml", compose)], &spec).await.unwrap();
    let services = &file["services"];
    let aliases = |name: &str| services[name]["networks"]["default"]["aliases"].clone();
    assert_eq!(aliases("case-sidecar"), serde_json::json!(["db"]));
    assert_eq!(aliases("case-database"), serde_json::json!(["pg", "case-1"]));
    assert!(services["db"].is_null() && services["case-database"]["hostname"].is_null());
    assert_eq!(services["app"]["links"], serde_json::json!(["case-database:direct"]));
    assert!(services["app"]["depends_on"]["case-database"].is_object());
}

#[tokio::test]
async fn errors_name_the_apps_own_file() {
    let bench = Bench::new().await;
    for (compose, expected) in [
        ("services:\n  app:\n    image: a\n    pid: host", "compose.yaml:4: services.app.pid: "),
        ("services:\n  app: [", "compose.yaml:2: "),
        ("services:\n  app: {image: a, imagee: b}", "validating compose.yaml"),
        ("services:\n  web: {image: a}", "no service `app`"),
        ("services:\n  app: {image: a, network_mode: none}", "`app` has no network"),
    ] {
        let error = bench.inline(&[("compose.yaml", compose)], &spec()).await.unwrap_err();
        assert!(matches!(error, LaunchError::App { .. }), "{error:?}");
        assert!(format!("{error:?}").contains(expected), "{error:?}");
    }
}
