//! Finds out how an app is deployed, by reading its Compose file or Procfile and by starting it.
//!
//! The app's folder comes in. Out come a [`Draft`] of `deployment.yaml`, the API's description, and a line
//! for each thing that was guessed. [`try_out`] then plays that draft, and mends what it can.

mod description;
mod services;
mod try_out;

use std::path::{Path, PathBuf};

use blindgate_base::failure::{Failure, Halt};
use blindgate_base::random;
use blindgate_base::source::Source;
use blindgate_base::text::{clip, redacted};
use blindgate_contract::{Api, Variables};
use blindgate_driver::launch::{self, LaunchError, Launcher, Service, ServiceSettings, Spec};
use blindgate_driver::survey::Survey;
use itertools::Itertools;

pub use try_out::try_out;

use super::draft::{self, Draft};
use super::logins::Logins;

const USUAL_HEALTH: [&str; 13] = [
    "/health",
    "/healthz",
    "/ready",
    "/readyz",
    "/up",
    "/ping",
    "/api/health",
    "/api/healthz",
    "/api/v1/health",
    "/actuator/health",
    "/healthcheck",
    "/health/",
    "/_health",
];
const SECRET_WORDS: [&str; 5] = ["PASSWORD", "PASS", "SECRET", "KEY", "TOKEN"];
const MAX_UNSET: usize = 30;

/// What was found out about an app.
pub struct Discovery {
    pub draft: Draft,
    /// The first file of the API's description.
    pub description: PathBuf,
    /// What was found and what was guessed, in words.
    pub notes: Vec<String>,
}

/// Looks at the app in `app`, which is a copy that it may change. A served description is saved in
/// `scratch`, unless the user has `given` one.
pub async fn discover(
    launcher: Launcher,
    (app, scratch): (&Path, &Path),
    variables: Variables,
    given: Option<&Path>,
) -> Result<Discovery, Failure> {
    let (mut draft, mut notes) = (Draft { variables, ..Draft::default() }, Vec::new());
    let (settings, variables) = read_settings(launcher, app, &mut draft, &mut notes).await?;
    let secrets = draft.secrets.iter().map(|name| variables[name].clone()).collect_vec();
    let failed =
        |what: String, output: &str| Halt::App { what, output: redacted(output, &secrets) };

    let mut spec =
        Spec::of_services(app, services::candidates(launcher, &settings)?, services::START_LIMIT);
    spec.databases = services::servers(&settings).map(|it| (it, None)).collect();
    let survey = Survey::start(launcher, &spec, &variables).await.map_err(|error| match error {
        LaunchError::App { what, output } => failed(what, &output),
        machine => machine.into(),
    })?;
    let mut answering = match services::await_answers(&survey, &spec.services, &settings).await? {
        Ok(answering) => answering,
        Err(what) => return Err(failed(what, &survey.logs().await).into()),
    };

    let served = description::served(&survey, &mut answering).await;
    answering.truncate(if served.is_some() { answering.len() } else { 1 });
    let with_ports = |it: &Service| {
        if launcher == Launcher::Compose {
            format!("{} on port {}", it.name, it.port)
        } else {
            it.name.clone()
        }
    };
    notes.push(format!("HTTP: {}", answering.iter().map(with_ports).join(", ")));
    let description = description::choose(given, served, (app, scratch), &mut notes)?;
    let api = match (&description, given) {
        (None, _) => None,
        (Some(path), Some(_)) => Some(Api::parse(&Source::read(path)?, Path::new("/"), None)?),
        (Some(path), None) => Some(description::parse_the_apps(path, app)?),
    };

    let own = settings.iter().find(|(name, _)| *name == answering[0].name).map(|(_, it)| it);
    draft.health = health(&survey, &answering[0], own, api.as_ref()).await;
    notes.push(format!(
        "Health: {}",
        draft
            .health
            .as_deref()
            .unwrap_or("no health endpoint was found, so any answer to / will do")
    ));
    draft.services = answering;
    services::sort_the_rest(&survey, launcher, &settings, &mut draft, &mut notes).await?;
    draft.logins = api.as_ref().and_then(Logins::of);
    let description = match description {
        Some(path) => path,
        None => description::of_health_alone(draft.health.as_deref(), scratch)?,
    };
    Ok(Discovery { draft, description, notes })
}

/// Reads the app's files, and returns their services with the variables to start them with. A variable that
/// they need and that nothing sets becomes a drawn secret, if its name says that it is one.
async fn read_settings(
    launcher: Launcher,
    app: &Path,
    draft: &mut Draft,
    notes: &mut Vec<String>,
) -> Result<(Vec<(String, ServiceSettings)>, Variables), Failure> {
    let mut variables = draft.variables.clone();
    loop {
        let read = launch::read_settings(launcher, app, &variables).await;
        let unset = match &read {
            Ok((_, unset)) => unset.clone(),
            Err(LaunchError::App { output, .. }) => {
                let required = output
                    .split("required variable ")
                    .skip(1)
                    .filter_map(|it| it.split(' ').next());
                required.map(str::to_owned).collect()
            }
            Err(_) => Vec::new(),
        };
        let is_new_secret = |it: &&String| {
            !variables.contains_key(*it) && it.split('_').any(|word| SECRET_WORDS.contains(&word))
        };
        let Some(name) =
            unset.iter().find(is_new_secret).filter(|_| draft.secrets.len() < MAX_UNSET)
        else {
            let (settings, unset) = read.map_err(Halt::from)?;
            let names = |all: &[String]| clip(&all.join(", "), 300);
            notes.extend((!draft.secrets.is_empty()).then(|| {
                format!(
                    "Secrets: nothing sets {}, so the gate draws a value",
                    names(&draft.secrets)
                )
            }));
            notes.extend(
                (!unset.is_empty()).then(|| {
                    format!("Left empty: {}; --set NAME=VALUE gives a value", names(&unset))
                }),
            );
            return Ok((settings, variables));
        };
        variables.insert(name.clone(), random::hex(16).map_err(Failure::Broke)?);
        draft.secrets.push(name.clone());
    }
}

/// The first path that answers with a success: the health check's own, a described one, or a usual one.
async fn health(
    survey: &Survey,
    service: &Service,
    own: Option<&ServiceSettings>,
    api: Option<&Api>,
) -> Option<String> {
    let check = own.map_or("", |it| &it.health_check);
    let url = check.split_once("://").and_then(|(_, rest)| {
        rest.split(|it: char| !it.is_ascii_graphic() || "'\")|;".contains(it)).next()
    });
    let checked = url.and_then(|it| Some(&it[it.find('/')?..]));
    let described = api.into_iter().flat_map(draft::health_paths).map(String::as_str);
    // A single-page app answers every path with its page.
    let is_page = |it: &blindgate_contract::Response| {
        it.header("content-type").is_some_and(|it| it.contains("html"))
    };
    let answers_all =
        survey.get(service, "/blindgate-no-such-path").await.is_some_and(|it| it.status < 300);
    for path in checked.into_iter().chain(described).chain(USUAL_HEALTH) {
        if survey
            .get(service, path)
            .await
            .is_some_and(|it| (200..300).contains(&it.status) && !(answers_all && is_page(&it)))
        {
            return Some(path.to_owned());
        }
    }
    None
}
