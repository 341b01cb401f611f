//! This module embeds the directory example, so that `demo` works wherever blindgate is installed.

use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_base::files;

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../examples/directory/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "hidden/defects.yaml",
    "hidden/model.star",
    "hidden/reference/Dockerfile",
    "hidden/reference/Procfile",
    "hidden/reference/app.py",
    "hidden/reference/compose.yaml",
    "hidden/reference/ruff.toml",
    "hidden/reference/store.py",
    "hidden/seeds/feedback.txt",
    "hidden/seeds/final.txt",
    "public/claims.yaml",
    "public/deployment.yaml",
    "public/disagreements.md",
    "public/openapi.yaml",
];

pub fn write(folder: &Path) -> Result<(), Failure> {
    if let Some((path, _)) =
        FILES.iter().find(|(path, _)| folder.join(path).symlink_metadata().is_ok())
    {
        return Err(Failure::Usage(format!(
            "{} is there already; name a new folder",
            folder.join(path).display()
        )));
    }
    FILES
        .iter()
        .try_for_each(|(path, text)| files::save(&folder.join(path), text))
        .map_err(Failure::Broke)
}

#[cfg(test)]
mod tests {
    use super::*;
    use blindgate_ledger::manifest::verifier_digest;

    #[test]
    fn it_is_the_whole_example_and_overwrites_nothing() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path()).unwrap();
        let digest = |root: &Path| verifier_digest(root).unwrap();
        assert_eq!(
            digest(folder.path()),
            digest(&blindgate_testkit::repository().join("examples/directory"))
        );
        assert!(write(folder.path()).is_err());
    }
}
