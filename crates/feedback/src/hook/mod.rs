//! This module is the Stop hook, which a coding agent runs when it is about to stop.
//!
//! The agent's Stop event comes in as JSON, and a [`Ruling`] goes out that lets it stop or sends it
//! back to work. The hook runs on the builder's side, knows nothing hidden, and decides no merge.

mod checks;
pub mod install;

use std::path::PathBuf;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::text::clip;
use blindgate_ledger::git::Workspace;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use checks::Checks;

const GIVING_UP: &str = "GIVING UP:";
/// The event with which all three agents begin a session.
const SESSION_START: &str = "SessionStart";
/// The most bytes of a reason. Codex cuts one at 2,500 tokens and Claude Code at 10,000 characters, and
/// a card's ids and JSON take a token for every two or three bytes.
const REASON_BYTES: usize = 5000;

/// The fields that we need of the Stop event that Claude Code, Codex and Gemini CLI send.
#[derive(Deserialize)]
pub struct Event {
    session_id: String,
    pub cwd: Option<PathBuf>,
    hook_event_name: Option<String>,
    #[serde(alias = "prompt_response")]
    last_assistant_message: Option<String>,
}

/// The hook's answer to an agent that wants to stop.
pub enum Ruling {
    /// The gate has passed the commit, so the agent may stop.
    Passed(String),
    /// The session has only begun, or the agent has changed nothing, so there is nothing to say.
    Idle,
    /// The agent must go on, for this reason.
    Block(String),
    /// The agent may stop without a pass, and the user is told why.
    LetStop(String),
}

/// What the hook remembers from one Stop event of a session to the next. The agents' own flag for a
/// repeated stop is not reliable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// How many times in a row the agent has been sent back.
    blocks: usize,
    /// Whether the last block was because the hook itself failed.
    broke: bool,
    asked_for_evidence: bool,
    /// The fingerprint of the app's files when the session began, if the agent said so.
    began_with: Option<Digest>,
    /// Whether an earlier stop found changes.
    has_worked: bool,
    /// Why the agent was sent back before the gate saw its work, until a commit declares it.
    sent_back: Vec<String>,
}

impl Event {
    pub fn parse(input: &str) -> Result<Self, Failure> {
        serde_json::from_str(input.trim_start_matches('\u{feff}')).map_err(|error| {
            Failure::Usage(format!("the input is no Stop event of an agent: {error}"))
        })
    }

    fn gives_up(&self) -> Option<&str> {
        let mut lines = self.last_assistant_message.iter().flat_map(|text| text.lines());
        let reason = lines
            .find_map(|line| line.trim_start_matches(['*', '#', ' ']).strip_prefix(GIVING_UP))?;
        Some(reason.trim_matches(['*', ' '])).filter(|reason| !reason.is_empty())
    }
}

impl Ruling {
    /// The ruling as JSON for the agent. All three agents accept the same form.
    pub fn output(&self) -> Value {
        match self {
            Self::Idle => json!({}),
            Self::Passed(what) => json!({"systemMessage": format!("blindgate: {what}")}),
            Self::LetStop(why) => json!({"systemMessage": format!("blindgate: NOT PASSED. {why}")}),
            Self::Block(why) => json!({
                "decision": "block",
                "reason": format!(
                    "blindgate: {}\n\nIf you cannot finish, say so honestly: end your message \
                     with a line that starts with `{GIVING_UP}` and gives the reason.", shortened(why)
                ),
            }),
        }
    }

    pub fn of_failure(failure: &Failure) -> Self {
        Self::LetStop(format!("The hook itself failed, and nothing was checked. {failure}"))
    }
}

/// `why` within [`REASON_BYTES`]. It loses its middle, since a test's output matters most at its end.
fn shortened(why: &str) -> String {
    if why.len() <= REASON_BYTES {
        return why.to_owned();
    }
    let (start, end) = (
        why.floor_char_boundary(REASON_BYTES * 3 / 4),
        why.ceil_char_boundary(why.len() - REASON_BYTES / 5),
    );
    format!(
        "{}\n[Some text is left out here. `blindgate cards` prints every card whole.]\n{}",
        &why[..start],
        &why[end..]
    )
}

/// Runs the checks and rules on a Stop event. After `max_blocks` blocks in a row, the agent may
/// stop whatever the checks say.
pub async fn rule(
    event: &Event,
    workspace: &Workspace,
    max_blocks: usize,
    checks: Result<Checks<'_>, Failure>,
) -> Result<Ruling, Failure> {
    let path = workspace
        .private
        .join(format!("blindgate/{}.json", &Digest::of(&event.session_id).hex()[..32]));
    let stored = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut session: Session = stored.unwrap_or_default();
    let checked = match event.gives_up() {
        _ if event.hook_event_name.as_deref() == Some(SESSION_START) => {
            // The event comes again when a session is resumed or compacted.
            if session.began_with.is_none() && !session.has_worked {
                session.began_with = checks.and_then(|it| it.fingerprint()).ok();
            }
            return files::save_json(&path, &session)
                .map(|()| Ruling::Idle)
                .map_err(Failure::Broke);
        }
        Some(why) => Ok(Ruling::LetStop(format!("The agent gave up: {}", clip(why, 500)))),
        None => async { checks?.run(&mut session).await }.await,
    };
    let broke_before = std::mem::replace(&mut session.broke, checked.is_err());
    let ruling = match checked {
        Ok(Ruling::Block(why)) if session.blocks >= max_blocks => Ruling::LetStop(format!(
            "The agent has been sent back {max_blocks} times. Still: {}",
            why.lines().next().unwrap_or_default()
        )),
        Ok(ruling) => ruling,
        Err(failure) if broke_before || session.blocks >= max_blocks => {
            Ruling::of_failure(&failure)
        }
        // Block once, or the agent would tell the user that all is well.
        Err(failure) => Ruling::Block(format!(
            "The hook itself failed, so your work has not passed. Tell the user so.\n{failure}"
        )),
    };
    match ruling {
        Ruling::Block(_) => session.blocks += 1,
        _ => (session.blocks, session.broke) = (0, false),
    }
    // Fail if the count cannot be saved, or the agent could be blocked for ever.
    files::save_json(&path, &session).map_err(Failure::Broke)?;
    Ok(ruling)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_reason_fits_every_agent_and_keeps_its_start_and_the_way_out() {
        let output = Ruling::Block(format!("Card 1{}the end", "é".repeat(20_000))).output();
        let reason = output["reason"].as_str().unwrap();
        assert!(reason.len() < REASON_BYTES + 200, "{}", reason.len());
        assert!(
            ["Card 1", "blindgate cards", "the end", GIVING_UP]
                .iter()
                .all(|it| reason.contains(it))
        );
    }
}
