//! These tests cover the runner's variables, event, outputs, summary and workflow commands.

use std::fs;

use proptest::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{hostile, seeded};
use crate::Error;
use crate::runner::{Level, Runner, SUMMARY_LIMIT, annotation, inert};

/// A job on the default branch, with `changes` to its variables.
pub fn job(event: &Value, changes: &[(&str, &str)]) -> Result<Runner, Error> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("event.json");
    fs::write(&path, event.to_string()).unwrap();
    let variables = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_API_URL", "https://api.example.com/"),
        ("GITHUB_SERVER_URL", "https://example.com"),
        ("GITHUB_REPOSITORY", "owner/app"),
        ("GITHUB_REF", "refs/heads/main"),
        ("GITHUB_SHA", "base"),
        ("GITHUB_RUN_ID", "5000000001"),
        ("GITHUB_EVENT_NAME", "pull_request_target"),
        ("GITHUB_EVENT_PATH", path.to_str().unwrap()),
    ];
    Runner::new(variables.iter().chain(changes).map(|&(name, value)| (name.into(), value.into())))
}

fn with(changes: &[(&str, &str)]) -> Runner {
    job(&json!({}), changes).unwrap()
}

#[test]
fn the_facts_come_from_the_variables_and_the_event() {
    let event = json!({
        "repository": { "visibility": "public", "default_branch": "main" },
        "pull_request": { "number": 3, "head": { "sha": "head" } },
    });
    for name in ["pull_request_target", "pull_request"] {
        let runner = job(&event, &[("GITHUB_EVENT_NAME", name)]).unwrap();
        assert_eq!((runner.pull_number, runner.head_sha.as_deref()), (Some(3), Some("head")));
        assert_eq!(runner.api_url, "https://api.example.com");
        assert_eq!(runner.run_url, "https://example.com/owner/app/actions/runs/5000000001");
        assert_eq!(runner.default_branch.as_deref(), Some("main"));
        assert!(runner.public);
    }
    assert_eq!(job(&event, &[("GITHUB_EVENT_NAME", "push")]).unwrap().pull_number, None);
}

#[test]
fn a_repository_is_private_unless_it_is_called_public() {
    for repository in [json!({ "visibility": "internal" }), json!({ "private": false }), json!(1)] {
        assert!(!job(&json!({ "repository": repository }), &[]).unwrap().public);
    }
}

#[test]
fn a_workflow_run_names_a_pull_request_only_if_one_is_meant() {
    let pull = |number: u64, repository: u64, base: &str| json!({ "number": number, "base": { "ref": base, "repo": { "id": repository } } });
    for (pulls, expected) in [
        (vec![], None),
        (vec![pull(1, 10, "release")], Some(1)),
        (vec![pull(1, 11, "main")], None),
        (vec![pull(1, 11, "main"), pull(2, 10, "release"), pull(3, 10, "main")], Some(3)),
        (vec![pull(1, 10, "release"), pull(2, 10, "next")], None),
    ] {
        let event = json!({
            "repository": { "id": 10, "default_branch": "main" },
            "workflow_run": { "head_sha": "head", "pull_requests": pulls },
        });
        let runner = job(&event, &[("GITHUB_EVENT_NAME", "workflow_run")]).unwrap();
        assert_eq!((runner.pull_number, runner.head_sha.as_deref()), (expected, Some("head")));
    }
}

#[test]
fn a_missing_or_malformed_variable_is_named() {
    for change in [("GITHUB_REF", ""), ("GITHUB_RUN_ID", "x"), ("GITHUB_EVENT_PATH", "missing")] {
        assert!(job(&json!({}), &[change]).unwrap_err().to_string().starts_with(change.0));
    }
}

/// The runner keeps the hyphens in an input's variable, and a shell may drop such a variable.
#[test]
fn an_input_is_read_by_the_runner_s_name_or_the_shell_s() {
    let runner = with(&[
        ("INPUT_VERIFIER-TOKEN", "secret\n"),
        ("INPUT_VERIFIER_TOKEN", "shadowed"),
        ("INPUT_APP-ID", ""),
        ("INPUT_APP_ID", "7"),
        ("INPUT_IMAGE", " "),
    ]);
    let inputs = ["verifier-token", "app-id", "image", "other"].map(|name| runner.input(name));
    assert_eq!(inputs, [Some("secret".to_owned()), Some("7".to_owned()), None, None]);
    assert!(!format!("{runner:?}").contains("secret"));
}

#[test]
fn a_value_cannot_end_its_output_or_set_another() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let runner = with(&[("GITHUB_OUTPUT", file.path().to_str().unwrap())]);
    runner.output("reason", "a\nEOF\nverdict=pass").unwrap();
    runner.output("empty", "").unwrap();
    assert!(runner.output("a=b", "c").is_err());
    let written = fs::read_to_string(file.path()).unwrap();
    let ends: Vec<_> = written.lines().filter_map(|line| Some(line.split_once("<<")?.1)).collect();
    let [one, two] = ends[..] else { panic!("{written}") };
    assert_ne!(one, two);
    assert_eq!(
        written,
        format!("reason<<{one}\na\nEOF\nverdict=pass\n{one}\nempty<<{two}\n\n{two}\n")
    );
}

#[test]
fn summaries_add_up_to_no_more_than_the_runner_keeps() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let runner = with(&[("GITHUB_STEP_SUMMARY", file.path().to_str().unwrap())]);
    for text in ["# FAIL", &"é\n".repeat(300_000), &"é\n".repeat(300_000), &"x".repeat(99)] {
        runner.summary(text).unwrap();
    }
    let written = fs::read_to_string(file.path()).unwrap();
    assert!((SUMMARY_LIMIT - 30..=SUMMARY_LIMIT).contains(&written.len()));
    assert!(written.starts_with("# FAIL\né\n") && written.ends_with("did not fit.)\n"));
}

#[test]
fn a_secret_is_masked_in_one_line_and_only_inside_actions() {
    assert_eq!(with(&[]).mask("a%\r\nb").unwrap(), "::add-mask::a%25%0D%0Ab");
    assert_eq!(with(&[]).mask(" "), None);
    assert_eq!(with(&[("GITHUB_ACTIONS", "")]).mask("secret"), None);
}

#[test]
fn commands_are_broken_and_other_text_is_kept() {
    let text = "a::b\r\n\t::error::c\r::d ###[e]\n";
    assert_eq!(inert(text), "a::b\n\t\\::error::c\\r::d ###\\[e]\n");
    assert_eq!(annotation(Level::Warning, "100%\nsure"), "::warning::100%25%0Asure");
    assert_eq!(annotation(Level::Error, &"x".repeat(9999)).chars().count(), 9 + 4096);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_line_of_inert_text_is_a_command(text in hostile()) {
        for line in inert(&text).split(['\r', '\n']) {
            prop_assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line}");
            prop_assert!(!line.contains(['\x1b', '\u{200b}', '\u{202e}']), "{line}");
        }
        let line = annotation(Level::Warning, &text);
        prop_assert!(!line.contains(['\r', '\n']) && !line.contains("##["), "{line}");
    }
}
