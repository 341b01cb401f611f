//! The judge on hand-written histories of SeatRace.

use std::time::Duration;

use blindgate_contract::call::Caller;
use blindgate_contract::history::{Reach, ReadBack, Tables};
use serde_json::{Value, json};

use super::*;
use crate::verifier::example;

struct History<'b> {
    judge: Judge<'b>,
    label: u32,
}

impl<'b> History<'b> {
    fn new(verifier: &'b Verifier) -> Self {
        Self { judge: Judge::new(verifier), label: 0 }
    }

    fn exchange(
        &mut self,
        process: usize,
        operation: &str,
        arguments: Value,
        status: u16,
        body: Value,
    ) -> Exchange {
        self.label += 1;
        let who = Caller::Named(if operation == "get_audit" { "organizer" } else { "c1" }.into());
        // As in a read-back, reads carry no label.
        let label = if operation.starts_with("get_") { 0 } else { self.label };
        let call = Call {
            label,
            arguments: arguments.as_object().unwrap().clone().into(),
            ..Call::new(&operation.into(), who)
        };
        let response = Response::of_json(status, body);
        let at = Duration::from_millis(self.label.into());
        Exchange {
            ask: Ask { call, process },
            sent: at,
            ended: at,
            reply: Reply::Answer(response),
            excused: status == 503,
        }
    }

    fn step(&mut self, operation: &str, arguments: Value, status: u16, body: Value) {
        let exchange = self.exchange(0, operation, arguments, status, body);
        self.judge.step(&[exchange]).unwrap();
    }

    fn hold(&mut self, seat: &str) {
        self.step(
            "hold",
            json!({"seat": seat}),
            201,
            json!({"hold_id": seat, "seat": seat, "expires_at_ms": 30000}),
        );
    }

    fn seat(&mut self, process: usize, status: &str) -> Exchange {
        self.exchange(
            process,
            "get_seat",
            json!({"seat": "A1"}),
            200,
            json!({"seat": "A1", "status": status}),
        )
    }

    fn read_back(&mut self, exchanges: Vec<Exchange>) {
        self.judge.read_back(&ReadBack { exchanges, tables: None, reach: Reach::Part }).unwrap();
    }

    fn failed(&self) -> Vec<String> {
        self.judge
            .notes
            .findings
            .iter()
            .map(|finding| format!("{} at {}", finding.claim, finding.culprit))
            .collect()
    }
}

#[test]
fn a_wrong_state_is_laid_to_the_step_unless_another_process_has_it_right() {
    let verifier = example("seatrace");
    for (statuses, failed) in [
        (["held", "held"], vec![]),
        (["free", "free"], vec!["HOLD-RELEASE at hold"]),
        (["held", "free"], vec!["READS-CURRENT at hold"]),
    ] {
        let mut history = History::new(&verifier);
        history.hold("A1");
        let reads = vec![history.seat(0, statuses[0]), history.seat(1, statuses[1])];
        history.read_back(reads);
        assert_eq!(history.failed(), failed);
    }
}

#[test]
fn a_read_with_a_claim_of_its_own_answers_for_what_only_it_shows() {
    let verifier = example("seatrace");
    let mut history = History::new(&verifier);
    history.hold("A1");
    let reads = vec![
        history.seat(0, "held"),
        history.exchange(0, "get_audit", json!({}), 200, json!({"entries": []})),
    ];
    history.read_back(reads);
    assert_eq!(history.failed(), ["AUDIT-REPLAY at hold"]);
}

#[test]
fn an_unanswered_write_may_show_late_but_may_not_come_and_go() {
    let verifier = example("seatrace");
    for (statuses, failed) in
        [(["free", "held", "held"], vec![]), (["free", "held", "free"], vec!["FAULT-ATOMIC at "])]
    {
        let mut history = History::new(&verifier);
        history.judge.under(Check::Faults, &[]);
        history.step("hold", json!({"seat": "A1"}), 503, json!({"error": "unavailable"}));
        let reads = statuses.iter().map(|status| history.seat(0, status)).collect();
        history.read_back(reads);
        assert_eq!(history.failed(), failed);
    }
}

#[test]
fn idempotent_retries_do_not_multiply_the_worlds() {
    let verifier = example("seatrace");
    let mut history = History::new(&verifier);
    let mut entries = Vec::new();
    for number in 1..=12 {
        let (seat, id) = (format!("A{number}"), format!("t{number}"));
        history.hold(&seat);
        let purchase =
            json!({"hold_id": format!("<hold:{}>", history.label), "idempotency_key": id});
        history.step("purchase", purchase.clone(), 503, json!({"error": "unavailable"}));
        history.step(
            "purchase",
            purchase,
            201,
            json!({"ticket_id": id, "seat": seat, "price_cents": 2500}),
        );
        let symbol_of = |ids: &Ids| {
            ids.symbols()
                .into_iter()
                .find(|it| ids.value(it).unwrap().is(&json!(id)))
                .map(|it| it.to_string())
        };
        let ticket = symbol_of(&history.judge.ids());
        assert_eq!(ticket, None, "either request may have made the ticket");
        for (kind, amount) in [("hold", 0), ("purchase", 2500)] {
            entries.push(json!({"seq": entries.len() + 1, "at_ms": 0, "kind": kind, "account": "c1", "seat": seat, "amount_cents": amount}));
        }
        history.step("get_audit", json!({}), 200, json!({"entries": entries}));
        let ticket = symbol_of(&history.judge.ids()).unwrap();
        history.step(
            "refund",
            json!({"ticket_id": ticket}),
            200,
            json!({"ticket_id": id, "refunded_cents": 2500}),
        );
        entries.push(json!({"seq": entries.len() + 1, "at_ms": 0, "kind": "refund", "account": "c1", "seat": seat, "amount_cents": 2500}));
    }
    assert!(history.judge.notes.limit.is_none());
    assert_eq!(history.failed(), [""; 0]);
}

#[test]
fn the_views_alone_reach_no_goal() {
    let verifier = example("seatrace");
    let mut judge = Judge::new(&verifier);
    judge.notes.diverged = true;
    let mut breaches = vec![Value::Null; verifier.sql.len()];
    breaches[0] = json!([{"balance_cents": -1}]);
    let tables = Some(Tables::Read {
        sent: Duration::ZERO,
        ended: Duration::ZERO,
        rows: vec![json!([]); 4],
        breaches,
    });
    judge.read_back(&ReadBack { exchanges: Vec::new(), tables, reach: Reach::Part }).unwrap();
    assert_eq!(judge.notes.findings[0].claim.as_ref(), "NO-NEG-BALANCE");
    assert!(judge.notes.goals.is_empty() && !judge.notes.activations.is_empty());
}
