//! Unit tests load their models against the small contract in this module.

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::Contract;

use super::Model;

const CLAIMS: &str = "
format: 1
claims:
  - {id: BOOT, severity: critical, promise: p, checks: [boot]}
  - {id: A, severity: major, promise: p}
";
const DEPLOYMENT: &str = "
format: 1
services: {app: {port: 80}}
health: /health
reset: {relaunch: true}
";
const API: &str = "
openapi: 3.1.0
x-write: &write
  parameters: [{name: n, in: query, required: true, schema: {type: integer}}]
  responses: {default: {description: anything}}
paths:
  /n:
    get: {operationId: get, responses: {default: {description: anything}}}
    put: {<<: *write, operationId: put}
    post: {<<: *write, operationId: add}
    patch: {<<: *write, operationId: swap}
";

/// Loads `model` against a contract with the claim `A`, the read `get`, and the writes `put`, `add`
/// and `swap`, which take an integer `n`.
pub fn load(model: &str) -> Result<(Contract, Model), BadInput> {
    let [claims, deployment, api] =
        [CLAIMS, DEPLOYMENT, API].map(|text| Source::new("public", text));
    let contract = Contract::parse(&claims, &deployment, &api)?;
    let model = Model::load(&Source::new("model.star", model), &contract)?;
    Ok((contract, model))
}
