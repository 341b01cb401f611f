//! These tests load small models, play calls on them, and check the errors that bad ones give.

use blindgate_contract::call::Caller;
use itertools::Itertools;
use serde_json::json;

use super::*;

const START: &str = "def start():\n    return record(n = 0, items = [], more = [])\n";

fn put(n: i64) -> Call {
    Call {
        label: 7,
        arguments: [("n".to_owned(), json!(n).into())].into_iter().collect(),
        ..Call::new(&"put".into(), Caller::Nobody)
    }
}

/// A model whose `put` has this body, from line 4 on.
fn with_put(body: &str) -> Result<Model, BadInput> {
    let body = body.lines().map(|line| format!("    {line}\n")).join("");
    testing::load(&format!("{START}def put(s, n):\n{body}operation(put, n = [1])\n"))
        .map(|(_, model)| model)
}

fn fault_of(body: &str) -> String {
    with_put(body).and_then(|model| model.effect(&model.start, &put(1))).unwrap_err().to_string()
}

#[test]
fn a_call_leaves_the_state_that_it_was_given_alone() {
    let model =
        with_put("s.n += n\nreturn expect('A', 200, {'n': s.n, 'ids': [fresh('a'), fresh('a')]})")
            .unwrap();
    let effects = model.effects(&model.start, &[&put(2), &put(3)]).unwrap();
    assert_eq!(effects[1][0].answer.body, Some(json!({"n": 3, "ids": ["<a:7>", "<a:7.2>"]})));
    let again = model.effect(&effects[0][0].state, &put(3)).unwrap();
    assert_eq!(again.answer.body.unwrap()["n"], 5);
}

#[test]
fn every_combination_of_choices_is_an_outcome() {
    let model = with_put("s.n = choose(1, 2)\nif s.n == 2:\n    s.n += choose(10, 20)\nreturn expect('A', one_of(200, 201), s.n)").unwrap();
    let effects = model.effects(&model.start, &[&put(1)]).unwrap().concat();
    assert_eq!(
        effects.iter().map(|e| e.answer.to_string()).collect_vec(),
        ["200 or 201 1", "200 or 201 12", "200 or 201 22"]
    );
}

#[test]
fn watching_comparisons_changes_no_result() {
    let body = r#"return expect("A", 200, [
    (n + 1) * 2 < 5, (n == 1) != (n == 2), (n, 2) in [(1, 2)], not n in[1], n not in (1, 2),
    (n  # a comment with ( and <
        >= 1), "(" == "(", 1 if(n)<=(0)else 2,
])"#;
    let model = with_put(body).unwrap();
    let answer = model.effect(&model.start, &put(1)).unwrap().answer;
    assert_eq!(answer.body, Some(json!([true, true, true, false, false, true, true, 2])));
}

#[test]
fn a_comparison_reports_how_near_its_sides_were() {
    let model = with_put("return expect('A', 200, n < 10)").unwrap();
    let gap =
        |n| model.visit(&model.start, |session| session.watch(&put(n))).unwrap().marks[0].outcome;
    assert_eq!([0, 9, 10, 11, 99].map(gap), [-2, -1, 0, 1, 2].map(Outcome::Gap));
}

#[test]
fn integers_are_the_bounds_and_the_models_numbers_with_their_neighbours() {
    let source = format!(
        "{START}def put(s, n):\n    return expect('A', 200, n < 40)\noperation(put, n = integers(5, 90))"
    );
    let (_, model) = testing::load(&source).unwrap();
    assert_eq!(
        json!(model.operations["put"].arguments[0].1.values),
        json!([5, 6, 39, 40, 41, 89, 90])
    );
}

#[test]
fn each_fault_of_a_model_is_named_at_its_line() {
    let cases = [
        ("pass\nreturn expect('B', 200)", "model.star:5: claims.yaml has no claim `B`"),
        ("claim = 'A'\nreturn expect(claim, 200)", "model.star:5: `expect` takes a claim first"),
        ("return expect('A', 99)", "model.star:4: a status is a number from 100 to 599"),
        ("s.m = 1", "model.star:4: record(n, items, more) has no field `m`"),
        ("s.n = 1", "model.star:5: put(n=1) returned None"),
        (
            "s.more = s.items\ns.more.append(1)\nreturn expect('A', 200)",
            "model.star:6: the state holds one list in two places",
        ),
        ("for i in range(1 << 30):\n    pass", "the model was stopped"),
        ("return put(s, n)", "call stack overflow"),
        ("while True:\n    pass", "model.star:4:"),
    ];
    for (body, message) in cases {
        let fault = fault_of(body);
        assert!(fault.contains(message), "{body}\ngave: {fault}");
    }
}

#[test]
fn a_declaration_must_agree_with_the_contract() {
    let fault = |rest: &str| testing::load(&format!("{START}{rest}")).err().unwrap();
    let put = "def put(s, n):\n    return expect('A', 200)\n";
    assert!(
        fault("def putt(s):\n    pass\noperation(putt)").problem.contains("did you mean `put`?")
    );
    assert_eq!(fault("def put(s):\n    pass\noperation(put)").problem, "`put` needs `n`");
    assert_eq!(
        fault(&format!("{put}operation(put, n = ['x'])")).problem,
        "openapi.yaml does not allow \"x\" for `n`"
    );
    assert_eq!(
        fault(&format!("{put}operation(put, n = [1])\nscenario('s', [step(put)])")).problem,
        "in \"s\": step 1 lacks `n`"
    );
}

#[test]
fn a_read_may_not_change_the_state() {
    let (_, model) = testing::load(&format!(
        "{START}def get(s):\n    s.n += 1\n    return expect('A', 200)\noperation(get)"
    ))
    .unwrap();
    let fault = model.effect(&model.start, &Call::new(&"get".into(), Caller::Nobody)).unwrap_err();
    assert_eq!(fault.problem, "`get` is a read, but changed the state");
}

#[test]
fn fuzz_causes_no_panic() {
    let good = format!(
        "{START}def put(s, n):\n    if (n) >= 1 and n not in [2]: # é\n        s.n += n\n    \
         return expect('A', 200, {{'n': s.n}})\noperation(put, n = integers(0, 3))\n"
    );
    blindgate_testkit::fuzz::survives(&good, |text| {
        testing::load(text).and_then(|(_, model)| model.effect(&model.start, &put(1))).is_ok()
    });
}

#[test]
fn the_library_does_what_its_table_says() {
    let value = |expression: &str| {
        let source = format!(
            "load('blindgate', 'merge_patch', 'owned', 'page', 'patch', 'pick', 'recall', 'remember', 'sort_by', 'sum', 'where')\n\
             {START}def put(s, n):\n    rows = [record(a = 1, b = 'x'), record(a = 2, b = 'x'), record(a = 3, b = None)]\n    \
             keys = {{}}\n    remember(keys, 'k', [1], 'first')\n    patch(rows[0], a = None, b = 'y')\n    \
             return expect('A', 200, [{expression}])\noperation(put)"
        );
        let (_, model) = testing::load(&source).unwrap();
        model.effect(&model.start, &put(1)).unwrap().answer.body.unwrap()[0].take()
    };
    for (expression, wanted) in [
        ("sum(rows, 'a')", json!(6)),
        ("[it.a for it in sort_by(rows[:2] + rows[:1], '-b', 'a')]", json!([1, 1, 2])),
        ("[it.a for it in where(rows, a = None, b = null())]", json!([3])),
        ("page([1, 2, 3], 2, 5)", json!([3])),
        ("pick(rows[0], 'a', 'b')", json!({"a": 1, "b": "y"})),
        (
            "merge_patch({'a': {'b': 1, 'c': 2}}, {'a': {'b': None}, 'd': 3})",
            json!({"a": {"c": 2}, "d": 3}),
        ),
        (
            "[recall(keys, 'k', [2]), recall(keys, 'j', [1])]",
            json!([{"same": false, "answer": "first"}, null]),
        ),
        (
            "[owned({1: rows[1]}, 1, who, by = 'b') != None for who in ['x', 'y']]",
            json!([true, false]),
        ),
    ] {
        assert_eq!(value(expression), wanted, "{expression}");
    }
}

#[test]
fn each_matcher_takes_what_it_says_and_no_more() {
    for (pattern, right, wrong) in [
        ("matches('[a-c]+')", json!("abc"), json!("abcd")),
        ("between(1, None)", json!(1), json!(0.5)),
        ("about(0.7, 0.1)", json!(0.8), json!(0.81)),
        ("exactly({'a': 1})", json!({"a": 1}), json!({"a": 1, "b": 2})),
        ("containing([1, 1])", json!([1, 2, 1]), json!([1, 2])),
        ("some_of([1, 2, 3], 2)", json!([3, 1]), json!([3, 3])),
        (
            "ordered([{}, {}, {}], by = ['-a', 'b'])",
            json!([{"a": 2, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "b": 0}]),
            json!([{"a": 2, "b": 2}, {"a": 2, "b": 1}, {"a": 1, "b": 0}]),
        ),
    ] {
        let model = with_put(&format!("return expect('A', 200, {pattern})")).unwrap();
        let answer = model.effect(&model.start, &put(1)).unwrap().answer;
        let fits = |body| {
            !answer
                .fits(&blindgate_contract::Response::of_json(200, body), &Default::default())
                .unwrap()
                .is_empty()
        };
        assert_eq!([right, wrong].map(fits), [true, false], "{pattern}");
    }
}
