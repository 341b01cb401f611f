//! This module embeds the schemas of the files that users write and read.
//!
//! `schemas/` links to `public/` and `preregistration/` at the top of the repository, so the
//! schemas that users read are those that check their files. `cargo package` copies what the links
//! name.

use blindgate_base::source::Schema;

pub const CLAIMS: Schema = Schema::new(include_str!("../schemas/public/claims.schema.yaml"));
pub const DEPLOYMENT: Schema =
    Schema::new(include_str!("../schemas/public/deployment.schema.yaml"));
pub const BUILD: Schema = Schema::new(include_str!("../schemas/public/build.schema.yaml"));
pub const KNOWN: Schema = Schema::new(include_str!("../schemas/public/known.schema.yaml"));
pub const DEFECTS: Schema = Schema::new(include_str!("../schemas/public/defects.schema.yaml"));
pub const SUITES: Schema = Schema::new(include_str!("../schemas/public/suites.schema.yaml"));
pub const TESTS: Schema = Schema::new(include_str!("../schemas/public/tests.schema.yaml"));
pub const REVIEW: Schema = Schema::new(include_str!("../schemas/public/review.schema.yaml"));
pub const REVIEW_ANSWER: Schema =
    Schema::new(include_str!("../schemas/public/review-answer.schema.yaml"));
pub const STOPPING_RULES: Schema =
    Schema::new(include_str!("../schemas/preregistration/stopping-rules.schema.yaml"));
pub const MANIFEST: Schema =
    Schema::new(include_str!("../schemas/preregistration/manifest.schema.yaml"));
pub const CARD: Schema = Schema::new(include_str!("../schemas/public/failure-card.schema.yaml"));

pub const WRITTEN_BY_USERS: [(&str, Schema); 9] = [
    ("claims", CLAIMS),
    ("deployment", DEPLOYMENT),
    ("build", BUILD),
    ("known", KNOWN),
    ("defects", DEFECTS),
    ("suites", SUITES),
    ("tests", TESTS),
    ("review", REVIEW),
    ("stopping-rules", STOPPING_RULES),
];

/// The stopping rules that apply when a verifier has no `stopping-rules.yaml`.
pub const DEFAULT_STOPPING_RULES: &str =
    include_str!("../schemas/preregistration/stopping-rules.yaml");

#[cfg(test)]
mod tests {
    use blindgate_base::source::Source;
    use serde_json::Value;

    use super::*;

    fn refusal(text: &str) -> (String, String) {
        let error = Source::new("claims.yaml", text).load::<Value>(CLAIMS).unwrap_err();
        (error.to_string(), error.remedy)
    }

    #[test]
    fn a_misspelt_key_is_named_with_its_line() {
        let (error, remedy) =
            refusal("format: 1\nclaims:\n- id: A\n  promise: p\n  severty: major");
        assert_eq!(error, "claims.yaml:5: unknown key `severty`");
        assert_eq!(remedy, "did you mean `severity`?");
    }

    #[test]
    fn a_keyword_in_another_case_gets_the_right_one() {
        let (error, remedy) =
            refusal("format: 1\nclaims:\n- id: A\n  severity: Major\n  promise: p");
        assert!(error.starts_with("claims.yaml:4:"), "{error}");
        assert_eq!(remedy, "did you mean `major`?");
    }

    #[test]
    fn a_repeated_key_is_refused() {
        let (error, _) = refusal("format: 1\nclaims:\n- id: A\n  promise: p\n  id: B");
        assert_eq!(error, "claims.yaml:5: the key `id` comes twice");
    }

    #[test]
    fn a_later_format_asks_for_a_later_release() {
        let (_, remedy) = refusal("format: 2\nclaims: [{id: A, severity: major, promise: p}]");
        assert!(remedy.contains("later release"), "{remedy}");
    }
}
