//! This module finds the problems that `blindgate check` reports in a verifier that loads: claims
//! that no plan can activate, answers that the API's description rules out, and leaks.

use std::collections::BTreeMap;

use blindgate_base::source::BadInput;
use blindgate_contract::pattern::{self, Answer};
use blindgate_contract::symbol::Symbol;
use blindgate_oracle::model::Branch;
use blindgate_oracle::plan::{Goal, Plan, Witness, reach};
use blindgate_oracle::verifier::{self, Verifier};
use itertools::Itertools;
use serde::Serialize;

/// One problem in a verifier's file, with its remedy.
#[derive(Serialize, PartialEq, Eq, Hash, Clone)]
pub struct Problem {
    pub kind: &'static str,
    pub file: String,
    pub line: Option<usize>,
    pub problem: String,
    pub remedy: String,
}

impl Problem {
    pub fn of(kind: &'static str, error: &BadInput) -> Self {
        let BadInput { path, problem, remedy, .. } = error.clone();
        Self { kind, file: path.display().to_string(), line: error.line(), problem, remedy }
    }
}

pub fn problems(
    verifier: &Verifier,
    plan: &Plan,
    witnesses: &BTreeMap<Branch, Witness>,
) -> Result<Vec<Problem>, BadInput> {
    let model = &verifier.model;
    let mut problems = Vec::new();
    for (goal, need) in &plan.goals {
        let Some(why) = goal.why_unreachable(model) else { continue };
        let (problem, remedy) =
            why.split_once("; ").unwrap_or((&why, "name it in an `expect`, or remove it"));
        let problem = format!("{}: {problem}", need.claim);
        problems.push(match goal {
            Goal::Unreached(site) => Problem::of(
                "unreached",
                &model.files.error(model.sites[*site].line, problem, remedy),
            ),
            _ => Problem::of(
                "unserved",
                &BadInput::file(&verifier.root.join("public/claims.yaml"), problem, remedy),
            ),
        });
    }
    for (branch, witness) in witnesses {
        let objection =
            witness.answers.iter().find_map(|answer| objection(verifier, branch, answer));
        problems.extend(objection.map(|problem| {
            let (line, problem) =
                (model.sites[branch.site].line, format!("{}: {problem}", branch.operation));
            Problem::of(
                "answer",
                &model.files.error(line, problem, "correct the model, or the description"),
            )
        }));
    }
    problems.extend(reach::unshown_ids(model, plan)?.iter().map(|it| Problem::of("id", it)));
    problems.extend(verifier::leaks(verifier)?.iter().map(|leak| Problem::of("leak", leak)));
    Ok(problems.into_iter().unique().collect())
}

/// Why no app could give the model's `answer` and still conform to the API's description.
fn objection(verifier: &Verifier, branch: &Branch, answer: &Answer) -> Option<String> {
    let has_id_inside = |text: &&str| {
        let mut pieces =
            text.match_indices('<').filter_map(|(at, _)| text[at..].split_inclusive('>').next());
        pieces.any(|it| it != *text && Symbol::is_spelling(it))
    };
    if let Some(text) = answer.texts().into_iter().find(has_id_inside) {
        return Some(format!(
            "{text:?} has an id inside a string, which needs `text(PART, ID, ...)`"
        ));
    }
    let operation = verifier
        .contract
        .api
        .operations
        .get(&*branch.operation)
        .filter(|it| !it.responses.is_empty())?;
    let with_status = |status: &u16| match (operation.described(*status), &answer.body) {
        (None, _) => Some(format!("the description has no status {status}")),
        (Some(content), Some(body)) => pattern::objection(body, &content.json_shapes(), ""),
        (Some(_), None) => None,
    };
    answer.statuses.iter().map(with_status).reduce(Option::and)?
}
