//! This module splits a qualification into shards for several machines, and merges their results.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::source::BadInput;
use blindgate_contract::evidence::{ENGINE, Method};
use blindgate_driver::launch::Launcher;
use blindgate_oracle::verifier::{Defect, Verifier};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Qualification;

const FORMAT: u32 = 1;
/// The most shards allowed, which is the most jobs that a GitHub Actions matrix may have.
const MAX_SHARDS: usize = 256;

/// One share of a qualification's work, written `I/N`. For example, `2/4` is the second of four.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// Counted from 1.
    index: usize,
    of: usize,
}

/// The result of one shard, stored as `shard-I-of-N.json`. Its record never says that the verifier
/// qualifies: only [`merge`] decides that.
#[derive(Serialize, Deserialize)]
pub struct Part {
    format: u32,
    pub shard: Shard,
    pub record: Qualification,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, of: 1 };

    /// Whether this is the first shard, which also plays the mutants, the reference app and the
    /// self-checks.
    pub(super) fn is_first(self) -> bool {
        self.index == 1
    }

    pub(super) fn defects(self, verifier: &Verifier) -> impl Iterator<Item = &Defect> {
        let all = verifier.defects.defects.iter();
        let all = (1..).zip(all.filter(|_| verifier.defects.qualification == Method::Defects));
        all.filter(move |(number, _)| number % self.of + 1 == self.index).map(|(_, it)| it)
    }

    pub fn file_name(self) -> String {
        format!("shard-{}-of-{}.json", self.index, self.of)
    }

    fn is_sound(self) -> bool {
        (1..=self.of).contains(&self.index) && self.of <= MAX_SHARDS
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let shard = |(index, of): (&str, &str)| {
            Some(Self { index: index.trim().parse().ok()?, of: of.trim().parse().ok()? })
        };
        let shard = text.split_once('/').and_then(shard).filter(|shard| shard.is_sound());
        shard.ok_or_else(|| format!("write I/N, with I from 1 to N, and N at most {MAX_SHARDS}"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}

impl Part {
    pub(super) fn new(shard: Shard, record: Qualification) -> Self {
        Self { format: FORMAT, shard, record }
    }

    /// The shards in these files, and in these folders at any depth.
    pub fn read_all(places: &[PathBuf]) -> Result<Vec<(PathBuf, Self)>, BadInput> {
        let mut parts = Vec::new();
        for place in places {
            let is_shard = |path: &PathBuf| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                name.starts_with("shard-") && name.ends_with(".json")
            };
            let files = match place.is_dir() {
                true => blindgate_base::files::files(place, false)?
                    .into_iter()
                    .filter(is_shard)
                    .map(|it| place.join(it))
                    .collect(),
                false => vec![place.clone()],
            };
            for file in files {
                let part = Self::read(&file)?;
                parts.push((file, part));
            }
        }
        Ok(parts)
    }

    fn read(file: &Path) -> Result<Self, BadInput> {
        let bad = |problem: String| {
            BadInput::file(file, problem, "name what `blindgate qualify --shard I/N` wrote")
        };
        let bytes = std::fs::read(file).map_err(|error| bad(format!("cannot be read: {error}")))?;
        let part = serde_json::from_slice::<Self>(&bytes).ok();
        part.filter(|part| part.format == FORMAT && part.shard.is_sound())
            .ok_or_else(|| bad("is no shard, is damaged, or is from a later release".to_owned()))
    }

    /// Why this shard cannot be merged into the qualification of this verifier, if it cannot.
    fn misfit(&self, verifier: &Verifier, digest: &Digest, launcher: Launcher) -> Option<String> {
        let Self { shard, record, .. } = self;
        let is_whole =
            shard.defects(verifier).map(|it| &it.id).eq(record.defects.iter().map(|it| &it.id))
                && (!shard.is_first() || !record.self_checks.is_empty());
        if record.shown.bundle != *digest {
            Some("is from another verifier, or from before a change to this one".to_owned())
        } else if record.engine != ENGINE {
            Some(format!("is from blindgate {}, and this is {ENGINE}", record.engine))
        } else if record.launcher != launcher {
            Some(format!("was played under the {} launcher", record.launcher))
        } else {
            (!is_whole && record.reasons.is_empty()).then(|| "lacks some of its work".to_owned())
        }
    }
}

/// Merges the shards into one qualification. Each must be there exactly once, and come from this
/// verifier, engine and launcher.
pub fn merge(
    verifier: &Verifier,
    digest: &Digest,
    launcher: Launcher,
    mut parts: Vec<(PathBuf, Part)>,
) -> Result<Qualification, Failure> {
    let refuse = |why: String| Failure::Refused(format!("nothing is qualified: {why}"));
    parts.sort_by_key(|(_, part)| part.shard.index);
    for (file, part) in &parts {
        if let Some(why) = part.misfit(verifier, digest, launcher) {
            return Err(refuse(format!("{} {why}; play that shard again", file.display())));
        }
    }
    for ((one, a), (other, b)) in parts.iter().tuple_windows() {
        let (one, other) = (one.display(), other.display());
        if a.shard.of != b.shard.of {
            return Err(refuse(format!("{one} and {other} divide it differently; keep one N")));
        } else if a.shard == b.shard {
            return Err(refuse(format!("{one} and {other} are both shard {}; keep one", a.shard)));
        }
    }
    let of = parts.first().map(|(_, part)| part.shard.of);
    let of = of.ok_or_else(|| refuse("no file shard-I-of-N.json is there".to_owned()))?;
    let is_missing = |index: &usize| parts.iter().all(|(_, part)| part.shard.index != *index);
    let missing = (1..=of).filter(is_missing).map(|index| Shard { index, of }).join(", ");
    let records = parts.into_iter().map(|(_, part)| part.record);
    let whole = records.reduce(Qualification::join).filter(|_| missing.is_empty());
    let mut whole = whole.ok_or_else(|| refuse(format!("play the missing shard {missing}")))?;
    whole.defects.sort_by_key(|row| verifier.defects.defects.iter().position(|it| it.id == row.id));
    Ok(whole.concluded(verifier))
}
