//! Starts an app as a draft of `deployment.yaml` says, logs its callers in and resets it. Where a guess of
//! the draft does not work, it tries the next.

use std::path::Path;
use std::sync::Arc;

use blindgate_base::failure::{Failure, Halt};
use blindgate_base::files;
use blindgate_contract::call::{Call, Caller, Demand, RequestEdit};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use blindgate_contract::{Contract, Scheme};
use blindgate_driver::host::{self, Host};
use blindgate_driver::launch::{Cache, Launcher};
use blindgate_driver::{Driver, Recipe};
use blindgate_engine::candidate;
use serde_json::json;

use super::Discovery;
use crate::author::scaffold;

/// The words that apps want before a token, where their description says only "a key in this header".
const PREFIXES: [&str; 4] = ["", "Bearer", "Token", "JWT"];
/// How many secured reads are tried with each of them.
const MAX_READS: usize = 5;

/// Tries the draft on the app in `app`, mends it, and notes what came of that. It writes in `scratch`.
pub async fn try_out(
    host: &Arc<dyn Host>,
    launcher: Launcher,
    (app, scratch): (&Path, &Path),
    found: &mut Discovery,
) -> Result<(), Failure> {
    loop {
        for (path, bytes) in scaffold::verifier(Some(&found.description), Some(&found.draft))?.0 {
            files::save(&scratch.join(path), bytes).map_err(Failure::Broke)?;
        }
        let contract = Contract::load(&scratch.join("public"))?;
        let variables = host::variables(&**host, &contract.deployment, &Default::default())
            .map_err(Halt::from)?;
        let build =
            candidate::build(&**host, launcher, &contract, app, Cache::Shared, &variables).await;
        let recipe = Recipe::new(host.clone(), build.map_err(Halt::from)?, variables, Vec::new())
            .waiting_out_429(true);
        let mut driver = match recipe.start(&contract).await {
            Err(Halt::App { what, .. }) if contract.deployment.has_relay() => {
                found
                    .draft
                    .databases
                    .iter_mut()
                    .filter(|it| it["relay"] == true)
                    .for_each(|it| it["relay"] = false.into());
                found.notes.push(format!(
                    "No relay: the app did not start ({what}) behind the proxy that injects database faults; it may insist on TLS"
                ));
                continue;
            }
            started => started?,
        };
        match play(&mut driver, &contract, found).await {
            Err(Halt::Machine(why)) if contract.deployment.is_restored() => {
                found.draft.reset = Some(json!({"relaunch": true}));
                found.notes.push(format!("Reset: a new start after all, since {why}"));
            }
            done => return Ok(done?),
        }
    }
}

async fn play(
    driver: &mut Driver<'_>,
    contract: &Contract,
    found: &mut Discovery,
) -> Result<(), Halt> {
    let deployment = &contract.deployment;
    driver.reset().await?;
    if deployment.is_restored() {
        driver.reset().await?;
        found.notes.push("Tried: the snapshot was taken and restored".to_owned());
    }
    let Some(logins) = &mut found.draft.logins else { return Ok(()) };
    let remedy = "correct `callers` and `login` in deployment.yaml, as docs/apis.md describes";
    if let Some(why) = driver.client.identities.without_token(logins.callers.iter().copied()) {
        found.notes.push(format!("Login: it FAILED, with {why}; {remedy}"));
        return Ok(());
    }
    let is_open = deployment.login.carrier.scheme == Scheme::Header;
    for prefix in PREFIXES.into_iter().take(if is_open { PREFIXES.len() } else { 1 }) {
        let edit = if prefix.is_empty() {
            RequestEdit::Nothing
        } else {
            RequestEdit::Scheme(prefix.to_owned())
        };
        if let Some(read) = lets_in(driver, contract, logins.callers[0], edit).await? {
            logins.keys.extend((!prefix.is_empty()).then(|| ("prefix".to_owned(), prefix.into())));
            let signed_up = if deployment.login.sign_up.is_some() { "signed up, and " } else { "" };
            found
                .notes
                .push(format!("Login: {} {signed_up}was let into {read}", logins.callers[0]));
            return Ok(());
        }
    }
    found.notes.push(format!("Login: no secured read let {} in; {remedy}", logins.callers[0]));
    Ok(())
}

/// A secured read that `who` gets a success from, if there is one.
async fn lets_in<'c>(
    driver: &Driver<'_>,
    contract: &'c Contract,
    who: &str,
    edit: RequestEdit,
) -> Result<Option<&'c str>, Halt> {
    let mut reads: Vec<_> =
        contract.api.operations.iter().filter(|(_, it)| it.is_read && it.needs_login).collect();
    reads.sort_by_key(|(_, it)| (it.inputs.iter().filter(|it| it.required).count(), it.path.len()));
    for (name, operation) in reads.into_iter().take(MAX_READS) {
        let call = Call {
            arguments: operation.rough_sample(),
            ..Call::new(&name.as_str().into(), Caller::Named(who.into()))
        };
        let ask = Ask { call: call.altered(edit.clone(), Demand::Entry), process: 0 };
        if driver
            .client
            .ask(&ask, &Ids::default())
            .await?
            .response()
            .is_some_and(|it| it.status < 300)
        {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
