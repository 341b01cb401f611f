//! This module installs the instructions for coding agents, as skills in the `SKILL.md` convention.

use std::path::{Path, PathBuf};

use blindgate_base::failure::Failure;
use blindgate_base::files;

/// Claude Code looks in the second folder, and Codex and Gemini CLI in the first.
const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
/// A file with this line is ours to replace.
const MARK: &str = "<!-- blindgate writes this file, and will write it again. -->";

/// A skill's name and its text.
#[derive(Clone, Copy)]
pub struct Skill(&'static str, &'static str);

/// For the agent that builds the app.
pub const BUILDER: Skill =
    Skill("blindgate", include_str!("../templates/skills/blindgate/SKILL.md"));
/// For an agent that writes a verifier or a request.
pub const AUTHOR: Skill =
    Skill("blindgate-verifier", include_str!("../templates/skills/blindgate-verifier/SKILL.md"));

impl Skill {
    /// Writes the skill under `root`. Returns the files that it left alone, as they are the user's own
    /// or lie behind a link.
    pub fn install(self, root: &Path) -> Result<Vec<PathBuf>, Failure> {
        let mut kept = Vec::new();
        for file in FOLDERS.map(|folder| Path::new(folder).join(self.0).join("SKILL.md")) {
            let is_ours = |path: &PathBuf| {
                !path.exists() || std::fs::read_to_string(path).is_ok_and(|it| it.contains(MARK))
            };
            match files::inside(root, &file).filter(is_ours) {
                Some(path) => files::save(&path, self.1).map_err(Failure::Broke)?,
                None => kept.push(file),
            }
        }
        Ok(kept)
    }
}
