//! Looks for an optional file under a wrong name or in a wrong folder. Nothing would read it, and the
//! gate would be weaker than its owner thinks.

use std::path::{Path, PathBuf};

use blindgate_base::source::BadInput;

/// The files that a verifier may leave out, each with its folder.
const OPTIONAL: [(&str, &str); 11] = [
    ("public", "build.yaml"),
    ("public", "suites.yaml"),
    ("public", "suites.Dockerfile"),
    ("public", "client.Dockerfile"),
    ("hidden", "model.star"),
    ("hidden", "invariants.sql"),
    ("hidden", "defects.yaml"),
    ("hidden", "known.yaml"),
    ("hidden", "tests.yaml"),
    ("hidden", "review.yaml"),
    ("preregistration", "stopping-rules.yaml"),
];

/// Whether `name` is a slip away from `meant`, as `Known.yml` and `known.yaml.txt` are.
fn is_slip(name: &str, meant: &str) -> bool {
    let (name, meant) = (name.to_lowercase().replace(".yml", ".yaml"), meant.to_lowercase());
    strsim::osa_distance(name.trim_end_matches(".txt").trim(), &meant) <= 2
}

/// Refuses a file that looks like an optional one which the verifier lacks. The files of the API's
/// `description` may have any name.
pub(super) fn refuse(root: &Path, description: &[PathBuf]) -> Result<(), BadInput> {
    for folder in ["", "public", "hidden", "preregistration"] {
        let entries = root.join(folder).read_dir().into_iter().flatten().flatten();
        for path in
            entries.map(|it| it.path()).filter(|it| !it.is_dir() && !description.contains(it))
        {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // The top may hold a repository's own files, and a hidden file in `public/` is a leak.
            let may_have_strayed = |own: &str| match folder {
                "" => own == "preregistration",
                "public" => own != "hidden",
                _ => true,
            };
            let is_meant = |(own, meant): &&(&str, &str)| {
                may_have_strayed(own)
                    && is_slip(&name, meant)
                    && !has_exactly(&root.join(own), meant)
            };
            if let Some((own, meant)) = OPTIONAL.iter().find(is_meant) {
                let remedy = format!(
                    "name it {own}/{meant} if you meant that file; otherwise give it a less similar name"
                );
                return Err(BadInput::file(&path, "is not read under this name", remedy));
            }
        }
    }
    Ok(())
}

/// Some file systems ignore the case of a name. The machine that judges may not.
fn has_exactly(folder: &Path, name: &str) -> bool {
    folder.read_dir().into_iter().flatten().flatten().any(|it| it.file_name() == name)
}

#[cfg(test)]
mod tests {
    use blindgate_testkit::Scratch;

    use crate::verifier::Verifier;

    #[test]
    fn a_file_that_is_a_slip_away_is_refused_by_name_and_others_are_not() {
        let refusal = |file: &str| {
            let scratch = Scratch::fixture("counter");
            scratch.write(&format!("verifier/{file}"), "format: 1");
            Verifier::load(&scratch.path("verifier")).err().map(|it| it.to_string())
        };
        for file in [
            "preregistration/stopping-rules.yml",
            "preregistration/stopping_rules.yaml",
            "hidden/stopping-rules.yaml",
            "stopping-rules.yaml",
            "hidden/invariant.sql",
            "hidden/Review.yml",
            "hidden/known.yaml.txt",
            "public/suite.yaml",
        ] {
            assert!(refusal(file).is_some_and(|it| it.contains(file)), "{file}");
        }
        for file in ["hidden/defects.yaml~", "hidden/tests.md", "public/build.md", "build.yaml"] {
            assert_eq!(refusal(file), None, "{file}");
        }
    }
}
