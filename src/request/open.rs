//! This module puts a request in force: it qualifies the tests, freezes the folder, and stores it in the ledger.

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::files;
use blindgate_contract::evidence::RequestMethod;
use blindgate_engine::qualify::Settings;
use blindgate_engine::qualify::request::{Base, Refusal, examine};
use blindgate_ledger::git::Change;
use blindgate_ledger::manifest::{Amendment, Frozen, Listing};
use blindgate_ledger::policy::{Event, OpenedRequest, RequestTerms};
use blindgate_ledger::store::Ledger;
use blindgate_oracle::verifier::{Acceptance, Test, Verifier};

use super::folder::digest_of_tests;
use super::{Folder, Stored, environment};
use crate::freeze::{Authority, write_manifest};

/// What came of the attempt to put a request in force.
pub enum Opening {
    /// This very version was in force, so nothing was run.
    Unchanged,
    Refused(Refusal),
    InForce {
        tests: Vec<Test>,
        qualification: RequestMethod,
        refunded: usize,
    },
}

/// Qualifies the request in `folder` on the base of `change`, unless it is in force as it stands. `reason`
/// says why a request that was frozen before has changed.
pub async fn open(
    settings: Settings<'_>,
    (folder, verifier): (&Folder, &std::path::Path),
    (ledger, change): (&mut Ledger, &Change),
    (reason, authority): (Option<String>, Option<&Authority>),
) -> Result<Opening, Failure> {
    let (mut verifier, name) = (Verifier::load(verifier)?, &folder.name);
    let draft = folder.read(&verifier)?;
    Stored::check_size(&draft.suite.folder)?;
    verifier.add_request(&draft.request, draft.suite.clone(), &[])?;
    let listing = Listing::read(&folder.root)?;
    let (bundle, tests) = (listing.digest(|_| true), digest_of_tests(&listing, &draft.suite));
    let environment = environment(&verifier.contract, settings.launcher);
    let history = &ledger.history;
    match Frozen::latest(&folder.root)? {
        Some(frozen) if frozen.manifest.digests.bundle == bundle => {
            let is_same = |it: &OpenedRequest| {
                (&it.terms.manifest, &it.terms.tests, &it.environment)
                    == (&frozen.digest, &tests, &environment)
            };
            if history.requests.get(name).is_some_and(is_same) {
                return Ok(Opening::Unchanged);
            }
        }
        Some(_) if reason.is_none() => {
            return Err(Failure::Usage(format!(
                "the request {name} has changed since it was frozen; say why with --reason"
            )));
        }
        _ => {}
    }
    let claims = Vec::from_iter(draft.request.ids());
    if let Some((other, id)) = history.request_with_a_claim_of(name, &claims) {
        let line = draft.request.requirement(id).map_or(1, |it| it.line);
        return Err(draft
            .request
            .source
            .error(
                line,
                format!("the request {other} has a requirement {id} too"),
                "rename this one",
            )
            .into());
    }

    let commit = change.base.as_ref().unwrap_or(&change.commit);
    let checkout = change.checkout_of(&change.tree_of(Some(commit)).await?).await?;
    let is_a_test = |entry: &&String| {
        let is_claim =
            history.requests.values().flat_map(|it| &it.claims).any(|id| id.as_ref() == *entry);
        !is_claim && !checkout.app.join(entry).exists()
    };
    let retired_tests: Vec<_> = draft.request.retired.iter().filter(is_a_test).collect();
    let (mut has_the_request, mut retired) = (false, Vec::new());
    for other in history.requests.keys() {
        match change.guard(history, other, commit).await? {
            Some(_) if other == name => has_the_request = true,
            merged => retired.extend(merged.into_iter().flat_map(|it| it.retired.clone())),
        }
    }
    let base = Base {
        folder: &checkout.app,
        has_the_request,
        retired: &retired,
        retired_tests: &retired_tests,
    };
    let (found, qualification) = match examine(settings, &verifier, &draft, base).await? {
        Ok(examined) => examined,
        Err(refusal) => return Ok(Opening::Refused(refusal)),
    };

    let stored = Stored::new(
        &draft.request,
        Acceptance { tests: found.clone(), ..draft.suite },
        qualification,
    )?;
    if Listing::read(&folder.root)?.digest(|_| true) != bundle {
        return Err(Failure::Broke(format!(
            "the request {name} changed while it was being qualified; open it again"
        )));
    }
    files::close_to_others(&folder.root.join("hidden")).map_err(Failure::Broke)?;
    // A request has no seeds of its own.
    let (feedback_bank, final_bank) = (Digest::of(""), Digest::of(""));
    let amendment = Amendment { listing, feedback_bank, final_bank, reason, pending: false };
    let (Frozen { manifest, digest, timestamp }, _) =
        write_manifest(&folder.root, amendment, authority).await?;
    let terms = RequestTerms {
        name: name.clone(),
        manifest: digest,
        manifest_number: manifest.number,
        timestamp,
        page: draft.request.digest(),
        tests,
    };
    let record = files::json(&stored).map_err(Failure::Broke)?.into_bytes();
    let opened = OpenedRequest {
        terms,
        claims,
        retired: draft.request.retired,
        is_merged: has_the_request,
        environment,
        record: Digest::of(&record),
    };
    let refunds =
        |ledger: &Ledger| ledger.history.executions.iter().filter(|it| it.refunded).count();
    let before = refunds(ledger);
    ledger.record(&[record], Event::Request(opened.into())).await?;
    Ok(Opening::InForce { tests: found, qualification, refunded: refunds(ledger) - before })
}
