//! Reads `defects.yaml`, which names the reference app and the defects that the verifier must catch
//! in it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::evidence::Method;
use blindgate_contract::{ClaimId, Claims, Variables, schemas};
use serde::Deserialize;

/// The contents of `defects.yaml`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Defects {
    pub qualification: Method,
    pub reference: Reference,
    pub defects: Vec<Defect>,
    /// For each blocking claim without a defect, the reason why it has none.
    pub waivers: BTreeMap<ClaimId, String>,
}

/// Where the correct app comes from. Without a repository, it is `hidden/reference/`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub repository: Option<String>,
    pub commit: String,
    /// The app's folder within the repository.
    pub folder: PathBuf,
    /// A shell command that builds the app before the `process` launcher starts it.
    pub prepare: Option<String>,
}

/// A bug that is planted in the reference app, by variables, by a patch or by both.
#[derive(Debug, Deserialize)]
pub struct Defect {
    pub id: String,
    /// The claims that the defect breaks. It counts as caught only if one of them fails.
    pub claims: Vec<ClaimId>,
    #[serde(default)]
    pub variables: Variables,
    /// The path of the patch, relative to `hidden/` so that the verifier's digest covers it.
    pub patch: Option<PathBuf>,
}

fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

impl Defects {
    pub(super) fn parse(source: &Source, hidden: &Path, claims: &Claims) -> Result<Self, BadInput> {
        let file: Self = source.load(schemas::DEFECTS)?;
        let known = |pointer: String, claim| claims.named_at(claim, source, &pointer);
        for claim in file.waivers.keys() {
            known(format!("/waivers/{claim}"), claim)?;
        }
        if !stays_inside(&file.reference.folder) {
            let remedy = "write a relative path without `..`";
            return Err(source.error_at(
                "/reference/folder",
                "this path leaves the repository",
                remedy,
            ));
        }
        for (index, defect) in file.defects.iter().enumerate() {
            let error = |problem: &str, remedy| {
                Err(source.error_at(&format!("/defects/{index}"), problem, remedy))
            };
            for claim in &defect.claims {
                known(format!("/defects/{index}/claims"), claim)?;
            }
            match &defect.patch {
                _ if file.defects[..index].iter().any(|earlier| earlier.id == defect.id) => {
                    return error(&format!("the defect `{}` comes twice", defect.id), "rename one");
                }
                None if defect.variables.is_empty() => {
                    return error("nothing switches this defect on", "add `variables` or `patch`");
                }
                Some(patch) if !(stays_inside(patch) && hidden.join(patch).is_file()) => {
                    let problem = format!("there is no file {} under hidden/", patch.display());
                    return error(&problem, "write the patch's path, relative to hidden/");
                }
                _ => {}
            }
        }
        Ok(file)
    }
}
