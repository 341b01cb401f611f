//! `blindgate check` and `blindgate explore` examine a verifier without an app. `check` lists its
//! problems, and `explore` shows the shortest sequence to each branch of the model.

use std::path::{Path, PathBuf};

use blindgate_base::files;
use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::{clip, counted};
use blindgate_feedback::output::say;
use blindgate_ledger::manifest::STOPPING_RULES;
use blindgate_ledger::policy::Rules;
use blindgate_oracle::infer::Links;
use blindgate_oracle::plan::{self, Plan, reach};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Exit, Failure};
use crate::author::lint::{self, Problem};

#[derive(clap::Args)]
pub struct Args {
    /// The verifier's folder, which holds public/ and hidden/
    #[arg(long, value_name = "DIR")]
    verifier: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn load(root: &Path) -> Result<(Verifier, Plan), BadInput> {
    let verifier = Verifier::load(root)?;
    Rules::parse(Source::read_optional(&root.join(STOPPING_RULES))?.as_ref())?;
    let plan = Plan::new(&verifier, &verifier.feedback)?;
    Ok((verifier, plan))
}

impl Args {
    /// Loads the verifier, runs `work` and prints its result. `work` returns that result as JSON
    /// and as text, and whether it is free of problems.
    fn tell(
        &self,
        work: impl FnOnce(&Verifier, &Plan) -> Result<(Value, String, bool), BadInput>,
    ) -> Result<Exit, Failure> {
        let (json, text, is_well) =
            match load(&self.verifier).and_then(|(verifier, plan)| work(&verifier, &plan)) {
                Err(error) if self.json => (
                    json!({"format": 1, "problems": [Problem::of("load", &error)]}),
                    String::new(),
                    false,
                ),
                done => done?,
            };
        say(if self.json { files::json(&json).map_err(Failure::Broke)? } else { text }.trim_end());
        Ok(if is_well { Exit::Pass } else { Exit::BadInput })
    }
}

pub fn check(args: &Args) -> Result<Exit, Failure> {
    args.tell(|verifier, plan| {
        let witnesses = plan::witnesses(&verifier.model, plan)?;
 let problems = lint::problems(verifier, plan, &witnesses)?;
        let mut lines = vec![contents(verifier)];
        lines.extend(plan::printed(&verifier.model, &witnesses).iter().map(|it| format!("The model prints: {it}")));
        let mut probes = Vec::new();
        for batch in plan.sequences.chunk_by(|a, b| a.probe == b.probe) {
            let (probe, count) = (batch[0].probe.to_string(), batch.len());
            let steps: usize = batch.iter().map(|sequence| sequence.steps.len()).sum();
            lines.push(format!("  {probe:14} {count:>5} sequences {steps:>6} steps"));
            probes.push(json!({"probe": probe, "sequences": count, "steps": steps}));
        }
        let (table, reach) = reach_table(verifier, plan);
 lines.extend(table);
        let all = plan::inferred::operations(verifier).map(|it| it.to_string()).collect_vec();
        let is_full = verifier.contract.deployment.full_inference().is_some();
        let (inferred, sampled) = if is_full { (all, Vec::new()) } else { (Vec::new(), all) };
        lines.extend((!inferred.is_empty()).then(|| format!("Judged without a model: {}", counted(inferred.len(), "operation"))));
        let unsent = plan::inferred::unsent(verifier).cloned().collect_vec();
        for (names, fate) in [(&sampled, "only sampled"), (&unsent, "never sent")] {
            let list = clip(&names.iter().join(", "), 400);
            let count = counted(names.len(), "operation");
            lines.extend(
                (!names.is_empty())
                    .then(|| format!("Not judged, and {fate}: {count} without a model ({list})")),
            );
        }
        let blind_spots = plan::blind_spots(verifier);
        lines.extend(blind_spots.iter().map(|it| format!("Never varied in {}", clip(it, 400))));
        lines.extend(verifier.vague_findings().map(|it| format!("It will not qualify: {it}")));
        lines.extend(problems.iter().map(|Problem { file, line, problem, remedy, .. }| {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            format!("{}\n  {remedy}", clip(&format!("{file}{line}: {problem}"), 1000))
        }));
        lines.extend(problems.is_empty().then(|| "Every claim can be activated.".to_owned()));
        let modelled = verifier.model.operations.keys().collect_vec();
        let operations = json!({"modelled": modelled, "inferred": inferred, "sampled": sampled, "unsent": unsent});
        let json =
            json!({"format": 1, "problems": problems, "operations": operations, "blind_spots": blind_spots, "probes": probes, "reach": reach});
        Ok((json, lines.join("\n"), problems.is_empty()))
    })
}

/// How many calls of each operation each probe is about, and why the others have none: as lines, and as
/// JSON.
fn reach_table(verifier: &Verifier, plan: &Plan) -> (Vec<String>, Value) {
    let all = reach::by_operation(verifier, plan);
    let width = all.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    let reasons = all
        .iter()
        .flat_map(|(_, reach)| reach.iter().filter_map(|it| it.err()))
        .unique()
        .zip('a'..)
        .collect_vec();
    let cell = |cell: &Result<usize, &str>| match cell {
        Ok(count) => count.to_string(),
        Err(why) => reasons
            .iter()
            .filter(|(own, _)| own == why)
            .map(|(_, letter)| format!("({letter})"))
            .collect(),
    };
    let heads = reach::PROBES.map(|it| it.to_string());
    let row = |name: &str, cells: &[String]| {
        format!(
            "  {name:width$}{}",
            cells.iter().zip(&heads).map(|(it, head)| format!("  {it:>0$}", head.len())).format("")
        )
    };
    let mut lines = Vec::from_iter((!all.is_empty()).then(|| {
        format!("Planned calls of each operation, by probe (kind of test):\n{}", row("", &heads))
    }));
    lines.extend(all.iter().map(|(name, reach)| row(name, &reach.each_ref().map(cell))));
    lines.extend(reasons.iter().map(|(why, letter)| format!("  ({letter}) none, since {why}")));
    let probes = |reach: &reach::Reach| {
        heads
            .iter()
            .zip(reach)
            .map(|(probe, it)| (probe, it.map_or_else(Value::from, Value::from)))
            .collect::<Value>()
    };
    (lines, all.iter().map(|(name, reach)| (*name, probes(reach))).collect())
}

fn contents(verifier: &Verifier) -> String {
    let mut parts = vec![counted(verifier.contract.claims.iter().count(), "claim")];
    if verifier.contract.has_service() {
        let (operations, branches) = (verifier.model.operations.len(), verifier.model.sites.len());
        parts.push(format!(
            "{operations} operations, {branches} branches, {} SQL invariants",
            verifier.sql.len()
        ));
    }
    for it in verifier.acceptance.iter().filter(|it| !it.tests.is_empty()) {
        let held_back = it.tests.iter().filter(|test| test.held_back).count();
        parts.push(format!(
            "{}, {held_back} of them held back",
            counted(it.tests.len(), "hidden test")
        ));
    }
    parts.join(", ")
}

/// Which operations give each kind of id, and which fields take it: as lines, and as JSON.
fn link_table(links: &Links) -> (Vec<String>, Value) {
    let slots = links.slots.iter().flat_map(|(name, all)| all.iter().map(move |it| (name, it)));
    let takes = slots
        .map(|(name, it)| {
            (
                format!("{name}.{}", it.field),
                it.sources.iter().map(ToString::to_string).collect_vec(),
            )
        })
        .collect_vec();
    let mut lines = Vec::new();
    if !takes.is_empty() {
        lines.push("Each kind of id, and the operations that give it:".to_owned());
        lines.extend(
            links.providers.iter().map(|(kind, all)| format!("  {kind}: {}", all.join(", "))),
        );
        lines.push(
            "What each field takes, in the order in which it is tried. `infer.links` corrects it:"
                .to_owned(),
        );
        lines.extend(takes.iter().map(|(place, all)| format!("  {place}: {}", all.join(", "))));
    }
    (lines, json!({"given_by": links.providers, "takes": takes.into_iter().collect::<Value>()}))
}

pub fn explore(args: &Args) -> Result<Exit, Failure> {
    args.tell(|Verifier { contract, model, links, .. }, plan| {
        let witnesses = plan::witnesses(model, plan)?;
        let (mut branches, mut lines) = (
            Vec::new(),
            model.printed.iter().map(|it| format!("The model prints: {it}\n")).collect_vec(),
        );
        for (index, site) in model.sites.iter().enumerate() {
            let heading = format!("{}  {}", model.files.place(site.line), site.claim);
            let (file, line) = model.files.locate(site.line);
            let ways = witnesses.iter().filter(|(branch, _)| branch.site == index);
            let ways = ways
                .filter_map(|(branch, it)| Some((&branch.operation, it.shortest.as_ref()?)))
                .collect_vec();
            if ways.is_empty() {
                lines.push(format!("{heading}\n      no plan reaches it\n"));
                branches.push(
                    json!({"file": file.name, "line": line, "claim": site.claim, "reached": false}),
                );
            }
            for (operation, (calls, answer)) in ways {
                let (steps, answer) =
                    (calls.iter().map(ToString::to_string).collect_vec(), answer.to_string());
                let printed = model.printed_by(calls);
                let numbered =
                    itertools::izip!(1.., &steps, &printed).map(|(number, step, printed)| {
                        format!(
                            "{number:>4}. {step}\n{}",
                            printed.iter().map(|it| format!("      prints {it}\n")).format("")
                        )
                    });
                lines.push(format!(
                    "{heading}\n{}      -> {}\n",
                    numbered.format(""),
                    clip(&answer, 300)
                ));
                branches.push(json!({
                    "file": file.name, "line": line, "claim": site.claim, "reached": true,
                    "operation": operation, "steps": steps, "answer": answer, "printed": printed,
                }));
            }
        }
        let (link_lines, links) = link_table(links);
        lines.extend(
            link_lines.into_iter().filter(|_| contract.deployment.full_inference().is_some()),
        );
        lines.extend(lines.is_empty().then(|| "The model has no branch yet.".to_owned()));
        Ok((json!({"format": 1, "branches": branches, "links": links}), lines.join("\n"), true))
    })
}
