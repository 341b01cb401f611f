//! `defects.yaml`: the reference app, and the known defects that the verifier must catch in it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::evidence::Method;
use blindgate_contract::{ClaimId, Claims, Variables, schemas};
use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Defects {
    pub qualification: Method,
    pub reference: Reference,
    pub defects: Vec<Defect>,
    /// Why a blocking claim has no defect.
    pub waivers: BTreeMap<ClaimId, String>,
}

/// Without a repository, the reference is `hidden/reference/`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub repository: Option<String>,
    pub commit: String,
    pub folder: PathBuf,
    pub prepare: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Defect {
    pub id: String,
    pub claims: Vec<ClaimId>,
    #[serde(default)]
    pub variables: Variables,
    /// Relative to `hidden/`, so that the bundle's digest covers it.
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
            return Err(source.error_at("/reference/folder", "this leaves the repository", remedy));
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
