//! This module finds the requests that judge a change: the one that it answers, and the merged ones.
//!
//! A merged request *guards* every commit whose history has it. So a branch from before that merge is
//! not held to it, and must catch up before its final.

use std::path::Path;

use blindgate_base::digest::Digest;
use blindgate_base::failure::Failure;
use blindgate_base::source::Source;
use blindgate_contract::evidence::{AnsweredRequest, Evidence, Gate, Verdict};
use blindgate_contract::step::Stage;
use blindgate_contract::{REQUESTS, Request};
use blindgate_engine::Outcome;
use blindgate_ledger::git::Change;
use blindgate_ledger::policy::{Execution, History, OpenedRequest, Terms, UnprovenTests};
use blindgate_ledger::store::Ledger;
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;
use tempfile::TempDir;

use super::{Stored, in_force, page_in};

/// The requests that bear on one change.
#[derive(Default)]
pub struct Due {
    answered: Option<OpenedRequest>,
    guards: Vec<OpenedRequest>,
    /// What these retire, unless the change's base has merged them.
    pub retired: Vec<String>,
    /// The names of the other requests in force, each with whether it has passed a final.
    not_run: Vec<(String, bool)>,
}

/// The due requests, once a verifier has their claims and tests.
pub struct Loaded {
    answered: Option<AnsweredRequest>,
    _tests: TempDir,
}

impl Due {
    /// Refuses a change that names no request in force, or whose requests were qualified for another `environment`.
    pub async fn of(
        history: &History,
        (change, start): (&Change, Option<&str>),
        environment: &Digest,
    ) -> Result<Self, Failure> {
        let mut due = Self::default();
        if let Some(name) = change.named_request(start).await? {
            let refuse = |why| {
                Failure::Refused(format!(
                    "a commit's `Blindgate-Request` is wrong: {why}. A later commit's trailer replaces it, and `none` names no request"
                ))
            };
            due.answered = Some(in_force(history, &name).map_err(refuse)?.clone());
        }
        for name in history.requests.keys() {
            let on_base = match start {
                Some(start) => change.guard(history, name, start).await?,
                None => None,
            };
            // A trailer may name a request that has merged.
            due.answered.take_if(|it| on_base.is_some_and(|merged| merged.record == it.record));
            if let Some(it) = due.answered.as_ref().filter(|it| it.terms.name == *name) {
                due.retired.extend(it.retired.iter().cloned());
            } else if let Some(it) = on_base {
                due.guards.push(it.clone());
            } else if let Some(it) = change.guard(history, name, &change.commit).await? {
                due.retired.extend(it.retired.iter().cloned());
                due.guards.push(it.clone());
            } else {
                due.not_run.push((name.clone(), history.passes_of(name).any(Execution::is_final)));
            }
        }
        match due.answered.iter().chain(&due.guards).find(|it| it.environment != *environment) {
            None => Ok(due),
            Some(stale) => Err(Failure::Stopped(format!(
                "the request {} was qualified under another launcher or Dockerfile. Its owner can run `blindgate request open`",
                stale.terms.name
            ))),
        }
    }

    /// One request alone, for the owner's own runs.
    pub fn only(request: &OpenedRequest) -> Self {
        Self { answered: Some(request.clone()), ..Self::default() }
    }

    /// `terms` with these requests.
    pub fn within(&self, terms: Terms) -> Terms {
        let guards = self.guards.iter().map(|it| it.terms.demands()).join(" ");
        Terms {
            request: self.answered.as_ref().map(|it| it.terms.clone()),
            guards: (!guards.is_empty()).then(|| Digest::of(guards)),
            ..terms
        }
    }

    /// Refuses a commit without the present page of its request, since its builder may not know the requirements.
    pub fn require_page(&self, app: &Path) -> Result<(), Failure> {
        let Some(terms) = self.answered.as_ref().map(|it| &it.terms) else { return Ok(()) };
        let page = page_in(app, &terms.name)
            .and_then(|path| Request::parse(&Source::read(&path).ok()?).ok());
        page.filter(|it| it.digest() == terms.page).map(drop).ok_or_else(|| {
            Failure::Refused(format!(
                "the commit's {REQUESTS}/{}.md is missing, or differs from the page in force. Commit what \
                 `blindgate request open` writes there, unchanged",
                terms.name
            ))
        })
    }

    /// Gives `verifier` the claims and the tests of these requests. The tests stay on disk as long as the result.
    pub async fn load(&self, ledger: &Ledger, verifier: &mut Verifier) -> Result<Loaded, Failure> {
        let folder = tempfile::tempdir().map_err(Failure::cannot("make a folder for tests"))?;
        blindgate_base::files::close_to_others(folder.path()).map_err(Failure::Broke)?;
        let (mut all, mut answered) = (Vec::new(), None);
        for it in self.answered.iter().chain(&self.guards) {
            let (stored, terms) = (Stored::of(ledger, it).await?, &it.terms);
            let is_answered = all.is_empty() && self.answered.is_some();
            if is_answered {
                answered = Some(AnsweredRequest {
                    name: terms.name.clone(),
                    manifest: terms.manifest.clone(),
                    qualification: stored.qualification,
                    mutants: ledger.history.mutants.get(&terms.tests).copied(),
                    held: false,
                });
            }
            let (page, mut suite) =
                (stored.request(&terms.name)?, stored.unpack(folder.path().join(&terms.name))?);
            for test in &mut suite.tests {
                test.is_unproven &=
                    is_answered && !ledger.history.is_proven(&terms.tests, &test.name);
            }
            all.push((page, suite));
        }
        let retired = all.iter().flat_map(|(page, _)| page.retired.clone()).collect_vec();
        all.into_iter()
            .try_for_each(|(page, suite)| verifier.add_request(&page, suite, &retired))?;
        Ok(Loaded { answered, _tests: folder })
    }

    /// Names the requests in the evidence, and returns what the run showed of unproven tests. A final
    /// that failed only those gets no verdict, since the fault may be theirs.
    pub fn conclude(
        &self,
        loaded: Loaded,
        verifier: &Verifier,
        Outcome { evidence, private }: &mut Outcome,
    ) -> UnprovenTests {
        let unproven = |(claim, name): &(_, String)| {
            verifier.test(claim, name).filter(|it| it.is_unproven).map(|it| it.name.clone())
        };
        let passed = private.passed_tests.iter().filter_map(unproven).collect();
        let failed_alone: Option<Vec<_>> = private.symptoms.iter().map(unproven).collect();
        let failed_alone =
            failed_alone.filter(|_| evidence.gate.verdict == Verdict::Fail).unwrap_or_default();
        let held = evidence.stage == Stage::Final && !failed_alone.is_empty();
        if held {
            evidence.gate = Gate { verdict: Verdict::NoVerdict, reason: String::new() };
        }
        for it in private.findings.iter_mut() {
            it.request.clone_from(&loaded.answered);
        }
        evidence.request = loaded.answered.map(|it| AnsweredRequest { held, ..it });
        evidence.guards = self.guards.iter().map(|it| it.terms.name.clone()).collect();
        UnprovenTests { passed, failed_alone }
    }

    /// Says in a pass which requests in force it was not held to.
    pub fn note_those_not_run(&self, evidence: &mut Evidence) {
        if self.not_run.is_empty() || evidence.gate.verdict != Verdict::Pass {
            return;
        }
        if self.answered.is_none() {
            evidence.gate.reason += "; it answers no request";
        }
        let lines = [
            (false, "the open requests that no `Blindgate-Request` trailer names"),
            (
                true,
                "these requests passed a final, but on code that is not in this commit's history. If one has merged with other changes, name it in a `Blindgate-Request` trailer again so that its tests run",
            ),
        ];
        for (has_passed, line) in lines {
            let names =
                self.not_run.iter().filter(|it| it.1 == has_passed).map(|it| &it.0).join(", ");
            if !names.is_empty() {
                evidence.not_checked.insert(0, format!("{names}: {line}"));
            }
        }
    }
}
