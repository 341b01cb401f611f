//! These tests compare two plays of one creation and one read, and give the read's answers by hand.

use blindgate_base::source::Source;
use blindgate_contract::Contract;
use blindgate_contract::call::{Caller, Demand, RequestEdit};

use super::*;
use crate::infer::Links;

fn contract() -> Contract {
    let [claims, deployment, api] = [
        "{format: 1, claims: [{id: ALL, severity: major, promise: It is as it was., checks: [boot, equivalence]}]}",
        "{format: 1, services: {app: {port: 80}}, reset: {relaunch: true}, compare: reference}",
        "{openapi: 3.1.0, paths: {/orders: {post: {operationId: create}}, /report: {get: {operationId: report}}}}",
    ]
    .map(|it| Source::new("test", it));
    Contract::parse(&claims, &deployment, &api).unwrap()
}

/// A play in which the app gave the new order this `id`, and then answered with `report`.
fn play(id: Value, report: Value) -> Answers {
    let contract = contract();
    let links = Links::of(&contract);
    let mut history = History::new(&contract, &links, &Default::default());
    for (label, name, body) in [(1, "create", json!({"id": id})), (2, "report", report)] {
        let call =
            Call::new(&name.into(), Caller::Nobody).altered(RequestEdit::Nothing, Demand::Lawful);
        history.observe(&call.labelled(label), Some(&Response::of_json(200, body)));
    }
    history.answers()
}

fn place(reference: &Answers, candidate: &Answers, varying: &Varying) -> Option<String> {
    let outcome = reference.compare(candidate, (&contract().deployment, varying), |_| false);
    outcome.difference.map(|it| it.pattern)
}

#[test]
fn ids_may_differ_wherever_they_name_the_same_thing() {
    let report = |id: u32, total: u32| json!({"order_id": id, "link": format!("/orders/{id}"), "sums": {id.to_string(): 5}, "total": total});
    let reference = play(json!(1), report(1, 1));
    let against = |report| place(&reference, &play(json!(2), report), &Varying::new());
    assert_eq!(against(report(2, 1)), None);
    assert_eq!(against(report(2, 2)).unwrap(), "/body/total");
    for (field, wrong, pattern) in [
        ("order_id", json!(3), "/body/order_id"),
        ("order_id", json!("2"), "/body/order_id"),
        ("link", json!("/orders/3"), "/body/link"),
        ("sums", json!({"2": 6}), "/body/sums/*"),
    ] {
        let mut report = report(2, 1);
        report[field] = wrong;
        assert_eq!(against(report).unwrap(), pattern);
    }
}

#[test]
fn only_what_varies_on_the_reference_is_left_out_and_only_in_that_way() {
    let report = |at: Value, tags: [&str; 2]| play(json!(1), json!({"at": at, "tags": tags}));
    let (reference, mut varying) = (report(json!(1), ["a", "b"]), Varying::new());
    assert_eq!(place(&reference, &report(json!(1), ["b", "a"]), &varying).unwrap(), "/body/tags");

    reference.learn(&report(json!(2), ["b", "a"]), &contract().deployment, &mut varying);
    assert_eq!(place(&reference, &report(json!(3), ["b", "a"]), &varying), None);
    assert_eq!(place(&reference, &report(json!(null), ["a", "b"]), &varying).unwrap(), "/body/at");
    assert_eq!(place(&reference, &report(json!(3), ["c", "a"]), &varying).unwrap(), "/body/tags/*");
}
