//! This module finds out whether a branch's rules would let a change merge without the gate's check.

use http::Method;
use serde_json::{Value, json};

use super::GitHub;
use super::transport::encoded;
use crate::text::one_line;
use crate::{Error, Warning};

impl GitHub {
    /// The rules of the active rulesets that apply to `branch`. Who may bypass them is not seen.
    pub async fn rules(&self, branch: &str) -> Result<Vec<Value>, Error> {
        let call = self.call(
            Method::GET,
            &format!("rules/branches/{}", encoded(branch)),
            "metadata: read",
        );
        self.retry_policy.run(|| self.list(&call, "", |_| true)).await
    }

    /// The checks that classic branch protection requires, as a rule. Only administrators see whether it is strict.
    async fn classic_rule(&self, branch: &str) -> Option<Value> {
        let branch = self.read(&format!("branches/{}", encoded(branch))).await.ok()??;
        let checks = branch["protection"]["required_status_checks"]["checks"].as_array()?.iter();
        let checks: Value = checks
            .map(|it| json!({"context": it["context"], "integration_id": it["app_id"]}))
            .collect();
        Some(
            json!({"parameters": {"required_status_checks": checks, "strict_required_status_checks_policy": true}}),
        )
    }

    /// Lists it if the check is not required, not pinned to the App `app_id`, or not strict.
    pub async fn setup_warnings(
        &self,
        branch: &str,
        check_name: &str,
        app_id: Option<u64>,
    ) -> Vec<Warning> {
        let shown = one_line(branch, 200);
        let (mut rules, error) =
            self.rules(branch).await.map_or_else(|it| (Vec::new(), Some(it)), |it| (it, None));
        let mut found = warnings(&rules, &shown, check_name, app_id);
        if found.iter().any(|it| it.name != "check-not-strict") {
            rules.extend(self.classic_rule(branch).await);
            found = warnings(&rules, &shown, check_name, app_id);
        }
        match error.filter(|_| !found.is_empty()) {
            None => found,
            Some(error) => {
                let text = format!(
                    "the rules of `{shown}` cannot be read, so the check may guard nothing: {error}"
                );
                vec![Warning::warn("rules-unreadable", text)]
            }
        }
    }
}

/// All rules hold at once, so one that pins the check is enough, and so is one that is strict.
fn warnings(rules: &[Value], branch: &str, name: &str, app_id: Option<u64>) -> Vec<Warning> {
    let (mut required, mut pinned, mut strict) = (false, false, false);
    for rule in rules.iter().map(|rule| &rule["parameters"]) {
        for check in rule["required_status_checks"].as_array().into_iter().flatten() {
            // Strictness takes effect in any rule that requires some check.
            strict |= rule["strict_required_status_checks_policy"] == true;
            if check["context"] == name {
                required = true;
                pinned |= app_id.is_some() && check["integration_id"].as_u64() == app_id;
            }
        }
    }
    if !required {
        let text = format!(
            "no active ruleset of `{branch}` requires the check `{name}`, so a red one may not \
             stop a merge; require it in a ruleset"
        );
        return vec![Warning::warn("check-not-required", text)];
    }
    let mut warnings = Vec::new();
    if !pinned {
        let app =
            app_id.map_or("an App of the gate's own".to_owned(), |id| format!("the App {id}"));
        let text = format!(
            "the rules of `{branch}` do not tie the check `{name}` to {app}, so another may set \
             it; choose that App as its source"
        );
        warnings.push(Warning::refuse("check-not-pinned", text));
    }
    if !strict {
        let text = format!(
            "the rules of `{branch}` let a branch merge that is behind it, which makes a tree that \
             was never judged; require branches to be up to date"
        );
        warnings.push(Warning::warn("check-not-strict", text));
    }
    warnings
}
