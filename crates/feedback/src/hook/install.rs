//! This module adds the Stop hook to an agent's settings file, and keeps all else in that file.

use std::path::{Path, PathBuf};

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::source::{BadInput, Source};
use serde_json::{Value, json};

use super::SESSION_START;

pub const COMMAND: &str = "blindgate hook";

/// A coding agent that the hook can be installed for.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

/// Adds or updates the hook for a session's start and its stops, and returns the path of the settings file. `seconds` is how long the
/// agent must wait for `command`.
pub fn install(root: &Path, agent: Agent, command: &str, seconds: u64) -> Result<PathBuf, Failure> {
    let (file, event, timeout) = match agent {
        Agent::Claude => (".claude/settings.json", "Stop", seconds),
        Agent::Codex => (".codex/hooks.json", "Stop", seconds),
        Agent::Gemini => (".gemini/settings.json", "AfterAgent", seconds * 1000),
    };
    // Settings are often a link into a folder of dotfiles.
    let path = root.join(file).canonicalize().unwrap_or(root.join(file));
    let remedy =
        format!("make it plain JSON, or add a `{event}` hook that runs `{command}` by hand");
    let mut settings = match Source::read_optional(&path)?.filter(|it| !it.text.trim().is_empty()) {
        Some(source) => serde_json::from_str(&source.text)
            .map_err(|error| source.error(error.line(), &error, &remedy))?,
        None => json!({}),
    };
    for event in [event, SESSION_START] {
        let groups = groups(&mut settings, event).ok_or_else(|| {
            BadInput::file(&path, format!("has no list at `hooks.{event}`"), &remedy)
        })?;
        let is_ours = |hook: &&mut Value| {
            let rest = hook["command"].as_str().and_then(|it| it.strip_prefix(COMMAND));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(" --"))
        };
        let lists = groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut());
        match lists.flatten().find(is_ours) {
            Some(hook) => (hook["command"], hook["timeout"]) = (command.into(), timeout.into()),
            None => groups.push(
                json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}),
            ),
        }
    }
    files::save_json(&path, &settings).map_err(Failure::Broke)?;
    Ok(path)
}

fn groups<'a>(settings: &'a mut Value, event: &str) -> Option<&'a mut Vec<Value>> {
    let hooks = settings.as_object_mut()?.entry("hooks").or_insert(json!({}));
    hooks.as_object_mut()?.entry(event).or_insert(json!([])).as_array_mut()
}
