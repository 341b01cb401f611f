//! Qualifies a commit of the verifier, and records in the ledger that it may judge.

use super::Job;
use super::verifier::{Verifier, WHOLE};
use crate::bundle::{Bundle, Digest};
use crate::evidence::{ENGINE, Verdict};
use crate::failure::Failure;
use crate::github::markdown;
use crate::github::runner::inert;
use crate::manifest::Frozen;
use crate::protocol::{Event, Pair};
use crate::qualify;
use crate::report::{self, Reporter, matrix, say};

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
    let verifier = Verifier::of(job).await?;
    let mut ledger = verifier.ledger().await?;
    let folder = verifier.fetch(&runner.sha, WHOLE).await?;
    let root = folder.path();
    let frozen = Frozen::current(root)?.ok_or_else(|| Frozen::missing("DIR".as_ref()))?;
    frozen.check(root)?;
    let known = ledger.history.pair(ENGINE, &launcher.to_string());
    if let Some(later) =
        known.map(|it| it.manifest_number).filter(|it| *it > frozen.manifest.number)
    {
        return Err(Failure::Refused(format!(
            "manifest {later} has qualified, and goes on judging. To undo an amendment, restore \
             preregistration/ and amend again with `blindgate freeze --reason ...`"
        )));
    }
    let (text, verdict) =
        if known.is_some_and(|it| it.engine == ENGINE && it.manifest == frozen.digest) {
            (format!("This manifest is qualified for blindgate {ENGINE} already."), Verdict::Pass)
        } else {
            let (bundle, reporter) = (Bundle::load(root)?, Reporter::new());
            let digest = frozen.manifest.digests.bundle.clone();
            let record = qualify::run(&bundle, digest, *launcher, &|it| reporter.show(it)).await?;
            let json = report::json(&record).map_err(Failure::Broke)?;
            report::save(&out.join("qualification.json"), &json).map_err(Failure::Broke)?;
            if record.qualified {
                let pair = Pair {
                    commit: runner.sha.clone(),
                    engine: ENGINE.to_owned(),
                    image: runner.input("image"),
                    launcher: launcher.to_string(),
                    manifest: frozen.digest.clone(),
                    manifest_number: frozen.manifest.number,
                    qualification: Digest::of(&json),
                };
                ledger.record(&[json.into_bytes()], Event::Qualified(pair)).await?;
            }
            (
                matrix::qualification(&record),
                if record.qualified { Verdict::Pass } else { Verdict::Fail },
            )
        };
    say(&inert(&text));
    runner.summary(&markdown::block(&text))?;
    Ok(verdict)
}
