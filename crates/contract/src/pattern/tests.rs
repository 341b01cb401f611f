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
    let items: Vec<String> = (0..12).map(|label| Symbol::made("a", true, label, 1)).collect();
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
