//! Reads `known.yaml`, which lists bugs that the app is known to have. Until its date, such a known
//! finding blocks nobody.

use std::sync::Arc;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use blindgate_contract::{ClaimId, Contract, schemas};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::json;

use super::Verifier;
use crate::model::{Model, Spot};

/// A known finding: a violation of `claim` at `spot` that is tolerated up to and including `until`.
#[derive(Debug)]
pub struct Known {
    pub claim: ClaimId,
    pub spot: Spot,
    /// The ways in which it shows. It excuses no other, and so none if this is empty.
    pub shows: Vec<String>,
    pub reason: String,
    pub until: Date,
    pub is_expired: bool,
}

/// An entry as `known.yaml` spells it. `branch` is a piece of the line of an `expect`.
#[derive(Deserialize)]
struct Entry {
    claim: ClaimId,
    operation: Arc<str>,
    branch: Option<String>,
    #[serde(default)]
    shows: Vec<String>,
    reason: String,
    until: String,
}

/// The sites of the `expect`s whose line contains `text`. If some are in the operation's own
/// function, only those.
fn sites(model: &Model, operation: &str, text: &str) -> Vec<usize> {
    let line = |site: &usize| model.sites[*site].line;
    let all = (0..model.sites.len()).filter(|it| model.files.line(line(it)).contains(text.trim()));
    let is_own = |site: &usize| {
        let (file, line) = model.files.locate(line(site));
        let functions =
            file.source.text.lines().take(line).filter_map(|it| it.strip_prefix("def "));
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
            let Entry { claim, operation, branch, shows, reason, until } = entry;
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
                        "no `expect` of the model is on a line that contains this text",
                        "set `branch` to a piece of the line that has the `expect`",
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
                shows,
                reason,
                until,
                is_expired: until < today,
            })
        };
        entries.map(read).collect()
    }

    /// The text of a `known.yaml` for these violations, with `reason` and `until` left for the
    /// owner to fill in. It is empty if there are none.
    pub fn listing<'a>(
        model: &Model,
        found: impl Iterator<Item = (&'a ClaimId, &'a Spot, &'a [String])>,
    ) -> String {
        let mut grouped = IndexMap::<_, Vec<_>>::new();
        for (claim, Spot { operation, site }, shows) in found {
            grouped.entry((claim, operation, *site)).or_default().extend(shows);
        }
        let entries = grouped.into_iter().map(|((claim, operation, site), shows)| {
            let line = site.map(|site| json!(model.files.line(model.sites[site].line)));
            let branch = line.map(|line| format!("    branch: {line}\n")).unwrap_or_default();
            let shows = shows.into_iter().unique().map(|it| format!("      - {}\n", json!(it))).join("");
            format!("  - claim: {claim}\n    operation: {operation}\n{branch}    shows:\n{shows}    reason:\n    until:\n")
        });
        let entries: String = entries.collect();
        if entries.is_empty() { entries } else { format!("format: 1\nknown:\n{entries}") }
    }
}

impl Verifier {
    /// The known findings that have not expired, each with its place in the list.
    pub fn listed(&self) -> impl Iterator<Item = (usize, &Known)> {
        self.known.iter().enumerate().filter(|(_, it)| !it.is_expired)
    }

    /// Whether any known finding has not yet expired.
    pub fn has_known_findings(&self) -> bool {
        self.listed().next().is_some()
    }

    /// The indexes of the unexpired known findings of `claim`, at one of `spots`, that together list
    /// all that a violation `shows`. `None` if they do not.
    pub fn known_at(
        &self,
        claim: &ClaimId,
        spots: &[Spot],
        shows: &[String],
    ) -> Option<Vec<usize>> {
        let entry = |shown: &String| {
            let lists = |it: &Known| {
                it.claim == *claim && spots.contains(&it.spot) && it.shows.contains(shown)
            };
            self.listed().find(|(_, it)| lists(it)).map(|(index, _)| index)
        };
        shows.iter().map(entry).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    }

    /// For the owner: a sentence on each known finding that excuses nothing for lack of `shows`.
    pub fn vague_findings(&self) -> impl Iterator<Item = String> {
        self.listed().filter(|(_, it)| it.shows.is_empty()).map(|(_, it)| {
            format!(
                "the known finding of {} at {} has no `shows`, and so excuses nothing; copy it from the to-list.yaml of a trial",
                it.claim, it.spot.operation
            )
        })
    }
}
