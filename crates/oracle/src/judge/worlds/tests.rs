//! The search for an order against brute force, on a register with compare-and-swap and a counter.

use blindgate_contract::call::{Call, Caller};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::json;

use super::*;
use crate::judge::{Predictor, Question};
use crate::model::testing;

const MODEL: &str = r#"
def start():
    return record(n = 0)
def get(s):
    return expect("A", 200, s.n)
def put(s, n):
    s.n = n
    return expect("A", 200, 0)
def add(s, n):
    s.n += n
    return expect("A", 200, 0)
def swap(s, n):
    if s.n != n:
        return expect("A", 409, 0)
    s.n += 1
    return expect("A", 200, 0)
operation(get)
operation(put, n = [0])
operation(add, n = [0])
operation(swap, n = [0])
"#;

/// Short enough for some deadlines to pass within a history. A tick is a second.
const SETTLE: u64 = 10;

#[derive(Clone, Debug)]
struct Op {
    name: &'static str,
    n: i64,
    sent: u64,
    ended: u64,
    /// The status and the body.
    seen: Option<(u16, i64)>,
}

impl Op {
    fn apply(&self, n: i64) -> (i64, (u16, i64)) {
        match self.name {
            "get" => (n, (200, n)),
            "put" => (self.n, (200, 0)),
            "add" => (n + self.n, (200, 0)),
            _ if n == self.n => (n + 1, (200, 0)),
            _ => (n, (409, 0)),
        }
    }
}

/// Groups of overlapping operations, one after another.
fn histories() -> impl Strategy<Value = Vec<Vec<Op>>> {
    let name = prop::sample::select(vec!["get", "get", "put", "add", "swap"]);
    let op = (name, 0..3_i64, 0..3_u64, 0..3_u64, prop::option::weighted(0.75, 0..3_i64));
    prop::collection::vec(prop::collection::vec(op, 1..4), 1..4).prop_map(|groups| {
        let group = |(index, ops): (usize, Vec<_>)| {
            let op =
                |(name, n, delay, length, seen): (&'static str, i64, u64, u64, Option<i64>)| {
                    let sent = index as u64 * 8 + delay;
                    let seen = seen.map(|seen| match name {
                        "get" => (200, seen),
                        "swap" if seen == 0 => (409, 0),
                        _ => (200, 0),
                    });
                    Op { name, n, sent, ended: sent + length, seen }
                };
            ops.into_iter().map(op).collect()
        };
        groups.into_iter().enumerate().map(group).collect()
    })
}

/// Tries every order of every subset that holds all answered operations. The search lets a write
/// land up to the end of a group that began before its deadline, and so does this.
fn brute_force(n: i64, left: &[(usize, &Op)], starts: &[u64], latest_group: usize) -> bool {
    let answered = || left.iter().filter(|(_, op)| op.seen.is_some());
    let Some(horizon) = answered().map(|(_, op)| op.ended).min() else { return true };
    left.iter().enumerate().any(|(at, (group, op))| {
        let (n, answer) = op.apply(n);
        let fits = op.seen.map_or(starts[latest_group] <= op.ended + SETTLE, |seen| seen == answer);
        let rest = [&left[..at], &left[at + 1..]].concat();
        op.sent <= horizon && fits && brute_force(n, &rest, starts, latest_group.max(*group))
    })
}

fn search(worlds: &mut Worlds<Predictor<'_>>, ops: &[Op]) -> Fit {
    let question = |op: &Op| {
        let mut call = Call::new(&op.name.into(), Caller::Nobody);
        call.arguments.set("n", (op.name != "get").then(|| json!(op.n).into()));
        Question::Call(call)
    };
    let response = |op: &Op| {
        op.seen.map(|(status, body)| {
            Response::new(status, Default::default(), body.to_string().as_bytes())
        })
    };
    let (questions, responses) =
        (ops.iter().map(question).collect_vec(), ops.iter().map(response).collect_vec());
    let event = |(at, op): (usize, &Op)| Event {
        question: &questions[at],
        response: responses[at].as_ref(),
        sent: Duration::from_secs(op.sent),
        ended: Duration::from_secs(op.ended),
    };
    worlds.observe(&ops.iter().enumerate().map(event).collect_vec()).unwrap()
}

#[test]
fn the_search_agrees_with_brute_force() {
    let (contract, model) = testing::load(MODEL).unwrap();
    let config = ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    };
    let outcomes = std::cell::RefCell::new([0, 0]);
    let agree = |groups: Vec<Vec<Op>>| {
        let mut worlds =
            Worlds::new(Predictor::new(&contract, &model), Duration::from_secs(SETTLE));
        let found = groups.iter().all(|ops| matches!(search(&mut worlds, ops), Fit::Yes { .. }));
        let all = groups
            .iter()
            .enumerate()
            .flat_map(|(group, ops)| ops.iter().map(move |op| (group, op)));
        let starts =
            groups.iter().map(|ops| ops.iter().map(|op| op.sent).min().unwrap()).collect_vec();
        prop_assert_eq!(found, brute_force(0, &all.collect_vec(), &starts, 0));
        outcomes.borrow_mut()[usize::from(found)] += 1;
        Ok(())
    };
    TestRunner::new(config).run(&histories(), agree).unwrap();
    assert!(outcomes.borrow().iter().all(|count| *count > 500), "{outcomes:?}");
}

fn op(name: &'static str, n: i64, sent: u64, seen: Option<(u16, i64)>) -> Op {
    Op { name, n, sent, ended: sent, seen }
}

#[test]
fn a_write_may_land_until_its_deadline_and_no_later() {
    let (contract, model) = testing::load(MODEL).unwrap();
    for (seen_old_at, allowed) in [(SETTLE, true), (SETTLE + 1, false)] {
        let mut worlds =
            Worlds::new(Predictor::new(&contract, &model), Duration::from_secs(SETTLE));
        search(&mut worlds, &[op("put", 1, 0, None)]);
        search(&mut worlds, &[op("get", 0, seen_old_at, Some((200, 0)))]);
        let fit = search(&mut worlds, &[op("get", 0, 60, Some((200, 1)))]);
        assert_eq!(matches!(fit, Fit::Yes { .. }), allowed);
    }
}

#[test]
fn a_crowd_has_one_winner() {
    let (contract, model) = testing::load(MODEL).unwrap();
    for (winners, allowed) in [(0, false), (1, true), (2, false)] {
        let crowd =
            (0..20).map(|at| op("swap", 0, 0, Some((if at < winners { 200 } else { 409 }, 0))));
        let fit = search(
            &mut Worlds::new(Predictor::new(&contract, &model), Duration::from_secs(SETTLE)),
            &crowd.collect_vec(),
        );
        assert!(
            if allowed { matches!(fit, Fit::Yes { .. }) } else { matches!(fit, Fit::No(_)) },
            "{fit:?}"
        );
    }
}

#[test]
fn a_search_that_is_too_large_decides_nothing() {
    let (contract, model) = testing::load(MODEL).unwrap();
    let many = (0..20).map(|at| op("add", 1 << at, 0, Some((200, 0)))).collect_vec();
    assert!(matches!(
        search(
            &mut Worlds::new(Predictor::new(&contract, &model), Duration::from_secs(SETTLE)),
            &many
        ),
        Fit::OverBudget
    ));
}
