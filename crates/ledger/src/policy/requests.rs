//! The ledger's rules for feature requests: which version of each is in force, and what becomes of
//! an execution that fails only unproven tests.
//!
//! A test is *unproven* until a solution or a candidate has passed it, so the fault may be its own. When
//! the owner changes a request's tests, the executions that failed only such tests stop counting.

use blindgate_base::digest::Digest;
use blindgate_contract::ClaimId;
use blindgate_contract::evidence::{KilledMutants, Verdict};
use serde::{Deserialize, Serialize};

use super::{Execution, History, RecordedDispute};

/// One version of a request, as the terms of an execution name it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestTerms {
    pub name: String,
    pub manifest: Digest,
    pub manifest_number: usize,
    /// The digest of the timestamp authority's response, if the manifest has one.
    pub timestamp: Option<Digest>,
    /// The digest of the public page.
    pub page: Digest,
    /// The digest of the hidden tests and their command.
    pub tests: Digest,
}

impl RequestTerms {
    /// A digest of what it demands of a candidate. To add a solution changes none of that.
    pub fn demands(&self) -> Digest {
        Digest::of(format!("{} {} {}", self.name, self.page, self.tests))
    }
}

/// The event that a version of a request has qualified. It replaces the request's earlier versions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenedRequest {
    pub terms: RequestTerms,
    pub claims: Vec<ClaimId>,
    /// The entries under `Retired` on its page.
    pub retired: Vec<String>,
    /// Whether the request had merged before, so that this version guards without a final of its own.
    pub is_merged: bool,
    /// The digest of the launcher and the Dockerfiles with which it qualified.
    pub environment: Digest,
    /// The digest of the object that holds its page and its tests.
    pub record: Digest,
}

/// The event that mutants of a passing candidate were played against a request's tests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mutated {
    /// The [`RequestTerms::tests`] that were tried.
    pub tests: Digest,
    pub mutants: KilledMutants,
}

/// What an execution showed of the unproven tests of the request that it answers, by their names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnprovenTests {
    pub passed: Vec<String>,
    /// Those that failed, if nothing else that blocks did.
    pub failed_alone: Vec<String>,
}

impl UnprovenTests {
    pub(super) fn is_empty(&self) -> bool {
        self.passed.is_empty() && self.failed_alone.is_empty()
    }
}

impl Execution {
    fn failed_alone(&self) -> &[String] {
        self.end.as_ref().map_or(&[], |end| &end.unproven.failed_alone)
    }

    /// Whether this is a final that failed only unproven tests, and waits for the owner's ruling.
    pub fn is_held(&self) -> bool {
        self.is_final()
            && self.verdict() == Some(Verdict::NoVerdict)
            && !self.failed_alone().is_empty()
    }
}

impl History {
    /// Whether a candidate has passed the test `name` of these `tests`, or the owner has upheld it.
    pub fn is_proven(&self, tests: &Digest, name: &str) -> bool {
        self.proven.get(tests).is_some_and(|names| names.contains(name))
    }

    /// The name of a request other than `name` that has one of these `claims`, and that claim.
    pub fn request_with_a_claim_of(
        &self,
        name: &str,
        claims: &[ClaimId],
    ) -> Option<(&String, &ClaimId)> {
        let mut others = self.requests.iter().filter(|(other, _)| *other != name);
        others
            .find_map(|(other, it)| Some((other, it.claims.iter().find(|id| claims.contains(id))?)))
    }

    /// Whether the request that this dispute is about has had its page or its tests changed since.
    pub fn has_another_request_since(&self, raised: &RecordedDispute) -> bool {
        let is_outdated = |then: &RequestTerms| {
            self.requests.get(&then.name).is_some_and(|now| now.terms.demands() != then.demands())
        };
        raised.dispute.request.as_ref().is_some_and(is_outdated)
    }

    /// The executions that answered the request `name` and passed, the latest first.
    pub fn passes_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Execution> {
        let all = self.numbered(self.by_request.get(name)).rev();
        all.filter(|it| it.verdict() == Some(Verdict::Pass))
    }

    /// The version that guards later work once the version `passed` has merged. One that was opened between
    /// that final and its merge demands more than the base has, and so stays open.
    pub fn guard_after(&self, passed: &RequestTerms) -> Option<&OpenedRequest> {
        let mut versions =
            self.request_versions.iter().rev().filter(|it| it.terms.name == passed.name);
        versions.find(|it| it.is_merged || it.terms.demands() == passed.demands())
    }

    /// Takes in what the execution `number` has proven, once it has ended or been upheld.
    pub(super) fn note_proofs(&mut self, number: usize) {
        let it = &self.executions[number - 1];
        let (Some(request), Some(end)) = (it.start.terms.request.clone(), &it.end) else { return };
        let upheld = it.failed_alone().iter().filter(|_| it.upheld);
        let names = end.unproven.passed.iter().chain(upheld).cloned();
        self.proven.entry(request.tests).or_default().extend(names);
        // The tests may have been mended while it ran.
        self.refund(&request.name);
    }

    /// Voids each execution that failed only tests of the request `name` that nobody passed before they
    /// were changed.
    pub(super) fn refund(&mut self, name: &str) {
        let present = self.requests.get(name).map(|it| &it.terms.tests);
        let is_due = |it: &&Execution| {
            let tests = it.start.terms.request.as_ref().map(|it| &it.tests);
            tests.filter(|_| tests != present && !it.voided).is_some_and(|tests| {
                !it.failed_alone().is_empty()
                    && !it.failed_alone().iter().any(|name| self.is_proven(tests, name))
            })
        };
        let due: Vec<_> = self
            .numbered(self.by_request.get(name))
            .filter(is_due)
            .map(Execution::number)
            .collect();
        for number in due {
            self.unanswered.remove(&number);
            let it = &mut self.executions[number - 1];
            (it.voided, it.refunded) = (true, true);
        }
    }
}

#[cfg(test)]
mod tests {
    use blindgate_contract::step::Stage;

    use super::super::testing::{Table, end, proposed};
    use super::super::{Act, Admission, Cause, End, Event, Start};
    use super::*;

    fn version(tests: &str) -> RequestTerms {
        let (any, tests) = (Digest::of(""), Digest::of(tests));
        RequestTerms {
            name: "count".into(),
            manifest: any.clone(),
            manifest_number: 1,
            timestamp: None,
            page: any,
            tests,
        }
    }

    fn open(table: &mut Table, tests: &str) {
        let (terms, any) = (version(tests), Digest::of(""));
        let opened = OpenedRequest {
            terms,
            claims: Vec::new(),
            retired: Vec::new(),
            is_merged: false,
            environment: any.clone(),
            record: any,
        };
        table.add(Event::Request(opened.into())).unwrap();
    }

    fn answer(tree: &str, stage: Stage, tests: &str) -> Start {
        let mut start = proposed("bot/work", tree, stage);
        start.terms.request = Some(version(tests));
        start
    }

    /// `passed` and `failed_alone` are names with spaces between.
    fn play(
        table: &mut Table,
        start: Start,
        verdict: Verdict,
        [passed, failed_alone]: [&str; 2],
    ) -> usize {
        let names = |text: &str| text.split_whitespace().map(String::from).collect();
        let (tree, number) = (start.observed.tree.clone(), table.start(start));
        let unproven = UnprovenTests { passed: names(passed), failed_alone: names(failed_alone) };
        table.add(Event::End(End { unproven, ..end(number, verdict, &tree) })).unwrap();
        number
    }

    #[test]
    fn a_mended_test_gives_back_only_the_rounds_that_no_passable_test_failed() {
        let mut table = Table::new();
        open(&mut table, "old");
        for (tree, tests) in
            [("early", ["", "fair wrong"]), ("broken", ["", ""]), ("right", ["fair", "wrong"])]
        {
            play(&mut table, answer(tree, Stage::System, "old"), Verdict::Fail, tests);
        }
        open(&mut table, "old");
        assert_eq!(table.left("bot/work"), 9);
        open(&mut table, "new");
        assert_eq!(table.left("bot/work"), 10);
        let has_violation = |tree| table.history.violation(tree).is_some();
        assert_eq!(["early", "broken", "right"].map(has_violation), [true, true, false]);
    }

    #[test]
    fn a_pass_with_no_request_is_none_for_a_request() {
        let mut table = Table::new();
        table.finish("bot/work", "tree", Verdict::Pass);
        assert_eq!(table.ask(answer("tree", Stage::System, "old")), Ok(Admission::Play));
        assert_eq!(table.history.passes_of("count").count(), 0);
    }

    #[test]
    fn a_failure_holds_under_all_terms_that_demand_what_failed_and_no_others() {
        for (cause, holds) in [
            (None, [false, true]),
            (Some(Cause::Verifier), [true, true]),
            (Some(Cause::BaseTests), [false, false]),
        ] {
            let mut table = Table::new();
            let number = table.start(answer("tree", Stage::System, "old"));
            table.add(Event::End(End { cause, ..end(number, Verdict::Fail, "") })).unwrap();
            let mut rebased = answer("tree", Stage::System, "old");
            assert_eq!(table.ask(rebased.clone()), Ok(Admission::Recorded(1)));
            rebased.terms.base = Some("other".into());
            let starts = [proposed("bot/work", "tree", Stage::System), rebased];
            assert_eq!(
                starts.map(|it| table.ask(it) == Ok(Admission::Recorded(1))),
                holds,
                "{cause:?}"
            );
        }
    }

    #[test]
    fn a_version_that_came_after_the_passed_final_does_not_guard() {
        let mut table = Table::new();
        open(&mut table, "old");
        open(&mut table, "new");
        assert_eq!(table.history.guard_after(&version("old")).unwrap().terms, version("old"));
    }

    fn with_a_held_final() -> (Table, usize) {
        let mut table = Table::new();
        open(&mut table, "old");
        play(&mut table, answer("tree", Stage::System, "old"), Verdict::Pass, ["", ""]);
        let held =
            play(&mut table, answer("tree", Stage::Final, "old"), Verdict::NoVerdict, ["", "late"]);
        play(&mut table, answer("other", Stage::System, "old"), Verdict::Pass, ["", ""]);
        for tree in ["tree", "other"] {
            table.refuses(answer(tree, Stage::Final, "old"), "owner uphold 2");
        }
        assert!(table.history.failed_finals.is_empty());
        (table, held)
    }

    #[test]
    fn a_held_final_is_played_anew_once_its_test_is_mended() {
        let (mut table, _) = with_a_held_final();
        open(&mut table, "new");
        play(&mut table, answer("tree", Stage::System, "new"), Verdict::Pass, ["", ""]);
        play(&mut table, answer("tree", Stage::Final, "new"), Verdict::Pass, ["late", ""]);
    }

    #[test]
    fn an_upheld_final_has_failed_for_good() {
        let (mut table, held) = with_a_held_final();
        assert!(table.decide(Act::Uphold { execution: 1 }).is_err());
        table.decide(Act::Uphold { execution: held }).unwrap();
        open(&mut table, "new");
        assert!(
            table.history.violation("tree").is_some() && table.history.failed_finals.len() == 1
        );
        play(&mut table, answer("third", Stage::System, "new"), Verdict::Pass, ["", ""]);
        table.refuses(answer("third", Stage::Final, "new"), "allow-final 2");
    }
}
