//! This module qualifies a commit of the verifier, and records in the ledger that it may judge.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_contract::evidence::{ENGINE, Verdict};
use blindgate_driver::host;
use blindgate_engine::qualify::{self, Part, Settings};
use blindgate_feedback::output::say;
use blindgate_feedback::progress::Reporter;
use blindgate_github::markdown;
use blindgate_github::runner::inert;
use blindgate_ledger::manifest::Frozen;
use blindgate_ledger::policy::{Event, QualifiedVerifier};
use blindgate_oracle::verifier::Verifier;

use super::Job;
use super::inputs::Mode;
use super::verifier_repository::{ALL_FOLDERS, VerifierRepository};
use crate::matrix;

pub async fn run(job: &Job<'_>) -> Result<Verdict, Failure> {
    let Job { runner, inputs, launcher, out } = job;
    let is_own = inputs.verifier.eq_ignore_ascii_case(&runner.repository);
    if !is_own || runner.pull_number.is_some() || runner.public {
        return Err(Failure::Refused(
            "a qualification shows hidden files, so it runs only in the verifier's own repository, \
             which must not be public, and never for a pull request"
                .to_owned(),
        ));
    }
    let repository = VerifierRepository::of(job).await?;
    let mut ledger = repository.ledger().await?;
    let folder = repository.fetch(&runner.sha, ALL_FOLDERS).await?;
    let root = folder.path();
    let frozen = Frozen::current(root)?.ok_or_else(|| Frozen::missing("DIR".as_ref()))?;
    frozen.check(root)?;
    let known = ledger.history.last_qualified(ENGINE, &launcher.to_string());
    if let Some(later) =
        known.map(|it| it.manifest_number).filter(|it| *it > frozen.manifest.number)
    {
        return Err(Failure::Refused(format!(
            "the later manifest {later} has qualified, and goes on judging. To undo an amendment, restore \
             preregistration/ and amend again with `blindgate freeze --reason ...`"
        )));
    }
    let tell = |text: &str, is_good: bool| {
        say(&inert(text));
        runner.summary(&markdown::block(text))?;
        Ok(if is_good { Verdict::Pass } else { Verdict::Fail })
    };
    let action = runner.variable("ACTION_REF").map(str::to_owned);
    if known.is_some_and(|it| {
        (&*it.engine, &it.manifest, &it.action) == (ENGINE, &frozen.digest, &action)
    }) {
        return tell(&format!("This manifest is qualified for blindgate {ENGINE} already."), true);
    }
    let (verifier, reporter) = (Arc::new(Verifier::load(root)?), Reporter::new());
    let digest = frozen.manifest.digests.bundle.clone();
    let settings = Settings {
        host: &host::system(),
        launcher: *launcher,
        jobs: inputs.jobs,
        progress: &|it| reporter.show(it),
    };
    let record = match inputs.mode {
        Mode::Shard(shard) => {
            let part = qualify::play(&verifier, digest, settings, shard).await?;
            files::save_json(&out.join(shard.file_name()), &part).map_err(Failure::Broke)?;
            return tell(&matrix::shard(&part), part.record.reasons.is_empty());
        }
        Mode::Merge => {
            // action.yml downloads the shards to `shards/`, beside the output folder.
            let parts = latest_attempts(&out.with_file_name("shards"))?;
            qualify::merge(&verifier, &digest, *launcher, parts)?
        }
        _ => qualify::run(&verifier, digest, settings).await?,
    };
    let json = files::json(&record).map_err(Failure::Broke)?;
    files::save(&out.join("qualification.json"), &json).map_err(Failure::Broke)?;
    if record.qualified {
        let pair = QualifiedVerifier {
            commit: runner.sha.clone(),
            engine: ENGINE.to_owned(),
            action,
            launcher: launcher.to_string(),
            manifest: frozen.digest.clone(),
            manifest_number: frozen.manifest.number,
            qualification: Digest::of(&json),
            pending: frozen.manifest.pending.then(|| frozen.spec()),
        };
        ledger.record(&[json.into_bytes()], Event::Qualified(pair)).await?;
    }
    tell(&matrix::qualification(&record), record.qualified)
}

/// Reads the shards, keeping only the latest attempt of each. A job that is run again leaves its
/// earlier artifact, whose name differs only in the attempt's number at the end. That one is
/// outdated, and must not count as a duplicate.
fn latest_attempts(folder: &Path) -> Result<Vec<(PathBuf, Part)>, Failure> {
    let mut parts = Part::read_all(&[folder.to_owned()])?;
    let artifact = |file: &Path| {
        let (name, attempt) = file.parent()?.file_name()?.to_str()?.rsplit_once('-')?;
        Some((name.to_owned(), attempt.parse::<u32>().ok()?))
    };
    let all: Vec<_> = parts.iter().filter_map(|(file, _)| artifact(file)).collect();
    parts.retain(|(file, _)| {
        artifact(file).is_none_or(|it| !all.iter().any(|other| other.0 == it.0 && other.1 > it.1))
    });
    Ok(parts)
}
