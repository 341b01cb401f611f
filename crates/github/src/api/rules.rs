//! This module warns if a branch's rulesets would let a change merge without the gate's check.

use http::Method;
use serde_json::Value;

use super::GitHub;
use super::transport::encoded;
use crate::Warning;
use crate::text::one_line;

impl GitHub {
    /// Warns if the check is not required, not pinned to our App, or not strict. Only active
    /// rulesets are seen: neither classic branch protection nor who may bypass a rule.
    pub async fn setup_warnings(&self, branch: &str, check_name: &str) -> Vec<Warning> {
        let path = format!("rules/branches/{}", encoded(branch));
        let call = self.call(Method::GET, &path, "metadata: read");
        let requires = |rule: &Value| rule["type"] == "required_status_checks";
        let shown = one_line(branch, 200);
        match self.retry_policy.run(|| self.list(&call, "", requires)).await {
            Ok(rules) => warnings(&rules, &shown, check_name, self.auth.app_id()),
            Err(error) => {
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
        warnings.push(Warning::warn("check-not-pinned", text));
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
