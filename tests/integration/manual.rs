//! Runs the commands that the docs show, away from the checkout.

use std::fs;

use crate::common::*;

/// Every `sh` block of `text` in one shell. A line that ends in `# exits N` must do that.
fn follow(sandbox: &Sandbox, text: &str) -> Outcome {
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let line = |line: &str| match line.split_once("  # exits ") {
        Some((command, code)) => {
            format!("status=0; {command} || status=$?; test $status = {code}\n")
        }
        None => format!("{line}\n"),
    };
    let script: String = blocks.flat_map(str::lines).map(line).collect();
    fs::create_dir(sandbox.path("empty")).unwrap();
    sandbox
        .finish(sandbox.shell(&format!("set -e\n{script}")).current_dir(sandbox.path("empty")))
        .exits(0)
}

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

/// Follows a tutorial. Each of its `text` blocks must be in what the commands print.
fn follow_tutorial(sandbox: &Sandbox, name: &str) -> Outcome {
    let text = page(&format!("docs/tutorials/{name}.md"));
    let shown = text.split("```text\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    shown.fold(follow(sandbox, &text), |run, block| run.says(block))
}

#[test]
fn the_tutorial_on_a_first_card_ends_with_its_replay() {
    let run = follow_tutorial(&Sandbox::empty(), "first-card").says("PASS (trial)");
    run.says("STILL FAILS").says("FIXED");
}

#[test]
fn the_tutorial_on_the_old_version_shows_a_lost_rule() {
    let run = follow_tutorial(&Sandbox::empty(), "old-version").says("Card 1: SAME");
    run.says("delete_user(").says("PASS (trial)");
}

#[test]
fn the_tutorial_on_requests_goes_from_a_library_to_a_merged_request() {
    let run = follow_tutorial(&Sandbox::empty(), "feature-request");
    run.says("What this does not protect").says("top  merged");
}

#[test]
fn the_tutorial_on_a_model_ends_with_a_qualified_verifier_and_a_card() {
    let sandbox = Sandbox::empty();
    follow_tutorial(&sandbox, "model").says("PASS (trial)").says("all 6 defects are caught");
    let evidence = sandbox.json("empty/blindgate-out/evidence.json");
    assert_eq!(
        (&evidence["trial"], items(&evidence["cards"][0]["counterexample"]).len()),
        (&false.into(), 3)
    );
    assert!(sandbox.read("empty/blindgate-out/report.html").contains("delete_user"));
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    let folders =
        ["", "docs", "docs/tutorials"].map(|it| fs::read_dir(repository().join(it)).unwrap());
    let files = folders.into_iter().flatten().map(|it| it.unwrap().path());
    for file in files.filter(|it| it.extension().is_some_and(|it| it == "md")) {
        let text = fs::read_to_string(&file).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|it| !it.contains("://")) {
            let (path, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|it| it.starts_with('#') && anchor(it) == wanted)
            };
            assert!(target.exists() && (wanted.is_empty() || has_heading()), "{file:?}: {link}");
        }
    }
}

#[test]
fn the_replay_in_the_manual_shows_curl_commands() {
    let text = page("docs/verdicts.md");
    let section = text.split("\n## ").find(|section| section.starts_with("Replay")).unwrap();
    follow(&Sandbox::counter(), section).says("curl -X 'PATCH'").says("STILL FAILS");
}

#[test]
fn completions_know_the_commands() {
    let sandbox = Sandbox::counter();
    let script = sandbox.blindgate("completions bash").exits(0).stdout;
    let ask =
        "COMP_WORDS=(blindgate expl) COMP_CWORD=1; _blindgate blindgate expl; echo $COMPREPLY";
    assert_eq!(tool(sandbox.program("bash").args(["-c", &format!("{script}\n{ask}")])), "explore");
    for shell in ["zsh", "fish"] {
        sandbox.blindgate(&format!("completions {shell}")).exits(0).says("verifier");
    }
}
