//! This module signs a verdict, as an in-toto statement over the evidence and the history that led
//! to it.

use std::io::Write;
use std::path::Path;

use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_contract::evidence::Evidence;
use blindgate_feedback::out_folder::{self, ATTESTATION, PUBLIC_KEY};
use blindgate_ledger::statement;
use blindgate_ledger::store::Ledger;
use blindgate_signing::{Key, Signer};

use crate::recorded_run;

/// Writes an execution's evidence to `out`, signed by the first of `signers` that can.
pub async fn publish(
    ledger: &Ledger,
    execution: usize,
    signers: &[Signer],
    out: &Path,
) -> Result<Evidence, Failure> {
    let (evidence, bytes) = recorded_run::evidence(ledger, execution).await?;
    out_folder::save_evidence(out, &evidence, &bytes).map_err(Failure::Broke)?;
    let statement = statement::of(&ledger.history, execution, &evidence).map_err(Failure::Broke)?;
    let mut why = String::new();
    for signer in signers {
        match signer.sign(&statement).await {
            Ok(bundle) => {
                if let Signer::Key(key) = signer {
                    files::save(&out.join(PUBLIC_KEY), key.public_pem()).map_err(Failure::Broke)?;
                }
                files::save(&out.join(ATTESTATION), bundle).map_err(Failure::Broke)?;
                return Ok(evidence);
            }
            Err(error) => why = error,
        }
    }
    Err(Failure::Broke(format!(
        "execution {execution} is recorded, but could not be signed: {why}. Running again signs it \
         and spends nothing"
    )))
}

/// The default signing key, which is kept in the verifier's state and made on first use.
pub fn own_key(state: &Path) -> Result<Key, Failure> {
    let folder = state.join("key");
    let path = folder.join("signing-key.pem");
    if !path.exists() {
        let pem = Key::generate().and_then(|key| key.private_pem()).map_err(Failure::Broke)?;
        files::save(&folder.join(".gitignore"), "*\n").map_err(Failure::Broke)?;
        // A temporary file is readable only by its owner. If two runs race to make the key, the
        // first to save wins and both use its key.
        let written = tempfile::NamedTempFile::new_in(&folder).and_then(|mut file| {
            file.write_all(pem.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path).map_err(|error| error.error)
        });
        if !path.exists() {
            written.map_err(Failure::cannot("keep a new signing key"))?;
        }
    }
    key_in(&path, None)
}

pub fn key_in(path: &Path, password: Option<&str>) -> Result<Key, Failure> {
    let bad = |why: String| Failure::Usage(format!("{}: {why}", path.display()));
    let pem =
        std::fs::read_to_string(path).map_err(|error| bad(format!("{error}; check the path")))?;
    Key::parse(&pem, password).map_err(bad)
}
