use super::*;
use crate::bundle::example;
#[test]
fn stats() {
    for name in ["seatrace", "directory"] {
        let bundle = example(name);
        let t = std::time::Instant::now();
        let plan = Plan::new(&bundle, &bundle.feedback).unwrap();
        println!("{name} {:?} goals {}", t.elapsed(), plan.goals.len());
        for (probe, all) in &plan.sequences.iter().chunk_by(|s| s.probe) {
            let all = all.collect_vec();
            println!(
                "{probe}: {} seqs {} calls",
                all.len(),
                all.iter().map(|s| s.calls().count()).sum::<usize>()
            );
        }
        for g in plan.goals.keys() {
            if matches!(g, Goal::Unreached(_) | Goal::Unserved(_)) {
                println!("{g:?}");
            }
        }
        for w in &plan.writes {
            println!("{}", w.iter().format("; "));
        }
    }
}
