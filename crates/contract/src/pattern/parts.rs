//! One answer may serve several claims, each with some of its fields.
//!
//! `{"$serves": PATTERN, "claim": "ROUNDING"}` fits what its pattern fits. This module finds those
//! parts, and tells which of them a wrong answer gets wrong.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{ABSENT, ANY, Answer, ONE_OF, SERVES};

fn each_value<'a>(pattern: &'a Value, see: &mut impl FnMut(&'a Value)) {
    see(pattern);
    match pattern {
        Value::Array(items) => items.iter().for_each(|it| each_value(it, see)),
        Value::Object(fields) => fields.values().for_each(|it| each_value(it, see)),
        _ => {}
    }
}

fn claim(pattern: &Value) -> Option<&str> {
    pattern.get(SERVES).and(pattern["claim"].as_str())
}

/// `pattern`, with anything allowed in the parts of `claims`.
fn without(pattern: &Value, claims: &[&str]) -> Value {
    match pattern {
        _ if claim(pattern).is_some_and(|it| claims.contains(&it)) => {
            json!({ONE_OF: [{ANY: "value"}, {ABSENT: true}]})
        }
        Value::Array(items) => items.iter().map(|it| without(it, claims)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key, without(it, claims))).collect()
        }
        plain => plain.clone(),
    }
}

impl Answer {
    fn each_value<'a>(&'a self, mut see: impl FnMut(&'a Value)) {
        self.body.iter().chain(self.headers.values()).for_each(|it| each_value(it, &mut see));
    }

    /// Every string in its patterns, the spellings of symbols among them.
    pub fn texts(&self) -> BTreeSet<&str> {
        let mut texts = BTreeSet::new();
        self.each_value(|it| texts.extend(it.as_str()));
        texts
    }

    /// The claims that its parts serve, outer ones first.
    pub fn claims(&self) -> Vec<&str> {
        let mut claims = Vec::new();
        self.each_value(|it| claims.extend(claim(it).filter(|it| !claims.contains(it))));
        claims
    }

    /// The same answer, with anything allowed in the parts of `claims`.
    pub fn without_parts(&self, claims: &[&str]) -> Self {
        Self {
            statuses: self.statuses.clone(),
            body: self.body.as_ref().map(|it| without(it, claims)),
            headers: self
                .headers
                .iter()
                .map(|(key, it)| (key.clone(), without(it, claims)))
                .collect(),
        }
    }

    /// Given that this answer is not `is_right`: the claim of the part that is to blame, if only
    /// parts are wrong. Of two nested parts, it is the inner one if that explains it all.
    pub fn wrong_part(&self, is_right: impl Fn(&Self) -> bool) -> Option<&str> {
        let claims = self.claims();
        let first_needed =
            (0..claims.len()).rev().find(|at| is_right(&self.without_parts(&claims[*at..])));
        first_needed.map(|at| claims[at])
    }
}
