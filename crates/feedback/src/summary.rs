//! This module defines `feedback.json`, which tells a program where a commit stands and what its
//! builder should do next.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use blindgate_base::failure::Failure;
use blindgate_base::text::{clip, counted};
use blindgate_contract::evidence::{Card, Opinion, Verdict};
use blindgate_contract::step::Stage;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::standing::{Hold, Standing, UNCHANGED};
use crate::terminal::{card, concern, heading, own_output};

const FORMAT: u32 = 1;
pub const FILE: &str = "feedback.json";
const FENCE: [&str; 2] = ["```json\n", "\n```"];
const HIDDEN: [&str; 2] = ["<!-- blindgate-feedback ", " -->"];

/// The content of `feedback.json`: the gate's result for one commit, as its builder may see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feedback {
    pub format: u32,
    pub commit: String,
    /// `None` if the policy refused to judge the commit, or there was nothing to judge.
    pub verdict: Option<Verdict>,
    pub next: Next,
    pub reason: String,
    pub rounds_left: Option<usize>,
    pub cards: Vec<Card>,
    /// The reviewer's opinions on the claims that it did not accept.
    pub concerns: Vec<Opinion>,
    /// The reasons why claims are inconclusive, each after its claim's id.
    pub doubts: Vec<String>,
    pub build_output: String,
}

/// What the builder should do next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Next {
    /// The commit has passed, and the builder has no more to do.
    Done,
    /// The builder should change something and commit again.
    Mend,
    /// The commit has not passed, and no further commit can change that.
    Stop,
}

impl Feedback {
    fn bare(commit: &str, verdict: Option<Verdict>, next: Next, reason: String) -> Self {
        Self {
            format: FORMAT,
            commit: commit.to_owned(),
            verdict,
            next,
            reason,
            rounds_left: None,
            cards: Vec::new(),
            concerns: Vec::new(),
            doubts: Vec::new(),
            build_output: String::new(),
        }
    }

    /// The feedback for a change that touches only ignored paths.
    pub fn unchanged(commit: &str) -> Self {
        Self::bare(commit, None, Next::Done, UNCHANGED.to_owned())
    }

    pub fn new(commit: &str, standing: Result<&Standing, &Failure>) -> Self {
        let bare = |verdict, next, reason| Self::bare(commit, verdict, next, reason);
        let standing = match standing {
            Ok(standing) => standing,
            Err(it @ Failure::Refused(_)) => return bare(None, Next::Mend, it.to_string()),
            Err(it @ Failure::Stopped(_)) => return bare(None, Next::Stop, it.to_string()),
            Err(it) => return bare(Some(Verdict::NoVerdict), Next::Stop, it.to_string()),
        };
        let (evidence, verdict) = (&standing.evidence, standing.evidence.gate.verdict);
        let (mut reason, stage) =
            (format!("{}: {}", standing.title(), evidence.gate.reason), evidence.stage);
        let next = match (verdict, &standing.hold) {
            (_, Some(Hold::Stopped(failure))) => {
                reason = format!("{}. {failure}", standing.title());
                Next::Stop
            }
            (Verdict::Pass, None | Some(Hold::Draft)) if stage >= Stage::System => Next::Done,
            _ if stage == Stage::Final && verdict != Verdict::Pass => Next::Stop,
            _ if standing.rounds_left == 0
                || evidence.inherited.is_some()
                || standing.broke && evidence.cards.is_empty() =>
            {
                Next::Stop
            }
            _ => Next::Mend,
        };
        let doubts = evidence.claims.iter().flat_map(|claim| {
            claim.doubts.iter().map(move |doubt| format!("{}: {doubt}", claim.id))
        });
        Self {
            rounds_left: Some(standing.rounds_left),
            cards: evidence.cards.clone(),
            concerns: evidence.review.iter().flat_map(|it| it.concerns()).cloned().collect(),
            doubts: doubts.collect(),
            build_output: evidence.build_output.clone(),
            ..bare(Some(verdict), next, reason)
        }
    }

    /// The reason, and how many rounds are left.
    pub fn headline(&self) -> String {
        let left = self.rounds_left.filter(|_| self.next != Next::Done);
        let left =
            left.map(|left| format!(" {} left.", counted(left, "round"))).unwrap_or_default();
        format!(
            "{}.{left}",
            self.reason.lines().map(|line| clip(line, 1000)).join("\n").trim_end_matches('.')
        )
    }

    /// The whole feedback as text for a terminal.
    pub fn text(&self) -> String {
        let mut lines = vec![self.headline()];
        for (number, each) in (1..).zip(&self.cards) {
            lines.push(format!("\n{}\n\n{}", heading(number, each), card(each)));
        }
        lines.extend(self.doubts.iter().map(|doubt| format!("\n{}", clip(doubt, 400))));
        lines.extend((!self.concerns.is_empty()).then(|| "\nThe reviewer says:".to_owned()));
        lines.extend(self.concerns.iter().map(concern));
        lines.extend(own_output(&self.build_output));
        lines.join("\n")
    }

    /// The feedback as JSON in a Markdown fence that no text from the app can close. Details are
    /// dropped until it fits in `limit` bytes. If it never does, the result is empty.
    pub fn fenced(mut self, limit: usize) -> String {
        loop {
            let json = serde_json::json!(self).to_string();
            let json = json.replace('`', "\\u0060").replace('<', "\\u003c");
            let text = format!("{}{json}{}", FENCE[0], FENCE[1]);
            if text.len() <= limit {
                return text;
            }
            if std::mem::take(&mut self.build_output).is_empty()
                && self.doubts.pop().is_none()
                && self.concerns.pop().is_none()
                && self.cards.pop().is_none()
            {
                return String::new();
            }
        }
    }

    /// The feedback as a last line for the gate's comment, which a browser does not show. It has about `limit` bytes at most.
    pub(crate) fn hidden(self, limit: usize) -> String {
        format!(
            "\n{}{}{}\n",
            HIDDEN[0],
            BASE64_STANDARD.encode(self.fenced(limit / 4 * 3)),
            HIDDEN[1]
        )
    }

    pub(crate) fn in_comment(comment: &str) -> Option<Self> {
        let line = comment.trim_end().lines().next_back()?;
        let json =
            BASE64_STANDARD.decode(line.strip_prefix(HIDDEN[0])?.strip_suffix(HIDDEN[1])?).ok()?;
        Self::parse(str::from_utf8(&json).ok()?).ok()
    }

    /// Parses the feedback from JSON, with or without the fence.
    pub(crate) fn parse(text: &str) -> Result<Self, Failure> {
        let json = text.strip_prefix(FENCE[0]).and_then(|rest| rest.strip_suffix(FENCE[1]));
        let feedback = serde_json::from_str::<Self>(json.unwrap_or(text)).ok();
        feedback.filter(|it| it.format == FORMAT).ok_or_else(|| {
            Failure::Broke(
                "the gate's feedback is damaged, or needs a later release of blindgate".into(),
            )
        })
    }
}
