//! This module breaks the gate on purpose, in the real code, to check that a failure of the gate
//! itself never ends in a pass.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use blindgate_base::failure::Halt;
use blindgate_base::source::Source;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::history::Reply;
use blindgate_contract::step::Stage;
use blindgate_contract::{Contract, Deployment, Response, Variables};
use blindgate_driver::app::{App, Build, EarlierRaces, Request};
use blindgate_driver::host::Host;
use blindgate_oracle::model::Model;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;
use futures_util::stream::{self, StreamExt};
use serde::{Deserialize, Serialize};

use crate::candidate::Candidate;
use crate::options::{Options, Sabotage, Stop};

/// The verdict of one run in which the gate was broken on purpose.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SelfCheck {
    /// How the gate was broken. `None` is the control run, which must pass: otherwise it would
    /// prove nothing that the sabotaged runs end without a verdict.
    pub sabotage: Option<Sabotage>,
    pub verdict: Verdict,
}

/// Every self-check, with the control run first.
pub(super) const ALL: [Option<Sabotage>; 5] = [
    None,
    Some(Sabotage::Skip),
    Some(Sabotage::OracleThrows),
    Some(Sabotage::Crash),
    Some(Sabotage::TimeOut),
];

pub(super) async fn run(
    host: &Arc<dyn Host>,
    verifier: &Arc<Verifier>,
    plan: &Arc<Plan>,
    candidate: &Candidate,
    sabotage: Option<Sabotage>,
) -> SelfCheck {
    let time_limit =
        Duration::from_millis(if sabotage == Some(Sabotage::TimeOut) { 300 } else { 600_000 });
    let options = Options {
        stage: Stage::Fast,
        time_limit,
        stop: Stop::AfterPlay,
        sabotage,
        reference: Some(candidate),
        ..Options::new(host)
    };
    let verdict = crate::run::run(verifier, plan, candidate, options).await.evidence.gate.verdict;
    SelfCheck { sabotage, verdict }
}

const CLAIMS: &str =
    "{format: 1, claims: [{id: BOOT, severity: critical, promise: it answers, checks: [boot]}]}";
const DEPLOYMENT: &str =
    "{format: 1, services: {stub: {port: 80}}, health: /, reset: {operation: {id: reset}}}";
const API: &str =
    "{openapi: 3.1.0, paths: {/: {get: {operationId: ping}, delete: {operationId: reset}}}}";
const MODEL: &str =
    "def start(): return 0\ndef ping(s): return expect('BOOT', 204)\noperation(ping)\n";

/// Runs the self-checks on [`Stub`], for a verifier that has no reference app.
pub(super) async fn on_a_stub(host: &Arc<dyn Host>) -> Result<Vec<SelfCheck>, Halt> {
    let [claims, deployment, api, model] =
        [CLAIMS, DEPLOYMENT, API, MODEL].map(|text| Source::new("the stub", text));
    let contract = Contract::parse(&claims, &deployment, &api)?;
    let model = Model::load(&model, &contract)?;
    let verifier = Arc::new(Verifier::of(contract, model));
    let plan = Arc::new(Plan::new(&verifier, &verifier.feedback)?);
    let stub = Candidate::Built(Ok(Arc::new(Stub)));
    Ok(stream::iter(ALL)
        .then(|sabotage| run(host, &verifier, &plan, &stub, sabotage))
        .collect()
        .await)
}

/// An app in memory that answers 204 to every request.
struct Stub;

#[async_trait(?Send)]
impl Build for Stub {
    async fn start<'a>(&self, _: &'a Deployment, _: &Variables) -> Result<Box<dyn App + 'a>, Halt> {
        Ok(Box::new(Self))
    }
}

#[async_trait(?Send)]
impl App for Stub {
    async fn send(&self, _: Request) -> (Reply, usize) {
        (Reply::Answer(Response::new(204, Default::default(), &[])), 0)
    }

    async fn line_up(&self, _: &[usize]) {}

    async fn release_racers(&self, _: EarlierRaces) -> bool {
        false
    }
}
