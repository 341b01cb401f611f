//! These tests run the guard with real Compose, on the projects in `tests/compose-cases`.

use std::fs;

use blindgate_contract::DatabaseKind;
use serde_json::json;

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
    let app = launch::Service { name: "app".into(), port: 8080 };
    Spec::of_services(Path::new(""), vec![app], ANSWER_TIME_LIMIT)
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
    let expected = json!({"B": "none", "C": "1", "D": "2", "MODE": "l$$b"});
    assert_eq!(file["services"]["app"]["environment"], expected);
    assert!(file["services"]["other"]["environment"].is_null());
}

#[tokio::test]
async fn the_relay_alone_has_the_databases_names() {
    let compose = "services:\n  app: {image: a, links: [db, 'db:direct'], depends_on: [db]}\n  \
        db: {image: a, hostname: db, container_name: shop_db, networks: {default: {aliases: [DB, pg]}}}\n  \
        cache: {image: a}";
    let relayed =
        |name: &str, port, kind| (launch::Service { name: name.into(), port }, Some(kind));
    let databases = vec![
        relayed("db", 5432, DatabaseKind::PostgreSql),
        relayed("cache", 6379, DatabaseKind::Redis),
    ];
    let spec = Spec { databases, ..spec() };
    let file = Bench::new().await.inline(&[("compose.yaml", compose)], &spec).await.unwrap();
    let services = &file["services"];
    let aliases = |name: &str| services[name]["networks"]["default"]["aliases"].clone();
    assert_eq!(aliases("case-sidecar"), json!(["db", "shop_db", "cache"]));
    assert_eq!(aliases("case-database-0"), json!(["pg", "case-1"]));
    assert!(services["db"].is_null() && services["case-database-0"]["hostname"].is_null());
    assert_eq!(services["app"]["links"], json!(["case-database-0:direct"]));
    assert!(services["app"]["depends_on"]["case-database-0"].is_object());
}

#[tokio::test]
async fn profiles_includes_mount_options_and_odd_names_are_taken_as_compose_has_them() {
    let main = "include: [infra/store.yaml, {path: [infra/more.yaml], env_file: more.env}]\nservices:\n  \
        app: {image: a, profiles: [web], volumes: ['/etc/localtime:/etc/localtime:ro', './infra:/a:ro,z,rprivate', \
        'data:/b:nocopy,consistent']}\n  tools: {image: a, profiles: [debug]}\nvolumes: {data: {}}";
    let files = [
        ("compose.yaml", main),
        (".env", "COMPOSE_PROFILES=web"),
        ("more.env", "TAG=3"),
        ("infra/.env", "TAG=2"),
        (
            "infra/store.yaml",
            "include: [deep/cache.yaml]\nservices: {_Store.v2: {image: 's:${TAG}', volumes: [./deep:/c]}}",
        ),
        ("infra/more.yaml", "services: {more: {image: 'm:${TAG}'}}"),
        ("infra/deep/cache.yaml", "services: {cache: {image: c, env_file: own.env}}"),
        ("infra/deep/own.env", "A=1"),
    ];
    let bench = Bench::new().await;
    let file = bench.inline(&files, &spec()).await.unwrap();
    assert_boxed_in("inline", &file);
    let services = &file["services"];
    assert_eq!([&services["_Store.v2"]["image"], &services["more"]["image"]], ["s:2", "m:3"]);
    assert!(services["tools"].is_null() && services["cache"]["environment"]["A"] == "1");
    assert_eq!(services["app"]["volumes"].as_array().unwrap().len(), 2);
    let copy = services["_Store.v2"]["volumes"][0]["source"].as_str().unwrap();
    assert!(Path::new(copy).join("own.env").exists());
}

#[tokio::test]
async fn an_include_a_profile_or_a_build_secret_leads_nowhere_new() {
    let bench = Bench::new().await;
    let app = "services: {app: {image: a}}";
    let secret = |used: &str, file: &str| {
        format!(
            "services: {{app: {{build: {{context: ., secrets: [{used}]}}}}}}\nsecrets: {{s: {{file: '{file}'}}}}"
        )
    };
    for (compose, other, key) in [
        (
            format!("include: [other.yaml]\n{app}"),
            "services: {b: {image: a, privileged: true}}",
            "privileged",
        ),
        (
            format!("include: [other.yaml]\n{app}"),
            "services: {b: {image: a, env_file: ../x}}",
            "env_file",
        ),
        (format!("include: [other.yaml]\n{app}"), "include: [../x.yaml]", "include"),
        (format!("include: [{{path: other.yaml, env_file: ../x}}]\n{app}"), "", "include"),
        (format!("include: [{{path: other.yaml, project_directory: ..}}]\n{app}"), "", "include"),
        (format!("include: ['${{HOME}}/x.yaml']\n{app}"), "", "include"),
        ("services: {app: {image: a, profiles: [on], pid: host}}".to_owned(), "", "pid"),
        ("services: {app: {image: a, volumes: ['.:/a:rshared']}}".to_owned(), "", "propagation"),
        (secret("s", "../x"), "", "secrets.s.file"),
        (secret("s", "a,src=b"), "", "secrets.s.file"),
        (secret("{source: s, target: 'a,src=b'}", "other.yaml"), "", "target"),
    ] {
        let files = [
            ("compose.yaml", compose.as_str()),
            ("other.yaml", other),
            (".env", "COMPOSE_PROFILES=on"),
            ("Dockerfile", "FROM scratch"),
            ("a,src=b", ""),
        ];
        let error = bench.inline(&files, &spec()).await.unwrap_err();
        assert!(
            matches!(&error, LaunchError::App { what, .. } if what.contains(key)),
            "{compose}: {error:?}"
        );
    }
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
