//! These tests check which mutants of a small model survive, and that the examples' mutants parse.

use itertools::Itertools;

use super::*;
use crate::model::testing;

const MODEL: &str = r#"
LIMIT = 5
def start():
    return record(n = 0)
def get(s):
    return expect("A", 200, s.n)
def put(s, n):
    if (n) > LIMIT:
        return expect("A", 409)
    s.n = n
    return expect("A", 204)
def unused(seen):
    return None if 1 < 2 else "never"
operation(get)
operation(put, n = DOMAIN)
invariant("A", "a rule", unused)
"#;

fn survivors(model: &str) -> Vec<String> {
    let (contract, model) = testing::load(model).unwrap();
    let verifier = Verifier::of(contract, model);
    let report = run(&verifier, &Plan::new(&verifier, &verifier.feedback).unwrap()).unwrap();
    assert_eq!((report.total, report.crashed), (14, 0));
    report
        .survivors
        .iter()
        .map(|it| format!("{}: {} {:?}", it.line, it.change, it.equivalent))
        .collect()
}

#[test]
fn a_domain_with_the_boundary_kills_every_mutant() {
    assert_eq!(survivors(&MODEL.replace("DOMAIN", "integers(1, 9)")), [""; 0]);
}

#[test]
fn a_domain_without_it_leaves_survivors_and_a_mark_explains_only_its_own() {
    let model = MODEL
        .replace("DOMAIN", "[1, 9]")
        .replace("LIMIT = 5", "LIMIT = 5  # equivalent(5 to 6): a reason");
    assert_eq!(
        survivors(&model),
        ["2: 5 to 6 Some(\"a reason\")", "2: 5 to 4 None", "8: > to >= None"]
    );
}

#[test]
fn every_mutant_of_the_examples_parses() {
    for name in ["seatrace", "directory"] {
        let files = crate::verifier::example(name).model.files;
        let edits = edits::all(&files).unwrap();
        let broken = edits.iter().filter(|(file, edit)| {
            let mut text = file.source.text.to_string();
            text.replace_range(edit.span.clone(), &edit.text);
            crate::model::syntax::parse(&Source::new("mutant", &text)).is_err()
        });
        assert_eq!(broken.map(|(_, edit)| (edit.line, &edit.change)).collect_vec(), []);
        assert!(edits.len() > 50);
    }
}

#[test]
fn a_mutant_whose_answers_the_model_allows_survives() {
    let drops_survive = |shown: &str| {
        let model = format!(
            "def start():\n    return record(on = False)\ndef get(s):\n    return expect('A', 200, {shown})\n\
             def put(s, n):\n    s.on = True\n    return expect('A', 204)\noperation(get)\noperation(put, n = [1])\n"
        );
        let (contract, model) = testing::load(&model).unwrap();
        let verifier = Verifier::of(contract, model);
        let report = run(&verifier, &Plan::new(&verifier, &verifier.feedback).unwrap()).unwrap();
        report.survivors.iter().any(|it| it.change == "drop")
    };
    assert_eq!(
        ["s.on", "one_of(s.on, False)", "choose(s.on, False)"].map(drops_survive),
        [false, true, true]
    );
}
