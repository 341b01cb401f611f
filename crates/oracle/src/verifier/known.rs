//! `known.yaml`: bugs that the app is known to have, and that block nobody for a while.

use std::sync::Arc;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use blindgate_contract::{ClaimId, Contract, schemas};
use itertools::Itertools;
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::json;

use super::Verifier;
use crate::model::{Model, Spot};

#[derive(Debug)]
pub struct Known {
    pub claim: ClaimId,
    pub spot: Spot,
    pub reason: String,
    pub until: Date,
    pub is_expired: bool,
}

#[derive(Deserialize)]
struct Entry {
    claim: ClaimId,
    operation: Arc<str>,
    branch: Option<String>,
    reason: String,
    until: String,
}

/// The `expect`s whose line has `text`. Of several, those in the operation's own function.
fn sites(model: &Model, operation: &str, text: &str) -> Vec<usize> {
    let line = |site: &usize| model.sites[*site].line;
    let all = (0..model.sites.len()).filter(|it| model.source.line(line(it)).contains(text.trim()));
    let is_own = |site: &usize| {
        let functions =
            model.source.text.lines().take(line(site)).filter_map(|it| it.strip_prefix("def "));
        functions.last().and_then(|it| it.split('(').next()).map(str::trim) == Some(operation)
    };
    let own = all.clone().filter(is_own).collect_vec();
    if own.is_empty() { all.collect() } else { own }
}

impl Known {
    pub(super) fn parse(
        source: &Source,
        contract: &Contract,
        model: &Model,
        today: Date,
    ) -> Result<Vec<Self>, BadInput> {
        #[derive(Deserialize)]
        struct File {
            known: Vec<Entry>,
        }
        let entries = source.load::<File>(schemas::KNOWN)?.known.into_iter().enumerate();
        let read = |(index, entry): (usize, Entry)| {
            let Entry { claim, operation, branch, reason, until } = entry;
            let error = |key: &str, problem: &str, remedy: &str| {
                source.error_at(&format!("/known/{index}/{key}"), problem, remedy)
            };
            contract.claims.named_at(&claim, source, &format!("/known/{index}/claim"))?;
            let operations = &contract.api.operations;
            if !operations.contains_key(&*operation) {
                let problem = format!("the API has no operation `{operation}`");
                return Err(error("operation", &problem, &suggest(&operation, operations.keys())));
            }
            let site = match branch.map(|text| sites(model, &operation, &text)).as_deref() {
                None => None,
                Some([site]) => Some(*site),
                Some([]) => {
                    return Err(error(
                        "branch",
                        "no `expect` of the model is on such a line",
                        "copy a piece of its line",
                    ));
                }
                Some(_) => {
                    let remedy = "copy more of its line, or end that line with a comment and name the comment";
                    return Err(error("branch", "this fits more than one `expect`", remedy));
                }
            };
            let until: Date = until
                .parse()
                .map_err(|_| error("until", "there is no such day", "write YYYY-MM-DD"))?;
            Ok(Self {
                claim,
                spot: Spot { operation, site },
                reason,
                until,
                is_expired: until < today,
            })
        };
        entries.map(read).collect()
    }

    /// Entries for these violations, for the owner to complete.
    pub fn listing<'a>(
        model: &Model,
        found: impl Iterator<Item = (&'a ClaimId, &'a Spot)>,
    ) -> String {
        let entry = |(claim, Spot { operation, site }): (&ClaimId, &Spot)| {
            let line = site.map(|site| json!(model.source.line(model.sites[site].line)));
            let branch = line.map(|line| format!("    branch: {line}\n")).unwrap_or_default();
            format!(
                "  - claim: {claim}\n    operation: {operation}\n{branch}    reason:\n    until:\n"
            )
        };
        let entries = found.map(entry).unique().join("");
        if entries.is_empty() { entries } else { format!("format: 1\nknown:\n{entries}") }
    }
}

impl Verifier {
    /// The known findings that have not expired, each with its place in the list.
    pub fn listed(&self) -> impl Iterator<Item = (usize, &Known)> {
        self.known.iter().enumerate().filter(|(_, it)| !it.is_expired)
    }

    pub fn lists_any(&self) -> bool {
        self.listed().next().is_some()
    }

    /// The entry for a violation of `claim` at one of `spots`.
    pub fn known_at(&self, claim: &ClaimId, spots: &[Spot]) -> Option<usize> {
        let mut listed = self.listed();
        listed
            .find(|(_, it)| it.claim == *claim && spots.contains(&it.spot))
            .map(|(index, _)| index)
    }
}
