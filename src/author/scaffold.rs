//! This module generates the files of a new verifier for `blindgate init`.

use std::path::{Path, PathBuf};

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::{Schema, Source};
use blindgate_contract::{Api, Claims, Contract, Deployment, schemas};
use blindgate_ledger::manifest::STOPPING_RULES;
use blindgate_oracle::plan::malformed;
use itertools::Itertools;

use super::draft::Draft;
use super::stub;

const SEEDS: usize = 40;
const STARTER: &str = include_str!("../../templates/verifier/openapi.yaml");
const AS_THEY_ARE: [(&str, &str); 14] = [
    ("docs/README.md", include_str!("../../docs/README.md")),
    ("docs/tutorials/first-card.md", include_str!("../../docs/tutorials/first-card.md")),
    ("docs/tutorials/old-version.md", include_str!("../../docs/tutorials/old-version.md")),
    ("docs/tutorials/feature-request.md", include_str!("../../docs/tutorials/feature-request.md")),
    ("docs/tutorials/model.md", include_str!("../../docs/tutorials/model.md")),
    ("docs/verdicts.md", include_str!("../../docs/verdicts.md")),
    ("docs/apis.md", include_str!("../../docs/apis.md")),
    ("docs/model.md", include_str!("../../docs/model.md")),
    ("docs/no-model.md", include_str!("../../docs/no-model.md")),
    ("docs/requests.md", include_str!("../../docs/requests.md")),
    ("docs/tests.md", include_str!("../../docs/tests.md")),
    ("docs/qualification.md", include_str!("../../docs/qualification.md")),
    ("docs/verifier.md", include_str!("../../docs/verifier.md")),
    ("public/disagreements.md", include_str!("../../templates/verifier/disagreements.md")),
];
pub const DEFECTS: &str = include_str!("../../templates/verifier/defects.yaml");
pub const SCHEMAS: &str = ".schemas";

/// Files to write: each is a path within the verifier, and its content.
pub type Files = Vec<(PathBuf, Vec<u8>)>;

/// The JSON Schemas for editors. The first line of each generated YAML file names its schema.
pub fn schemas() -> Result<Files, Failure> {
    let file = |(name, schema): (&str, Schema)| {
        let text = files::json(&schema.value()?).map_err(Failure::Broke)?;
        Ok((format!("{SCHEMAS}/{name}.json").into(), text.into()))
    };
    schemas::WRITTEN_BY_USERS.into_iter().map(file).collect()
}

/// The files of a verifier for this description. Without a `draft` of its deployment, that is guessed from
/// the description.
pub fn verifier(
    description: Option<&Path>,
    draft: Option<&Draft>,
) -> Result<(Files, Api), Failure> {
    let source =
        description.map_or_else(|| Ok(Source::new("openapi.yaml", STARTER)), Source::read)?;
    let mut api = Api::parse(&source, Path::new("/"), None)?;
    let draft = draft.cloned().unwrap_or_else(|| Draft::of_description(&api));
    if let Some(login) =
        draft.logins.as_ref().and_then(|it| serde_json::from_value(it.keys.clone().into()).ok())
    {
        api.leave_out_credentials(&login);
    }
    let mut files = match description {
        Some(_) => copies(&api.files)?,
        None => vec![("public/openapi.yaml".into(), STARTER.into())],
    };
    let first = files[0].0.strip_prefix("public").unwrap_or(&files[0].0).to_owned();
    let (claims, deployment) = (claims(&api, &draft), draft.text(&first));
    let contract = Contract {
        claims: Claims::parse(&Source::new("claims.yaml", &claims))?,
        deployment: Deployment::parse(&Source::new("deployment.yaml", &deployment))?,
        api,
        suites: None,
        build: Default::default(),
    };
    files.extend([
        yaml("public/claims.yaml", &claims),
        yaml("public/deployment.yaml", &deployment),
        yaml("hidden/defects.yaml", DEFECTS),
        ("hidden/model.star".into(), stub::model(&contract).into()),
    ]);
    files.extend(common()?);
    Ok((files, contract.api))
}

/// A YAML file at `path`, with a first line that names its schema for editors.
pub(super) fn yaml(path: &str, text: &str) -> (PathBuf, Vec<u8>) {
    let name = Path::new(path).file_stem().unwrap_or_default().display();
    (
        path.into(),
        format!("# yaml-language-server: $schema=../{SCHEMAS}/{name}.json\n{text}").into(),
    )
}

/// The files that every verifier gets: its stopping rules, new seeds and the references.
pub(super) fn common() -> Result<Files, Failure> {
    let mut files =
        vec![yaml(STOPPING_RULES, include_str!("../../preregistration/stopping-rules.yaml"))];
    files.extend(AS_THEY_ARE.map(|(path, text)| (path.into(), text.into())));
    for bank in ["feedback", "final"] {
        let seeds: Vec<_> = (0..SEEDS)
            .map(|_| blindgate_base::random::hex(16))
            .try_collect()
            .map_err(Failure::Broke)?;
        files.push((format!("hidden/seeds/{bank}.txt").into(), (seeds.join("\n") + "\n").into()));
    }
    Ok(files)
}

/// Writes those of `files` that are not there, under `root`. Returns the paths of the others.
pub fn write(root: &Path, files: &Files) -> Result<Vec<PathBuf>, Failure> {
    let (kept, new): (Vec<_>, Vec<_>) =
        files.iter().partition(|(path, _)| root.join(path).symlink_metadata().is_ok());
    for (path, bytes) in new {
        let save = if path.starts_with("hidden") { files::save_private } else { files::save };
        save(&root.join(path), bytes).map_err(Failure::Broke)?;
    }
    files::close_to_others(&root.join("hidden")).map_err(Failure::Broke)?;
    Ok(kept.into_iter().map(|(path, _)| root.join(path)).collect())
}

/// Copies of the API's description for `public/`. A description in several files keeps its names
/// and folders, so that every `$ref` still resolves.
fn copies(paths: &[PathBuf]) -> Result<Files, Failure> {
    let cannot = || Failure::cannot("copy the description");
    let real: Vec<_> =
        paths.iter().map(|path| path.canonicalize()).try_collect().map_err(cannot())?;
    let root =
        real[0].ancestors().skip(1).find(|folder| real.iter().all(|it| it.starts_with(folder)));
    let place = |path: &Path| match path.strip_prefix(root.unwrap_or(path)) {
        Ok(inner) if real.len() > 1 => Path::new("public/openapi").join(inner),
        _ if path.extension().is_some_and(|it| it == "json") => "public/openapi.json".into(),
        _ => "public/openapi.yaml".into(),
    };
    real.iter().map(|path| Ok((place(path), std::fs::read(path).map_err(cannot())?))).collect()
}

fn claims(api: &Api, draft: &Draft) -> String {
    let sampled = api.operations.values().filter_map(|it| Some((it, it.sample()?))).collect_vec();
    let can_break = sampled.iter().any(|(it, arguments)| {
        !malformed::refused(None, it, &arguments.clone().into()).is_empty()
            || !malformed::against_format(None, it).is_empty()
    });
    let needs_login = api.operations.values().any(|it| it.needs_login);
    // Races and faults take hundreds of resets, which only a snapshot makes quick.
    let has_writes = api.operations.values().any(|it| !it.is_read);
    let is_disturbed = has_writes && draft.reset.as_ref().is_some_and(|it| it["snapshot"] == true);
    let has_relay = is_disturbed && draft.databases.iter().any(|it| it["relay"] == true);
    let all = [
        (true, "BOOT", "critical", "The app builds, starts and keeps running.", "boot"),
        (
            !sampled.is_empty(),
            "API-CONFORMS",
            "major",
            "A well-formed request gets no 5xx, and every answer fits the API's description.",
            "conformance",
        ),
        (
            can_break,
            "BAD-INPUT",
            "major",
            "A request that breaks the API's description gets a 4xx.",
            "malformed",
        ),
        (
            needs_login,
            "LOGIN",
            "critical",
            "An operation that needs credentials never succeeds without them.",
            "tokens",
        ),
        (
            draft.reset.is_some(),
            "LAWS",
            "major",
            "The API keeps the general rules of HTTP APIs. A card quotes the one that is broken.",
            "laws",
        ),
        (
            is_disturbed,
            "RACES",
            "major",
            "Concurrent requests act as if one ran at a time.",
            "races",
        ),
        (
            has_relay,
            "FAULTS",
            "major",
            "A write that loses its database happens wholly or not at all, and the app recovers.",
            "faults, recovery",
        ),
        (is_disturbed, "DURABLE", "major", "What was acknowledged survives a restart.", "restarts"),
    ];
    let claims = all.iter().filter(|it| it.0).map(|(_, id, severity, promise, check)| {
        format!("  - id: {id}\n    severity: {severity}\n    promise: {promise}\n    checks: [{check}]\n")
    });
    format!("format: 1\n\nclaims:\n{}", claims.format(""))
}
