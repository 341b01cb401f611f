//! Finds an app's OpenAPI description: served by the app, or else as a file in its folder.

use std::path::{Path, PathBuf};

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::Source;
use blindgate_base::text::clip;
use blindgate_contract::{Api, Response};
use blindgate_driver::launch::Service;
use blindgate_driver::survey::Survey;
use itertools::Itertools;
use serde_json::{Value, json};

/// Where the usual frameworks serve it.
const USUAL_PATHS: [&str; 24] = [
    "/openapi.json",
    "/api/openapi.json",
    "/api/v1/openapi.json",
    "/openapi.yaml",
    "/openapi",
    "/swagger.json",
    "/api/swagger.json",
    "/swagger.v1.json",
    "/swagger/v1/swagger.json",
    "/swagger/doc.json",
    "/openapi/v1.json",
    "/v3/api-docs",
    "/v2/api-docs",
    "/api-docs/openapi.json",
    "/api/schema/",
    "/apispec.json",
    "/apispec_1.json",
    "/api-json",
    "/docs/json",
    "/documentation/json",
    "/api/openapi",
    "/q/openapi",
    "/schema/openapi.json",
    "/",
];
/// The pages that show a description, and so name its path.
const PAGES: [&str; 7] =
    ["/docs", "/api/docs", "/redoc", "/swagger/", "/swagger-ui/", "/api/swagger", "/"];
const MAX_LINKS: usize = 10;
const MAX_DEPTH: usize = 4;

/// A description that the app serves.
pub struct Served {
    path: String,
    tree: Value,
}

fn description_in(response: &Response) -> Option<Value> {
    let yaml = || Source::new("served", response.text.as_ref()?.as_str()?).yaml().ok();
    let tree = response.json().cloned().or_else(yaml).filter(|_| response.status == 200)?;
    let is_description =
        tree["paths"].is_object() && !(tree["openapi"].is_null() && tree["swagger"].is_null());
    is_description.then_some(tree)
}

/// The paths that a page quotes, and that may be a description's. None leads to another host.
fn links(page: &str) -> impl Iterator<Item = &str> {
    let is_likely = |it: &&str| {
        let is_about = ["openapi", "swagger", "spec", "schema", "api-docs"]
            .iter()
            .any(|word| it.contains(word));
        it.starts_with('/')
            && !it.starts_with("//")
            && is_about
            && ![".js", ".css", ".png"].iter().any(|end| it.ends_with(end))
    };
    page.split(['"', '\'']).filter(is_likely).unique().take(MAX_LINKS)
}

async fn of_service(survey: &Survey, service: &Service) -> Option<Served> {
    let mut paths = Vec::new();
    for page in PAGES {
        let text = survey.get(service, page).await.and_then(|it| it.text).unwrap_or_default();
        paths.extend(links(text.as_str().unwrap_or_default()).map(str::to_owned));
    }
    for path in paths.into_iter().chain(USUAL_PATHS.map(str::to_owned)) {
        if let Some(tree) = survey.get(service, &path).await.as_ref().and_then(description_in) {
            return Some(Served { path, tree });
        }
    }
    None
}

/// The description of the first of `services` that serves one. Only those that serve the same stay.
pub async fn served(survey: &Survey, services: &mut Vec<Service>) -> Option<Served> {
    let (mut first, mut alike) = (None::<Served>, Vec::<Service>::new());
    for service in services.iter() {
        if let Some(own) = of_service(survey, service).await
            && first.as_ref().is_none_or(|it| it.tree["paths"] == own.tree["paths"])
            && alike.iter().all(|it| it.name != service.name)
        {
            first.get_or_insert(own);
            alike.push(service.clone());
        }
    }
    if first.is_some() {
        *services = alike;
    }
    first
}

/// The file in the app's folder that is named like a description, and lies nearest to the top.
fn shipped(app: &Path) -> Option<PathBuf> {
    let inside = |folders: &Vec<PathBuf>| {
        let entries = folders
            .iter()
            .filter(|it| !it.is_symlink())
            .flat_map(|it| it.read_dir())
            .flatten()
            .flatten();
        let is_the_apps = |name: &str| {
            !name.starts_with('.') && !["node_modules", "target", "venv"].contains(&name)
        };
        Some(
            entries
                .filter(|it| is_the_apps(&it.file_name().to_string_lossy()))
                .map(|it| it.path())
                .sorted()
                .collect(),
        )
    };
    let is_named = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let (stem, ending) = name.rsplit_once('.').unwrap_or_default();
        ["openapi", "swagger"].contains(&stem) && ["json", "yaml", "yml"].contains(&ending)
    };
    std::iter::successors(Some(vec![app.to_owned()]), inside)
        .take(MAX_DEPTH + 1)
        .flatten()
        .find(|it| is_named(it) && leads_into(it, app))
}

fn leads_into(path: &Path, folder: &Path) -> bool {
    path.canonicalize().is_ok_and(|it| folder.canonicalize().is_ok_and(|top| it.starts_with(top)))
}

/// Reads a description that came from the app. Each file that it refers to will be copied to `public/`,
/// so none may lie outside the app's folder.
pub fn parse_the_apps(path: &Path, app: &Path) -> Result<Api, Failure> {
    Api::parse(&Source::read(path)?, app, None).map_err(|mut error| {
        error.remedy = "give a mended copy of the app's description with --openapi FILE".into();
        error.into()
    })
}

fn save(tree: &Value, scratch: &Path) -> Result<PathBuf, Failure> {
    let path = scratch.join("openapi.json");
    files::save(&path, files::json(tree).map_err(Failure::Broke)?).map_err(Failure::Broke)?;
    Ok(path)
}

/// The first file of the description to use: the user's, the served one, or the one in the app's folder.
pub fn choose(
    given: Option<&Path>,
    served: Option<Served>,
    (app, scratch): (&Path, &Path),
    notes: &mut Vec<String>,
) -> Result<Option<PathBuf>, Failure> {
    let (path, note) = match (given, served) {
        (Some(path), _) => return Ok(Some(path.to_owned())),
        (None, Some(Served { path, tree })) => (Some(save(&tree, scratch)?), format!("served at {}", clip(&path, 200))),
        (None, None) => match shipped(app) {
            Some(path) => {
                let note = format!("the file {}", path.strip_prefix(app).unwrap_or(&path).display());
                (Some(path), note)
            }
            None => (None, "none was found, so the verifier's openapi.yaml has only a single path; describe the API there, or run `init` anew with --openapi FILE".to_owned()),
        },
    };
    notes.push(format!("Description: {note}"));
    Ok(path)
}

/// A description to start from, for an app that has none.
pub fn of_health_alone(health: Option<&str>, scratch: &Path) -> Result<PathBuf, Failure> {
    let operation = json!({"operationId": "health", "responses": {"default": {"description": "The app is there."}}});
    let paths = json!({health.unwrap_or("/"): {"get": operation}});
    save(
        &json!({"openapi": "3.1.0", "info": {"title": "The app", "version": "1"}, "paths": paths}),
        scratch,
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_page_leads_only_to_paths_of_the_app() {
        let page = r#"<script src="/swagger-ui.js"></script><a href="//cdn.example/openapi.json">
            <a href="https://a.example/openapi.json"> url: '/v9/spec.json'"#;
        assert_eq!(super::links(page).collect::<Vec<_>>(), ["/v9/spec.json"]);
    }

    #[test]
    fn the_apps_description_brings_no_file_from_outside_its_folder() {
        let top = tempfile::tempdir().unwrap();
        let (app, outside) = (top.path().join("app"), top.path().join("private.yaml"));
        std::fs::create_dir(&app).unwrap();
        std::fs::write(&outside, "get: {responses: {}}").unwrap();
        std::os::unix::fs::symlink(&outside, app.join("swagger.yaml")).unwrap();
        assert_eq!(super::shipped(&app), None);

        let own = app.join("openapi.yaml");
        std::fs::write(&own, "{openapi: 3.1.0, paths: {/a: {$ref: ../private.yaml}}}").unwrap();
        let refusal = super::parse_the_apps(&own, &app).unwrap_err().to_string();
        assert!(refusal.contains("lies outside") && refusal.contains("--openapi"), "{refusal}");
    }
}
