//! Refuses a commit for which no true verdict could be signed. Nothing is spent on it.

use std::path::{Path, PathBuf};

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_base::text::clip;
use blindgate_driver::launch::Launcher;
use blindgate_ledger::git::{Change, Checkout, Elsewhere};
use blindgate_ledger::manifest::redact;
use blindgate_oracle::verifier::FINAL_BANK;

/// Refuses a tree that points to files outside itself, which the gate would not build.
pub async fn require_whole(
    change: &Change,
    checkout: &Checkout,
    launcher: Launcher,
) -> Result<(), Failure> {
    let mut elsewhere = change.kept_elsewhere(checkout).await?.into_iter();
    let is_in_an_image = |kind| kind == Elsewhere::AbsoluteLink && launcher == Launcher::Compose;
    elsewhere.find(|(_, kind)| !is_in_an_image(*kind)).map_or(Ok(()), |(name, kind)| {
        Err(Failure::Refused(format!(
            "`{}` is {}, whose content the gate does not see. Commit it as plain files. If the app \
             does not need it, the verifier's owner can list it under `ignored` in build.yaml",
            clip(&name, 200),
            kind.noun()
        )))
    })
}

/// Refuses a commit whose repository shows the builder the hidden files of the verifier in `root`.
pub async fn require_no_verifier(change: &Change, root: &Path) -> Result<(), Failure> {
    let hidden = root.join("hidden");
    let is_logic = |file: &PathBuf| {
        let is_model =
            file.extension().is_some_and(|it| it == "star") && !file.starts_with("reference");
        is_model || ["invariants.sql", "tests.yaml"].iter().any(|it| file == Path::new(it))
    };
    let files = files::files(&hidden, false).map_err(redact(root))?;
    let logic = files.into_iter().filter(is_logic).map(|it| hidden.join(it)).collect::<Vec<_>>();
    let seeds = [FINAL_BANK, "hidden/seeds/feedback.txt"].map(|name| root.join(name));
    match change.holds_a_copy(&logic, &seeds).await? {
        false => Ok(()),
        true => Err(Failure::Refused(
            "hidden files of the verifier are committed in the app's repository, where the builder \
             can read them. Take them out. Seeds stay in the history, so the owner must also draw new ones"
                .to_owned(),
        )),
    }
}
