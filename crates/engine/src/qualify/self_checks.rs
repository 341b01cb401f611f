//! Breaks the gate on purpose, in the real code, to see that its own failures never pass.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_base::source::Source;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use blindgate_contract::{Contract, Variables};
use blindgate_driver::Remote;
use blindgate_oracle::model::Model;
use blindgate_oracle::plan::Plan;
use blindgate_oracle::verifier::Verifier;
use futures_util::stream::{self, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::candidate::Candidate;
use crate::run::{self, Options, Sabotage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SelfCheck {
    /// None for the control, which must pass: else no verdict would prove nothing.
    pub sabotage: Option<Sabotage>,
    pub verdict: Verdict,
}

/// The control comes first.
pub(super) const ALL: [Option<Sabotage>; 5] = [
    None,
    Some(Sabotage::Skip),
    Some(Sabotage::OracleThrows),
    Some(Sabotage::Crash),
    Some(Sabotage::TimeOut),
];

pub(super) async fn run(
    verifier: &Arc<Verifier>,
    plan: &Arc<Plan>,
    candidate: &Candidate,
    sabotage: Option<Sabotage>,
) -> SelfCheck {
    let time_limit =
        Duration::from_millis(if sabotage == Some(Sabotage::TimeOut) { 300 } else { 600_000 });
    let none = Variables::new();
    let options = Options {
        stage: Stage::Fast,
        time_limit,
        hunt: Some(&[]),
        sabotage,
        ..Options::new(&none)
    };
    let verdict = run::run(verifier, plan, candidate, options).await.evidence.gate.verdict;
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

/// Without a reference app, the same checks run on a server of ours that answers 204 to all.
pub(super) async fn on_a_stub() -> Result<Vec<SelfCheck>, Halt> {
    let [claims, deployment, api, model] =
        [CLAIMS, DEPLOYMENT, API, MODEL].map(|text| Source::new("the stub", text));
    let contract = Contract::parse(&claims, &deployment, &api)?;
    let model = Model::load(&model, &contract)?;
    let verifier = Arc::new(Verifier::of(contract, model));
    let plan = Arc::new(Plan::new(&verifier, &verifier.feedback)?);

    let no_socket = |error| Halt::Machine(format!("cannot listen on loopback: {error}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(no_socket)?;
    let stub = Candidate::Remote(Remote {
        services: vec![listener.local_addr().map_err(no_socket)?],
        database: None,
    });
    let serve = async {
        while let Ok((stream, _)) = listener.accept().await {
            let mut lines = BufReader::new(stream).lines();
            while lines
                .next_line()
                .await
                .is_ok_and(|line| line.is_some_and(|line| !line.is_empty()))
            {}
            _ = lines
                .get_mut()
                .write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
                .await;
        }
    };
    let checks = stream::iter(ALL).then(|sabotage| run(&verifier, &plan, &stub, sabotage));
    tokio::select! {
        checks = checks.collect() => Ok(checks),
        () = serve => Err(Halt::Machine("the stub server stopped".to_owned())),
    }
}
