//! Looks for hidden material under `public/`, all of which the builder gets.

use std::collections::HashMap;
use std::path::Path;

use blindgate_base::files::files;
use blindgate_base::source::BadInput;
use blindgate_base::source::Source;

use super::Verifier;

/// The fewest bytes that a hidden file must have for a copy to count. Shorter files may be alike by
/// chance.
const MIN_COPY_BYTES: usize = 64;
const HIDDEN_NAMES: [&str; 6] =
    ["model.star", "invariants.sql", "defects.yaml", "known.yaml", "tests.yaml", "review.yaml"];

/// An error for each public file that holds a seed or a copy of a hidden file, links to a hidden
/// file, or is named like one.
pub fn leaks(verifier: &Verifier) -> Result<Vec<BadInput>, BadInput> {
    let (public, hidden) = (verifier.root.join("public"), verifier.root.join("hidden"));
    let text = |path: &Path| {
        let lossy =
            |_| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).replace('\r', "");
        Source::read(path).map_or_else(lossy, |it| it.text.to_string())
    };
    // The reference is an app, and may have copies of what is public.
    let secret = files(&hidden, true)?.into_iter().filter(|file| !file.starts_with("reference"));
    let mut secrets: HashMap<_, _> = secret.map(|file| (text(&hidden.join(&file)), file)).collect();
    secrets.retain(|text, _| text.trim().len() >= MIN_COPY_BYTES);
    let seeds: Vec<_> = verifier
        .feedback
        .seeds()
        .iter()
        .chain(verifier.final_bank.seeds())
        .map(ToString::to_string)
        .collect();
    let real_hidden = hidden.canonicalize().unwrap_or_default();
    let why = |path: &Path| {
        let (text, name) = (text(path), path.file_name()?.to_string_lossy());
        let lower = text.to_lowercase();
        if path.canonicalize().is_ok_and(|real| real.starts_with(&real_hidden)) {
            Some("is a link to a hidden file".to_owned())
        } else if let Some((_, file)) =
            secrets.iter().find(|(secret, _)| text.contains(secret.trim()))
        {
            Some(format!("holds a copy of hidden/{}", file.display()))
        } else if seeds.iter().any(|seed| lower.contains(&seed.to_lowercase())) {
            Some("holds a seed".to_owned())
        } else {
            HIDDEN_NAMES.contains(&&*name).then(|| "has the name of a hidden file".to_owned())
        }
    };
    let remedy = "take it out of public/, all of which the builder gets";
    let paths = files(&public, false)?.into_iter().map(|file| public.join(file));
    Ok(paths.filter_map(|path| Some(BadInput::file(&path, why(&path)?, remedy))).collect())
}
