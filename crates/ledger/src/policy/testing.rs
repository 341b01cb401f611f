//! This module builds ledger entries and histories for unit tests.

use blindgate_base::digest::Digest;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use jiff::{SignedDuration, Timestamp};

use super::*;

pub fn terms(manifest: &str) -> Terms {
    let any = Digest::of("");
    Terms {
        manifest: Digest::of(manifest),
        manifest_number: 1,
        timestamp: None,
        digests: Digests {
            bundle: any.clone(),
            contract: any.clone(),
            logic: any.clone(),
            model: any.clone(),
            stopping_rules: any.clone(),
            feedback_bank: any.clone(),
            final_bank: Digest::of(manifest),
        },
        qualification: any,
        engine: String::new(),
        launcher: String::new(),
        request: None,
        guards: None,
        base: None,
    }
}

/// A start that is not yet placed. `who` is `AUTHOR/SERIES`, and `tree` is also the commit's id.
pub fn proposed(who: &str, tree: &str, stage: Stage) -> Start {
    let (author, series) = who.split_once('/').unwrap();
    let diff =
        Diff { from: None, patch: Digest::of(""), files: 0, added: 0, removed: 0, cut: false };
    Start {
        execution: 0,
        series: SeriesId { name: series.into(), part: 0 },
        author: author.into(),
        stage,
        terms: terms("first"),
        observed: Observed {
            commit_in: None,
            commit_out: tree.into(),
            tree: tree.into(),
            built: None,
            base: None,
            base_tip: None,
            diff,
        },
        declared: Vec::new(),
    }
}

pub fn end(execution: usize, verdict: Verdict, symptom: &str) -> End {
    End {
        execution,
        verdict,
        error: false,
        inherited: None,
        claims: Default::default(),
        cards: usize::from(verdict == Verdict::Fail),
        review: None,
        symptoms: (verdict == Verdict::Fail).then(|| Digest::of(symptom)),
        times: Vec::new(),
        evidence: Digest::of(""),
        private: Digest::of(""),
        unproven: Default::default(),
        cause: None,
    }
}

/// A history under the default rules, with a clock.
pub struct Table {
    pub history: History,
    pub rules: Rules,
    pub now: Timestamp,
}

impl Table {
    pub fn new() -> Self {
        Self {
            history: History::default(),
            rules: Rules::parse(None).unwrap(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn add(&mut self, event: Event) -> Result<(), String> {
        let entry = Entry { format: FORMAT, number: 0, previous: None, time: self.now, event };
        self.history.add(entry, &Digest::of(""))
    }

    pub fn ask(&self, proposed: Start) -> Result<Admission, String> {
        self.history.admit(&self.history.place(proposed), &self.rules, self.now)
    }

    #[track_caller]
    pub fn start(&mut self, proposed: Start) -> usize {
        assert_eq!(self.ask(proposed.clone()), Ok(Admission::Play));
        self.add(Event::Start(self.history.place(proposed).into())).unwrap();
        self.history.executions.len()
    }

    /// Records a start and its end. Failures on different trees get different symptoms.
    #[track_caller]
    pub fn play(&mut self, proposed: Start, verdict: Verdict) -> usize {
        let (tree, number) = (proposed.observed.tree.clone(), self.start(proposed));
        self.add(Event::End(end(number, verdict, &tree))).unwrap();
        number
    }

    /// Plays a passing `system` round, and then a final that ends with `verdict`.
    #[track_caller]
    pub fn finish(&mut self, who: &str, tree: &str, verdict: Verdict) -> usize {
        self.play(proposed(who, tree, Stage::System), Verdict::Pass);
        self.play(proposed(who, tree, Stage::Final), verdict)
    }

    #[track_caller]
    pub fn refuses(&self, proposed: Start, words: &str) {
        let answer = self.ask(proposed);
        assert!(answer.as_ref().is_err_and(|why| why.contains(words)), "{answer:?}");
    }

    pub fn decide(&mut self, act: Act) -> Result<(), String> {
        self.add(Event::Decision(Decision { by: "owner".into(), reason: "why".into(), act }))
    }

    pub fn left(&self, who: &str) -> usize {
        let (author, series) = who.split_once('/').unwrap();
        self.history.rounds_left(series, author, &self.rules, self.now)
    }

    pub fn wait(&mut self, days: i64) {
        self.now += SignedDuration::from_hours(24 * days);
    }
}
