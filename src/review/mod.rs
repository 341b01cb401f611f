//! This module asks an independent reviewer, a language model, whether a change keeps the claims.
//! The reviewer reads the claims and the diff, and nothing hidden.

mod ask;

use blindgate_base::digest::Digest;
use blindgate_base::text::clip;
use blindgate_contract::evidence::{Examined, Opinion, Review, ReviewAnswer};
use blindgate_contract::{Claim, Contract, schemas};
use blindgate_oracle::verifier::Reviewer;
use itertools::Itertools;
use serde::Deserialize;

/// The version of the instructions. To change them, add a new `prompt-N.txt` and raise this.
const PROMPT_VERSION: u32 = 1;
const INSTRUCTIONS: &str = include_str!("prompt-1.txt");
const MAX_ATTEMPTS: usize = 2;

/// The two messages that the reviewer is sent.
pub struct Prompt {
    /// The instructions and the requirements.
    system: String,
    /// The builder's diff.
    user: String,
}

impl Prompt {
    fn new(requirements: &[&Claim], diff: &str) -> Self {
        let list = requirements.iter().map(|it| format!("{}: {}", it.id, it.promise.trim()));
        // The fence comes from the diff's digest. No diff can contain its own digest, so none can
        // close the fence early.
        let fence = format!("DIFF-{}", &Digest::of(diff).hex()[..32]);
        Self {
            system: format!(
                "{INSTRUCTIONS}\nThe requirements:\n{}\n\nThe diff stands between two lines that \
                 read {fence}.\n",
                list.format("\n")
            ),
            user: format!("{fence}\n{diff}\n{fence}\n"),
        }
    }

    pub fn text(&self) -> String {
        format!("{}\n{}", self.system, self.user)
    }
}

/// A finished review, with the details that only the ledger keeps.
pub struct Reviewed {
    pub review: Review,
    pub prompt: String,
    /// Why there was no usable answer. It may quote the verifier's settings.
    pub breakdown: Option<String>,
}

/// Whether two names mean the same model, ignoring host, date and spelling. For example,
/// `host/big-4-5` and `Big-4.5-20260101` do.
pub fn is_same_model(one: &str, other: &str) -> bool {
    let essence = |name: &str| {
        let name = name.rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_date = |word: &str| word.starts_with("20") && matches!(word.len(), 4 | 8);
        let words = name.split(|it: char| !it.is_alphanumeric());
        words.take_while(|word| *word != "latest" && !is_date(word)).collect::<String>()
    };
    essence(one) == essence(other)
}

/// Asks the reviewer about `diff`, the whole change since the commit `from`. A diff over the
/// reviewer's limit is not sent, and leaves every claim inconclusive.
pub async fn run(
    reviewer: &Reviewer,
    contract: &Contract,
    (from, diff): (Option<String>, &[u8]),
    key: Option<&str>,
) -> Reviewed {
    // The reviewer is not asked about claims that the engine checks by itself.
    let own = contract.suites.as_ref().and_then(|it| it.own.as_ref()).map(|own| &own.claim);
    let is_requirement = |it: &&Claim| it.checks.is_empty() && Some(&it.id) != own;
    let requirements = contract.claims.iter().filter(is_requirement).collect_vec();
    let prompt = Prompt::new(&requirements, &String::from_utf8_lossy(diff));
    let (mut opinions, mut costs, mut breakdown) = (Vec::new(), Vec::new(), None);
    let fits = diff.len() <= reviewer.max_diff_bytes();
    for _ in (0..MAX_ATTEMPTS).filter(|_| fits) {
        let reply = match ask::ask(reviewer, &prompt, &requirements, key).await {
            Ok(reply) => reply,
            Err(why) => {
                breakdown = Some(why);
                costs.push(None);
                break;
            }
        };
        let parsed = parse(&reply.text);
        let stated = parsed.as_ref().ok().and_then(|it| it.cost);
        costs.push(if reviewer.command.is_some() { stated } else { reply.cost });
        match parsed {
            Ok(parsed) => {
                (opinions, breakdown) = (parsed.findings, None);
                break;
            }
            Err(why) => breakdown = Some(format!("{why}: {}", clip(&reply.text, 2000))),
        }
    }
    let silence = match fits {
        true => "the reviewer gave no answer to it".to_owned(),
        false if from.is_none() => format!(
            "the whole app has more than {} bytes; name the base by its commit id with --base",
            reviewer.max_diff_bytes()
        ),
        false => {
            format!("the diff has more than {} bytes; split the change", reviewer.max_diff_bytes())
        }
    };
    let review = Review {
        model: reviewer.model.clone(),
        prompt_version: PROMPT_VERSION,
        prompt: Digest::of(prompt.text()),
        examined: Examined {
            from,
            diff: Digest::of(diff),
            bytes: if fits { diff.len() } else { 0 },
        },
        findings: requirements.iter().map(|claim| finding(claim, &opinions, &silence)).collect(),
        cost: costs.into_iter().try_fold(0.0, |sum, cost| Some(sum + cost?)),
    };
    Reviewed { review, prompt: prompt.text(), breakdown }
}

#[derive(Deserialize)]
struct Parsed {
    findings: Vec<Opinion>,
    cost: Option<f64>,
}

/// Parses a reply, all of which must be the JSON answer. If JSON were searched for inside it, text
/// that the reviewer quotes from the diff might pass for the answer.
fn parse(reply: &str) -> Result<Parsed, String> {
    let fenced = reply.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(reply, |inner| inner.trim_start_matches("json"));
    let value = serde_json::from_str(json).map_err(|_| "the answer is not JSON")?;
    schemas::REVIEW_ANSWER
        .check(&value)
        .map_err(|it| format!("the answer breaks its schema ({it})"))?;
    serde_json::from_str(json).map_err(|error| error.to_string())
}

/// The reviewer's worst opinion of `claim`. An opinion that it holds counts only with a reason.
/// With no opinion, the finding is inconclusive and `silence` is its reason.
fn finding(claim: &Claim, opinions: &[Opinion], silence: &str) -> Opinion {
    let counts = |it: &&Opinion| {
        it.claim == claim.id && (it.answer != ReviewAnswer::Holds || !it.reason.trim().is_empty())
    };
    let worst = opinions.iter().filter(counts).max_by_key(|it| it.answer);
    Opinion {
        claim: claim.id.clone(),
        answer: worst.map_or(ReviewAnswer::Inconclusive, |it| it.answer),
        reason: clip(worst.map_or(silence, |it| &it.reason), 600),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_known_under_other_spellings_and_told_from_its_siblings() {
        for same in
            ["Big-4.5", "host/big-4-5", "big-4.5-20260101", "big 4.5 2026-01-01", "big-4.5:latest"]
        {
            assert!(is_same_model("big-4.5", same), "{same}");
        }
        for other in ["big-4.5-mini", "big-4", "big-4.5-20b"] {
            assert!(!is_same_model("big-4.5", other), "{other}");
        }
    }
}
