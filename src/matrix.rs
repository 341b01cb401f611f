//! This module renders a qualification as text: the matrix of defects by claims, and the mutants.

use std::collections::BTreeMap;

use blindgate_base::text::{counted, quoted};
use blindgate_contract::ClaimId;
use blindgate_engine::qualify::{Part, Qualification, Row};
use console::style;
use itertools::Itertools;

/// Each defect's id, with one mark for each claim. `X`: the defect names the claim and fails it
/// with both banks. `?`: it names the claim, but does not fail it with both. `o`: it fails a claim
/// that it does not name. `·`: none of these.
pub fn marks(record: &Qualification) -> Vec<(String, Vec<char>)> {
    let marks = |row| record.shown.claims.iter().map(|it| mark(row, &it.claim)).collect();
    record.defects.iter().map(|row| (row.id.clone(), marks(row))).collect()
}

fn mark(row: &Row, claim: &ClaimId) -> char {
    match (row.names.contains(claim), row.always_fails(claim)) {
        (true, true) => 'X',
        (true, false) => '?',
        (false, _) if row.failed.values().any(|failed| failed.contains_key(claim)) => 'o',
        (false, _) => '·',
    }
}

fn cell(row: &Row, claim: &ClaimId) -> String {
    match mark(row, claim) {
        'X' => style('X').green().bold(),
        '?' => style('?').red().bold(),
        'o' => style('o'),
        other => style(other).dim(),
    }
    .to_string()
}

fn matrix(record: &Qualification) -> Vec<String> {
    let claims = &record.shown.claims;
    let width = record.defects.iter().map(|row| row.id.len()).max().unwrap_or(0);
    let heading = |(index, shown): (usize, &blindgate_contract::evidence::ClaimQualification)| {
        format!("  {:width$}  {}{}", "", "│ ".repeat(index), shown.claim)
    };
    let row = |row: &Row| {
        format!(
            "  {:width$}  {}",
            row.id,
            claims.iter().map(|shown| cell(row, &shown.claim)).join(" ")
        )
    };
    let legend = "\n  X caught by a claim that it names, with both banks\n  ? not caught with both banks by a claim that it names\n  o failed a claim that it does not name\n";
    claims
        .iter()
        .enumerate()
        .map(heading)
        .chain(record.defects.iter().map(row))
        .chain([legend.to_owned()])
        .collect()
}

pub fn qualification(record: &Qualification) -> String {
    let mut lines = if record.defects.is_empty() { Vec::new() } else { matrix(record) };
    let waived =
        record.shown.claims.iter().filter_map(|shown| Some((&shown.claim, shown.waiver.as_ref()?)));
    lines.extend(waived.map(|(claim, why)| format!("Waived: {claim}: {why}")));
    let mutants = &record.mutants;
    if mutants.total > 0 {
        lines.push(format!(
            "{} of {} mutants of the model are told apart.",
            mutants.total.saturating_sub(mutants.survivors.len()),
            mutants.total
        ));
    }
    for survivor in &mutants.survivors {
        let place = format!("hidden/{}", survivor.place());
        lines.push(match &survivor.equivalent {
            Some(reason) => format!("  {place}: {} is equivalent: {reason}", survivor.change),
            None => format!(
                "  {place}: {} {}; widen a domain, add a scenario, or mark the line `# equivalent({}): REASON`",
                survivor.change,
                style("survives").red(),
                survivor.change
            ),
        });
    }
    lines.extend((!record.build_output.is_empty()).then(|| quoted(&record.build_output)));
    lines.push(String::new());
    if record.qualified {
        let all = format!("all {} defects are caught", record.defects.len());
        let how = record.shown.method.caveat().unwrap_or(&all);
        lines.push(format!(
            "{} under the {} launcher: {how}",
            style("QUALIFIED").green().bold(),
            record.launcher
        ));
    } else {
        lines.push(format!("{}:", style("NOT QUALIFIED").red().bold()));
        lines.extend(record.reasons.iter().map(|reason| format!("  - {reason}")));
    }
    lines.join("\n")
}

pub fn shard(Part { shard, record, .. }: &Part) -> String {
    let mut lines =
        Vec::from_iter((!record.build_output.is_empty()).then(|| quoted(&record.build_output)));
    lines.push(match record.reasons.as_slice() {
        [] => format!(
            "Shard {shard} caught its {}. Only a merge of all shards qualifies the verifier.",
            counted(record.defects.len(), "defect")
        ),
        _ => format!("Shard {shard} {}:", style("FAILED").red().bold()),
    });
    lines.extend(record.reasons.iter().map(|reason| format!("  - {reason}")));
    lines.join("\n")
}

pub fn patch(row: &Row) -> String {
    let bank = |(bank, failed): (&String, &BTreeMap<ClaimId, String>)| {
        let claims = failed.iter().map(|(claim, how)| format!("{claim} ({how})")).join(", ");
        format!(
            "  with the {bank} bank: {}",
            if failed.is_empty() { "nothing fails" } else { &claims }
        )
    };
    let claims = row.failed.values().flat_map(BTreeMap::keys).unique().join(", ");
    let ending = match row.failed.values().filter(|failed| !failed.is_empty()).count() {
        0 => format!("{}: the verifier would have passed it", style("MISSED").red().bold()),
        1 => format!("{}: only one bank fails {claims}", style("CAUGHT BY CHANCE").yellow().bold()),
        _ => format!("{} by {claims}", style("CAUGHT").green().bold()),
    };
    row.failed.iter().map(bank).chain([ending]).join("\n")
}
