//! These tests plan the example verifiers, and check the plans' coverage, order and stability.

use blindgate_contract::call::Demand;
use sha2::{Digest, Sha256};

use super::*;
use crate::verifier::example;

fn texts(plan: &Plan, probe: Probe) -> Vec<String> {
    let text = |sequence: &Sequence| {
        sequence.steps.iter().flat_map(Step::asks).map(|ask| &ask.call).join("; ")
    };
    plan.sequences.iter().filter(|sequence| sequence.probe == probe).map(text).collect()
}

#[test]
fn every_bank_reaches_every_branch_and_empties_an_account_in_ten_steps() {
    let verifier = example("seatrace");
    let funds = verifier
        .model
        .sites
        .iter()
        .position(|site| site.claim.as_ref() == "NO-NEG-BALANCE")
        .unwrap();
    for number in 0..8 {
        let found =
            search::explore(&verifier, &mut Dice::new(&Bank::numbered(number).seed())).unwrap();
        let mut reached = access::guard_sites(&verifier).unwrap();
        reached.extend(found.branches.keys().map(|branch| branch.site));
        assert_eq!(reached.len(), verifier.model.sites.len(), "bank {number}");
        let (_, witness) = found.branches.iter().find(|(branch, _)| branch.site == funds).unwrap();
        assert_eq!(witness.calls.len(), 10, "bank {number}");
    }
}

#[test]
fn a_seed_gives_the_same_sequence_on_every_platform() {
    let verifier = example("directory");
    let plan = Plan::new(&verifier, &Bank::numbered(1)).unwrap();
    let digest = hex::encode(Sha256::digest(texts(&plan, Probe::Swarm).concat()));
    assert_eq!(&digest[..16], "67349bf75c3f707a");
}

#[test]
fn a_bank_gives_one_plan_and_the_other_bank_another() {
    let verifier = example("directory");
    let [one, same, other] = [&verifier.feedback, &verifier.feedback, &verifier.final_bank]
        .map(|bank| Plan::new(&verifier, bank).unwrap());
    for probe in [Probe::Branches, Probe::Swarm, Probe::Races] {
        assert_eq!(texts(&one, probe), texts(&same, probe));
        assert_ne!(texts(&one, probe), texts(&other, probe));
    }
}

#[test]
fn seatrace_gets_its_boundaries_crowd_faults_and_malformed_requests_from_the_model_alone() {
    let verifier = example("seatrace");
    let plan = Plan::new(&verifier, &verifier.feedback).unwrap();
    let branches = texts(&plan, Probe::Branches).concat();
    for edge in ["ms=29999", "ms=30000", "ms=30001", "seat=\"A1\"", "seat=\"A50\"", "c1:", "c20:"] {
        assert!(branches.contains(edge), "{edge}");
    }
    let mut races =
        plan.sequences.iter().filter_map(|sequence| sequence.steps.last()).map(Step::asks);
    assert!(races.any(|asks| asks.iter().map(|ask| &ask.call.who).unique().count() == 20));
    let writes = plan.writes.iter().map(|calls| &*calls.last().unwrap().operation).collect_vec();
    assert_eq!(writes, ["hold", "release", "purchase", "refund", "advance_time"]);

    let asks = plan.sequences.iter().flat_map(|sequence| &sequence.steps).flat_map(Step::asks);
    let refused = asks
        .filter(|ask| ask.call.demand() == Some(Demand::Refusal))
        .map(|ask| &ask.call)
        .join("\n");
    for malformed in
        ["ms as 86400001", "limit as 0", "limit as 101", "without idempotency_key", "\\u0000"]
    {
        assert!(refused.contains(malformed), "{malformed}");
    }
    for allowed in ["ms as 7\n", "seat as \"7\"", "after as 7\n", "limit empty"] {
        assert!(!refused.contains(allowed), "{allowed}");
    }
}

#[test]
fn the_shortest_sequences_of_each_branch_play_first_and_a_lone_request_after_the_others() {
    let verifier = example("seatrace");
    let plan = Plan::new(&verifier, &Bank::numbered(0)).unwrap();
    let is_branch = |sequence: &&Sequence| sequence.probe == Probe::Branches;
    let way = |sequence: &Sequence| branches(&verifier, sequence).unwrap();
    let played = plan.order[1..].iter().map(|index| &plan.sequences[*index]);
    let first = played.take_while(is_branch).map(way).collect_vec();

    let planned = plan.sequences.iter().filter(is_branch).map(way);
    let by_branch = planned.into_group_map_by(|way| way.last().cloned());
    let shortest = by_branch.values().flat_map(|ways| ways.iter().min_set_by_key(|way| way.len()));
    let shortest = shortest.sorted().dedup().collect_vec();
    assert!(shortest.len() > by_branch.len(), "no branch has two ways");
    assert_eq!(first.iter().sorted().collect_vec(), shortest);
    assert_eq!(first.last().unwrap().len(), 1);
}

#[test]
fn every_probe_has_a_turn_in_the_first_quarter() {
    let verifier = example("seatrace");
    let plan = Plan::new(&verifier, &verifier.feedback).unwrap();
    let probes = plan.order.iter().map(|index| plan.sequences[*index].probe).collect_vec();
    for probe in
        [Probe::Malformed, Probe::Swarm, Probe::Authorization, Probe::Races, Probe::HoldBacks]
    {
        assert!(probes[..probes.len() / 4].contains(&probe), "{probe}");
    }
    assert_eq!(probes.last(), Some(&Probe::HoldBacks));
}

#[test]
fn the_order_has_each_sequence_that_begins_with_a_reset_once() {
    let verifier = example("seatrace");
    let plan = Plan::new(&verifier, &verifier.feedback).unwrap();
    let due =
        plan.sequences.iter().positions(|it| !matches!(it.probe, Probe::Start | Probe::Production));
    assert_eq!(plan.order.iter().copied().sorted().collect_vec(), due.collect_vec());
}

#[test]
fn a_model_that_is_too_deep_too_large_or_too_slow_is_refused() {
    let refusal = |body: &str| {
        let model = format!(
            "def start():\n    return 0\ndef get(s):\n    x = 0\n    {body}\n    return expect('A', 200, x)\noperation(get)\n"
        );
        let planned = crate::model::testing::load(&model).and_then(|(contract, model)| {
            let verifier = Verifier::of(contract, model);
            Plan::new(&verifier, &verifier.feedback)
        });
        planned.err().map(|it| it.problem).unwrap_or_default()
    };
    for (body, words) in [
        (format!("if x: pass{}", "\n    elif x: pass".repeat(3000)), "more than 500 deep"),
        (format!("x = {}1{}", "(".repeat(50_000), ")".repeat(50_000)), "more than 500 deep"),
        (format!("x = 1{}", " + 1".repeat(50_000)), "more than 500 deep"),
        ("for i in range(50): x = (x, x)".to_owned(), "larger than 32 MiB"),
        ("for i in range(1000000): pass".to_owned(), "on average"),
        ("x = '<b:1>'".to_owned(), "for an id"),
    ] {
        assert!(refusal(&body).contains(words), "{words}: {}", refusal(&body));
    }
    assert_eq!(refusal(&format!("x = len([{}])", "1, ".repeat(600))), "");
}

#[test]
fn an_error_of_the_model_comes_with_its_steps_and_what_they_print() {
    let text = "def start():\n    return []\ndef put(s, n):\n    print('has', len(s))\n    s.append(1 // (2 - len(s)))\n    \
                return expect('A', 200)\noperation(put, n = [7])\n";
    let (contract, model) = crate::model::testing::load(text).unwrap();
    let verifier = Verifier::of(contract, model);
    let remedy = Plan::new(&verifier, &verifier.feedback).err().unwrap().remedy;
    assert!(
        remedy.ends_with("   2. put(n=7)\n      prints has 1\n   3. put(n=7)\n      prints has 2"),
        "{remedy}"
    );
}

#[test]
fn a_write_that_only_follows_a_refusal_gets_its_faults() {
    let text = "def start():\n    return record(blocked = False)\ndef put(s, n):\n    s.blocked = True\n    return expect('A', 422)\n\
                def add(s, n):\n    s.blocked = False\n    return expect('A', 200)\noperation(put, n = [1])\noperation(add, n = [1])\n";
    let (contract, model) = crate::model::testing::load(text).unwrap();
    let verifier = Verifier::of(contract, model);
    let writes = Plan::new(&verifier, &verifier.feedback).unwrap().writes;
    assert_eq!(
        writes.iter().map(|it| it.iter().join("; ")).collect_vec(),
        ["put(n=1)", "put(n=1); add(n=1)"]
    );
}
