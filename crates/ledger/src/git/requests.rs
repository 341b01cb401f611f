//! This module reads from a change's history where it started, which feature request it answers, and
//! which it has merged.

use std::collections::HashSet;

use blindgate_base::failure::Failure;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::{REQUESTS, SPEC};

use super::Change;
use crate::policy::{History, Observed, OpenedRequest};

/// The name with which a commit takes back what an earlier one said.
const NO_REQUEST: &str = "none";

impl Change {
    /// The commit from which the work started: its merge base. Work on the base branch itself has none. It
    /// started at the latest ancestor that passed a final or changed the contract, so that a commit does not
    /// inherit what its parent got away with.
    pub async fn start(&self, history: &History) -> Result<Option<String>, Failure> {
        if let Some(commit) = self.merge_base().await {
            return Ok(Some(commit));
        }
        let Some(parent) = self.fork().await else { return Ok(None) };
        let finals = history
            .executions
            .iter()
            .filter(|it| it.is_final() && it.verdict() == Some(Verdict::Pass));
        let passed: HashSet<_> = finals.map(|it| it.start.observed.built()).collect();
        let (spec, list) = (
            format!(":(literal){}{SPEC}", self.prefix),
            ["rev-list", "--first-parent", "--max-count=250", &parent],
        );
        let amended = self.repository.git(&[&list[..], &["--", &spec]].concat()).await?;
        for id in self.repository.git(&list).await?.lines() {
            if amended.starts_with(id) || passed.contains(&*self.tree_of(Some(id)).await?) {
                return Ok(Some(id.to_owned()));
            }
        }
        Ok(Some(parent))
    }

    /// The request that the latest `Blindgate-Request` trailer since `start` names. One of another app in the
    /// same repository does not count.
    pub async fn named_request(&self, start: Option<&str>) -> Result<Option<String>, Failure> {
        let format = "--format=%(trailers:key=Blindgate-Request,valueonly,unfold,separator=%x09)";
        let before = start.map(|start| format!("^{start}"));
        let mut log = vec!["log", "--topo-order", "--max-count=1000", format, &self.commit];
        log.extend(before.as_deref());
        let values = self.repository.git(&log).await?.to_lowercase();
        let mut names = values
            .lines()
            .flat_map(|it| it.rsplit('\t'))
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .peekable();
        let files = match names.peek() {
            Some(_) => {
                self.repository.git(&["ls-tree", "-rz", "--name-only", &self.commit]).await?
            }
            None => return Ok(None),
        };
        let is_for_this_app = |name: &&str| {
            let page = format!("{REQUESTS}/{name}.md");
            let mut folders =
                files.split('\0').filter_map(|file| file.strip_suffix(&page)).peekable();
            folders.peek().is_none() || folders.any(|it| it == self.prefix)
        };
        Ok(names.find(is_for_this_app).filter(|it| *it != NO_REQUEST).map(str::to_owned))
    }

    /// The version of the request `name` that guards `commit`: there is one if that or an ancestor has an app
    /// that passed a final for it. That holds after a merge, a squash and a rebase alike.
    pub async fn guard<'a>(
        &self,
        history: &'a History,
        name: &'a str,
        commit: &str,
    ) -> Result<Option<&'a OpenedRequest>, Failure> {
        for passed in history.passes_of(name).filter(|it| it.is_final()).map(|it| &it.start) {
            if self.has_merged(&passed.observed, commit).await? {
                return Ok(passed.terms.request.as_ref().and_then(|it| history.guard_after(it)));
            }
        }
        Ok(None)
    }

    async fn has_merged(&self, passed: &Observed, commit: &str) -> Result<bool, Failure> {
        if self.repository.contains(commit, &passed.commit_out).await {
            return Ok(true);
        }
        // The final contained the tip of its base, so a commit with its app comes after that tip,
        // unless history has been rewritten.
        let mut before = None;
        if let Some(tip) = &passed.base_tip
            && self.repository.contains(self.base.as_ref().unwrap_or(&self.commit), tip).await
        {
            before = Some(format!("^{tip}"));
        }
        let mut list = vec!["rev-list", "--reverse", commit];
        list.extend(before.as_deref());
        for id in self.repository.git(&list).await?.lines() {
            if self.describe(id).await?.built == passed.built() {
                return Ok(true);
            }
        }
        match before.is_none() && self.repository.git(&["rev-parse", "--is-shallow-repository"]).await? == "true" {
            false => Ok(false),
            true => Err(Failure::Refused(
                "this shallow clone does not show which requests have merged; run `git fetch --unshallow`".to_owned(),
            )),
        }
    }
}
