//! These tests match patterns against values, and check how ids are bound and misses explained.

use serde_json::json;

use super::*;

fn ways(pattern: Value, value: Value) -> usize {
    fits(&pattern, &value, &Ids::default()).unwrap().len()
}

#[test]
fn an_object_asks_for_its_listed_fields_only() {
    assert_eq!(ways(json!({"a": 1}), json!({"b": 2, "a": 1.0})), 1);
    assert_eq!(ways(json!({"a": null}), json!({})), 0);
    assert_eq!(ways(json!({"a": 1}), json!({"a": "1"})), 0);
}

#[test]
fn large_integers_are_compared_exactly() {
    assert_eq!(ways(json!(9_007_199_254_740_993_i64), json!(9_007_199_254_740_992_i64)), 0);
}

#[test]
fn an_id_is_learnt_once_and_differs_from_others_of_its_kind() {
    assert_eq!(ways(json!(["<a:1>", "<a:1>"]), json!(["x", "x"])), 1);
    assert_eq!(ways(json!(["<a:1>", "<a:1>"]), json!(["x", "y"])), 0);
    assert_eq!(ways(json!(["<a:1>", "<a:2>"]), json!(["x", "x"])), 0);
    assert_eq!(ways(json!(["<a:1>", "<b:2>"]), json!(["x", "x"])), 1);
    assert_eq!(ways(json!("<a:1>"), json!(null)), 0);
}

#[test]
fn an_unordered_list_is_paired_as_a_whole() {
    let loose_first = json!({UNORDERED: [{ANY: "integer"}, 1]});
    assert_eq!(ways(loose_first.clone(), json!([1, 2])), 1);
    assert_eq!(ways(loose_first, json!([2, 2])), 0);
    assert_eq!(ways(json!({UNORDERED: [1, 1]}), json!([1])), 0);
}

#[test]
fn ids_that_could_go_either_way_are_kept_both_ways() {
    assert_eq!(ways(json!({UNORDERED: ["<a:1>", "<a:2>"]}), json!(["x", "y"])), 2);
}

#[test]
fn a_hopeless_pairing_gives_up_rather_than_failing() {
    let items: Vec<String> = (0..12).map(|label| format!("<a:{label}>")).collect();
    let values: Vec<u32> = (0..12).collect();
    assert_eq!(fits(&json!({UNORDERED: items}), &json!(values), &Ids::default()), Err(OverBudget));
}

#[test]
fn an_ascending_list_must_rise_strictly() {
    let pattern = json!({ASCENDING: [{}, {}], "by": "n"});
    assert_eq!(ways(pattern.clone(), json!([{"n": 9}, {"n": 10}])), 1);
    assert_eq!(ways(pattern, json!([{"n": 9}, {"n": 9}])), 0);
}

#[test]
fn a_difference_points_at_the_smallest_wrong_part() {
    let pattern = json!({"seats": [{"status": "free"}, {"status": "held"}]});
    let value = json!({"seats": [{"status": "free"}, {"status": "sold"}]});
    let found = difference(&pattern, &value, &Ids::default());
    assert_eq!(
        [found.at, found.expected, found.observed],
        ["/seats/1/status", "\"held\"", "\"sold\""]
    );
}

#[test]
fn a_condition_demands_more_than_its_pattern() {
    let slug = json!({MATCHES: {ANY: "string"}, "regex": "[a-z]+|7"});
    let share = json!({BETWEEN: {ANY: "number"}, "low": 0.5, "high": null});
    let user = json!({EXACTLY: {"id": "<a:1>"}});
    for (pattern, fits, misses) in [
        (slug, json!(["abc", "7"]), json!(["abc7", "", "a\n", 7])),
        (share, json!([0.5, 9]), json!([0.49, "1", null])),
        (user, json!([{"id": 1}]), json!([{"id": 1, "password": "x"}, {}])),
    ] {
        fits.as_array()
            .unwrap()
            .iter()
            .for_each(|it| assert_eq!(ways(pattern.clone(), it.clone()), 1, "{it}"));
        misses
            .as_array()
            .unwrap()
            .iter()
            .for_each(|it| assert_eq!(ways(pattern.clone(), it.clone()), 0, "{it}"));
    }
}

#[test]
fn an_order_has_several_keys_and_leaves_ties_open() {
    let rows = |rows: [(&str, &str); 3]| {
        let rows =
            rows.map(|(at, name)| json!({"at": format!("2030-01-02T03:04:{at}Z"), "name": name}));
        ways(json!({ORDERED: {UNORDERED: [{}, {}, {}]}, "by": ["-at", "name"]}), json!(rows))
    };
    assert_eq!(rows([("05.1", "z"), ("05", "a"), ("05", "b")]), 1);
    assert_eq!(rows([("05", "a"), ("05", "a"), ("04", "a")]), 1);
    assert_eq!(rows([("05", "a"), ("05.1", "z"), ("04", "b")]), 0);
    assert_eq!(rows([("06", "z"), ("05", "b"), ("05", "a")]), 0);
}

#[test]
fn a_list_may_have_to_hold_some_items_or_to_be_made_of_some() {
    let some = |value| ways(json!({SOME_OF: [1, 2, {"id": "<a:1>"}], "count": 2}), value);
    assert_eq!(
        [json!([2, 1]), json!([{"id": 5}, 1]), json!([1, 1]), json!([1]), json!([1, 3])].map(some),
        [1, 1, 0, 0, 0]
    );
    let containing = |value| ways(json!({CONTAINING: [1, 1]}), value);
    assert_eq!([json!([1, 9, 1]), json!([1, 9]), json!(1)].map(containing), [1, 0, 0]);
}

#[test]
fn the_latest_token_counts() {
    let token = Symbol::parse("<user:1>").unwrap().token();
    let ids = fits(
        &json!(["<user:1>", "<@user:1>", "<@user:1>"]),
        &json!(["a", "a", "b"]),
        &Ids::default(),
    )
    .unwrap();
    assert_eq!(ids[0].value(&token), Some(&Id::Json("b".into())));
    assert_eq!(ways(json!("<@user:1>"), json!("")), 0);
}

#[test]
fn the_part_that_is_wrong_names_its_claim() {
    let part = |claim, pattern| json!({SERVES: pattern, "claim": claim});
    let body = json!({"id": 1, "sum": part("SUM", json!(5)), "rows": part("ROWS", json!([part("CENTS", json!(2))]))});
    let answer = Answer::new([200], Some(body));
    let blamed = |body| {
        let response = Response::of_json(200, body);
        answer.wrong_part(|it| !it.fits(&response, &Ids::default()).unwrap().is_empty())
    };
    assert_eq!(blamed(json!({"id": 1, "sum": 6, "rows": [2]})), Some("SUM"));
    assert_eq!(blamed(json!({"id": 1, "sum": 5, "rows": [3]})), Some("CENTS"));
    assert_eq!(blamed(json!({"id": 1, "sum": 5, "rows": []})), Some("ROWS"));
    assert_eq!(blamed(json!({"id": 2, "sum": 6, "rows": [2]})), None);
}
