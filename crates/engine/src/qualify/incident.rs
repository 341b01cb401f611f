//! This module tries one patch as a defect, to learn whether the verifier would have caught an
//! incident.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Halt;
use blindgate_contract::Variables;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::progress::Progress;
use blindgate_driver::launch::Cache;
use blindgate_oracle::verifier::Verifier;

use super::{
    BANKS, Qualification, Qualifier, ReferenceCopy, Row, Settings, Shard, failures, plan_and_mutate,
};
use crate::candidate::Candidate;
use crate::pool::Pool;
use crate::run::Outcome;

/// The blocking claims that the reference fails with `patch`, under each bank.
pub async fn try_patch(
    verifier: &Arc<Verifier>,
    digest: Digest,
    settings: Settings<'_>,
    patch: &Path,
) -> Result<Row, Halt> {
    let original = Arc::new(ReferenceCopy::of_reference(verifier).await?);
    let patched = Arc::new(original.patched(patch).await?);
    let plans = plan_and_mutate(settings.host, verifier, false)
        .await?
        .into_iter()
        .map(|(_, plan)| plan)
        .collect();
    let record = Qualification::new(verifier, digest, settings.launcher, Default::default());
    let qualifier =
        Qualifier { verifier, plans, settings, shard: Shard::WHOLE, reference: None, record };
    let play = async |what: &str, copy: &Arc<ReferenceCopy>| {
        (settings.progress)(Progress::Begin(what, None));
        // A patch that breaks the build says nothing of the verifier.
        let candidate: Candidate =
            copy.build(&**settings.host, verifier, settings.launcher, Cache::Private).await?;
        let (mut pool, none) = (Pool::new(settings.host, settings.jobs), Variables::new());
        let keep = |it: Outcome| (it.evidence.gate.verdict, failures(it));
        qualifier.with_each_bank(&mut pool, (copy, &candidate), (&none, None, None), keep).await?;
        pool.finish().await
    };
    let runs = play("the patch", &patched).await?;
    if runs.iter().any(|(verdict, _)| *verdict == Verdict::NoVerdict) {
        return Err(Halt::Machine("with the patch, the reference gets no verdict".to_owned()));
    }
    if runs.iter().any(|(verdict, _)| *verdict == Verdict::Fail)
        && play("the reference", &original).await?.iter().any(|it| it.0 != Verdict::Pass)
    {
        return Err(Halt::Machine(
            "the reference does not pass without the patch either".to_owned(),
        ));
    }
    let mut failed = BTreeMap::new();
    for (bank, (_, mut claims)) in BANKS.into_iter().zip(runs) {
        claims.retain(|claim, _| verifier.contract.claims.severity(claim).blocks());
        failed.insert(bank.to_owned(), claims);
    }
    Ok(Row { id: patch.display().to_string(), names: Vec::new(), failed })
}
