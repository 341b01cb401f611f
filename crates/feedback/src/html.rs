//! This module renders a run as one HTML file, with no script and no link to anything outside it.

use blindgate_contract::evidence::{Evidence, Span};
use blindgate_contract::step::Moment;
use blindgate_ledger::policy::Round;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

/// The hidden details that only the owner's report shows.
pub struct ForOwner {
    /// Each defect of the execution's qualification, with its mark for each claim.
    pub matrix: Vec<(String, Vec<char>)>,
    pub breakdown: Option<String>,
    pub app_logs: String,
}

/// Lays out each span as a bar, in percent of the time from the first start to the last end.
fn timeline(spans: &[Span]) -> Value {
    let whole = spans.iter().map(|span| span.to_ms).fold(0.001, f64::max);
    let percent = |ms: f64| format!("{:.2}", (100.0 * ms / whole).clamp(0.0, 100.0));
    let bar = |span: &Span| {
        json!({
            "what": span.what, "outcome": span.outcome,
            "left": percent(span.from_ms), "width": percent(span.to_ms - span.from_ms),
            "time": format!("{:.1} to {:.1} ms", span.from_ms, span.to_ms),
        })
    };
    spans.iter().map(bar).collect()
}

fn faults(evidence: &Evidence) -> Value {
    let last = evidence.receipts.iter().map(|it| it.seconds).fold(0.001, f64::max);
    let first = evidence.receipts.iter().map(|it| it.seconds).fold(last, f64::min);
    let rows = evidence.receipts.iter().map(|receipt| {
        let write = receipt.write.as_ref().map(|write| match write.moment {
            Moment::Before(trip) => format!("{}, before round trip {trip}", write.operation),
            Moment::After(trip) => format!("{}, after round trip {trip}", write.operation),
            Moment::BeforeCall | Moment::AfterCall => write.operation.clone(),
        });
        json!({
            "kind": receipt.kind.to_string(), "write": write.unwrap_or("between requests".into()),
            "effect": receipt.effect, "time": format!("{:.2} s", receipt.seconds),
            "left": format!("{:.2}", 99.0 * (receipt.seconds - first) / (last - first).max(0.001)),
        })
    });
    rows.collect()
}

pub fn page(
    evidence: &Evidence,
    rounds: &[Round],
    owner: Option<&ForOwner>,
) -> Result<String, String> {
    let owner = owner.map(|it| {
        let rows = it.matrix.iter().map(|(id, cells)| json!({"id": id, "cells": cells}));
        json!({"matrix": rows.collect::<Value>(), "breakdown": it.breakdown, "app_logs": it.app_logs})
    });
    let context = json!({
        "evidence": evidence, "rounds": rounds, "owner": owner, "faults": faults(evidence),
        "timelines": evidence.replays.iter().map(|it| timeline(&it.timeline)).collect::<Value>(),
    });
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    // The `.html` in the template's name turns escaping on.
    let template = include_str!("report.html");
    let page = environment.render_named_str("report.html", template, plain_numbers(context));
    page.map_err(|error| format!("cannot make the report: {error}"))
}

/// Turns numbers into strings. Arbitrary-precision numbers would reach the template as objects.
fn plain_numbers(value: Value) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.into_iter().map(plain_numbers).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, it)| (key, plain_numbers(it))).collect()
        }
        other => other,
    }
}
