//! Reads `build.yaml`, which lists the files that a build does not get and its private images.

use std::path::Path;

use blindgate_base::source::{BadInput, Source};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;

use super::REQUESTS;
use crate::schemas;

/// The builder's copy of the contract, in the app's folder.
pub const SPEC: &str = "public-spec";

/// The contents of `build.yaml`. Without that file, nothing is ignored and there are no images.
#[derive(Clone, Debug, Default)]
pub struct Build {
    ignored: Option<Gitignore>,
    /// The private images that the build needs. All are in one registry, as the gate has one login.
    pub images: Vec<String>,
}

impl Build {
    pub const FILE: &str = "build.yaml";

    pub fn load(folder: &Path) -> Result<Self, BadInput> {
        let source = Source::read_optional(&folder.join(Self::FILE))?;
        Ok(source.as_ref().map(Self::parse).transpose()?.unwrap_or_default())
    }

    pub fn parse(source: &Source) -> Result<Self, BadInput> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct File {
            ignored: Vec<String>,
            images: Vec<String>,
        }
        let File { ignored, images } = source.load(schemas::BUILD)?;
        let mut patterns = GitignoreBuilder::new(".");
        let remedy = "write it as in a .gitignore";
        for (index, line) in ignored.iter().enumerate() {
            let bad = |error| source.error_at(&format!("/ignored/{index}"), error, remedy);
            patterns.add_line(None, line).map_err(bad)?;
        }
        let patterns = patterns.build().map_err(|it| source.error_at("/ignored", it, remedy))?;
        let mut registries = images.iter().map(|image| image.split('/').next());
        let first = registries.clone().next();
        if let Some(index) = registries.position(|it| Some(it) != first) {
            let remedy =
                "copy this image to the registry of the first image; blindgate logs in to only one";
            let problem = "this image is in a different registry from the first one under `images`";
            return Err(source.error_at(&format!("/images/{index}"), problem, remedy));
        }
        Ok(Self { ignored: Some(patterns).filter(|it| !it.is_empty()), images })
    }

    pub fn ignores_anything(&self) -> bool {
        self.ignored.is_some()
    }

    /// Whether the build goes without `file`, which is relative to the app's folder. The contract
    /// and the pages of requests are never ignored.
    pub fn ignores(&self, file: &Path) -> bool {
        let fits = |it: &Gitignore| it.matched_path_or_any_parents(file, false).is_ignore();
        let is_public = file.starts_with(SPEC) || file.starts_with(REQUESTS);
        file.is_relative() && !is_public && self.ignored.as_ref().is_some_and(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(keys: &str) -> Result<Build, BadInput> {
        Build::parse(&Source::new("build.yaml", &format!("format: 1\n{keys}")))
    }

    #[test]
    fn patterns_are_gits_and_never_reach_the_contract() {
        let build = parse("ignored: [/docs/, '*.md', '!keep.md']").unwrap();
        for (file, is_ignored) in [
            ("docs/a/b.png", true),
            ("api/README.md", true),
            ("api/docs/a.py", false),
            ("docs", false),
            ("api/keep.md", false),
            ("public-spec/disagreements.md", false),
        ] {
            assert_eq!(build.ignores(file.as_ref()), is_ignored, "{file}");
        }
    }

    #[test]
    fn images_name_one_registry() {
        assert!(parse("images: [ghcr.io/a/b:1, ghcr.io/c]").is_ok());
        assert_eq!(parse("images:\n- ghcr.io/a\n- quay.io/b").unwrap_err().line(), Some(4));
        assert!(parse("images: [acme/base]").unwrap_err().remedy.contains("REGISTRY"));
    }
}
