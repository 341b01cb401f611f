//! This module finds the qualified version of the verifier that applies to a change, and judges the
//! change with it.

use blindgate_base::failure::Failure;
use blindgate_contract::Contract;
use blindgate_contract::evidence::ENGINE;
use blindgate_contract::step::Stage;
use blindgate_driver::host;
use blindgate_feedback::progress::Reporter;
use blindgate_ledger::git::Change;
use blindgate_ledger::manifest::Frozen;
use blindgate_ledger::policy::{Adopted, Event, History, QualifiedVerifier};
use blindgate_ledger::store::Ledger;

use super::Job;
use super::verifier_repository::{ALL_FOLDERS, PUBLIC_FOLDERS, VerifierRepository};
use crate::recorded_run::{Judged, RecordedRun, WholeVerifier};

/// The qualified verifier that judges a change. It holds the manifest and the contract. The hidden
/// files are fetched only after the app's build.
pub struct VerifierInForce<'a> {
    job: &'a Job<'a>,
    repository: &'a VerifierRepository<'a>,
    qualified: QualifiedVerifier,
    pub frozen: Frozen,
    contract: Contract,
}

/// The qualified verifier for `change`: the pending amendment whose contract the change has, or
/// else the current one.
async fn qualified_for(
    history: &History,
    launcher: &str,
    change: &Change,
) -> Result<Option<QualifiedVerifier>, Failure> {
    let mut pending = None;
    if history.has_pending(launcher) {
        pending = history.pending(ENGINE, launcher, &change.spec_at(&change.commit).await?);
    }
    Ok(pending.or(history.current(ENGINE, launcher)).cloned())
}

/// Puts a pending amendment in force, if the default branch has its contract.
async fn adopt(ledger: &mut Ledger, launcher: &str, change: &Change) -> Result<(), Failure> {
    let Some(base) = change.base.as_ref().filter(|_| ledger.history.has_pending(launcher)) else {
        return Ok(());
    };
    let spec = change.spec_at(base).await?;
    let adopted = |it: &QualifiedVerifier| {
        Event::Adopted(Adopted { manifest: it.manifest.clone(), commit: base.clone() })
    };
    ledger
        .append(&[], |history, _| Ok((history.pending(ENGINE, launcher, &spec).map(adopted), ())))
        .await
}

impl<'a> VerifierInForce<'a> {
    /// Finds the verifier in force and fetches its public files. Also narrows `change` to the files
    /// that its contract builds.
    pub async fn open(
        job: &'a Job<'a>,
        repository: &'a VerifierRepository<'a>,
        ledger: &mut Ledger,
        change: &mut Change,
    ) -> Result<Self, Failure> {
        let launcher = job.launcher.to_string();
        adopt(ledger, &launcher, change).await?;
        let qualified = qualified_for(&ledger.history, &launcher, change).await?;
        let qualified = qualified.filter(|it| it.engine == ENGINE).ok_or_else(|| {
            Failure::Stopped(format!(
                "the verifier has not been qualified for blindgate {ENGINE}. Its owner can run the \
                 workflow `blindgate qualify` in its repository, with this version. `blindgate setup` does that first when it upgrades"
            ))
        })?;
        let open = repository.fetch(&qualified.commit, PUBLIC_FOLDERS).await?;
        let frozen =
            Frozen::current(open.path())?.filter(|frozen| frozen.digest == qualified.manifest);
        let frozen = frozen.ok_or_else(|| {
            Failure::Usage(
                "the qualified manifest is not there; check the input `verifier-path`".into(),
            )
        })?;
        let contract = Contract::load(&open.path().join("public"))?;
        change.narrow(&contract.build).await?;
        Ok(Self { job, repository, qualified, frozen, contract })
    }

    /// Refuses a change that lacks the contract in force only because it is behind its base.
    pub async fn require_contract(&self, change: &Change) -> Result<(), Failure> {
        let spec = self.frozen.spec();
        if let Some(base) = &change.base
            && !change.contains_base().await
            && change.spec_at(&change.commit).await? != spec
            && change.spec_at(base).await? == spec
        {
            return Err(Failure::Refused(
                "the contract has changed on the base; update the branch. Nothing was spent".into(),
            ));
        }
        Ok(())
    }

    pub async fn judge(
        &self,
        ledger: &mut Ledger,
        change: &Change,
        stage: Stage,
    ) -> Result<Judged, Failure> {
        let (Self { job, repository, qualified, .. }, reporter) = (self, Reporter::new());
        let recorded_run = RecordedRun {
            host: &host::system(),
            frozen: &self.frozen,
            contract: &self.contract,
            launcher: job.launcher,
            qualification: qualified.qualification.clone(),
            time_limit: blindgate_engine::TIME_LIMIT,
            jobs: job.inputs.jobs,
            review_key: job.inputs.review_key.clone(),
            progress: &|progress| reporter.show(progress),
        };
        let fetch_verifier = async |ledger: &Ledger| {
            let (whole, qualification) = tokio::try_join!(
                repository.fetch(&qualified.commit, ALL_FOLDERS),
                ledger.object(&qualified.qualification)
            )?;
            Ok(WholeVerifier {
                root: whole.path().to_owned(),
                qualification,
                _scratch: Some(whole),
            })
        };
        recorded_run.judge(ledger, change, stage, fetch_verifier).await
    }
}
