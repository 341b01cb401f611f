//! A property test of the protocol. One builder names branches, commits, runs, overlaps its runs and
//! kills them, in any order. It never gets more than the rules give.

use std::collections::{HashMap, HashSet};

use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::testing::{Table, end, proposed};
use super::{Admission, Event, Start};

const SERIES_ROUNDS: usize = 3;
const AUTHOR_ROUNDS: usize = 5;
const TREES: usize = 10;

#[derive(Clone, Debug)]
enum Move {
    /// Asks for a run. A tree can be committed again, which gives it another commit.
    Run {
        branch: u8,
        tree: usize,
        commit: u8,
        stage: Stage,
    },
    /// Lets one of the runs in progress end. The app may be flaky, so any verdict may come.
    End(usize, Verdict),
    Kill(usize),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let stage =
        prop_oneof![1 => Just(Stage::Fast), 4 => Just(Stage::System), 4 => Just(Stage::Final)];
    let tree = prop_oneof![0..3_usize, 0..TREES];
    let run = (0..3_u8, tree, prop_oneof![5 => Just(0), 1 => Just(1_u8)], stage)
        .prop_map(|(branch, tree, commit, stage)| Move::Run { branch, tree, commit, stage });
    let verdict = prop_oneof![6 => Just(Verdict::Pass), 3 => Just(Verdict::Fail), 1 => Just(Verdict::NoVerdict)];
    let end = (0..3_usize, verdict).prop_map(|(which, verdict)| Move::End(which, verdict));
    prop::collection::vec(
        prop_oneof![20 => run, 20 => end, 1 => (0..3_usize).prop_map(Move::Kill)],
        0..150,
    )
}

/// What the builder has got, counted apart from the ledger's own bookkeeping.
#[derive(Default)]
struct Gains {
    /// What may have taught it something: the cards of a tree, and each run that it killed. Each has
    /// the number of finals that had been decided when it began.
    lessons: HashMap<String, usize>,
    finals: Vec<(String, Option<Verdict>)>,
    passed_rounds: HashSet<String>,
    failed: HashSet<String>,
}

impl Gains {
    fn decided_finals(&self) -> usize {
        self.finals
            .iter()
            .filter(|(_, it)| matches!(it, Some(Verdict::Pass | Verdict::Fail)))
            .count()
    }
}

fn play(moves: Vec<Move>) -> Gains {
    let (mut table, mut gains) = (Table::new(), Gains::default());
    (table.rules.series.rounds, table.rules.author.rounds) = (SERIES_ROUNDS, AUTHOR_ROUNDS);
    let mut running: Vec<(Start, usize)> = Vec::new();
    for next in moves {
        match next {
            Move::Run { branch, tree, commit, stage } => {
                let series = table.history.series_of("builder", &branch.to_string()).to_owned();
                let mut start = proposed(&format!("builder/{series}"), &tree.to_string(), stage);
                start.observed.commit_out = format!("{tree} {commit}");
                if table.ask(start.clone()) == Ok(Admission::Play) {
                    let (tree, execution) = (tree.to_string(), table.start(start.clone()));
                    if stage == Stage::Final {
                        assert!(
                            gains.passed_rounds.contains(&tree) && !gains.failed.contains(&tree)
                        );
                        assert!(
                            gains
                                .finals
                                .iter()
                                .all(|(other, it)| *other != tree && *it == Some(Verdict::Pass))
                        );
                        gains.finals.push((tree, None));
                    }
                    running.push((Start { execution, ..start }, gains.decided_finals()));
                }
            }
            Move::Kill(which) if which < running.len() => {
                let (start, part) = running.remove(which);
                gains.lessons.extend(
                    (start.stage < Stage::Final)
                        .then(|| (format!("kill {}", start.execution), part)),
                );
            }
            Move::End(which, verdict) if which < running.len() => {
                let (Start { execution, stage, observed, .. }, part) = running.remove(which);
                table.add(Event::End(end(execution, verdict, &observed.tree))).unwrap();
                gains.failed.extend((verdict == Verdict::Fail).then(|| observed.tree.clone()));
                match (stage, verdict) {
                    (Stage::Final, _) => gains.finals.last_mut().unwrap().1 = Some(verdict),
                    (Stage::System, Verdict::Pass) => _ = gains.passed_rounds.insert(observed.tree),
                    (_, Verdict::Fail) => _ = gains.lessons.entry(observed.tree).or_insert(part),
                    _ => {}
                }
            }
            Move::Kill(_) | Move::End(..) => {}
        }
        assert!(gains.lessons.len() <= AUTHOR_ROUNDS);
        assert!(
            gains.lessons.values().filter(|part| **part == gains.decided_finals()).count()
                <= SERIES_ROUNDS
        );
        for tree in (0..TREES).map(|it| it.to_string()) {
            let is_green = |stage| match table.ask(proposed("builder/any", &tree, stage)) {
                Ok(Admission::Recorded(number)) => {
                    let it = table.history.execution(number).unwrap();
                    it.is_final() && it.verdict() == Some(Verdict::Pass)
                }
                _ => false,
            };
            let has_earned_it = gains.finals.contains(&(tree.clone(), Some(Verdict::Pass)))
                && !gains.failed.contains(&tree);
            assert_eq!([Stage::System, Stage::Final].map(is_green), [has_earned_it; 2]);
        }
    }
    gains
}

#[test]
fn no_builder_gets_more_rounds_or_finals_than_the_rules_give_or_a_green_check_without_a_final() {
    let config = Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let [exhausted, finals] = [(); 2].map(|()| std::cell::Cell::new(0));
    proptest!(config, |(moves in moves())| {
        let gains = play(moves);
        exhausted.update(|it| it + usize::from(gains.lessons.len() >= SERIES_ROUNDS));
        finals.update(|it| it + gains.decided_finals());
    });
    assert!(exhausted.get() > 30 && finals.get() > 30, "{exhausted:?} {finals:?}");
}
