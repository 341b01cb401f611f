//! Writes the sequences in which one tenant sends another's ids.

use std::sync::Arc;

use blindgate_contract::call::{Call, Caller};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use blindgate_contract::{Law, Location};
use itertools::Itertools;

use super::scene::{Calls, Scene};
use super::variants::{leaves, with_leaf};
use crate::infer::links::{self, Source};
use crate::verifier::Verifier;

/// Whether the operation takes an id that another tenant could have made, so that `isolation` must try it.
pub fn takes_a_tenants_id(verifier: &Verifier, name: &str) -> bool {
    let (contract, links) = (&verifier.contract, &verifier.links);
    let is_owned = |kind: &String| {
        let maker = links.providers.get(kind).and_then(|it| it.first());
        maker.is_some_and(|it| {
            let operation = &contract.api.operations[it];
            links::is_creation(operation)
                && operation.needs_login
                && contract.demands(Law::Isolation, it)
        })
    };
    let operation = &contract.api.operations[name];
    let in_path = operation
        .inputs
        .iter()
        .filter(|it| it.location == Location::Path)
        .filter_map(|it| links.slot(name, &it.name));
    operation.needs_login
        && contract.demands(Law::Isolation, name)
        && in_path
            .filter(|it| it.is_sure)
            .any(|it| matches!(&it.sources[0], Source::Kind(kind) if is_owned(kind)))
}

/// Another tenant sends `call` for an account that does not exist, and then for that of the first tenant's caller.
pub(super) fn accounts(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let (verifier, operation) = (scene.verifier, scene.operation(&call.operation));
    let case = |intruder: &String| {
        let (input, source) = verifier.links.account(&call.operation, operation)?;
        let theirs = source.of_caller(verifier.contract.deployment.first_caller()?)?;
        let nobody = theirs
            .as_id()
            .map_or(source.of_caller("nobody"), |it| Some(Term::Id(Symbol::unknown(it.kind()))));
        let calls = [nobody, Some(theirs)].map(|it| Call {
            who: Caller::Named(intruder.as_str().into()),
            arguments: call.arguments.with(&input.own_key, it),
            ..call.clone()
        });
        Some(scene.clone().then(&calls))
    };
    verifier
        .contract
        .deployment
        .tenants
        .values()
        .skip(1)
        .filter_map(|it| case(it.first()?))
        .collect()
}

/// Another tenant sends `call` with the first tenant's ids: with all of them, and with one at a time among its own.
pub(super) fn cases(scene: &Scene<'_>, call: &Call) -> Vec<Calls> {
    let mut scene = scene.clone();
    let (name, links): (&Arc<str>, _) = (&call.operation, &scene.verifier.links);
    let operation = scene.operation(name);
    // A list needs something to leak.
    let makers = links
        .providers
        .get(&links::resource(operation))
        .into_iter()
        .flatten()
        .filter(|_| links::may_be_list(operation));
    for maker in makers.filter(|it| !scene.operation(it).is_read).take(1).collect_vec() {
        scene.known_call(maker).into_iter().for_each(|it| _ = scene.push(it));
    }
    let (reads, theirs) = (scene.observers(call), Term::Object(call.arguments.clone()));
    let field = |path: &[String]| match path {
        [key] => operation.input(key).map(|it| it.name.clone()),
        _ => path.iter().rfind(|it| it.parse::<usize>().is_err()).cloned(),
    };
    let is_sure = |path: &[String]| {
        field(path).and_then(|it| links.slot(name, &it)).is_some_and(|it| it.is_sure)
    };
    let ids = leaves(&theirs)
        .into_iter()
        .filter(|(path, it)| it.as_id().is_some() && is_sure(path))
        .collect_vec();
    let mut all = Vec::new();
    for tenant in 1..scene.verifier.contract.deployment.tenants.len() {
        let mut scene = scene.clone();
        scene.change_to(tenant);
        let Some(own) = scene.known_call(name) else { continue };
        let mixed = ids.iter().flat_map(|(path, id)| with_leaf(&own, path, id));
        let attempts =
            [Call { who: own.who.clone(), ..call.clone() }].into_iter().chain(mixed).unique();
        for attempt in attempts.filter(|it| !ids.is_empty() || it.arguments == own.arguments) {
            let is_theirs = |id: &Symbol| ids.iter().any(|it| it.1.as_id() == Some(id));
            let control =
                attempt.with_symbols(&|it| is_theirs(it).then(|| Symbol::unknown(it.kind())));
            let mut scene = scene.clone();
            scene.push_all(Some(control).filter(|it| *it != attempt).as_slice());
            scene.calls =
                scene.clone().watch(if operation.is_read { &[] } else { &reads }, [attempt]);
            // A refusal shows something only if the same request succeeds with the caller's own ids.
            scene.push(own.clone());
            all.push(scene.calls);
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use blindgate_base::source::Source;
    use blindgate_contract::step::Probe;
    use blindgate_contract::{Contract, Response};

    use crate::infer::History;
    use crate::model::Model;
    use crate::plan::inferred::{Ways, cases};
    use crate::verifier::Verifier;

    const DEPLOYMENT: &str = "{format: 1, services: {app: {port: 80}}, reset: {relaunch: true}, infer: {}, secrets: [KEY], \
        callers: {ann: KEY, bob: KEY}, tenants: {one: [ann], other: [bob]}, \
        login: {scheme: basic, sign_up: {path: /join, arguments: {name: $CALLER, password: $SECRET}}}}";
    const API: &str = "
openapi: 3.1.0
security: [{basic: []}]
components: {securitySchemes: {basic: {type: http, scheme: basic}}}
paths:
  /users/{name}/password: {put: {operationId: set_password, parameters: &name [{name: name, in: path, required: true, schema: {type: string}}]}}
  /users/{name}/follow: {put: {operationId: follow, parameters: *name}}
";

    /// Whether `operation` breaks a law, if it gets these statuses for an unknown account and for another tenant's.
    fn is_broken(operation: &str, [unknown, foreign]: [u16; 2]) -> bool {
        let claims = "{format: 1, claims: [{id: ALL, severity: major, promise: It is private., checks: [boot, laws, isolation]}]}";
        let [claims, deployment, api] = [claims, DEPLOYMENT, API].map(|it| Source::new("test", it));
        let contract = Contract::parse(&claims, &deployment, &api).unwrap();
        let model = Model::none(&contract).unwrap();
        let (verifier, ways) =
            (Verifier::of(contract, model), Ways::from([(operation.into(), Default::default())]));
        cases(&verifier, &ways, &operation.into(), Probe::Isolation).iter().any(|calls| {
            let mut history =
                History::new(&verifier.contract, &verifier.links, &Default::default());
            calls.iter().any(|call| {
                let status = if call.to_string().contains("nobody") { unknown } else { foreign };
                let rulings = history.observe(call, Some(&Response::of_json(status, ().into())));
                rulings.iter().any(|it| it.breach.is_some())
            })
        })
    }

    #[test]
    fn no_caller_changes_the_account_of_another_tenant() {
        assert!(is_broken("set_password", [404, 204]));
        assert!(!is_broken("set_password", [404, 403]));
        // It takes the account from the token, whatever the path says.
        assert!(!is_broken("set_password", [204, 204]));
        assert!(!is_broken("follow", [404, 204]));
    }
}
