//! This module renders the table of `blindgate log --stats`.

use blindgate_base::text::clip;
use blindgate_ledger::policy::Stats;
use console::{Alignment, measure_text_width, pad_str};
use itertools::Itertools;
use jiff::SignedDuration;

const HEADINGS: [&str; 8] =
    ["agent", "model", "said done", "false", "green", "rounds", "time", "cost"];

/// The median. For an even number of values, it is the higher of the middle two.
fn median<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let sorted = values.sorted().collect_vec();
    sorted.get(sorted.len() / 2).copied()
}

fn row(it: &Stats) -> [String; 8] {
    let name =
        |name: &Option<String>| name.as_deref().map_or("(not declared)".into(), |it| clip(it, 40));
    let rounds = median(it.greens.iter().map(|green| green.rounds));
    let seconds = median(it.greens.iter().map(|green| green.seconds));
    [
        name(&it.agent),
        name(&it.model),
        it.dones.to_string(),
        it.false_dones.to_string(),
        it.greens.len().to_string(),
        rounds.map_or("-".into(), |rounds| rounds.to_string()),
        seconds.map_or("-".into(), |seconds| format!("{:#}", SignedDuration::from_secs(seconds))),
        match it.commits_without_cost {
            0 => format!("{:.2}", it.cost),
            _ if it.cost > 0.0 => format!("at least {:.2}", it.cost),
            _ => "unknown".into(),
        },
    ]
}

pub fn table(all: &[Stats]) -> String {
    let rows = [HEADINGS.map(String::from)].into_iter().chain(all.iter().map(row)).collect_vec();
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
    let cell = |(column, text): (usize, &String)| {
        let side = if column < 2 { Alignment::Left } else { Alignment::Right };
        pad_str(text, width(column).unwrap_or(0), side, None).into_owned()
    };
    let lines = rows.iter().map(|row| row.iter().enumerate().map(cell).join("  ")).join("\n");
    format!(
        "{lines}\n\nRounds and time are medians, to the first green. Names and costs are as declared."
    )
}
