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

/// Bugs that share every branch with the right behaviour, each as a change to the model of expenses.
const INSIDE_A_BRANCH: [(&str, &str); 14] = [
    ("not manages(me, member.role)", "not manages(me, member.role.replace('admin', 'member'))"),
    ("if not manages(me, role)", "if not manages(me, role.replace('admin', 'member'))"),
    ("if me.role != \"owner\"", "if me.role == \"member\""),
    ("it.payer_id == member_id or has_share", "has_share"),
    ("expense.created_by == me.id", "expense.payer_id == me.id"),
    ("sorted(range(len(exact)), key", "sorted(reversed(range(len(exact))), key"),
    ("place(it) < cursor", "it.spent_on < cursor[0]"),
    ("place(it) < cursor", "it.number < cursor[1]"),
    ("if len(rest) > len(items)", "if len(rest) >= (limit or 20)"),
    ("if not until or", "if not until or since or"),
    ("key = (who, group_id, ", "key = (group_id, "),
    ("key = (who, group_id, ", "key = (who, "),
    ("group_id = member.group_id, role", "role"),
    ("for share in shares]\n    return not all", "for share in shares[:1]]\n    return not all"),
];

#[test]
fn the_plan_of_expenses_shows_bugs_inside_a_branch() {
    let verifier = crate::verifier::example("expenses");
    let text = &verifier.model.files.main().text;
    let mut survivors = Vec::new();
    for number in 0..2 {
        let plan = Plan::new(&verifier, &crate::verifier::Bank::numbered(number)).unwrap();
        let baseline = Baseline::of(&verifier, &plan).unwrap();
        for (right, wrong) in INSIDE_A_BRANCH {
            assert!(text.contains(right), "{right}");
            let source = Source::new(MAIN, &text.replace(right, wrong));
            let mutant = crate::model::Model::load(&source, &verifier.contract).unwrap();
            if !matches!(baseline.fate(&mutant, None), Fate::Killed(_)) {
                survivors.push((wrong, number));
            }
        }
    }
    assert_eq!(survivors.into_iter().into_group_map(), [].into());
}
